#include "engine/io/onnx/graph_writer.h"

#include <onnx/onnx_pb.h>

#include "engine/base/error.h"
#include "engine/io/onnx/assumption_notes.h"
#include "engine/io/onnx/node_notes.h"
#include "engine/io/onnx/proto_values.h"
#include "engine/io/onnx/wire.h"
#include "engine/ops/input_dims.h"

namespace rw::io {
namespace {

void merge_carried(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (!bytes.empty() && !message.MergeFromString(std::string(bytes))) {
    fail("the carried fields of an {} are damaged", std::string(message.GetTypeName()));
  }
}

/// What the file said, completed by what inference knows. A subgraph's inferred shapes may hold
/// for one iteration only, so they are left out.
Type saved_type(const Type& declared, const Value& value, bool with_shape) {
  Type type = declared;
  if (type.dtype == DType::Undefined) type.dtype = value.type.dtype;
  if (!type.shape && with_shape) type.shape = value.type.shape;
  return type;
}

onnx::AttributeProto& attribute_named(onnx::NodeProto& node, const std::string& name) {
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.name() == name) return attribute;
  }
  node.add_attribute()->set_name(name);
  return *node.mutable_attribute()->rbegin();
}

}  // namespace

void GraphWriter::write(const Layout& layout, onnx::GraphProto& proto) {
  const Graph& graph = layout.graph();
  merge_carried(graph.extra, proto);
  if (!layout.is_outermost()) merge_carried(subgraph_assumption_fields(graph), proto);
  proto.set_name(graph.name.empty() ? "graph" : graph.name);
  const auto describe = [&](const Value* value, const Type& type, std::string_view extra,
                            onnx::ValueInfoProto& info) {
    write_value_info(type, extra, info);
    info.set_name(std::string(layout.name(value)));
  };
  for (const Value* input : graph.inputs()) {
    describe(input, saved_type(declared_type(*input), *input, false), input->extra,
             *proto.add_input());
    if (input->tensor) write_initializer(layout, *input, proto);
  }
  for (const Value* constant : layout.constants()) {
    write_initializer(layout, *constant, proto);
    bool noted = false;
    wire::for_each_field(constant->extra, [&](const wire::Field& field) {
      noted |= field.number != kInitializerField;
    });
    if (noted) describe(constant, constant->type, constant->extra, *proto.add_value_info());
  }
  // ONNX Runtime refuses two nodes of one name.
  UniqueNames node_names;
  std::vector<int> repeated;
  for (const Node* node : layout.nodes()) {
    if (!node->name.empty() && !node_names.claim(node->name)) repeated.push_back(proto.node_size());
    write_node(layout, *node, *proto.add_node());
    for (const Value* result : layout.results(*node)) {
      if (result->is_output() || layout.name(result).empty()) continue;
      if (!result->declared && result->extra.empty()) continue;
      describe(result, result->declared ? *result->declared : Type(), result->extra,
               *proto.add_value_info());
    }
  }
  for (const int index : repeated) {
    proto.mutable_node(index)->set_name(std::string(node_names.invent(proto.node(index).name())));
  }
  for (const auto& [value, declared, extra] : graph.outputs()) {
    describe(value, saved_type(declared, *value, layout.is_outermost()), extra,
             *proto.add_output());
  }
}

void GraphWriter::write(const Layout& layout, onnx::FunctionProto& proto) {
  for (const Value* input : layout.graph().inputs())
    proto.add_input(std::string(layout.name(input)));
  for (const Value* constant : layout.constants()) {
    onnx::NodeProto& node = *proto.add_node();
    node.set_op_type("Constant");
    node.add_output(std::string(layout.name(constant)));
    write_attribute(constant->tensor, attribute_named(node, "value"));
  }
  for (const Node* node : layout.nodes()) write_node(layout, *node, *proto.add_node());
  for (const GraphOutput& output : layout.graph().outputs()) {
    proto.add_output(std::string(layout.name(output.value)));
  }
}

std::string GraphWriter::node_without_values(const Node& node) {
  onnx::NodeProto proto;
  write_op(node, proto);
  for (const Value* input : node.inputs()) proto.add_input(input ? "x" : "");
  for (const auto& [name, value] : node.attributes) {
    if (kind_of(value) == AttributeKind::Graph) {
      fail("{} has both a subgraph and a body, which ONNX cannot hold", describe(node));
    }
    write_attribute(value, attribute_named(proto, name));
  }
  return proto.SerializeAsString();
}

