// Reads an ONNX model.

#include <onnx/onnx_pb.h>

#include <unordered_set>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/onnx/assumption_notes.h"
#include "engine/io/onnx/functions.h"
#include "engine/io/onnx/node_notes.h"
#include "engine/io/onnx/proto_values.h"
#include "engine/io/onnx/splice.h"
#include "engine/io/onnx/wire.h"
#include "engine/io/shared/formats.h"
#include "engine/io/shared/saved_bodies.h"
#include "engine/io/shared/scope.h"
#include "engine/lang/load/definitions.h"
#include "engine/passes/opsets/opset_history.h"
#include "engine/passes/opsets/upgrade.h"

namespace rw::io {
namespace {

/// The message without the fields whose numbers are given.
std::string fields_but(const std::string& message, std::initializer_list<int> numbers) {
  std::string rest;
  wire::for_each_field(message, [&](const wire::Field& field) {
    const bool blank = field.is_delimited && field.payload.empty();
    if (!blank && std::ranges::find(numbers, field.number) == numbers.end()) rest += field.whole;
  });
  return rest;
}

bool is_standard(const onnx::NodeProto& node) {
  return node.domain().empty() || node.domain() == "ai.onnx";
}

std::string label_of(const onnx::NodeProto& node) {
  const std::string& name =
      node.name().empty() && node.output_size() ? node.output(0) : node.name();
  return fmt::format("{} '{}'", printable(node.op_type()), printable(unmarked_name(name)));
}

/// Files from before attributes said their type show it by the field that they set.
onnx::AttributeProto::AttributeType attribute_type(const onnx::AttributeProto& proto) {
  using Proto = onnx::AttributeProto;
  if (proto.type() != Proto::UNDEFINED) return proto.type();
  if (proto.has_i()) return Proto::INT;
  if (proto.has_f()) return Proto::FLOAT;
  if (proto.has_s()) return Proto::STRING;
  if (proto.has_t()) return Proto::TENSOR;
  if (proto.has_g()) return Proto::GRAPH;
  if (proto.ints_size()) return Proto::INTS;
  if (proto.floats_size()) return Proto::FLOATS;
  return proto.strings_size() ? Proto::STRINGS : Proto::UNDEFINED;
}

/// ONNX lets tools leave notes under such names on any node. They have no meaning.
bool is_tool_note(const onnx::NodeProto& node, const onnx::AttributeProto& attribute) {
  return is_standard(node) && attribute.name().starts_with("__");
}

/// What the node has beyond what a Node holds.
std::string node_extra(const onnx::NodeProto& proto) {
  std::string extra = fields_but(proto.SerializeAsString(), {1, 2, 3, 4, 5, 7});
  // Such an op's full name does not show where its domain ends.
  if (proto.op_type().find('.') != std::string::npos) {
    extra += wire::delimited(onnx::NodeProto::kOpTypeFieldNumber, proto.op_type());
  }
  for (const onnx::AttributeProto& attribute : proto.attribute()) {
    if (is_tool_note(proto, attribute)) {
      extra +=
          wire::delimited(onnx::NodeProto::kAttributeFieldNumber, attribute.SerializeAsString());
      continue;
    }
    if (attribute.doc_string().empty()) continue;
    onnx::NodeProto note;
    note.add_attribute()->set_name(attribute.name());
    note.mutable_attribute(0)->set_doc_string(attribute.doc_string());
    extra += note.SerializeAsString();
  }
  return extra;
}

class OnnxReader {
 public:
  OnnxReader(const MappedFile& file, const std::filesystem::path& path)
      : stores_{file, WeightSources(path)} {}

