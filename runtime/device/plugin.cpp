#include "runtime/device/plugin.h"

#include <dlfcn.h>

#include <filesystem>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::runtime {
namespace {

namespace fs = std::filesystem;

fs::path find_plugin(const std::string& given) {
  constexpr const char* kName = "librwengine_cuda.so";
  std::error_code ignored;
  if (!given.empty()) {
    if (fs::exists(given, ignored)) return fs::absolute(given);
    fail("the CUDA plug-in is missing: there is no {}", printable(given));
  }
  const fs::path beside = fs::read_symlink("/proc/self/exe", ignored).parent_path();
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
