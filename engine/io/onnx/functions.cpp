#include "engine/io/onnx/functions.h"

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/onnx/wire.h"
#include "engine/io/shared/base64.h"

namespace rw::io {
namespace {

using onnx::AttributeProto;
using onnx::FunctionProto;
using onnx::GraphProto;
using onnx::NodeProto;
using NodeList = google::protobuf::RepeatedPtrField<NodeProto>;

// Newer than the oldest schema that we build with.
constexpr int kNodeOverloadField = 8, kFunctionOverloadField = 13, kAttributeDefaultsField = 11;
constexpr char kNameMark = '\0';

std::string function_hash(const FunctionProto& function) {
  return fmt::format("{:016x} ", stable_hash(function.SerializeAsString()));
}

template <class Attribute, class Visit>
void for_each_graph(Attribute& attribute, Visit visit) {
  if (attribute.has_g()) visit(*attribute.mutable_g());
  for (GraphProto& graph : *attribute.mutable_graphs()) visit(graph);
}

struct LocalFunction {
  const FunctionProto* proto = nullptr;
  std::vector<AttributeProto> defaults;
};

/// Moves a copy of a function's nodes into the scope of one call.
class CallSite {
 public:
  CallSite(const NodeProto& call, const LocalFunction& function, int64_t number, size_t& budget)
      : call_(call), function_(function), budget_(budget) {
    const FunctionProto& proto = *function.proto;
    if (call.input_size() > proto.input_size() || call.output_size() > proto.output_size()) {
      fail("a call of function '{}' has more inputs or outputs than that", printable(proto.name()));
    }
    label_ = (call.name().empty() ? proto.name() : call.name()) + "/";
    prefix_ = kNameMark + std::to_string(number) + kNameMark + label_;
    for (int i = 0; i < proto.input_size(); ++i) {
      actuals_[proto.input(i)] = i < call.input_size() ? call.input(i) : "";
    }
  }

  NodeList nodes() {
    const FunctionProto& proto = *function_.proto;
    NodeList copies = proto.node();
    std::vector<int> passed_on;  // outputs that no node of their own computes
    for (int i = 0; i < call_.output_size(); ++i) {
      if (call_.output(i).empty()) continue;
      if (!actuals_.emplace(proto.output(i), call_.output(i)).second) passed_on.push_back(i);
    }
    for (NodeProto& node : copies) adapt(node);
    for (const int i : passed_on) {
      NodeProto& identity = *copies.Add();
      identity.set_op_type("Identity");
      identity.add_input(actuals_[proto.output(i)]);
      identity.add_output(call_.output(i));
    }
    return copies;
  }

  void spend(size_t bytes) {
    if (bytes > budget_) {
      fail("inlining function '{}' passes the limit of {} MiB of nodes",
           printable(function_.proto->name()), kMaxInlinedBytes >> 20);
    }
    budget_ -= bytes;
  }

 private:
  void rename(std::string& name) {
    if (name.empty()) return;
    const auto actual = actuals_.find(name);
    name = actual != actuals_.end() ? actual->second : prefix_ + name;
    spend(name.size());
  }

  const AttributeProto* argument(const std::string& name) const {
    for (const AttributeProto& given : call_.attribute()) {
      if (given.name() == name) return &given;
    }
    for (const AttributeProto& fallback : function_.defaults) {
      if (fallback.name() == name) return &fallback;
    }
    return nullptr;
  }

  void adapt(NodeProto& node) {
    spend(sizeof node + label_.size());
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
    if (!node.name().empty()) node.set_name(label_ + node.name());
    auto& attributes = *node.mutable_attribute();
    for (auto attribute = attributes.begin(); attribute != attributes.end();) {
      if (attribute->ref_attr_name().empty()) {
        for_each_graph(*attribute, [&](GraphProto& graph) { adapt(graph); });
      } else if (const AttributeProto* given = argument(attribute->ref_attr_name())) {
        spend(given->ByteSizeLong());
        const std::string name = attribute->name();
        *attribute = *given;
        attribute->set_name(name);
      } else {
        attribute = attributes.erase(attribute);
        continue;
      }
      ++attribute;
    }
  }

