#pragma once

#include <cstdint>
#include <string_view>

#include "engine/graph/dtype.h"
#include "engine/graph/op_name.h"

/// When ONNX's ops gained what their schemas have. Each answer is 0 for what an op always had.
namespace rw::passes {

int64_t first_opset_with_attribute(OpName op, std::string_view attribute);
/// For the value of a string attribute.
int64_t first_opset_with_choice(OpName op, std::string_view choice);
/// For an optional input or result, by its name in the schema.
int64_t first_opset_with_operand(OpName op, std::string_view operand);
/// For an input or a result, from opset 11 on. Of a type that is only carried, it knows when the
/// first op took it.
int64_t first_opset_with_dtype(OpName op, DType dtype);

/// The oldest IR version that goes with an opset, and the newest opset that goes with that.
int64_t ir_version_for(int64_t opset);
int64_t opset_for(int64_t ir_version);

}  // namespace rw::passes
