#pragma once

// Device code that reads and writes elements. Their type is an argument and no template parameter:
// all threads take the same branch, which costs a kernel that waits for memory little.

#include "kernels/cuda/array.h"
#include "kernels/cuda/intrinsics.h"

namespace rw::cuda {

/// The widest access has 16 bytes.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Vector {
  T at[kCount];
};
using Pack = Vector<float, kPack>;

/// Drops the first element and appends one. In a loop that is not unrolled, this keeps the vector
/// in registers, where an index would not.
template <int kCount>
__device__ inline void shift_in(Vector<float, kCount>& vector, float last) {
#pragma unroll
  for (int i = 1; i < kCount; ++i) vector.at[i - 1] = vector.at[i];
  vector.at[kCount - 1] = last;
}

template <class T>
__device__ inline T read_at(const void* data, Index offset) {
  return read(static_cast<const T*>(data) + offset);
}

template <class T>
__device__ inline void write_at(void* data, Index offset, T value) {
  write(static_cast<T*>(data) + offset, value);
}

/// The number in bits 0 to 15.
__device__ inline float widen(Element element, unsigned bits) {
  return element == Element::F16 ? f16_to_float(static_cast<unsigned short>(bits))
                                 : __uint_as_float(bits << 16);
}

__device__ inline unsigned narrow(Element element, float low, float high) {
  return element == Element::F16 ? narrow_pair<false>(low, high) : narrow_pair<true>(low, high);
}

/// As a tensor of that float type would hold it.
__device__ inline float round_to(Element element, float value) {
  return element == Element::F32 ? value : widen(element, narrow(element, value, 0));
}

/// Of a float type or bool.
__device__ inline float load(const void* data, Element element, Index offset) {
  if (element == Element::F32) return read_at<float>(data, offset);
  if (element == Element::Bool) return read_at<unsigned char>(data, offset) != 0 ? 1.0F : 0.0F;
  return widen(element, read_at<unsigned short>(data, offset));
}

__device__ inline void store(void* data, Element element, Index offset, float value) {
  if (element == Element::F32) return write_at(data, offset, value);
  if (element == Element::Bool) return write_at<unsigned char>(data, offset, value != 0);
  write_at(data, offset, static_cast<unsigned short>(narrow(element, value, 0)));
}

/// Of any type. A float loses its fraction.
__device__ inline Index load_integer(const void* data, Element element, Index offset) {
  if (element == Element::I64) return read_at<Index>(data, offset);
  if (element == Element::I32) return read_at<int>(data, offset);
  return __float2ll_rz(load(data, element, offset));
}

__device__ inline void store_integer(void* data, Element element, Index offset, Index value) {
  if (element == Element::I64) return write_at(data, offset, value);
  if (element == Element::I32) return write_at(data, offset, static_cast<int>(value));
  store(data, element, offset, static_cast<float>(value));
}

/// The place that `index` means along an axis. One out of range is reported, and gives -1.
__device__ inline Index checked_index(Index index, Index size, IndexFault* fault) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  write(fault, IndexFault{index, size, 1});
  return -1;
}

/// Where a row starts.
__device__ inline Index row_offset(const Extents& extents, const Operand& operand, unsigned row) {
  Index offset = 0;
#pragma unroll 1
  for (int axis = extents.rank - 2; axis > 0; --axis) {
    offset += row % extents.sizes[axis] * operand.strides[axis];
    row /= extents.sizes[axis];
  }
  return offset + row * operand.strides[0];
}

/// One row of an operand of a float type or bool.
class Row {
 public:
  __device__ Row(void* data, Element element, Index offset, Index step, unsigned width)
      : data_(data), element_(element), width_(width), offset_(offset), step_(step) {}
  __device__ Row(const Extents& extents, const Operand& operand, unsigned row)
      : Row(operand.data, operand.element, row_offset(extents, operand, row),
            operand.strides[extents.rank - 1], extents.sizes[extents.rank - 1]) {}

  /// From `column` on, with zeros past the end.
  template <int kCount = kPack>
  __device__ Vector<float, kCount> load_pack(unsigned column) const {
    Vector<float, kCount> pack{};
    const void* whole = vector_at<kCount>(column);
    if (!whole) {
#pragma unroll 1
      for (unsigned at = column; at < column + kCount; ++at)
        shift_in(pack, at < width_ ? load(data_, element_, offset_ + at * step_) : 0.0F);
    } else if (element_ == Element::F32) {
      pack = read_at<Vector<float, kCount>>(whole, 0);
    } else if (element_ == Element::Bool) {
      const auto bits = read_at<Vector<unsigned, kCount / 4>>(whole, 0);
#pragma unroll
      for (int i = 0; i < kCount; ++i) pack.at[i] = (bits.at[i / 4] >> i % 4 * 8 & 255) != 0;
    } else {
      const auto bits = read_at<Vector<unsigned, kCount / 2>>(whole, 0);
#pragma unroll
      for (int i = 0; i < kCount; ++i) pack.at[i] = widen(element_, bits.at[i / 2] >> i % 2 * 16);
    }
    return pack;
  }

  /// A row with one element for all columns takes the first column's.
  template <int kCount>
  __device__ void store_pack(unsigned column, Vector<float, kCount> pack) const {
    if (void* whole = element_ == Element::Bool ? nullptr : vector_at<kCount>(column)) {
      if (element_ == Element::F32) return write_at(whole, 0, pack);
      Vector<unsigned, kCount / 2> bits;
#pragma unroll
      for (int i = 0; i < kCount; i += 2)
        bits.at[i / 2] = narrow(element_, pack.at[i], pack.at[i + 1]);
      return write_at(whole, 0, bits);
    }
    const unsigned end = step_ == 0 ? 1 : width_;
#pragma unroll 1
    for (unsigned at = column; at < column + kCount && at < end; ++at) {
      store(data_, element_, offset_ + at * step_, pack.at[0]);
      shift_in(pack, 0);
    }
  }

 private:
  /// Null unless aligned vectors cover the pack.
  template <int kCount>
  __device__ void* vector_at(unsigned column) const {
    const int bytes = element_ == Element::F32 ? 4 : element_ == Element::Bool ? 1 : 2;
    char* place = static_cast<char*>(data_) + (offset_ + column) * bytes;
    const bool is_whole =
        step_ == 1 && column + kCount <= width_ &&
        (reinterpret_cast<unsigned long long>(place) & (kCount * bytes - 1) & 15) == 0;
    return is_whole ? place : nullptr;
  }

  void* data_;
  Element element_;
  unsigned width_;
  Index offset_, step_;
};

/// The pack of the calling thread, in a grid with one thread for each.
struct PackPlace {
  __device__ explicit PackPlace(const Extents& extents) {
    const unsigned packs = (extents.sizes[extents.rank - 1] + kPack - 1) / kPack;
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    row = thread / packs;
    column = thread % packs * kPack;
  }
  unsigned row, column;
};

}  // namespace rw::cuda
