#include "engine/lang/eval/conversion.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::lang {
namespace {

constexpr int64_t kMaxListedElements = 1 << 20;

/// The double with the float's shortest decimal digits, which an f64 graph would have been given.
Datum as_written(float number) {
  std::array<char, 32> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), number).ptr;
  double wide = number;
  std::from_chars(digits.data(), end, wide);
  return Datum::rounded(static_cast<float>(wide) == number ? wide : number, DType::F32);
}

float to_float(const Datum& datum) {
  const double number = datum.to_number();
  if (std::isfinite(number) && std::isinf(static_cast<float>(number))) {
    fail("{} is too large for a float attribute", number);
  }
  return static_cast<float>(number);
}

template <class T, class Convert>
std::vector<T> convert_each(const Datum& datum, Convert convert) {
  std::vector<T> all;
  all.reserve(datum.to_list().size());
  for (const Datum& item : datum.to_list()) all.push_back(std::invoke(convert, item));
  return all;
}

std::string to_text(const Datum& datum) {
  if (!datum.text()) fail("expected a string, found {}", to_string(datum));
  return *datum.text();
}

AttributeKind natural_kind(const Datum& datum) {
  if (datum.text()) return AttributeKind::String;
  if (datum.as<double>()) return AttributeKind::Float;
  if (datum.value()) return AttributeKind::Tensor;
  if (!datum.list()) return AttributeKind::Int;
  if (std::ranges::any_of(*datum.list(), &Datum::text)) return AttributeKind::Strings;
  const bool real = std::ranges::any_of(*datum.list(), &Datum::as<double>);
  return real ? AttributeKind::Floats : AttributeKind::Ints;
}

Datum nest(std::span<const int64_t> sizes, int64_t& next,
           absl::FunctionRef<Datum(int64_t)> element) {
  if (sizes.empty()) return element(next++);
  Datum::List items;
  for (int64_t i = 0; i < sizes[0]; ++i) items.push_back(nest(sizes.subspan(1), next, element));
  return items;
}

struct FlatLiteral {
  Sizes sizes;
  Datum::List elements;
  bool rectangular = true;

  explicit FlatLiteral(const Datum& literal) {
    for (const Datum* level = &literal; level->list(); level = level->list()->data()) {
      sizes.push_back(std::ssize(*level->list()));
      if (level->list()->empty()) break;
    }
    collect(literal, 0);
  }

  void collect(const Datum& part, size_t axis) {
    if (axis == sizes.size()) {
      rectangular &= part.as<Datum::Integer>() || part.as<double>() || part.as<bool>();
      elements.push_back(part);
    } else if (part.list() && std::ssize(*part.list()) == sizes[axis]) {
      for (const Datum& item : *part.list()) collect(item, axis + 1);
    } else {
      rectangular = false;
    }
  }
};

bool is_symbolic(const Datum& datum) {
  const auto* integer = datum.as<Datum::Integer>();
  return integer && !integer->dim.is_constant();
}

Datum element_of(const Value& value, int64_t index, int axis_rank) {
  const DType dtype = value.type.dtype;
  if (is_float(dtype)) return Datum::rounded(value.tensor.number(index), dtype);
  const Dim dim = value.elements ? (*value.elements)[index] : value.tensor.integer(index);
  if (dtype == DType::U64 && dim.bounds().high < 0) return value.tensor.number(index);
  if (dtype == DType::Bool && dim.is_constant()) return Datum(dim != 0);
  return Datum::Integer{dim, axis_rank};
}

bool element_holds(const Value& value, int64_t index, const Datum& wanted, int axis_rank) {
  const DType dtype = value.type.dtype;
  if (!is_float(dtype)) return compare_equal(element_of(value, index, axis_rank), wanted) == true;
  return !is_symbolic(wanted) && rounds_to(wanted.to_number(), value.tensor.number(index), dtype);
}

Tensor to_tensor(const Datum& datum) {
  if (!datum.value()) {
    Graph scratch;
    Builder builder(scratch, standard_ops());
    const Datum list = datum.list() ? datum : Datum(Datum::List{datum});
    return build_literal(builder, list, natural_dtype(list))->tensor;
  }
  if (!datum.value()->is_constant) fail("expected a constant, found {}", to_string(datum));
  return datum.value()->tensor;
}

}  // namespace

