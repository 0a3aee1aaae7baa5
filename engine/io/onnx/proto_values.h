#pragma once

// The value part of ONNX import and export.

#include <string>

#include "engine/graph/graph.h"
#include "engine/io/files/weight_files.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
class ValueInfoProto;
}  // namespace onnx

/// ONNX's tensors and types, to ours and back.
namespace rw::io {

/// A value's `extra` is a ValueInfoProto. Its initializer's carried fields lie in this one of ours.
constexpr int kInitializerField = 100000;

/// Where the data of a model's tensors can lie.
struct TensorStores {
  MappedFile model;
  WeightSources external;
};

Tensor read_tensor(const onnx::TensorProto& proto, TensorStores& stores);
/// As a dense tensor.
Tensor read_tensor(const onnx::SparseTensorProto& proto, TensorStores& stores);
/// The part of a value's `extra` that comes from its initializer.
std::string initializer_extra(const onnx::TensorProto& proto);

/// A large tensor is appended to `large`, and only its index is written; see splice.h.
/// Without `large`, all data is written.
void write_tensor(const Tensor& tensor, onnx::TensorProto& proto, std::vector<Tensor>* large);

struct ValueInfo {
  Type type;
  std::string extra;
};

/// Each dim without a name is a symbol of its own if `is_model_input`, and else unknown.
ValueInfo read_value_info(const onnx::ValueInfoProto& proto, bool is_model_input);
void write_value_info(const Type& type, std::string_view extra, onnx::ValueInfoProto& proto);

}  // namespace rw::io
