#include "engine/lang/eval/operators.h"

#include <cmath>

#include "engine/base/error.h"
#include "engine/lang/eval/arithmetic_log.h"
#include "engine/ops/presumption.h"

namespace rw::lang {
namespace {

std::optional<bool> negated(std::optional<bool> outcome) {
  return outcome ? std::optional(!*outcome) : std::nullopt;
}

std::optional<bool> is_at_most(const Datum& left, const Datum& right) {
  if (!left.as<double>() && !right.as<double>())
    return Presumption::decide(compare_less_equal, left.to_dim(), right.to_dim());
  if (left.as<double>() && right.as<double>() && compare_equal(left, right) == true) return true;
  const auto range = [](const Datum& datum) {
    if (const auto* number = datum.as<double>()) return std::pair(*number, *number);
    const Bounds bounds = datum.to_dim().bounds();
    return std::pair(static_cast<double>(bounds.low), static_cast<double>(bounds.high));
  };
  const auto [left_low, left_high] = range(left);
  const auto [right_low, right_high] = range(right);
  if (left_high <= right_low) return true;
  if (left_low > right_high) return false;
  return std::nullopt;  // also for NaN
}

std::optional<bool> is_member(const Datum& item, const Datum& list) {
  if (item.text() && list.text()) return list.text()->find(*item.text()) != std::string::npos;
  std::optional<bool> found = false;
  for (const Datum& candidate : list.to_list()) {
    const std::optional<bool> same = compare_equal(item, candidate);
    if (same == true) return true;
    if (!same) found.reset();
  }
  return found;
}

Datum repeated(const Datum::List& items, int64_t times) {
  constexpr int64_t kMostItems = 1 << 20;
  if (items.empty()) return items;
  if (times > kMostItems / std::ssize(items)) fail("a repeated list may hold {} items", kMostItems);
  Datum::List all;
  for (; times > 0; --times) all.insert(all.end(), items.begin(), items.end());
  return all;
}

Datum calculate_integers(Operator op, Dim a, Dim b) {
  if (op >= Operator::Divide && b == 0) fail("division by zero");
  if (op == Operator::Divide) {
    if (const std::optional<Dim> quotient = exact_div(a, b)) return *quotient;
    if (!a.is_constant() || !b.is_constant())
      fail("{} is not known to be a multiple of {}", rw::to_string(a), rw::to_string(b));
    return ArithmeticLog::note("/", a, b,
                               static_cast<double>(a.value()) / static_cast<double>(b.value()));
  }
  const Dim result = op == Operator::Add        ? a + b
                     : op == Operator::Subtract ? a - b
                     : op == Operator::Multiply ? a * b
                                                : floor_mod(a, b);
  if (a.is_constant() && b.is_constant() && !result.is_constant())
    fail("the result does not fit in 64 bits");
  return result;
}

}  // namespace

Datum calculate(Operator op, const Datum& left, const Datum& right) {
  if (op == Operator::Add && left.text() && right.text()) return *left.text() + *right.text();
  if (op == Operator::Add && left.list()) {
    Datum::List joined = *left.list();
    joined.insert(joined.end(), right.to_list().begin(), right.to_list().end());
    return joined;
  }
  if (op == Operator::Multiply && left.list()) return repeated(*left.list(), right.to_integer());
  if (left.value() || right.value())
    fail("arithmetic takes numbers; on tensors use an op, or '.value' of a constant");
  if (!left.as<double>() && !right.as<double>())
    return calculate_integers(op, left.to_dim(), right.to_dim());
  const double a = left.to_number(), b = right.to_number();
  if (op >= Operator::Divide && b == 0) fail("division by zero");
  const double result = op == Operator::Add        ? a + b
                        : op == Operator::Subtract ? a - b
                        : op == Operator::Multiply ? a * b
                        : op == Operator::Divide   ? a / b
                                                   : a - std::floor(a / b) * b;
  return ArithmeticLog::note(spelling_of(op), left, right, result);
}

std::optional<bool> compare(Operator op, const Datum& left, const Datum& right) {
  const auto is_number = [](const Datum& side) {
    return side.as<double>() || side.as<Datum::Integer>();
  };
  if ((left.value() && is_number(right)) || (right.value() && is_number(left)))
    fail("a tensor does not compare with a number; use '.value' of a constant, or 'is_filled'");
  switch (op) {
    case Operator::Equal: return compare_equal(left, right);
    case Operator::NotEqual: return negated(compare_equal(left, right));
    case Operator::LessEqual: return is_at_most(left, right);
    case Operator::Greater: return negated(is_at_most(left, right));
    case Operator::GreaterEqual: return compare(Operator::LessEqual, right, left);
    case Operator::Less: return compare(Operator::Greater, right, left);
    case Operator::In: return is_member(left, right);
    default: return negated(is_member(left, right));
  }
}

}  // namespace rw::lang
