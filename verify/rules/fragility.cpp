#include "verify/rules/fragility.h"

#include <cmath>

#include "engine/base/refusable.h"
#include "engine/ops/fold.h"
#include "verify/compare.h"

namespace rw::verify {
namespace {

using Finding = std::optional<std::string>;

/// The largest gap between finite elements; infinite where `found` has lost one.
double widest_gap(const Tensor& exact, const Tensor& found) {
  double widest = 0;
  for (int64_t i = 0; i < exact.count(); ++i) {
    if (!std::isfinite(exact.number(i))) continue;
    widest = std::isfinite(found.number(i))
                 ? std::max(widest, std::abs(found.number(i) - exact.number(i)))
                 : INFINITY;
  }
  return widest;
}

Tensor changed(const Tensor& tensor, auto change) {
  std::vector<double> numbers = tensor.numbers();
  for (double& number : numbers) number = change(number);
  return Tensor::from_numbers(tensor.dtype(), tensor.sizes(), numbers);
}

/// What a NaN or a huge float becomes as an integer is nowhere defined.
bool makes_integers_of_floats(const FlatGraph& graph) {
  return std::ranges::any_of(graph.steps, [&](const FlatGraph::Step& step) {
    const DType to = graph.slots[step.results[0]].dtype;
    return step.op.is_any({"Cast", "CastLike", "QuantizeLinear", "DynamicQuantizeLinear"}) &&
           is_float(graph.slots[step.inputs[0]].dtype) && !is_float(to) && to != DType::Bool;
  });
}

int64_t count_sums(const FlatGraph& graph) {
  return std::ranges::count_if(graph.steps,
                               [](const FlatGraph::Step& step) { return step.op == "ReduceSum"; });
}

class StressTest {
 public:
  StressTest(Instance& instance, const Trial& trial, const OpSet& ops, Sampler& sampler)
      : inputs_(instance.inputs),
        before_(instance.graph, ops, trial.log),
        after_(trial.rewritten, ops, trial.log),
        sampler_(sampler) {
    for (NamedTensor& input : inputs_) {
      if (is_float(input.tensor.dtype()) && input.tensor.count() > 0)
        floats_.push_back(&input.tensor);
    }
  }

  /// For an instance whose constants are out of the ordinary.
  Finding on_plain_inputs() {
    draw(1, 0);
    return after_.is_random ? Finding() : compare_classes("with an infinite constant", true, {});
  }

  Finding on_special_values() {
    if (floats_.empty() || after_.is_random || makes_integers_of_floats(before_)) return {};
    for (const double special : {NAN, INFINITY, -INFINITY}) {
      draw(1, 0);
      const std::vector<Tensor> calm = before_.run(inputs_);
      if (compare_classes("", true, {})) continue;
      Tensor& victim = *sampler_.pick(floats_);
      const double share = sampler_.one_of({0.0, 0.5, 1.0});
      const int64_t sure = sampler_.below(victim.count());
      victim = changed(victim, [&, place = int64_t{0}](double number) mutable {
        return place++ == sure || sampler_.chance(share) ? special : number;
      });
      if (auto found = compare_classes(fmt::format("where an input holds {}", special),
                                       std::isnan(special), calm))
        return found;
    }
    return {};
  }

  Finding on_hard_numbers() {
    if (floats_.empty() || after_.is_random || makes_integers_of_floats(before_)) return {};
    const DType dtype = sampler_.pick(floats_)->dtype();
    const bool is_short = dtype_bits(dtype) == 16, is_narrow = dtype == DType::F16;
    // Instances are short, so large numbers stand in for a long sum.
    const bool has_new_sum = count_sums(after_) > count_sums(before_);
    // None of the others, nor its square, lies at the edge of the type, where any order may
    // overflow.
    const double huge = is_narrow ? sampler_.one_of({100.0, 400.0, has_new_sum ? 3e4 : 400.0})
                                  : sampler_.one_of({1e4, 1e10, 1e25});
    const double tiny = is_narrow ? 1e-2 : sampler_.one_of({1e-6, 1e-6, 1e-25});
    for (const auto& [spread, centre] : {std::pair(is_narrow ? 20.0 : 100.0, 0.0),
                                         {huge / 4, huge},
                                         {tiny, 0.0},
                                         {1.0, is_short ? 100.0 : 1e4}}) {
      draw(spread, centre);
      if (auto found = compare_accuracy(spread < 1e-16))
        return fmt::format("{}, on inputs near {:g}", *found, centre != 0 ? centre : spread);
    }
    return {};
  }

 private:
  void draw(double spread, double centre) {
    const bool is_positive = sampler_.chance(0.4);
    const Tensor* spared =
        floats_.size() > 1 && sampler_.chance(0.4) ? sampler_.pick(floats_) : nullptr;
    for (Tensor* input : floats_) {
      *input = changed(*input, [&](double) {
        const double number =
            input == spared ? sampler_.normal() : centre + spread * sampler_.normal();
        return std::clamp(is_positive ? std::abs(number) : number, -dtype_max(input->dtype()),
                          dtype_max(input->dtype()));
      });
    }
  }