  Model read() {
    if (!proto_.ParseFromString(skim_model(stores_.model.bytes()))) {
      fail("this is not ONNX, or it is damaged or cut short");
    }
    if (!proto_.has_graph()) fail("this is no ONNX model, as it has no graph");
    model_.ops = lang::shipped_ops();
    read_opsets();
    for (const auto& entry : proto_.metadata_props()) read_metadata(entry.key(), entry.value());
    for (const auto& [function, node] : inline_functions(proto_)) {
      if (!exported_[function].ParseFromString(node)) fail("the metadata of a function is damaged");
    }
    Scope scope(model_.graph);
    read_graph(*proto_.mutable_graph(), scope);
    take_assumption_notes(model_.metadata, model_.graph);
    proto_.clear_graph();
    proto_.clear_functions();
    model_.extra = fields_but(proto_.SerializeAsString(), {8, 14});
    passes::upgrade_and_infer(model_, standard_nodes_);
    return std::move(model_);
  }

 private:
  void read_opsets() {
    auto& opsets = model_.opsets;
    opsets.clear();
    const auto add = [&](const auto& imports) {
      for (const onnx::OperatorSetIdProto& import : imports) {
        opsets.try_emplace(import.domain().empty() ? "ai.onnx" : import.domain(), import.version());
      }
    };
    add(proto_.opset_import());
    for (const auto& function : proto_.functions()) add(function.opset_import());
    // Export gives version 1 to any domain that is still in use.
    for (const auto& function : proto_.functions()) {
      const auto found = opsets.find(function.domain());
      if (found != opsets.end() && found->second == 1) opsets.erase(found);
    }
    opsets.try_emplace("ai.onnx", passes::opset_for(proto_.ir_version()));
    if (opsets["ai.onnx"] < 1) fail("there is no opset {}", opsets["ai.onnx"]);
  }

  void read_metadata(const std::string& key, const std::string& value) {
    if (key.starts_with(kBodyKey)) {
      restore_body(model_.ops, key.substr(kBodyKey.size()), value);
    } else if (!key.starts_with(kCallKey)) {
      model_.metadata.emplace_back(key, value);
    }
  }

  void read_graph(onnx::GraphProto& proto, Scope& scope) {
    Graph& graph = scope.graph();
    scope.reserve(proto.node_size() + proto.initializer_size());
    read_inputs_and_initializers(proto, scope);
    std::vector<Node*> nodes;
    for (const onnx::NodeProto& node : proto.node()) nodes.push_back(declare_node(node, scope));
    for (int i = 0; i < proto.node_size(); ++i) {
      if (nodes[i]) connect_node(*proto.mutable_node(i), *nodes[i], scope);
    }
    for (const onnx::ValueInfoProto& info : proto.value_info()) {
      Value* value = scope.find_local(info.name());
      if (!value || (!value->producer() && !value->is_constant)) continue;
      auto [type, extra] = read_value_info(info, false);
      if (value->producer()) value->declared = std::make_shared<Type>(std::move(type));
      value->extra += extra;
    }
    for (const onnx::ValueInfoProto& output : proto.output()) {
      Value* value = scope.find(output.name());
      if (!value) fail("nothing defines the output '{}'", printable(unmarked_name(output.name())));
      auto [type, extra] = read_value_info(output, false);
      if (value->producer() && type != Type()) value->declared = std::make_shared<Type>(type);
      graph.add_output(value, std::move(type), std::move(extra));
    }
    graph.name = proto.name();
    proto.clear_node();
    proto.clear_initializer();
    proto.clear_value_info();
    graph.extra = fields_but(proto.SerializeAsString(), {2, 11, 12, 15});
  }

