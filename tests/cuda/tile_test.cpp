#include "tests/cuda/device_trial.h"

namespace rw {

TEST_CASE("a user's elementwise op is one generated kernel") {
  DeviceTrial t(DType::F32, R"(
    op my.All(x, y) {
      let a = Sum(Ceil(x), Floor(y), Round(Mul(x, 3)), Cos(x), Sin(y), Erf(x), Exp(y), Neg(x))
      let b = Sum(Gelu(x), Gelu(y, approximate = "tanh"), Mish(x), Sigmoid(y), Softplus(x), Tanh(y))
      let c = Sum(Log(Abs(x)), Sqrt(Abs(y)), Pow(Abs(x), y), Div(x, 7), Max(x, y), Min(x, y))
      let d = Sub(Cast(Cast(x, to = f16), to = f32), Cast(Cast(x, to = bf16), to = f32))
      output Where(Less(x, y), a, b), Add(c, Mul(d, 100)), Or(Equal(x, y), LessOrEqual(x, 0.5))
    })");
  t.result("my.All", {t.given({2, 3, 301}), t.given({3, 1})}, {}, 3);
  t.result("my.All", {t.given(Sizes{8}), t.given(Sizes{8})}, {}, 3);
  t.expect("nvrtc_tiles");
}

TEST_CASE("a user's op may reduce rows, after a matrix product") {
  DeviceTrial t(DType::F16, R"(
    op my.Rows(x, w, gain) {
      let y = MatMul(x, w)
      let centred = Sub(y, ReduceMean(y, [-1]))
      output Mul(Softmax(centred), gain), ReduceMax(centred, [-1], keepdims = 0)
    })");
  for (const int64_t width : {1, 5, 1100})
    t.result("my.Rows", {t.given({2, 3, 6}), t.fixed({6, width}), t.given(Sizes{width})}, {}, 2);
  t.expect("nvrtc_tiles");
}

TEST_CASE("a sum over a row that is only broadcast leaves the device") {
  DeviceTrial t(DType::F32, "op my.Short(x, y) = Add(x, ReduceSum(y, [-1]))");
  t.result("my.Short", {t.given({3, 6}), t.given({3, 1})});
  CHECK(t.check().find("nvrtc") == std::string::npos);
}

}  // namespace rw
