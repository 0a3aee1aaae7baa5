#include "engine/rewrite/job.h"

#include <algorithm>
#include <set>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw {

void fix_dims(Model& model, const std::map<std::string, int64_t>& sizes) {
  std::set<std::string> names;
  const auto fixed = [&](Type type) {
    if (!type.shape) return type;
    for (Dim& dim : *type.shape) {
      const auto size = dim.symbol_name() ? sizes.find(*dim.symbol_name()) : sizes.end();
      if (size != sizes.end()) dim = size->second;
    }
    return type;
  };
  for (Value* input : model.graph.inputs()) {
    for (const Dim dim : input->type.shape.value_or(Shape())) {
      if (dim.symbol_name()) names.insert(*dim.symbol_name());
    }
    input->type = fixed(input->type);
  }

  for (const auto& [name, size] : sizes) {
    if (!names.contains(name))
      fail("no input has a dim '{}'{}", printable(name),
           suggestion(name, {names.begin(), names.end()}));
    const auto assumed = model.assumptions.extract(name);
    if (assumed && (size < assumed.mapped().low || size > assumed.mapped().high)) {
      fail("an earlier rewrite of this model relies on '{}' not being {}", printable(name), size);
    }
  }
}

std::string summarize(const RewriteStats& stats) {
  std::vector<RuleStats> fired;
  std::ranges::copy_if(stats.rules, std::back_inserter(fired), &RuleStats::hits);
  std::string text = fired.empty() ? "no rule fired\n" : "";
  for (const RuleStats& rule : fired)
    text += fmt::format("{:>6}  {}\n", rule.hits, rule.rule->name);
  return text + fmt::format("{} -> {}\n", stats.nodes_before,
                            counted(static_cast<int64_t>(stats.nodes_after), "node"));
}

}  // namespace rw