void GraphWriter::write_op(const Node& node, onnx::NodeProto& proto) {
  const std::string& op = node.op.str();
  // A carried op type has dots of its own.
  const bool carried = proto.has_op_type() && ("." + op).ends_with("." + proto.op_type());
  const size_t start = carried ? op.size() - proto.op_type().size() : op.rfind('.') + 1;
  const std::string domain = start == 0 ? "ai.onnx" : op.substr(0, start - 1);
  proto.set_op_type(op.substr(start));
  if (domain != "ai.onnx") proto.set_domain(domain);
  domains_.insert(domain);
}

void GraphWriter::write_node(const Layout& layout, const Node& node, onnx::NodeProto& proto) {
  merge_carried(carried_fields(node), proto);
  write_op(node, proto);
  if (!node.name.empty()) proto.set_name(node.name);
  for (const Value* input : node.inputs()) proto.add_input(std::string(layout.name(input)));
  // A Loop lists its trip count and its condition even when they are absent.
  while (node.op == "Loop" && proto.input_size() < 2) proto.add_input("");
  for (const Value* result : layout.results(node))
    proto.add_output(std::string(layout.name(result)));
  for (const auto& [name, value] : node.attributes) {
    const auto* subgraph = std::get_if<Subgraph>(&value);
    if (!subgraph) {
      write_attribute(value, attribute_named(proto, name));
    } else if (!name.ends_with(']')) {
      onnx::AttributeProto& attribute = attribute_named(proto, name);
      attribute.set_type(onnx::AttributeProto::GRAPH);
      write(Layout(layout, node, **subgraph), *attribute.mutable_g());
    } else if (name.ends_with("[0]")) {  // the first of a list of graphs
      const std::string list = name.substr(0, name.size() - 3);
      onnx::AttributeProto& attribute = attribute_named(proto, list);
      attribute.set_type(onnx::AttributeProto::GRAPHS);
      while ((subgraph = node.attributes.get_if<Subgraph>(
                  fmt::format("{}[{}]", list, attribute.graphs_size())))) {
        write(Layout(layout, node, **subgraph), *attribute.add_graphs());
      }
    }
  }
  // A carried note may belong to an attribute that is gone.
  auto& attributes = *proto.mutable_attribute();
  for (auto attribute = attributes.begin(); attribute != attributes.end();) {
    const bool stray = !attribute->has_type() && !node.attributes.find(attribute->name());
    attribute = stray ? attributes.erase(attribute) : attribute + 1;
  }
}

void GraphWriter::write_attribute(const Attribute& value, onnx::AttributeProto& proto) {
  using Proto = onnx::AttributeProto;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    proto.set_type(Proto::INT);
    proto.set_i(*integer);
  } else if (const auto* number = std::get_if<float>(&value)) {
    proto.set_type(Proto::FLOAT);
    proto.set_f(*number);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    proto.set_type(Proto::STRING);
    proto.set_s(*text);
  } else if (const auto* integers = std::get_if<Ints>(&value)) {
    proto.set_type(Proto::INTS);
    proto.mutable_ints()->Add(integers->begin(), integers->end());
  } else if (const auto* numbers = std::get_if<Floats>(&value)) {
    proto.set_type(Proto::FLOATS);
    proto.mutable_floats()->Add(numbers->begin(), numbers->end());
  } else if (const auto* texts = std::get_if<Strings>(&value)) {
    proto.set_type(Proto::STRINGS);
    for (const std::string& item : *texts) proto.add_strings(item);
  } else if (const auto* tensor = std::get_if<Tensor>(&value)) {
    proto.set_type(Proto::TENSOR);
    write_tensor(*tensor, *proto.mutable_t(), large_);
  } else {
    const std::string name = proto.name();
    merge_carried(std::get<OpaqueAttribute>(value).bytes, proto);
    proto.set_name(name);
  }
}

void GraphWriter::write_initializer(const Layout& layout, const Value& value,
                                    onnx::GraphProto& proto) {
  onnx::TensorProto& tensor = *proto.add_initializer();
  merge_carried(wire::payload(value.extra, kInitializerField), tensor);
  tensor.set_name(std::string(layout.name(&value)));
  write_tensor(value.tensor, tensor, large_);
}

}  // namespace rw::io
