#include "engine/passes/opsets/opset_history.h"

#include <algorithm>
#include <array>
#include <span>

namespace rw::passes {
namespace {

/// In `opset`, each of `ops` gained each of `words`.
struct Addition {
  int64_t opset;
  std::string_view ops, words;
};

constexpr std::array kAddedAttributes{
    Addition{8, "MaxPool", "storage_order"},
    Addition{10, "MaxPool", "ceil_mode dilations"},
    Addition{10, "AveragePool", "ceil_mode"},
    Addition{11, "DepthToSpace", "mode"},
    Addition{11, "TopK", "largest sorted"},
    Addition{12, "ArgMax ArgMin", "select_last_index"},
    Addition{12, "GatherND", "batch_dims"},
    Addition{13, "QuantizeLinear DequantizeLinear", "axis"},
    Addition{14, "BatchNormalization", "training_mode"},
    Addition{14, "GRU LSTM RNN", "layout"},
    Addition{14, "Reshape", "allowzero"},
    Addition{16, "ScatterElements ScatterND", "reduction"},
    Addition{18, "LpPool", "ceil_mode dilations"},
    Addition{18, "Resize", "antialias axes keep_aspect_ratio_policy"},
    Addition{19, "AveragePool", "dilations"},
    Addition{19, "Cast CastLike QuantizeLinear", "saturate"},
    Addition{21, "QuantizeLinear", "block_size output_dtype"},
    Addition{21, "DequantizeLinear", "block_size"},
    Addition{23, "QuantizeLinear", "precision"},
    Addition{23, "DequantizeLinear", "output_dtype"},
    Addition{24, "Cast CastLike", "round_mode"},
    Addition{25, "Attention", "left_window_size right_window_size"},
    Addition{27, "Range", "stash_type"},
    Addition{28, "SpaceToDepth", "mode"},
    Addition{29, "CausalConvWithState", "dilation"},
    Addition{29, "HammingWindow", "alpha beta"},
    Addition{29, "LinearAttention", "v_num_heads"},
    Addition{29, "MeanVarianceNormalization", "epsilon"},
};

constexpr std::array kAddedOperands{
    Addition{24, "Attention", "nonpad_kv_seqlen"},
    Addition{29, "LinearAttention", "states"},
};

constexpr std::array kAddedChoices{
    Addition{18, "ScatterElements ScatterND", "max min"},
    Addition{19, "Pad", "wrap"},
    Addition{19, "Resize", "half_pixel_symmetric"},
    Addition{29, "ScatterElements ScatterND", "mean"},
};

constexpr std::array kAddedDTypes{
    Addition{12, "Clip Max Min Pow", "i8 i16 i32 i64 u8 u16 u32 u64"},
    Addition{12, "MaxPool ReduceMax ReduceMin", "i8 u8"},
    Addition{13, "Pad", "bool"},
    Addition{14, "Add Sub Mul Div", "i8 i16 u8 u16"},
    Addition{14, "Relu", "i8 i16 i32 i64"},
    Addition{14, "CumSum", "f16 bf16"},
    Addition{14, "BatchNormalization", "bf16"},
    Addition{16, "GreaterOrEqual LessOrEqual LeakyRelu PRelu Where If Loop Scan", "bf16"},
    Addition{19, "QuantizeLinear DequantizeLinear", "f16 bf16"},
    Addition{20, "IsInf", "f16 bf16"},
    Addition{20, "ConstantOfShape", "bf16"},
    Addition{20, "ReduceMax ReduceMin", "bool"},
    Addition{21, "QuantizeLinear DequantizeLinear", "i16 u16"},
    Addition{21, "QLinearMatMul", "f16 bf16"},
    Addition{22,
             "Acos Acosh Asin Asinh Atan Atanh AveragePool Bernoulli Conv ConvTranspose Cos Cosh "
             "DeformConv Det Elu EyeLike GRU GlobalAveragePool GlobalLpPool GlobalMaxPool "
             "GridSample HardSigmoid HardSwish InstanceNormalization LSTM LpNormalization LpPool "
             "MaxPool MaxRoiPool MaxUnpool Mish Multinomial NegativeLogLikelihoodLoss RNN "
             "RandomNormal RandomNormalLike RandomUniform RandomUniformLike RoiAlign Round Selu "
             "Sin Sinh Softplus Softsign Tan ThresholdedRelu",
             "bf16"},
    Addition{24, "TopK SplitToSequence", "bf16"},
    Addition{27, "Range", "f16 bf16"},
    Addition{28, "BitShift", "i8 i16 i32 i64"},
    Addition{28, "Celu", "f16 bf16 f64"},
    Addition{28, "Compress Einsum OneHot ReverseSequence Unique", "bf16"},
};

/// The newest opset of each IR version from 3 on.
constexpr int64_t kOldestIrVersion = 3;
constexpr std::array<int64_t, 12> kNewestOpsets{8, 9, 10, 11, 14, 18, 20, 22, 23, 24, 27, 29};

bool has_word(std::string_view words, std::string_view word) {
  for (size_t start = 0; start < words.size();) {
    const size_t end = std::min(words.find(' ', start), words.size());
    if (words.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
}

int64_t first_opset(std::span<const Addition> additions, OpName op, std::string_view word) {
  for (const Addition& addition : additions) {
    if (has_word(addition.words, word) && has_word(addition.ops, op.str())) return addition.opset;
  }
  return 0;
}

int64_t first_opset_of(DType dtype) {
  using enum DType;
  switch (dtype) {
    case BF16: return 13;
    case F8E4M3FN:
    case F8E4M3FNUZ:
    case F8E5M2:
    case F8E5M2FNUZ: return 19;
    case I4:
    case U4: return 21;
    case F4E2M1: return 23;
    case F8E8M0: return 24;
    case I2:
    case U2: return 25;
    case F6E2M3:
    case F6E3M2: return 28;
    default: return 0;
  }
}

}  // namespace

int64_t first_opset_with_attribute(OpName op, std::string_view attribute) {
  return first_opset(kAddedAttributes, op, attribute);
}

int64_t first_opset_with_choice(OpName op, std::string_view choice) {
  return first_opset(kAddedChoices, op, choice);
}

int64_t first_opset_with_operand(OpName op, std::string_view operand) {
  return first_opset(kAddedOperands, op, operand);
}

int64_t first_opset_with_dtype(OpName op, DType dtype) {
  if (dtype == DType::F32) return 0;
  return std::max(first_opset_of(dtype), first_opset(kAddedDTypes, op, dtype_name(dtype)));
}

int64_t ir_version_for(int64_t opset) {
  const auto* found = std::lower_bound(kNewestOpsets.begin(), kNewestOpsets.end() - 1, opset);
  return kOldestIrVersion + (found - kNewestOpsets.begin());
}

int64_t opset_for(int64_t ir_version) {
  if (ir_version < kOldestIrVersion) return 1;
  return kNewestOpsets[std::min<size_t>(ir_version - kOldestIrVersion, kNewestOpsets.size() - 1)];
}

}  // namespace rw::passes
