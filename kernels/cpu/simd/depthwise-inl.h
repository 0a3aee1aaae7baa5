// Depthwise convolution of one output row. Neighbouring windows overlap, so a few outputs share
// each load of the image and of the weights.

namespace rw::cpu::HWY_NAMESPACE {

/// `kOutputs` pixels from `first` on, of which `count` exist. Only at an edge may a tap lie
/// outside.
template <int kWidth, int kStride, int kOutputs, bool kIsEdge>
HWY_INLINE void depthwise_pixels(const Window& window, const DepthwiseRow& row, const Taps& down,
                                 int64_t first, int64_t count) {
  const int64_t channels = window.channels, width = window.columns.input;
  const int64_t origin = first * kStride - window.columns.pad_before;
  const int64_t line_step = window.rows.dilation * width * channels;
  const int64_t top = (down.origin * width + origin) * channels + down.begin * line_step;
  const float *image = row.image, *bias = row.bias,
              *weights = row.weights + down.begin * kWidth * channels;
  const int64_t lines = down.end - down.begin;
  float* y = row.y + first * channels;
  const Vector low = splat(row.low), high = splat(row.high);
  for (int64_t c = 0; c < channels; c += kLanes) {
    const int64_t lanes = kIsEdge ? std::min(kLanes, channels - c) : kLanes;
    Vector sums[kOutputs];
#pragma GCC unroll 8
    for (Vector& sum : sums) sum = bias ? load(bias + c, lanes) : zero();
    for (int64_t line = 0; line < lines; ++line) {
      Vector taps[kWidth];
#pragma GCC unroll 8
      for (int j = 0; j < kWidth; ++j)
        taps[j] = load(weights + (line * kWidth + j) * channels + c, lanes);
      int64_t place = top + line * line_step + c;
#pragma GCC unroll 32
      for (int column = 0; column < (kOutputs - 1) * kStride + kWidth;
           ++column, place += channels) {
        if (kIsEdge && static_cast<uint64_t>(origin + column) >= static_cast<uint64_t>(width))
          continue;
        const Vector x = load(image + place, lanes);
#pragma GCC unroll 8
        for (int i = 0; i < kOutputs; ++i) {
          const int j = column - i * kStride;
          if (j >= 0 && j < kWidth) sums[i] = hn::MulAdd(x, taps[j], sums[i]);
        }
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kOutputs; ++i) {
      if (!kIsEdge || i < count) store(clamp(sums[i], low, high), y + i * channels + c, lanes);
    }
  }
}

template <int kWidth, int kStride>
void depthwise_as(const Window& window, const DepthwiseRow& row) {
  constexpr int kOutputs = 7;  // images are often 7 times a power of two wide
  const WindowAxis& across = window.columns;
  const Taps down(window.rows, row.index);
  for (int64_t first = 0; first < across.output; first += kOutputs) {
    const int64_t count = std::min<int64_t>(kOutputs, across.output - first);
    const int64_t origin = first * kStride - across.pad_before;
    if (count == kOutputs && origin >= 0 &&
        origin + (kOutputs - 1) * kStride + kWidth <= across.input &&
        window.channels % kLanes == 0) {
      depthwise_pixels<kWidth, kStride, kOutputs, false>(window, row, down, first, count);
    } else {
      depthwise_pixels<kWidth, kStride, kOutputs, true>(window, row, down, first, count);
    }
  }
}

void depthwise(const Window& window, const DepthwiseRow& row) {
  const auto is = [&](int64_t width, int64_t stride) {
    return window.columns.kernel == width && window.columns.stride == stride &&
           window.columns.dilation == 1;
  };
  if constexpr (kLanes > 1) {
    if (is(3, 1)) return depthwise_as<3, 1>(window, row);
    if (is(3, 2)) return depthwise_as<3, 2>(window, row);
    if (is(5, 1)) return depthwise_as<5, 1>(window, row);
    if (is(5, 2)) return depthwise_as<5, 2>(window, row);
    if (is(7, 1)) return depthwise_as<7, 1>(window, row);
  }
  slide(WindowOp::Depthwise, window, row.image, row.weights, row.bias, row.index, row.y);
  activate({Activation::Kind::Clip, row.low, row.high}, row.y, row.y,
           window.columns.output * window.channels);
}

}  // namespace rw::cpu::HWY_NAMESPACE
