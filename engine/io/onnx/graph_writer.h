#pragma once

// The graph part of ONNX export.

#include <set>
#include <string>
#include <vector>

#include "engine/io/shared/layout.h"

namespace onnx {
class AttributeProto;
class FunctionProto;
class GraphProto;
class NodeProto;
}  // namespace onnx

namespace rw::io {

/// Writes graphs as ONNX messages, each node in the form that it has.
class GraphWriter {
 public:
  /// For `large`, see `write_tensor`.
  explicit GraphWriter(std::vector<Tensor>* large) : large_(large) {}

  void write(const Layout& layout, onnx::GraphProto& proto);
  /// Only its inputs, outputs and nodes.
  void write(const Layout& layout, onnx::FunctionProto& proto);
  /// A serialised NodeProto with the node's op and attributes, whose inputs show which are present.
  std::string node_without_values(const Node& node);

  /// Of the nodes written so far.
  std::set<std::string>& domains() { return domains_; }

 private:
  void write_op(const Node& node, onnx::NodeProto& proto);
  void write_node(const Layout& layout, const Node& node, onnx::NodeProto& proto);
  void write_attribute(const Attribute& value, onnx::AttributeProto& proto);
  void write_initializer(const Layout& layout, const Value& value, onnx::GraphProto& proto);

  std::vector<Tensor>* large_;
  std::set<std::string> domains_;
};

}  // namespace rw::io
