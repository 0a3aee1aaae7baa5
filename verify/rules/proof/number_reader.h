#pragma once

// Says which real number a rounded constant or attribute stands for.

#include <map>
#include <optional>

#include "engine/lang/eval/arithmetic_log.h"
#include "verify/rules/proof/terms.h"

namespace rw::verify {

/// A number is, in this order: a weight; a short binary fraction; what the rule computed, or
/// wrote, that rounds to it; a simple ratio or the root of one; or its shortest decimal.
class NumberReader {
 public:
  explicit NumberReader(Terms& terms) : terms_(terms) {}

  /// From now on this number is a variable. One of a `few` may also turn up in another type.
  void add_weight(double number, DType dtype, bool is_of_few);
  void add_literal(double number);
  void add_step(const lang::ArithmeticLog::Step& step);
  Term read(double number, DType dtype);

 private:
  struct Source {
    double number;
    Term term;
  };

  Term read(const lang::Datum& number);
  std::optional<Term> find_source(double number, DType dtype, bool of_weights) const;
  std::optional<Term> read_simple(double number, DType dtype);
  Term read_decimal(double number, DType dtype);

  Terms& terms_;
  std::map<double, Term> weights_;
  std::vector<Source> sources_;
};

/// Whether it has so few binary digits that no rounding to `dtype` is likely to have made it.
bool is_short_binary(double number, DType dtype);
double rounded_to(DType dtype, double number);

}  // namespace rw::verify
