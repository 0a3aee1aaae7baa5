#include "engine/rewrite/apply/rewriter.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/ops/presumption.h"
#include "engine/rewrite/match/seen_nodes.h"

// A node's position is never below that of a node that it reads. That bounds the search for cycles.
namespace rw::rewrite {
namespace {

uint32_t position_of(const Value& value) {
  return value.producer() ? value.producer()->position : 0;
}

uint32_t earliest_replaced(std::span<const Replacement> replacements) {
  uint32_t earliest = UINT32_MAX;
  for (const Replacement& replacement : replacements)
    earliest = std::min(earliest, position_of(*replacement.from));
  return earliest;
}

bool provably_same_type(const Type& a, const Type& b) {
  const auto same = [](Dim x, Dim y) { return Presumption::decide(compare_equal, x, y) == true; };
  return a.dtype == b.dtype && a.dtype != DType::Undefined && a.shape && b.shape &&
         std::ranges::equal(*a.shape, *b.shape, same);
}

/// A hint's sizes are often stale, and its names are not ours.
bool agrees_with_hint(const Value& value, const Type& type) {
  const Type* hint = value.declared.get();
  return hint && type.shape && type.dtype == hint->dtype &&
         (!hint->shape || type.rank() == hint->rank());
}

bool only_keeps_name_of(const Value& output, const Value& value) {
  const Node* node = output.producer();
  const bool needed = !value.producer() || value.is_output();
  return output.is_output() && needed && node && node->op == "Identity" && node->input(0) == &value;
}

bool may_have_type(const Type& known, const Type& type) {
  const auto fits = [](Dim a, Dim b) { return a.is_opaque() || a == b; };
  return (known.dtype == DType::Undefined || known.dtype == type.dtype) &&
         (!known.shape || (type.shape && std::ranges::equal(*known.shape, *type.shape, fits)));
}

}  // namespace

Rewriter::Rewriter(Graph& graph, const OpSet& ops, const Evaluator& evaluator, Worklist& worklist)
    : graph_(graph), evaluator_(evaluator), worklist_(worklist), builder_(graph, ops, &evaluator) {
  for (Value* constant : graph.constants()) {
    if (Value* duplicate = builder_.pool().find(constant->tensor)) {
      graph.redirect_uses(*constant, *duplicate);
      forward(*constant, *duplicate);
    } else {
      builder_.pool().add(*constant);
    }
  }
  uint32_t position = 0;
  for (Node* node : graph.sorted_nodes()) {
    node->position = ++position;
    worklist.push(*node);
  }
}

void Rewriter::roll_back(Checkpoint draft) { graph_.truncate(draft.nodes, draft.values); }

std::optional<std::string> Rewriter::find_fault(std::span<const Replacement> replacements,
                                                bool has_unknown_op) const {
  for (const auto& [from, to] : replacements) {
    if (has_unknown_op && !has_known_shape(*from) && agrees_with_hint(*from, to->type)) continue;
    // A sequence has no type, so inference knows less of an item than of what was put in.
    const bool is_item = from->producer() && has_trait(from->producer()->op, Trait::OnSequences);
    if (is_item && may_have_type(from->type, to->type)) continue;
    if (from != to && !provably_same_type(from->type, to->type)) {
      return fmt::format("the replacement is {}, which is not provably {}", to_string(to->type),
                         to_string(from->type));
    }
  }
  if (makes_cycle(replacements)) return "the replacement would make a cycle";
  return std::nullopt;
}

bool Rewriter::makes_cycle(std::span<const Replacement> replacements) const {
  const uint32_t earliest = earliest_replaced(replacements);
  for (const auto& [from, to] : replacements) {
    if (from == to) continue;
    absl::InlinedVector<const Value*, 16> open;
    open.push_back(to);
    SeenNodes seen;
    for (size_t swaps = 0; !open.empty();) {
      const Value* value = open.back();
      open.pop_back();
      if (value == from) return true;
      const Node* node = value->producer();
      if (!node || node->position < earliest) continue;
      const auto next = std::ranges::find(replacements, value, &Replacement::from);
      if (next != replacements.end() && next->to != value) {
        if (++swaps > replacements.size() * graph_.value_id_limit()) return true;
        open.push_back(next->to);
      } else if (seen.insert(node)) {
        for (const Value* operand : node->operands()) {
          if (operand) open.push_back(operand);
        }
      }
    }
  }
  return false;
}

bool Rewriter::changes_nothing(Checkpoint draft, std::span<const Replacement> replacements) const {
  const auto could_be_same = [](const Replacement& replacement) {
    const Node *from = replacement.from->producer(), *to = replacement.to->producer();
    return replacement.from == replacement.to || !replacement.from->is_read() ||
           (to && to->op == from->op) || from->op == "Identity";
  };
  if (!std::ranges::all_of(replacements, could_be_same)) return false;

  std::vector<Value*> existing(graph_.value_id_limit() - draft.values);
  const auto known_as = [&](Value* value) -> Value* {
    if (!value || value->id() < draft.values) return value;
    Value* duplicate = value->producer() ? existing[value->id() - draft.values]
                                         : builder_.pool().find(value->tensor);
    return duplicate ? duplicate : value;
  };
  for (uint32_t id = draft.nodes; id < graph_.node_id_limit(); ++id) {
    const Node& node = graph_.node_at(id);
    std::vector<Value*> inputs;
    for (Value* input : node.inputs()) inputs.push_back(known_as(input));
    const Node* duplicate = find_duplicate(
        ops(), node, inputs, [&](const Node& other) { return other.id() < draft.nodes; });
    for (const Value* result : node.outputs())
      existing[result->id() - draft.values] =
          duplicate ? duplicate->output(result->index()) : nullptr;
  }
  return std::ranges::all_of(replacements, [&](const Replacement& replacement) {
    const auto [from, to] = replacement;
    const Node* copy = to->producer();
    const bool copied = copy && to->id() >= draft.values && copy->op == "Identity" &&
                        only_keeps_name_of(*from, *copy->input(0));
    return known_as(to) == from || !from->is_read() || copied ||
           (from->uses().empty() && only_keeps_name_of(*from, *to));
  });
}

void Rewriter::commit(Checkpoint draft, std::vector<Replacement> replacements) {
  std::erase_if(replacements,
                [](const Replacement& replacement) { return replacement.from == replacement.to; });
  const bool settled = std::ranges::any_of(
      replacements, [&](auto& replacement) { return is_settled(*replacement.from); });
  const uint32_t values_end = graph_.value_id_limit();
  for (uint32_t id = draft.values; id < values_end; ++id) {
    Value& value = graph_.value_at(id);
    if (settled) settle(value);
    const auto replaces = [&] {
      return std::ranges::count(replacements, &value, &Replacement::to) > 0;
    };
    if (value.producer() || (!value.is_read() && !replaces())) continue;
    if (Value* duplicate = builder_.pool().find(value.tensor)) {
      graph_.redirect_uses(value, *duplicate);
      forward(value, *duplicate);
    } else {
      builder_.pool().add(value);
    }
  }
  adopt_nodes(draft, replacements);
  for (const auto& [from, to] : replacements) {
    if (settled) settle(*current(to));
    replace(*from, *current(to));
  }
  for (const Replacement& replacement : replacements) remove_if_dead(*replacement.from->producer());
  for (uint32_t id = graph_.node_id_limit(); id-- > draft.nodes;)
    remove_if_dead(graph_.node_at(id));
  builder_.settle_constants(draft.values);
  for (uint32_t id = draft.nodes; id < graph_.node_id_limit(); ++id) {
    const Node& node = graph_.node_at(id);
    if (!node.is_removed()) worklist_.push(node);
    for (const Value* operand : node.operands()) {
      if (operand) worklist_.touch_readers(*operand);
    }
  }
}

void Rewriter::adopt_nodes(Checkpoint draft, std::span<Replacement> replacements) {
  const uint32_t anchor = earliest_replaced(replacements);
  const auto stays = [&](const Node& other) {
    return std::ranges::none_of(
        replacements, [&](auto& replacement) { return replacement.from->producer() == &other; });
  };
  for (uint32_t id = draft.nodes; id < graph_.node_id_limit(); ++id) {
    Node& node = graph_.node_at(id);
    if (node.is_removed()) continue;
    node.position = anchor;
    for (const Value* operand : node.operands())
      node.position = std::max(node.position, operand ? position_of(*operand) : 0);
    Node* duplicate = find_duplicate(ops(), node, node.inputs(), [&](const Node& other) {
      return other.id() < id && stays(other);
    });
    if (!duplicate) continue;
    duplicate->position = std::min(duplicate->position, node.position);
    for (Value* result : node.outputs()) {
      graph_.redirect_uses(*result, *duplicate->output(result->index()));
      forward(*result, *duplicate->output(result->index()));
    }
    graph_.remove_node(node);
  }
  for (const auto& [from, to] : replacements) {
    Node* node = to->producer();
    if (node && node->id() >= draft.nodes && node->name.empty()) {
      node->name = from->producer()->name;
      node->notes = from->producer()->notes;
    }
    if (to->id() >= draft.values && to->name.empty() && !from->is_output()) to->name = from->name;
  }
  for (uint32_t id = draft.nodes; id < graph_.node_id_limit() && !replacements.empty(); ++id)
    inherit_identity(graph_.node_at(id), *replacements[0].from->producer());
}

void Rewriter::replace(Value& from, Value& to) {
  if (&from == &to) return;
  const size_t earlier_uses = to.uses().size();
  const bool moves_later = position_of(to) > position_of(from);
  graph_.redirect_uses(from, to);
  if (moves_later) push_readers_back(*to.producer());
  worklist_.revisit_readers(to, earlier_uses);
  worklist_.touch(from);
  worklist_.touch_readers(from);
  worklist_.touch_readers(to);
  if (from.is_output() && !only_keeps_name_of(from, to)) keep_output_name(from, to);
  forward(from, to);
}

void Rewriter::keep_output_name(Value& from, Value& to) {
  Value* named = &to;
  if (!to.producer() || to.is_output()) {
    Node& identity = *graph_.add_node("Identity", std::vector{&to});
    identity.position = std::max(position_of(from), position_of(to));
    named = identity.output();
    named->type = to.type;
    named->elements = to.elements;
    settle(*named);
  }
  named->name = from.name;
  for (size_t i = 0; i < graph_.outputs().size(); ++i) {
    if (graph_.outputs()[i].value == &from) graph_.set_output(i, named);
  }
  // As an output, a shape value is rebuilt even where no reader asked for that.
  worklist_.push(*named->producer());
}

void Rewriter::push_readers_back(Node& node) {
  for (std::vector<Node*> open{&node}; !open.empty();) {
    const Node& moved = *open.back();
    open.pop_back();
    for (const Value* result : moved.outputs()) {
      for (const Use use : result->uses()) {
        if (use.node->position >= moved.position) continue;
        use.node->position = moved.position;
        open.push_back(use.node);
      }
    }
  }
}

void Rewriter::remove_if_dead(Node& node) {
  const auto is_dead = [](const Node& other) {
    return !other.is_removed() && std::ranges::none_of(other.outputs(), &Value::is_read);
  };
  if (!is_dead(node)) return;
  absl::InlinedVector<Node*, 16> open;
  for (open.push_back(&node); !open.empty();) {
    Node& dead = *open.back();
    open.pop_back();
    if (!is_dead(dead)) continue;
    const absl::InlinedVector<Value*, 8> operands(dead.operands().begin(), dead.operands().end());
    graph_.remove_node(dead);
    worklist_.touch(*dead.output());
    for (const Value* operand : operands) {
      if (!operand) continue;
      worklist_.touch_readers(*operand);
      if (operand->producer()) open.push_back(operand->producer());
      // Its last reader may now be folded without a second copy.
      if (operand->is_constant && operand->uses().size() == 1)
        worklist_.push(*operand->uses()[0].node);
    }
  }
}

void Rewriter::forward(const Value& from, Value& to) {
  if (from.id() >= forwarded_.size()) forwarded_.resize(graph_.value_id_limit());
  forwarded_[from.id()] = &to;
  if (to.id() < forwarded_.size()) forwarded_[to.id()] = nullptr;
}

Value* Rewriter::current(Value* value) const {
  while (value->id() < forwarded_.size() && forwarded_[value->id()])
    value = forwarded_[value->id()];
  return value;
}

void Rewriter::settle(const Value& value) {
  if (value.id() >= settled_.size()) settled_.resize(graph_.value_id_limit());
  settled_[value.id()] = true;
}

}  // namespace rw::rewrite
