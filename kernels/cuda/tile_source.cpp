#include "kernels/cuda/tile_source.h"

#include <algorithm>
#include <bit>
#include <span>

namespace rw::cuda {
namespace {

using tile::Op;

/// In terms of the operands `$0`, `$1` and `$2`.
std::string_view formula_of(Op op) {
  switch (op) {
    case Op::Abs: return "fabsf($0)";
    case Op::Ceil: return "ceilf($0)";
    case Op::Cos: return "cosf($0)";
    case Op::Erf: return "erff($0)";
    case Op::Exp: return "expf($0)";
    case Op::Floor: return "floorf($0)";
    case Op::Gelu: return "gelu($0)";
    case Op::GeluTanh: return "gelu_tanh($0)";
    case Op::Log: return "logf($0)";
    case Op::Mish: return "mish($0)";
    case Op::Neg: return "-$0";
    case Op::Round: return "rintf($0)";
    case Op::RoundToBF16: return "round_to(Element::BF16, $0)";
    case Op::RoundToF16: return "round_to(Element::F16, $0)";
    case Op::Sigmoid: return "sigmoid($0)";
    case Op::Sin: return "sinf($0)";
    case Op::Softplus: return "softplus($0)";
    case Op::Sqrt: return "sqrtf($0)";
    case Op::Tanh: return "tanhf($0)";
    case Op::Add: return "$0 + $1";
    case Op::Div: return "$0 / $1";
    case Op::Equal: return "$0 == $1";
    case Op::Less: return "$0 < $1";
    case Op::LessOrEqual: return "$0 <= $1";
    case Op::Max: return "maximum($0, $1)";
    case Op::Min: return "minimum($0, $1)";
    case Op::Mul: return "$0 * $1";
    case Op::Pow: return "powf($0, $1)";
    case Op::Sub: return "$0 - $1";
    case Op::Select: return "$0 != 0 ? $1 : $2";
    // These are no function of their operands at one place.
    case Op::Input:
    case Op::Literal:
    case Op::RowMax:
    case Op::RowMean:
    case Op::RowSum: break;
  }
  return "";
}

/// Each reduction is a pass over the row, which computes again what it needs from the inputs; they
/// come from the cache. A last pass writes the results.
class TileWriter {
 public:
  TileWriter(const tile::Program& program, int input_count)
      : program_(program), input_count_(input_count), by_rows_(has_reductions(program)) {}

  std::string write() {
    line("#include \"kernels/cuda/arithmetic.h\"\nusing namespace rw::cuda;");
    line("extern \"C\" __global__ void __launch_bounds__(256)");
    line("tile_kernel(const __grid_constant__ TileArguments a) {");
    line(by_rows_ ? "const unsigned row = blockIdx.x, width = a.extents.sizes[a.extents.rank - 1];"
                  : "const PackPlace place(a.extents);\n"
                    "const unsigned row = place.row, column = place.column;\n"
                    "if (row >= a.rows) return;");
    for (size_t id = 0; id < program_.instructions.size(); ++id) {
      if (tile::is_reduction(program_.instructions[id].op)) write_reduction(static_cast<int>(id));
    }
    write_results();
    line("}");
    return std::move(text_);
  }

 private:
  static std::string name(int id) { return "v" + std::to_string(id); }
  static std::string row_of(int operand) {
    return "Row(a.extents, a.operands[" + std::to_string(operand) + "], row)";
  }
  void line(const std::string& text) { text_ += text + '\n'; }

  std::string expression(int id) const {
    const tile::Instruction& instruction = program_.instructions[id];
    if (instruction.op == Op::Input) return "p" + name(id) + ".at[i]";
    if (instruction.op == Op::Literal)
      return "__uint_as_float(" + std::to_string(std::bit_cast<uint32_t>(instruction.literal)) +
             "U)";
    std::string text(formula_of(instruction.op));
    for (size_t at = 0; (at = text.find('$')) != std::string::npos;) {
      text.replace(at, 2, name(instruction.operands[text[at + 1] - '0']));
    }
    return text;
  }

  /// In order, and without the reductions, which earlier passes have left.
  std::vector<int> needed_for(std::span<const tile::ValueId> results) const {
    std::vector<bool> is_needed(program_.instructions.size());
    for (const int id : results) is_needed[id] = true;
    std::vector<int> ids;
    for (int id = static_cast<int>(is_needed.size()) - 1; id >= 0; --id) {
      const tile::Instruction& instruction = program_.instructions[id];
      if (!is_needed[id] || tile::is_reduction(instruction.op)) continue;
      ids.push_back(id);
      for (int i = 0; i < tile::operand_count(instruction.op); ++i)
        is_needed[instruction.operands[i]] = true;
    }
    std::ranges::reverse(ids);
    return ids;
  }

  /// `at_place` sees the results at `column + i`, and `at_pack` follows each pack.
  void write_pass(std::span<const tile::ValueId> results, const std::string& at_place,
                  const std::string& at_pack) {
    const std::vector<int> ids = needed_for(results);
    line(by_rows_ ? "for (unsigned column = threadIdx.x * kPack; column < width; "
                    "column += blockDim.x * kPack) {"
                  : "{");
    for (const int id : ids) {
      if (const tile::Instruction& load = program_.instructions[id]; load.op == Op::Input)
        line("const Pack p" + name(id) + " = " + row_of(load.input) + ".load_pack(column);");
    }
    line("#pragma unroll\nfor (int i = 0; i < kPack; ++i) {");
    for (const int id : ids) line("const float " + name(id) + " = " + expression(id) + ";");
    line(at_place + "}\n" + at_pack + "}");
  }

  void write_reduction(int id) {
    const tile::Instruction& instruction = program_.instructions[id];
    const std::string total = name(id), combine = instruction.op == Op::RowMax ? "Larger" : "Plus";
    line("float " + total + " = " + combine + "::identity();");
    write_pass({instruction.operands.data(), 1},
               "if (column + i < width) " + total + " = " + combine + "()(" + total + ", " +
                   name(instruction.operands[0]) + ");\n",
               "");
    line(total + " = across_block<" + combine + ">(" + total + ");");
    if (instruction.op == Op::RowMean) line(total + " /= width;");
  }

  void write_results() {
    std::string at_place, at_pack;
    int operand = input_count_;
    for (const int id : program_.outputs) {
      const std::string pack = "y" + std::to_string(operand);
      line("Pack " + pack + ";");
      at_place.append(pack).append(".at[i] = ").append(name(id)).append(";\n");
      at_pack.append(row_of(operand++)).append(".store_pack(column, ").append(pack).append(");\n");
    }
    write_pass(program_.outputs, at_place, at_pack);
  }

  const tile::Program& program_;
  int input_count_;
  bool by_rows_;
  std::string text_;
};

}  // namespace

bool has_reductions(const tile::Program& program) {
  return std::ranges::any_of(program.instructions, tile::is_reduction, &tile::Instruction::op);
}

std::string tile_source(const tile::Program& program, int input_count) {
  return TileWriter(program, input_count).write();
}

}  // namespace rw::cuda
