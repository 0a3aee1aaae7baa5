#include "kernels/cpu/conv.h"

#include <algorithm>

#include "tests/kernels/cpu/support.h"

namespace rw::cpu {
namespace {

WindowAxis window_axis(int64_t input, int64_t kernel, int64_t stride = 1, int64_t before = 0,
                       int64_t after = 0, int64_t dilation = 1) {
  WindowAxis axis{input, 0, kernel, stride, dilation, before, after};
  axis.output = (input + before + after - axis.reach()) / stride + 1;
  return axis;
}

/// Calls `visit(tap, input pixel)` for the taps of an output pixel that lie inside the image.
template <class Visit>
void each_tap(const Window& w, int64_t pixel, const Visit& visit) {
  const auto place = [](const WindowAxis& axis, int64_t output, int64_t tap) {
    return output * axis.stride + tap * axis.dilation - axis.pad_before;
  };
  for (int64_t tap = 0; tap < w.taps(); ++tap) {
    const int64_t row =
        place(w.rows, pixel / w.columns.output % w.rows.output, tap / w.columns.kernel);
    const int64_t column = place(w.columns, pixel % w.columns.output, tap % w.columns.kernel);
    if (row < 0 || row >= w.rows.input || column < 0 || column >= w.columns.input) continue;
    visit(tap, (pixel / w.output_pixels() * w.rows.input + row) * w.columns.input + column);
  }
}

void check_conv(ConvMethod method, const Window& w, int64_t filters, int64_t groups,
                bool adds_residual) {
  const int64_t channels = w.channels / groups;
  const int64_t taps = w.taps();
  const int64_t count = w.batch * w.output_pixels() * filters;
  const Floats x = random_floats(w.batch * w.input_pixels() * w.channels);
  const Floats weights = random_floats(filters * channels * taps, 1 / std::sqrt(channels * taps));
  const Floats bias = random_floats(filters);
  const Floats residual = adds_residual ? random_floats(count) : Floats(count);
  const Activation activation = adds_residual ? kGelu : kRelu;
  Doubles want;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t filter = i % filters;
    double sum = double{bias[filter]} + residual[i];
    each_tap(w, i / filters, [&](int64_t tap, int64_t pixel) {
      const float* from = &x[pixel * w.channels + filter / (filters / groups) * channels];
      const float* weight = &weights[filter * channels * taps + tap];
      for (int64_t c = 0; c < channels; ++c) sum += double{from[c]} * weight[c * taps];
    });
    want.push_back(slow_activation(activation, sum));
  }
  on_each_target([&](ThreadPool& pool) {
    const ConvWeights packed(method, weights.data(), w, filters, groups, pool);
    for (const bool blas : {false, true}) {
      Floats y = poisoned(count);
      run_with_scratch(Conv{w, &packed, x.data(), bias.data(),
                            adds_residual ? residual.data() : nullptr, y.data(), activation, blas},
                       pool);
      check_close(y, want, method == ConvMethod::Winograd4 ? 2e-5 : 3e-6);
    }
    const ConvWeights rounded(method, weights.data(), w, filters, groups, pool,
                              simd().has_bf16_dot ? Step::Bf16Dot : Step::Bf16Emulated);
    Floats y = poisoned(count);
    run_with_scratch(Conv{w, &rounded, x.data(), bias.data(),
                          adds_residual ? residual.data() : nullptr, y.data(), activation},
                     pool);
    check_close(y, want, 2e-2);
  });
}

}  // namespace

