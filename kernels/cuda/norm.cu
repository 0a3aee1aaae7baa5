#include "kernels/cuda/arithmetic.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/layout.h"
#include "kernels/cuda/norm.h"

namespace rw::cuda {
namespace {

constexpr int kNormPacks = kMaxNormWidth / 1024 / kPack;

struct NormArguments {
  Norm norm;
  IndexFault* fault;
};

/// One thread's share of the block's row.
class NormRow {
 public:
  __device__ explicit NormRow(const Norm& norm)
      : norm_(norm), width_(norm.extents.sizes[norm.extents.rank - 1]) {}

  __device__ void add_term(int term, IndexFault* fault) {
    const Operand& values = norm_.operands[Norm::Terms + term];
    const Operand& ids = norm_.operands[Norm::Ids + term];
    Index offset = row_offset(norm_.extents, ids.data ? ids : values, blockIdx.x);
    if (ids.data) {
      const Index id = load_integer(ids.data, ids.element, offset);
      offset = checked_index(id, norm_.table_rows[term], fault) * width_;
      if (offset < 0) return;
    }
    const Row row(values.data, values.element, offset,
                  ids.data ? 1 : values.strides[norm_.extents.rank - 1], width_);
    for_packs(
        [&](Pack& pack, unsigned column) { pack = each(pack, row.load_pack(column), Plus()); });
  }

  __device__ void store(Norm::Place place) {
    const Row row(norm_.extents, norm_.operands[place], blockIdx.x);
    for_packs([&](Pack& pack, unsigned column) { row.store_pack(column, pack); });
  }

  template <class Function>
  __device__ void combine_with(Norm::Place place, Function function) {
    const Row row(norm_.extents, norm_.operands[place], blockIdx.x);
    for_packs(
        [&](Pack& pack, unsigned column) { pack = each(pack, row.load_pack(column), function); });
  }

  template <class Function>
  __device__ float mean_of(Function function) {
    float sum = 0;
    for_packs([&](Pack& pack, unsigned column) {
#pragma unroll
      for (int i = 0; i < kPack; ++i) sum += column + i < width_ ? function(pack.at[i]) : 0;
    });
    return across_block<Plus>(sum) / static_cast<float>(width_);
  }

 private:
  template <class Function>
  __device__ void for_packs(Function function) {
#pragma unroll
    for (int i = 0; i < kNormPacks; ++i) {
      const unsigned column = (i * blockDim.x + threadIdx.x) * kPack;
      if (column < width_) function(packs_[i], column);
    }
  }

  const Norm& norm_;
  unsigned width_;
  Pack packs_[kNormPacks] = {};
};

__global__ void __launch_bounds__(1024, 1)
    normalize_rows(const __grid_constant__ NormArguments arguments) {
  const Norm& norm = arguments.norm;
  NormRow row(norm);
#pragma unroll 1
  for (int term = 0; term < Norm::kTerms; ++term) {
    if (norm.operands[Norm::Terms + term].data) row.add_term(term, arguments.fault);
  }
  if (norm.operands[Norm::Sum].data) row.store(Norm::Sum);
  const float mean = norm.centered ? row.mean_of([](float x) { return x; }) : 0;
  const float variance = row.mean_of([=](float x) { return (x - mean) * (x - mean); });
  const float scale = 1 / sqrtf(variance + norm.epsilon);
  row.combine_with(Norm::Gamma, [=](float x, float gamma) { return (x - mean) * scale * gamma; });
  if (norm.operands[Norm::Beta].data) row.combine_with(Norm::Beta, Plus());
  row.store(Norm::Y);
}

}  // namespace

void run(Norm norm, const Stream& stream) {
  merge_axes(norm.extents, norm.operands, Norm::kOperands, true);
  launch(normalize_rows, rows_of(norm.extents),
         threads_for_row(width_of(norm.extents), kNormPacks * kPack), stream,
         NormArguments{norm, stream.fault});
}

}  // namespace rw::cuda
