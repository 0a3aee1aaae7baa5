#include "engine/rewrite/gradients/backward_pass.h"

#include <algorithm>
#include <map>

#include "engine/base/interrupt.h"
#include "engine/base/text.h"
#include "engine/lang/analysis.h"
#include "engine/ops/expand.h"
#include "engine/passes/inline.h"
#include "engine/rewrite/gradients/derivative_applier.h"

namespace rw::rewrite {
namespace {

/// Visits each node after all its readers, when its results' gradients are complete.
class ReverseWalk {
 public:
  ReverseWalk(Builder& builder, std::span<const lang::Definition* const> derivatives)
      : builder_(builder), table_(builder), applier_(builder, table_) {
    for (const lang::Definition* block : derivatives) {
      for (const OpName op : lang::top_ops(*lang::root_clause(*block).pattern).ops)
        blocks_[op.index()].push_back(block);
    }
  }

  BackwardPass run(std::span<Value* const> sources, std::span<const GradientSeed> seeds) {
    for (const Value* source : sources) table_.mark_varying(*source);
    for (Node* node : builder_.graph().sorted_nodes()) schedule(*node);
    for (const auto& [output, gradient] : seeds) {
      if (table_.varies(output)) table_.add(*output, gradient);
    }
    while (!waiting_.empty()) {
      allow_interrupt();
      Node& node = *waiting_.back();
      waiting_.pop_back();
      if (has_gradient(node)) visit(node);
    }
    for (const Value* source : sources) pass_.gradients.push_back(table_.gradient(*source));
    return std::move(pass_);
  }

 private:
  void schedule(Node& node) {
    table_.propagate(node);
    applier_.note_sizes(node);
    waiting_.push_back(&node);
  }

  bool has_gradient(const Node& node) const {
    return std::ranges::any_of(node.outputs(),
                               [&](const Value* result) { return table_.gradient(*result); });
  }

  void visit(Node& node) {
    Miss miss;
    for (const lang::Definition* block : blocks_[node.op.index()]) {
      if (!applier_.apply(*block, node, miss)) continue;
      pass_.used.insert(block);
      return;
    }
    if (!has_usable_body(node)) refuse(node, miss);
    const Refusable<Graph> body = try_expand_node(builder_.ops(), node);
    if (!body) refuse(node, {.reason = body.refusal().reason});
    enter_body(node, *body);
  }

  bool has_usable_body(const Node& node) const {
    const OpSet& ops = builder_.ops();
    if (ops.is_unknown(node)) return false;
    const std::shared_ptr<const Body>& body = ops.find(node.op)->body;
    return !ops.extensions_on(node).empty() || (body && !body->is_opaque);
  }

  /// The backward pass reads the body's inner values, so the forward pass must compute them.
  void enter_body(Node& node, const Graph& body) {
    Graph& graph = builder_.graph();
    const uint32_t first = graph.node_id_limit();
    const std::vector<Value*> old(node.outputs().begin(), node.outputs().end());
    const std::vector<Value*> results = passes::splice_body(graph, node, body);
    for (uint32_t id = first; id < graph.node_id_limit(); ++id) schedule(graph.node_at(id));
    for (size_t i = 0; i < old.size(); ++i) {
      Value* gradient = table_.gradient(*old[i]);
      if (gradient && table_.varies(results[i])) table_.add(*results[i], gradient);
    }
  }

  /// The nodes still to come that a gradient would reach, and whose op has no derivative at all.
  std::vector<const Node*> hopeless_nodes(const Node& failed) {
    std::set<const Value*> reached(failed.operands().begin(), failed.operands().end());
    std::vector<const Node*> found;
    for (auto next = waiting_.rbegin(); next != waiting_.rend(); ++next) {
      const Node& node = **next;
      const bool is_reached = std::ranges::any_of(node.outputs(), [&](const Value* result) {
        return table_.varies(result) && reached.contains(result);
      });
      if (!is_reached && !has_gradient(node)) continue;
      reached.insert(node.operands().begin(), node.operands().end());
      if (is_hopeless(node)) found.push_back(&node);
    }
    return found;
  }

  bool is_hopeless(const Node& node) {
    return blocks_[node.op.index()].empty() && !has_usable_body(node);
  }

  /// Names the other such ops too, so that they need not be found one run at a time.
  [[noreturn]] void refuse(const Node& node, const Miss& miss) {
    std::vector<const Node*> hopeless = hopeless_nodes(node);
    if (is_hopeless(node)) hopeless.insert(hopeless.begin(), &node);
    if (hopeless.empty()) {
      const std::string place =
          miss.span.source ? fmt::format(" ({}:{})", miss.span.source->name, miss.span.line()) : "";
      fail("cannot differentiate {}: no derivative of '{}' fits it: {}{}", describe(node),
           printable(node.op.str()), miss.reason, place);
    }
    std::set<std::string> others;
    for (const Node* other : hopeless) {
      if (other->op != hopeless[0]->op) others.insert("'" + printable(other->op.str()) + "'");
    }
    fail(
        "cannot differentiate {}: the op '{}' has no derivative and no body{}{}; declare one in a "
        "'grad' block",
        describe(*hopeless[0]), printable(hopeless[0]->op.str()),
        others.empty() ? "" : ", nor has ", fmt::join(others, ", "));
  }

  Builder& builder_;
  GradientTable table_;
  DerivativeApplier applier_;
  /// By the index of their root's op.
  std::map<size_t, std::vector<const lang::Definition*>> blocks_;
  std::vector<Node*> waiting_;
  BackwardPass pass_;
};

}  // namespace

BackwardPass build_backward_pass(Builder& builder,
                                 std::span<const lang::Definition* const> derivatives,
                                 std::span<Value* const> sources,
                                 std::span<const GradientSeed> seeds) {
  return ReverseWalk(builder, derivatives).run(sources, seeds);
}

}  // namespace rw::rewrite
