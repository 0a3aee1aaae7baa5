#pragma once

#include "rwengine/rules.h"

#pragma GCC visibility push(default)

/// Tests of `.rw` rules from C++, for any test framework. Bad input throws std::runtime_error.
namespace rwengine {

/// A graph, built from the lines that a `test` block has.
class TestGraph {
 public:
  /// `type` is like "f32[batch, 4]".
  TestGraph& input(const std::string& name, const std::string& type);
  /// Without `values`, such as "[1, 2]" or "0.5", it holds seeded random ones.
  TestGraph& constant(const std::string& name, const std::string& type,
                      const std::string& values = "");
  TestGraph& let(const std::string& names, const std::string& expression);
  TestGraph& output(const std::string& expression);

 private:
  friend class RuleSuite;
  std::string lines_, outputs_;
};

/// A test graph after rewriting.
class Rewritten {
 public:
  /// How often rules fired.
  int64_t hits() const;
  int64_t count(const std::string& op) const;
  /// Whether `expect` would accept this: a pattern for the first output, say.
  bool matches(const std::string& expectation) const;
  /// Whether the graph gives the results that it gave before, up to rounding.
  bool keeps_results() const;
  /// One line a node.
  std::string listing() const;

 private:
  friend class RuleSuite;
  Rewritten() = default;
  struct State;
  std::shared_ptr<const State> state_;
};

/// Loaded rules, and their `test` blocks.
class RuleSuite {
 public:
  struct Test {
    /// "rule: title".
    std::string name, file;
    int line;
  };

  explicit RuleSuite(const Rules& rules);
  static RuleSuite load(const std::filesystem::path& path) { return RuleSuite(Rules::load(path)); }
  static RuleSuite parse(const std::string& text) { return RuleSuite(Rules::parse(text)); }

  std::vector<Test> tests() const;
  /// What went wrong in that one of `tests()`; empty if it passed.
  std::string run_test(size_t index) const;
  /// Applies the rule of that name, or else all that take part under `target`.
  Rewritten apply(const TestGraph& graph, const std::string& rule = "",
                  const std::string& target = "") const;
  /// What `rwengine verify` holds against the rule; empty if it passed.
  std::string verify(const std::string& rule, uint64_t seed = 0) const;

 private:
  friend class Rewritten;
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace rwengine
#pragma GCC visibility pop
