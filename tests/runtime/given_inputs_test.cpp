#include "api/jobs/given_inputs.h"

#include "api/jobs/run_report.h"
#include "tests/runtime/models.h"

namespace rw {

TEST_CASE("NumPy's default types become the model's, unless a value would be lost") {
  Draft g;
  g.in("real", {1}, DType::F16);
  g.in("small", {1}, DType::U8);
  const auto adopted = [&](NamedTensors inputs) {
    jobs::adopt_input_types(g.graph, inputs);
    return jobs::summarize(inputs);
  };
  CHECK(adopted({{"real", make(DType::F64, {}, {0.5})}, {"small", Tensor::list({200})}}) ==
        "real: f16[1]  [0.5]\nsmall: u8[1]  [200]\n");
  CHECK(mentions(error_of([&] {
                   adopted({{"small", Tensor::list({300})}});
                 }),
                 "is u8, which cannot hold the i64 value 300"));
  CHECK(mentions(error_of([&] {
                   adopted({{"small", make(DType::F64, {1}, {0.5})}});
                 }),
                 "cannot hold the f64 value 0.5"));
  CHECK(mentions(error_of([&] {
                   adopted({{"real", make(DType::F64, {1}, {1e9})}});
                 }),
                 "is f16, which cannot hold"));
}

TEST_CASE("unnamed arrays go to the inputs that they can be, and are never guessed") {
  Draft g;
  g.in("ids", {named("n")}, DType::I64);
  g.in("image", {named("n"), 2});
  NamedTensors inputs{{"arr_0", noise({3, 2}, DType::F64)}, {"arr_1", Tensor::list({1, 2, 3})}};
  SUBCASE("by rank") {
    jobs::adopt_input_names(g.graph, inputs);
    CHECK(inputs[0].name == "image");
    CHECK(inputs[1].name == "ids");
  }
  SUBCASE("with two alike") {
    g.in("mask", {named("n")}, DType::I64);
    inputs.push_back({"arr_2", Tensor::list({1, 1, 0})});
    CHECK(mentions(error_of([&] { jobs::adopt_input_names(g.graph, inputs); }),
                   "do not tell which input each unnamed array is"));
  }
}

}  // namespace rw
