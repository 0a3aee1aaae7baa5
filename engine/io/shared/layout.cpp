#include "engine/io/shared/layout.h"

#include <fmt/format.h>

namespace rw::io {
namespace {

bool is_optional_result(const Schema& schema, const Node& node, size_t index) {
  if (schema.is_fused() || index >= schema.outputs.size()) return false;
  if (schema.outputs[index].arity != Formal::Arity::Optional) return false;
  if (node.op == "BatchNormalization")
    return node.attributes.get_or<int64_t>("training_mode", 0) == 0;
  // Attention's new keys and values come as a pair, and always with past ones.
  if (node.op == "Attention" && index < 3) {
    const auto read = [&](size_t other) {
      return node.output(other) && node.output(other)->is_read();
    };
    return !node.input(4) && !read(1) && !read(2);
  }
  return true;
}

std::string base_name(const Value& value) {
  if (!value.name.empty()) return value.name;
  if (!value.producer()) return value.kind() == Value::Kind::Input ? "input" : "const";
  const std::string& op = value.producer()->op.str();
  std::string base = op.substr(op.rfind('.') + 1);
  for (char& letter : base) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return base.empty() ? "result" : base;
}

}  // namespace

bool UniqueNames::claim(std::string_view name) {
  for (const UniqueNames* set = outer_; set; set = set->outer_) {
    if (set->taken_.contains(name)) return false;
  }
  return taken_.insert(name).second;
}

std::string_view UniqueNames::invent(const std::string& base) {
  std::string& name = invented_.emplace_back(base);
  for (int64_t& suffix = suffixes_[base]; !claim(name);)
    name = fmt::format("{}_{}", base, ++suffix);
  return name;
}

Layout::Layout(const OpSet& ops, const Graph& graph)
    : ops_(ops), graph_(graph), nodes_(graph.sorted_nodes()), names_(graph.value_id_limit()) {
  list_constants();
  name_values();
}

Layout::Layout(const Layout& outer, const Node& holder, const Graph& graph)
    : ops_(outer.ops_),
      graph_(graph),
      outermost_(false),
      nodes_(graph.sorted_nodes()),
      names_(graph.value_id_limit()),
      unique_(&outer.unique_) {
  for (const Value* capture : graph.captures()) {
    if (capture->is_read()) names_[capture->id()] = outer.name(holder.captures()[capture->index()]);
  }
  list_constants();
  name_values();
}

std::span<Value* const> Layout::saved_results(const OpSet& ops, const Node& node) {
  std::span<Value* const> results = node.outputs();
  const Schema* schema = ops.find(node.op);
  // Another tool's op may insist on a result that its file named.
  while (schema && results.size() > 1 && !results.back()->is_read() &&
         (!schema->is_foreign || results.back()->name.empty()) &&
         (schema->is_fused() || is_optional_result(*schema, node, results.size() - 1))) {
    results = results.first(results.size() - 1);
  }
  return results;
}

void Layout::list_constants() {
  std::vector<bool> listed(graph_.value_id_limit());
  const auto list = [&](const Value* value) {
    if (!value || value->kind() != Value::Kind::Constant || listed[value->id()]) return;
    listed[value->id()] = true;
    constants_.push_back(value);
  };
  for (const Node* node : nodes_) {
    for (const Value* operand : node->operands()) list(operand);
  }
  for (const GraphOutput& output : graph_.outputs()) list(output.value);
}

bool Layout::may_stay_unnamed(const Value& value) const {
  const Node* node = value.producer();
  if (!node || value.is_read() || !value.name.empty()) return false;
  const Schema* schema = ops_.find(node->op);
  if (schema && schema->is_fused()) return value.index() > 0;
  return !schema || is_optional_result(*schema, *node, value.index());
}

void Layout::name_values() {
  unique_.reserve(nodes_.size() + constants_.size() + graph_.inputs().size());
  std::vector<const Value*> waiting;
  const auto offer = [&](const Value* value) {
    if (!names_[value->id()].empty()) return;
    if (!value->name.empty() && unique_.claim(value->name)) {
      names_[value->id()] = value->name;
    } else if (!may_stay_unnamed(*value)) {
      waiting.push_back(value);
    }
  };
  for (const Value* input : graph_.inputs()) offer(input);
  for (const GraphOutput& output : graph_.outputs()) offer(output.value);
  for (const Value* constant : constants_) offer(constant);
  for (const Node* node : nodes_) {
    for (const Value* result : results(*node)) offer(result);
  }
  for (const Value* value : waiting) {
    if (names_[value->id()].empty()) names_[value->id()] = unique_.invent(base_name(*value));
  }
}

}  // namespace rw::io
