#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/ops/infer.h"

namespace rw {

inline Dim named(const char* name) { return Dim::symbol(name); }

/// Builds a graph, and infers each node as it is added.
struct Sketch {
  Model model{.ops = standard_ops()};
  Graph& graph = model.graph;

  Value* input(Shape shape, DType dtype = DType::F32) {
    return graph.add_input("", {dtype, std::move(shape)});
  }
  Value* list(const Ints& items) { return graph.add_constant(Tensor::list(items)); }
  Value* scalar(double number, DType dtype = DType::I64) {
    return graph.add_constant(Tensor::scalar(dtype, number));
  }
  Value* floats(const std::vector<double>& items) {
    return graph.add_constant(Tensor::from_numbers(DType::F32, {std::ssize(items)}, items));
  }
  Node* node(OpName op, const std::vector<Value*>& inputs, Attributes attributes, size_t results) {
    Node* added = graph.add_node(op, inputs, std::move(attributes), results);
    infer_node(model.ops, *added);
    return added;
  }
  Value* operator()(OpName op, const std::vector<Value*>& inputs, Attributes attributes = {}) {
    return node(op, inputs, std::move(attributes), 1)->output();
  }
  /// The size of an axis, as a list of one.
  Value* size(Value* x, int64_t axis) {
    return (*this)("Gather", {(*this)("Shape", {x}), list({axis})});
  }
  Value* concat(const std::vector<Value*>& parts, int64_t axis = 0) {
    return (*this)("Concat", parts, {{"axis", axis}});
  }
  /// What inference says is wrong with the node, or "".
  std::string error(OpName op, const std::vector<Value*>& inputs, Attributes attributes = {},
                    size_t results = 1) {
    try {
      node(op, inputs, std::move(attributes), results);
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }
};

inline std::string spelled(const Shape& dims) {
  return "[" + join(dims, ", ", [](Dim dim) { return dim.is_opaque() ? "?" : to_string(dim); }) +
         "]";
}

/// "f32[batch, ?]", with each opaque dim as a bare '?'.
inline std::string type_text(const Value* value) {
  const Type& type = value->type;
  return std::string(dtype_name(type.dtype)) + (type.shape ? spelled(*type.shape) : "[...]");
}

inline std::string elements_text(const Value* value) {
  return value->elements ? spelled(*value->elements) : "untracked";
}

}  // namespace rw
