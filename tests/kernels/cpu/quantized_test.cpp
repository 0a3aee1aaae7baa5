#include <algorithm>
#include <random>

#include "kernels/cpu/quantized/byte_product.h"
#include "kernels/cpu/quantized/quantize.h"
#include "kernels/cpu/quantized/weight_only.h"
#include "tests/kernels/cpu/emulated_loops.h"
#include "tests/kernels/cpu/support.h"

namespace rw::cpu {
namespace {

using Bytes = std::vector<uint8_t>;

/// Spread evenly over this many levels on each side of `middle`, modulo 256.
Bytes random_bytes(int64_t count, int middle = 128, float reach = 128) {
  Bytes bytes;
  for (const float number : random_floats(count, reach))
    bytes.push_back(static_cast<uint8_t>(middle + static_cast<int>(std::floor(number))));
  return bytes;
}

template <class Check>
void on_each_table(const Check& check) {
  ThreadPool pool(3);
  std::vector<const QuantizedLoops*> tables = emulated_quantized_loops();
  std::ranges::copy(supported_quantized_loops(), std::back_inserter(tables));
  for (const QuantizedLoops* table : tables) {
    INFO("table ", doctest::String(table->name));
    use_quantized_loops(*table);
    check(pool);
  }
  use_quantized_loops(*supported_quantized_loops().front());
}

/// A layer of u8 rows, and its sums by the definition.
struct ByteLayer {
  ByteLayer(int64_t rows, int64_t depth, Bytes inputs, Bytes levels, bool is_signed,
            Bytes zero_points = {})
      : x(std::move(inputs)),
        w(std::move(levels)),
        zeros(std::move(zero_points)),
        columns(std::ssize(w) / depth),
        matrix{w.data(), is_signed, depth, columns,
               columns,  1,         1,     zeros.empty() ? nullptr : zeros.data(),
               1},
        window{.batch = rows, .channels = depth},
        sums(rows * columns) {
    for (int64_t i = 0; i < rows * columns; ++i) {
      for (int64_t k = 0; k < depth; ++k)
        sums[i] += (x[i / columns * depth + k] - kZero) *
                   (matrix.number(w[k * columns + i % columns]) - matrix.zero(i % columns));
    }
  }

  void multiply(Epilogue epilogue, ThreadPool& pool) const {
    const ByteWeights packed(matrix, pool);
    epilogue.y_stride = columns;
    run_with_scratch(
        ByteProduct{window, x.data(), {Storage::U8, 1, kZero}, {&packed, 1}, nullptr, epilogue},
        pool);
  }

  void check_sums() const {
    on_each_table([&](ThreadPool& pool) {
      std::vector<int32_t> y(sums.size(), -1);
      multiply({.y = y.data(), .y_levels = {Storage::I32}}, pool);
      CHECK(y == sums);
    });
  }

  static constexpr int kZero = 3;
  Bytes x, w, zeros;
  int64_t columns;
  ByteMatrix matrix;
  Window window;
  std::vector<int32_t> sums;
};

double nearest_level(double number, const Levels& levels) {
  return std::clamp(std::nearbyint(number / levels.scale) + levels.zero, 0.0, 255.0);
}

}  // namespace

TEST_CASE("sums of bytes are exact where 16 bits would saturate") {
  for (const uint8_t level : {127, 128})
    ByteLayer(17, 64, Bytes(1088, 255), Bytes(1024, level), true).check_sums();
  ByteLayer(17, 64, Bytes(1088, 255), Bytes(1024, 255), false, Bytes(16, 0)).check_sums();
}

TEST_CASE("sums of bytes are exact for any sizes, weights and zero points") {
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{1, 1, 1}, {5, 13, 70}, {16, 128, 16}, {49, 70, 35}, {131, 8, 17}}) {
    const Bytes x = random_bytes(rows * depth);
    ByteLayer(rows, depth, x, random_bytes(depth * columns, 0, 30), true).check_sums();
    ByteLayer(rows, depth, x, random_bytes(depth * columns), true).check_sums();
    ByteLayer(rows, depth, x, random_bytes(depth * columns), false, random_bytes(columns))
        .check_sums();
  }
}

