#include "kernels/cuda/arithmetic.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/layout.h"
#include "kernels/cuda/reduction.h"

namespace rw::cuda {
namespace {

__device__ Index line_start(const Reduction& r, unsigned line) {
  return Index{line / r.inner} * r.length * r.inner + line % r.inner;
}

/// A block for each line.
__global__ void __launch_bounds__(1024) reduce_lines(const __grid_constant__ Reduction r) {
  const Index start = line_start(r, blockIdx.x);
  const auto for_mine = [&](auto function) {
    for (Index at = threadIdx.x; at < r.length; at += blockDim.x) {
      function(start + at * r.inner, load(r.x, r.element, start + at * r.inner));
    }
  };
  float result = 0;
  if (r.op == Reduction::Sum || r.op == Reduction::Mean) {
    for_mine([&](Index, float x) { result += x; });
    result = across_block<Plus>(result) / static_cast<float>(r.op == Reduction::Sum ? 1 : r.length);
  } else {
    const float sign = r.op == Reduction::Min ? -1 : 1;
    result = Larger::identity();
    for_mine([&](Index, float x) { result = maximum(result, sign * x); });
    result = sign * across_block<Larger>(result);
  }
  if (r.op != Reduction::Softmax) {
    if (threadIdx.x == 0) store(r.y, r.element, blockIdx.x, result);
    return;
  }
  float total = 0;
  for_mine([&](Index, float x) { total += expf(x - result); });
  total = across_block<Plus>(total);
  for_mine([&](Index at, float x) { store(r.y, r.element, at, expf(x - result) / total); });
}

/// A thread for each line: these are positions and counts made from masks, and are small.
__global__ void __launch_bounds__(kBlockThreads) sum_in_order(const __grid_constant__ Reduction r) {
  const unsigned line = blockIdx.x * blockDim.x + threadIdx.x;
  if (line >= r.outer * r.inner) return;
  const bool is_whole = r.element == Element::I32 || r.element == Element::I64;
  unsigned long long whole = 0;
  float real = 0;
  Index at = line_start(r, line);
#pragma unroll 1
  for (unsigned step = 0; step < r.length; ++step, at += r.inner) {
    if (is_whole) {
      whole += load_integer(r.x, r.element, at);
      if (r.op == Reduction::RunningSum)
        store_integer(r.y, r.element, at, static_cast<Index>(whole));
    } else {
      store(r.y, r.element, at, real += load(r.x, r.element, at));
    }
  }
  if (r.op == Reduction::Sum) store_integer(r.y, r.element, line, static_cast<Index>(whole));
}

}  // namespace

void run(const Reduction& reduction, const Stream& stream) {
  const unsigned lines = reduction.outer * reduction.inner;
  if (reduction.op == Reduction::RunningSum || is_whole_number(reduction.element)) {
    launch(sum_in_order, blocks_for(lines), kBlockThreads, stream, reduction);
  } else {
    launch(reduce_lines, lines, threads_for_row(reduction.length, 8), stream, reduction);
  }
}

}  // namespace rw::cuda
