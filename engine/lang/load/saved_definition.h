#pragma once

#include "engine/lang/load/op_definition.h"

// What a saved graph keeps of a definition, and how two definitions are told apart.
namespace rw::lang {

/// A hash of the definition and of the patterns, functions and fused ops that it uses. Layout,
/// comments, tests and the names of locals and helpers do not count.
uint64_t fingerprint_of(const Definition& definition, const OpSet& ops);

/// Sets the source, fingerprint, origin and randomness. `ops` has the ops that it may call.
void seal(DefinedBody& body, const OpSet& ops);

}  // namespace rw::lang
