#include <doctest/doctest.h>

#include <string>

#include "engine/base/small_list.h"
#include "engine/base/stable_list.h"

namespace rw {

TEST_CASE("a small list keeps its items as it outgrows its object, and so do its copies") {
  SmallList<int, 2> list;
  std::vector<int> wanted;
  for (int item = 0; item < 9; ++item) {
    list.push_back(item);
    wanted.push_back(item);
    SmallList<int, 2> copy = list;
    copy[0] = -1;
    CHECK(std::ranges::equal(list, wanted));
    copy = list;
    CHECK(std::ranges::equal(copy, wanted));
  }
}

TEST_CASE("a stable list's items stay in place while it grows, shrinks and moves") {
  StableList<std::string> list;
  std::vector<const std::string*> places;
  for (int number = 0; number < 300; ++number) {
    list.emplace_back("dropped");
    list.pop_back();
    places.push_back(&list.emplace_back(number, 'x'));
  }
  const StableList<std::string> moved = std::move(list);
  REQUIRE(moved.size() == places.size());
  for (size_t number = 0; number < places.size(); ++number) {
    CHECK(&moved[number] == places[number]);
    CHECK(moved[number] == std::string(number, 'x'));
  }
}

}  // namespace rw
