// Transposition, and loops over channels-last images, whose vectors run along the channels.

namespace rw::cpu::HWY_NAMESPACE {

/// At most kLanes rows and columns.
HWY_INLINE void transpose_square(const float* x, int64_t x_stride, int64_t rows, int64_t columns,
                                 float* y, int64_t y_stride) {
  Vector square[kLanes];
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) square[i] = i < rows ? load(x + i * x_stride, columns) : zero();
#if HWY_TARGET != HWY_SCALAR
    // Each round rotates the bits of an element's index by one.
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
    Vector next[kLanes];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kFloats, square[2 * i + 1], square[2 * i]);
      next[kLanes / 2 + i] = hn::ConcatOdd(kFloats, square[2 * i + 1], square[2 * i]);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) square[i] = next[i];
  }
#endif
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    if (i < columns) store(square[i], y + i * y_stride, rows);
  }
}

/// Three planes, such as a picture's colours, become pixels. They would fill little of a square.
template <class T>
void interleave_three(const T* x, int64_t x_stride, int64_t count, T* y) {
  const hn::ScalableTag<T> lanes;
  constexpr int64_t kCount = hn::MaxLanes(lanes);
  int64_t i = 0;
  for (; i + kCount <= count; i += kCount) {
    hn::StoreInterleaved3(hn::LoadU(lanes, x + i), hn::LoadU(lanes, x + x_stride + i),
                          hn::LoadU(lanes, x + 2 * x_stride + i), lanes, y + 3 * i);
  }
  for (; i < count; ++i) {
    for (int64_t plane = 0; plane < 3; ++plane) y[3 * i + plane] = x[plane * x_stride + i];
  }
}

void transpose_bytes(const uint8_t* x, int64_t x_stride, int64_t rows, int64_t columns,
                     uint8_t* y) {
  if (rows == 3) return interleave_three(x, x_stride, columns, y);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < columns; ++i) y[i * rows + row] = x[row * x_stride + i];
  }
}

void transpose(const float* x, int64_t x_stride, int64_t rows, int64_t columns, float* y,
               int64_t y_stride) {
  if (rows == 3 && y_stride == 3) return interleave_three(x, x_stride, columns, y);
  for (int64_t r = 0; r < rows; r += kLanes) {
    for (int64_t c = 0; c < columns; c += kLanes) {
      const float* from = x + r * x_stride + c;
      float* to = y + c * y_stride + r;
      if (r + kLanes <= rows && c + kLanes <= columns) {
        transpose_square(from, x_stride, kLanes, kLanes, to, y_stride);
      } else {
        transpose_square(from, x_stride, std::min(kLanes, rows - r), std::min(kLanes, columns - c),
                         to, y_stride);
      }
    }
  }
}

/// The taps of one window that fall inside the image, along one axis.
struct Taps {
  int64_t origin, begin = 0, end;
  /// How many fall inside the padded image.
  int64_t padded;

  Taps(const WindowAxis& axis, int64_t output)
      : origin(output * axis.stride - axis.pad_before), end(axis.kernel), padded(axis.kernel) {
    if (origin < 0) begin = std::min(end, ceil_div(-origin, axis.dilation));
    if (origin + axis.reach() <= axis.input) return;
    end = std::max(begin, ceil_div(axis.input - origin, axis.dilation));
    padded = std::min(padded, ceil_div(axis.input + axis.pad_after - origin, axis.dilation));
  }
};

/// `kVectors` vectors of channels of one output pixel, the last of them `lanes` long.
template <WindowOp kOp, int kVectors>
HWY_INLINE void reduce_window(const Window& window, const Taps& down, const Taps& across,
                              const float* image, const float* weights, const float* bias,
                              int64_t channel, int64_t lanes, float divisor, float* y) {
  Vector totals[kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    totals[v] = bias ? load(bias + channel + v * kLanes, lanes)
                     : splat(kOp == WindowOp::Max ? -INFINITY : 0);
  }
  const int64_t channels = window.channels;
  for (int64_t i = down.begin; i < down.end; ++i) {
    const int64_t line = (down.origin + i * window.rows.dilation) * window.columns.input;
    for (int64_t j = across.begin; j < across.end; ++j) {
      const int64_t pixel = line + across.origin + j * window.columns.dilation;
      const int64_t tap = i * window.columns.kernel + j;
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const int64_t at = channel + v * kLanes;
        const Vector x = load(image + pixel * channels + at, lanes);
        if constexpr (kOp == WindowOp::Depthwise) {
          totals[v] = hn::MulAdd(x, load(weights + tap * channels + at, lanes), totals[v]);
        } else {
          totals[v] = kOp == WindowOp::Max ? hn::Max(x, totals[v]) : hn::Add(x, totals[v]);
        }
      }
    }
  }
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    if (kOp == WindowOp::Average) totals[v] = hn::Div(totals[v], splat(divisor));
    store(totals[v], y + channel + v * kLanes, lanes);
  }
}

template <WindowOp kOp>
void slide_as(const Window window, bool counts_padding, const float* image, const float* weights,
              const float* bias, int64_t row, float* y) {
  const Taps down(window.rows, row);
  for (int64_t column = 0; column < window.columns.output; ++column, y += window.channels) {
    const Taps across(window.columns, column);
    const auto divisor =
        static_cast<float>(counts_padding ? down.padded * across.padded
                                          : (down.end - down.begin) * (across.end - across.begin));
    int64_t channel = 0;
    for (; channel + 4 * kLanes <= window.channels; channel += 4 * kLanes) {
      reduce_window<kOp, 4>(window, down, across, image, weights, bias, channel, kLanes, divisor,
                            y);
    }
    for (; channel < window.channels; channel += kLanes) {
      const int64_t lanes = std::min(kLanes, window.channels - channel);
      reduce_window<kOp, 1>(window, down, across, image, weights, bias, channel, lanes, divisor, y);
    }
  }
}

