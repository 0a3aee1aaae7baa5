#include "engine/explain/sites/find.h"

#include "engine/base/text.h"
#include "engine/explain/history.h"
#include "engine/explain/miss_groups.h"
#include "engine/explain/mistakes/mistakes.h"
#include "engine/explain/places.h"
#include "engine/io/listing.h"
#include "engine/lang/analysis.h"
#include "engine/lang/load/linker.h"

namespace rw::explain {
namespace {

void add_helpers(const lang::Module& module, lang::FileScope& scope,
                 std::set<const lang::Module*>& seen) {
  using enum lang::Definition::Kind;
  if (!seen.insert(&module).second) return;
  for (const lang::Definition& item : module.definitions) {
    if ((item.kind == Pattern || item.kind == Function) && !item.written_as)
      scope.helpers.try_emplace(item.name, &item);
  }
  for (const auto& imported : module.imports) add_helpers(*imported, scope, seen);
}

std::shared_ptr<const lang::Module> as_rule(const std::string& pattern,
                                            const lang::Program& program, const OpSet& ops) {
  lang::Diagnostics diagnostics;
  const auto module = lang::parse(
      {"<pattern>", fmt::format("rule find {{ match\n{}\nrewrite none }}", pattern)}, diagnostics);
  diagnostics.raise();
  if (module->definitions.size() != 1) fail("expected one pattern");
  lang::FileScope scope{.ops = ops};
  std::set<const lang::Module*> seen;
  for (const auto& file : program.modules) add_helpers(*file, scope, seen);
  lang::link_module(module, scope, lang::Authority::User, diagnostics);
  diagnostics.raise();
  return module;
}

FoundSite site_at(const Node& root, const lang::Definition& rule, lang::Frame& frame) {
  FoundSite site{name_of(root), root.op.str()};
  for (size_t slot = 0; slot < frame.size(); ++slot) {
    const lang::Datum& bound = frame[slot];
    if (!bound.is_bound()) continue;
    const Value* value = bound.value();
    site.bindings.emplace_back(rule.variables[slot].name,
                               value && value->is_constant && value->tensor.count() == 1
                                   ? describe_constant(value->tensor)
                                   : to_string(bound));
  }
  return site;
}

}  // namespace

Found find_sites(const std::string& pattern, const lang::Program& program, Model model,
                 const Evaluator& evaluator) {
  const lang::Program query{.modules = {as_rule(pattern, program, model.ops)}, .ops = model.ops};
  const lang::Definition& rule = query.modules[0]->definitions[0];
  const std::vector<OpName> root_ops = lang::top_ops(*lang::root_clause(rule).pattern).ops;
  prepare_for_matching(model, evaluator);
  Found found;
  MissGroups misses;
  for (Graph* graph : graphs_of(model)) {
    Builder builder(*graph, model.ops, &evaluator);
    lang::Interpreter interpreter(builder);
    rewrite::Matcher matcher(interpreter, nullptr);
    const uint32_t nodes = graph->node_id_limit(), values = graph->value_id_limit();
    for (Node* root : graph->sorted_nodes()) {
      if (std::ranges::count(root_ops, root->op) == 0) continue;
      rewrite::Miss miss;
      matcher.record_misses(&miss);
      lang::Frame frame(rule.variables.size());
      const auto accept = [&] { return found.sites.push_back(site_at(*root, rule, frame)), true; };
      if (!matcher.match_rule(rule, *root, frame,
                              [&] { return matcher.run_guards(rule, frame, accept); }))
        misses.add(*root, miss);
      graph->truncate(nodes, values);
    }
  }
  for (const auto& [node, op, bindings] : found.sites) {
    found.text += fmt::format("{} '{}'\n", printable(op), printable(node));
    for (const auto& [name, text] : bindings) found.text += fmt::format("  {} = {}\n", name, text);
  }
  found.text += counted(std::ssize(found.sites), "site") + "\n";
  if (!found.sites.empty()) return found;
  for (const lang::Diagnostic& mistake : find_mistakes(query, &model))
    found.text += lang::render(mistake) + "\n";
  if (misses.count() == 0) return found;
  const MissGroups::Group nearest = misses.sorted()[0];
  found.text +=
      fmt::format("it came nearest at {}\n{}\n", list_some(nearest.roots, nearest.count),
                  lang::render({lang::Severity::Note, nearest.miss.span, nearest.miss.reason}));
  return found;
}

}  // namespace rw::explain