  void read_inputs_and_initializers(const onnx::GraphProto& proto, Scope& scope) {
    // Before IR 4 every initializer had to be listed as an input, which did not make it one.
    std::unordered_set<std::string_view> only_listed;
    if (proto_.ir_version() < 4) {
      for (const auto& tensor : proto.initializer()) only_listed.insert(tensor.name());
    }
    for (const onnx::ValueInfoProto& input : proto.input()) {
      if (only_listed.contains(input.name())) continue;
      auto [type, extra] = read_value_info(input, scope.is_outermost());
      Value* value = scope.graph().add_input(std::string(unmarked_name(input.name())), type);
      if (!scope.is_outermost()) value->declared = std::make_shared<Type>(std::move(type));
      value->extra = std::move(extra);
      scope.define(input.name(), value);
    }
    for (const auto& dense : proto.initializer()) add_initializer(dense, dense, scope);
    for (const auto& sparse : proto.sparse_initializer())
      add_initializer(sparse, sparse.values(), scope);
  }

  template <class Proto>
  void add_initializer(const Proto& proto, const onnx::TensorProto& named, Scope& scope) {
    const std::string name(unmarked_name(named.name()));
    Tensor tensor;
    try {
      tensor = read_tensor(proto, stores_);
    } catch (const Error& problem) {
      fail("initializer '{}': {}", printable(name), problem.what());
    }
    Value* value = scope.find_local(named.name());
    if (value && !value->tensor) {
      set_default(*value, std::move(tensor));
    } else {
      value = scope.graph().add_constant(std::move(tensor), name);
      scope.define(named.name(), value);
    }
    value->extra += initializer_extra(named);
  }

  Tensor constant_tensor(const onnx::NodeProto& node) {
    if (node.attribute_size() != 1 || node.output_size() != 1 || node.input_size() != 0) {
      fail("expected one attribute, one output and no input");
    }
    const onnx::AttributeProto& value = node.attribute(0);
    const auto numbers = [](DType dtype, const auto* first, int64_t count) {
      const std::string_view bytes(reinterpret_cast<const char*>(first), count * sizeof *first);
      return tensor_from_bytes(dtype, {count}, bytes);
    };
    const std::string& name = value.name();
    if (name == "value") return read_tensor(value.t(), stores_);
    if (name == "sparse_value") return read_tensor(value.sparse_tensor(), stores_);
    if (name == "value_float") return Tensor::scalar(DType::F32, value.f());
    if (name == "value_int") return Tensor::list({value.i()}).reshaped({});
    if (name == "value_floats")
      return numbers(DType::F32, value.floats().data(), value.floats_size());
    if (name == "value_ints") return numbers(DType::I64, value.ints().data(), value.ints_size());
    if (name == "value_string") return string_tensor({}, std::vector<std::string_view>{value.s()});
    if (name != "value_strings") fail("there is no attribute '{}'", printable(name));
    const std::vector<std::string_view> texts(value.strings().begin(), value.strings().end());
    return string_tensor({std::ssize(texts)}, texts);
  }

  /// Defines the results, so that nodes may come in any order. Null for a Constant.
  Node* declare_node(const onnx::NodeProto& proto, Scope& scope) {
    Graph& graph = scope.graph();
    if (proto.op_type() == "Constant" && is_standard(proto)) {
      try {
        Value* constant = graph.add_constant(constant_tensor(proto));
        constant->name = unmarked_name(proto.output(0));
        scope.define(proto.output(0), constant);
      } catch (const Error& problem) {
        fail("{}: {}", label_of(proto), problem.what());
      }
      return nullptr;
    }
    if (proto.op_type().empty()) fail("node{} has no op", label_of(proto));
    if (proto.op_type().ends_with('.'))
      fail("{}: an op's name cannot end in a dot", label_of(proto));
    if (proto.output_size() == 0) fail("{} has no outputs", label_of(proto));
    const OpName op = qualified_name(proto.domain(), proto.op_type());
    int count = proto.output_size();
    if (const Schema* schema = model_.ops.find(op);
        schema && std::ranges::find(schema->outputs, Formal::Arity::Variadic, &Formal::arity) ==
                      schema->outputs.end()) {
      while (count > 1 && proto.output(count - 1).empty()) --count;
    }
    Node* node = graph.add_node(op, {}, {}, count);
    node->name = proto.name();
    for (Value* result : node->outputs()) {
      const std::string& name = proto.output(result->index());
      result->name = unmarked_name(name);
      if (!name.empty()) scope.define(name, result);
    }
    return node;
  }

