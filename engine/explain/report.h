#pragma once

// What `apply --report` writes, and its JSON form.

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "engine/explain/history.h"

namespace rw::explain {

using OpCounts = std::map<std::string, int64_t>;
/// With the nodes in subgraphs.
OpCounts count_ops(const Graph& graph);

/// What one `apply` did.
struct Report {
  std::string model;
  const OpCounts& ops_before;
  const Graph& result;
  const rewrite::RewriteStats& stats;
  const History& history;
  /// The checks that did not hold. With any, the model was not written.
  std::vector<std::string> failures;
};

/// Throws unless the name ends in `.json` or `.html` and the file can be written.
void check_report_destination(const std::filesystem::path& path);
void save_report(const Report& report, const std::filesystem::path& path);

std::string report_json(const Report& report);
/// One self-contained page. Without Graphviz it says so, and shows the rewrites as text only.
std::string report_html(const Report& report);

}  // namespace rw::explain
