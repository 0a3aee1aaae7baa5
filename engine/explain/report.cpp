#include "engine/explain/report.h"

#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/io/files/atomic_file.h"
#include "engine/io/files/paths.h"
#include "engine/io/json/spelling.h"
#include "engine/io/shared/layout.h"

namespace rw::explain {
namespace {

void put_side(std::string& out, size_t nodes, const OpCounts& counts) {
  io::JsonList side(out, '{');
  io::put_integer(side.key("nodes"), static_cast<int64_t>(nodes));
  io::JsonList ops(side.key("ops"), '{');
  for (const auto& [op, count] : counts) io::put_integer(ops.key(op), count);
  ops.close();
  side.close();
}

void put_rule(std::string& out, const rewrite::RuleStats& stats) {
  io::JsonList rule(out, '{');
  io::put_name(rule.key("name"), stats.rule->name);
  io::put_name(rule.key("source"), stats.rule->name_span.location());
  io::put_integer(rule.key("hits"), stats.hits);
  io::put_integer(rule.key("attempts"), stats.attempts);
  io::put_number(rule.key("seconds"), static_cast<float>(stats.seconds));
  rule.close();
}

void put_origin(std::string& out, const Node& node, size_t rewrite, const History::Entry& entry) {
  io::JsonList origin(out, '{');
  io::put_name(origin.key("name"), name_of(node));
  io::put_name(origin.key("op"), node.op.str());
  io::put_name(origin.key("rule"), entry.rule->name);
  io::put_integer(origin.key("rewrite"), static_cast<int64_t>(rewrite) + 1);
  io::put_list(origin.key("from"), entry.sources, io::put_name);
  origin.close();
}

void put_cleanups(std::string& out, const rewrite::CleanupCounts& counts) {
  io::JsonList cleanups(out, '{');
  io::put_integer(cleanups.key("folded"), counts.folded);
  io::put_integer(cleanups.key("merged"), counts.merged);
  io::put_integer(cleanups.key("shapes_rebuilt"), counts.shapes_rebuilt);
  io::put_integer(cleanups.key("branches_inlined"), counts.branches_inlined);
  io::JsonList refusals(cleanups.key("refusals"), '{');
  for (const auto& [node, reason] : counts.refusals) io::put_name(refusals.key(node), reason);
  refusals.close();
  cleanups.close();
}

}  // namespace

OpCounts count_ops(const Graph& graph) {
  OpCounts counts;
  for_each_node(graph, [&](const Node& node) { ++counts[node.op.str()]; });
  return counts;
}

void check_report_destination(const std::filesystem::path& path) {
  const std::string extension = io::extension_of(path);
  if (extension != ".json" && extension != ".html")
    fail("cannot write {}: a report's name ends in .json or .html", printable(path.string()));
  io::check_writable(path);
}

void save_report(const Report& report, const std::filesystem::path& path) {
  io::write_file(path,
                 io::extension_of(path) == ".json" ? report_json(report) : report_html(report));
}

std::string report_json(const Report& report) {
  std::string out;
  io::JsonList top(out, '{', 2);
  io::put_name(top.key("model"), report.model);
  io::put_list(top.key("failures"), report.failures, io::put_name);
  put_side(top.key("before"), report.stats.nodes_before, report.ops_before);
  put_side(top.key("after"), report.stats.nodes_after, count_ops(report.result));
  put_cleanups(top.key("cleanups"), report.stats.cleanups);
  io::JsonList rules(top.key("rules"), '[', 4);
  for (const rewrite::RuleStats& stats : report.stats.rules) put_rule(rules.item(), stats);
  rules.close();
  io::JsonList nodes(top.key("new_nodes"), '[', 4);
  for_each_node(report.result, [&](const Node& node) {
    if (const std::optional<size_t> origin = report.history.origin_of(node))
      put_origin(nodes.item(), node, *origin, report.history.entries()[*origin]);
  });
  nodes.close();
  top.close();
  return out + "\n";
}

}  // namespace rw::explain
