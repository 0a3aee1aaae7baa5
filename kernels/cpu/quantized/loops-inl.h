// The table of quantized loops for one `Lanes`. It is included once for each instruction set, in a
// namespace of its own, and so has no include guard. Clang would compile a lambda here for no
// target.

using Ints = Lanes::Ints;
using Floats = Lanes::Floats;
using Bits = VectorOf<uint32_t, Lanes::kLanes>::Type;
using Shorts = VectorOf<uint16_t, 2 * Lanes::kLanes>::Type;
constexpr int64_t kLanes = Lanes::kLanes;
constexpr int kPanelVectors = kLevelPanel / kLanes;

template <class Vector>
[[gnu::always_inline]] inline Vector load(const void* from) {
  Vector value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class Vector>
[[gnu::always_inline]] inline void store(Vector value, void* to) {
  std::memcpy(to, &value, sizeof value);
}

/// Four bytes, in each lane.
[[gnu::always_inline]] inline Ints repeated(const void* from) {
  return Ints{} + load<int32_t>(from);
}
[[gnu::always_inline]] inline Floats splat(float value) { return value - Floats{}; }
[[gnu::always_inline]] inline Floats to_floats(Ints x) {
  return __builtin_convertvector(x, Floats);
}
[[gnu::always_inline]] inline Ints add_words(Ints a, Ints b) { return Ints(Bits(a) + Bits(b)); }
[[gnu::always_inline]] inline Ints add_shorts(Ints a, Ints b) {
  return Ints(Shorts(a) + Shorts(b));
}

/// Keeps GCC from reordering a long sum, for which it would run out of registers.
[[gnu::always_inline]] inline void pin([[maybe_unused]] Ints& sum) {
#ifdef RW_LANES_ARE_REGISTERS
  asm("" : "+v"(sum));
#endif
}

/// A NaN stays.
[[gnu::always_inline]] inline Floats clamp(Floats x, Floats low, Floats high) {
  return Lanes::min(high, Lanes::max(low, x));
}

#include "kernels/cpu/quantized/byte_tiles-inl.h"
#include "kernels/cpu/quantized/level_tiles-inl.h"
#include "kernels/cpu/quantized/rounding-inl.h"

constexpr QuantizedLoops table(const char* name) {
  return {.name = name,
          .has_byte_dot = Lanes::kHasDot,
          .multiply_bytes = multiply_bytes,
          .add_scattered_steps = add_scattered_steps,
          .multiply_nibbles = multiply_nibbles,
          .multiply_row = multiply_row,
          .expand = expand,
          .finish = finish,
          .quantize = quantize,
          .dequantize = dequantize,
          .widen_range = widen_range,
          .round_row = round_row};
}
