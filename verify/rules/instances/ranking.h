#pragma once

// Which instances are worth keeping, proving and showing.

#include "verify/rules/instances/instance.h"

namespace rw::verify {

/// Shrinking makes this smaller.
int64_t bulk_of(const Instance& instance, const OpSet& ops);

/// Instances that differ in this are worth keeping side by side.
std::string character_of(const Instance& instance);

/// Up to `count`, taking in turn from each group with the same ops and the same type of result.
std::vector<const Instance*> most_varied(const std::vector<Instance>& instances, int64_t count);

}  // namespace rw::verify
