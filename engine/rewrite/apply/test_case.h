#pragma once

// Builds and rewrites the graph of a `test` block.

#include "engine/rewrite/apply/driver.h"

namespace rw::rewrite {

/// The graph that a `test` block builds, and what the block expects of it after rewriting.
class TestCase {
 public:
  /// Tame floats are positive and tame integers 0 or 1, to serve as variances and as indices.
  enum class Values : uint8_t { Any, Tame };

  /// Builds the graph, with seeded random constants. Throws an Error that points into the test.
  TestCase(const lang::Definition& test, const OpSet& ops, const Evaluator& evaluator,
           uint64_t seed = 0, Values values = Values::Any);

  const Model& model() const { return model_; }
  RewriteStats rewrite(std::span<const lang::Definition* const> rules, RewriteOptions options = {});
  /// A report on each `expect` line that does not hold.
  std::vector<lang::Diagnostic> unmet_expectations(const RewriteStats& stats);

 private:
  void declare(const lang::Clause& clause, lang::Interpreter& interpreter);
  void add_output(Value* value, Builder& builder);
  std::optional<lang::Diagnostic> check(const lang::Clause& expect, const RewriteStats& stats);

  const lang::Definition& test_;
  const Evaluator& evaluator_;
  std::mt19937_64 random_;
  Values values_;
  Model model_;
  lang::Frame frame_;
};

}  // namespace rw::rewrite
