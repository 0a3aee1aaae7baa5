#include "kernels/cuda/tile_module.h"

#include <algorithm>

#include "kernels/cuda/layout.h"
#include "kernels/cuda/runtime_compiler.h"

namespace rw::cuda {

TileModule::~TileModule() {
  if (library_) static_cast<void>(cudaLibraryUnload(library_));
}

cudaKernel_t TileModule::kernel() {
  const std::lock_guard lock(mutex_);
  if (!library_) {
    // The driver loads lazily, so the code must stay.
    code_ = compile_for_device(source_, capability_);
    check(cudaLibraryLoadData(&library_, code_.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
          "cudaLibraryLoadData");
  }
  if (!kernel_)
    check(cudaLibraryGetKernel(&kernel_, library_, "tile_kernel"), "cudaLibraryGetKernel");
  return kernel_;
}

void TileModule::run(TileArguments arguments, int operand_count, const Stream& stream) {
  merge_axes(arguments.extents, arguments.operands, operand_count, by_rows_);
  arguments.rows = rows_of(arguments.extents);
  const unsigned blocks = by_rows_ ? arguments.rows : blocks_for(packs_of(arguments.extents));
  const unsigned threads =
      by_rows_ ? std::min(threads_for_row(width_of(arguments.extents), kPack), kBlockThreads)
               : kBlockThreads;
  void* parameters[] = {&arguments};
  check(cudaLaunchKernel(kernel(), dim3(blocks), dim3(threads), parameters, 0, stream.handle),
        "cudaLaunchKernel");
}

}  // namespace rw::cuda
