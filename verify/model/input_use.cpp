#include "verify/model/input_use.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/ops/use_walk.h"

namespace rw::verify {
namespace {

/// A factor this large turns `1 - mask` into a fill.
constexpr double kLeastFill = 1e3;
/// Steps of float arithmetic between an integer mask and the test of it.
constexpr int kMostFloatSteps = 3;

bool only_moves(const Node& node, size_t slot) {
  if (node.op == "Cast") return node.output()->type.dtype != DType::Bool;
  return has_trait(node.op, Trait::Moves) && (slot == 0 || node.op == "Concat");
}

bool takes_any_integer(const Node& node, size_t slot) {
  if (slot == 0) return !node.op.is_any({"Range", "ConstantOfShape", "Loop", "OneHot"});
  return has_trait(node.op, Trait::Compares) || node.op.str().starts_with("MatMul") ||
         node.op.is_any({"Add", "Sub", "Mul", "Where", "BitwiseAnd", "BitwiseOr", "BitwiseXor"});
}

std::optional<double> single_number(const Value* value) {
  if (!value || !value->is_constant || value->tensor.count() != 1) return std::nullopt;
  return is_computable(value->type.dtype) ? std::optional(value->tensor.number(0)) : std::nullopt;
}

bool feeds_softmax(const Value& value, int steps = 2) {
  return std::ranges::any_of(value.uses(), [&](Use use) {
    return use.node->op == "Softmax" ||
           (steps > 0 && use.node->op.is_any({"Add", "Cast", "Reshape", "Max"}) &&
            feeds_softmax(*use.node->output(), steps - 1));
  });
}

class UseFinder {
 public:
  UseFinder(const OpSet& ops, const Value& input) : walk_(ops), dtype_(input.type.dtype) {
    reach({&input});
    while (!pending_.empty()) {
      const Place place = pending_.back();
      pending_.pop_back();
      walk_.step(
          *place.value, [&](const Value& same) { reach(place.at(&same)); },
          [&](Use use) { visit(place, *use.node, use.slot); });
    }
  }

  InputUse result() {
    using enum InputUse::Role;
    use_.role = is_index_              ? Index
                : is_switch_           ? Mask
                : !use_.tables.empty() ? Index
                : use_.fill != 0       ? Bias
                : is_count_            ? Count
                : is_positive_         ? Positive
                                       : Number;
    if (use_.role == Mask && (is_count_ || !use_.tables.empty())) use_.takes_negatives = false;
    return use_;
  }

 private:
  /// A value that follows from the input.
  struct Place {
    const Value* value;
    /// Its elements are the input's own, plus `offset`.
    bool is_moved = true;
    int64_t offset = 0;
    int float_steps = 0;

    Place at(const Value* other) const { return {other, is_moved, offset, float_steps}; }
  };

  void reach(Place place) {
    if (seen_.emplace(place.value, place.is_moved).second) pending_.push_back(place);
  }

  void visit(const Place& place, const Node& node, size_t slot) {
    if (has_trait(node.op, Trait::ReadsShape)) return;
    if (only_moves(node, slot)) {
      for (const Value* result : node.outputs()) reach(place.at(result));
      return;
    }
    if (note_tables(place, node, slot)) return;
    note_switch(place, node, slot);
    if (place.is_moved) note_numbers(node, slot);
    is_count_ |= is_integer(place.value->type.dtype) && !takes_any_integer(node, slot);
    follow_arithmetic(place, node, slot);
  }

  bool note_tables(const Place& place, const Node& node, size_t slot) {
    const auto note = [&](const Value& table, int64_t axis) {
      const int rank = table.type.rank();
      if (axis >= -rank && axis < rank)
        use_.tables.push_back({(*table.type.shape)[(axis + rank) % rank], place.offset});
    };
    if (slot == 1 && node.op.is_any({"Gather", "GatherElements", "ScatterElements"})) {
      note(*node.input(0), node.attributes.get_or<int64_t>("axis", 0));
    } else if (slot == 1 && node.op.is_any({"GatherND", "ScatterND"})) {
      for (int axis = 0; axis < node.input(0)->type.rank(); ++axis) note(*node.input(0), axis);
    } else if (slot == 1 &&
               node.op.is_any({"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"})) {
      note(*node.input(0), 1);
    } else if (slot == 3 && node.op == "RotaryEmbedding") {
      note(*node.input(1), 0);
    } else {
      return false;
    }
    is_index_ |= place.is_moved && !is_float(dtype_);
    use_.takes_negatives &= node.op == "Gather" && place.is_moved && place.offset == 0;
    return true;
  }

  void note_switch(const Place& place, const Node& node, size_t slot) {
    const std::optional<double> other =
        slot < 2 ? single_number(node.input(1 - slot)) : std::nullopt;
    const bool is_attention_mask = node.op == "Attention" && slot == 3;
    if (dtype_ == DType::Bool) {
      is_switch_ = place.value->type.rank() > 1 || is_switch_;
    } else if (node.op == "Cast" || (node.op == "Equal" && (other == 0 || other == 1))) {
      is_switch_ = true;
    } else if (node.op == "Mul" && !place.is_moved && other && std::abs(*other) >= kLeastFill) {
      is_switch_ = true;
      use_.takes_negatives = false;
    } else if (place.is_moved && !is_float(dtype_)) {
      is_switch_ |= node.op == "CumSum" || (node.op == "Greater" && other == 0);
    } else if (place.is_moved && is_attention_mask) {
      use_.fill = -HUGE_VAL;
    } else if (place.is_moved && node.op == "Add" && node.input(1 - slot)->producer() &&
               feeds_softmax(*node.output())) {
      use_.fill = -dtype_max(dtype_);
    }
  }

  void note_numbers(const Node& node, size_t slot) {
    is_positive_ |= slot == 0 && node.op.is_any({"Log", "Sqrt"});
    if (!has_trait(node.op, Trait::Compares)) return;
    for (const Value* operand : node.inputs()) {
      const std::optional<double> number = single_number(operand);
      // Past this it stands for no bound at all.
      if (number && std::abs(*number) < (is_float(dtype_) ? 6e4 : 1e9))
        use_.thresholds.push_back(*number);
    }
  }

  void follow_arithmetic(const Place& place, const Node& node, size_t slot) {
    const std::optional<double> other =
        slot < 2 ? single_number(node.input(1 - slot)) : std::nullopt;
    for (const Value* result : node.outputs()) {
      Place next{result, false, place.offset, place.float_steps};
      if (is_integer(result->type.dtype) && node.op == "Add" && other) {
        next.is_moved = place.is_moved;
        next.offset += static_cast<int64_t>(std::clamp<double>(*other, 0, INT32_MAX));
      }
      const bool may_be_mask = is_float(dtype_) ? place.is_moved && node.op == "Sub" && other == 1
                                                : node.op.is_any({"Add", "Sub", "Mul"});
      if (is_integer(result->type.dtype) ? !is_float(dtype_)
                                         : may_be_mask && ++next.float_steps <= kMostFloatSteps)
        reach(next);
    }
  }

  UseWalk walk_;
  DType dtype_;
  InputUse use_;
  bool is_index_ = false, is_switch_ = false, is_count_ = false, is_positive_ = false;
  std::vector<Place> pending_;
  std::set<std::pair<const Value*, bool>> seen_;
};

}  // namespace

InputUse find_input_use(const OpSet& ops, const Value& input) {
  return UseFinder(ops, input).result();
}

}  // namespace rw::verify
