// The standard ops, spelled in the few instructions of a tile program.

#include "runtime/compile/tile_formulas.h"

#include <algorithm>
#include <cmath>

namespace rw::runtime {
namespace {

using tile::Op;

Term emit(Op op, Term a, Term b = {}, Term c = {}) {
  return append_instruction(*a.program, {op, {a.id, b.id, c.id}});
}
/// A number, in the program of `beside`.
Term literal(Term beside, float number) {
  return append_instruction(*beside.program, {.literal = number});
}

Term operator+(Term a, Term b) { return emit(Op::Add, a, b); }
Term operator-(Term a, Term b) { return emit(Op::Sub, a, b); }
Term operator*(Term a, Term b) { return emit(Op::Mul, a, b); }
Term operator/(Term a, Term b) { return emit(Op::Div, a, b); }
Term operator+(Term a, float b) { return a + literal(a, b); }
Term operator*(Term a, float b) { return a * literal(a, b); }
Term reciprocal(Term x) { return literal(x, 1) / x; }
Term logical_not(Term x) { return literal(x, 1) - x; }
Term is_negative(Term x) { return emit(Op::Less, x, literal(x, 0)); }
Term at_least(Term x, float low) { return emit(Op::Max, x, literal(x, low)); }
Term hard_sigmoid(Term x, float alpha, float beta) {
  return emit(Op::Min, at_least(x * alpha + beta, 0), literal(x, 1));
}

constexpr std::pair<const char*, Op> kSameInTiles[] = {
    {"Abs", Op::Abs},     {"Add", Op::Add},           {"And", Op::Mul},
    {"Ceil", Op::Ceil},   {"Cos", Op::Cos},           {"Div", Op::Div},
    {"Equal", Op::Equal}, {"Erf", Op::Erf},           {"Exp", Op::Exp},
    {"Floor", Op::Floor}, {"Less", Op::Less},         {"LessOrEqual", Op::LessOrEqual},
    {"Log", Op::Log},     {"Max", Op::Max},           {"Min", Op::Min},
    {"Mish", Op::Mish},   {"Mul", Op::Mul},           {"Neg", Op::Neg},
    {"Or", Op::Max},      {"Round", Op::Round},       {"Sigmoid", Op::Sigmoid},
    {"Sin", Op::Sin},     {"Softplus", Op::Softplus}, {"Sqrt", Op::Sqrt},
    {"Sub", Op::Sub},     {"Sum", Op::Add},           {"Tanh", Op::Tanh},
};

/// An op of two operands folds any number of inputs.
Term fold_terms(Op op, std::span<const Term> inputs) {
  if (tile::operand_count(op) == 1) return emit(op, inputs[0]);
  Term total = inputs[0];
  for (const Term next : inputs.subspan(1)) total = emit(op, total, next);
  return total;
}

Term power_formula(Term x, Term exponent) {
  const tile::Instruction known = exponent.program->instructions[exponent.id];
  const float size = known.op == Op::Literal ? std::abs(known.literal) : 0;
  if (size != 0.5F && size != 1 && size != 2 && size != 3 && size != 4)
    return emit(Op::Pow, x, exponent);
  Term power = size == 0.5F ? emit(Op::Sqrt, x) : x;
  for (int times = 2; times <= static_cast<int>(size); ++times) power = power * x;
  return known.literal < 0 ? reciprocal(power) : power;
}

Term cast_formula(Term x, DType from, DType to) {
  if (to == from || to == DType::F32 || from == DType::Bool) return x;
  if (to == DType::Bool) return logical_not(emit(Op::Equal, x, literal(x, 0)));
  return emit(to == DType::F16 ? Op::RoundToF16 : Op::RoundToBF16, x);
}

std::optional<Term> activation_formula(const Node& node, Term x) {
  const OpName op = node.op;
  const auto number = [&](const char* name, float fallback) {
    return node.attributes.get_or(name, fallback);
  };
  const auto elu = [&](float alpha) {
    return emit(Op::Select, is_negative(x), (emit(Op::Exp, x) + -1) * alpha, x);
  };
  if (op == "Relu") return at_least(x, 0);
  if (op == "LeakyRelu") return emit(Op::Select, is_negative(x), x * number("alpha", 0.01F), x);
  if (op == "Elu") return elu(number("alpha", 1));
  if (op == "Selu") return elu(number("alpha", 1.67326319F)) * number("gamma", 1.05070102F);
  if (op == "HardSigmoid") return hard_sigmoid(x, number("alpha", 0.2F), number("beta", 0.5F));
  if (op == "HardSwish") return x * hard_sigmoid(x, 1.0F / 6, 0.5F);
  if (op == "Softsign") return x / (emit(Op::Abs, x) + 1);
  if (op == "Swish") return x * emit(Op::Sigmoid, x * number("alpha", 1));
  if (op != "Gelu") return std::nullopt;
  return emit(
      node.attributes.get_or<std::string>("approximate", "") == "tanh" ? Op::GeluTanh : Op::Gelu,
      x);
}

std::optional<Term> elementwise_formula(const Node& node, std::span<const Term> inputs) {
  const OpName op = node.op;
  const Term x = inputs[0], y = inputs.size() > 1 ? inputs[1] : Term(),
             z = inputs.size() > 2 ? inputs[2] : Term();
  for (const auto& [name, same] : kSameInTiles) {
    if (op == name) return fold_terms(same, inputs);
  }
  if (op == "Identity") return x;
  if (op == "Cast") return cast_formula(x, node.input(0)->type.dtype, node.output()->type.dtype);
  if (op == "Greater") return emit(Op::Less, y, x);
  if (op == "GreaterOrEqual") return emit(Op::LessOrEqual, y, x);
  if (op == "IsNaN") return logical_not(emit(Op::Equal, x, x));
  if (op == "Mean")
    return fold_terms(Op::Add, inputs) / literal(x, static_cast<float>(inputs.size()));
  if (op == "Not") return logical_not(x);
  if (op == "PRelu") return emit(Op::Select, is_negative(x), x * y, x);
  if (op == "Pow") return power_formula(x, y);
  if (op == "Reciprocal") return reciprocal(x);
  if (op == "Sign")
    return emit(Op::Select, emit(Op::Less, literal(x, 0), x), literal(x, 1),
                emit(Op::Select, is_negative(x), literal(x, -1), x));
  if (op == "Where") return emit(Op::Select, x, y, z);
  if (op == "Xor") return emit(Op::Abs, x - y);
  if (op != "Clip") return activation_formula(node, x);
  const auto highest = static_cast<float>(dtype_max(node.output()->type.dtype));
  const Term raised = emit(Op::Max, x, y ? y : literal(x, -highest));
  return emit(Op::Min, raised, z ? z : literal(x, highest));
}

bool takes_last_axis(const Node& node) {
  const int rank = node.input(0)->type.rank();
  const auto is_last = [&](Dim axis) { return rank > 0 && (axis == -1 || axis == rank - 1); };
  if (!is_tiled_reduction(node.op)) return is_last(node.attributes.get_or<int64_t>("axis", -1));
  const Value* axes = node.input(1);
  return axes && axes->elements && axes->elements->size() == 1 && is_last(axes->elements->front());
}

Term row_formula(const Node& node, std::span<const Term> inputs) {
  const OpName op = node.op;
  const Term x = inputs[0];
  if (op == "ReduceSum") return emit(Op::RowSum, x);
  if (op == "ReduceMean") return emit(Op::RowMean, x);
  if (op == "ReduceMax") return emit(Op::RowMax, x);
  if (op == "ReduceMin") return emit(Op::Neg, emit(Op::RowMax, emit(Op::Neg, x)));
  if (op == "ReduceL1") return emit(Op::RowSum, emit(Op::Abs, x));
  if (op == "ReduceL2") return emit(Op::Sqrt, emit(Op::RowSum, x * x));
  if (op == "ReduceSumSquare") return emit(Op::RowSum, x * x);
  if (op == "Softmax" || op == "LogSoftmax") {
    const Term shifted = x - emit(Op::RowMax, x), weights = emit(Op::Exp, shifted);
    const Term total = emit(Op::RowSum, weights);
    return op == "Softmax" ? weights * reciprocal(total) : shifted - emit(Op::Log, total);
  }
  const Term centred = op == "LayerNormalization" ? x - emit(Op::RowMean, x) : x;
  const Term variance =
      emit(Op::RowMean, centred * centred) + node.attributes.get_or("epsilon", 1e-5F);
  const Term scaled = centred * reciprocal(emit(Op::Sqrt, variance)) * inputs[1];
  return inputs.size() > 2 ? scaled + inputs[2] : scaled;
}

}  // namespace

Term append_instruction(tile::Program& program, const tile::Instruction& instruction) {
  program.instructions.push_back(instruction);
  return {&program, static_cast<tile::ValueId>(program.instructions.size() - 1)};
}

bool is_tiled_reduction(OpName op) {
  return op == "ReduceSum" || op == "ReduceMean" || op == "ReduceMax" || op == "ReduceMin" ||
         op == "ReduceL1" || op == "ReduceL2" || op == "ReduceSumSquare";
}

bool works_along_rows(OpName op) {
  return is_tiled_reduction(op) || op == "Softmax" || op == "LogSoftmax" ||
         op == "LayerNormalization" || op == "RMSNormalization";
}

std::optional<Term> apply_formula(const Node& node, std::span<const Term> inputs) {
  if (inputs.empty() || !inputs[0]) return std::nullopt;
  if (!works_along_rows(node.op)) return elementwise_formula(node, inputs);
  return takes_last_axis(node) ? std::optional(row_formula(node, inputs)) : std::nullopt;
}

}  // namespace rw::runtime
