// The emulation must catch what a GPU would get wrong. These tests break real kernels.

#include <unistd.h>

#include <cerrno>

#include "kernels/cuda/map.h"
#include "tests/cuda/device_trial.h"
#include "tests/cuda/emulated/controls.h"

namespace rw {
namespace {

/// Whether the results change, or a fault is reported, in either order of threads.
bool misses_barrier(const DeviceTrial& t, int barrier) {
  const FreshControls controls;
  Session device = t.session(on_cuda());
  const std::vector<double> wanted = device.run(t.inputs)[0].tensor.numbers();
  controls->removed_barrier = barrier;
  bool differs = false;
  for (const bool is_reversed : {false, true}) {
    controls->is_reversed = is_reversed;
    const auto run = [&] { differs |= device.run(t.inputs)[0].tensor.numbers() != wanted; };
    differs |= error_of(run) != "no error";
  }
  return differs;
}

std::string fault_of_copy(void* from, void* to, unsigned count) {
  using cuda::Element;
  run(cuda::Map{.extents = {1, {count}},
                .operands = {{from, Element::F32, {1}}, {}, {}, {to, Element::F32, {1}}}},
      cuda::Stream{cudaStreamPerThread});
  const cudaError_t status = cudaStreamSynchronize(cudaStreamPerThread);
  return status == cudaSuccess ? "none" : cudaGetErrorString(status);
}

}  // namespace

TEST_CASE("a removed barrier is caught") {
  DeviceTrial norm, tiled, tensor_cores(DType::BF16);
  norm.result("LayerNormalization", {norm.given({2, 2048}), norm.fixed({2048})});
  for (DeviceTrial* t : {&tiled, &tensor_cores})
    t->result("rw.Attention", {t->given({1, 130, 48})});
  for (const DeviceTrial* t : {&norm, &tiled, &tensor_cores}) {
    CHECK_FALSE(misses_barrier(*t, 0));
    for (const int barrier : {1, 2, 3}) CHECK_MESSAGE(misses_barrier(*t, barrier), barrier);
  }
}

TEST_CASE("an overrun, a host pointer and a misaligned one are caught") {
  void *shorter = nullptr, *longer = nullptr;
  REQUIRE(cudaMalloc(&shorter, 9 * sizeof(float)) == cudaSuccess);
  REQUIRE(cudaMalloc(&longer, 10 * sizeof(float)) == cudaSuccess);
  float host[9] = {};
  CHECK(fault_of_copy(shorter, longer, 9) == "none");
  CHECK(fault_of_copy(shorter, longer, 10) == "an access beyond an allocation");
  CHECK(fault_of_copy(longer, shorter, 10) == "an access beyond an allocation");
  CHECK(fault_of_copy(host, longer, 9) == "an access to host memory");
  CHECK(fault_of_copy(static_cast<char*>(shorter) + 2, longer, 1) == "a misaligned access");
  CHECK(cudaFree(shorter) == cudaSuccess);
  CHECK(fault_of_copy(shorter, longer, 1) == "an access beyond an allocation");
  CHECK(cudaFree(longer) == cudaSuccess);
}

TEST_CASE("the host cannot read device memory") {
  void* memory = nullptr;
  REQUIRE(cudaMalloc(&memory, 1) == cudaSuccess);
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  CHECK(write(ends[1], memory, 1) == -1);
  CHECK(errno == EFAULT);
  for (const int end : ends) close(end);
  CHECK(cudaFree(memory) == cudaSuccess);
}

}  // namespace rw