Datum from_attribute(const Attribute& attribute, const AttributeSpec* spec, int axis_rank) {
  if (const auto* integer = std::get_if<int64_t>(&attribute)) {
    const bool dtype = spec && spec->is_dtype && *integer > 0 && *integer < kDTypeCount;
    return dtype ? Datum(static_cast<DType>(*integer)) : Datum(Datum::Integer{*integer, axis_rank});
  }
  if (const auto* number = std::get_if<float>(&attribute)) return as_written(*number);
  if (const auto* text = std::get_if<std::string>(&attribute)) return *text;
  if (const auto* texts = std::get_if<Strings>(&attribute)) return list_of(*texts);
  Datum::List items;
  if (const auto* integers = std::get_if<Ints>(&attribute)) {
    items.reserve(integers->size());
    for (const int64_t integer : *integers) items.emplace_back(Datum::Integer{integer, axis_rank});
  } else if (const auto* numbers = std::get_if<Floats>(&attribute)) {
    for (const float number : *numbers) items.emplace_back(as_written(number));
  } else {
    return Datum(std::make_shared<const Attribute>(attribute));
  }
  return items;
}

Attribute to_attribute(const Datum& datum, const AttributeSpec* spec) {
  if (datum.attribute()) return *datum.attribute();
  if (datum.as<DType>() || (spec && spec->is_dtype)) return static_cast<int64_t>(datum.to_dtype());
  switch (spec && spec->kind ? *spec->kind : natural_kind(datum)) {
    case AttributeKind::Int: return datum.to_integer();
    case AttributeKind::Float: return to_float(datum);
    case AttributeKind::String: return to_text(datum);
    case AttributeKind::Ints: return convert_each<int64_t>(datum, &Datum::to_integer);
    case AttributeKind::Floats: return convert_each<float>(datum, to_float);
    case AttributeKind::Strings: return convert_each<std::string>(datum, to_text);
    default: return to_tensor(datum);
  }
}

bool has_contents(const Value& value) {
  return value.is_constant ? is_computable(value.type.dtype) : value.elements && value.type.sizes();
}

Datum contents_of(const Value& value, int axis_rank) {
  if (!has_contents(value)) fail("the contents of {} are not known", to_string(value.type));
  const Sizes sizes = *value.type.sizes();
  Sizes spanned = sizes;
  std::ranges::replace(spanned, 0, 1);
  if (element_count(spanned) > kMaxListedElements) {
    fail("{} is too large to read as a list; use ops on it", to_string(value.type));
  }
  int64_t next = 0;
  return nest(sizes, next, [&](int64_t index) { return element_of(value, index, axis_rank); });
}

bool holds(const Value& value, const Datum& literal, int axis_rank) {
  if (!has_contents(value)) return false;
  // Most constants differ from a number in their first element.
  const bool number = literal.as<Datum::Integer>() || literal.as<double>() || literal.as<bool>();
  if (number && value.is_constant && value.tensor.count() > 0 && !value.tensor.is_deferred() &&
      !element_holds(value, 0, literal, axis_rank))
    return false;
  const FlatLiteral wanted(literal);
  const Sizes sizes = *value.type.sizes();
  const int64_t count = element_count(sizes);
  if (!wanted.rectangular || (literal.list() ? wanted.sizes != sizes : count == 0)) return false;
  Value ready;
  copy_facts(value, ready);
  ready.tensor = ready.tensor.resolved();
  for (int64_t i = 0; i < count; ++i) {
    if (!element_holds(ready, i, wanted.elements[literal.list() ? i : 0], axis_rank)) return false;
  }
  return true;
}

DType natural_dtype(const Datum& literal) {
  const Datum::List elements = FlatLiteral(literal).elements;
  if (!elements.empty() && std::ranges::all_of(elements, &Datum::as<bool>)) return DType::Bool;
  const auto is_real = [](const Datum& element) { return element.as<double>() != nullptr; };
  return std::ranges::any_of(elements, is_real) ? DType::F32 : DType::I64;
}

Value* build_literal(Builder& builder, const Datum& literal, DType dtype) {
  const FlatLiteral flat(literal);
  if (!flat.rectangular)
    fail("expected a tensor, a number or lists of equal length, found {}", to_string(literal));
  if (std::ranges::any_of(flat.elements, is_symbolic)) {
    std::vector<Dim> dims;
    for (const Datum& element : flat.elements) dims.push_back(element.to_dim());
    Value* computed = builder.dims(dims, flat.sizes);
    return dtype == DType::I64
               ? computed
               : builder.call("Cast", {computed}, {{"to", static_cast<int64_t>(dtype)}});
  }
  Tensor tensor = Tensor::allocate(dtype, flat.sizes);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const Datum& element = flat.elements[i];
    bool fits = true;
    if (is_float(dtype)) {
      tensor.set_number(i, element.to_number());
      fits = std::isfinite(tensor.number(i)) || !std::isfinite(element.to_number());
    } else {
      tensor.set_integer(i, element.to_integer());
      fits = tensor.number(i) == element.to_number();
    }
    if (!fits) fail("{} does not fit in {}", to_string(element), dtype_name(dtype));
  }
  return builder.constant(std::move(tensor));
}

}  // namespace rw::lang
