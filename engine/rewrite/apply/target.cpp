#include "engine/rewrite/apply/target.h"

#include <algorithm>
#include <set>
#include <utility>

#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/lang/load/op_definition.h"
#include "engine/passes/inline.h"

namespace rw::rewrite {
namespace {

/// What the headings of a program's files say of one target.
struct Target {
  /// Its own name and those of the targets that it extends.
  std::set<std::string, std::less<>> names;
  int64_t opset = 0;
  std::set<std::string> skipped_rules;

  Target(const lang::Program& program, const std::string& name) {
    if (!name.empty()) add(program, name);
    for (const auto& module : program.modules) {
      const lang::TargetHeading& heading = module->target;
      if (heading.name != name) continue;
      opset = std::max(opset, heading.opset);
      skipped_rules.insert(heading.skipped_rules.begin(), heading.skipped_rules.end());
    }
  }

  void add(const lang::Program& program, const std::string& name) {
    if (!names.insert(name).second) return;
    std::vector<std::string> known;
    for (const auto& module : program.modules) {
      const lang::TargetHeading& heading = module->target;
      if (!heading.name.empty()) known.push_back(heading.name);
      if (heading.name == name && !heading.base.empty()) add(program, heading.base);
    }
    if (std::ranges::count(known, name) == 0)
      fail("no rule file has 'target {}'{}", printable(name), suggestion(name, known));
  }

  bool admits(std::string_view target) const { return target.empty() || names.contains(target); }
};

bool has_op_newer_than(const Model& model, int64_t opset) {
  bool found = false;
  for_each_node(model.graph, [&](const Node& node) {
    const Schema* schema = model.ops.find(node.op);
    found |= schema && schema->since_opset > opset;
  });
  return found;
}

/// Whether an ONNX file for this target could hold the node only as a function.
bool needs_body(const Model& model, const Target& target, const Node& node) {
  const Schema* schema = model.ops.find(node.op);
  if (!schema) return false;
  if (!model.ops.extensions_on(node).empty()) return true;
  if (schema->is_foreign) return false;
  if (schema->is_fused()) return !target.names.contains(lang::target_of(*schema));
  const auto opset = model.opsets.find("ai.onnx");
  return schema->body && opset != model.opsets.end() && opset->second < schema->since_opset;
}

void add_stats(RewriteStats& total, const RewriteStats& more) {
  for (const RuleStats& rule : more.rules) {
    RuleStats& sum = *std::ranges::find(total.rules, rule.rule, &RuleStats::rule);
    sum.hits += rule.hits;
    sum.attempts += rule.attempts;
    sum.seconds += rule.seconds;
  }
  total.nodes_after = more.nodes_after;
}

}  // namespace

std::vector<const lang::Definition*> rules_for_target(const lang::Program& program,
                                                      const std::string& target,
                                                      const std::vector<std::string>& packs) {
  const Target chosen(program, target);
  std::vector<std::string> known;
  for (const auto& module : program.modules) {
    if (!module->pack.empty()) known.push_back(module->pack);
  }
  for (const std::string& pack : packs) {
    if (std::ranges::count(known, pack) == 0)
      fail("no rule file has 'lossy {}'{}", printable(pack), suggestion(pack, known));
  }
  std::vector<const lang::Definition*> rules = program.rules;
  std::erase_if(rules, [&](const lang::Definition* rule) {
    return (!rule->pack.empty() && std::ranges::count(packs, rule->pack) == 0) ||
           !chosen.admits(rule->target) || chosen.skipped_rules.contains(rule->name);
  });
  return rules;
}

void add_ops_for_target(Model& model, const lang::Program& program, const std::string& target) {
  const Target chosen(program, target);
  std::set<std::string> foreign;
  const auto note_if_foreign = [&](const Node& node) {
    if (!model.ops.find(node.op)) foreign.insert(node.op.str());
  };
  if (!target.empty()) for_each_node(model.graph, note_if_foreign);
  OpSet added;
  for (const Schema* schema : program.ops.schemas()) {
    const std::string_view owner = lang::target_of(*schema);
    if (chosen.admits(owner) && (owner.empty() || !foreign.contains(schema->name.str())))
      added.put(std::make_shared<Schema>(*schema));
  }
  for (const auto& extension : program.ops.extensions()) added.put(extension);
  model.ops.merge(added);
}

RewriteStats rewrite_for_target(Model& model, const lang::Program& program,
                                const std::string& target,
                                std::span<const lang::Definition* const> rules,
                                const Evaluator& evaluator, const RewriteOptions& options) {
  RewriteStats stats = rewrite_model(model, rules, evaluator, options);
  if (target.empty()) return stats;
  const Target chosen(program, target);
  int64_t& opset = model.opsets.try_emplace("ai.onnx", kCanonicalOpset).first->second;
  const int64_t own_opset = std::exchange(opset, std::max(opset, chosen.opset));

  const auto run_phases = [&](std::initializer_list<lang::Phase> phases) {
    std::vector<const lang::Definition*> some(rules.begin(), rules.end());
    std::erase_if(some,
                  [&](auto* rule) { return std::ranges::count(phases, rule->rank.phase) == 0; });
    add_stats(stats, rewrite_model(model, some, evaluator, options));
  };
  // One level at a time, so that the rules see the fused ops inside a body.
  const auto inline_the_rest = [&] {
    constexpr int kMostLevels = 32;
    const auto is_inlined = [&](const Node& node) { return needs_body(model, chosen, node); };
    for (int level = 0; passes::inline_bodies(model.ops, model.graph, is_inlined) > 0; ++level) {
      if (level == kMostLevels)
        fail("the rules of target '{}' keep building ops that it does not have", target);
      run_phases({lang::Phase::Lower});
    }
  };
  inline_the_rest();
  // Lowering leaves seams, such as a transpose and its inverse. Simplifying may build fused ops.
  run_phases({lang::Phase::Simplify, lang::Phase::Lower});
  inline_the_rest();
  // Runtimes lag in tuning a new opset's forms of old ops, so it is not taken without need.
  if (!has_op_newer_than(model, own_opset)) opset = own_opset;
  return stats;
}

}  // namespace rw::rewrite
