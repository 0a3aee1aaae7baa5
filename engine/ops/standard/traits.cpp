// Gives the standard ops their traits.

#include "engine/ops/standard/families.h"

namespace rw {

void assign_traits(Schema& schema) {
  const OpName op = schema.name;
  const auto assign = [&](Trait trait, bool holds) {
    schema.traits |= (holds ? 1U : 0U) << static_cast<int>(trait);
    return holds;
  };
  using enum Trait;
  const bool views =
      assign(View, op.is_any({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}));
  const bool rearranges = assign(Rearranges, op.is_any({"Concat", "Slice", "Split", "Transpose"}));
  const bool moves =
      assign(Moves, views || rearranges ||
                        op.is_any({"Compress", "DepthToSpace", "Expand", "Gather", "GatherElements",
                                   "GatherND", "Pad", "SpaceToDepth", "Tile"}));
  const bool compares = assign(Compares, op.is_any({"Clip", "Equal", "Greater", "GreaterOrEqual",
                                                    "Less", "LessOrEqual", "Max", "Min"}));
  assign(Exact, moves || compares || op.is_any({"Abs",       "Cast",
                                                "CastLike",  "Ceil",
                                                "Constant",  "ConstantOfShape",
                                                "Floor",     "GlobalMaxPool",
                                                "MaxPool",   "Neg",
                                                "OneHot",    "ReduceMax",
                                                "ReduceMin", "Relu",
                                                "Round",     "ScatterElements",
                                                "ScatterND", "TopK",
                                                "Trilu",     "Where"}));
  assign(ReadsShape, op.is_any({"Shape", "Size"}));
  assign(Product, op.is_any({"Attention", "Conv", "ConvInteger", "ConvTranspose", "Einsum", "Gemm",
                             "MatMul", "MatMulInteger", "QLinearConv", "QLinearMatMul"}));
  assign(Quantizes, op.is_any({"DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear"}));
  assign(SizedByValues,
         op.is_any({"ConstantOfShape", "Expand", "OneHot", "Pad", "Range", "Resize", "Tile"}));
  assign(Filters, op.is_any({"Compress", "NonZero", "Unique"}));
  assign(TakesSizes, views || op.str().starts_with("Reduce") ||
                         op.is_any({"CumSum", "Expand", "Slice", "Split", "Tile"}));
  assign(OnSequences, op != "SequenceMap" &&
                          (op.str().starts_with("Sequence") || op.str().starts_with("Optional") ||
                           op.is_any({"ConcatFromSequence", "SplitToSequence"})));
  const auto is_named = [&](const StandardOps& ops) {
    return ops.signature.starts_with(op.str() + "@") ||
           ops.signature.find(" " + op.str() + "@") != std::string_view::npos;
  };
  assign(Elementwise, std::ranges::any_of(elementwise_family(), is_named) &&
                          !op.is_any({"BitCast", "CastLike", "Dropout", "GeGLU", "Identity",
                                      "RegexFullMatch", "StringConcat", "SwiGLU"}));
  for (Formal& input : schema.inputs) {
    if (op == "Attention" && input.name.starts_with("past_")) input.joined_axis = 2;
  }
}

}  // namespace rw
