#include "engine/rewrite/match/outline.h"

#include <algorithm>

#include "engine/lang/analysis.h"
#include "engine/ops/op_set.h"
#include "engine/rewrite/match/worklist.h"

namespace rw::rewrite {
namespace {

class OutlineMaker {
 public:
  /// The definition being read, and the call that gives its parameters.
  struct Scope {
    const lang::Definition& definition;
    const lang::Pattern* call = nullptr;
    const Scope* caller = nullptr;
  };

  Outline make(const lang::Pattern& pattern, const Scope& scope, int depth) {
    using enum lang::Pattern::Kind;
    if (--steps_left_ < 0) return {};
    switch (pattern.kind) {
      case Computed: {
        const lang::Datum& literal = pattern.written->literal;
        const bool is_number = literal.as<double>() || literal.as<lang::Datum::Integer>();
        return {is_number ? Outline::Kind::Contents : Outline::Kind::Anything};
      }
      case Const: return {Outline::Kind::Constant};
      case List: return {Outline::Kind::Contents};
      case Name: return make_name(pattern.slot, scope, depth);
      case Bind:
      case Typed:
      case Shared:
      case Each: return make(pattern.inner(), scope, depth);
      case Call:
        return make(*lang::root_clause(*pattern.callee).pattern,
                    {*pattern.callee, &pattern, &scope}, depth);
      case Alternatives: {
        std::vector<Outline> choices;
        for (const lang::Pattern& choice : pattern.parts)
          choices.push_back(make(choice, scope, depth));
        return either(std::move(choices));
      }
      case Op:
        if (!pattern.is_optional_node) return make_node(pattern, scope, depth);
        return either({make_node(pattern, scope, depth), make(pattern.parts[0], scope, depth)});
      default: return {};
    }
  }

 private:
  static constexpr int kMostDepth = 4;

  static Outline either(std::vector<Outline> choices) {
    if (std::ranges::count(choices, Outline::Kind::Anything, &Outline::kind) > 0) return {};
    return {.kind = Outline::Kind::Either, .parts = std::move(choices)};
  }

  Outline make_name(int slot, const Scope& scope, int depth) {
    for (const lang::Clause& line : scope.definition.clauses) {
      if (line.kind == lang::Clause::Kind::Match && line.targets.size() == 1 &&
          line.targets[0].slot == slot)
        return make(*line.pattern, scope, depth);
    }
    if (!scope.call || slot >= std::ssize(scope.call->parts)) return {};
    return make(scope.call->parts[slot], *scope.caller, depth);
  }

  Outline make_node(const lang::Pattern& call, const Scope& scope, int depth) {
    using enum lang::Pattern::Kind;
    // It also matches the dims themselves.
    if (call.is_shape_formula) return {};
    Outline node{.kind = Outline::Kind::Node, .ops = call.ops};
    bool anywhere = std::ranges::any_of(call.ops, [](OpName op) {
      return standard_ops().find(op) && standard_ops().find(op)->commutative;
    });
    const auto add = [&](const lang::Pattern& operand, int slot) {
      Outline part = depth < kMostDepth ? make(operand, scope, depth + 1) : Outline();
      part.slot = slot;
      if (part.kind != Outline::Kind::Anything) node.parts.push_back(std::move(part));
    };
    for (int position = 0; const lang::Pattern& operand : call.parts) {
      anywhere |= operand.kind == Spread;
      add(operand, anywhere ? Outline::kAnySlot : position++);
    }
    for (const lang::Pattern& named : call.keywords) {
      // Each of several ops may have the named input in another place.
      if (named.slot >= 0)
        add(named.inner(), anywhere || call.ops.size() > 1 ? Outline::kAnySlot : named.slot);
    }
    return node;
  }

  int steps_left_ = 1000;
};

bool value_may_match(const Outline& outline, const Value* value, const Node& root,
                     Worklist* worklist) {
  if (outline.kind == Outline::Kind::Anything) return true;
  if (!value) return false;
  if (outline.kind == Outline::Kind::Constant) return value->is_constant;
  if (outline.kind == Outline::Kind::Contents) return value->is_constant || value->elements;
  if (outline.kind == Outline::Kind::Either) {
    return std::ranges::any_of(outline.parts, [&](const Outline& choice) {
      return value_may_match(choice, value, root, worklist);
    });
  }
  const Node* node = value->producer();
  if (!node || std::ranges::find(outline.ops, node->op) == outline.ops.end()) return false;
  if (worklist && node != &root && !outline.parts.empty()) worklist->watch(*value);
  return std::ranges::all_of(outline.parts, [&](const Outline& part) {
    const auto fits = [&](const Value* input) {
      return value_may_match(part, input, root, worklist);
    };
    return part.slot == Outline::kAnySlot ? std::ranges::any_of(node->inputs(), fits)
                                          : fits(node->input(part.slot));
  });
}

/// Adds the ops that can make a value with this outline. False if it needs no node.
bool add_makers(const Outline& outline, std::vector<OpName>& makers) {
  makers.insert(makers.end(), outline.ops.begin(), outline.ops.end());
  if (outline.kind != Outline::Kind::Either) return outline.kind == Outline::Kind::Node;
  return std::ranges::all_of(outline.parts,
                             [&](const Outline& choice) { return add_makers(choice, makers); });
}

bool add_feeders(const Outline& outline, OpName root, std::vector<OpName>& feeders) {
  if (outline.kind == Outline::Kind::Either) {
    return std::ranges::all_of(
        outline.parts, [&](const Outline& choice) { return add_feeders(choice, root, feeders); });
  }
  if (outline.kind == Outline::Kind::Node && std::ranges::count(outline.ops, root) == 0)
    return true;
  return std::ranges::any_of(outline.parts, [&](const Outline& part) {
    std::vector<OpName> makers;
    if (!add_makers(part, makers)) return false;
    feeders.insert(feeders.end(), makers.begin(), makers.end());
    return true;
  });
}

}  // namespace

Outline outline_of(const lang::Definition& rule) {
  return OutlineMaker().make(*lang::root_clause(rule).pattern, {rule}, 0);
}

bool may_match(const Outline& outline, const Node& root, Worklist* worklist) {
  return value_may_match(outline, root.output(), root, worklist);
}

std::vector<OpName> feeders_of(const Outline& outline, OpName root) {
  std::vector<OpName> feeders;
  return add_feeders(outline, root, feeders) ? feeders : std::vector<OpName>();
}

}  // namespace rw::rewrite
