#include "verify/rules/instances/sampler.h"

#include "engine/lang/analysis.h"
#include "engine/lang/load/fingerprint.h"

namespace rw::verify {
namespace {

template <class T>
void add_once(std::vector<T>& items, const T& item) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
}

template <class T, class Draw>
std::vector<T> drawn(int64_t count, Draw draw) {
  std::vector<T> items(count);
  for (int64_t i = 0; i < count; ++i) items[i] = static_cast<T>(draw(i));
  return items;
}

}  // namespace

void add_ends_of(DType dtype, std::vector<int64_t>& bounds) {
  if (is_integer(dtype) && dtype_bits(dtype) <= 16)
    bounds.push_back(int64_t{1} << (dtype_bits(dtype) - is_signed(dtype)));
  if (is_float(dtype) && dtype_bits(dtype) == 16)
    bounds.push_back(std::llround(2 / dtype_epsilon(dtype)));
}

Vocabulary::Vocabulary(const lang::Definition& rule, const OpSet* known) {
  for (const lang::Definition* definition :
       known ? lang::closure_of(rule, *known, false) : lang::with_callees(rule)) {
    lang::for_each_expr(*definition, [&](const lang::Expr& expr) {
      const auto* integer = expr.literal.as<lang::Datum::Integer>();
      if (integer && integer->dim.value() > 8) add_once(bounds, integer->dim.value());
      if (expr.literal.as<DType>()) add_ends_of(expr.literal.to_dtype(), bounds);
    });
  }
  for (const lang::Definition* definition : lang::with_callees(rule)) {
    lang::for_each_expr(*definition, [&](const lang::Expr& expr) {
      const lang::Datum& literal = expr.literal;
      if (literal.as<double>() || literal.as<lang::Datum::Integer>())
        add_once(numbers, literal.to_number());
      if (literal.text()) add_once(strings, *literal.text());
      if (literal.as<DType>()) add_once(dtypes, literal.to_dtype());
      for (const OpName op : expr.ops) add_once(ops, op);
      reads_names |= expr.text == (expr.kind == lang::Expr::Kind::Entry   ? "metadata"
                                   : expr.kind == lang::Expr::Kind::Field ? "name"
                                                                          : " ");
    });
  }
  reads_names &= !strings.empty();
}

void Sampler::new_theme() {
  sizes_ = drawn<int64_t>(between(1, 4), [&](int64_t) {
    const double named = words.numbers.empty() ? 0 : pick(words.numbers);
    const bool usable = named > 2 && named <= 64;
    return usable && chance(0.3) ? static_cast<int64_t>(named) + one_of({0, 0, 0, 1, -1})
                                 : one_of<int64_t>({1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8});
  });
  if (!words.bounds.empty() && chance(0.08)) sizes_[0] = long_size();
  shape_ = shape(one_of({0, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 5, 5, 6}));
  dtype_ = any_dtype(kAnyDType);
}

int64_t Sampler::size() { return chance(0.8) ? pick(sizes_) : one_of({1, 1, 1, 2, 3, 4}); }

int64_t Sampler::long_size(std::vector<int64_t> more) {
  more.insert(more.end(), words.bounds.begin(), words.bounds.end());
  std::erase_if(more, [&](int64_t bound) { return bound <= 8 || bound > longest; });
  const int64_t bound = !more.empty() && chance(0.8)
                            ? pick(more)
                            : std::min(longest, one_of<int64_t>({16, 64, 256, 512}));
  return one_of({bound - 1, bound, bound + 1, bound + 1, bound + bound / 2 + 1,
                 bound < 4096 ? 2 * bound + 1 : bound + 2});
}

Shape Sampler::shape() { return chance(0.8) ? shape_ : shape(between(0, 4)); }

Shape Sampler::shape(int64_t rank) {
  int64_t count = 1;
  return drawn<Dim>(rank, [&](int64_t) {
    const int64_t dim = count > 40 ? between(1, 2) : size();
    count *= dim;
    return dim;
  });
}

Shape Sampler::broadcastable(Shape shape) {
  const int64_t style = below(10);
  if (style < 3) return shape;
  if (style == 3) return {};
  if (style == 4) return Shape(between(1, std::ssize(shape) + 1), 1);
  if (style < 8 && !shape.empty())
    shape.erase(shape.begin(), shape.begin() + below(std::ssize(shape)));
  if (style == 9) shape.insert(shape.begin(), chance(0.5) ? 1 : size());
  const int64_t kept = chance(0.3) ? below(std::ssize(shape) + 1) : -1;
  for (int64_t axis = 0; axis < std::ssize(shape) && style > 5; ++axis) {
    if (kept >= 0 ? axis != kept : chance(0.35))
      shape[axis] = shape[axis] == 1 && kept < 0 ? size() : 1;
  }
  return shape;
}

DType Sampler::dtype(DTypeSet allowed) {
  return allowed & dtype_bit(dtype_) ? dtype_ : any_dtype(allowed);
}

DType Sampler::any_dtype(DTypeSet allowed) {
  using enum DType;
  static constexpr DType kWeighted[]{F32, F32, F32, F32,  F32, F32, F32, F32, F32,
                                     F32, F16, F16, BF16, F64, I32, I32, I64, I64,
                                     I8,  I16, U8,  U8,   U16, U32, U64, Bool};
  for (int attempt = 0; attempt < 100; ++attempt) {
    const DType dtype = !words.dtypes.empty() && chance(0.4) ? pick(words.dtypes) : pick(kWeighted);
    if ((allowed & dtype_bit(dtype)) && is_computable(dtype)) return dtype;
  }
  return allowed & dtype_bit(Bool) ? Bool : F32;
}

