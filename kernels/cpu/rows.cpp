#include "kernels/cpu/rows.h"

#include <algorithm>

namespace rw::cpu {
namespace {

template <class Body>
void each_row(int64_t rows, int64_t width, ThreadPool& pool, const Body& body) {
  pool.run_ranges(rows, kElementGrain / std::max<int64_t>(width, 1),
                  [&](int64_t begin, int64_t end) {
                    for (int64_t row = begin; row < end; ++row) body(row);
                  });
}

const std::byte* find_row(const Norm& norm, const RowSource& term, int64_t row) {
  int64_t offset = norm.rows.offset(row, term.strides);
  if (term.indices) {
    const int64_t index = term.indices[offset];
    offset = (index < 0 ? index + term.table_rows : index) * norm.width;
  }
  return static_cast<const std::byte*>(term.data) + offset * element_bytes(term.element);
}

/// The sum of a row's terms: in `buffer`, unless it is just one f32 term.
const float* add_terms(const Norm& norm, int64_t row, float* buffer) {
  const Simd& table = simd();
  const float* total = nullptr;
  for (const RowSource& term : norm.terms) {
    const std::byte* values = find_row(norm, term, row);
    if (term.element == Element::F32) {
      const auto* floats = reinterpret_cast<const float*>(values);
      if (total) table.binary(BinaryOp::Add, total, 1, floats, 1, buffer, norm.width);
      total = total ? buffer : floats;
      continue;
    }
    constexpr int64_t kPiece = 512;
    float wide[kPiece];
    for (int64_t i = 0; i < norm.width; i += kPiece) {
      const int64_t count = std::min(kPiece, norm.width - i);
      table.widen(term.element, values + 2 * i, total ? wide : buffer + i, count);
      if (total) table.binary(BinaryOp::Add, total + i, 1, wide, 1, buffer + i, count);
    }
    total = buffer;
  }
  return total;
}

}  // namespace

void run(const Norm& norm, ThreadPool& pool) {
  const Simd& table = simd();
  each_row(norm.rows.count(), norm.width, pool, [&](int64_t row) {
    float* y = norm.y + row * norm.width;
    float* buffer = norm.sum ? norm.sum + row * norm.width : y;
    const float* total = add_terms(norm, row, buffer);
    if (norm.sum && total != buffer) std::copy_n(total, norm.width, buffer);
    table.normalize(total, norm.gamma, norm.beta, norm.epsilon, norm.centered, y, norm.width);
  });
}

void run(const Rotary& rotary, ThreadPool& pool) {
  const Simd& table = simd();
  each_row(rotary.rows.count(), rotary.width, pool, [&](int64_t row) {
    const float* x = rotary.x + row * rotary.width;
    float* y = rotary.y + row * rotary.width;
    table.rotate(x, rotary.cos.data + rotary.rows.offset(row, rotary.cos.strides),
                 rotary.sin.data + rotary.rows.offset(row, rotary.sin.strides), rotary.interleaved,
                 y, rotary.rotary_width);
    std::copy(x + rotary.rotary_width, x + rotary.width, y + rotary.rotary_width);
  });
}

void softmax_rows(const float* x, float* y, int64_t rows, int64_t width, ThreadPool& pool) {
  const Simd& table = simd();
  each_row(rows, width, pool, [&](int64_t row) {
    const float* from = x + row * width;
    float* to = y + row * width;
    const float scale = 1 / table.exp_sum(from, table.max_value(from, width), to, width);
    table.binary(BinaryOp::Mul, to, 1, &scale, 0, to, width);
  });
}

void mean_rows(const float* x, float* y, int64_t rows, int64_t width, ThreadPool& pool) {
  const Simd& table = simd();
  each_row(rows, width, pool, [&](int64_t row) {
    y[row] = table.sum(x + row * width, width) / static_cast<float>(width);
  });
}

void sum_columns(const float* x, float* y, int64_t batch, int64_t rows, int64_t width,
                 float divisor, ThreadPool& pool) {
  // Runs of rows are summed on their own, so that a large image loses no accuracy.
  constexpr int64_t kSide = 256;
  const Simd& table = simd();
  const int64_t strips = ceil_div(width, kSide);
  each_row(batch * strips, rows * std::min(kSide, width), pool, [&](int64_t index) {
    const int64_t column = index % strips * kSide;
    const int64_t count = std::min(kSide, width - column);
    const float* from = x + index / strips * rows * width + column;
    float total[kSide] = {};
    for (int64_t first = 0; first < rows; first += kSide) {
      float partial[kSide] = {};
      for (int64_t row = first; row < std::min(rows, first + kSide); ++row) {
        table.binary(BinaryOp::Add, partial, 1, from + row * width, 1, partial, count);
      }
      table.binary(BinaryOp::Add, total, 1, partial, 1, total, count);
    }
    table.binary(BinaryOp::Div, total, 1, &divisor, 0, y + index / strips * width + column, count);
  });
}

}  // namespace rw::cpu
