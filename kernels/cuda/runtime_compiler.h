#pragma once

// Compiles generated source with NVRTC.

#include <span>
#include <string>

namespace rw::cuda {

struct EmbeddedHeader {
  const char* name;
  const char* text;
};
/// The headers of this folder that generated source may include. The build defines it.
std::span<const EmbeddedHeader> embedded_headers();

/// What NVRTC makes of `source` for a compute capability such as 80: machine code, or PTX for a
/// device newer than it knows. Throws with the compiler's log.
std::string compile_for_device(const std::string& source, int capability);

}  // namespace rw::cuda
