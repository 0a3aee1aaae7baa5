#pragma once

// The random choices that instances are made of.

#include <algorithm>
#include <string>
#include <vector>

#include "engine/base/random.h"
#include "engine/lang/ast.h"
#include "engine/ops/op_set.h"

namespace rw::verify {

/// What a rule spells out. Its mistakes lie near these.
struct Vocabulary {
  /// With `known`, the bodies of the fused ops that it mentions add to the `bounds`.
  Vocabulary(const lang::Definition& rule, const OpSet* known);

  std::vector<double> numbers;
  std::vector<std::string> strings;
  std::vector<DType> dtypes;
  std::vector<OpName> ops;
  /// The sizes at which something may change: its numbers, and the ends of its types.
  std::vector<int64_t> bounds;
  /// It has strings, and reads a node's name or metadata.
  bool reads_names = false;
};

/// Adds the counts past which this type cannot tell whole numbers apart, if a test can reach them.
void add_ends_of(DType dtype, std::vector<int64_t>& bounds);

/// Seeded choices of types, sizes and values, weighted toward those that break rules.
class Sampler : public Random {
 public:
  Sampler(uint64_t seed, const lang::Definition& rule, const OpSet* ops = nullptr)
      : Random(seed), words(rule, ops) {
    new_theme();
  }

  bool chance(double probability) { return uniform() < probability; }
  /// Both ends included.
  int64_t between(int64_t low, int64_t high) { return low + below(high - low + 1); }
  template <class Range>
  auto pick(const Range& items) {
    return std::data(items)[below(std::ssize(items))];
  }
  template <class T>
  T one_of(std::initializer_list<T> items) {
    return pick(items);
  }
  template <class Range>
  void shuffle(Range& items) {
    for (int64_t i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

  /// Picks a few sizes, a shape and a type that the next choices favour, so that they fit together.
  void new_theme();
  int64_t size();
  /// At or past one of the rule's bounds or of `more`, or one that is common in models.
  int64_t long_size(std::vector<int64_t> more = {});
  Shape shape();
  Shape shape(int64_t rank);
  /// A shape that broadcasts with this one, perhaps to a larger one.
  Shape broadcastable(Shape shape);
  /// The theme's type where it is allowed.
  DType dtype(DTypeSet allowed);
  DType any_dtype(DTypeSet allowed);
  /// Zero, one, a number from the rule, and the like.
  double special();
  Tensor values(DType dtype, const Sizes& sizes, bool is_constant);

  const Vocabulary words;
  /// The most that `long_size` gives.
  int64_t longest = 64;
  int64_t elements_drawn = 0;

 private:
  std::vector<double> floats(int64_t count, int64_t row, bool is_constant, bool is_narrow);
  std::vector<int64_t> integers(int64_t count, DType dtype, bool is_constant);

  std::vector<int64_t> sizes_;
  Shape shape_;
  DType dtype_ = DType::F32;
};

}  // namespace rw::verify
