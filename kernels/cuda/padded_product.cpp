#include "kernels/cuda/padded_product.h"

#include <utility>

#include "kernels/cuda/layout.h"
#include "kernels/cuda/movement.h"

namespace rw::cuda {
namespace {

constexpr Index kAlignedSide = 8, kShortestPaddedSide = 16;

/// One of a product's three operands, as it lies in memory.
struct StoredMatrices {
  StoredMatrices(const Product& p, const Product::Matrices& matrices, Index height, Index width)
      : operand{matrices.data, p.element, {matrices.batch_stride, 0, 1}},
        count(matrices.batch_stride == 0 ? 1 : p.batch),
        rows(height),
        columns(width) {
    if (matrices.transposed) std::swap(rows, columns);
    operand.strides[1] = columns;
  }

  size_t bytes() const { return count * rows * columns * size_of(operand.element); }
  Extents extents() const {
    const auto narrow = [](Index size) { return static_cast<unsigned>(size); };
    return {3, {narrow(count), narrow(rows), narrow(columns)}};
  }

  Operand operand;
  Index count, rows, columns;
};

/// One walk serves both to size the scratch memory and, with a stream, to run.
size_t walk_padded(const Product& p, void* scratch, const Stream* stream) {
  Product wide = padded(p);
  size_t used = 0;
  const auto move_to_scratch = [&](Product::Matrices& matrices, Index rows, Index columns) {
    matrices.data = stream ? static_cast<char*>(scratch) + used : nullptr;
    if (matrices.batch_stride != 0) matrices.batch_stride = rows * columns;
    const StoredMatrices stored(wide, matrices, rows, columns);
    used += round_up(static_cast<Index>(stored.bytes()), 256);
    return stored;
  };
  const auto pad = [&](const StoredMatrices& from, const StoredMatrices& to) {
    if (!stream) return;
    check(cudaMemsetAsync(to.operand.data, 0, to.bytes(), stream->handle), "cudaMemsetAsync");
    run(Copy{from.extents(), {from.operand, to.operand}}, *stream);
  };
  if (wide.depth != p.depth)
    pad({p, p.x, p.rows, p.depth}, move_to_scratch(wide.x, wide.rows, wide.depth));
  if (needs_padding(p) && !p.w.is_padded)
    pad({p, p.w, p.depth, p.columns}, move_to_scratch(wide.w, wide.depth, wide.columns));
  if (wide.columns == p.columns) {
    if (stream) run(wide, *stream);
    return used;
  }
  const StoredMatrices sums = move_to_scratch(wide.y, wide.rows, wide.columns);
  if (!stream) return used;
  wide.bias = wide.residual = nullptr;
  wide.activation = {};
  run(wide, *stream);
  const StoredMatrices y(p, p.y, p.rows, p.columns);
  run(Copy{y.extents(), {sums.operand, y.operand}}, *stream);
  finish(p, p.y.data, *stream);
  return used;
}

}  // namespace

Product padded(Product p) {
  // For a few rows, copying `w` would take longer than the product.
  if (size_of(p.element) == 2 && p.depth >= kShortestPaddedSide &&
      p.columns >= kShortestPaddedSide && (p.w.is_padded || p.rows >= kShortestPaddedSide)) {
    p.depth = round_up(p.depth, kAlignedSide);
    p.columns = round_up(p.columns, kAlignedSide);
  }
  return p;
}

bool needs_padding(const Product& product) {
  const Product wide = padded(product);
  return wide.depth != product.depth || wide.columns != product.columns;
}

size_t scratch_bytes(const Product& product) { return walk_padded(product, nullptr, nullptr); }

void run_padded(const Product& product, void* scratch, const Stream& stream) {
  walk_padded(product, scratch, &stream);
}

}  // namespace rw::cuda
