#include "verify/compare.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/base/text.h"
#include "engine/graph/type.h"

namespace rw::verify {
namespace {

double tolerance_of(DType dtype) {
  // Attributes are f32, so even an f64 graph is no finer than that.
  return dtype_bits(dtype) == 16 ? 8 * dtype_epsilon(dtype) : 1e-5;
}

std::optional<std::string> compare_tensors(const Tensor& expected, const Tensor& found,
                                           double least_tolerance) {
  if (type_of(expected) != type_of(found)) {
    return fmt::format("is {}, and was {}", to_string(type_of(found)),
                       to_string(type_of(expected)));
  }
  if (expected == found) return std::nullopt;
  if (!is_computable(expected.dtype())) return "has other values";
  const std::vector<double> was = expected.numbers();
  const double scale = typical_magnitude(expected);
  for (int64_t i = 0; i < expected.count(); ++i) {
    const double now = found.number(i);
    const bool same =
        !is_float(expected.dtype()) ? expected.integer(i) == found.integer(i)
        : !std::isfinite(was[i])
            ? now == was[i] || (std::isnan(now) && std::isnan(was[i]))
            : std::abs(now - was[i]) <= std::max(least_tolerance, tolerance_of(expected.dtype())) *
                                            (scale + std::abs(was[i]));
    if (!same) return fmt::format("has {:.7g} at element {}, and had {:.7g}", now, i, was[i]);
  }
  return std::nullopt;
}

}  // namespace

bool has_finite_element(const Tensor& tensor) {
  for (int64_t i = 0; i < tensor.count() && is_float(tensor.dtype()); ++i) {
    if (std::isfinite(tensor.number(i))) return true;
  }
  return !is_float(tensor.dtype()) || tensor.count() == 0;
}

double typical_magnitude(const Tensor& tensor, double least) {
  double scale = least;
  for (const double number : tensor.numbers()) {
    // A mask's fill value would otherwise excuse any error beside it.
    if (std::abs(number) < 9e3) scale = std::max(scale, std::abs(number));
  }
  return scale > 0 ? scale : 1;
}

std::optional<std::string> find_difference(const NamedTensors& expected, const NamedTensors& found,
                                           double least_tolerance) {
  for (size_t i = 0; i < expected.size(); ++i) {
    if (const auto difference =
            compare_tensors(expected[i].tensor, found.at(i).tensor, least_tolerance)) {
      return fmt::format("output '{}' {}", printable(expected[i].name), *difference);
    }
  }
  return std::nullopt;
}

}  // namespace rw::verify