TEST_CASE("direct convolution") {
  const ConvMethod direct = ConvMethod::Direct;
  check_conv(direct, {2, 19, window_axis(7, 1), window_axis(9, 1)}, 70, 1, true);
  check_conv(direct, {1, 5, window_axis(7, 1, 2), window_axis(9, 1, 2)}, 16, 1, false);
  check_conv(direct, {1, 5, window_axis(3, 1, 1, 1, 0), window_axis(3, 1)}, 16, 1, false);
  check_conv(direct, {2, 3, window_axis(13, 7, 2, 3, 3), window_axis(11, 7, 2, 3, 2)}, 9, 1, true);
  check_conv(direct, {1, 12, window_axis(9, 3, 1, 2, 2, 2), window_axis(8, 2, 1, 0, 1, 3)}, 9, 3,
             true);
  check_conv(direct, {1, 200, window_axis(3, 3, 1, 1, 1), window_axis(3, 3)}, 5, 1, false);
  check_conv(direct, {2, 6, window_axis(1, 1), window_axis(50, 5, 3, 2, 2)}, 12, 6, false);
}

TEST_CASE("depthwise convolution") {
  for (const int64_t channels : {3, 85}) {
    check_conv(ConvMethod::Depthwise,
               {2, channels, window_axis(9, 3, 2, 1, 1), window_axis(7, 5, 1, 9, 2, 2)}, channels,
               channels, channels == 3);
  }
}

TEST_CASE("depthwise convolution of each usual width, at the edges and between them") {
  for (const auto& [width, stride] : {std::pair(3, 1), {3, 2}, {5, 1}, {5, 2}, {7, 1}}) {
    for (const int64_t channels : {5, 32}) {
      check_conv(ConvMethod::Depthwise,
                 {1, channels, window_axis(4, 3, 1, 2, 1, 2),
                  window_axis(37, width, stride, width / 2, 1)},
                 channels, channels, stride == 2);
    }
  }
}

TEST_CASE("Winograd convolution") {
  for (const ConvMethod method : {ConvMethod::Winograd2, ConvMethod::Winograd4}) {
    check_conv(method, {2, 5, window_axis(17, 3, 1, 1, 1), window_axis(14, 3, 1, 0, 2)}, 7, 1,
               true);
    check_conv(method, {1, 35, window_axis(5, 3), window_axis(6, 3, 1, 1, 1)}, 81, 1, false);
    check_conv(method, {1, 38, window_axis(7, 3, 1, 1, 1), window_axis(6, 3)}, 20, 1, true);
  }
}

TEST_CASE("Winograd is chosen only for wide 3x3 layers on images that are not tiny") {
  const auto method = [](int64_t side, int64_t channels, int64_t stride = 1) {
    const WindowAxis axis = window_axis(side, 3, stride, 1, 1);
    return choose_conv_method({1, channels, axis, axis}, channels, 1);
  };
  CHECK(method(56, 64) == ConvMethod::Winograd4);
  CHECK(method(28, 128) == ConvMethod::Winograd2);
  CHECK(method(14, 256) == ConvMethod::Winograd2);
  CHECK(method(7, 512) == ConvMethod::Direct);
  CHECK(method(56, 8) == ConvMethod::Direct);
  CHECK(method(56, 64, 2) == ConvMethod::Direct);
}

TEST_CASE("pooling") {
  const Window w{2, 71, window_axis(8, 3, 2, 1, 1), window_axis(7, 2, 1, 1, 0, 2)};
  const Floats x = random_floats(w.batch * w.input_pixels() * w.channels);
  for (const WindowOp op : {WindowOp::Max, WindowOp::Average, WindowOp::AverageWithPadding}) {
    Doubles want;
    for (int64_t i = 0; i < w.batch * w.output_pixels() * w.channels; ++i) {
      double top = -INFINITY;
      double sum = 0;
      int count = 0;
      each_tap(w, i / w.channels, [&](int64_t, int64_t pixel) {
        const double value = x[pixel * w.channels + i % w.channels];
        top = std::max(top, value);
        sum += value;
        ++count;
      });
      want.push_back(op == WindowOp::Max ? top : sum / (op == WindowOp::Average ? count : 6));
    }
    on_each_target([&](ThreadPool& pool) {
      Floats y = poisoned(std::ssize(want));
      pool_windows(op, w, x.data(), y.data(), pool);
      check_close(y, want, 1e-6);
    });
  }
}

}  // namespace rw::cpu
