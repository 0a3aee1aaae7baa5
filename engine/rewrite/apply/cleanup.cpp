#include "engine/rewrite/apply/cleanup.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/refusable.h"
#include "engine/graph/walk.h"
#include "engine/ops/fold.h"
#include "engine/ops/infer.h"

namespace rw::rewrite {
namespace {

/// Commits what `build` gives in the place of `values`. A refusal, or no results, leaves them be.
Refusable<bool> try_replace(Rewriter& rewriter, std::span<Value* const> values,
                            absl::FunctionRef<std::vector<Value*>()> build) {
  const Rewriter::Checkpoint draft = rewriter.begin();
  const Refusable<std::vector<Value*>> results = refusing_bad_input(build);
  if (!results) {
    rewriter.roll_back(draft);
    return results.refusal();
  }
  std::vector<Replacement> replacements;
  for (Value* result : *results) replacements.push_back({values[replacements.size()], result});
  if (replacements.empty() || rewriter.changes_nothing(draft, replacements)) {
    rewriter.roll_back(draft);
    return false;
  }
  rewriter.commit(draft, std::move(replacements));
  return true;
}

/// A folded operand can settle a shape that was open. Unknown dims are otherwise left alone,
/// since other nodes' types refer to them.
void sharpen_types(Rewriter& rewriter, Node& node) {
  if (std::ranges::none_of(node.outputs(), has_unknown_shape) ||
      std::ranges::any_of(node.operands(), has_unknown_shape))
    return;
  std::vector<Value> before(node.outputs().size());
  for (const Value* result : node.outputs()) copy_facts(*result, before[result->index()]);
  const auto inferred = refusing_bad_input([&] { infer_node(rewriter.ops(), node); });
  for (Value* result : node.outputs()) {
    if (!inferred || has_unknown_shape(result)) {
      copy_facts(before[result->index()], *result);
      continue;
    }
    rewriter.worklist().touch(*result);
    rewriter.worklist().touch(*node.output());
    rewriter.worklist().revisit_readers(*result);
  }
}

Refusable<bool> fold(Rewriter& rewriter, Node& node) {
  if (node.op == "Identity" && node.output()->is_output() && node.input(0)->is_constant)
    return false;
  if (!node.output()->elements && !rewriter.builder().may_fold(node)) return false;
  return try_replace(rewriter, node.outputs(),
                     [&] { return rewriter.builder().fold(node, FoldBudget::NoGrowth); });
}

bool merge_with_duplicate(Rewriter& rewriter, Node& node) {
  if (node.op == "Identity" && node.output()->is_output()) return false;
  Node* duplicate = find_duplicate(rewriter.ops(), node, node.inputs(), [](const Node& other) {
    return other.op != "Identity" || !other.output()->is_output();
  });
  if (!duplicate) return false;
  const bool duplicate_is_first =
      std::pair(duplicate->position, duplicate->id()) < std::pair(node.position, node.id());
  const Node &kept = duplicate_is_first ? *duplicate : node,
             &dropped = duplicate_is_first ? node : *duplicate;
  std::vector<Replacement> replacements;
  for (Value* result : dropped.outputs())
    replacements.push_back({result, kept.output(result->index())});
  rewriter.commit(rewriter.begin(), std::move(replacements));
  return true;
}

std::vector<Value*> copy_branch(Rewriter& rewriter, const Node& node, const Graph& branch) {
  Graph& graph = rewriter.graph();
  const uint32_t first = graph.node_id_limit();
  std::vector<Value*> results = copy_into(
      graph, branch, [&](const Value& capture) { return node.captures()[capture.index()]; });
  // Outside its branch, a node that can never run is an error.
  for (uint32_t id = first; id < graph.node_id_limit(); ++id)
    infer_node(rewriter.ops(), graph.node_at(id));
  return results;
}

Refusable<bool> inline_taken_branch(Rewriter& rewriter, Node& node) {
  if (node.op != "If") return false;
  const auto& condition = node.input(0)->elements;
  if (!condition || condition->size() != 1 || !condition->front().is_constant()) return false;
  const Subgraph* branch =
      node.attributes.get_if<Subgraph>(condition->front() != 0 ? "then_branch" : "else_branch");
  // A branch that was rewritten under assumptions of its own stays within them.
  if (!branch || !(*branch)->assumptions.empty()) return false;
  return try_replace(rewriter, node.outputs(),
                     [&] { return copy_branch(rewriter, node, **branch); });
}

bool is_shape_value(const Value* value) {
  return value && value->producer() && value->elements && value->type.sizes() &&
         std::ranges::none_of(*value->elements, &Dim::is_opaque);
}

bool rebuild_shape_value(Rewriter& rewriter, Value* value) {
  if (!is_shape_value(value) || !is_integer(value->type.dtype) || rewriter.is_settled(*value))
    return false;
  rewriter.settle(*value);
  // It is refused where no input shows some dim, and the value then stays as it was written.
  const Refusable<bool> replaced = try_replace(rewriter, {&value, 1}, [&] {
    Builder& builder = rewriter.builder();
    Value* rebuilt = builder.dims(*value->elements, *value->type.sizes());
    if (value->type.dtype != DType::I64)
      rebuilt = builder.call("Cast", {rebuilt}, {{"to", static_cast<int64_t>(value->type.dtype)}});
    return std::vector{rebuilt};
  });
  return replaced && *replaced;
}

int64_t rebuild_shape_values(Rewriter& rewriter, Node& node) {
  const auto is_integer_shape = [](const Value* value) {
    return is_shape_value(value) && is_integer(value->type.dtype);
  };
  int64_t rebuilt = 0;
  if (!std::ranges::all_of(node.outputs(), is_integer_shape)) {
    for (size_t slot = 0; slot < node.operands().size(); ++slot)
      rebuilt += rebuild_shape_value(rewriter, node.operands()[slot]);
  }
  for (Value* result : node.outputs())
    rebuilt += result->is_output() && rebuild_shape_value(rewriter, result);
  return rebuilt;
}

}  // namespace

bool has_unknown_shape(const Value* value) { return value && !has_known_shape(*value); }

void clean_up(Rewriter& rewriter, Node& node, CleanupCounts& counts) {
  rewriter.remove_if_dead(node);
  if (node.is_removed()) return;
  sharpen_types(rewriter, node);
  const auto took_place = [&](const Refusable<bool>& outcome) {
    if (!outcome) counts.refusals.try_emplace(describe(node), outcome.refusal().reason);
    return outcome && *outcome;
  };
  if (took_place(fold(rewriter, node))) {
    ++counts.folded;
  } else if (took_place(inline_taken_branch(rewriter, node))) {
    ++counts.branches_inlined;
  } else {
    counts.merged += merge_with_duplicate(rewriter, node);
    if (!node.is_removed()) counts.shapes_rebuilt += rebuild_shape_values(rewriter, node);
  }
}

}  // namespace rw::rewrite
