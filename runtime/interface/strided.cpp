#include "runtime/interface/strided.h"

#include <cstring>

#include "runtime/interface/op_call.h"

namespace rw {
namespace {

template <size_t Width>
void copy_line_of(const std::byte* source, int64_t source_step, std::byte* target,
                  int64_t target_step, int64_t length) {
  constexpr auto kBytes = static_cast<int64_t>(Width);
  if (source_step == 0 && target_step == 1) {
    std::byte element[Width];
    std::memcpy(element, source, Width);
    for (int64_t i = 0; i < length; ++i) std::memcpy(target + i * kBytes, element, Width);
    return;
  }
  for (int64_t i = 0; i < length; ++i) {
    std::memcpy(target + i * target_step * kBytes, source + i * source_step * kBytes, Width);
  }
}

using CopyLine = void (*)(const std::byte*, int64_t, std::byte*, int64_t, int64_t);

CopyLine line_copier(size_t width) {
  switch (width) {
    case 1: return copy_line_of<1>;
    case 2: return copy_line_of<2>;
    case 4: return copy_line_of<4>;
    case 8: return copy_line_of<8>;
    default: return copy_line_of<16>;
  }
}

/// For a source that is contiguous along `axis` and a target that is along the last one. Tiles go
/// through a small buffer, so that both sides move whole cache lines whatever their strides.
void copy_in_tiles(const OpCall& call, int64_t width, const RowWalk& box, size_t axis,
                   const std::byte* source, std::byte* target) {
  constexpr int64_t kTileColumns = 64, kTileBytes = 256;
  const int64_t tile_rows = kTileBytes / width;
  const int64_t rows = box.sizes()[axis], columns = box.sizes().back();
  const int64_t source_step = box.step(0) * width, target_step = box.strides(1)[axis] * width;
  Dims bands = box.sizes();
  bands[axis] = (rows + tile_rows - 1) / tile_rows;
  bands.back() = 1;
  const Dims band_strides = dense_strides(bands);
  const CopyLine copy_line = line_copier(width);
  call.parallel(element_count(bands), tile_rows * columns, [&](int64_t begin, int64_t end) {
    alignas(64) std::byte tile[kTileColumns * kTileBytes];
    for (int64_t band = begin; band < end; ++band) {
      Dims index = bands;
      for (size_t i = 0; i < bands.size(); ++i) index[i] = band / band_strides[i] % bands[i];
      index[axis] *= tile_rows;
      const int64_t height = std::min(tile_rows, rows - index[axis]);
      const std::byte* from = source + offset_of(index, box.strides(0)) * width;
      std::byte* to = target + offset_of(index, box.strides(1)) * width;
      for (int64_t column = 0; column < columns; column += kTileColumns) {
        const int64_t span = std::min(kTileColumns, columns - column);
        for (int64_t j = 0; j < span; ++j) {
          std::memcpy(tile + j * kTileBytes, from + (column + j) * source_step, height * width);
        }
        for (int64_t i = 0; i < height; ++i) {
          copy_line(tile + i * width, tile_rows, to + i * target_step + column * width, 1, span);
        }
      }
    }
  });
}

}  // namespace

RowWalk::RowWalk(IntSpan sizes, std::initializer_list<IntSpan> strides)
    : operands_(strides.size()), count_(element_count(sizes)) {
  const IntSpan* given = strides.begin();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    bool merges = !sizes_.empty();
    for (size_t k = 0; k < operands_ && merges; ++k) {
      merges = strides_[k].back() == given[k][axis] * sizes[axis];
    }
    if (!merges) sizes_.push_back(1);
    sizes_.back() *= sizes[axis];
    for (size_t k = 0; k < operands_; ++k) {
      if (!merges) strides_[k].push_back(0);
      strides_[k].back() = given[k][axis];
    }
  }
  if (!sizes_.empty()) return;
  sizes_.push_back(1);
  for (size_t k = 0; k < operands_; ++k) strides_[k].push_back(1);
}

void RowWalk::visit(int64_t begin, int64_t end, Visit row) const {
  if (begin >= end) return;
  const size_t last = sizes_.size() - 1;
  Dims index = sizes_;
  int64_t rest = begin;
  for (size_t axis = sizes_.size(); axis-- > 0;) {
    index[axis] = rest == 0 ? 0 : rest % sizes_[axis];
    if (rest != 0) rest /= sizes_[axis];
  }
  for (int64_t place = begin; place < end;) {
    Offsets offsets{};
    for (size_t k = 0; k < operands_; ++k) offsets[k] = offset_of(index, strides_[k]);
    const int64_t length = std::min(sizes_[last] - index[last], end - place);
    row(place, offsets, length);
    place += length;
    index[last] = sizes_[last] - 1;
    next_index(index, sizes_);
  }
}

void RowWalk::visit_parallel(const OpCall& call, Visit row) const {
  call.parallel(count_, 1, [&](int64_t begin, int64_t end) { visit(begin, end, row); });
}

void copy_strided(const OpCall& call, size_t width, IntSpan sizes, const void* source,
                  IntSpan source_strides, void* target, IntSpan target_strides) {
  const RowWalk box(sizes, {source_strides, target_strides});
  if (box.count() == 0) return;
  const auto* from = static_cast<const std::byte*>(source);
  auto* to = static_cast<std::byte*>(target);
  const auto bytes = static_cast<int64_t>(width);
  if (box.step(0) > 1 && box.step(1) == 1) {
    for (size_t axis = 0; axis + 1 < box.sizes().size(); ++axis) {
      if (box.strides(0)[axis] == 1) return copy_in_tiles(call, bytes, box, axis, from, to);
    }
  }
  const bool contiguous = box.step(0) == 1 && box.step(1) == 1;
  const CopyLine copy_line = line_copier(width);
  box.visit_parallel(call, [&](int64_t, const RowWalk::Offsets& at, int64_t length) {
    if (contiguous) {
      std::memcpy(to + at[1] * bytes, from + at[0] * bytes, length * bytes);
    } else {
      copy_line(from + at[0] * bytes, box.step(0), to + at[1] * bytes, box.step(1), length);
    }
  });
}

void gather_strided(const OpCall& call, size_t width, IntSpan sizes, const void* source,
                    IntSpan source_strides, void* target) {
  copy_strided(call, width, sizes, source, source_strides, target, dense_strides(sizes));
}

void copy_transposed(const OpCall& call, size_t width, IntSpan sizes, IntSpan order,
                     const void* source, void* target) {
  const Dims strides = dense_strides(sizes);
  Dims target_sizes, source_strides;
  for (const int64_t axis : order) {
    target_sizes.push_back(sizes[axis]);
    source_strides.push_back(strides[axis]);
  }
  gather_strided(call, width, target_sizes, source, source_strides, target);
}

void fill_elements(size_t width, const void* element, void* target, int64_t count) {
  line_copier(width)(static_cast<const std::byte*>(element), 0, static_cast<std::byte*>(target), 1,
                     count);
}

}  // namespace rw
