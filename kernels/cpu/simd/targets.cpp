// Highway includes this file once for each instruction set, and with it the other files of this
// folder, which therefore have no include guards.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "kernels/cpu/simd.h"
#include "kernels/cpu/sizes.h"

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_EMU128 | HWY_SCALAR))
#elif !defined(HWY_COMPILE_ONLY_STATIC)
#define HWY_COMPILE_ONLY_STATIC
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/targets.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

HWY_BEFORE_NAMESPACE();

#include "kernels/cpu/simd/vector-inl.h"

#include "kernels/cpu/simd/math-inl.h"

#include "kernels/cpu/simd/image-inl.h"
#include "kernels/cpu/simd/map-inl.h"
#include "kernels/cpu/simd/rows-inl.h"
#include "kernels/cpu/simd/tile-inl.h"

#include "kernels/cpu/simd/backward-inl.h"
#include "kernels/cpu/simd/depthwise-inl.h"
#include "kernels/cpu/simd/softmax-inl.h"
#include "kernels/cpu/simd/sparse-inl.h"

#include "kernels/cpu/simd/panel-inl.h"

namespace rw::cpu::HWY_NAMESPACE {

const Simd* table() {
  static const Simd functions {
#if HWY_TARGET == HWY_AVX3
    .name = "avx512",
#elif HWY_TARGET == HWY_AVX2
    .name = "avx2",
#else
    .name = "portable",
#endif
    .lanes = kLanes, .panel_width = kPanelWidth, .has_bf16_dot = cpu_has_bf16_dot(),
    .multiply = multiply, .multiply_sparse = multiply_sparse, .multiply_few = multiply_few,
    .expand = expand, .finish = finish, .dot_rows = dot_rows, .activate = activate,
    .binary = binary, .map_unary = map_unary, .map_choice = map_choice, .normalize = normalize,
    .standardize = standardize, .exp_sum = exp_sum, .softmax_step = softmax_step,
    .scale_rows = scale_rows, .hide = hide, .transpose = transpose,
    .transpose_bytes = transpose_bytes, .rotate = rotate, .widen = widen, .narrow = narrow,
    .sum = sum, .squared_deviations = squared_deviations, .column_moments = column_moments,
    .max_value = max_value, .max_magnitude = max_magnitude, .slide = slide, .depthwise = depthwise,
    .winograd_input = winograd_input, .winograd_output = winograd_output,
    .activation_gradient = activation_gradient, .norm_gradient = norm_gradient,
    .softmax_gradient = softmax_gradient
  };
  return &functions;
}

}  // namespace rw::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace rw::cpu {
namespace {

std::vector<const Simd*> find_tables() {
  std::vector<const Simd*> tables;
#if (HWY_TARGETS & HWY_AVX3) && HWY_STATIC_TARGET != HWY_AVX3
  if (hwy::SupportedTargets() & HWY_AVX3) tables.push_back(N_AVX3::table());
#endif
#if (HWY_TARGETS & HWY_AVX2) && HWY_STATIC_TARGET != HWY_AVX2
  if (hwy::SupportedTargets() & HWY_AVX2) tables.push_back(N_AVX2::table());
#endif
  tables.push_back(HWY_STATIC_DISPATCH(table)());
  return tables;
}

std::atomic<const Simd*> table_in_use{nullptr};

}  // namespace

std::span<const Simd* const> supported_simd() {
  static const std::vector<const Simd*> tables = find_tables();
  return tables;
}

const Simd& simd() {
  const Simd* table = table_in_use.load(std::memory_order_acquire);
  return table ? *table : *supported_simd().front();
}

void use_simd(const Simd& table) { table_in_use.store(&table, std::memory_order_release); }

}  // namespace rw::cpu
#endif
