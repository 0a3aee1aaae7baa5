#pragma once

// Evaluates guards, replacements and bodies.

#include <algorithm>
#include <functional>

#include "engine/base/error.h"
#include "engine/lang/ast.h"
#include "engine/ops/builder.h"

namespace rw::lang {

/// An expression has no value here. In a rule, that only refuses the match.
class EvaluationError : public Error {
 public:
  EvaluationError(Span span, const std::string& reason) : Error(reason), span(span) {}
  Span span;
};

/// A limit on work ran out. Unlike other errors, this ends the whole run.
class BudgetError : public DiagnosticError {
 public:
  using DiagnosticError::DiagnosticError;
};

/// Evaluates expressions. Op calls add nodes or constants through the builder.
class Interpreter {
 public:
  explicit Interpreter(Builder& builder) : builder_(builder) {}

  Builder& builder() const { return builder_; }
  /// Starts a new budget of steps.
  void restart() { steps_ = 0; }

  /// `results` is how many an op call should give; any number but 1 gives a list, and 0 leaves it
  /// to the op. Throws an EvaluationError, also if a comparison was left open.
  Datum evaluate(const Expr& expr, Frame& frame, size_t results = 1);
  /// Empty if a comparison was left open; `open_comparison` then says which.
  std::optional<bool> decide(const Expr& condition, Frame& frame);
  const Expr* open_comparison() const { return last_open_; }
  /// The values of a `let`, one for each of its targets.
  Datum::List evaluate_let(const Clause& let, Frame& frame);
  void run_let(const Clause& let, Frame& frame);
  /// The `let` lines and then the `output` of a function or an op.
  Datum run_body(const Definition& definition, Frame& frame, size_t results);

  /// For builtins: the outcome of a comparison, which is noted if it is open.
  bool settle(std::optional<bool> outcome);
  /// For builtins: counts work against the budget.
  void charge(int64_t steps) {
    steps_ += std::min(steps, kMaxSteps + 1);
    if (steps_ > kMaxSteps || depth_ > kMaxDepth) run_out();
  }

  /// If set, is told of each value given to `readers`.
  std::function<void(const Value&)> on_readers_counted;
  /// Gives `.grad`.
  std::function<Datum(const Datum&)> gradient_of;

 private:
  static constexpr int64_t kMaxSteps = 10'000'000;
  static constexpr int kMaxDepth = 1000;

  [[noreturn]] void run_out() const;
  Datum index(const Expr& expr, Frame& frame);
  Datum visit(const Expr& expr, Frame& frame, size_t results = 1);
  /// For `known`: an open or failed part does not count if another part decides.
  std::optional<bool> prove(const Expr& condition, Frame& frame);
  Datum dispatch(const Expr& expr, Frame& frame, size_t results);
  Datum::List items(std::span<const Expr> exprs, Frame& frame, size_t room = 0);
  void loop(const Expr& comprehension, size_t level, Frame& frame, Datum::List& into);
  Datum binary(const Expr& expr, Frame& frame);
  Datum call_function(const Expr& call, Frame& frame, size_t results);
  Datum call_op(const Expr& call, Frame& frame, size_t results);

  Builder& builder_;
  int64_t steps_ = 0;
  int depth_ = 0;
  const Expr* current_ = nullptr;
  const Expr* open_ = nullptr;
  const Expr* last_open_ = nullptr;
  const Definition* function_ = nullptr;
};

}  // namespace rw::lang
