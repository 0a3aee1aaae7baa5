#pragma once

// Whether a driver can load the plug-in's kernels. Versions count as CUDART_VERSION does.

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string>

namespace rw::cuda {

inline std::string dotted(int major, int minor) {
  return std::to_string(major) + "." + std::to_string(minor);
}

inline void require_driver(int driver, int needed, const std::string& purpose = "") {
  const auto release = [](int version) { return dotted(version / 1000, version % 1000 / 10); };
  if (driver == 0)
    throw std::runtime_error("the NVIDIA driver is missing: libcuda.so.1 did not load");
  if (driver >= needed) return;
  throw std::runtime_error("the NVIDIA driver is too old: it has CUDA " + release(driver) +
                           ", and the plug-in needs " + release(needed) + purpose);
}

/// Machine code runs on the later minor versions of its capability. For any other device the driver
/// compiles PTX, which it reads only if it is as new as the toolkit.
inline void require_code(int driver, int toolkit, std::span<const int> compiled, int capability) {
  const auto runs = [&](int code) { return code / 10 == capability / 10 && code <= capability; };
  if (std::ranges::any_of(compiled, runs)) return;
  require_driver(driver, toolkit,
                 " to compile its PTX for this device. Update the driver, or build with "
                 "-DRWENGINE_CUDA_ARCHITECTURES=" +
                     std::to_string(capability));
}

}  // namespace rw::cuda
