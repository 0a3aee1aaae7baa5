#pragma once

// Parts of a graph as `.rw` text that reads back the same.

#include <string>

#include "engine/ops/op_set.h"

namespace rw::explain {

/// In quotes. The language has no escape for a control character, so each becomes a space.
std::string spell_string(std::string text);
/// The number that fills it, or else its elements in one list.
std::string spell_contents(const Tensor& tensor);
/// `Op(operands..., name = value)`.
std::string spell_call(const OpSet& ops, const Node& node, std::vector<std::string> operands);

}  // namespace rw::explain
