// Builds the quantized loops for each instruction set, and chooses among them. Highway 1.0 has no
// products of bytes, so this uses the compiler's vectors and a few instructions of its own.

#include "kernels/cpu/quantized/loops.h"

#include <hwy/base.h>

#include <atomic>
#include <cmath>
#include <vector>

#include "kernels/cpu/quantized/lanes.h"
#include "kernels/cpu/sizes.h"

namespace rw::cpu::portable {
using Lanes = PlainLanes<4, true>;
#include "kernels/cpu/quantized/loops-inl.h"
}  // namespace rw::cpu::portable

#ifdef __x86_64__
#include <cpuid.h>
#include <immintrin.h>

#include "kernels/cpu/quantized/amx.h"

#define RW_LANES_ARE_REGISTERS

HWY_PUSH_ATTRIBUTES("avx2,fma")
namespace rw::cpu {

template <bool kDot>
struct Avx2Lanes {
  static constexpr int kLanes = 8;
  static constexpr bool kHasDot = kDot;
  using Ints = VectorOf<int32_t, 8>::Type;
  using Floats = VectorOf<float, 8>::Type;

  static Ints dot(Ints sum, Ints u, Ints s) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(u), "x"(s));
    return sum;
  }
  static Ints pairs(Ints u, Ints s) { return Ints(_mm256_maddubs_epi16(__m256i(u), __m256i(s))); }
  static Ints widen(Ints x) { return Ints(_mm256_madd_epi16(__m256i(x), _mm256_set1_epi16(1))); }
  static Ints load_bytes(const uint8_t* from) {
    return Ints(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
  }
  static void store_bytes(Ints x, uint8_t* to) {
    const __m256i gathered = _mm256_shuffle_epi8(__m256i(x), _mm256_set1_epi32(0x0c080400));
    _mm_storeu_si32(to, _mm256_castsi256_si128(gathered));
    _mm_storeu_si32(to + 4, _mm256_extracti128_si256(gathered, 1));
  }
  static Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
  static Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
  static Ints narrow(const Ints (&x)[4]) {
    const __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(__m256i(x[0]), __m256i(x[1])),
                                              _mm256_packs_epi32(__m256i(x[2]), __m256i(x[3])));
    return __builtin_shufflevector(Ints(bytes), Ints(bytes), 0, 4, 1, 5, 2, 6, 3, 7);
  }
  static float max_lane(Floats x) {
    __m128 most = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    most = _mm_max_ps(most, _mm_movehl_ps(most, most));
    return _mm_cvtss_f32(_mm_max_ss(most, _mm_movehdup_ps(most)));
  }
};

namespace avx2 {
using Lanes = Avx2Lanes<false>;
#include "kernels/cpu/quantized/loops-inl.h"
}  // namespace avx2

namespace avx_vnni {
using Lanes = Avx2Lanes<true>;
#include "kernels/cpu/quantized/loops-inl.h"
}  // namespace avx_vnni

}  // namespace rw::cpu
HWY_POP_ATTRIBUTES

HWY_PUSH_ATTRIBUTES("avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")
namespace rw::cpu {

template <bool kDot>
struct Avx512Lanes {
  static constexpr int kLanes = 16;
  static constexpr bool kHasDot = kDot;
  using Ints = VectorOf<int32_t, 16>::Type;
  using Floats = VectorOf<float, 16>::Type;

  static Ints dot(Ints sum, Ints u, Ints s) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(u), "v"(s));
    return sum;
  }
  static Ints pairs(Ints u, Ints s) { return Ints(_mm512_maddubs_epi16(__m512i(u), __m512i(s))); }
  static Ints widen(Ints x) { return Ints(_mm512_madd_epi16(__m512i(x), _mm512_set1_epi16(1))); }
  static Ints load_bytes(const uint8_t* from) {
    return Ints(_mm512_maskz_cvtepu8_epi32(
        0xffff, _mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
  }
  static void store_bytes(Ints x, uint8_t* to) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                     _mm512_maskz_cvtepi32_epi8(0xffff, __m512i(x)));
  }
  static Floats max(Floats a, Floats b) { return _mm512_maskz_max_ps(0xffff, a, b); }
  static Floats min(Floats a, Floats b) { return _mm512_maskz_min_ps(0xffff, a, b); }
  static Ints narrow(const Ints (&x)[4]) {
    const __m512i bytes = _mm512_packus_epi16(_mm512_packs_epi32(__m512i(x[0]), __m512i(x[1])),
                                              _mm512_packs_epi32(__m512i(x[2]), __m512i(x[3])));
    return __builtin_shufflevector(Ints(bytes), Ints(bytes), 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14,
                                   3, 7, 11, 15);
  }
  static float max_lane(Floats x) {
    return Avx2Lanes<false>::max_lane(
        _mm256_max_ps(_mm512_extractf32x8_ps(x, 0), _mm512_extractf32x8_ps(x, 1)));
  }
};

namespace avx512 {
using Lanes = Avx512Lanes<false>;
#include "kernels/cpu/quantized/loops-inl.h"
}  // namespace avx512

namespace avx512_vnni {
using Lanes = Avx512Lanes<true>;
#include "kernels/cpu/quantized/loops-inl.h"
}  // namespace avx512_vnni

}  // namespace rw::cpu
HWY_POP_ATTRIBUTES
#endif

namespace rw::cpu {
namespace {

std::vector<const QuantizedLoops*> find_quantized_loops() {
  std::vector<const QuantizedLoops*> tables;
#ifdef __x86_64__
  static constexpr QuantizedLoops kAvx512Vnni = avx512_vnni::table("avx512_vnni"),
                                  kAvx512 = avx512::table("avx512"),
                                  kAvxVnni = avx_vnni::table("avx_vnni"),
                                  kAvx2 = avx2::table("avx2");
  static constexpr QuantizedLoops kAmx = with_tiles<AmxTiles, kAvx512Vnni>("amx");
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  const bool has_avx512 = __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  // Clang 16 has no name for this feature.
  unsigned features = 0, others = 0;
  __get_cpuid_count(7, 1, &features, &others, &others, &others);
  const bool has_vnni = has_avx512 && __builtin_cpu_supports("avx512vnni");
  if (has_vnni && AmxTiles::request()) tables.push_back(&kAmx);
  if (has_vnni) tables.push_back(&kAvx512Vnni);
  if (has_avx2 && (features & bit_AVXVNNI)) tables.push_back(&kAvxVnni);
  if (has_avx512) tables.push_back(&kAvx512);
  if (has_avx2) tables.push_back(&kAvx2);
#endif
  static constexpr QuantizedLoops kPortable = portable::table("portable");
  tables.push_back(&kPortable);
  return tables;
}

std::atomic<const QuantizedLoops*> loops_in_use{nullptr};

}  // namespace

std::span<const QuantizedLoops* const> supported_quantized_loops() {
  static const std::vector<const QuantizedLoops*> tables = find_quantized_loops();
  return tables;
}

const QuantizedLoops& quantized_loops() {
  const QuantizedLoops* table = loops_in_use.load(std::memory_order_acquire);
  return table ? *table : *supported_quantized_loops().front();
}

void use_quantized_loops(const QuantizedLoops& table) {
  loops_in_use.store(&table, std::memory_order_release);
}

}  // namespace rw::cpu
