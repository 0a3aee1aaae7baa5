#include "runtime/interface/dims.h"

#include "engine/base/error.h"

namespace rw {

Dims Dims::filled(size_t count, int64_t item) {
  Dims dims;
  for (size_t i = 0; i < count; ++i) dims.push_back(item);
  return dims;
}

void Dims::push_back(int64_t item) {
  if (size_ == kMaxRank) fail("a rank is above the limit of {}", kMaxRank);
  items_[size_++] = item;
}

Dims& Dims::append(IntSpan items) {
  for (const int64_t item : items) push_back(item);
  return *this;
}

Dims dense_strides(IntSpan sizes) {
  Dims strides(sizes);
  int64_t stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= sizes[axis];
  }
  return strides;
}

Dims broadcast_sizes(IntSpan a, IntSpan b) {
  const IntSpan shorter = a.size() < b.size() ? a : b;
  Dims sizes(a.size() < b.size() ? b : a);
  int64_t* size = sizes.end() - shorter.size();
  for (const int64_t other : shorter) {
    if (*size == 1) *size = other;
    if (other != 1 && other != *size) {
      fail("shapes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    ++size;
  }
  return sizes;
}

Dims broadcast_strides(IntSpan sizes, IntSpan target) {
  Dims strides = Dims::filled(target.size(), 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= sizes.size(); ++back) {
    const int64_t size = sizes[sizes.size() - back];
    if (back > target.size() || (size != 1 && size != target[target.size() - back])) {
      fail("shape {} does not broadcast to {}", to_string(sizes), to_string(target));
    }
    if (size != 1) strides[target.size() - back] = stride;
    stride *= size;
  }
  return strides;
}

uint64_t axis_bits(IntSpan axes, size_t rank) {
  if (rank > kMaxRank) fail("rank {} is above the limit of {}", rank, kMaxRank);
  uint64_t bits = 0;
  for (const int64_t axis : axes) {
    const uint64_t bit = uint64_t{1} << checked_axis(axis, rank);
    if (bits & bit) fail("axes {} name one axis twice", to_string(axes));
    bits |= bit;
  }
  return bits;
}

int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) fail("index {} is out of range for size {}", index, size);
  return index < 0 ? index + size : index;
}

bool next_index(Dims& index, IntSpan sizes) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < sizes[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

int64_t offset_of(IntSpan index, IntSpan strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

int64_t checked_extent(int64_t number, std::string_view what) {
  constexpr int64_t kLimit = int64_t{1} << 26;
  if (number < -kLimit || number > kLimit) fail("{} {} is out of range", what, number);
  return number;
}

Lanes::Lanes(IntSpan sizes, int axis)
    : outer(element_count(sizes.first(axis))),
      length(sizes[axis]),
      inner(element_count(sizes.subspan(axis + 1))) {}

}  // namespace rw
