#include "engine/rewrite/apply/assumer.h"

#include <algorithm>

#include "engine/graph/walk.h"
#include "engine/ops/infer.h"
#include "engine/ops/input_dims.h"

namespace rw::rewrite {

Assumer::Assumer(Model& model) : model_(&model), region_{model.ops, model.graph} { start(nullptr); }

Assumer::Assumer(Graph& branch, const Node& holder, const Assumer& outer)
    : region_{outer.region_.ops, branch, &holder} {
  start(&outer.survey_);
}

void Assumer::start(const DimSurvey* outer) {
  for_each_node(region_.graph, [&](const Node& node) {
    has_layers_ |= has_trait(node.op, Trait::Product) || region_.ops.has_own_body(node) ||
                   node.op == "InstanceNormalization";
  });
  earlier_ = region_.graph.assumptions;
  survey_ = survey_dims(region_, outer);
  while (assume_for_first_lost_shape()) has_assumed_ = true;
  infer();
}

bool Assumer::assume_for_first_lost_shape() {
  region_.type_sources(region_.graph.assumptions);
  const std::map<std::string, Dim> symbols = region_.symbols();
  if (Presumption(survey_.candidates, symbols).is_idle()) return false;
  const auto candidates_on = [&](const std::map<std::string, Dim>& some) {
    DimAssumptions chosen;
    for (const auto& [name, symbol] : some) {
      if (const DimGroup* group = survey_.candidates.find(name)) chosen.add(*group);
    }
    return chosen;
  };
  const auto is_lost = [&](const Value* result) {
    return survey_.has_known_shape[result->id()] && !has_known_shape(*result);
  };
  for (Node* node : region_.graph.sorted_nodes()) {
    region_.infer(*node);
    if (std::ranges::none_of(node->outputs(), is_lost)) continue;
    std::map<std::string, Dim> involved;
    for (const Value* operand : node->operands()) {
      if (operand) collect_symbols(*operand, involved);
    }
    return region_.assume(candidates_on(involved)) || region_.assume(candidates_on(symbols));
  }
  return false;
}

void Assumer::infer() {
  if (model_) {
    infer_model(*model_);
  } else {
    region_.type_sources(region_.graph.assumptions);
    for (Node* node : region_.graph.sorted_nodes()) region_.infer(*node);
  }
  presumption_.emplace(survey_.candidates, region_.symbols());
}

void Assumer::request(bool only_simplifies) {
  if (only_simplifies && !has_layers_) return;
  DimAssumptions needed = presumption_->needed();
  if (DimAssumptions(region_.graph.assumptions).add(needed)) request_ = std::move(needed);
}

void Assumer::grant() {
  keep_learned_bounds();
  has_assumed_ |= region_.assume(std::exchange(request_, {}));
  infer();
}

/// The node that showed a bound may be rewritten away.
void Assumer::keep_learned_bounds() {
  for (const auto& [name, symbol] : region_.symbols()) {
    if (model_ || region_.graph.assumptions.find(name))
      region_.graph.assumptions.add({{name}, symbol.bounds()});
  }
}

void Assumer::finish(bool has_changed) {
  if (has_changed) return keep_learned_bounds();
  region_.graph.assumptions = earlier_;
  if (has_assumed_) infer();
}

}  // namespace rw::rewrite
