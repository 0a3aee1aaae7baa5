#include "engine/explain/catalogue.h"

#include <fmt/format.h>

#include <cctype>

#include "engine/base/text.h"
#include "engine/lang/load/rule_order.h"

namespace rw::explain {
namespace {

using lang::Definition;

std::string on_one_line(std::string_view text) {
  std::string line;
  for (const char letter : text) {
    if (!std::isspace(static_cast<unsigned char>(letter))) {
      line += letter;
    } else if (!line.empty() && line.back() != ' ') {
      line += ' ';
    }
  }
  if (line.ends_with(' ')) line.pop_back();
  return printable(line);
}

std::string table_cell(std::string_view text) {
  std::string cell;
  for (const char letter : on_one_line(text))
    cell += letter == '|' ? "\\|" : std::string(1, letter);
  return cell;
}

std::string parameter_text(const lang::Parameter& parameter) {
  if (parameter.default_value)
    return fmt::format("{} = {}", parameter.name, parameter.default_value->span.text());
  return parameter.name + std::string(lang::spelling_of(parameter.arity));
}

std::string catalogue_section(const lang::Module& module) {
  std::string ops, rules;
  for (const Definition& item : module.definitions) {
    if (item.kind == Definition::Kind::Op || item.kind == Definition::Kind::Attr) {
      const std::string& doc = item.written_as ? item.written_as->doc : item.doc;
      ops += fmt::format("| `{}` | {} |\n", table_cell(signature_text(item)), table_cell(doc));
    } else if (item.kind == Definition::Kind::Rule) {
      rules +=
          fmt::format("| `{}` | {} | {} |\n", item.name,
                      item.placement || item.rank.priority != 0 ? lang::describe_place(item) : "",
                      table_cell(item.doc));
    }
  }
  if (ops.empty() && rules.empty()) return "";
  return fmt::format("\n## {}\n{}{}", printable(module.source.name),
                     ops.empty() ? "" : "\n| Op or attribute | Meaning |\n|---|---|\n" + ops,
                     rules.empty() ? "" : "\n| Rule | When | Why |\n|---|---|---|\n" + rules);
}

}  // namespace

std::string signature_text(const Definition& op) {
  const std::string hosts =
      join(op.hosts, " | ", [](const lang::Expr& host) { return std::string(host.span.text()); });
  return on_one_line(fmt::format("{}{}({})", op.name, hosts.empty() ? "" : " on " + hosts + " ",
                                 join(op.parameters, ", ", parameter_text)));
}

std::string catalogue_of(const lang::Program& program) {
  std::string page =
      "# Rules and ops\n\n`rwengine doc` writes this page from the `///` comments.\n";
  for (const auto& module : program.modules) page += catalogue_section(*module);
  return page;
}

}  // namespace rw::explain
