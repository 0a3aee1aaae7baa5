#include "runtime/cuda_plugin.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::runtime {
namespace {

namespace fs = std::filesystem;

/// Of the program or the shared library, whichever holds this code.
fs::path own_folder() {
  Dl_info symbol;
  link_map* file = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_folder), &symbol, reinterpret_cast<void**>(&file),
          RTLD_DL_LINKMAP);
  std::error_code ignored;
  const bool is_library = file && file->l_name[0] != '\0';
  return fs::canonical(is_library ? file->l_name : "/proc/self/exe", ignored).parent_path();
}

fs::path find_plugin(const std::string& given) {
  constexpr const char* kName = "librwengine_cuda.so";
  std::error_code ignored;
  if (!given.empty()) {
    if (fs::exists(given, ignored)) return fs::absolute(given);
    fail("the CUDA plug-in is missing: there is no {}", printable(given));
  }
  const fs::path beside = own_folder();
  const fs::path installed = beside.parent_path() / "lib" / "rwengine";
  for (const fs::path& folder : {beside, installed}) {
    if (fs::exists(folder / kName, ignored)) return folder / kName;
  }
  fail(
      "the CUDA plug-in is missing: {} is in neither {} nor {}. It is built where CMake finds the "
      "CUDA toolkit",
      kName, printable(beside.string()), printable(installed.string()));
}

}  // namespace

std::unique_ptr<DeviceBackend> open_cuda(const CudaOptions& options) {
  const fs::path path = find_plugin(options.plugin);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library ? dlsym(library, kOpenDeviceSymbol) : nullptr;
  if (!entry) fail("cannot load the CUDA plug-in: {}", printable(dlerror()));
  try {
    return std::unique_ptr<DeviceBackend>(
        reinterpret_cast<OpenDevice*>(entry)(kKernelApiVersion, options.tf32));
  } catch (const std::runtime_error& error) {
    throw Error(error.what());
  }
}

}  // namespace rw::runtime