TEST_CASE("sums of a byte convolution are exact for any window, in place or through patches") {
  std::mt19937 random(17);
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  for (int round = 0; round < 40; ++round) {
    INFO("round ", round);
    Window window{.batch = between(1, 2), .channels = round % 2 ? 8 : between(1, 11)};
    for (WindowAxis* axis : {&window.rows, &window.columns}) {
      const int64_t most_pad = round % 3;
      *axis = {0,
               0,
               between(1, 3),
               between(1, 2),
               between(1, 5) / 4 + 1,
               between(0, most_pad),
               between(0, most_pad)};
      if (round % 10 == 8) {  // too much padding to copy
        axis->stride = axis->pad_before = axis->pad_after = 4000;
        window.channels = between(1, 11);
      }
      axis->input = axis->reach() + between(0, 9);
      axis->output =
          (axis->pad_before + axis->input + axis->pad_after - axis->reach()) / axis->stride + 1;
    }
    const auto& [batch, channels, down, across] = window;
    const bool is_signed = round % 4 == 0;
    const int64_t filters = between(1, 70), taps = window.taps(), depth = channels * taps;
    const Bytes x = random_bytes(batch * window.input_pixels() * channels),
                w = random_bytes(filters * depth);
    constexpr int kZero = 5;
    std::vector<int32_t> want(batch * window.output_pixels() * filters);
    for (int64_t i = 0; i < std::ssize(want) * depth; ++i) {
      const int64_t k = i % depth, filter = i / depth % filters, pixel = i / depth / filters;
      const int64_t row = pixel / across.output % down.output * down.stride - down.pad_before +
                          k % taps / across.kernel * down.dilation,
                    column = pixel % across.output * across.stride - across.pad_before +
                             k % across.kernel * across.dilation;
      if (row < 0 || row >= down.input || column < 0 || column >= across.input) continue;
      const int64_t image = pixel / window.output_pixels();
      const uint8_t level =
          x[((image * down.input + row) * across.input + column) * channels + k / taps];
      want[i / depth] += ((is_signed ? static_cast<int8_t>(level) : level) - kZero) *
                         static_cast<int8_t>(w[filter * depth + k]);
    }
    on_each_table([&](ThreadPool& pool) {
      const ByteWeights packed(
          {w.data(), true, depth, filters, 1, depth, taps, nullptr, 0, lines_for(window, 1)}, pool);
      std::vector<int32_t> y(want.size(), -1);
      run_with_scratch(
          ByteProduct{window,
                      x.data(),
                      {is_signed ? Storage::I8 : Storage::U8, 1, kZero},
                      {&packed, 1},
                      nullptr,
                      {.y = y.data(), .y_stride = filters, .y_levels = {Storage::I32}}},
          pool);
      CHECK(y == want);
    });
  }
}

TEST_CASE("requantization rounds ties to even, before and after the residual") {
  constexpr int64_t kRows = 5, kDepth = 4;
  const Levels inner{Storage::U8, 4, 77}, of_residual{Storage::U8, 1, 100},
      of_y{Storage::U8, 2, 61};
  const float scale = 0.125;
  for (const int64_t columns : {64, 21}) {
    const ByteLayer layer(kRows, kDepth, random_bytes(kRows * kDepth),
                          random_bytes(kDepth * columns, 0, 9), true);
    const Bytes residual = random_bytes(kRows * columns);
    Bytes plain, summed;
    for (size_t i = 0; i < residual.size(); ++i) {
      const double product = layer.sums[i] * double{scale};
      const double rounded = (nearest_level(product, inner) - inner.zero) * inner.scale;
      plain.push_back(static_cast<uint8_t>(nearest_level(product, of_y)));
      summed.push_back(static_cast<uint8_t>(
          nearest_level(std::max(rounded + residual[i] - of_residual.zero, 0.0), of_y)));
    }
    on_each_table([&](ThreadPool& pool) {
      Bytes y(residual.size());
      layer.multiply({.w_scales = &scale, .y = y.data(), .y_levels = of_y}, pool);
      CHECK(y == plain);
      layer.multiply({.w_scales = &scale,
                      .rounding = inner,
                      .residual = residual.data(),
                      .residual_stride = columns,
                      .residual_levels = of_residual,
                      .activation = kRelu,
                      .y = y.data(),
                      .y_levels = of_y},
                     pool);
      CHECK(y == summed);
    });
  }
}

