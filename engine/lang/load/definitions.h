#pragma once

// The ops that need no rule file: shipped ones, and those that a graph carries.

#include <string>

#include "engine/ops/op_set.h"

namespace rw::lang {

/// The standard ops, with bodies for those that older opsets lack, and the shipped `rw.*` ops and
/// extension attributes. Every model starts from a copy.
const OpSet& shipped_ops();

/// Those, and the ops in `rules/foreign/FORMAT/`, which are parsed when first asked for.
const OpSet& foreign_pack_ops(const std::string& format);

/// Adds what a saved `Body::source` defines. It takes the place of a shipped definition of the
/// same name, so that a saved graph keeps its meaning. `origin` names the text in errors.
void define_ops(OpSet& ops, const std::string& source, const std::string& origin);

}  // namespace rw::lang
