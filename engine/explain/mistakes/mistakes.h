#pragma once

// Finds what keeps a rule from ever firing, without a model and at little cost.

#include "engine/lang/load/program.h"
#include "engine/ops/model.h"

namespace rw::explain {

using Warnings = std::vector<lang::Diagnostic>;

/// All of the below, in the files that are not as shipped. A `model`, which may be null, shows
/// which ops exist although nothing defines them.
Warnings find_mistakes(const lang::Program& program, const Model* model = nullptr);

/// Expressions that fail, or are false, whatever their names stand for.
void find_type_errors(const lang::Definition& definition, const OpSet& ops, Warnings& warnings);
/// Patterns that no valid graph matches.
void find_dead_patterns(const lang::Definition& definition, const OpSet& ops, Warnings& warnings);

}  // namespace rw::explain
