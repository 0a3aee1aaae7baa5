#include "verify/model/output_error.h"

#include <algorithm>
#include <cmath>

#include "runtime/session.h"

namespace rw::verify {
namespace {

double relative_error(const Tensor& was, const Tensor& now) {
  if (was.sizes() != now.sizes()) return INFINITY;
  if (was.count() == 0 || !is_computable(was.dtype())) return 0;
  const std::vector<double> old = was.numbers(), moved = now.numbers();
  double gap = 0, size = 0, changed = 0;
  for (size_t i = 0; i < old.size(); ++i) {
    changed += old[i] != moved[i] ? 1 : 0;
    if (!std::isfinite(old[i])) continue;
    gap += std::isfinite(moved[i]) ? (moved[i] - old[i]) * (moved[i] - old[i]) : INFINITY;
    size += old[i] * old[i];
  }
  return is_float(was.dtype()) ? std::sqrt(gap / (size > 0 ? size : 1))
                               : changed / static_cast<double>(old.size());
}

}  // namespace

std::vector<OutputError> measure_output_errors(Model before, Model after,
                                               const NamedTensors& inputs) {
  const NamedTensors was = Session(CompiledModel(std::move(before))).run(inputs);
  const NamedTensors now = Session(CompiledModel(std::move(after))).run(inputs);
  std::vector<OutputError> errors;
  for (size_t i = 0; i < was.size(); ++i)
    errors.push_back({was[i].name, relative_error(was[i].tensor, now[i].tensor)});
  std::ranges::stable_sort(errors, std::greater(), &OutputError::error);
  return errors;
}

}  // namespace rw::verify
