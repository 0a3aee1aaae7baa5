#include "engine/graph/graph.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw {

std::vector<Graph*> Node::subgraphs() const {
  std::vector<Graph*> graphs;
  for (const auto& [key, value] : attributes) {
    if (const auto* graph = std::get_if<Subgraph>(&value)) graphs.push_back(graph->get());
  }
  return graphs;
}

Value& Graph::add_value(Value::Kind kind, std::string value_name) {
  Value& value = values_.emplace_back();
  value.id_ = value_id_limit() - 1;
  value.kind_ = kind;
  value.name = std::move(value_name);
  return value;
}

Value* Graph::add_input(std::string input_name, Type type) {
  Value& value = add_value(Value::Kind::Input, std::move(input_name));
  value.type = std::move(type);
  return inputs_.emplace_back(&value);
}

Value* Graph::add_constant(Tensor tensor, std::string constant_name) {
  Value& value = add_value(Value::Kind::Constant, std::move(constant_name));
  value.type = type_of(tensor);
  const DType dtype = tensor.dtype();
  const bool fits_a_dim = (is_integer(dtype) && dtype != DType::U64) || dtype == DType::Bool;
  if (fits_a_dim && tensor.count() <= kMaxKnownElements) {
    const std::vector<int64_t> integers = tensor.integers();
    value.elements.emplace(integers.begin(), integers.end());
  }
  value.tensor = std::move(tensor);
  value.is_constant = true;
  return &value;
}

Value* Graph::add_capture(int index, std::string capture_name) {
  Value& value = add_value(Value::Kind::Capture, std::move(capture_name));
  value.index_ = index;
  return captures_.emplace_back(&value);
}

Node* Graph::add_node(OpName op, std::span<Value* const> inputs, Attributes attributes,
                      size_t output_count) {
  Node& node = nodes_.emplace_back(op);
  node.id_ = node.position = node_id_limit() - 1;
  node.attributes = std::move(attributes);
  set_inputs(node, inputs);
  for (size_t index = 0; index < output_count; ++index) {
    Value& value = add_value(Value::Kind::Result, "");
    value.producer_ = &node;
    value.index_ = static_cast<int>(index);
    node.outputs_.push_back(&value);
  }
  ++live_nodes_;
  return &node;
}

void Graph::add_output(Value* value, Type declared, std::string output_extra) {
  outputs_.push_back({value, std::move(declared), std::move(output_extra)});
  ++value->output_count_;
}

void Graph::link(Node& node, size_t slot) {
  Value* value = node.operands_[slot];
  if (!value) return;
  node.use_places_[slot] = static_cast<uint32_t>(value->uses_.size());
  value->uses_.push_back({&node, static_cast<uint32_t>(slot)});
}

void Graph::unlink(Node& node, size_t slot) {
  Value* value = node.operands_[slot];
  if (!value) return;
  const Use last = value->uses_.back();
  const uint32_t place = node.use_places_[slot];
  value->uses_[place] = last;
  last.node->use_places_[last.slot] = place;
  value->uses_.pop_back();
}

void Graph::set_operands(Node& node, std::span<Value* const> inputs,
                         std::span<Value* const> captures) {
  // Either may be the node's own.
  absl::InlinedVector<Value*, 8> operands(inputs.begin(), inputs.end());
  operands.insert(operands.end(), captures.begin(), captures.end());
  for (size_t slot = node.operands_.size(); slot-- > 0;) unlink(node, slot);
  node.operands_.clear();
  node.use_places_.clear();
  node.input_count_ = static_cast<uint32_t>(inputs.size());
  for (Value* operand : operands) {
    node.operands_.push_back(operand);
    node.use_places_.push_back(0);
    link(node, node.operands_.size() - 1);
  }
}

void Graph::set_inputs(Node& node, std::span<Value* const> inputs) {
  while (!inputs.empty() && !inputs.back()) inputs = inputs.first(inputs.size() - 1);
  set_operands(node, inputs, node.captures());
}

void Graph::set_captures(Node& node, std::span<Value* const> captures) {
  set_operands(node, node.inputs(), captures);
}

void Graph::set_operand(Node& node, size_t slot, Value* value) {
  unlink(node, slot);
  node.operands_[slot] = value;
  link(node, slot);
}

void Graph::set_output(size_t index, Value* value) {
  --outputs_[index].value->output_count_;
  outputs_[index].value = value;
  ++value->output_count_;
}

void Graph::redirect_uses(Value& from, Value& to) {
  while (&from != &to && !from.uses_.empty()) {
    const Use use = from.uses_.back();
    set_operand(*use.node, use.slot, &to);
  }
}

void Graph::remove_node(Node& node) {
  if (node.removed_) return;
  set_operands(node, {}, {});
  node.removed_ = true;
  --live_nodes_;
}

