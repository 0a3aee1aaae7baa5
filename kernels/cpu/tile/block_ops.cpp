#include "kernels/cpu/tile/block_ops.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "kernels/cpu/simd.h"

namespace rw::cpu {
namespace {

using tile::Op;

void round_through(Element element, const float* x, float* y, int64_t count) {
  constexpr int64_t kPart = 1024;
  uint16_t narrow[kPart];
  for (int64_t done = 0; done < count; done += kPart) {
    simd().narrow(element, x + done, narrow, std::min(kPart, count - done));
    simd().widen(element, narrow, y + done, std::min(kPart, count - done));
  }
}

void compute_run(Op op, const float* const* x, const int64_t* steps, float* y, int64_t count) {
  const Simd& vectors = simd();
  const auto binary = [&](BinaryOp kind) {
    vectors.binary(kind, x[0], steps[0], x[1], steps[1], y, count);
  };
  const auto activate = [&](Activation::Kind kind) { vectors.activate({kind}, x[0], y, count); };
  switch (op) {
    case Op::Add: return binary(BinaryOp::Add);
    case Op::Sub: return binary(BinaryOp::Sub);
    case Op::Mul: return binary(BinaryOp::Mul);
    case Op::Div: return binary(BinaryOp::Div);
    case Op::Abs: return activate(Activation::Kind::Abs);
    case Op::Gelu: return activate(Activation::Kind::Gelu);
    case Op::GeluTanh: return activate(Activation::Kind::GeluTanh);
    case Op::Mish: return activate(Activation::Kind::Mish);
    case Op::Sigmoid: return activate(Activation::Kind::Sigmoid);
    case Op::Sqrt: return activate(Activation::Kind::Sqrt);
    case Op::Tanh: return activate(Activation::Kind::Tanh);
    case Op::RoundToBF16: return round_through(Element::BF16, x[0], y, count);
    case Op::RoundToF16: return round_through(Element::F16, x[0], y, count);
    case Op::Pow:
      for (int64_t i = 0; i < count; ++i) y[i] = std::pow(x[0][i * steps[0]], x[1][i * steps[1]]);
      return;
    default:
      if (tile::operand_count(op) == 1) return vectors.map_unary(op, x[0], y, count);
      return vectors.map_choice(op, x, steps, y, count);
  }
}

float reduce_run(Op op, const float* x, int64_t count) {
  if (op == Op::RowMax)
    return std::isnan(simd().max_magnitude(x, count)) ? NAN : simd().max_value(x, count);
  const float sum = simd().sum(x, count);
  return op == Op::RowMean ? sum / static_cast<float>(count) : sum;
}

Element half_element(TileElement element) {
  return element == TileElement::F16 ? Element::F16 : Element::BF16;
}

}  // namespace

TileValue compute_tile(Op op, std::span<const TileValue> operands, float* out) {
  if (tile::is_reduction(op)) {
    const TileValue& x = operands[0];
    for (int64_t row = 0; row < x.rows; ++row) out[row] = reduce_run(op, x.row(row), x.columns);
    return TileValue::dense(out, x.rows, 1);
  }
  int64_t rows = 1, columns = 1;
  for (const TileValue& operand : operands) {
    rows = std::max(rows, operand.rows);
    columns = std::max(columns, operand.columns);
  }
  // Where every operand is whole or a single number, all rows make one run.
  const bool is_one_run = std::ranges::all_of(operands, [&](const TileValue& operand) {
    return operand.count() == 1 || operand.count() == rows * columns;
  });
  const int64_t length = is_one_run ? rows * columns : columns;
  const float* starts[3];
  int64_t steps[3];
  for (int64_t row = 0; row < (is_one_run ? 1 : rows); ++row) {
    for (size_t i = 0; i < operands.size(); ++i) {
      starts[i] = operands[i].row(row);
      steps[i] = (is_one_run ? operands[i].count() : operands[i].columns) == length ? 1 : 0;
    }
    compute_run(op, starts, steps, out + row * columns, length);
  }
  return TileValue::dense(out, rows, columns);
}

void widen_tile_elements(TileElement element, const std::byte* from, float* to, int64_t count) {
  if (element != TileElement::Bool) return simd().widen(half_element(element), from, to, count);
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<float>(from[i] != std::byte{0});
}

void narrow_tile_elements(TileElement element, const float* from, std::byte* to, int64_t count) {
  if (element == TileElement::F32) {
    std::memmove(to, from, count * sizeof(float));
  } else if (element == TileElement::Bool) {
    for (int64_t i = 0; i < count; ++i) to[i] = static_cast<std::byte>(from[i] != 0);
  } else {
    simd().narrow(half_element(element), from, to, count);
  }
}

}  // namespace rw::cpu
