#pragma once

// Takes one `grad` block from its match to the gradients of its operands.

#include "engine/rewrite/gradients/gradient_table.h"
#include "engine/rewrite/match/matcher.h"

namespace rw::rewrite {

class DerivativeApplier {
 public:
  DerivativeApplier(Builder& builder, GradientTable& table);
  DerivativeApplier(const DerivativeApplier&) = delete;
  DerivativeApplier& operator=(const DerivativeApplier&) = delete;

  /// False, with the reason in `miss`, unless the block matches, names each result that has a
  /// gradient, and has a line for each operand that varies. Throws if such a line is at fault.
  bool apply(const lang::Definition& block, Node& root, Miss& miss);
  /// Remembers where each size that depends on data first shows, so that blocks can read it.
  void note_sizes(const Node& node);

 private:
  /// A `grad` line, and the tensors that its names stand for.
  struct Line {
    const lang::Clause* clause;
    lang::Datum::List targets;
    /// Whether it gives one tensor, and not a list.
    bool is_single;
  };

  void offer_shape(Value* value);
  lang::Datum gradient_of(const lang::Datum& datum);
  std::vector<Line> lines_of(const lang::Definition& block);
  bool names_results(const lang::Definition& block, const Node& root);
  bool covers(const lang::Definition& block, const Node& node, const std::vector<Line>& lines);
  void run_line(const Line& line);
  Value* checked_term(const lang::Clause& clause, const lang::Datum& term, Value& target);

  Builder& builder_;
  GradientTable& table_;
  lang::Interpreter interpreter_;
  Matcher matcher_;
  std::map<std::string, Value*> origins_;
  lang::Frame frame_;
  /// The frame as the `match` lines left it.
  lang::Frame matched_;
  /// Values from this id on were built for the block at hand.
  uint32_t first_value_ = 0;
  /// The results whose gradient the block may read.
  const Node* root_ = nullptr;
};

}  // namespace rw::rewrite
