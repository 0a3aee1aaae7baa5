#pragma once

// Loads and launches a generated kernel.

#include <mutex>
#include <string>

#include "kernels/cuda/stream.h"

namespace rw::cuda {

/// The kernel in some `tile_source`, compiled when it is first run. Several threads may run it.
class TileModule {
 public:
  TileModule(std::string source, bool by_rows, int capability)
      : source_(std::move(source)), by_rows_(by_rows), capability_(capability) {}
  ~TileModule();

  void run(TileArguments arguments, int operand_count, const Stream& stream);

 private:
  cudaKernel_t kernel();

  std::string source_;
  bool by_rows_;
  int capability_;
  std::mutex mutex_;
  std::string code_;
  cudaLibrary_t library_ = nullptr;
  cudaKernel_t kernel_ = nullptr;
};

}  // namespace rw::cuda
