#include "engine/explain/mistakes/mistakes.h"

#include <set>

#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/lang/analysis.h"
#include "engine/lang/load/built_in_files.h"

namespace rw::explain {
namespace {

std::string folded(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return name;
}

/// Whether one letter changed, added or dropped, or two swapped, explains the difference. More
/// would take one contrib op for another, as QLinearSub for QLinearMul.
bool is_slip_of(const std::string& written, const std::string& meant) {
  const std::string a = folded(written), b = folded(meant);
  const auto start = std::ranges::mismatch(a, b).in1 - a.begin();
  std::string_view x = std::string_view(a).substr(start), y = std::string_view(b).substr(start);
  for (; !x.empty() && !y.empty() && x.back() == y.back(); y.remove_suffix(1)) x.remove_suffix(1);
  return std::max(x.size(), y.size()) <= 1 ||
         (x.size() == 2 && y.size() == 2 && x[0] == y[1] && x[1] == y[0]);
}

void find_misspelt_ops(const lang::Definition& definition, const OpSet& ops, const Model* model,
                       Warnings& warnings) {
  lang::for_each_expr(definition, [&](const lang::Expr& expr) {
    for (const OpName op : expr.ops) {
      if (ops.find(op)) continue;
      std::set<std::string> known;
      for (const Schema* schema : ops.schemas()) known.insert(schema->name.str());
      if (model)
        for_each_node(model->graph, [&](const Node& node) { known.insert(node.op.str()); });
      const auto meant = std::ranges::find_if(
          known, [&](const std::string& name) { return is_slip_of(op.str(), name); });
      if (meant == known.end() || known.contains(op.str())) continue;
      warnings.push_back({lang::Severity::Warning,
                          expr.span,
                          fmt::format("nothing defines the op '{}'", op.str()),
                          {},
                          *meant});
    }
  });
}

}  // namespace

Warnings find_mistakes(const lang::Program& program, const Model* model) {
  Warnings warnings;
  for (const auto& module : program.modules) {
    if (!lang::name_as_built_in(module->source).empty()) continue;
    for (const lang::Definition& definition : module->definitions) {
      if (definition.written_as || definition.kind == lang::Definition::Kind::Test) continue;
      find_type_errors(definition, program.ops, warnings);
      find_dead_patterns(definition, program.ops, warnings);
      find_misspelt_ops(definition, program.ops, model, warnings);
    }
  }
  return warnings;
}

}  // namespace rw::explain
