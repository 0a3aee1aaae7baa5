#pragma once

// A backtracking matcher, in continuation-passing style.

#include <absl/functional/function_ref.h>

#include "engine/lang/eval/interpreter.h"
#include "engine/rewrite/match/miss.h"
#include "engine/rewrite/match/worklist.h"

namespace rw::rewrite {

struct MatchedNode {
  Node* node;
  /// May have readers outside the match.
  bool shared;
  const lang::Pattern* pattern;
};

/// A part of a pattern, and what it was matched against.
struct MatchStep {
  const lang::Pattern* pattern;
  lang::Datum subject;
  /// Tells apart the calls of a pattern. It may be gone by now.
  const lang::Frame* frame;
};

/// Matches patterns by backtracking. Each step takes what must follow it as a continuation, and
/// returns true once some continuation has accepted; what it bound is undone on return.
class Matcher {
 public:
  using Next = absl::FunctionRef<bool()>;

  /// `worklist`, if given, gets a watch on all that a match looks at.
  Matcher(lang::Interpreter& interpreter, Worklist* worklist)
      : interpreter_(interpreter), worklist_(worklist) {}

  /// Calls `accept` for each way in which the rule's `match` lines fit at `root`.
  bool match_rule(const lang::Definition& rule, Node& root, lang::Frame& frame, Next accept);
  /// Whether a pattern fits this value.
  bool matches(const lang::Pattern& pattern, Value& value, lang::Frame& frame);
  /// Runs a definition's `where` and `let` lines.
  bool run_guards(const lang::Definition& definition, lang::Frame& frame, Next next);

  /// While a continuation runs: the nodes so far, root first. One may be listed twice.
  const std::vector<MatchedNode>& nodes() const { return nodes_; }
  /// The results of the members, if the root is an `each`.
  const lang::Datum::List* each_roots() const { return each_roots_; }

  /// From now on, keeps the failure that got furthest in `miss`, which may be null.
  void record_misses(Miss* miss) { miss_ = miss; }
  /// From now on, appends the steps of each accepted match to `trail`.
  void record_trail(std::vector<MatchStep>* trail) { trail_ = trail; }
  /// Notes a failure, and returns false.
  bool refuse(Miss::Cause cause, lang::Span span, absl::FunctionRef<std::string()> reason,
              const Node* node = nullptr);

 private:
  using Datum = lang::Datum;
  using Expr = lang::Expr;
  using Pattern = lang::Pattern;
  using Frame = lang::Frame;

  /// What a pattern is matched against.
  struct Subject {
    const Datum& datum;
    /// An operand, which must be present, and not an attribute or a dim.
    bool is_operand = false;
  };
  /// A computed pattern or shape formula, or with no subject a guard, that waits for its names to
  /// be bound.
  struct Postponed {
    const Expr* expr;
    Frame* frame;
    std::optional<Datum> subject;
  };
  struct Operands;
  struct Member;
  struct Run;

  // matcher.cpp
  bool match(const Pattern& pattern, Subject subject, Frame& frame, Next next);
  bool match_form(const Pattern& pattern, Subject subject, Frame& frame, Next next);
  bool match_name(const Pattern& name, Subject subject, Frame& frame, Next next);
  bool match_optional(const Pattern& optional, Subject subject, Frame& frame, Next next);
  bool match_type(const Pattern& type, const Datum& subject, Frame& frame, Next next);
  bool match_type_of_all(const Pattern& type, std::span<const Datum> values, Frame& frame,
                         Next next);
  bool match_list(const Pattern& list, Subject subject, Frame& frame, Next next);
  bool match_items(std::span<const Pattern> patterns, std::span<const Datum> items, Frame& frame,
                   Next next);
  bool match_computed(const Pattern& expr, Subject subject, Frame& frame, Next next);
  bool holds_now(const Postponed& check);
  bool finish(size_t first_postponed);
  bool postpone(const Postponed& check, Next next);

