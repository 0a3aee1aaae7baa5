#include "runtime/compile/compiler.h"

#include <algorithm>
#include <set>

#include "engine/base/error.h"
#include "engine/base/interrupt.h"
#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/ops/expand.h"
#include "engine/ops/fold.h"
#include "runtime/compile/constants.h"
#include "runtime/compile/image_layouts.h"
#include "runtime/compile/kernel_choices.h"
#include "runtime/compile/memory_plan.h"

namespace rw::runtime {
namespace {

Schedule compile_nested(CompileContext& context, Graph& graph, const Node* origin);

bool may_handle_sequences(const Node& node) {
  if (node.op == "Identity") return node.input(0)->type.dtype == DType::Undefined;
  return has_trait(node.op, Trait::OnSequences);
}

/// Adds the steps of one graph to a schedule.
class GraphLowering {
 public:
  /// `origin` is the model's node whose body this is, if it is one.
  GraphLowering(CompileContext& context, Schedule& schedule, Graph& graph, const Node* origin)
      : context_(context),
        schedule_(schedule),
        graph_(graph),
        origin_(origin),
        slots_(graph.value_id_limit(), kNoSlot),
        needed_(graph.value_id_limit()) {}

  /// Lowers the graph as all of the schedule.
  void lower_whole() {
    for (const GraphOutput& output : graph_.outputs()) needed_[output.value->id()] = true;
    const auto parameter = [&](const Value* value) {
      return value->is_constant ? kNoSlot : slots_[value->id()] = add_slot();
    };
    for (const Value* input : graph_.inputs()) schedule_.inputs.push_back(parameter(input));
    for (const Value* capture : graph_.captures()) {
      const size_t index = capture->index();
      if (index >= schedule_.captures.size()) schedule_.captures.resize(index + 1, kNoSlot);
      if (schedule_.captures[index] == kNoSlot) schedule_.captures[index] = parameter(capture);
      slots_[capture->id()] = schedule_.captures[index];
    }
    lower_nodes();
    for (const GraphOutput& output : graph_.outputs()) {
      schedule_.outputs.push_back(resident(slot_of(output.value)));
    }
    choose_layouts(schedule_);
  }

 private:
  SlotId add_slot(Tensor constant = {}) {
    schedule_.slots.push_back({std::move(constant)});
    return static_cast<SlotId>(schedule_.slots.size() - 1);
  }

  SlotId slot_of(const Value* value) {
    if (!value) return kNoSlot;
    SlotId& slot = slots_[value->id()];
    if (slot == kNoSlot && value->is_constant) slot = add_slot(value->tensor);
    return slot;
  }

  SlotId resident(SlotId slot) {
    if (slot != kNoSlot) schedule_.slots[slot].is_resident = true;
    return slot;
  }

  bool is_size_arithmetic(const Node& node) const {
    return std::ranges::all_of(node.outputs(), [&](const Value* result) {
      return result->elements && result->type.sizes() &&
             std::ssize(*result->elements) <= kMaxKnownElements &&
             std::ranges::all_of(*result->elements,
                                 [&](Dim dim) { return context_.follows_from_inputs(dim); });
    });
  }

  bool is_needed(const Node& node) const {
    return std::ranges::any_of(node.outputs(),
                               [&](const Value* result) { return needed_[result->id()]; });
  }

  void lower_nodes() {
    const std::vector<Node*> nodes = graph_.sorted_nodes();
    for (size_t i = nodes.size(); i-- > 0;) {
      if (!is_needed(*nodes[i]) || is_size_arithmetic(*nodes[i])) continue;
      for (const Value* operand : nodes[i]->operands()) {
        if (operand) needed_[operand->id()] = true;
      }
    }
    for (const Node* node : nodes) {
      if (is_needed(*node) && !fold_in_place(context_.ops, context_.backends.evaluator, *node))
        lower(*node);
    }
  }

  void lower(const Node& node) {
    allow_interrupt();
    if (is_size_arithmetic(node)) return add_size_steps(node);
    const Schema* schema = context_.ops.find(node.op);
    if (context_.ops.is_unknown(node)) refuse(node);
    if (node.op == "If")
      return add_control_step(node, Step::Kind::If, {"then_branch", "else_branch"});
    if (node.op == "Loop") return add_control_step(node, Step::Kind::Loop, {"body"});
    if (node.op == "Scan") return add_control_step(node, Step::Kind::Scan, {"body"});
    if (node.op == "SequenceMap") return add_control_step(node, Step::Kind::SequenceMap, {"body"});
    if (may_handle_sequences(node)) return add_sequence_step(node);
    const bool has_own_body = context_.ops.has_own_body(node);
    const PlainKernel plain = has_own_body ? nullptr : context_.backends.find_plain_kernel(node.op);
    if (!plain && !has_own_body && !schema->body) refuse(node);
    std::shared_ptr<const KernelChoices> choices =
        KernelChoices::bind(context_, node, schedule_.allows_device);
    if (!choices && has_own_body && schema->body && schema->body->is_opaque) refuse(node);
    if (!choices && !plain) return inline_body(node);

    Step& step = add_step(node, choices ? Step::Kind::Tuned : Step::Kind::Plain);
    step.is_repeatable = is_deterministic(context_.ops, node);
    step.plain = plain;
    for (size_t slot = 0; slot < step.inputs.size(); ++slot) {
      if (!choices || !choices->at(0)->released[slot]) resident(step.inputs[slot]);
    }
    step.choices = std::move(choices);
  }