double Sampler::special() {
  if (!words.bounds.empty() && chance(0.05))
    return static_cast<double>(pick(words.bounds)) * one_of({1, 1, -1}) + one_of({-1, 0, 1});
  if (words.numbers.empty() || chance(0.55))
    return one_of<double>({0, 0, 1, 1, -1, -1, 2, 2, -2, 3, 0.5, -0.5, 4, 6, 0.25, 1.5, -3});
  const double named = chance(0.25) ? -pick(words.numbers) : pick(words.numbers);
  return chance(0.7) ? named : named * one_of({0.5, 0.9, 0.99, 0.999, 1.001, 1.01, 1.1, 2.0});
}

std::vector<double> Sampler::floats(int64_t count, int64_t row, bool is_constant, bool is_narrow) {
  const auto each = [&](auto draw) { return drawn<double>(count, draw); };
  const auto magnitude = [&] { return 0.1 + 2 * uniform(); };
  const double fill = special(), sign = one_of({1, 1, -1});
  const double large = one_of({4.0, 10.0, 30.0, is_narrow && is_constant ? 30.0 : 300.0});
  const double tiny = is_narrow ? 1e-2 : one_of({1e-2, 1e-3, 1e-5});
  switch (below(is_constant ? 22 : 16)) {
    case 0:
    case 1:
    case 2: return each([&](int64_t) { return sign * magnitude(); });
    case 3:
    case 4: return each([&](int64_t) { return between(-2, 2); });
    case 5: return each([&](int64_t) { return 0.5 * static_cast<double>(between(-7, 7)); });
    case 6: return each([&](int64_t) { return special(); });
    case 7: return each([&](int64_t) { return normal() * large; });
    case 8: return each([&](int64_t) { return normal() * tiny; });
    case 9: return each([&](int64_t) { return sign * magnitude() * one_of({tiny, 1.0, large}); });
    case 10: return each([&](int64_t) { return sign * (1 + tiny * normal() / 10); });
    case 11: return each([&](int64_t) { return chance(0.6) ? 0 : sign * std::ceil(magnitude()); });
    case 16: return each([&](int64_t i) { return i / row % row == i % row ? 1 : 0; });
    case 17: return each([&](int64_t i) { return i == count - 1 ? special() : fill; });
    case 18:
    case 19:
    case 20:
    case 21: return each([&](int64_t) { return fill; });
    default: return each([&](int64_t) { return normal(); });
  }
}

std::vector<int64_t> Sampler::integers(int64_t count, DType dtype, bool is_constant) {
  const int bits = std::min(dtype_bits(dtype) - is_signed(dtype), 62);
  const int64_t high = (int64_t{1} << bits) - 1, low = is_signed(dtype) ? -high - 1 : 0;
  const auto each = [&](auto draw) {
    return drawn<int64_t>(count, [&](int64_t) { return std::clamp<int64_t>(draw(), low, high); });
  };
  const auto whole = [&] { return static_cast<int64_t>(std::clamp(special(), -1e9, 1e9)); };
  const int64_t fill = whole();
  switch (below(is_constant ? 11 : 8)) {
    case 0: return each([&] { return between(0, 1); });
    case 1: return each([&] { return between(1, 4); });
    case 2: return each([&] { return between(is_signed(dtype) ? -100 : 0, 100); });
    case 3: return each([&] { return one_of({high, low, high - 1, high / 2 + 2, int64_t{1}}); });
    case 4: return each([&] { return one_of({1, -1}) * ((int64_t{1} << between(1, bits)) + 1); });
    case 5: return each(whole);
    case 6:
    case 7: return each([&] { return between(is_signed(dtype) ? -4 : 0, 5); });
    default: return each([&] { return fill; });
  }
}

Tensor Sampler::values(DType dtype, const Sizes& sizes, bool is_constant) {
  const int64_t count = element_count(sizes), row = sizes.empty() ? 1 : sizes.back();
  elements_drawn += count;
  if (is_integer(dtype))
    return Tensor::from_integers(dtype, sizes, integers(count, dtype, is_constant));
  if (dtype == DType::Bool) {
    const double share = one_of({0.0, 0.5, 0.5, 0.5, 0.8, 1.0});
    return Tensor::from_numbers(dtype, sizes,
                                drawn<double>(count, [&](int64_t) { return chance(share); }));
  }
  std::vector<double> numbers = floats(count, row, is_constant, dtype_bits(dtype) == 16);
  // Masks rely on inputs far below their fills, but a bound is tested only by crossing it.
  const bool bounds = std::ranges::any_of(
      words.ops, [](OpName op) { return op == "Clip" || op == "Min" || op == "Max"; });
  // A constant is infinite only where the rule speaks of infinity, and an input never.
  for (double& number : numbers) {
    if (!is_constant && !(std::abs(number) <= (bounds ? 1e10 : 1e4))) number = 1;
    if (std::isfinite(number)) number = std::clamp(number, -dtype_max(dtype), dtype_max(dtype));
  }
  return Tensor::from_numbers(dtype, sizes, numbers);
}

}  // namespace rw::verify
