// The plain kernel of ONNX's Attention.

#include "runtime/backends/reference/evaluator.h"
#include "tests/runtime/models.h"

namespace rw {
namespace {

constexpr double kHiddenScore = -std::numeric_limits<double>::infinity();

/// One head whose queries and keys are numbers. Key j has the value `10 * (j + 1)`.
struct ScalarHead {
  Numbers queries, keys;
  Tensor mask{}, lengths{};
  DType dtype = DType::F32;

  Tensor result(const Attributes& attributes = {}, size_t index = 0) const {
    const auto column = [&](const Numbers& numbers) {
      return make(dtype, {1, 1, std::ssize(numbers), 1}, numbers);
    };
    Numbers values;
    for (size_t key = 0; key < keys.size(); ++key) values.push_back(10.0 * (1.0 + double(key)));
    const std::vector<Tensor> inputs{column(queries), column(keys), column(values), mask, {}, {},
                                     lengths};
    const Tensor found =
        reference_evaluator().evaluate("Attention", inputs, attributes, index + 1)[index];
    return f32({found.count()}, found.numbers());
  }
};

Tensor row_of(const Numbers& numbers) { return f32({std::ssize(numbers)}, numbers); }

const Attributes kCausal{{"is_causal", int64_t{1}}};

TEST_CASE("Attention caps its scores before it masks them, and shows each stage") {
  const ScalarHead head{{1}, {3, 9}, make(DType::Bool, {2}, {1, 0})};
  const auto stage = [&](int64_t mode) {
    return head.result({{"softcap", 2.0F}, {"qk_matmul_output_mode", mode}}, 3);
  };
  CHECK(is_close(head.result({{"softcap", 2.0F}}), row_of({10})));
  CHECK(is_close(stage(0), row_of({3, 9})));
  CHECK(is_close(stage(1), row_of({2 * std::tanh(1.5), 2 * std::tanh(4.5)})));
  CHECK(is_close(stage(2), row_of({2 * std::tanh(1.5), kHiddenScore})));
  CHECK(is_close(stage(3), row_of({1, 0})));
}

TEST_CASE("a query of Attention that sees no key gives zeros, whatever it holds") {
  for (const Tensor& mask :
       {make(DType::Bool, {2, 2}, {0, 0, 1, 1}), f32({2, 2}, {kHiddenScore, kHiddenScore, 0, 0})}) {
    CHECK(is_close(ScalarHead{{NAN, 0}, {1, 2}, mask}.result(), row_of({0, 15})));
    CHECK(is_close(ScalarHead{{0, NAN}, {1, 2}, mask}.result(), row_of({0, NAN})));
  }
  const ScalarHead left_padded{{0, 0}, {1, 2}, make(DType::Bool, {2}, {0, 1})};
  CHECK(is_close(left_padded.result(kCausal), row_of({0, 20})));
}

TEST_CASE("a finite fill of Attention hides nothing for good, and swallows the scores") {
  CHECK(is_close(ScalarHead{{1}, {0, 2}, f32({2}, {-3e38, -3e38})}.result(), row_of({15})));
  const ScalarHead half{{1}, {0, 2}, make(DType::F16, {2}, {-65504, -65504}), {}, DType::F16};
  CHECK(is_close(half.result(), row_of({15})));
}

TEST_CASE("a short mask of Attention hides the keys beyond it") {
  CHECK(is_close(ScalarHead{{0}, {1, 2, 3}, f32({2}, {0, 0})}.result(), row_of({15})));
  CHECK(is_close(ScalarHead{{0}, {1, 2, 3}, f32({1}, {0})}.result(), row_of({10})));
}

TEST_CASE("on a static cache, Attention's triangle ends at the last valid key") {
  const auto head = [](int64_t length) {
    return ScalarHead{{0, 0}, {1, 2, 3, 4}, {}, Tensor::list({length})};
  };
  CHECK(is_close(head(3).result(kCausal), row_of({15, 20})));
  CHECK(is_close(head(1).result(kCausal), row_of({0, 10})));
  CHECK(is_close(head(3).result(), row_of({20, 20})));
  CHECK(is_close(head(INT64_MIN).result(kCausal), row_of({0, 0})));
  CHECK(is_close(head(3).result({{"left_window_size", int64_t{0}}}), row_of({25, 30})));
}

TEST_CASE("Attention's windows bound each side on its own") {
  const auto within = [](int64_t left, int64_t right, int64_t causal = 0) {
    return ScalarHead{{0, 0, 0, 0}, {1, 2, 3}}.result(
        {{"left_window_size", left}, {"right_window_size", right}, {"is_causal", causal}});
  };
  CHECK(is_close(within(0, 1), row_of({15, 25, 30, 0})));
  CHECK(is_close(within(1, -1), row_of({20, 20, 25, 30})));
  CHECK(is_close(within(1, 1, 1), row_of({10, 15, 25, 30})));
  CHECK(is_close(within(INT64_MAX, INT64_MAX), row_of({20, 20, 20, 20})));
  CHECK(mentions(error_of([&] { within(-2, 0); }), "'left_window_size' must be at least -1"));
}

}  // namespace
}  // namespace rw
