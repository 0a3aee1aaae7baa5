#pragma once

// Fused ops as ONNX functions, and back.

#include <map>
#include <string>
#include <string_view>

namespace onnx {
class FunctionProto;
class ModelProto;
class NodeProto;
}  // namespace onnx

namespace rw::io {

/// Keys in an exported model's metadata. After the first comes a function's name, and the value
/// says which node it stands for. After the second comes the name of a body.
constexpr std::string_view kCallKey = "rwengine.call:", kBodyKey = "rwengine.body:";

constexpr int kMaxFunctionDepth = 64;
constexpr size_t kMaxInlinedBytes = size_t{1} << 28;

/// "Add", or "domain.Name" outside the default domain.
std::string qualified_name(const std::string& domain, const std::string& name);

/// The metadata value that ties `function` to `node`, a serialised NodeProto whose inputs only
/// show which are present.
std::string call_record(const onnx::FunctionProto& function, std::string_view node);

/// Replaces each call of a model-local function by the function's nodes, but for calls of those
/// that we exported and nobody has edited since. For these it gives the nodes of `call_record`, by
/// the function's qualified name.
std::map<std::string, std::string> inline_functions(onnx::ModelProto& model);

/// Inlining marks the names that it makes, so that they meet no other. This is `name` without.
std::string_view unmarked_name(std::string_view name);

}  // namespace rw::io
