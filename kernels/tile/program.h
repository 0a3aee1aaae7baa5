#pragma once

// A fused op's body as straight-line code over f32 values, for any device to interpret or compile.

#include <array>
#include <cstdint>
#include <vector>

namespace rw::tile {

/// Truth values are 1 and 0. Min, Max and RowMax pass a NaN on.
enum class Op : uint8_t {
  /// Reads the input numbered `Instruction::input`.
  Input,
  Literal,

  Abs,
  Ceil,
  Cos,
  Erf,
  Exp,
  Floor,
  Gelu,
  GeluTanh,
  Log,
  Mish,
  Neg,
  /// To the nearest whole number, ties to even.
  Round,
  RoundToBF16,
  RoundToF16,
  Sigmoid,
  Sin,
  Softplus,
  Sqrt,
  Tanh,

  /// Along the operand's last axis, which stays, with size 1.
  RowMax,
  RowMean,
  RowSum,

  Add,
  Div,
  Equal,
  Less,
  LessOrEqual,
  Max,
  Min,
  Mul,
  Pow,
  Sub,

  /// The second operand where the first is not 0, else the third.
  Select,
};

constexpr int operand_count(Op op) {
  return op < Op::Abs ? 0 : op < Op::Add ? 1 : op < Op::Select ? 2 : 3;
}
constexpr bool is_reduction(Op op) { return op >= Op::RowMax && op <= Op::RowSum; }

/// An instruction's place in its program, and the name of its result.
using ValueId = int32_t;

struct Instruction {
  Op op = Op::Literal;
  /// Earlier instructions. Their shapes broadcast, as in NumPy.
  std::array<ValueId, 3> operands{};
  int32_t input = 0;
  float literal = 0;
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<ValueId> outputs;
};

}  // namespace rw::tile
