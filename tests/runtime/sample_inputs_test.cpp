#include <algorithm>

#include "tests/runtime/models.h"

namespace rw {

TEST_CASE("made-up inputs index within their tables, and a mask covers the cache") {
  Draft g;
  draft_transformer(g);
  const verify::SampleOptions options{
      .dims = {{"seq", 300}, {"past", 4}}, .batch = 2, .padding = verify::Padding::Right};
  const NamedTensors inputs = verify::sample_inputs(g.model, options);
  const Ints ids = inputs[0].tensor.integers();
  CHECK(std::ranges::min(ids) == 0);
  CHECK(std::ranges::max(ids) == 49);
  const Tensor& mask = inputs[1].tensor;
  CHECK(mask.sizes() == Sizes{2, 304});
  CHECK(std::ranges::count(mask.integers(), 0) == 152);
  CHECK(mask.integer(607) == 0);
  CHECK(verify::sample_inputs(g.model, options)[2].tensor == inputs[2].tensor);
  CHECK(inputs[2].tensor.numbers() != inputs[3].tensor.numbers());
  CHECK(mentions(error_of([&] {
                   verify::sample_inputs(g.model, {.dims = {{"bach", 2}}});
                 }),
                 "did you mean 'batch'?"));
}

TEST_CASE("made-up indices allow for an offset, and sizes for the model's assumptions") {
  Draft g;
  g.out(
      g("Gather", {g.weights({5}), g("Add", {g.in("i", {named("n")}, DType::I64), g.scalar(2)})}));
  g.graph.assumptions.add({{"n"}, {100, 200}});
  const Ints indices = verify::sample_inputs(g.model)[0].tensor.integers();
  CHECK(indices.size() == 100);
  CHECK(std::ranges::max(indices) == 2);
}

TEST_CASE("made-up values follow from an input's use, and not from its name") {
  Draft g;
  const Shape row{64};
  g.out(g("Abs", {g.in("attention_mask", row)}));
  g.out(g("Abs", {g.in("position_ids", row, DType::I64)}));
  Value* open = g("Sub", {g.scalar(1, DType::F32), g.in("a", row)});
  g.out(g("Mul", {open, g.scalar(-1e9, DType::F32)}));
  g.out(g("Cast", {g.in("b", row, DType::I32)}, {{"to", int64_t{9}}}));
  g.out(g("Log", {g.in("c", row)}));
  g.out(g("Div", {g.scalar(7), g.in("d", row, DType::I64)}));
  const NamedTensors inputs = verify::sample_inputs(g.model, {.padding = verify::Padding::Left});
  const auto least = [&](size_t i) { return std::ranges::min(inputs[i].tensor.numbers()); };
  CHECK(least(0) < 0);
  CHECK(least(1) < 0);
  Numbers left_padded(64, 1);
  std::fill_n(left_padded.begin(), 32, 0);
  CHECK(inputs[2].tensor.numbers() == left_padded);
  CHECK(inputs[3].tensor.numbers() == left_padded);
  CHECK(least(4) > 0);
  CHECK(least(5) == 1);
}

}  // namespace rw
