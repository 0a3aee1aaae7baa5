#pragma once

// Mutates and shrinks instances.

#include "verify/rules/instances/instance.h"

namespace rw::verify {

/// Makes one random change: to types, shapes, values, attributes, wiring or readers. The draft may
/// then be ill formed, or unchanged.
void mutate(InstanceDraft& draft, const OpSet& ops, Sampler& sampler);

/// The same, with changes that tend to make it smaller and easier to read.
void simplify(InstanceDraft& draft, const OpSet& ops, Sampler& sampler);

}  // namespace rw::verify
