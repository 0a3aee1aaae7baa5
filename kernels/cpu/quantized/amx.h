#pragma once

// The AMX instructions. GCC 12's own do not tell the compiler that they touch memory.

#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

#include "kernels/cpu/quantized/matrix_tiles.h"

namespace rw::cpu {

struct AmxTiles {
  /// Linux gives the registers only to a process that asks for them.
  static bool request() {
    constexpr unsigned kTileAndInt8 = 3U << 24;
    constexpr long kRequestPermission = 0x1023, kTileData = 18;
    unsigned features = 0, others = 0;
    __get_cpuid_count(7, 0, &others, &others, &others, &features);
    return (features & kTileAndInt8) == kTileAndInt8 &&
           syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  }

  /// Another library on this thread may have chosen other shapes. Looking is cheaper than loading.
  static void configure() {
    struct alignas(64) Shapes {
      uint8_t palette = 1, reserved[15] = {};
      uint16_t bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    };
    static constexpr Shapes kFull;
    Shapes current;
    asm volatile("sttilecfg %0" : "=m"(current));
    if (std::memcmp(&current, &kFull, sizeof kFull) != 0) asm volatile("ldtilecfg %0" ::"m"(kFull));
  }

  template <int kTile>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" ::"i"(kTile));
  }
  template <int kTile>
  static void load(const void* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" ::"r"(from), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kTile>
  static void store(void* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" ::"r"(to), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kSums, int kRows, int kWeights>
  static void dot() {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSums), "i"(kRows), "i"(kWeights));
  }
};

}  // namespace rw::cpu
