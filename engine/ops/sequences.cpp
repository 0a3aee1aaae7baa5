#include "engine/ops/sequences.h"

#include <algorithm>
#include <unordered_map>

#include "engine/base/error.h"
#include "engine/ops/dim_survey.h"
#include "engine/ops/infer.h"

namespace rw {
namespace {

constexpr int64_t kMostSequenceItems = 4096;

bool reads_a_sequence(const Graph& graph) {
  for (uint32_t id = 0; id < graph.node_id_limit(); ++id) {
    const Node& node = graph.node_at(id);
    if (node.op == "SequenceAt" || node.op == "ConcatFromSequence" || node.op == "SequenceLength")
      return true;
    if (std::ranges::any_of(node.subgraphs(), [](auto* body) { return reads_a_sequence(*body); }))
      return true;
  }
  return false;
}

std::optional<int64_t> known_integer(const Value* value) {
  if (!value || !value->elements || value->elements->size() != 1) return std::nullopt;
  const Dim element = value->elements->front();
  return element.is_constant() ? std::optional(element.value()) : std::nullopt;
}

/// What a SplitToSequence node asks for.
struct SequenceCut {
  explicit SequenceCut(const Node& node)
      : whole(node.input(0)),
        lengths(node.input(1)),
        axis(node.attributes.get_or<int64_t>("axis", 0)),
        is_even(!lengths || lengths->type.rank() == 0),
        step(lengths ? known_integer(lengths) : 1),
        // ONNX ignores `keepdims` beside a length. PyTorch's `unbind` relies on ONNX Runtime, which
        // heeds it beside a scalar.
        drops_axis(is_even && node.attributes.get_or<int64_t>("keepdims", 1) == 0) {}

  std::optional<int64_t> size() const {
    const int rank = whole->type.rank();
    if (axis < -rank || axis >= rank) return std::nullopt;
    const Dim dim = (*whole->type.shape)[axis < 0 ? axis + rank : axis];
    return dim.is_constant() ? std::optional(dim.value()) : std::nullopt;
  }

  Value *whole, *lengths;
  int64_t axis;
  bool is_even;
  std::optional<int64_t> step;
  bool drops_axis;
};

class SequenceUnroller {
 public:
  SequenceUnroller(const OpSet& ops, Graph& graph) : ops_(ops), graph_(graph) {}

  void run() {
    for (Node* node : graph_.sorted_nodes()) {
      node_ = node;
      infer(*node);
      for (Graph* body : node->subgraphs()) SequenceUnroller(ops_, *body).run();
      if (std::optional<Items> built = items_built()) items_[node->output()] = std::move(*built);
      if (unroll_reader() || !node->subgraphs().empty()) infer(*node);
    }
  }

 private:
  using Items = std::vector<Value*>;

  /// A node that cannot be inferred may lie in a branch that never runs. `infer_model` will tell.
  void infer(Node& node) const {
    try {
      infer_node(ops_, node);
    } catch (const Error&) {
      for (Value* result : node.outputs()) result->type.shape.reset();
    }
  }

  Node& add_node(OpName op, const Items& inputs, Attributes attributes, size_t result_count) {
    Node& added = *graph_.add_node(op, inputs, std::move(attributes), result_count);
    added.name = node_->name.empty() ? node_->output()->name : node_->name;
    added.position = node_->position;
    infer(added);
    return added;
  }
  Value* add(OpName op, const Items& inputs, Attributes attributes = {}) {
    return add_node(op, inputs, std::move(attributes), 1).output();
  }
  Value* list(const Ints& integers) { return graph_.add_constant(Tensor::list(integers)); }
  Value* scalar(int64_t integer) {
    return graph_.add_constant(Tensor::list({integer}).reshaped({}));
  }
  Value* as_i64(Value* value) { return add("Cast", {value}, {{"to", int64_t(DType::I64)}}); }
  bool become(OpName op, const Items& inputs, Attributes attributes = {}) {
    node_->op = op;
    node_->attributes = std::move(attributes);
    graph_.set_inputs(*node_, inputs);
    return true;
  }

  const Items* items_read() const {
    const auto found = items_.find(node_->input(0));
    return found == items_.end() ? nullptr : &found->second;
  }

  /// Counted from the front; empty unless it is a constant of at most `last`.
  static std::optional<int64_t> place(std::optional<int64_t> position, const Items& items,
                                      int64_t last) {
    if (!position || *position < -std::ssize(items) || *position > last) return std::nullopt;
    return *position < 0 ? *position + std::ssize(items) : *position;
  }

