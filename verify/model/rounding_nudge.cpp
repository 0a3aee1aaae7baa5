#include "verify/model/rounding_nudge.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/base/random.h"

namespace rw::verify {
namespace {

Tensor borrow(const TensorView& view) {
  const std::span bytes(view.as<const std::byte>(), byte_count(view.dtype, view.sizes));
  return Tensor::view(view.dtype, {view.sizes.begin(), view.sizes.end()}, bytes, nullptr);
}

/// The least and the greatest of the floats among the inputs.
std::pair<double, double> float_range(std::span<const TensorView> inputs) {
  double least = 0, greatest = 0;
  for (const TensorView& view : inputs) {
    if (!view || !is_float(view.dtype) || !is_computable(view.dtype)) continue;
    const Tensor input = borrow(view);
    for (int64_t i = 0; i < input.count(); ++i) {
      least = std::min(least, input.number(i));
      greatest = std::max(greatest, input.number(i));
    }
  }
  return {least, greatest};
}

/// A sum's rounding is of the size of its terms, also where they cancel.
double typical_term(const Node& node, const Tensor& result) {
  if (!has_trait(node.op, Trait::Product)) return 0;
  double sum = 0;
  for (int64_t i = 0; i < result.count(); ++i)
    sum += std::isfinite(result.number(i)) ? std::abs(result.number(i)) : 0;
  return sum / static_cast<double>(std::max<int64_t>(result.count(), 1));
}

/// True if it overflowed.
bool nudge_result(int run, const Node& node, std::span<const TensorView> inputs, Tensor result) {
  const DType dtype = result.dtype();
  // Attributes are f32, so an f64 graph is no finer than that.
  const double step =
      dtype_bits(dtype) == 16 ? dtype_epsilon(dtype) : 4 * dtype_epsilon(DType::F32);
  const double most = dtype_max(dtype), term = typical_term(node, result);
  std::optional<std::pair<double, double>> range;
  bool overflowed = false;
  for (int64_t i = 0; i < result.count(); ++i) {
    const double number = result.number(i);
    // Small round numbers are exact, so that ties and zeros stay what they are.
    if (std::abs(number) <= 64 && std::fmod(number, 0.25) == 0) continue;
    if (std::abs(number) >= most * (1 - 4 * step)) {
      if (!range) range = float_range(inputs);
      // A mask's fill, or an infinity that is only passed on.
      if (range->first <= -most || range->second > most) continue;
      overflowed = true;
      result.set_number(i, NAN);
      continue;
    }
    Random random(std::bit_cast<uint64_t>(number) + run / 2 * 0x10001ULL + node.id() * 0x101ULL);
    const double sign = (random.below(2) == 0) == (run % 2 == 0) ? 1 : -1;
    result.set_number(
        i, number + sign * (0.5 + random.uniform() / 2) * step * (std::abs(number) + term));
  }
  return overflowed;
}

/// A product that rounds to levels inside shows no float to nudge, so a few levels move a step.
void flip_levels(int run, const Node& node, const TensorView& result) {
  constexpr int64_t kLevelsPerFlip = 4096;
  Random random(run * 0x10001ULL + node.id() * 0x101ULL);
  for (int64_t done = 0; done < result.count(); done += kLevelsPerFlip)
    result.as<uint8_t>()[random.below(result.count())] ^= 1;
}

}  // namespace

ResultHook rounding_nudge(int run, bool& overflowed) {
  // Nudging an exact op would break ties that every right rewrite keeps.
  return [run, &overflowed](const Node& node, std::span<const TensorView> inputs,
                            const TensorView& result) {
    if (is_float(result.dtype) && is_computable(result.dtype) && !has_trait(node.op, Trait::Exact))
      overflowed |= nudge_result(run, node, inputs, borrow(result));
    if (has_trait(node.op, Trait::Product) && dtype_bits(result.dtype) == 8)
      flip_levels(run, node, result);
  };
}

}  // namespace rw::verify
