#pragma once

#include "verify/rules/instances/instance.h"

namespace rw::verify {

/// Makes one random change: to types, shapes, values, attributes, wiring or readers. The draft may
/// then be ill formed, or unchanged.
void mutate(Draft& draft, const OpSet& ops, Dice& dice);

/// The same, with changes that tend to make it smaller and easier to read.
void simplify(Draft& draft, const OpSet& ops, Dice& dice);

}  // namespace rw::verify
