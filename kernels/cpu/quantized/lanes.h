#pragma once

// The few instructions that the quantized loops need, in plain C++ for any width. They are the
// portable path, and stand in for the real instructions in tests.

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace rw::cpu {

template <class T, int kCount>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias
  typedef T Type __attribute__((vector_size(kCount * sizeof(T))));
};

template <int kWidth, bool kDot>
struct PlainLanes {
  static constexpr int kLanes = kWidth;
  static constexpr bool kHasDot = kDot;
  using Ints = typename VectorOf<int32_t, kWidth>::Type;
  using Floats = typename VectorOf<float, kWidth>::Type;
  using Shorts = typename VectorOf<int16_t, 2 * kWidth>::Type;

  /// VPDPBUSD: each lane gains the four products of its bytes in `u` and `s`.
  static Ints dot(Ints sum, Ints u, Ints s) {
    return sum + widen(Ints(even_products(u, s))) + widen(Ints(odd_products(u, s)));
  }
  /// VPMADDUBSW: each half lane is the sum of two such products, and saturates.
  static Ints pairs(Ints u, Ints s) {
    const Shorts even = even_products(u, s), odd = odd_products(u, s);
    Shorts sums{};
    for (int i = 0; i < 2 * kWidth; ++i)
      sums[i] = static_cast<int16_t>(std::clamp(even[i] + odd[i], -32768, 32767));
    return Ints(sums);
  }
  /// The sum of each lane's halves.
  static Ints widen(Ints shorts) {
    using Bits = typename VectorOf<uint32_t, kWidth>::Type;
    return (Ints(Bits(shorts) << 16) >> 16) + (shorts >> 16);
  }

  static Ints load_bytes(const uint8_t* from) {
    Ints lanes{};
    for (int i = 0; i < kWidth; ++i) lanes[i] = from[i];
    return lanes;
  }
  /// Each lane is from 0 to 255.
  static void store_bytes(Ints lanes, uint8_t* to) {
    for (int i = 0; i < kWidth; ++i) to[i] = static_cast<uint8_t>(lanes[i]);
  }
  /// `b` where either is NaN.
  static Floats max(Floats a, Floats b) { return a > b ? a : b; }
  static Floats min(Floats a, Floats b) { return a < b ? a : b; }
  /// Four vectors of such lanes, as one of bytes.
  static Ints narrow(const Ints (&four)[4]) {
    uint8_t bytes[4 * kWidth];
    for (int i = 0; i < 4; ++i) store_bytes(four[i], bytes + i * kWidth);
    Ints lanes;
    std::memcpy(&lanes, bytes, sizeof lanes);
    return lanes;
  }
  static float max_lane(Floats lanes) {
    for (int i = 1; i < kWidth; ++i) lanes[0] = lanes[i] > lanes[0] ? lanes[i] : lanes[0];
    return lanes[0];
  }

 private:
  static Shorts even_products(Ints u, Ints s) {
    return (Shorts(u) & 255) * (((Shorts(s) & 255) ^ 128) - 128);
  }
  static Shorts odd_products(Ints u, Ints s) { return (Shorts(u) >> 8 & 255) * (Shorts(s) >> 8); }
};

}  // namespace rw::cpu
