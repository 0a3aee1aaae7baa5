#include "runtime/execute/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/base/text.h"

namespace rw {
namespace {

struct ProfileRow {
  std::string op, kernel;
  int64_t calls = 0;
  double seconds = 0, flops = 0;
};

std::vector<ProfileRow> profile_rows(const Profile& profile) {
  std::map<std::pair<std::string_view, std::string_view>, size_t> places;
  std::vector<ProfileRow> rows;
  for (const ProfileEvent& event : profile.events) {
    const auto [place, is_new] = places.try_emplace({event.op, event.kernel}, rows.size());
    if (is_new) rows.push_back({printable(event.op), event.kernel});
    ProfileRow& row = rows[place->second];
    ++row.calls;
    row.seconds += event.duration;
    row.flops += event.flops;
  }
  std::ranges::sort(rows, std::greater(), &ProfileRow::seconds);
  return rows;
}

std::string json_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') quoted += '\\';
    quoted += letter;
  }
  return quoted + '"';
}

}  // namespace

std::string profile_table(const Profile& profile) {
  std::vector<ProfileRow> rows = profile_rows(profile);
  ProfileRow total{"total"};
  size_t op_width = total.op.size(), kernel_width = 6;
  for (const ProfileRow& row : rows) {
    total.calls += row.calls;
    total.seconds += row.seconds;
    total.flops += row.flops;
    op_width = std::max(op_width, row.op.size());
    kernel_width = std::max(kernel_width, row.kernel.size());
  }
  rows.push_back(total);
  const double runs = std::max(profile.runs, 1);
  std::string table = fmt::format("{:{}}  {:{}}  {:>7}  {:>10}  {:>6}  {:>8}\n", "op", op_width,
                                  "kernel", kernel_width, "calls", "ms", "share", "GFLOP/s");
  for (const ProfileRow& row : rows) {
    const std::string rate =
        row.flops > 0 ? fmt::format("{:.1f}", row.flops / row.seconds / 1e9) : "-";
    table += fmt::format("{:{}}  {:{}}  {:>7.6g}  {:>10.3f}  {:>5.1f}%  {:>8}\n", row.op, op_width,
                         row.kernel, kernel_width, static_cast<double>(row.calls) / runs,
                         row.seconds / runs * 1e3,
                         total.seconds > 0 ? 100 * row.seconds / total.seconds : 0, rate);
  }
  return table;
}

std::string chrome_trace(const Profile& profile) {
  const auto spell = [&](const ProfileEvent& event) {
    return fmt::format(
        R"({{"name": {}, "cat": {}, "ph": "X", "pid": 1, "tid": 1, "ts": {:.3f}, "dur": {:.3f}, )"
        R"("args": {{"node": {}, "inputs": {}, "flops": {:.0f}}}}})",
        json_string(event.op), json_string(event.kernel),
        (event.start - profile.events[0].start) * 1e6, event.duration * 1e6,
        json_string(event.node), json_string(event.shapes), event.flops);
  };
  return "{\"traceEvents\": [\n" + join(profile.events, ",\n", spell) + "\n]}\n";
}

}  // namespace rw
