#pragma once

// Which way a match went through a pattern.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/lang/ast.h"
#include "engine/ops/op_set.h"

namespace rw::verify {

/// One way to go at a place where a pattern has several: an alternative, a type, one of several
/// ops, or an optional part that is absent (0) or present (1).
struct Choice {
  enum class Kind : uint8_t { Alternative, Op, Presence };

  const lang::Pattern* at;
  Kind kind;
  int way;

  auto operator<=>(const Choice&) const = default;
  lang::Span span() const;
  /// "this alternative", "this part being absent".
  std::string describe() const;
};

/// Every choice in the rule and in the patterns that it calls.
std::vector<Choice> choices_of(const lang::Definition& rule);

/// Tells apart the calls of one pattern. The rule's own lines have 0.
using CallPath = uint64_t;
CallPath path_through(CallPath caller, const lang::Pattern& call);

/// What each part of a rule's pattern stood for in one match. It points into the graph.
struct MatchTrace {
  /// The first match that passes the guards, if there is one.
  static std::optional<MatchTrace> find(const lang::Definition& rule, Graph& graph,
                                        const OpSet& ops);

  /// A name in an alternative that was not taken gets what it had in the one that was.
  const lang::Datum* subject(CallPath path, const lang::Pattern& part) const;

  std::map<std::pair<CallPath, const lang::Pattern*>, lang::Datum> subjects;
  std::map<std::pair<CallPath, std::string_view>, lang::Datum> names;
  std::set<std::pair<CallPath, Choice>> choices;
};

}  // namespace rw::verify
