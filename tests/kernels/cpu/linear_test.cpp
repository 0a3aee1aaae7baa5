#include "kernels/cpu/linear.h"

#include "engine/graph/dtype.h"
#include "tests/kernels/cpu/support.h"

namespace rw::cpu {
namespace {

struct Product {
  int64_t rows, depth, columns;
};
// Between them: each tile height and width, several slabs and row blocks, and a left-over panel.
constexpr Product kProducts[] = {{1, 1, 1},     {1, 37, 131}, {2, 64, 64},   {3, 134, 70},
                                 {4, 20, 17},   {5, 7, 48},   {13, 301, 33}, {37, 530, 80},
                                 {150, 9, 259}, {25, 12, 260}};

PackedWeights pack_exactly(const Matrix& matrix, ThreadPool& pool) {
  return {exact_format(matrix), matrix, pool};
}

float to_bf16(float value) { return static_cast<float>(BFloat16(value)); }

/// Random operands, and what a Linear over them should give.
struct LinearCase : Product {
  Floats x = random_floats(rows * depth);
  Floats w = random_floats(depth * columns, 1 / std::sqrt(static_cast<float>(depth)));
  Floats bias = random_floats(columns);
  Floats residual = random_floats(rows * columns);
  Floats y = poisoned(rows * columns);

  Matrix matrix(bool transposed = false) const {
    return {w.data(), depth, columns, transposed ? depth : columns, transposed};
  }

  Linear linear(const PackedWeights* packed, bool transposed = false) {
    return {.rows = rows,
            .x = x.data(),
            .x_stride = depth,
            .weights = {packed, matrix(transposed), bias.data()},
            .residual = residual.data(),
            .y = y.data(),
            .y_stride = columns};
  }

  Doubles expected(const Activation& activation = {}, bool transposed = false) const {
    Doubles want(rows * columns);
    const float* weights = w.data();
    for (int64_t i = 0; i < rows * columns; ++i) {
      const float* row = &x[i / columns * depth];
      const int64_t n = i % columns;
      double sum = double{bias[n]} + residual[i];
      for (int64_t k = 0; k < depth; ++k) {
        sum += double{row[k]} * weights[transposed ? n * depth + k : k * columns + n];
      }
      want[i] = slow_activation(activation, sum);
    }
    return want;
  }

