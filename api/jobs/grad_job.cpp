#include "api/jobs/grad_job.h"

#include <fnmatch.h>

#include <algorithm>

#include "engine/base/text.h"
#include "engine/lang/analysis.h"
#include "engine/ops/infer.h"
#include "engine/passes/weight_inputs.h"
#include "engine/rewrite/apply/target.h"
#include "engine/rewrite/gradients/differentiate.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::jobs {
namespace {

bool fits_name(const std::string& wanted, const Value& value) {
  return wanted == value.name || fnmatch(wanted.c_str(), value.name.c_str(), 0) == 0;
}

/// PyTorch stores equal weights once, and gives the others their names through an Identity.
void separate_equal_weights(Graph& graph, const std::vector<std::string>& names) {
  for (Node* node : graph.sorted_nodes()) {
    if (node->op != "Identity" || !node->input(0)->is_constant) continue;
    Value& alias = *node->output();
    const auto is_named = [&](const std::string& name) { return fits_name(name, alias); };
    if (alias.is_output() || std::ranges::none_of(names, is_named)) continue;
    graph.redirect_uses(alias, *graph.add_constant(node->input(0)->tensor, alias.name));
    graph.remove_node(*node);
  }
}

std::vector<Value*> inputs_and_constants(const Graph& graph) {
  std::vector<Value*> all = graph.inputs();
  for (Value* constant : graph.constants()) {
    if (!constant->name.empty()) all.push_back(constant);
  }
  return all;
}

[[noreturn]] void refuse_source(const Graph& graph, const std::string& name) {
  for (const Node* node : graph.sorted_nodes()) {
    if (std::ranges::count(node->outputs(), name, &Value::name) > 0) {
      fail("'{}' is computed, by {}; only an input or a constant can be named", printable(name),
           describe(*node));
    }
  }
  std::vector<std::string> floats;
  for (const Value* value : inputs_and_constants(graph)) {
    if (is_float(value->type.dtype)) floats.push_back(value->name);
  }
  fail("the model has no float input or constant '{}'{}", printable(name),
       suggestion(name, floats));
}

/// Resize's scales are floats, but they stand for sizes.
bool gives_only_sizes(const Value& value) {
  return !value.uses().empty() && std::ranges::all_of(value.uses(), [&](const Use& use) {
    return use.node->op == "Resize" && use.node->input(0) != &value;
  });
}

std::vector<Value*> find_sources(const Graph& graph, const std::vector<std::string>& names) {
  if (names.empty()) fail("name at least one input or constant to differentiate with respect to");
  const std::vector<Value*> all = inputs_and_constants(graph);
  std::vector<Value*> sources;
  const auto add = [&](Value* value) {
    if (std::ranges::count(sources, value) == 0) sources.push_back(value);
  };
  for (const std::string& name : names) {
    if (const auto exact = std::ranges::find(all, name, &Value::name); exact != all.end()) {
      if (!is_float((*exact)->type.dtype)) {
        fail("'{}' is {}, and only floats have gradients", printable(name),
             to_string((*exact)->type));
      }
      add(*exact);
      continue;
    }
    const auto fits = [&](const Value* value) {
      return is_float(value->type.dtype) && fits_name(name, *value) && !gives_only_sizes(*value);
    };
    if (std::ranges::none_of(all, fits)) refuse_source(graph, name);
    for (Value* value : all) {
      if (fits(value)) add(value);
    }
  }
  return sources;
}

/// Keeps the rules from the ops that the user has a derivative for, which they might fuse away.
class DerivativeGuard : public rewrite::RewriteObserver {
 public:
  explicit DerivativeGuard(const rewrite::Derivatives& own) {
    for (const lang::Definition* block : own) {
      const lang::TopOps roots = lang::top_ops(*lang::root_clause(*block).pattern);
      ops_.insert(ops_.end(), roots.ops.begin(), roots.ops.end());
    }
  }

  bool approve(const rewrite::Rewrite& rewrite) override {
    return std::ranges::none_of(
        rewrite.matched, [&](const Node* node) { return std::ranges::count(ops_, node->op) > 0; });
  }

 private:
  std::vector<OpName> ops_;
};

void fuse_forward_pass(Model& model, const lang::Program& given) {
  static const lang::Program shipped =
      lang::load_shipped_program(lang::Tests::Skip, lang::Packs::Skip);
  DerivativeGuard guard(rewrite::own_derivatives(given));
  rewrite::rewrite_model(model, rewrite::rules_for_target(shipped, ""), reference_evaluator(),
                         {.observer = &guard});
}

}  // namespace

GradOutcome run_job(const GradJob& job, const lang::Program& given, Model& model) {
  rewrite::add_ops_for_target(model, given, "");
  separate_equal_weights(model.graph, job.wrt);
  GradOutcome outcome;
  std::vector<Value*> weights;
  std::vector<std::string> weight_names;
  for (Value* source : find_sources(model.graph, job.wrt)) {
    outcome.wrt.push_back(source->name);
    if (source->kind() != Value::Kind::Constant) continue;
    weights.push_back(source);
    weight_names.push_back(source->name);
  }
  // As inputs, they are neither folded into other constants nor read as numbers by a body.
  passes::constants_to_inputs(model, weights);
  if (job.fuses) fuse_forward_pass(model, given);
  const rewrite::Differentiated done = rewrite::differentiate(
      model, outcome.wrt, rewrite::derivatives_in_order(given), reference_evaluator());
  if (!job.weights_as_inputs && !weights.empty()) passes::inputs_to_constants(model, weight_names);
  for (const std::string& name : done.unreached) {
    outcome.warnings.push_back(
        fmt::format("warning: no float output varies smoothly with '{}', so its gradient is zero",
                    printable(name)));
  }
  return outcome;
}

}  // namespace rw::jobs