void slide(WindowOp op, const Window& window, const float* image, const float* weights,
           const float* bias, int64_t row, float* y) {
  const auto function = op == WindowOp::Depthwise ? slide_as<WindowOp::Depthwise>
                        : op == WindowOp::Max     ? slide_as<WindowOp::Max>
                                                  : slide_as<WindowOp::Average>;
  function(window, op == WindowOp::AverageWithPadding, image, weights, bias, row, y);
}

// Winograd's F(2, 3) at the points 0, 1, -1, and F(4, 3) at those and 2, -2. Each works in place.

HWY_INLINE void transform_input(Vector (&d)[4]) {
  const Vector d1 = d[1];
  d[0] = hn::Sub(d[0], d[2]);
  d[1] = hn::Add(d1, d[2]);
  d[2] = hn::Sub(d[2], d1);
  d[3] = hn::Sub(d1, d[3]);
}

HWY_INLINE void transform_input(Vector (&d)[6]) {
  const Vector even_1 = hn::MulAdd(splat(-4), d[2], d[4]);
  const Vector odd_1 = hn::MulAdd(splat(-4), d[1], d[3]);
  const Vector even_2 = hn::Sub(d[4], d[2]);
  const Vector odd_2 = hn::Sub(d[3], d[1]);
  d[0] = hn::MulAdd(splat(4), d[0], hn::MulAdd(splat(-5), d[2], d[4]));
  d[5] = hn::MulAdd(splat(4), d[1], hn::MulAdd(splat(-5), d[3], d[5]));
  d[1] = hn::Add(even_1, odd_1);
  d[2] = hn::Sub(even_1, odd_1);
  d[3] = hn::MulAdd(splat(2), odd_2, even_2);
  d[4] = hn::MulAdd(splat(-2), odd_2, even_2);
}

HWY_INLINE void transform_output(Vector (&m)[4]) {
  m[0] = hn::Add(hn::Add(m[0], m[1]), m[2]);
  m[1] = hn::Sub(hn::Sub(m[1], m[2]), m[3]);
}

HWY_INLINE void transform_output(Vector (&m)[6]) {
  const Vector even_1 = hn::Add(m[1], m[2]);
  const Vector odd_1 = hn::Sub(m[1], m[2]);
  const Vector even_2 = hn::Add(m[3], m[4]);
  const Vector odd_2 = hn::Sub(m[3], m[4]);
  m[0] = hn::Add(hn::Add(m[0], even_1), even_2);
  m[1] = hn::MulAdd(splat(2), odd_2, odd_1);
  m[2] = hn::MulAdd(splat(4), even_2, even_1);
  m[3] = hn::Add(hn::MulAdd(splat(8), odd_2, odd_1), m[5]);
}

/// Transforms the columns of a square of `read(index)`, then the rows; `kKept` of each remain.
template <int kSize, int kKept, class Read, class Write>
HWY_INLINE void transform_square(const Read& read, const Write& write) {
  const auto transform = [](Vector(&line)[kSize]) HWY_ATTR {
    if constexpr (kKept == kSize) {
      transform_input(line);
    } else {
      transform_output(line);
    }
  };
  Vector halfway[kKept][kSize];
  Vector line[kSize];
  for (int column = 0; column < kSize; ++column) {
#pragma GCC unroll 6
    for (int i = 0; i < kSize; ++i) line[i] = read(i * kSize + column);
    transform(line);
#pragma GCC unroll 6
    for (int i = 0; i < kKept; ++i) halfway[i][column] = line[i];
  }
  for (int row = 0; row < kKept; ++row) {
#pragma GCC unroll 6
    for (int i = 0; i < kSize; ++i) line[i] = halfway[row][i];
    transform(line);
#pragma GCC unroll 6
    for (int i = 0; i < kKept; ++i) write(row * kKept + i, line[i]);
  }
}

template <int kSize>
void winograd_input_as(const WinogradTile tile, const float* const* pixels, float* points) {
  for (int64_t c = 0; c < tile.channels; c += kLanes) {
    const int64_t lanes = std::min(kLanes, tile.channels - c);
    transform_square<kSize, kSize>(
        [=](int i) HWY_ATTR { return load(pixels[i] + c, lanes); },
        [=](int i, Vector v) HWY_ATTR {
          if (!tile.rounds) return store(v, points + i * tile.point_stride + c, lanes);
          store_bf16(v, reinterpret_cast<uint16_t*>(points + i * tile.point_stride) + c, lanes);
        });
  }
}

template <int kSize>
void winograd_output_as(const WinogradTile tile, const float* points, float* const* pixels) {
  for (int64_t c = 0; c < tile.channels; c += kLanes) {
    const int64_t lanes = std::min(kLanes, tile.channels - c);
    const Vector bias = tile.bias ? load(tile.bias + c, lanes) : zero();
    transform_square<kSize, kSize - 2>(
        [=](int i) HWY_ATTR { return load(points + i * tile.point_stride + c, lanes); },
        [=](int i, Vector v) HWY_ATTR {
          store(clamp(hn::Add(v, bias), splat(tile.low), splat(tile.high)), pixels[i] + c, lanes);
        });
  }
}

void winograd_input(const WinogradTile& tile, const float* const* pixels, float* points) {
  (tile.size == 4 ? winograd_input_as<4> : winograd_input_as<6>)(tile, pixels, points);
}

void winograd_output(const WinogradTile& tile, const float* points, float* const* pixels) {
  (tile.size == 4 ? winograd_output_as<4> : winograd_output_as<6>)(tile, points, pixels);
}

}  // namespace rw::cpu::HWY_NAMESPACE
