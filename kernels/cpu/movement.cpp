#include "kernels/cpu/movement.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/elementwise.h"

namespace rw::cpu {
namespace {

/// Where the last axis is the source's too, whole rows move.
void permute_rows(Extents rows, const Strided<const float>& x, float* y, ThreadPool& pool) {
  const int64_t width = rows.sizes[--rows.rank];
  pool.run_ranges(rows.count(), kElementGrain / width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      std::copy_n(x.data + rows.offset(row, x.strides), width, y + row * width);
    }
  });
}

/// Otherwise squares are transposed between the result's last axis and the source's, `across`.
void permute_squares(const Extents& extents, int across, const Strided<const float>& x,
                     const Strided<float>& y, ThreadPool& pool) {
  const int last = extents.rank - 1;
  // Where one axis is very short, a piece is longer along the other.
  const int64_t side = std::min(extents.sizes[across], extents.sizes[last]) <= 4 ? 1024 : 64;
  Extents squares = extents;
  Strides x_steps = x.strides;
  Strides y_steps = y.strides;
  Strides row_steps{};
  Strides column_steps{};
  for (const int axis : {across, last}) {
    squares.sizes[axis] = ceil_div(extents.sizes[axis], side);
    x_steps[axis] *= side;
    y_steps[axis] *= side;
  }
  row_steps[last] = column_steps[across] = side;
  const int64_t grain = kElementGrain * squares.count() / extents.count();
  pool.run_ranges(squares.count(), grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      simd().transpose(x.data + squares.offset(i, x_steps), x.strides[last],
                       std::min(side, extents.sizes[last] - squares.offset(i, row_steps)),
                       std::min(side, extents.sizes[across] - squares.offset(i, column_steps)),
                       y.data + squares.offset(i, y_steps), y.strides[across]);
    }
  });
}

}  // namespace

void permute(const Extents& extents, const Strided<const float>& x, float* y, ThreadPool& pool) {
  if (extents.count() == 0) return;
  Extents merged = extents;
  Strided<const float> from = x;
  Strided<float> to{y};
  for (int64_t axis = extents.rank - 1, stride = 1; axis >= 0; stride *= extents.sizes[axis--]) {
    to.strides[axis] = stride;
  }
  merge_axes(merged, from.strides, to.strides);
  int across = merged.rank - 1;
  while (from.strides[across] != 1) --across;
  if (across == merged.rank - 1) return permute_rows(merged, from, y, pool);
  permute_squares(merged, across, from, to, pool);
}

void transpose_each(const float* x, float* y, int64_t batch, int64_t rows, int64_t columns,
                    ThreadPool& pool) {
  permute({3, {batch, columns, rows}}, {x, {rows * columns, 1, columns}}, y, pool);
}

void transpose_each(const uint8_t* x, uint8_t* y, int64_t batch, int64_t rows, int64_t columns,
                    ThreadPool& pool) {
  constexpr int64_t kStrip = 256;
  const int64_t strips = ceil_div(columns, kStrip);
  pool.run_ranges(
      batch * strips, kElementGrain / (kStrip * std::max<int64_t>(rows, 1)),
      [=](int64_t begin, int64_t end) {
        for (int64_t index = begin; index < end; ++index) {
          const int64_t start = index / strips * rows * columns, first = index % strips * kStrip;
          simd().transpose_bytes(x + start + first, columns, rows,
                                 std::min(kStrip, columns - first), y + start + first * rows);
        }
      });
}

void run(const Gather& gather, ThreadPool& pool) {
  const int64_t bytes = gather.row_bytes;
  const int64_t grain = 4 * kElementGrain / std::max<int64_t>(bytes, 16);
  pool.run_ranges(gather.tables * gather.index_count, grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t index = gather.indices[i % gather.index_count];
      const int64_t row = (i / gather.index_count + (index < 0)) * gather.rows + index;
      std::memcpy(gather.y + i * bytes, gather.x + row * bytes, bytes);
    }
  });
}

}  // namespace rw::cpu
