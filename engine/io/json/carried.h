#pragma once

#include <span>
#include <string>
#include <string_view>

#include "engine/io/json/document.h"
#include "engine/io/json/spelling.h"

/// The ONNX fields that `extra` strings carry, as JSON: doc strings, metadata and the like under
/// keys of their own, and all others as base64 under "onnx".
namespace rw::io {

enum class Carrier : uint8_t { Model, Graph, Node, Value };

std::span<const std::string_view> carried_keys(Carrier carrier);
/// True if it wrote the key "onnx".
bool put_carried(JsonList& object, Carrier carrier, std::string_view extra);
std::string read_carried(Json object, Carrier carrier);

}  // namespace rw::io
