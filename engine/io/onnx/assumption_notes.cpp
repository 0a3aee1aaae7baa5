#include "engine/io/onnx/assumption_notes.h"

#include <charconv>
#include <map>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/onnx/wire.h"
#include "engine/ops/input_dims.h"

namespace rw::io {
namespace {

/// After the first comes a group's key, and the note holds its bounds. After the second comes one
/// of its symbols, and the note holds that key.
constexpr std::string_view kAssumptionKey = "rwengine.assumption:", kMemberKey = "rwengine.dim:";
constexpr int kGraphMetadataField = 16;

Bounds read_bounds(const std::string& key, const std::string& text) {
  Bounds bounds;
  const char* end = text.data() + text.size();
  const char* next = std::from_chars(text.data(), end, bounds.low).ptr;
  if (next == end || std::from_chars(next + 1, end, bounds.high).ptr != end || bounds.low < 0 ||
      bounds.low > bounds.high) {
    fail("the metadata '{}' is damaged", printable(key));
  }
  return bounds;
}

bool is_assumption_key(std::string_view key) {
  return key.starts_with(kAssumptionKey) || key.starts_with(kMemberKey);
}

}  // namespace

Notes assumption_notes(const Graph& graph) {
  Notes notes;
  for (const auto& [key, group] : saved_assumptions(graph)) {
    notes.emplace_back(std::string(kAssumptionKey) + key,
                       fmt::format("{} {}", group.bounds.low, group.bounds.high));
    for (const std::string& symbol : group.symbols)
      notes.emplace_back(std::string(kMemberKey) + symbol, key);
  }
  return notes;
}

void take_assumption_notes(Notes& notes, Graph& graph) {
  std::map<std::string, DimGroup> groups;
  for (const auto& [key, text] : notes) {
    if (key.starts_with(kAssumptionKey))
      groups[key.substr(kAssumptionKey.size())].bounds = read_bounds(key, text);
    if (key.starts_with(kMemberKey)) groups[text].symbols.push_back(key.substr(kMemberKey.size()));
  }
  std::erase_if(notes, [](const auto& note) { return is_assumption_key(note.first); });
  std::vector<SavedAssumption> saved;
  for (auto& [key, group] : groups) saved.push_back({key, std::move(group)});
  restore_assumptions(graph, saved);
}

std::string subgraph_assumption_fields(const Graph& subgraph) {
  std::string fields;
  for (const auto& [key, text] : assumption_notes(subgraph))
    fields +=
        wire::delimited(kGraphMetadataField, wire::delimited(1, key) + wire::delimited(2, text));
  return fields;
}

void take_subgraph_assumptions(Graph& subgraph) {
  Notes notes;
  std::string rest;
  wire::for_each_field(subgraph.extra, [&](const wire::Field& field) {
    const bool is_note = field.number == kGraphMetadataField && field.is_delimited;
    if (is_note && is_assumption_key(wire::payload(field.payload, 1))) {
      notes.emplace_back(wire::payload(field.payload, 1), wire::payload(field.payload, 2));
    } else {
      rest += field.whole;
    }
  });
  subgraph.extra = std::move(rest);
  take_assumption_notes(notes, subgraph);
}

}  // namespace rw::io
