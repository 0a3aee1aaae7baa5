#include "engine/lang/datum.h"

#include <algorithm>
#include <cmath>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/ops/presumption.h"

namespace rw::lang {
namespace {

constexpr int kMaxListDepth = 100;
constexpr int64_t kMaxListLeaves = 1 << 22;

[[noreturn]] void wrong_kind(std::string_view expected, const Datum& found) {
  fail("expected {}, found {}", expected, to_string(found));
}

bool is_whole(double number) { return number == std::floor(number) && std::abs(number) < 0x1p63; }

/// Attributes hold truth values and element types as integers.
std::optional<Dim> integer_form(const Datum& datum) {
  if (const auto* integer = datum.as<Datum::Integer>()) return integer->dim;
  if (const auto* truth = datum.as<bool>()) return Dim(*truth);
  if (const auto* dtype = datum.as<DType>()) return Dim(static_cast<int64_t>(*dtype));
  const auto* number = datum.as<double>();
  if (number && is_whole(*number)) return Dim(static_cast<int64_t>(*number));
  return std::nullopt;
}

bool same_number(const Datum& a, const Datum& b) {
  if (a.rounding() != DType::Undefined && b.rounding() == DType::Undefined)
    return rounds_to(b.to_number(), a.to_number(), a.rounding());
  if (b.rounding() != DType::Undefined && a.rounding() == DType::Undefined)
    return rounds_to(a.to_number(), b.to_number(), b.rounding());
  // An attribute is held as it was written, and a constant as it was rounded.
  if (a.rounding() == DType::F32 && b.rounding() == DType::F32)
    return static_cast<float>(a.to_number()) == static_cast<float>(b.to_number());
  return a.to_number() == b.to_number();
}

Dim from_front(Dim axis, int rank) {
  return axis.is_constant() && axis.value() < 0 ? axis + rank : axis;
}

}  // namespace

Datum::Datum(List items) {
  int depth = 1;
  int64_t leaves = 1;
  for (const Datum& item : items) {
    const Nested* inner = item.shared<Nested>();
    depth = std::max(depth, inner ? inner->depth + 1 : 1);
    leaves += inner ? inner->leaves : 1;
  }
  if (depth > kMaxListDepth || leaves > kMaxListLeaves) {
    fail("a list may nest {} deep and hold {} items", kMaxListDepth, kMaxListLeaves);
  }
  own(std::make_shared<const Nested>(Nested{std::move(items), depth, leaves}));
}

Dim Datum::to_dim() const {
  const std::optional<Dim> dim = as<DType>() ? std::nullopt : integer_form(*this);
  if (!dim) wrong_kind("an integer", *this);
  return *dim;
}

int64_t Datum::to_integer() const {
  const Dim dim = to_dim();
  if (!dim.is_constant()) wrong_kind("a known integer", *this);
  return dim.value();
}

double Datum::to_number() const {
  if (const auto* number = as<double>()) return *number;
  if (!as<Integer>() && !as<bool>()) wrong_kind("a number", *this);
  return static_cast<double>(to_integer());
}

bool Datum::to_bool() const {
  if (const auto* truth = as<bool>()) return *truth;
  if (const auto* flag = as<Integer>(); flag && (flag->dim == 0 || flag->dim == 1))
    return flag->dim == 1;
  const Value* constant = value();
  if (constant && constant->is_constant && constant->type.dtype == DType::Bool &&
      constant->tensor.count() == 1) {
    return constant->tensor.integer(0) != 0;
  }
  wrong_kind("true or false", *this);
}

DType Datum::to_dtype() const {
  if (const auto* dtype = as<DType>()) return *dtype;
  if (!as<Integer>() || to_integer() < 1 || to_integer() >= kDTypeCount)
    wrong_kind("an element type", *this);
  return static_cast<DType>(to_integer());
}

Value& Datum::to_value() const {
  if (!value()) wrong_kind("a tensor", *this);
  return *value();
}

const Datum::List& Datum::to_list() const {
  if (!list()) wrong_kind("a list", *this);
  return *list();
}

bool rounds_to(double number, double found, DType dtype) {
  if (found == number) return true;
  // Far from the number, without the cost of rounding it. Subnormals lie below 1e-4.
  if (std::abs(found - number) > std::abs(number) / 64 + 1e-4) return false;
  const double rounded = Tensor::scalar(dtype, number).number(0);
  if (rounded == number || std::isinf(rounded)) return false;
  return found == rounded || std::abs(found - number) <= dtype_epsilon(dtype) * std::abs(number) ||
         (dtype == DType::F32 && static_cast<float>(found) == rounded);
}

std::optional<bool> compare_equal(const Datum& a, const Datum& b) {
  if (a.is_none() || b.is_none()) return a.is_none() && b.is_none();
  if (a.value() || b.value()) return a.value() == b.value();
  if (a.as<double>() && b.as<double>()) return same_number(a, b);
  if (a.text() && b.text()) return *a.text() == *b.text();
  if (a.attributes() && b.attributes()) return *a.attributes() == *b.attributes();
  if (a.attribute() && b.attribute()) return *a.attribute() == *b.attribute();
  if (a.list() && b.list()) {
    if (a.list()->size() != b.list()->size()) return false;
    std::optional<bool> all = true;
    for (size_t i = 0; i < a.list()->size(); ++i) {
      const std::optional<bool> same = compare_equal((*a.list())[i], (*b.list())[i]);
      if (same == false) return false;
      if (!same) all.reset();
    }
    return all;
  }
  const std::optional<Dim> x = integer_form(a), y = integer_form(b);
  if (!x || !y) return false;
  const int rank_a = a.axis_rank(), rank_b = b.axis_rank();
  // One name for axes of two ranks must suit both.
  if (rank_a > 0 && rank_b > 0 && rank_a != rank_b) return *x == *y;
  const int rank = std::max(rank_a, rank_b);
  return Presumption::decide(rw::compare_equal, from_front(*x, rank), from_front(*y, rank));
}

std::string to_string(const Datum& datum) {
  constexpr size_t kMostItems = 12;
  if (const auto* truth = datum.as<bool>()) return *truth ? "true" : "false";
  if (const auto* integer = datum.as<Datum::Integer>())
    return printable(rw::to_string(integer->dim));
  if (const auto* number = datum.as<double>()) {
    const bool narrow = datum.rounding() != DType::Undefined && datum.rounding() != DType::F64;
    return narrow ? fmt::format("{}", static_cast<float>(*number)) : fmt::format("{}", *number);
  }
  if (const auto* dtype = datum.as<DType>()) return std::string(dtype_name(*dtype));
  if (datum.text()) return '"' + printable(*datum.text()) + '"';
  if (datum.attribute()) return rw::to_string(*datum.attribute());
  if (datum.attributes()) return "attributes";
  if (const Value* value = datum.value()) {
    const std::string name = value->name.empty() ? "" : "'" + printable(value->name) + "': ";
    return name + rw::to_string(value->type);
  }
  if (const Datum::List* items = datum.list()) {
    const std::span shown(items->data(), std::min(items->size(), kMostItems));
    return "[" + join(shown, ", ", [](const Datum& item) { return to_string(item); }) +
           (shown.size() < items->size() ? ", ...]" : "]");
  }
  return "none";
}

}  // namespace rw::lang
