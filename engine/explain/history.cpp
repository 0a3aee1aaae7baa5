#include "engine/explain/history.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/io/dot.h"
#include "engine/io/listing.h"

namespace rw::explain {
namespace {

constexpr size_t kMostSources = 200, kMostExampleNodes = 80;

std::string label_of(const Value& value) {
  return value.name.empty() ? fmt::format("%{}", value.id()) : printable(value.name);
}

std::string operand_text(const Value* value) {
  if (!value) return "none";
  const bool by_name = !value->is_constant || (!value->name.empty() && value->tensor.count() > 6);
  return by_name ? label_of(*value) : describe_constant(value->tensor);
}

std::string drawing_of(std::span<Node* const> nodes) {
  return nodes.empty() || nodes.size() > kMostExampleNodes ? "" : to_dot(nodes);
}

/// The nodes of a match, each after those that it reads.
std::vector<Node*> in_dataflow_order(std::vector<Node*> nodes) {
  std::ranges::reverse(nodes);
  std::ranges::stable_sort(nodes, {}, &Node::position);
  return nodes;
}

}  // namespace

std::string name_of(const Node& node) {
  if (!node.name.empty()) return node.name;
  return node.output()->name.empty() ? fmt::format("%{}", node.output()->id())
                                     : node.output()->name;
}

std::string History::line_of(const Node& node) const {
  std::vector<std::string> arguments;
  for (const Value* input : node.inputs()) arguments.push_back(operand_text(input));
  for (const auto& [name, value] : node.attributes) {
    if (kind_of(value) != AttributeKind::Graph)
      arguments.push_back(describe_attribute(ops_, node.op, name, value));
  }
  return fmt::format(
      "{} = {}({})",
      join(node.outputs(), ", ", [](const Value* result) { return label_of(*result); }),
      printable(node.op.str()), join(arguments, ", "));
}

std::vector<std::string> History::sources_of(std::span<Node* const> nodes) const {
  std::vector<std::string> sources;
  for (const Node* node : nodes) {
    const std::optional<size_t> origin = origin_of(*node);
    for (const std::string& name :
         origin ? entries_[*origin].sources : std::vector{name_of(*node)}) {
      if (sources.size() < kMostSources && std::ranges::count(sources, name) == 0)
        sources.push_back(name);
    }
  }
  return sources;
}

bool History::approve(const rewrite::Rewrite& rewrite) {
  const std::vector<Node*> nodes = in_dataflow_order(rewrite.matched);
  graph_ = &rewrite.graph;
  first_new_node_ = rewrite.first_new_node;
  matched_.clear();
  for (const Node* node : nodes) matched_.emplace_back(node, line_of(*node));
  if (!examples_.contains(&rewrite.rule))
    examples_[&rewrite.rule] = {entries_.size(), drawing_of(nodes)};
  Entry entry{.rule = &rewrite.rule, .sources = sources_of(nodes)};
  for (const auto& [from, to] : rewrite.replacements) {
    if (from != to && (!to->producer() || to->producer()->id() < first_new_node_))
      entry.forwarded.push_back(label_of(*from) + " = " + operand_text(to));
  }
  entries_.push_back(std::move(entry));
  return true;
}

void History::committed() {
  Entry& entry = entries_.back();
  for (auto& [node, line] : matched_)
    (node->is_removed() ? entry.removed : entry.kept).push_back(std::move(line));
  std::vector<Node*> added;
  for (uint32_t id = first_new_node_; id < graph_->node_id_limit(); ++id) {
    Node& node = graph_->node_at(id);
    if (node.is_removed()) continue;
    added.push_back(&node);
    entry.added.push_back(line_of(node));
    origins_[&node] = entries_.size() - 1;
  }
  Example& example = examples_[entry.rule];
  if (example.entry + 1 == entries_.size()) example.after = drawing_of(added);
}

const History::Example* History::example_of(const lang::Definition& rule) const {
  const auto found = examples_.find(&rule);
  return found == examples_.end() ? nullptr : &found->second;
}

std::optional<size_t> History::origin_of(const Node& node) const {
  const auto found = origins_.find(&node);
  return found == origins_.end() ? std::nullopt : std::optional(found->second);
}

std::string to_diff(const History::Entry& entry, size_t number) {
  std::string text =
      fmt::format("#{} {} ({})\n", number, entry.rule->name, entry.rule->name_span.location());
  for (const std::string& line : entry.kept) text += "  " + line + "\n";
  for (const std::string& line : entry.removed) text += "- " + line + "\n";
  for (const std::string& line : entry.added) text += "+ " + line + "\n";
  for (const std::string& line : entry.forwarded) text += "+ " + line + "\n";
  return text;
}

}  // namespace rw::explain
