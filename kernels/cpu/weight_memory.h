#pragma once

// Memory for packed weights.

#include <cstddef>
#include <memory>

namespace rw::cpu {

/// Uninitialised, 64-byte aligned memory for packed weights. Consecutive requests share huge pages,
/// which a core streams a tenth faster; those return to the system when all their users are gone.
std::shared_ptr<std::byte> allocate_weights(size_t bytes);

}  // namespace rw::cpu
