#pragma once

#include "tests/cuda/platform.h"
#include "tests/runtime/activated.h"
#include "tests/runtime/models.h"

namespace rw {

constexpr DType kDeviceFloats[] = {DType::F32, DType::F16, DType::BF16};

CompileOptions on_cuda();

/// The distinct kernels in a profile, without views, sizes and transfers.
std::string computing_kernels(const Profile& profile);

/// A small graph on seeded tensors, run on the CUDA device and on the reference.
class DeviceTrial : public Draft {
 public:
  explicit DeviceTrial(DType dtype = DType::F32, const std::string& definitions = "");

  /// Numbers are spread over [-1, 1], and a bool is true three times in four.
  Tensor random(const Sizes& sizes, DType dtype = DType::Undefined);
  Value* given(const Tensor& tensor);
  Value* given(const Sizes& sizes) { return given(random(sizes)); }
  /// Indices in [-size, size).
  Value* indices(const Sizes& sizes, int64_t size, DType dtype = DType::I64);
  Value* fixed(const Tensor& tensor) { return graph.add_constant(tensor); }
  Value* fixed(const Sizes& sizes) { return fixed(random(sizes)); }
  /// Adds a node whose results are outputs.
  void result(OpName op, const std::vector<Value*>& operands, const Attributes& attributes = {},
              size_t results = 1);

  /// Checks a stepwise run, and a replay with the threads reversed, and gives the kernels.
  std::string check();
  void expect(const std::string& kernels) { CHECK(check() == kernels); }

  NamedTensors inputs;
  double tolerance;

 private:
  DType dtype_;
  Random random_{1};
};

/// Every kind of product, with a depth or columns that are no multiple of 8.
void add_odd_products(DeviceTrial& t);

}  // namespace rw
