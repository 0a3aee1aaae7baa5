// The report as one self-contained page.

#include <algorithm>

#include "engine/base/text.h"
#include "engine/explain/report.h"
#include "engine/io/dot.h"

namespace rw::explain {
namespace {

constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>rwengine report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2733; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.4em; overflow-wrap: anywhere } h2 { font-size: 1.15em } h3 { margin-bottom: 0 }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(340px, 1fr)); gap: 0 2.5em; align-items: start }
table { border-collapse: collapse; width: 100% } th, td { padding: 2px 8px; text-align: right }
th { border-bottom: 1px solid #8899aa } td:first-child, th:first-child { text-align: left; overflow-wrap: anywhere }
tr:nth-child(even) { background: #f2f5f8 } .faint, figcaption { color: #5b6b7b }
section { border-top: 1px solid #ccd5de; margin-top: 1.5em } figure { margin: 0.5em 0 }
svg { max-width: 100%; height: auto } pre { background: #f2f5f8; padding: 0.7em; overflow-x: auto; font-size: 13px }
del { color: #a32020; text-decoration: none } ins { color: #17692f; text-decoration: none } a { color: #1a5fb4 }
</style></head><body>
)";

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    escaped += letter == '<'   ? "&lt;"
               : letter == '>' ? "&gt;"
               : letter == '&' ? "&amp;"
               : letter == '"' ? "&quot;"
                               : std::string(1, letter);
  }
  return escaped;
}

std::string op_table(const OpCounts& before, const OpCounts& after) {
  std::map<std::string, std::pair<int64_t, int64_t>> both;
  for (const auto& [op, count] : before) both[op].first = count;
  for (const auto& [op, count] : after) both[op].second = count;
  std::vector<std::pair<std::string, std::pair<int64_t, int64_t>>> rows(both.begin(), both.end());
  std::ranges::stable_sort(rows, std::greater<>(), [](const auto& row) {
    return std::pair(row.second.second, row.second.first);
  });
  std::string html = "<div><h2>Ops</h2><table><tr><th>Op<th>Before<th>After\n";
  for (const auto& [op, counts] : rows) {
    html += fmt::format("<tr{}><td>{}<td>{}<td>{}\n", counts.second == 0 ? " class=\"faint\"" : "",
                        html_text(printable(op)), counts.first, counts.second);
  }
  return html + "</table></div>\n";
}

std::string rule_table(std::span<const rewrite::RuleStats> fired, size_t rule_count) {
  std::string html = "<div><h2>Rules</h2><table><tr><th>Rule<th>Hits<th>Attempts<th>ms\n";
  for (const rewrite::RuleStats& stats : fired) {
    html +=
        fmt::format("<tr><td><a href=\"#rule-{0}\">{0}</a><td>{1}<td>{2}<td>{3:.2f}\n",
                    html_text(stats.rule->name), stats.hits, stats.attempts, stats.seconds * 1e3);
  }
  return html + fmt::format("</table><p class=\"faint\">{} did not fire.</p></div>\n",
                            counted(static_cast<int64_t>(rule_count - fired.size()), "other rule"));
}

std::string failure_section(std::span<const std::string> failures) {
  if (failures.empty()) return "";
  std::string html = "<h2><del>A check failed, so the model was not written</del></h2>\n";
  for (const std::string& failure : failures) html += "<pre>" + html_text(failure) + "</pre>\n";
  return html;
}

std::string diff_html(const History::Entry& entry) {
  std::string html;
  for (const std::string& line : entry.kept) html += "  " + html_text(line) + "\n";
  for (const std::string& line : entry.removed) html += "<del>- " + html_text(line) + "</del>\n";
  for (const auto* lines : {&entry.added, &entry.forwarded}) {
    for (const std::string& line : *lines) html += "<ins>+ " + html_text(line) + "</ins>\n";
  }
  return "<pre>" + html + "</pre>";
}

class Illustrator {
 public:
  std::string figure(std::string_view caption, const std::string& dot, std::string_view otherwise) {
    if (!problem.empty()) return "";
    try {
      const std::string svg = dot.empty() ? "" : render_dot(dot, "svg");
      const size_t start = svg.find("<svg");
      return fmt::format(
          "<figure><figcaption>{}</figcaption>{}</figure>", caption,
          start == std::string::npos ? fmt::format("<p>{}</p>", otherwise) : svg.substr(start));
    } catch (const Error& error) {
      problem = error.what();
      return "";
    }
  }

  /// Why nothing can be drawn.
  std::string problem;
};

std::string rule_section(const rewrite::RuleStats& stats, const History& history,
                         Illustrator& illustrator) {
  const lang::Definition& rule = *stats.rule;
  const History::Example& example = *history.example_of(rule);
  const History::Entry& entry = history.entries()[example.entry];
  constexpr std::string_view kTooLarge = "Too large to draw.";
  const std::string before = illustrator.figure("Before", example.before, kTooLarge);
  const std::string after =
      illustrator.figure("After", example.after, entry.added.empty() ? "No new node." : kTooLarge);
  return fmt::format(
      "<section id=\"rule-{0}\"><h3>{0}</h3><div class=\"faint\">{1}, the first shown here; "
      "{2}</div><p>{3}</p>\n"
      "<div class=\"pair\">{4}{5}</div>\n<details{6}><summary>As "
      "text</summary>{7}</details></section>\n",
      html_text(rule.name), counted(stats.hits, "hit"), html_text(rule.name_span.location()),
      html_text(rule.doc), before, after, before.empty() ? " open" : "", diff_html(entry));
}

}  // namespace

std::string report_html(const Report& report) {
  std::vector<rewrite::RuleStats> fired;
  std::ranges::copy_if(report.stats.rules, std::back_inserter(fired), &rewrite::RuleStats::hits);
  std::ranges::stable_sort(fired, std::greater<>(), &rewrite::RuleStats::hits);
  Illustrator illustrator;
  std::string sections;
  for (const rewrite::RuleStats& stats : fired)
    sections += rule_section(stats, report.history, illustrator);
  if (!illustrator.problem.empty())
    sections.insert(0,
                    "<p><strong>The graphs are not drawn: " +
                        html_text(illustrator.problem.substr(0, illustrator.problem.find(", or"))) +
                        ".</strong></p>\n");
  return fmt::format(
      "{}<h1>{}</h1>\n<p>{} &rarr; {}, after {}.</p>\n{}<div "
      "class=\"pair\">{}{}</div>\n{}</body></html>\n",
      kPageHead, html_text(printable(report.model)), report.stats.nodes_before,
      counted(static_cast<int64_t>(report.stats.nodes_after), "node"),
      counted(report.stats.hits(), "rewrite"), failure_section(report.failures),
      op_table(report.ops_before, count_ops(report.result)),
      rule_table(fired, report.stats.rules.size()), sections);
}

}  // namespace rw::explain
