#pragma once

// The prime field in which terms are evaluated.

#include <cstdint>
#include <initializer_list>

#include "engine/base/random.h"

namespace rw::verify {

/// An integer modulo a 61-bit prime. Two different polynomials of degree d agree at a random point
/// with a chance of d / 2^61.
class Residue {
 public:
  /// The greatest below 2^61 that is 3 modulo 4 and under which each prime up to 61 is a square.
  static constexpr uint64_t kPrime = 0x1ffffffffe7e794f;

  constexpr Residue() = default;
  constexpr explicit Residue(uint64_t number) : bits_(number % kPrime) {}
  static Residue of(int64_t number) {
    const auto bits = static_cast<uint64_t>(number);
    return number < 0 ? -Residue(-bits) : Residue(bits);
  }
  /// Stands for a function of which nothing is known.
  static Residue hashed(uint64_t function, std::initializer_list<Residue> arguments) {
    for (const Residue argument : arguments) function = Random(function).next() + argument.bits_;
    return Residue(Random(function).next());
  }

  uint64_t bits() const { return bits_; }
  auto operator<=>(const Residue&) const = default;
  Residue operator-() const { return Residue(kPrime - bits_); }
  Residue operator+(Residue other) const { return Residue(bits_ + other.bits_); }
  Residue operator*(Residue other) const {
    return Residue(static_cast<uint64_t>(__uint128_t{bits_} * other.bits_ % kPrime));
  }
  Residue power(uint64_t exponent) const {
    Residue result(1);
    for (Residue square = *this; exponent > 0; exponent /= 2, square = square * square) {
      if (exponent % 2 == 1) result = result * square;
    }
    return result;
  }
  Residue inverse() const { return power(kPrime - 2); }
  /// Of a square, the root that is a square too; so the root of a product is the roots' product.
  Residue root() const { return power((kPrime + 1) / 4); }
  /// The same for a number and its negation.
  Residue unsigned_form() const { return *this < -*this ? *this : -*this; }

 private:
  uint64_t bits_ = 0;
};

}  // namespace rw::verify
