#include "engine/ops/sequence_items.h"

#include <deque>
#include <unordered_set>

namespace rw {
namespace {

/// Walks back from a sequence, also into the bodies of If and Loop, to all that enters it.
class ItemSources {
 public:
  explicit ItemSources(const Value& sequence) {
    follow(&sequence, nullptr);
    for (size_t next = 0; next < pending_.size() && next < kMostSteps; ++next) {
      const auto [value, scope] = pending_[next];
      value->producer() ? visit_result(*value, scope) : visit_parameter(*value, scope);
    }
    is_complete_ &= pending_.size() <= kMostSteps;
  }

  Type common_type() const {
    Type common = common_.value_or(Type{});
    if (!is_complete_) common.shape.reset();
    return common;
  }

 private:
  /// Each reader walks anew, so a long chain of edits would take quadratic time.
  static constexpr size_t kMostSteps = 256;

  /// A subgraph that the walk has entered.
  struct Scope {
    const Node* owner;
    const Graph* body;
    const Scope* outer;
  };

  void follow(const Value* sequence, const Scope* scope) {
    if (!sequence) {
      is_complete_ = false;
    } else if (seen_.insert(sequence).second) {
      pending_.emplace_back(sequence, scope);
    }
  }

  static const Value* output_of(const Graph& body, size_t index) {
    return index < body.outputs().size() ? body.outputs()[index].value : nullptr;
  }

  void visit_result(const Value& sequence, const Scope* scope) {
    const Node& node = *sequence.producer();
    const OpName op = node.op;
    if (op == "SequenceEmpty" || op == "SequenceConstruct") {
      for (const Value* item : node.inputs()) admit(item);
    } else if (op == "SplitToSequence") {
      admit_parts(node);
    } else if (op == "SequenceInsert" || op == "SequenceErase" || op == "Identity" ||
               op == "Optional" || op == "OptionalGetElement") {
      if (op == "SequenceInsert") admit(node.input(1));
      if (node.input(0)) follow(node.input(0), scope);
    } else if (op == "If" || op == "Loop" || op == "SequenceMap") {
      for (const Graph* body : node.subgraphs()) {
        const Scope* inner = &scopes_.emplace_back(Scope{&node, body, scope});
        if (op == "If") follow(output_of(*body, sequence.index()), inner);
        if (op == "Loop") follow_carried(sequence.index(), inner);
        if (op == "SequenceMap") admit(output_of(*body, sequence.index()));
      }
    } else {
      is_complete_ = false;
    }
  }

  void visit_parameter(const Value& sequence, const Scope* scope) {
    if (scope && sequence.kind() == Value::Kind::Capture)
      return follow(scope->owner->captures()[sequence.index()], scope->outer);
    for (size_t slot = 2; scope && slot < scope->body->inputs().size(); ++slot) {
      if (scope->body->inputs()[slot] == &sequence) return follow_carried(slot - 2, scope);
    }
    is_complete_ = false;
  }

  /// A Loop's state is what it started with, or what its body gave.
  void follow_carried(size_t index, const Scope* loop) {
    follow(loop->owner->input(index + 2), loop->outer);
    follow(output_of(*loop->body, index + 1), loop);
  }

  void admit(const Value* item) { admit(item ? item->type : Type{}); }

  void admit_parts(const Node& cut) {
    Type part = cut.input(0) ? cut.input(0)->type : Type{};
    const int64_t axis = cut.attributes.get_or<int64_t>("axis", 0), rank = part.rank();
    const bool keeps_axis = cut.attributes.get_or<int64_t>("keepdims", 1) != 0;
    // Runtimes disagree on whether a length overrides `keepdims`.
    if (axis < -rank || axis >= rank || (!keeps_axis && cut.input(1))) {
      part.shape.reset();
    } else if (const int64_t place = (axis + rank) % rank; keeps_axis) {
      (*part.shape)[place] = Dim::unknown();
    } else {
      part.shape->erase(part.shape->begin() + place);
    }
    admit(part);
  }

  void admit(const Type& item) {
    Type& common = common_ ? *common_ : common_.emplace(item);
    if (common.dtype == DType::Undefined) common.dtype = item.dtype;
    if (common.rank() != item.rank()) common.shape.reset();
    for (int axis = 0; axis < common.rank(); ++axis) {
      // A symbolic dim may have another size in each iteration of a loop.
      Dim& dim = (*common.shape)[axis];
      if (!dim.is_constant() || dim != (*item.shape)[axis]) dim = Dim::unknown();
    }
  }

  std::vector<std::pair<const Value*, const Scope*>> pending_;
  std::unordered_set<const Value*> seen_;
  std::deque<Scope> scopes_;
  std::optional<Type> common_;
  bool is_complete_ = true;
};

}  // namespace

Type item_type(const Value& sequence) { return ItemSources(sequence).common_type(); }

}  // namespace rw
