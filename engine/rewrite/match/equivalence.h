#pragma once

#include <absl/functional/function_ref.h>

#include <span>

#include "engine/ops/op_set.h"

// Common subexpressions: which nodes are sure to hold the same values.
namespace rw::rewrite {

/// Whether the attribute has its default value; an axis may count from either end.
bool is_default(const Node& node, const AttributeSpec& spec, const Attribute& value);

/// Another node that `accept` takes, and that computes what `node` would from `inputs`.
Node* find_duplicate(const OpSet& ops, const Node& node, std::span<Value* const> inputs,
                     absl::FunctionRef<bool(const Node&)> accept);

}  // namespace rw::rewrite
