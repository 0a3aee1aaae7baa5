#include "tests/property/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace rw {

NamedTensors run_on(Device device, const Model& model, const NamedTensors& inputs) {
  return Session(CompiledModel(model.clone(), {.device = device, .threads = 1})).run(inputs);
}

std::string first_difference(const NamedTensors& expected, const NamedTensors& found,
                             double tolerance) {
  if (expected.size() != found.size()) return "the numbers of outputs differ";
  for (size_t output = 0; output < expected.size(); ++output) {
    const auto& [name, wanted] = expected[output];
    const auto& [other_name, got] = found[output];
    if (name != other_name || type_of(wanted) != type_of(got)) {
      return fmt::format("{}: {} became {}: {}", name, to_string(type_of(wanted)), other_name,
                         to_string(type_of(got)));
    }
    const std::vector<double> a = wanted.numbers(), b = got.numbers();
    double magnitude = 1;
    for (const double number : a)
      magnitude = std::max(magnitude, std::isfinite(number) ? std::abs(number) : 0);
    for (size_t i = 0; i < a.size(); ++i) {
      if (a[i] == b[i] || std::abs(a[i] - b[i]) <= tolerance * magnitude) continue;
      if (std::isnan(a[i]) && std::isnan(b[i])) continue;  // the mean of nothing
      return fmt::format("{}[{}]: {} became {}", name, i, a[i], b[i]);
    }
  }
  return "";
}

}  // namespace rw
