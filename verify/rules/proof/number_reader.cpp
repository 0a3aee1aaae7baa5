#include "verify/rules/proof/number_reader.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <ranges>

namespace rw::verify {
namespace {

/// The first of the continued fraction's ratios that `fits`, if its terms' product is in bounds.
std::optional<std::pair<int64_t, int64_t>> simple_ratio(double number, double most, auto fits) {
  double top = 1, bottom = 0, last_top = 0, last_bottom = 1;
  for (double rest = number; top * bottom <= most; rest = 1 / (rest - std::floor(rest))) {
    if (bottom > 0 && fits(top / bottom)) return std::pair(std::llround(top), std::llround(bottom));
    if (!(rest <= most)) break;
    last_top = std::exchange(top, std::floor(rest) * top + last_top);
    last_bottom = std::exchange(bottom, std::floor(rest) * bottom + last_bottom);
  }
  return std::nullopt;
}

std::string shortest_text(double number, DType dtype) {
  return dtype == DType::F64 ? fmt::format("{}", number)
                             : fmt::format("{}", static_cast<float>(number));
}

}  // namespace

double rounded_to(DType dtype, double number) {
  if (dtype == DType::F64) return number;
  const auto single = static_cast<float>(number);
  return dtype == DType::F32   ? single
         : dtype == DType::F16 ? static_cast<float>(static_cast<Half>(number))
                               : static_cast<float>(BFloat16(single));
}

bool is_short_binary(double number, DType dtype) {
  int exponent = 0;
  const double digits = std::ldexp(std::frexp(number, &exponent), dtype_bits(dtype) == 16 ? 4 : 11);
  return digits == std::floor(digits);
}

void NumberReader::add_weight(double number, DType dtype, bool is_of_few) {
  if (weights_.contains(number)) return;
  const Term term = weights_[number] = terms_.variable(number, Reach::Weights);
  if (!is_of_few) return;
  sources_.push_back({number, term});
  // A rule reads an attribute as its shortest decimal.
  if (dtype == DType::F32) weights_[std::stod(shortest_text(number, dtype))] = term;
}

void NumberReader::add_literal(double number) {
  if (std::isfinite(number) && !is_short_binary(number, DType::F16))
    sources_.insert(sources_.begin(), {number, read_decimal(number, DType::F64)});
}

Term NumberReader::read(const lang::Datum& number) {
  if (!number.as<double>()) return terms_.integer(number.to_integer());
  const DType dtype = is_float(number.rounding()) ? number.rounding() : DType::F64;
  return read(rounded_to(dtype, number.to_number()), dtype);
}

void NumberReader::add_step(const lang::ArithmeticLog::Step& step) {
  if (!std::isfinite(step.result)) return;
  const Term a = read(step.left), b = read(step.right);
  const std::string_view name = step.operation;
  sources_.push_back({step.result, name == "+"      ? terms_.add(a, b)
                                   : name == "-"    ? terms_.subtract(a, b)
                                   : name == "*"    ? terms_.multiply(a, b)
                                   : name == "/"    ? terms_.divide(a, b)
                                   : name == "pow"  ? terms_.power(a, b)
                                   : name == "sqrt" ? terms_.sqrt(a)
                                   : name == "exp"  ? terms_.exp(a)
                                   : name == "log"  ? terms_.log(a)
                                   : name == "abs"  ? terms_.abs(a)
                                                    : terms_.unknown(name, {a, b}, step.result)});
}

std::optional<Term> NumberReader::find_source(double number, DType dtype, bool of_weights) const {
  std::optional<Term> near;
  for (const Source& source : std::views::reverse(sources_)) {
    if ((terms_.reach(source.term) == Reach::Weights) != of_weights) continue;
    if (rounded_to(dtype, source.number) == number) return source.term;
    // An attribute is f32, even on its way into an f64 constant.
    const double single = rounded_to(DType::F32, source.number);
    if (!near && (rounded_to(dtype, single) == number ||
                  (of_weights ? dtype == DType::F64 && rounded_to(DType::F32, number) == single
                              : lang::rounds_to(source.number, number, dtype))))
      near = source.term;
  }
  if (near && of_weights)
    terms_.assumptions.insert("an attribute, which is f32, does not round a weight");
  return near;
}

std::optional<Term> NumberReader::read_simple(double number, DType dtype) {
  const double size = std::abs(number), most = dtype_bits(dtype) == 16 ? 64 : 50'000;
  const auto fits = [&](double real) { return rounded_to(dtype, real) == size; };
  const auto quotient = [&](const auto& ratio) {
    return terms_.divide(terms_.integer(ratio.first), terms_.integer(ratio.second));
  };
  Term term = Terms::kZero;
  std::string text;
  if (const auto ratio = simple_ratio(size, most, fits)) {
    term = quotient(*ratio);
    text = fmt::format("{}/{}", ratio->first, ratio->second);
  } else if (const auto square = simple_ratio(size * size, most / 8,
                                              [&](double real) { return fits(std::sqrt(real)); })) {
    term = terms_.sqrt(quotient(*square));
    text = fmt::format("sqrt({}{})", square->first,
                       square->second == 1 ? "" : fmt::format("/{}", square->second));
  } else if (fits(std::sqrt(2 / std::numbers::pi))) {
    term =
        terms_.sqrt(terms_.divide(terms_.integer(2), read_decimal(std::numbers::pi, DType::F64)));
    text = "sqrt(2/pi)";
  } else {
    return std::nullopt;
  }
  if (term != read_decimal(size, dtype))
    terms_.assumptions.insert(fmt::format("{} is {}", shortest_text(size, DType::F32), text));
  return number < 0 ? terms_.negate(term) : term;
}

Term NumberReader::read_decimal(double number, DType dtype) {
  const std::string text = shortest_text(std::abs(number), dtype);
  const size_t end = std::min(text.find('e'), text.size()), point = std::min(text.find('.'), end);
  int64_t exponent = end < text.size() ? std::stoll(text.substr(end + 1)) : 0;
  Residue digits;
  for (size_t i = 0; i < end; ++i) {
    if (i != point) digits = digits * Residue(10) + Residue(text[i] - '0');
    exponent -= i > point ? 1 : 0;
  }
  digits = digits * (exponent < 0 ? Residue(10).inverse() : Residue(10)).power(std::abs(exponent));
  return terms_.known(number < 0 ? -digits : digits, number, Reach::Literals);
}

Term NumberReader::read(double number, DType dtype) {
  if (!std::isfinite(number))
    return std::isnan(number) ? Terms::kNaN : number > 0 ? Terms::kInfinity : Terms::kMinusInfinity;
  if (const auto weight = weights_.find(number); weight != weights_.end()) return weight->second;
  if (std::abs(number) < 0x1p53 && std::abs(number) > 0x1p-12 && is_short_binary(number, dtype))
    return read_decimal(number, DType::F64);
  if (number == 0) return Terms::kZero;
  std::optional<Term> term = find_source(number, dtype, true);
  // Sixteen bits are too few to tell a simple number from what the rule wrote.
  if (!term && dtype_bits(dtype) > 16) term = read_simple(number, dtype);
  if (!term) term = find_source(number, dtype, false);
  if (!term) term = read_simple(number, dtype);
  return term ? *term : read_decimal(number, dtype);
}

}  // namespace rw::verify