TEST_CASE("quantizing saturates, and dequantizing brings each level back") {
  Floats x = random_floats(37, 20);
  x[3] = INFINITY;
  x[36] = -INFINITY;
  const Levels levels{Storage::U8, 0.125, 101};
  Bytes wanted;
  Doubles numbers;
  for (const float number : x) {
    wanted.push_back(static_cast<uint8_t>(nearest_level(number, levels)));
    numbers.push_back((wanted.back() - 101) / 8.0);
  }
  on_each_table([&](ThreadPool& pool) {
    Bytes y(x.size());
    Floats back = poisoned(37);
    quantize(x.data(), levels, y.data(), 37, pool);
    dequantize(y.data(), levels, back.data(), 37, pool);
    CHECK(y == wanted);
    check_close(back, numbers, 0);
  });
}

TEST_CASE("weight-only products follow their definition, with rounded rows and without") {
  constexpr int64_t kDepth = 72, kColumns = 35;
  for (const auto& [bits, block, rows] :
       {std::array<int64_t, 3>{4, 32, 1}, {4, 16, 7}, {4, 64, 2}, {8, 32, 1}, {8, 16, 5}}) {
    const int64_t blocks = ceil_div(kDepth, block);
    const Bytes levels = random_bytes(kColumns * blocks * block),
                zeros = random_bytes(kColumns * blocks);
    const Floats scales = random_floats(kColumns * blocks, 0.01F), x = random_floats(rows * kDepth);
    const LevelMatrix m{kDepth,
                        kColumns,
                        block,
                        {levels.data(), static_cast<int>(bits)},
                        {1, blocks * block},
                        scales.data(),
                        {1, blocks},
                        {zeros.data(), static_cast<int>(bits)},
                        nullptr,
                        {1, blocks}};
    for (const int64_t rounding : {int64_t{0}, block}) {
      Floats seen = x;
      for (int64_t i = 0; rounding > 0 && i < rows * blocks; ++i) {
        const int64_t start = i % blocks * block;
        const std::span part(&seen[i / blocks * kDepth + start], std::min(block, kDepth - start));
        const float step = std::max(std::ranges::max(part), -std::ranges::min(part)) / 127;
        for (float& number : part) number = std::nearbyint(number / step) * step;
      }
      Doubles wanted(rows * kColumns);
      for (int64_t i = 0; i < rows * kColumns; ++i) {
        for (int64_t k = 0, column = i % kColumns; k < kDepth; ++k) {
          const double level = m.levels[m.level_strides.at(k, column)];
          wanted[i] += seen[i / kColumns * kDepth + k] * (level - m.zero(k / block, column)) *
                       scales[column * blocks + k / block];
        }
      }
      on_each_table([&, count = rows](ThreadPool& pool) {
        const LevelWeights packed(m, 0, kColumns, pool);
        Floats y = poisoned(count * kColumns);
        run_with_scratch(
            WeightOnlyProduct{
                count, x.data(), {&packed, 1}, rounding, {.y = y.data(), .y_stride = kColumns}},
            pool);
        check_close(y, wanted, 1e-5);
      });
    }
  }
}

}  // namespace rw::cpu