void Graph::truncate(uint32_t node_limit, uint32_t value_limit) {
  for (; nodes_.size() > node_limit; nodes_.pop_back()) remove_node(nodes_.back());
  while (values_.size() > value_limit) values_.pop_back();
}

std::vector<Value*> Graph::constants() const {
  std::vector<Value*> found;
  for (uint32_t id = 0; id < value_id_limit(); ++id) {
    if (values_[id].kind_ == Value::Kind::Constant) found.push_back(&values_[id]);
  }
  return found;
}

std::vector<Node*> Graph::sorted_nodes() const {
  std::vector<std::pair<uint32_t, uint32_t>> by_position;
  by_position.reserve(live_nodes_);
  for (uint32_t id = 0; id < node_id_limit(); ++id) {
    if (!nodes_[id].removed_) by_position.emplace_back(nodes_[id].position, id);
  }
  if (!std::ranges::is_sorted(by_position)) std::ranges::stable_sort(by_position);

  enum class Visit : uint8_t { Never, Open, Done };
  std::vector<Visit> visits(nodes_.size(), Visit::Never);
  std::vector<std::pair<Node*, size_t>> path;
  std::vector<Node*> sorted;
  sorted.reserve(live_nodes_);
  const auto enter = [&](Node* node) {
    if (!node || visits[node->id_] == Visit::Done) return;
    if (visits[node->id_] == Visit::Open) fail("the graph has a cycle through {}", describe(*node));
    visits[node->id_] = Visit::Open;
    path.emplace_back(node, 0);
  };
  for (const auto& [position, id] : by_position) {
    for (enter(&node_at(id)); !path.empty();) {
      auto& [node, slot] = path.back();
      if (slot == node->operands_.size()) {
        visits[node->id_] = Visit::Done;
        sorted.push_back(node);
        path.pop_back();
      } else if (const Value* operand = node->operands_[slot++]) {
        enter(operand->producer_);
      }
    }
  }
  return sorted;
}

Graph Graph::clone() const {
  Graph copy;
  copy.name = name;
  copy.extra = extra;
  copy.assumptions = assumptions;
  std::vector<Value*> copies(values_.size());
  const auto adopt = [&](const Value& from, Value* to) {
    copy_facts(from, *to);
    to->tensor = from.tensor;
    to->name = from.name;
    to->declared = from.declared;
    to->extra = from.extra;
    copies[from.id_] = to;
  };
  const auto copies_of = [&](std::span<Value* const> values) {
    std::vector<Value*> mapped;
    for (const Value* value : values) mapped.push_back(value ? copies[value->id_] : nullptr);
    return mapped;
  };
  for (const Value* input : inputs_) adopt(*input, copy.add_input("", {}));
  for (const Value* capture : captures_) adopt(*capture, copy.add_capture(capture->index_));
  for (const Value* constant : constants()) adopt(*constant, copy.add_constant(constant->tensor));
  for (const Node* node : sorted_nodes()) {
    Node& duplicate = *copy.add_node(node->op, copies_of(node->inputs()),
                                     clone_attributes(node->attributes), node->outputs_.size());
    if (!node->captures().empty()) copy.set_captures(duplicate, copies_of(node->captures()));
    duplicate.name = node->name;
    duplicate.notes = node->notes;
    duplicate.extra = node->extra;
    for (const Value* result : node->outputs_) adopt(*result, duplicate.output(result->index_));
  }
  for (const GraphOutput& output : outputs_) {
    copy.add_output(copies[output.value->id_], output.declared, output.extra);
  }
  return copy;
}

Type output_type(const GraphOutput& output) {
  const Type& inferred = output.value->type;
  return {inferred.dtype == DType::Undefined ? output.declared.dtype : inferred.dtype,
          inferred.shape ? inferred.shape : output.declared.shape};
}

bool has_known_shape(const Value& value) {
  return value.type.shape && std::ranges::none_of(*value.type.shape, &Dim::is_opaque);
}

void copy_facts(const Value& from, Value& to) {
  to.type = from.type;
  to.elements = from.elements;
  to.is_constant = from.is_constant;
  to.tensor = from.is_constant ? from.tensor : Tensor();
}

Attributes clone_attributes(const Attributes& attributes) {
  Attributes copy = attributes;
  for (const auto& [key, value] : attributes) {
    if (const auto* graph = std::get_if<Subgraph>(&value)) {
      copy.set(key, std::make_shared<Graph>((*graph)->clone()));
    }
  }
  return copy;
}

void inherit_identity(Node& node, const Node& origin) {
  if (!node.notes) node.notes = origin.notes;
  if (!node.name.empty() || origin.name.empty()) return;
  node.name.append(origin.name, 0, origin.name.rfind('~')).append("~").append(node.op.str());
}

std::string describe(const Node& node) {
  const std::string& label = node.name.empty() && node.output() ? node.output()->name : node.name;
  return printable(node.op.str()) + (label.empty() ? "" : " '" + printable(label) + "'");
}

}  // namespace rw
