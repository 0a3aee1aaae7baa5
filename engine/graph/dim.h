#pragma once

// Symbolic sizes, and what can be proved of them.

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace rw {

struct DimAtom;
struct DimPolynomial;

/// A closed range of integers. The extreme values stand for "unbounded".
struct Bounds {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
  bool operator==(const Bounds&) const = default;
};

/// An integer that may depend on input sizes: a polynomial over symbols, min, max and floor
/// division, in a normal form. A symbol carries its bounds, so proofs need no context.
/// `==` is true only for dims that are provably equal; use `compare_equal` to refute.
class Dim {
 public:
  Dim(int64_t constant = 0) : constant_(constant) {}
  /// Symbols are the same when name and bounds are.
  static Dim symbol(const std::string& name, Bounds bounds = {1, INT64_MAX});
  /// A new symbol, equal to no other, for a number known only while running. Its name starts
  /// with '?'. Arithmetic that overflows gives one too.
  static Dim unknown(Bounds bounds = {0, INT64_MAX});

  bool is_constant() const { return polynomial_ == nullptr; }
  /// Only for a constant.
  int64_t value() const { return constant_; }
  /// The name if the dim is exactly one symbol, else null.
  const std::string* symbol_name() const;
  /// Whether it depends on an `unknown`.
  bool is_opaque() const;
  Bounds bounds() const;
  /// The number, given each symbol's. Allocates nothing.
  std::optional<int64_t> evaluate(
      absl::FunctionRef<std::optional<int64_t>(const std::string&)> size) const;
  /// The dim with each symbol replaced by what `replace` gives for it.
  Dim substitute(absl::FunctionRef<Dim(Dim)> replace) const;
  /// The distinct symbols that it depends on.
  std::vector<Dim> symbols() const;

  /// The normal form's terms; see dim_polynomial.h. Null for a constant.
  const DimPolynomial* polynomial() const { return polynomial_; }
  explicit Dim(const DimPolynomial& interned) : polynomial_(&interned) {}

  bool operator==(const Dim&) const = default;
  size_t hash() const;

 private:
  int64_t constant_ = 0;
  const DimPolynomial* polynomial_ = nullptr;
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator-(Dim a);
Dim operator*(Dim a, Dim b);
Dim min(Dim a, Dim b);
Dim max(Dim a, Dim b);
/// Rounds down. Throws when `b` is the constant 0.
Dim floor_div(Dim a, Dim b);
/// Takes the sign of `b`.
Dim floor_mod(Dim a, Dim b);
/// `a / b` where it leaves no remainder for any sizes.
std::optional<Dim> exact_div(Dim a, Dim b);
Dim product(std::span<const Dim> dims);

/// True or false where that can be proved, else empty.
std::optional<bool> compare_equal(Dim a, Dim b);
std::optional<bool> compare_less_equal(Dim a, Dim b);
inline bool provably_less_equal(Dim a, Dim b) { return compare_less_equal(a, b) == true; }

std::string to_string(Dim dim);

}  // namespace rw
