#include "engine/graph/dim.h"

#include <doctest/doctest.h>

#include <random>

using namespace rw;

TEST_CASE("dims have one normal form") {
  const Dim batch = Dim::symbol("batch"), seq = Dim::symbol("seq");
  const Dim past = Dim::symbol("past", {0, INT64_MAX});
  CHECK((seq + past) * batch == batch * past + seq * batch);
  CHECK(floor_div(batch * (seq + past) * 48, (past + seq) * batch * 12) == 4);
  CHECK(batch * past * min(past, 1) == batch * past);
  CHECK(floor_div(seq * 2 + 3, 2) == seq + 1);
  CHECK(min(seq, INT64_MAX) == seq);
  CHECK(max(seq, min(seq, 64)) == seq);
  CHECK(min(past + seq, seq) == seq);
  CHECK(to_string(batch * seq * 2 - min(seq, 64) + 1) == "2 * batch * seq - min(seq, 64) + 1");
}

TEST_CASE("comparisons are proved, refuted or left open") {
  const Dim batch = Dim::symbol("batch"), seq = Dim::symbol("seq");
  CHECK(compare_less_equal(seq, batch * seq) == true);
  CHECK(compare_less_equal(floor_div(seq, 2), seq) == true);
  CHECK(compare_equal(seq, -1) == false);
  CHECK(compare_equal(seq, seq + 1) == false);
  CHECK_FALSE(compare_equal(seq, batch).has_value());
  CHECK_FALSE(compare_equal(Dim::unknown(), Dim::unknown()).has_value());
  CHECK((Dim(INT64_MAX) + 1).is_opaque());
}

TEST_CASE("random dims evaluate and compare as their numbers do") {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const int64_t a = 1 + random() % 6, b = random() % 6;
    const auto size = [&](const std::string& name) -> std::optional<int64_t> {
      return name == "a" ? a : b;
    };
    std::vector<std::pair<Dim, Dim>> pool{
        {Dim::symbol("a"), a}, {Dim::symbol("b", {0, 5}), b}, {2, 2}, {-3, -3}};
    for (int step = 0; step < 8; ++step) {
      const auto [x, x_number] = pool[random() % pool.size()];
      const auto [y, y_number] = pool[random() % pool.size()];
      const auto combine = [choice = random() % 6](Dim p, Dim q) {
        return std::vector{p + q, p - q, p * q, min(p, q), max(p, q), floor_div(p, 3)}[choice];
      };
      const Dim result = combine(x, y), number = combine(x_number, y_number);
      if (result.is_opaque()) continue;
      pool.emplace_back(result, number);
      REQUIRE(result.evaluate(size) == number.value());
      const bool below = number.value() <= x_number.value();
      REQUIRE(compare_less_equal(result, x).value_or(below) == below);
    }
  }
}
