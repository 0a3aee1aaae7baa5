#pragma once

// Generates graphs from a pattern.

#include <deque>
#include <map>

#include "engine/lang/eval/interpreter.h"
#include "verify/rules/instances/match_trace.h"
#include "verify/rules/instances/operands.h"

namespace rw::verify {

/// Reads a rule's pattern as a recipe for graphs. It only aims at a match: the matcher decides.
class Generator {
 public:
  /// With a `seed_match`, which is a match in the draft's graph, most parts stay as they were
  /// there. Choices outside `covered` are favoured.
  Generator(InstanceDraft& draft, const OpSet& ops, Sampler& sampler, const MatchTrace* seed_match,
            const std::set<Choice>& covered)
      : draft_(draft),
        sampler_(sampler),
        seed_match_(seed_match),
        covered_(covered),
        builder_(draft.graph, ops),
        interpreter_(builder_) {}

  /// Builds the nodes and sets the draft's outputs. Throws where the parts do not fit together.
  void generate(const lang::Definition& rule);

 private:
  using Datum = lang::Datum;
  using Pattern = lang::Pattern;

  struct Scope {
    lang::Frame frame;
    CallPath path = 0;
    /// A number given to this pattern or its callers, which its constants probably must equal.
    std::optional<double> number;
  };
  /// What builds a name's value when it is first needed: a pattern's argument, or a `match` line.
  struct Pending {
    const Pattern* pattern;
    const lang::Clause* line;
    Scope* scope;
  };
  /// One input of a node. Without a pattern, it belongs to a list.
  struct Place {
    const Pattern* pattern = nullptr;
    bool is_used = false, is_constant = false;
    /// For an item of `P...`: the names that each item binds afresh.
    std::vector<int> listed;
  };

  // generator.cpp
  Value* lines(const lang::Definition& definition, Scope& scope, const TypeHint& hint);
  Value* line(const lang::Clause& clause, Scope& scope, const TypeHint& hint);
  Value* each(const lang::Clause& clause, Scope& scope, const TypeHint& hint);
  Value* operand(const Pattern& pattern, Scope& scope, TypeHint hint);
  Value* named(const Pattern& name, Scope& scope, const TypeHint& hint);
  Value* leaf(const Pattern& pattern, Scope& scope, TypeHint hint);
  Value* literal(const Datum& datum, const TypeHint& hint);
  Value* typed(const Pattern& pattern, Scope& scope, const TypeHint& hint);
  Value* call(const Pattern& pattern, Scope& scope, const TypeHint& hint);
  bool passes_guards(const lang::Definition& pattern, Scope& scope);
  Datum fit(const Pattern& pattern, Scope& scope, Datum suggested);
  Datum fit_list(const Pattern& list, Scope& scope, const Datum::List& suggested);
  Datum fit_computed(const Pattern& expr, Scope& scope, const Datum& suggested);
  Type fit_type(const Pattern& type, Scope& scope, Type suggested);

  // generate_node.cpp
  Value* node(const Pattern& call, Scope& scope, const TypeHint& hint, size_t result_count);
  std::vector<Place> places_of(const Pattern& call, Scope& scope, Site& site);
  bool is_structured(const Pattern& pattern, Scope& scope);
  void fill(const Place& place, size_t slot, Scope& scope, Site& site);
  void choose_attributes(const Pattern& call, Scope& scope, Site& site, const Node* model);
  Value* complete(const Pattern& call, Scope& scope, Site site, std::span<const Place> places,
                  const Node* model);

  int choose(const Pattern& at, const Scope& scope, Choice::Kind kind, size_t ways);
  /// What the seed match had for this part, unless it is time to differ.
  const Datum* from_seed_match(const Pattern& part, const Scope& scope);
  void bind(Datum& cell, Datum datum);
  void bind(const Pattern& target, Scope& scope, Datum datum);
  void undo(size_t mark);
  void spend();

  const lang::Definition* rule_ = nullptr;
  InstanceDraft& draft_;
  Sampler& sampler_;
  const MatchTrace* seed_match_;
  const std::set<Choice>& covered_;
  Builder builder_;
  lang::Interpreter interpreter_;
  std::deque<Scope> scopes_;
  std::map<Datum*, Pending> pending_;
  std::vector<Datum*> bound_;
  std::vector<Value*> leaves_;
  int steps_ = 0, depth_ = 0;
  /// Above 0 while something is tried again, and so should not repeat the seed match.
  int retry_ = 0;
};

}  // namespace rw::verify