  /// Names the graph's other missing ops too, so that they need not be found one run at a time.
  [[noreturn]] void refuse(const Node& node) const {
    const OpSet& ops = context_.ops;
    const std::string subject = describe(origin_ ? *origin_ : node);
    if (ops.find(node.op) && ops.is_unknown(node)) {
      if (const Refusable<Graph> body = try_expand_node(ops, node); !body)
        fail("cannot run {}: {}", subject, body.refusal().reason);
    }
    std::set<std::string> others;
    for_each_node(graph_, [&](const Node& other) {
      const Schema* schema = ops.find(other.op);
      const bool is_missing =
          !schema || (schema->body && schema->body->is_opaque) ||
          (!schema->body && other.subgraphs().empty() && !may_handle_sequences(other) &&
           !context_.backends.find_plain_kernel(other.op));
      if (is_missing && other.op != node.op) others.insert("'" + printable(other.op.str()) + "'");
    });
    fail("cannot run {}: the op '{}' has no kernel and no body{}{}", subject,
         printable(node.op.str()), others.empty() ? "" : "; nor has ", fmt::join(others, ", "));
  }

  Step& add_step(const Node& node, Step::Kind kind) {
    Step step{.kind = kind, .node = &node, .origin = origin_ ? origin_ : &node};
    for (const Value* operand : node.operands()) step.inputs.push_back(slot_of(operand));
    for (const Value* result : node.outputs())
      step.outputs.push_back(slots_[result->id()] = add_slot());
    return schedule_.steps.emplace_back(std::move(step));
  }

  void add_size_steps(const Node& node) {
    for (const Value* result : node.outputs()) {
      schedule_.steps.push_back({.kind = Step::Kind::Sizes,
                                 .is_repeatable = true,
                                 .node = &node,
                                 .origin = origin_ ? origin_ : &node,
                                 .known = result,
                                 .outputs = {slots_[result->id()] = add_slot()}});
    }
  }

  void add_sequence_step(const Node& node) {
    for (const SlotId slot : add_step(node, Step::Kind::Sequence).inputs) resident(slot);
  }

  void add_control_step(const Node& node, Step::Kind kind,
                        std::initializer_list<const char*> names) {
    Step& step = add_step(node, kind);
    for (size_t slot = 0; slot < step.inputs.size(); ++slot) {
      // A subgraph has slots of its own for the constants that it captures.
      if (slot < node.inputs().size() || !node.operands()[slot]->is_constant)
        resident(step.inputs[slot]);
    }
    for (const char* name : names) {
      Graph& body = **node.attributes.get_if<Subgraph>(name);
      for (Value* capture : body.captures()) {
        const Value& outer = *node.captures()[capture->index()];
        if (outer.is_constant) copy_facts(outer, *capture);
      }
      step.bodies.push_back(compile_nested(context_, body, origin_));
    }
  }

  void inline_body(const Node& node) {
    Graph& body =
        *schedule_.graphs.emplace_back(std::make_unique<Graph>(expand_node(context_.ops, node)));
    GraphLowering inner(context_, schedule_, body, origin_ ? origin_ : &node);
    auto parameter = body.inputs().begin();
    for (const Value* input : node.inputs()) {
      if (input) inner.slots_[(*parameter++)->id()] = slot_of(input);
    }
    for (const Value* result : node.outputs()) {
      if (needed_[result->id()]) inner.needed_[body.outputs()[result->index()].value->id()] = true;
    }
    inner.lower_nodes();
    for (const Value* result : node.outputs()) {
      slots_[result->id()] = inner.slot_of(body.outputs()[result->index()].value);
    }
  }

  CompileContext& context_;
  Schedule& schedule_;
  Graph& graph_;
  const Node* origin_;
  /// By value id.
  std::vector<SlotId> slots_;
  std::vector<bool> needed_;
};

Schedule compile_nested(CompileContext& context, Graph& graph, const Node* origin) {
  Schedule schedule;
  GraphLowering(context, schedule, graph, origin).lower_whole();
  plan_lifetimes(schedule);
  return schedule;
}

}  // namespace

Schedule compile_model_graph(CompileContext& context, Graph& graph) {
  const std::lock_guard lock(context.mutex);
  Schedule schedule{.allows_device = true};
  GraphLowering(context, schedule, graph, nullptr).lower_whole();
  hoist_prologue(schedule);
  plan_lifetimes(schedule);
  place_model_outputs(schedule);
  return schedule;
}

Schedule compile_body(CompileContext& context, const Node& node, const Node& origin) {
  auto body = std::make_unique<Graph>(expand_node(context.ops, node));
  Schedule schedule = compile_nested(context, *body, &origin);
  schedule.graphs.push_back(std::move(body));
  return schedule;
}

}  // namespace rw::runtime
