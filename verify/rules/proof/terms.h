#pragma once

// Real-valued expressions, which are equal where their values in a prime field are.

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "verify/rules/proof/field.h"

namespace rw::verify {

/// A place in a table of Terms. Equal ids are equal reals; different ids may be too.
using Term = int64_t;

/// What a term's value follows from.
enum class Reach : uint8_t { Literals, Weights, Inputs };

/// The hash-consed terms of one proof. Each variable is a random residue, arithmetic is the
/// field's, and other functions hash their arguments once those are in a canonical form.
class Terms {
 public:
  static constexpr Term kZero = 0, kOne = 1, kMinusOne = 2, kHalf = 3, kNaN = 4, kInfinity = 5,
                        kMinusInfinity = 6;

  Terms();

  Residue residue(Term term) const { return at(term).residue; }
  /// Its value at the instance's own numbers.
  double sample(Term term) const { return at(term).sample; }
  Reach reach(Term term) const { return at(term).reach; }
  /// It is never an infinity or NaN that the graph itself makes.
  bool is_real(Term term) const {
    return (term < kNaN || term > kMinusInfinity) && at(term).hidden == kZero;
  }

  Term known(Residue residue, double sample, Reach reach);
  Term integer(int64_t number);
  Term variable(double sample, Reach reach);
  Term unknown(std::string_view function, std::initializer_list<Term> arguments, double sample);
  /// Notes that the term is 0 or 1.
  Term truth(Term term);

  Term add(Term a, Term b);
  Term multiply(Term a, Term b);
  Term divide(Term a, Term b);
  Term negate(Term a) { return multiply(kMinusOne, a); }
  Term subtract(Term a, Term b) { return add(a, negate(b)); }
  Term power(Term base, Term exponent);
  Term sqrt(Term a);
  Term exp(Term a);
  Term log(Term a);
  /// A function for which `f(-x)` is `-f(x)`.
  Term odd(std::string_view function, Term a, double sample);
  std::vector<Term> softmax(std::span<const Term> row);

  // orders.cpp
  Term abs(Term a);
  Term max(Term a, Term b);
  Term min(Term a, Term b);
  /// `max`, in a form that does not depend on the order or the grouping.
  Term greatest(std::span<const Term> terms);
  Term less(Term a, Term b);
  Term equal(Term a, Term b);
  Term choose(Term condition, Term then, Term otherwise);

  struct Branches {
    Term condition, then, otherwise;
  };
  /// If a condition picks it from two terms that read no input. Else the condition is kZero.
  Branches branches(Term term) const;

  /// What the results so far rest on.
  std::set<std::string> assumptions;

 private:
  /// How a term was once made, which is all that is known of its structure.
  enum class Form : uint8_t { Atom, Sum, Product, Root, Clamp, Choice, Positive };
  struct Entry {
    Residue residue;
    double sample;
    Reach reach;
    Form form = Form::Atom;
    bool is_truth = false, is_nonnegative = false;
    Term a = kZero, b = kZero, c = kZero;
    /// Where the truth `hidden` holds it is -inf, and elsewhere it is `shown`.
    Term hidden = kZero, shown = kZero;
  };
  /// A term as `factor * core`, where the factor reads no input.
  struct Scaled {
    Term factor, core;
  };

  const Entry& at(Term term) const { return entries_[term]; }
  bool is_fixed(Term term) const { return reach(term) != Reach::Inputs; }
  Term intern(const Entry& entry);
  Term shown(Term term) const;
  Term masked(Term hidden, Term shown);
  Term either(Term a, Term b);
  Scaled split(Term term, int depth = 0);
  /// Of a term that reads no input.
  int sign(Term term);
  Term ramp(Term a);
  Term clamp(Term a, Term low, Term high);

  std::deque<Entry> entries_;
  absl::flat_hash_map<uint64_t, Term> by_residue_;
  absl::flat_hash_map<Term, std::vector<Term>> contenders_;
  Random random_{1};
};

}  // namespace rw::verify
