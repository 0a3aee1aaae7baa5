#pragma once

// Tensors written out in JSON.

#include "engine/graph/tensor.h"
#include "engine/io/json/document.h"
#include "engine/io/json/spelling.h"

namespace rw::io {

DType read_dtype(Json json);
Sizes read_sizes(Json json);

/// From "dtype", "shape", and "data" or "bytes". The shape may be left to nested data.
Tensor read_inline_tensor(Json json);

/// Writes "dtype" and "shape".
void put_tensor_type(JsonList& object, const Tensor& tensor);
/// Writes "data", or "bytes" where numbers would lose something.
void put_tensor_data(JsonList& object, const Tensor& tensor);

}  // namespace rw::io
