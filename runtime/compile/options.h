#pragma once

// How a model is to be compiled.

#include "runtime/interface/kernel.h"

namespace rw {

enum class Device : uint8_t {
  Cpu,
  /// Only plain kernels and op bodies.
  Reference,
  Cuda
};

struct CudaOptions {
  /// Lets f32 matrix products round their factors to TF32, for the tensor cores.
  bool tf32 = false;
  /// The plug-in's file. By default it is sought beside this code, and in ../lib/rwengine.
  std::string plugin;
};

struct CompileOptions {
  Device device = Device::Cpu;
  /// 0 takes all the CPUs that the process may use.
  int threads = 0;
  Precision precision = Precision::F32;
  MatMulChoice matmul = MatMulChoice::Packed;
  /// The caller's own kernels, tried before the built-in ones.
  std::vector<KernelDef> kernels;
  CudaOptions cuda;
};

}  // namespace rw