  // match_node.cpp
  bool match_op(const Pattern& call, Subject subject, Frame& frame, Next next);
  bool gives_same_dims(const Expr& formula, const Value& value, Frame& frame);
  bool match_node(const Pattern& call, Node& node, Frame& frame, Next next);
  bool unnamed_attributes_fit(const Pattern& call, const Node& node);
  bool match_keywords(std::span<const Pattern> arguments, const Node& node, Frame& frame,
                      Next next);
  bool match_in_order(Operands& operands, size_t argument, size_t slot, Next next);
  bool match_in_any_order(Operands& operands, size_t argument, Next next);
  bool match_input(const Pattern& pattern, const Node& node, size_t slot, Frame& frame, Next next);

  // match_lines.cpp
  bool match_call(const Pattern& call, Subject subject, Frame& frame, Next next);
  bool match_arguments(const Pattern& call, size_t index, Frame& inner, Frame& frame, Next next);
  bool match_lines(const lang::Definition& definition, Subject subject, Frame& frame, Next next);
  bool match_other_lines(std::vector<const lang::Clause*>& lines, Frame& frame, Next next);
  bool match_line(const lang::Clause& line, Subject subject, Frame& frame, Next next);
  std::vector<Node*> candidates(const Pattern& pattern, Frame& frame);
  bool run_guards_from(std::span<const lang::Clause> clauses, const lang::Definition& definition,
                       Frame& frame, Next next);

  // match_each.cpp
  bool match_run(const Pattern& spread, const Datum& items, Frame& frame, Next next);
  bool match_run_from(Run& run, Next next);
  bool match_each(const lang::Clause& line, Subject subject, Frame& frame, Next next);
  bool match_other_each(const lang::Clause& line, Value* known, Frame& frame, Next next);
  bool match_group(const lang::Clause& line, Value* member, Frame& frame, Next next);
  bool is_tried_elsewhere(const Pattern& each, const Value& member, Frame& frame);
  void note_delegate(const Pattern& each, Value& root, bool is_delegate, Frame& frame);
  std::vector<Member> collect_members(const Pattern& each, std::span<const int> listed,
                                      Frame& frame);
  bool bind_columns(std::span<const int> listed, std::span<const Datum> earlier,
                    std::span<const Member> members, Frame& frame);

  void watch(const Value& value) {
    if (worklist_) worklist_->watch(value);
  }
  template <class Attempt>
  bool traced(const Pattern& pattern, const Datum& subject, const Frame& frame, Attempt attempt) {
    const size_t length = trail_ ? trail_->size() : 0;
    if (trail_) trail_->push_back({&pattern, subject, &frame});
    if (attempt()) return true;
    if (trail_) trail_->resize(length);
    return false;
  }
  void watch_readers(const Node& node) {
    for (const Value* result : node.outputs()) {
      if (worklist_) worklist_->watch_readers(*result);
    }
  }
  void spend_step(const Pattern& pattern);

  lang::Interpreter& interpreter_;
  Worklist* worklist_;
  std::vector<MatchedNode> nodes_;
  std::vector<Postponed> postponed_;
  const Datum::List* each_roots_ = nullptr;
  /// By an `each` and the first value shared: the roots at which wide groups are tried.
  std::map<std::pair<const Pattern*, const Value*>, std::vector<Value*>> delegates_;
  bool shared_ = false;
  int depth_ = 0;
  int calls_without_node_ = 0;
  int64_t steps_ = 0;
  /// Later nodes belong to the draft of a replacement.
  uint32_t node_limit_ = UINT32_MAX;
  Miss* miss_ = nullptr;
  std::vector<MatchStep>* trail_ = nullptr;
};

bool is_matched(const Node* node, std::span<const MatchedNode> nodes);
/// The first reader of `value` that is older than `node_limit` and not among `nodes`, else null.
const Node* outside_reader(const Value& value, std::span<const MatchedNode> nodes,
                           uint32_t node_limit);

}  // namespace rw::rewrite
