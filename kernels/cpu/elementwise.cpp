#include "kernels/cpu/elementwise.h"

#include <algorithm>

namespace rw::cpu {
namespace {

/// An activation follows its op in pieces that are still in the L1 cache.
constexpr int64_t kActivationPiece = 1024;

/// Ranges start on cache lines.
template <class Body>
void each_range(int64_t count, ThreadPool& pool, const Body& body) {
  pool.run_ranges(ceil_div(count, 32), kElementGrain / 32, [&](int64_t begin, int64_t end) {
    body(begin * 32, std::min(end * 32, count) - begin * 32);
  });
}

}  // namespace

void merge_axes(Extents& extents, Strides& a, Strides& b) {
  int kept = 0;
  for (int axis = 0; axis < extents.rank; ++axis) {
    const int64_t size = extents.sizes[axis];
    if (size == 1) continue;
    const bool joins = kept > 0 && a[kept - 1] == a[axis] * size && b[kept - 1] == b[axis] * size;
    if (!joins) ++kept;
    extents.sizes[kept - 1] = joins ? extents.sizes[kept - 1] * size : size;
    a[kept - 1] = a[axis];
    b[kept - 1] = b[axis];
  }
  if (kept == 0) extents.sizes[0] = a[0] = b[0] = 1;
  extents.rank = std::max(kept, 1);
}

void run(const Binary& binary, ThreadPool& pool) {
  Extents rows = binary.extents;
  Strides a = binary.a.strides;
  Strides b = binary.b.strides;
  merge_axes(rows, a, b);
  const int last = --rows.rank;
  const int64_t width = rows.sizes[last];
  const Simd& table = simd();
  each_range(rows.count() * width, pool, [&](int64_t first, int64_t count) {
    int64_t row = first / width;
    int64_t column = first % width;
    int64_t activated = first;
    for (int64_t at = first, end = first + count; at < end;) {
      const int64_t length = std::min({width - column, end - at, kActivationPiece});
      table.binary(binary.op, binary.a.data + rows.offset(row, a) + column * a[last], a[last],
                   binary.b.data + rows.offset(row, b) + column * b[last], b[last], binary.y + at,
                   length);
      at += length;
      column += length;
      if (column == width) {
        column = 0;
        ++row;
      }
      if (at - activated < kActivationPiece && at < end) continue;
      table.activate(binary.activation, binary.y + activated, binary.y + activated, at - activated);
      activated = at;
    }
  });
}

void activate(const Activation& activation, const float* x, float* y, int64_t count,
              ThreadPool& pool) {
  each_range(count, pool, [&](int64_t first, int64_t length) {
    simd().activate(activation, x + first, y + first, length);
  });
}

void widen(Element element, const void* x, float* y, int64_t count, ThreadPool& pool) {
  each_range(count, pool, [&](int64_t first, int64_t length) {
    const void* from = static_cast<const std::byte*>(x) + first * element_bytes(element);
    simd().widen(element, from, y + first, length);
  });
}

void narrow(Element element, const float* x, void* y, int64_t count, ThreadPool& pool) {
  each_range(count, pool, [&](int64_t first, int64_t length) {
    void* to = static_cast<std::byte*>(y) + first * element_bytes(element);
    simd().narrow(element, x + first, to, length);
  });
}

}  // namespace rw::cpu
