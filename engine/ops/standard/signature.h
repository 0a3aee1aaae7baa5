#pragma once

// The notation in which standard ops are declared.

#include <string_view>
#include <vector>

#include "engine/ops/schema.h"

namespace rw {

/// The schemas that a signature describes, one for each name at its head:
///
///     ArgMax@1 ArgMin@1 (data: T=number; axis: int of input = 0) -> reduced: i64
///
/// - `@1` is the first opset with the op. `commutative` or `random` may follow the results.
/// - `x?` is optional and `x...` is variadic.
/// - A type is element types and classes of them, joined by `|`. `T=` names a group, whose later
///   members are just `T`.
/// - An attribute is int, float, string, ints, floats, strings, tensor, graph, opaque, dtype, or
///   `{its choices}`. `!` marks a required one, and a default `f()` is derived from the node.
/// - `of input` and `of output` mark axes.
std::vector<Schema> parse_signature(std::string_view signature);

using DeriveDefault = std::optional<Attribute> (*)(const Node&);
/// The function behind a default `name()`.
DeriveDefault derived_default(std::string_view name);

}  // namespace rw
