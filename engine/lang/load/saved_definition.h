#pragma once

// What a saved graph keeps of a definition: text that stands alone.

#include "engine/lang/load/op_definition.h"

namespace rw::lang {

/// Sets the source, fingerprint, origin and randomness. `ops` has the ops that it may call.
void seal(DefinedBody& body, const OpSet& ops);

}  // namespace rw::lang