  void check(const Linear& linear, const Doubles& want, ThreadPool& pool) {
    INFO(rows, " x ", depth, " x ", columns);
    std::fill(y.begin(), y.end(), -7e30F);
    run_with_scratch(linear, pool);
    check_close(y, want, 3e-6);
  }
};

}  // namespace

TEST_CASE("Linear on packed weights, plain weights and OpenBLAS") {
  for (const Product& product : kProducts) {
    for (const bool transposed : {false, true}) {
      LinearCase c{product};
      const Activation activation = transposed ? kRelu : kGelu;
      const Doubles want = c.expected(activation, transposed);
      on_each_target([&](ThreadPool& pool) {
        const PackedWeights packed = pack_exactly(c.matrix(transposed), pool);
        for (const int way : {0, 1, 2, 3}) {
          Linear linear = c.linear(way % 2 ? &packed : nullptr, transposed);
          linear.activation = activation;
          linear.use_blas = way >= 2;
          c.check(linear, want, pool);
        }
      });
    }
  }
}

TEST_CASE("Linear with rows and weights beyond the cache, over its own residual") {
  LinearCase c{{270, 2100, 130}};
  const Doubles want = c.expected();
  ThreadPool pool(2);
  const PackedWeights packed = pack_exactly(c.matrix(), pool);
  Linear linear = c.linear(&packed);
  linear.y = c.residual.data();
  run_with_scratch(linear, pool);
  check_close(c.residual, want, 3e-6);
}

TEST_CASE("a gate's activation multiplies the result") {
  for (const Product& product : kProducts) {
    LinearCase up{product};
    std::fill(up.residual.begin(), up.residual.end(), 0.0F);
    LinearCase gate = up;
    gate.w = LinearCase{product}.w;
    gate.bias = random_floats(product.columns);
    Doubles want = up.expected();
    const Doubles gates = gate.expected(kGelu);
    for (size_t i = 0; i < want.size(); ++i) want[i] *= gates[i];
    on_each_target([&](ThreadPool& pool) {
      const PackedWeights packed[] = {pack_exactly(up.matrix(), pool),
                                      pack_exactly(gate.matrix(), pool)};
      for (const bool blas : {false, true}) {
        Linear linear = up.linear(blas ? nullptr : &packed[0]);
        linear.gate = gate.linear(blas ? nullptr : &packed[1]).weights;
        linear.residual = nullptr;
        linear.activation = kGelu;
        linear.use_blas = blas;
        up.check(linear, want, pool);
      }
    });
  }
}

TEST_CASE("16-bit weights, and f32 weights that fit bf16, are stored in 16 bits") {
  for (const Product& product : kProducts) {
    for (const Element element : {Element::F32, Element::F16, Element::BF16}) {
      LinearCase c{product};
      std::vector<uint16_t> halves(c.w.size());
      const Element narrow = element == Element::F16 ? element : Element::BF16;
      simd().narrow(narrow, c.w.data(), halves.data(), std::ssize(halves));
      simd().widen(narrow, halves.data(), c.w.data(), std::ssize(halves));
      const bool transposed = product.rows % 2;
      Matrix matrix = c.matrix(transposed);
      matrix.element = element;
      if (element != Element::F32) matrix.data = halves.data();
      const Doubles want = c.expected({}, transposed);
      on_each_target([&](ThreadPool& pool) {
        const PackedWeights packed = pack_exactly(matrix, pool);
        CHECK(packed.format() == (narrow == Element::F16 ? PanelFormat::F16 : PanelFormat::BF16));
        c.check(c.linear(&packed), want, pool);
      });
    }
  }
}

TEST_CASE("2:4 weights, with places in any order, equal or out of range") {
  for (Product product : kProducts) {
    product.depth = round_up(product.depth, 4);
    LinearCase c{product};
    const int64_t columns = product.columns;
    const Floats values(c.w.begin(), c.w.begin() + product.depth / 2 * columns);
    std::vector<uint8_t> positions(product.depth / 4 * columns);
    std::fill(c.w.begin(), c.w.end(), 0.0F);
    for (int64_t i = 0; i < std::ssize(positions); ++i) {
      const int position = positions[i] = i * 7 % 19;
      const int64_t group = i / columns;
      const int64_t n = i % columns;
      if (position < 16)
        c.w[(4 * group + position / 4) * columns + n] = values[(2 * group + 1) * columns + n];
      c.w[(4 * group + position % 4) * columns + n] = values[2 * group * columns + n];
    }
    const Doubles want = c.expected();
    on_each_target([&](ThreadPool& pool) {
      const PackedWeights packed({values.data(), product.depth / 2, columns, columns},
                                 positions.data(), pool);
      c.check(c.linear(&packed), want, pool);
    });
  }
}

TEST_CASE("the bf16 step is the dot product instruction's, bit for bit") {
  for (const Product& product : {Product{5, 7, 48}, {13, 101, 33}, {37, 230, 80}}) {
    LinearCase c{product};
    c.x[0] = 1e-39F;
    c.w[0] = 1e30F;
    Doubles want;
    const auto read = [](float value) { return std::isnormal(value) ? to_bf16(value) : 0; };
    for (int64_t i = 0; i < c.rows * c.columns; ++i) {
      float sum = 0;
      for (int64_t step = 0; step < round_up(c.depth, 2); ++step) {
        const int64_t k = step ^ 1;
        if (k == c.depth) continue;
        sum = std::fma(read(c.x[i / c.columns * c.depth + k]),
                       read(c.w[k * c.columns + i % c.columns]), sum);
      }
      want.push_back(sum);
    }
    on_each_target([&](ThreadPool& pool) {
      const PackedWeights packed(PanelFormat::BF16, c.matrix(), pool);
      Linear linear = c.linear(&packed);
      linear.residual = linear.weights.bias = nullptr;
      for (const Step step : {Step::Bf16Emulated, Step::Bf16Dot}) {
        if (step == Step::Bf16Dot && !simd().has_bf16_dot) continue;
        linear.step = step;
        run_with_scratch(linear, pool);
        check_close(c.y, want, 0);
      }
    });
  }
}

TEST_CASE("the bf16 step over several slabs rounds only its operands") {
  LinearCase c{{7, 301, 70}};
  LinearCase rounded = c;
  for (float& value : rounded.x) value = to_bf16(value);
  for (float& value : rounded.w) value = to_bf16(value);
  on_each_target([&](ThreadPool& pool) {
    const PackedWeights packed(PanelFormat::BF16, c.matrix(), pool);
    Linear linear = c.linear(&packed);
    linear.step = Step::Bf16Emulated;
    c.check(linear, rounded.expected(), pool);
  });
}

}  // namespace rw::cpu
