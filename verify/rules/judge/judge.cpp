#include "verify/rules/judge/judge.h"

#include <algorithm>
#include <cmath>

#include "engine/base/error.h"
#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "verify/compare.h"

namespace rw::verify {
namespace {

constexpr int kNudgedRuns = 12;
/// A difference must be this many times the largest change that a nudge made.
constexpr double kNoiseMargin = 4;

double gap_at(const Tensor& a, const Tensor& b, int64_t element) {
  if (a.sizes() != b.sizes()) return INFINITY;
  if (!is_float(a.dtype())) return a.integer(element) == b.integer(element) ? 0 : 1;
  const double x = a.number(element), y = b.number(element);
  if (std::isfinite(x) && std::isfinite(y)) return std::abs(x - y);
  return std::isfinite(x) == std::isfinite(y) ? 0 : INFINITY;
}

double widest_range(const FlatGraph& graph) {
  double widest = 0;
  for (const FlatGraph::Step& step : graph.steps) {
    const DType dtype = graph.slots[step.results[0]].dtype;
    if (is_float(dtype)) widest = std::max(widest, dtype_max(dtype));
  }
  return widest;
}

/// The bits of the widest integers that it does arithmetic on, or more than any has.
int widest_arithmetic(const FlatGraph& graph) {
  int widest = 0;
  for (const FlatGraph::Step& step : graph.steps) {
    const DType dtype = graph.slots[step.results[0]].dtype;
    if (is_integer(dtype) && may_overflow(step.op)) widest = std::max(widest, dtype_bits(dtype));
  }
  return widest > 0 ? widest : INT32_MAX;
}

std::string spell_element(const Tensor& tensor, int64_t element) {
  if (is_float(tensor.dtype())) {
    return tensor.dtype() == DType::F64 ? fmt::format("{}", tensor.number(element))
                                        : fmt::format("{:.7g}", tensor.number(element));
  }
  return std::to_string(tensor.integer(element));
}

}  // namespace

Judge::Judge(FlatGraph before, FlatGraph after, DTypeSet wrapping)
    : before_(std::move(before)), after_(std::move(after)), exact_{.wrapping = wrapping} {
  exact_.epsilon_in_use = before_.epsilon_in_use();
  const auto count_narrowings = [&](const FlatGraph& graph) {
    return std::ranges::count_if(graph.steps, [&](const FlatGraph::Step& step) {
      return is_narrowing(graph, step, exact_.epsilon_in_use);
    });
  };
  is_fine_ = exact_.epsilon_in_use == dtype_epsilon(DType::F64) &&
             count_narrowings(before_) != count_narrowings(after_);
}

double Judge::tolerance(DType dtype) const {
  if (!is_float(dtype)) return 0;
  // Attributes are f32, so an f64 graph is in general no finer than that.
  return dtype_bits(dtype) == 16 ? dtype_epsilon(dtype) : is_fine_ ? 1e-9 : 1e-5;
}

std::vector<Judge::Suspect> Judge::find_suspects(std::span<const Tensor> was,
                                                 std::span<const Tensor> now) const {
  std::vector<Suspect> suspects;
  for (size_t output = 0; output < was.size(); ++output) {
    const Tensor& expected = was[output];
    if (expected == now[output] || !is_computable(expected.dtype())) continue;
    const double scale = typical_magnitude(expected), relative = tolerance(expected.dtype());
    // Small results are judged loosely, but not so that anything passes.
    const double size = typical_magnitude(expected, 0);
    const double most =
        size < 1e-2 && dtype_bits(expected.dtype()) > 16 ? std::max(size / 10, 2e-7) : INFINITY;
    for (int64_t i = 0; i < expected.count(); ++i) {
      const double allowed =
          std::min(relative * scale, most) + relative * std::abs(expected.number(i));
      if (std::isfinite(allowed) && gap_at(expected, now[output], i) > allowed)
        suspects.push_back({output, i, allowed});
    }
  }
  return suspects;
}

std::vector<Judge::Suspect> Judge::confirm(std::vector<Suspect> suspects,
                                           const NamedTensors& inputs,
                                           const ExactResult& was) const {
  const ExactResult now = run_exactly(after_, inputs, exact_);
  // As with floats, a reordered computation may overflow sooner. A narrower or a new one may not.
  if (now.is_extreme || now.overflowed_bits >= widest_arithmetic(before_)) return {};
  const auto gap = [](const ExactResult& a, const ExactResult& b, const Suspect& suspect) {
    const Tensor& tensor = a.outputs[suspect.output];
    return suspect.element < tensor.count()
               ? gap_at(tensor, b.outputs[suspect.output], suspect.element)
               : 0;
  };
  std::erase_if(suspects, [&](const Suspect& at) { return gap(was, now, at) <= at.tolerance; });
  ExactOptions nudged = exact_;
  for (int run = 0; run < kNudgedRuns && !suspects.empty(); ++run) {
    nudged.seed = run / 2;
    nudged.nudge = (run % 2 == 0 ? 1 : -1) * (is_fine_ ? 1e-12 : dtype_epsilon(DType::F32));
    const ExactResult near_was = run_exactly(before_, inputs, nudged),
                      near_now = run_exactly(after_, inputs, nudged);
    std::erase_if(suspects, [&](const Suspect& at) {
      const double noise = gap(was, near_was, at) + gap(now, near_now, at);
      return gap(was, now, at) <= at.tolerance + kNoiseMargin * noise;
    });
  }
  return suspects;
}

/// Reassociation may overflow at the edge of a type, but work moved down into f16 does so early.
std::optional<Judge::Suspect> Judge::find_new_overflow(std::span<const Suspect> suspects,
                                                       std::span<const Tensor> now) const {
  const double half_range = dtype_max(DType::F16);
  if (widest_range(after_) > half_range || widest_range(before_) <= half_range) return std::nullopt;
  for (const Suspect& suspect : suspects) {
    if (std::isinf(now[suspect.output].number(suspect.element))) return suspect;
  }
  return std::nullopt;
}

Judgement Judge::compare(const NamedTensors& inputs) const {
  const auto judgement = refusing_bad_input([&] { return compare_or_fail(inputs); });
  return judgement ? *judgement : Judgement();
}

Judgement Judge::compare_or_fail(const NamedTensors& inputs) const {
  if (after_.is_random) return {};
  const std::vector<Tensor> was = before_.run(inputs);
  if (std::ranges::none_of(was, has_finite_element)) return {};
  std::vector<Tensor> now;
  std::optional<std::string> fault;
  try {
    now = after_.run(inputs);
  } catch (const TooLarge&) {
    return {};
  } catch (const Error& error) {
    fault = fmt::format("the rewritten graph does not run: {}", error.what());
  }
  for (size_t i = 0; i < now.size(); ++i) {
    if (type_of(now[i]) == type_of(was[i])) continue;
    fault = fmt::format("output {} is {}, and was {}", i + 1, to_string(type_of(now[i])),
                        to_string(type_of(was[i])));
  }
  const std::vector<Suspect> suspects = fault ? std::vector<Suspect>() : find_suspects(was, now);
  if (!fault && suspects.empty()) return {true};

  const ExactResult exact = run_exactly(before_, inputs, exact_);
  if (!exact.is_defined || exact.is_extreme || exact.overflowed_bits > 0) return {};
  if (fault) return {true, fault};
  const std::vector<Suspect> guilty = confirm(suspects, inputs, exact);
  const std::optional<Suspect> at = guilty.empty() ? find_new_overflow(suspects, now) : guilty[0];
  if (!at) return {true};
  return {true, fmt::format("output {} has {} at element {}, and had {}", at->output + 1,
                            spell_element(now[at->output], at->element), at->element,
                            spell_element(was[at->output], at->element))};
}

}  // namespace rw::verify