  std::optional<Items> items_built() {
    const Node& node = *node_;
    if (node.op == "SequenceEmpty") return Items();
    if (node.op == "SequenceConstruct") return Items(node.inputs().begin(), node.inputs().end());
    if (node.op == "SplitToSequence") return parts_of(SequenceCut(node));
    const Items* earlier = items_read();
    if (!earlier || std::ssize(*earlier) >= kMostSequenceItems) return std::nullopt;
    if (node.op == "Identity") return *earlier;
    const bool inserts = node.op == "SequenceInsert";
    if (!inserts && node.op != "SequenceErase") return std::nullopt;
    const int64_t last = std::ssize(*earlier) - (inserts ? 0 : 1);
    const Value* position = node.input(inserts ? 2 : 1);
    const auto at = place(position ? known_integer(position) : last, *earlier, last);
    if (!at) return std::nullopt;
    Items items = *earlier;
    inserts ? items.insert(items.begin() + *at, node.input(1)) : items.erase(items.begin() + *at);
    return items;
  }

  std::optional<Items> parts_of(const SequenceCut& cut) {
    int64_t count = 0;
    Value* lengths = nullptr;
    if (const std::optional<int64_t> size = cut.size(); cut.is_even && size && cut.step > 0) {
      count = *size / *cut.step + (*size % *cut.step > 0);
      if (count < 1 || count > kMostSequenceItems) return std::nullopt;
      Ints even(count, *cut.step);
      even.back() = *size - (count - 1) * *cut.step;
      lengths = list(even);
    } else if (!cut.is_even && cut.lengths->type.rank() == 1 && cut.lengths->type.sizes()) {
      count = cut.lengths->type.sizes()->front();
      lengths = as_i64(cut.lengths);
    }
    if (count < 1 || count > kMostSequenceItems) return std::nullopt;
    const Node& split = add_node("Split", {cut.whole, lengths}, {{"axis", cut.axis}}, count);
    Items parts(split.outputs().begin(), split.outputs().end());
    for (Value*& part : parts) {
      if (cut.drops_axis) part = add("Squeeze", {part, list({cut.axis})});
    }
    return parts;
  }

  bool unroll_reader() {
    const Items* items = items_read();
    if (node_->op == "SequenceAt") return unroll_item(items);
    if (!items) return false;
    if (node_->op == "SequenceLength") return become("Identity", {scalar(std::ssize(*items))});
    if (node_->op != "ConcatFromSequence" || items->empty()) return false;
    const int64_t axis = node_->attributes.get_or<int64_t>("axis", 0);
    Items parts = *items;
    if (node_->attributes.get_or<int64_t>("new_axis", 0) != 0) {
      for (Value*& part : parts) part = add("Unsqueeze", {part, list({axis})});
    }
    return become("Concat", parts, {{"axis", axis}});
  }

  bool unroll_item(const Items* items) {
    Value* position = node_->input(1);
    if (items) {
      const auto at = place(known_integer(position), *items, std::ssize(*items) - 1);
      if (at) return become("Identity", {(*items)[*at]});
    }
    const Node* source = node_->input(0)->producer();
    if (!source || source->op != "SplitToSequence") return false;
    const SequenceCut cut(*source);
    if (!cut.is_even || (cut.drops_axis && cut.step != 1)) return false;
    position = add("Reshape", {position, list(cut.drops_axis ? Ints{} : Ints{1})});
    if (cut.step == 1) return become("Gather", {cut.whole, position}, {{"axis", cut.axis}});
    // Slice alone would give nothing for a position out of range, where Gather gives an error.
    Value* step = as_i64(cut.lengths);
    Value* size = add("Gather", {add("Shape", {cut.whole}), scalar(cut.axis)});
    Value* start = add("Gather", {add("Range", {scalar(0), size, step}), position});
    return become("Slice", {cut.whole, start, add("Add", {start, step}), list({cut.axis})});
  }

  const OpSet& ops_;
  Graph& graph_;
  Node* node_ = nullptr;  ///< The one being visited.
  std::unordered_map<const Value*, Items> items_;
};

}  // namespace

void unroll_sequences(Model& model) {
  if (!reads_a_sequence(model.graph)) return;
  SequenceUnroller(model.ops, model.graph).run();
  infer_as_suggested(model);
}

}  // namespace rw
