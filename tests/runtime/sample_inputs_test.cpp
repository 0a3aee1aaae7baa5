#include <algorithm>

#include "runtime/run_report.h"
#include "tests/runtime/models.h"

namespace rw {

TEST_CASE("made-up inputs index within their tables, and a mask covers the cache") {
  Draft g;
  draft_transformer(g);
  const SampleOptions options{.dims = {{"seq", 300}, {"past", 4}}, .batch = 2, .padded = true};
  const NamedTensors inputs = sample_inputs(g.model, options);
  const Ints ids = inputs[0].tensor.integers();
  CHECK(std::ranges::min(ids) == 0);
  CHECK(std::ranges::max(ids) == 49);
  const Tensor& mask = inputs[1].tensor;
  CHECK(mask.sizes() == Sizes{2, 304});
  CHECK(std::ranges::count(mask.integers(), 0) == 152);
  CHECK(mask.integer(607) == 0);
  CHECK(sample_inputs(g.model, options)[2].tensor == inputs[2].tensor);
  CHECK(inputs[2].tensor.numbers() != inputs[3].tensor.numbers());
  CHECK(mentions(error_of([&] {
                   sample_inputs(g.model, {.dims = {{"bach", 2}}});
                 }),
                 "did you mean 'batch'?"));
}

TEST_CASE("made-up indices allow for an offset, and sizes for the model's assumptions") {
  Draft g;
  g.out(
      g("Gather", {g.weights({5}), g("Add", {g.in("i", {named("n")}, DType::I64), g.scalar(2)})}));
  g.model.assumptions["n"] = {100, 200};
  const Ints indices = sample_inputs(g.model)[0].tensor.integers();
  CHECK(indices.size() == 100);
  CHECK(std::ranges::max(indices) == 2);
}

TEST_CASE("untyped numbers take the model's types only where they fit") {
  Draft g;
  g.in("real", {1}, DType::F16);
  g.in("small", {1}, DType::U8);
  g.in("whole", {1}, DType::I32);
  NamedTensors inputs{{"real", Tensor::list({2})},
                      {"small", Tensor::list({300})},
                      {"whole", make(DType::F64, {1}, {0.5})}};
  adopt_input_types(g.graph, inputs);
  CHECK(summarize(inputs) == "real: f16[1]  [2]\nsmall: i64[1]  [300]\nwhole: f64[1]  [0.5]\n");
}

}  // namespace rw
