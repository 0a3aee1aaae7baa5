#pragma once

#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace rw {

/// The first `count` seeds. RWENGINE_PROPERTY_EFFORT=100 gives a longer hunt 100 times as many.
inline std::vector<uint64_t> seeds(size_t count) {
#ifdef __SANITIZE_ADDRESS__
  count = (count + 3) / 4;  // each takes several times as long
#endif
  const char* effort = std::getenv("RWENGINE_PROPERTY_EFFORT");
  std::vector<uint64_t> all(count * (effort ? std::strtoul(effort, nullptr, 10) : 1));
  std::iota(all.begin(), all.end(), 0);
  return all;
}

}  // namespace rw
