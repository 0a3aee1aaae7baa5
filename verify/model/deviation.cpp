#include "verify/model/deviation.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/graph/type.h"
#include "verify/compare.h"

namespace rw::verify {

void Deviation::widen(const Deviation& other) {
  largest = std::max(largest, other.largest);
  mean = std::max(mean, other.mean);
  changed = std::max(changed, other.changed);
  has_other_shape |= other.has_other_shape;
}

bool Deviation::is_within(const Deviation& noise) const {
  constexpr double kMargin = 4;
  return noise.has_other_shape ||
         (!has_other_shape && largest <= kMargin * noise.largest && mean <= kMargin * noise.mean &&
          changed <= kMargin * noise.changed);
}

bool Deviation::is_gross() const { return has_other_shape || mean > 0.01 || changed > 0.1; }

Deviation measure_deviation(const Tensor& expected, const Tensor& found, double tolerance,
                            const std::vector<bool>& excused) {
  Deviation deviation;
  if (type_of(expected) != type_of(found)) {
    return {.has_other_shape = true,
            .description = fmt::format("is {}, and was {}", to_string(type_of(found)),
                                       to_string(type_of(expected)))};
  }
  if (expected == found) return deviation;
  if (!is_computable(expected.dtype())) return {.changed = 1, .description = "has other values"};
  const double scale = typical_magnitude(expected, 0), share = 1.0 / expected.count();
  const bool of_floats = is_float(expected.dtype());
  int64_t worst = -1;
  for (int64_t i = 0; i < expected.count(); ++i) {
    if (!excused.empty() && excused[i]) continue;
    const double was = expected.number(i), now = found.number(i);
    if (of_floats && std::isfinite(was) && std::isfinite(now)) {
      const double gap = std::abs(now - was) / (scale + std::abs(was));
      if (gap <= tolerance) continue;
      if (gap > deviation.largest && deviation.changed == 0) worst = i;
      deviation.largest = std::max(deviation.largest, gap);
      deviation.mean += gap * share;
    } else if (of_floats ? now != was && !(std::isnan(now) && std::isnan(was))
                         : expected.integer(i) != found.integer(i)) {
      if (deviation.changed == 0) worst = i;
      deviation.changed += share;
    }
  }
  if (worst < 0) return deviation;
  deviation.description = fmt::format("has {:.7g} at element {}, and had {:.7g}",
                                      found.number(worst), worst, expected.number(worst));
  return deviation;
}

}  // namespace rw::verify
