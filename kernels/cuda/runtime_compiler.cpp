#include "kernels/cuda/runtime_compiler.h"

#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <vector>

namespace rw::cuda {
namespace {

void check_nvrtc(nvrtcResult status, const char* call) {
  if (status == NVRTC_SUCCESS) return;
  throw std::runtime_error(std::string(call) + " failed: " + nvrtcGetErrorString(status));
}

bool nvrtc_knows(int capability) {
  int count = 0;
  check_nvrtc(nvrtcGetNumSupportedArchs(&count), "nvrtcGetNumSupportedArchs");
  std::vector<int> known(count);
  check_nvrtc(nvrtcGetSupportedArchs(known.data()), "nvrtcGetSupportedArchs");
  return std::ranges::count(known, capability) > 0;
}

std::string fetch_output(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t*),
                         nvrtcResult (*get)(nvrtcProgram, char*)) {
  size_t size = 0;
  check_nvrtc(get_size(program, &size), "reading NVRTC's output");
  std::string output(size, '\0');
  check_nvrtc(get(program, output.data()), "reading NVRTC's output");
  return output;
}

}  // namespace

std::string compile_for_device(const std::string& source, int capability) {
  std::vector<const char*> names, texts;
  for (const EmbeddedHeader& header : embedded_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  check_nvrtc(nvrtcCreateProgram(&program, source.c_str(), "tile.cu",
                                 static_cast<int>(names.size()), texts.data(), names.data()),
              "nvrtcCreateProgram");
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(&program,
                                                                            nvrtcDestroyProgram);
  const bool is_known = nvrtc_knows(capability);
  const std::string target =
      is_known ? "-arch=sm_" + std::to_string(capability) : "-arch=compute_80";
  // Contracted, `x * s - max(x * s)` would not be 0 at the greatest element.
  const char* options[] = {target.c_str(), "-std=c++17", "--fmad=false"};
  if (nvrtcCompileProgram(program, std::size(options), options) != NVRTC_SUCCESS) {
    throw std::runtime_error("NVRTC could not compile a fused op:\n" +
                             fetch_output(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog));
  }
  return is_known ? fetch_output(program, nvrtcGetCUBINSize, nvrtcGetCUBIN)
                  : fetch_output(program, nvrtcGetPTXSize, nvrtcGetPTX);
}

}  // namespace rw::cuda
