#include "verify/rules/proof/weight_finder.h"

#include <cmath>
#include <map>

#include "verify/rules/proof/number_reader.h"

namespace rw::verify {
namespace {

/// From the boldest to the least.
enum class Move : uint8_t { Each, Alike, KeepingZeros, BarelyUp, BarelyDown };

double moved_far(double number, DType dtype, Sampler& sampler) {
  for (;;) {
    const double step = (0.03 + 0.27 * sampler.uniform()) * sampler.one_of({1, -1});
    const double moved =
        rounded_to(dtype, std::abs(number) < 1e-4 && (number == 0 || dtype == DType::F16)
                              ? step
                              : number * (1 + step));
    if (std::isfinite(moved) && (!is_short_binary(moved, dtype) || sampler.chance(0.001)))
      return moved;
  }
}

/// Just past what a literal in a pattern still matches.
double moved_barely(double number, DType dtype, int direction) {
  const double least = dtype == DType::F16 ? 0x1p-24 : dtype == DType::F64 ? 1e-300 : 1e-36;
  return rounded_to(
      dtype, number + direction * std::max(least, 3 * dtype_epsilon(dtype) * std::abs(number)));
}

std::vector<double> moved_numbers(const Weights& old, Move move, Sampler& sampler) {
  std::map<double, double> alike;
  std::vector<double> numbers = old.numbers;
  for (double& number : numbers) {
    if (!std::isfinite(number) || (number == 0 && move == Move::KeepingZeros)) continue;
    const double moved = move >= Move::BarelyUp
                             ? moved_barely(number, old.dtype, move == Move::BarelyUp ? 1 : -1)
                             : moved_far(number, old.dtype, sampler);
    if (std::isfinite(moved))
      number = move == Move::Each ? moved : alike.try_emplace(number, moved).first->second;
  }
  return numbers;
}

}  // namespace

std::optional<Weights> WeightFinder::try_moving(
    const Instance& instance, const Weights& old, const std::string& place,
    absl::FunctionRef<void(const std::vector<double>&)> set) {
  const bool is_filled = std::ranges::count(old.numbers, old.numbers[0]) == std::ssize(old.numbers);
  const std::pair key(outcome_ + place + std::string(dtype_name(old.dtype)), old.numbers[0]);
  if (std::isnan(old.numbers[0]) || (is_filled && fixed_.contains(key))) return std::nullopt;
  for (const Move move :
       {Move::Each, Move::Alike, Move::KeepingZeros, Move::BarelyUp, Move::BarelyDown}) {
    if ((move == Move::Alike && old.numbers.size() == 1) ||
        (move == Move::KeepingZeros && is_filled))
      continue;
    const std::vector<double> numbers = moved_numbers(old, move, sampler_);
    if (numbers == old.numbers) continue;
    set(numbers);
    if (runner_.outcome_on(instance) != outcome_) continue;
    Weights open{old.dtype};
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (numbers[i] != old.numbers[i] && std::isfinite(numbers[i]))
        open.numbers.push_back(numbers[i]);
    }
    return open;
  }
  set(old.numbers);
  if (is_filled) fixed_.insert(key);
  return std::nullopt;
}

std::vector<Weights> WeightFinder::generalize(Instance& instance) {
  outcome_ = runner_.outcome_on(instance);
  std::vector<Weights> found;
  std::vector<Value*> left = instance.graph.constants();
  std::erase_if(left, [](const Value* value) {
    return !is_float(value->type.dtype) || value->tensor.count() == 0 || value->uses().empty();
  });
  for (size_t next = 0; next < left.size(); ++next) {
    const Tensor old = left[next]->tensor;
    const Use use = left[next]->uses()[0];
    // Equal constants are one value to a rule, which may need them to be.
    std::vector<Value*> equal{left[next]};
    for (const bool together : {false, true}) {
      for (size_t other = left.size(); together && --other > next;) {
        if (left[other]->tensor == old) equal.push_back(left[other]);
      }
      if (together && equal.size() == 1) break;
      const auto weights = try_moving(
          instance, {old.dtype(), old.numbers()},
          fmt::format("{}{}{}", use.node->op.str(), use.slot, together), [&](auto& numbers) {
            for (Value* value : equal)
              value->tensor = Tensor::from_numbers(old.dtype(), old.sizes(), numbers);
          });
      if (!weights) continue;
      found.push_back(*weights);
      std::erase_if(left, [&](Value* value) {
        return value != equal[0] && std::ranges::count(equal, value) > 0;
      });
      break;
    }
  }
  for (Node* node : instance.graph.sorted_nodes()) {
    std::vector<AttributeSpec> specs = runner_.ops().find(node->op)->attributes;
    for (const Extension* extension : runner_.ops().extensions_on(*node))
      specs.insert(specs.end(), extension->parameters.begin(), extension->parameters.end());
    for (const AttributeSpec& spec : specs) {
      const std::optional<Attribute> value = attribute_or_default(*node, spec);
      if (!value || kind_of(*value) != AttributeKind::Float) continue;
      const Attributes written = node->attributes;
      const auto weights = try_moving(
          instance, {DType::F32, {std::get<float>(*value)}}, node->op.str() + spec.name,
          [&](auto& numbers) { node->attributes.set(spec.name, static_cast<float>(numbers[0])); });
      if (weights)
        found.push_back(*weights);
      else
        node->attributes = written;
    }
  }
  return found;
}

}  // namespace rw::verify
