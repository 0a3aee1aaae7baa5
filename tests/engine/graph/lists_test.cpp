#include <doctest/doctest.h>

#include <string>

#include <vector>
#include "engine/base/stable_list.h"

namespace rw {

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
