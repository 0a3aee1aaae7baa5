#include "verify/gradients/slope_check.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/base/refusable.h"
#include "engine/ops/fold.h"
#include "verify/rules/judge/exact_run.h"

namespace rw::verify {
namespace {

constexpr double kSlopeStep = 1e-5;
/// No Cast rounds.
constexpr ExactOptions kUnrounded{.epsilon_in_use = 1};

Tensor random_like(const Tensor& like, Random& random) {
  std::vector<double> numbers(like.count());
  for (double& number : numbers) number = random.normal();
  return Tensor::from_numbers(DType::F64, like.sizes(), numbers);
}

double dot(const Tensor& a, const Tensor& b) {
  const std::vector<double> first = a.numbers(), second = b.numbers();
  return std::inner_product(first.begin(), first.end(), second.begin(), 0.0);
}

/// Literals and folded constants keep the rounding of their type.
double tolerance_of(const FlatGraph& graph) {
  double epsilon = dtype_epsilon(DType::F32);
  for (const FlatGraph::Slot& slot : graph.slots) {
    if (is_float(slot.dtype)) epsilon = std::max(epsilon, dtype_epsilon(slot.dtype));
  }
  return std::max(2e-5, 8 * epsilon);
}

/// The sum of the float outputs, each weighted by the gradient that arrives at it.
class WeightedSum {
 public:
  WeightedSum(const FlatGraph& graph, const NamedTensors& inputs, Random& random)
      : graph_(graph), inputs_(inputs) {
    const ExactResult result = run_exactly(graph, inputs, kUnrounded);
    is_defined_ = result.is_defined && !result.is_extreme && !graph.is_random;
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      const Tensor& output = result.outputs[i];
      weights_.push_back({graph.outputs[i].name + ".grad",
                          is_float(output.dtype()) ? random_like(output, random) : Tensor()});
      if (!weights_.back().tensor) continue;
      value_ += dot(output, weights_.back().tensor);
      size_ += std::sqrt(dot(output, output));
    }
  }

  bool is_defined() const { return is_defined_ && std::isfinite(size_); }
  const NamedTensors& weights() const { return weights_; }
  double size() const { return size_; }

  /// From here to where input `index` has moved by `step` along `way`.
  double slope(size_t index, const Tensor& way, double step) const {
    NamedTensors moved = inputs_;
    std::vector<double> numbers = moved[index].tensor.numbers();
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] += step * way.number(static_cast<int64_t>(i));
    moved[index].tensor = Tensor::from_numbers(DType::F64, way.sizes(), numbers);
    const std::vector<Tensor> outputs = run_exactly(graph_, moved, kUnrounded).outputs;
    double value = 0;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor& weight = weights_[i].tensor;
      if (weight) value += weight.sizes() == outputs[i].sizes() ? dot(outputs[i], weight) : NAN;
    }
    return (value - value_) / step;
  }

 private:
  const FlatGraph& graph_;
  const NamedTensors& inputs_;
  NamedTensors weights_;
  double value_ = 0, size_ = 0;
  bool is_defined_;
};

struct MeasuredSlope {
  double value;
  /// What the measurement itself is off by, and how far the two sides differ.
  double noise, kink;
};

MeasuredSlope measure_slope(const WeightedSum& sum, size_t index, const Tensor& way, double step) {
  const double right = sum.slope(index, way, step), left = sum.slope(index, way, -step);
  const double wide = (sum.slope(index, way, 3 * step) + sum.slope(index, way, -3 * step)) / 2;
  return {(right + left) / 2, std::abs((right + left) / 2 - wide), std::abs(right - left)};
}

}  // namespace

SlopeCheck check_slopes(const Instance& instance, const Model& backward,
                        const std::vector<std::string>& wrt, Random& random) {
  const FoldLog no_folds;
  const FlatGraph forward(instance.graph, backward.ops, no_folds);
  const FlatGraph both(backward.graph, backward.ops, no_folds);
  const WeightedSum sum(forward, instance.inputs, random);
  if (!sum.is_defined()) return {};
  NamedTensors inputs = instance.inputs;
  inputs.insert(inputs.end(), sum.weights().begin(), sum.weights().end());
  const auto found = refusing_bad_input([&] { return run_exactly(both, inputs, kUnrounded); });
  if (!found) return {true, "the backward pass fails: " + found.refusal().reason};

  SlopeCheck check;
  for (size_t i = 0; i < wrt.size() && !check.difference; ++i) {
    const size_t index = std::ranges::find(inputs, wrt[i], &NamedTensor::name) - inputs.begin();
    const Tensor& gradient = found->outputs[forward.outputs.size() + i];
    if (gradient.sizes() != inputs[index].tensor.sizes()) {
      return {true, fmt::format("the gradient of {} has the sizes [{}], not [{}]", wrt[i],
                                fmt::join(gradient.sizes(), ", "),
                                fmt::join(inputs[index].tensor.sizes(), ", "))};
    }
    const Tensor way = random_like(gradient, random);
    const MeasuredSlope slope = measure_slope(sum, index, way, kSlopeStep);
    const double norm = is_finite(gradient) ? std::sqrt(dot(gradient, gradient)) : 0;
    const double scale = std::abs(slope.value) + norm + 0.1 + 1e-3 * sum.size();
    if (!(slope.noise < 1e-4 * scale && slope.kink < 1e-2 * scale)) continue;
    check.compared = true;
    const double claimed = dot(gradient, way);
    const double allowed = tolerance_of(both) * scale;
    if (std::abs(claimed - slope.value) <= allowed + 10 * slope.noise + slope.kink) continue;
    // An op that takes no f64 may round so that two short steps agree by chance.
    const MeasuredSlope coarse = measure_slope(sum, index, way, 100 * kSlopeStep);
    if (std::abs(claimed - coarse.value) < std::abs(claimed - slope.value) / 3) continue;
    check.difference = fmt::format(
        "as {} moves along a random direction, its gradient gives a slope of {:.6g}, but finite "
        "differences give {:.6g}",
        wrt[i], claimed, slope.value);
  }
  return check;
}

}  // namespace rw::verify