  /// Which of an infinity and NaN comes of a sum of infinities depends on its order, so that counts
  /// only if `tells_nan`. Two ordinary results count if `calm` has them the same.
  Finding compare_classes(const std::string& occasion, bool tells_nan,
                          std::span<const Tensor> calm) const {
    const std::vector<Tensor> was = before_.run(inputs_), now = after_.run(inputs_);
    for (size_t output = 0; output < was.size(); ++output) {
      const Tensor& expected = was[output];
      if (!is_computable(expected.dtype()) || expected.sizes() != now[output].sizes()) continue;
      const double allowed = is_float(expected.dtype()) ? 0.2 * typical_magnitude(expected) : 0;
      for (int64_t i = 0; i < expected.count(); ++i) {
        const double a = expected.number(i), b = now[output].number(i);
        const bool differs =
            std::isfinite(a) != std::isfinite(b) || (tells_nan && std::isnan(a) != std::isnan(b)) ||
            (!calm.empty() && std::isfinite(a) && std::abs(a - b) > allowed + std::abs(a) / 4);
        if (differs)
          return fmt::format("it differs {}: output {} has {:.7g} at element {}, and had {:.7g}",
                             occasion, output + 1, std::isnan(b) ? NAN : b, i,
                             std::isnan(a) ? NAN : a);
      }
    }
    return {};
  }

  /// Inputs that `vanish` beside a constant do so in f64 too, which is then no judge.
  Finding compare_accuracy(bool vanish) const {
    constexpr double kMargin = 32;
    const std::vector<Tensor> was = before_.run(inputs_), now = after_.run(inputs_);
    for (size_t output = 0; output < was.size(); ++output) {
      const DType dtype = was[output].dtype();
      if (!is_float(dtype) || was[output].sizes() != now[output].sizes() || !is_finite(was[output]))
        continue;
      const double scale = widest_gap(was[output], Tensor::zeros(dtype, was[output].sizes()));
      const double noticeable = std::max(1e-3, kMargin * dtype_epsilon(dtype)) * scale;
      if (widest_gap(was[output], now[output]) <=
          std::max(noticeable, dtype == DType::F16 ? 1e-3 : 1e-30))
        continue;
      // What the original loses, or would with other roundings, is not the rule's doing.
      ExactOptions options{.epsilon_in_use = before_.epsilon_in_use()};
      const Tensor exact = run_exactly(before_, inputs_, options).outputs[output];
      if (vanish &&
          widest_gap(exact, run_exactly(after_, inputs_, options).outputs[output]) > noticeable)
        continue;
      double noise = widest_gap(exact, was[output]);
      for (options.nudge = std::max(dtype_epsilon(dtype), dtype_epsilon(DType::F32));
           options.seed < 4; ++options.seed)
        noise = std::max(noise,
                         widest_gap(exact, run_exactly(before_, inputs_, options).outputs[output]));
      const double error = widest_gap(exact, now[output]);
      if (noise > scale / 8 || error <= kMargin * noise || scale == 0) continue;
      if (std::isinf(error))
        return fmt::format("it overflows sooner: output {} was finite, and is not", output + 1);
      return fmt::format(
          "it loses digits: output {} is off by {:.2g} of its size, and was by {:.2g}", output + 1,
          error / scale, widest_gap(exact, was[output]) / scale);
    }
    return {};
  }

  NamedTensors& inputs_;
  FlatGraph before_, after_;
  Sampler& sampler_;
  std::vector<Tensor*> floats_;
};

/// Where graphs hold -inf: the fills of masks and of padding.
bool may_be_fill(const Value& constant) {
  return std::ranges::all_of(constant.uses(), [](Use use) {
    return use.node->op.is_any({"Where", "Pad"});
  });
}

/// Gives one constant a value that graphs have but instances seldom do. True if that is -inf.
bool strain_constant(Instance& instance, Sampler& sampler) {
  std::vector<Value*> constants = instance.graph.constants();
  std::erase_if(constants, [](const Value* value) {
    return !is_float(value->type.dtype) || value->tensor.count() != 1;
  });
  if (constants.empty()) return false;
  Value& constant = *sampler.pick(constants);
  const bool is_fill = may_be_fill(constant);
  constant.tensor =
      changed(constant.tensor, [&](double number) { return is_fill ? -INFINITY : number / 64; });
  return is_fill;
}

}  // namespace

std::optional<Weakness> find_weakness(const Instance& instance, TrialRunner& runner,
                                      Sampler& sampler) {
  for (const bool is_strained : {false, true}) {
    Instance stressed = instance.clone();
    const bool has_fill = is_strained && strain_constant(stressed, sampler);
    const auto found = refusing_bad_input([&]() -> Finding {
      const std::unique_ptr<Trial> trial = runner.run(stressed);
      if (!trial || trial->bounds.has_lossy_rewrites()) return {};
      StressTest test(stressed, *trial, runner.ops(), sampler);
      const Finding special = has_fill      ? test.on_plain_inputs()
                              : is_strained ? Finding()
                                            : test.on_special_values();
      return special ? special : test.on_hard_numbers();
    });
    if (found && *found) return Weakness{**found, std::move(stressed)};
  }
  return std::nullopt;
}

}  // namespace rw::verify
