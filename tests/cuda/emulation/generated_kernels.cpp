// Kernels that are compiled while running. The real NVRTC compiles each, and what then runs is the
// host compiler's build of the same source.

#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <map>

#include "kernels/cuda/array.h"
#include "tests/cuda/emulation/machine.h"

namespace rw::emulation {
namespace {

std::string latest_source;

/// Generated kernels call this library, and a plug-in's symbols are not open to others.
bool share_emulation() {
  Dl_info self;
  return dladdr(&latest_source, &self) != 0 &&
         dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL) != nullptr;
}

/// Null if it does not compile.
void* build_for_host(const std::string& source) {
  static std::map<std::string, void*> built;
  if (built.contains(source)) return built[source];
  if (!share_emulation()) return nullptr;
  const std::filesystem::path path =
      std::filesystem::temp_directory_path() /
      ("rwengine-kernel-" + std::to_string(getpid()) + "-" + std::to_string(built.size()) + ".so");
  const std::string command =
      std::string(RWENGINE_EMULATION_COMPILER) + " -o '" + path.string() + "'";
  FILE* compiler = popen(command.c_str(), "w");
  if (!compiler) return nullptr;
  const bool is_sent = std::fputs(source.c_str(), compiler) >= 0;
  void* library = pclose(compiler) == 0 && is_sent ? dlopen(path.c_str(), RTLD_NOW) : nullptr;
  std::filesystem::remove(path);
  return built[source] = library;
}

}  // namespace
}  // namespace rw::emulation

using namespace rw::emulation;

// The linker sends the plug-in's calls here.
extern "C" decltype(nvrtcCreateProgram) __real_nvrtcCreateProgram;
extern "C" nvrtcResult __wrap_nvrtcCreateProgram(nvrtcProgram* program, const char* source,
                                                 const char* name, int count,
                                                 const char* const* headers,
                                                 const char* const* names) {
  latest_source = source;
  return __real_nvrtcCreateProgram(program, source, name, count, headers, names);
}

/// This library stands for cuSPARSELt too.
extern "C" decltype(dlopen) __real_dlopen;
extern "C" void* __wrap_dlopen(const char* path, int flags) {
  if (std::string_view(path).find("libcusparseLt") == std::string_view::npos)
    return __real_dlopen(path, flags);
  Dl_info self;
  const bool loads = !controls().lacks_sparse_library && dladdr(&latest_source, &self) != 0;
  return loads ? __real_dlopen(self.dli_fname, flags) : nullptr;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* code, cudaJitOption*, void**,
                                unsigned, cudaLibraryOption*, void**, unsigned) {
  if (is_any_stream_captured()) return cudaErrorStreamCaptureUnsupported;
  const std::string_view text = static_cast<const char*>(code);
  if (!text.starts_with("\177ELF") && text.find(".entry tile_kernel") == text.npos)
    return cudaErrorInvalidKernelImage;
  controls().loaded_fma = text.find("fma.rn") != text.npos || text.find("mul.f32") != text.npos;
  *library = static_cast<cudaLibrary_t>(build_for_host(latest_source));
  return *library ? cudaSuccess : cudaErrorInvalidKernelImage;
}

cudaError_t cudaLibraryUnload(cudaLibrary_t) { return cudaSuccess; }

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  *kernel = static_cast<cudaKernel_t>(dlsym(library, name));
  return *kernel ? cudaSuccess : cudaErrorSymbolNotFound;
}

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** parameters, size_t,
                             cudaStream_t stream) {
  using rw::cuda::TileArguments;
  const auto kernel = reinterpret_cast<void (*)(TileArguments)>(const_cast<void*>(function));
  const TileArguments arguments = *static_cast<TileArguments*>(parameters[0]);
  return enqueue_kernel(grid, block, stream, [=] { kernel(arguments); });
}
