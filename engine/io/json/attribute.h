#pragma once

#include "engine/io/json/document.h"
#include "engine/ops/op_set.h"

/// Attributes other than tensors and graphs. A bare literal takes its kind from the op's schema,
/// or else from its spelling. Where neither gives the right one, it is tagged: {"floats": []}.
namespace rw::io {

/// Null if neither the op nor an extension declares the attribute.
const AttributeSpec* find_attribute_spec(const OpSet& ops, OpName op, std::string_view name);

Attribute read_attribute(Json json, const AttributeSpec* spec);
void put_attribute(std::string& out, const Attribute& value, const AttributeSpec* spec);

}  // namespace rw::io