  void adapt(GraphProto& graph) {
    for (auto* list : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
      for (auto& info : *list) rename(*info.mutable_name());
    }
    for (auto& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name());
    for (auto& sparse : *graph.mutable_sparse_initializer()) {
      rename(*sparse.mutable_values()->mutable_name());
    }
    for (NodeProto& node : *graph.mutable_node()) adapt(node);
  }

  const NodeProto& call_;
  const LocalFunction& function_;
  size_t& budget_;
  std::string label_, prefix_;
  std::map<std::string, std::string> actuals_;
};

class Inliner {
 public:
  void add(const FunctionProto& proto) {
    const std::string bytes = proto.SerializeAsString();
    const std::string overload(wire::payload(bytes, kFunctionOverloadField));
    LocalFunction& function = functions_[qualified_name(proto.domain(), proto.name())][overload];
    if (function.proto) fail("function '{}' is defined twice", printable(proto.name()));
    function.proto = &proto;
    for (const std::string_view fallback : wire::payloads(bytes, kAttributeDefaultsField)) {
      if (!function.defaults.emplace_back().ParseFromString(std::string(fallback))) {
        fail("function '{}' has a damaged attribute", printable(proto.name()));
      }
    }
  }

  void inline_in(GraphProto& graph, int depth) {
    NodeList nodes;
    nodes.Swap(graph.mutable_node());
    append(nodes, graph, depth);
  }

 private:
  const LocalFunction* callee(const NodeProto& node) const {
    const auto overloads = functions_.find(qualified_name(node.domain(), node.op_type()));
    if (overloads == functions_.end()) return nullptr;
    const std::string overload(wire::payload(node.SerializeAsString(), kNodeOverloadField));
    const auto found = overloads->second.find(overload);
    return found == overloads->second.end() ? nullptr : &found->second;
  }

  void append(NodeList& nodes, GraphProto& graph, int depth) {
    if (depth > kMaxFunctionDepth) {
      fail("functions call themselves, or nest deeper than the limit of {}", kMaxFunctionDepth);
    }
    for (NodeProto& node : nodes) {
      if (const LocalFunction* function = callee(node)) {
        CallSite site(node, *function, calls_++, budget_);
        site.spend(function->proto->ByteSizeLong());
        NodeList body = site.nodes();
        append(body, graph, depth + 1);
        continue;
      }
      for (AttributeProto& attribute : *node.mutable_attribute()) {
        for_each_graph(attribute, [&](GraphProto& inner) { inline_in(inner, depth + 1); });
      }
      graph.add_node()->Swap(&node);
    }
  }

  std::map<std::string, std::map<std::string, LocalFunction>> functions_;
  int64_t calls_ = 0;
  size_t budget_ = kMaxInlinedBytes;
};

}  // namespace

std::string qualified_name(const std::string& domain, const std::string& name) {
  return domain.empty() || domain == "ai.onnx" ? name : domain + "." + name;
}

std::string call_record(const FunctionProto& function, std::string_view node) {
  return function_hash(function) + to_base64(node);
}

std::map<std::string, std::string> inline_functions(onnx::ModelProto& model) {
  std::map<std::string, std::string> records, ours;
  for (const auto& entry : model.metadata_props()) {
    if (entry.key().starts_with(kCallKey))
      records[entry.key().substr(kCallKey.size())] = entry.value();
  }
  // One edited function may change the meaning of those that call it.
  for (const FunctionProto& function : model.functions()) {
    const auto record = records.find(qualified_name(function.domain(), function.name()));
    if (record == records.end()) continue;
    const std::string hash = function_hash(function);
    if (!record->second.starts_with(hash)) {
      ours.clear();
      break;
    }
    ours[record->first] = from_base64(std::string_view(record->second).substr(hash.size()));
  }
  Inliner inliner;
  bool any = false;
  for (const FunctionProto& function : model.functions()) {
    if (ours.contains(qualified_name(function.domain(), function.name()))) continue;
    inliner.add(function);
    any = true;
  }
  if (any) inliner.inline_in(*model.mutable_graph(), 0);
  return ours;
}

std::string_view unmarked_name(std::string_view name) {
  return name.starts_with(kNameMark) ? name.substr(name.rfind(kNameMark) + 1) : name;
}

}  // namespace rw::io
