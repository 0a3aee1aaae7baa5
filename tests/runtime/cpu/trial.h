#pragma once

#include <doctest/doctest.h>

#include <set>
#include <string>

#include "engine/ops/builder.h"
#include "runtime/session.h"
#include "tests/runtime/activated.h"

namespace rw {

/// A small graph on random tensors, run on the tuned kernels and on the reference device.
class Trial {
 public:
  explicit Trial(DType dtype = DType::F32);

  /// Values are spread over [-1, 1]; a bool is true three times in four.
  Value* input(const Sizes& sizes) { return input(random(dtype_, sizes)); }
  Value* input(const Tensor& tensor);
  Value* constant(const Sizes& sizes) { return constant(random(dtype_, sizes)); }
  Value* constant(const Tensor& tensor) { return builder_.constant(tensor); }
  Tensor random(DType dtype, const Sizes& sizes);

  Value* node(OpName op, std::initializer_list<Value*> inputs, Attributes attributes = {}) {
    return builder_.call(op, inputs, std::move(attributes));
  }
  /// Adds a node whose results are outputs.
  Trial& output(OpName op, std::initializer_list<Value*> inputs, Attributes attributes = {},
                size_t results = 1);

  /// Checks that both devices agree, and gives the names of the kernels that ran.
  std::set<std::string> compare(const CompileOptions& options = {}) const;
  /// Checks that they agree with and without OpenBLAS, and that by default just this kernel runs.
  void expect(const std::string& kernel) const;

  double tolerance;

 private:
  DType dtype_;
  Model model_;
  Builder builder_;
  NamedTensors inputs_;
  uint64_t seed_ = 1;
};

constexpr DType kFloatTypes[] = {DType::F32, DType::F16, DType::BF16};

}  // namespace rw
