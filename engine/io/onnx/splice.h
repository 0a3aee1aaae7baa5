#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <string_view>
#include <vector>

#include "engine/graph/tensor.h"

/// Protobuf copies every byte that it reads or writes, so it only sees models without their large
/// tensors. In place of its data such a TensorProto has a field of ours, which says where that is.
namespace rw::io {

/// Larger tensors stay outside protobuf, and may become external data.
constexpr size_t kSmallTensorBytes = 1024;
/// After reading: the offset and the length of the raw data in the file.
constexpr int kRawOffsetField = 100001, kRawLengthField = 100002;
/// Before writing: an index into the tensors given to `splice_tensors`.
constexpr int kTensorIndexField = 100003;

/// The serialised ModelProto without its large raw data.
std::string skim_model(std::string_view file);

/// A part of a file: bytes, and then a tensor's if there is one.
struct Piece {
  std::string bytes;
  Tensor tensor;
};

/// The serialised ModelProto with each index replaced by what `data` gives for it.
std::vector<Piece> splice_tensors(std::string_view model, absl::FunctionRef<Piece(size_t)> data);

}  // namespace rw::io