  void connect_node(onnx::NodeProto& proto, Node& node, Scope& scope) {
    std::vector<Value*> inputs;
    for (const std::string& name : proto.input()) {
      inputs.push_back(name.empty() ? nullptr : scope.find(name));
      if (name.empty() || inputs.back()) continue;
      fail("{} reads '{}', which nothing defines", label_of(proto), printable(unmarked_name(name)));
    }
    const auto exported = exported_.find(node.op.str());
    if (exported != exported_.end()) {
      onnx::NodeProto original = exported->second;
      node.op = qualified_name(original.domain(), original.op_type());
      // A call passes only the inputs that are present.
      for (int slot = 0; slot < original.input_size() && slot <= std::ssize(inputs); ++slot) {
        if (original.input(slot).empty()) inputs.insert(inputs.begin() + slot, nullptr);
      }
      read_attributes(original, node, scope);
    } else {
      read_attributes(proto, node, scope);
      if (is_standard(proto)) standard_nodes_.push_back({&scope.graph(), &node});
    }
    scope.graph().set_inputs(node, inputs);
    set_carried_fields(node, node_extra(proto));
  }

  void read_attributes(onnx::NodeProto& proto, Node& node, Scope& scope) {
    std::vector<Value*> captures;
    const auto subgraph = [&](onnx::GraphProto& inner) {
      auto graph = std::make_shared<Graph>();
      Scope inner_scope(*graph, scope, captures);
      read_graph(inner, inner_scope);
      take_subgraph_assumptions(*graph);
      inner.Clear();
      return graph;
    };
    for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
      const std::string& name = attribute.name();
      if (is_tool_note(proto, attribute)) continue;
      try {
        if (node.attributes.find(name)) fail("it is given twice");
        for (int i = 0; i < attribute.graphs_size(); ++i) {
          node.attributes.set(fmt::format("{}[{}]", name, i),
                              subgraph(*attribute.mutable_graphs(i)));
        }
        if (attribute.graphs_size() > 0) continue;
        const bool is_graph = attribute_type(attribute) == onnx::AttributeProto::GRAPH;
        node.attributes.set(name, is_graph ? subgraph(*attribute.mutable_g()) : plain(attribute));
      } catch (const Error& problem) {
        fail("{}, attribute '{}': {}", label_of(proto), printable(name), problem.what());
      }
    }
    if (!captures.empty()) scope.graph().set_captures(node, captures);
  }

  Attribute plain(const onnx::AttributeProto& proto) {
    using Proto = onnx::AttributeProto;
    switch (attribute_type(proto)) {
      case Proto::INT: return proto.i();
      case Proto::FLOAT: return proto.f();
      case Proto::STRING: return proto.s();
      case Proto::INTS: return Ints(proto.ints().begin(), proto.ints().end());
      case Proto::FLOATS: return Floats(proto.floats().begin(), proto.floats().end());
      case Proto::STRINGS: return Strings(proto.strings().begin(), proto.strings().end());
      case Proto::TENSOR: return read_tensor(proto.t(), stores_);
      default: return OpaqueAttribute{proto.SerializeAsString()};
    }
  }

  TensorStores stores_;
  google::protobuf::Arena arena_;
  onnx::ModelProto& proto_ = *google::protobuf::Arena::CreateMessage<onnx::ModelProto>(&arena_);
  Model model_;
  /// By the name of a function that we exported, the node that it stands for.
  std::map<std::string, onnx::NodeProto> exported_;
  std::vector<passes::PlacedNode> standard_nodes_;
};

}  // namespace

Model read_onnx(const MappedFile& file, const std::filesystem::path& path) {
  return OnnxReader(file, path).read();
}

}  // namespace rw::io
