#include "tests/kernels/cpu/emulated_loops.h"

#include <cmath>

#include "kernels/cpu/quantized/lanes.h"
#include "kernels/cpu/quantized/matrix_tiles.h"

namespace rw::cpu {
namespace {

namespace narrow_pairs {
using Lanes = PlainLanes<8, false>;
#include "kernels/cpu/quantized/loops-inl.h"
}  // namespace narrow_pairs

namespace narrow_dot {
using Lanes = PlainLanes<8, true>;
#include "kernels/cpu/quantized/loops-inl.h"
}  // namespace narrow_dot

namespace wide_pairs {
using Lanes = PlainLanes<16, false>;
#include "kernels/cpu/quantized/loops-inl.h"
}  // namespace wide_pairs

namespace wide_dot {
using Lanes = PlainLanes<16, true>;
#include "kernels/cpu/quantized/loops-inl.h"
}  // namespace wide_dot

thread_local int32_t tile_registers[8][kMatrixRows][kLevelPanel];

struct PlainTiles {
  static void configure() {}
  template <int kTile>
  static void zero() {
    std::memset(tile_registers[kTile], 0, sizeof tile_registers[kTile]);
  }
  template <int kTile>
  static void load(const void* from, int64_t stride) {
    for (int64_t row = 0; row < kMatrixRows; ++row)
      std::memcpy(tile_registers[kTile][row], static_cast<const char*>(from) + row * stride,
                  kMatrixBytes);
  }
  template <int kTile>
  static void store(void* to, int64_t stride) {
    for (int64_t row = 0; row < kMatrixRows; ++row)
      std::memcpy(static_cast<char*>(to) + row * stride, tile_registers[kTile][row], kMatrixBytes);
  }
  /// TDPBUSD.
  template <int kSums, int kRows, int kWeights>
  static void dot() {
    const auto* a = reinterpret_cast<const uint8_t*>(tile_registers[kRows]);
    const auto* w = reinterpret_cast<const int8_t*>(tile_registers[kWeights]);
    for (int64_t row = 0; row < kMatrixRows; ++row) {
      for (int64_t column = 0; column < kLevelPanel; ++column) {
        for (int64_t k = 0; k < kMatrixBytes; ++k)
          tile_registers[kSums][row][column] +=
              a[row * kMatrixBytes + k] * w[k / 4 * kMatrixBytes + 4 * column + k % 4];
      }
    }
  }
};

constexpr QuantizedLoops kPlainAvx2 = narrow_pairs::table("emulated avx2"),
                         kPlainAvxVnni = narrow_dot::table("emulated avx_vnni"),
                         kPlainAvx512 = wide_pairs::table("emulated avx512"),
                         kPlainAvx512Vnni = wide_dot::table("emulated avx512_vnni"),
                         kPlainAmx = with_tiles<PlainTiles, kPlainAvx512Vnni>("emulated amx");

}  // namespace

std::vector<const QuantizedLoops*> emulated_quantized_loops() {
  return {&kPlainAvx2, &kPlainAvxVnni, &kPlainAvx512, &kPlainAvx512Vnni, &kPlainAmx};
}

}  // namespace rw::cpu
