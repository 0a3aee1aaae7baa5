#pragma once

// Host code that prepares extents and operands.

#include "kernels/cuda/array.h"

namespace rw::cuda {

constexpr unsigned kBlockThreads = 256;

constexpr Index divide_up(Index count, Index part) { return (count + part - 1) / part; }
constexpr Index round_up(Index count, Index part) { return divide_up(count, part) * part; }
/// For a grid with one thread for each of `count` things.
constexpr unsigned blocks_for(Index count) {
  return static_cast<unsigned>(divide_up(count, kBlockThreads));
}

constexpr int size_of(Element element) {
  if (element == Element::F16 || element == Element::BF16) return 2;
  return element == Element::Bool ? 1 : element == Element::I64 ? 8 : 4;
}
constexpr bool is_whole_number(Element element) {
  return element == Element::I32 || element == Element::I64;
}

/// Null stays null.
inline void* advanced(const void* data, Element element, Index count) {
  return data ? static_cast<char*>(const_cast<void*>(data)) + count * size_of(element) : nullptr;
}
/// The largest power of two, up to 256, that divides the address.
unsigned alignment_of(const void* data);

inline unsigned width_of(const Extents& extents) { return extents.sizes[extents.rank - 1]; }
unsigned rows_of(const Extents& extents);
inline Index packs_of(const Extents& extents) {
  return rows_of(extents) * divide_up(width_of(extents), kPack);
}
/// For a block that shares a row, with about that many elements a thread.
unsigned threads_for_row(unsigned width, unsigned per_thread);

/// Drops axes of size 1, and joins neighbours along which every operand runs evenly. Under
/// `keeps_rows` the last axis stays as it is.
void merge_axes(Extents& extents, Operand* operands, int count, bool keeps_rows = false);

}  // namespace rw::cuda
