#include "engine/lang/check/fuse.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "engine/lang/analysis.h"
#include "engine/lang/syntax/parser.h"

namespace rw::lang {
namespace {

Expr name_of_slot(const Definition& definition, int slot) {
  const Variable& variable = definition.variables[slot];
  return {.kind = Expr::Kind::Name, .span = variable.span, .text = variable.name, .slot = slot};
}

/// Reads a pattern as the function that builds what it matches.
class PatternAsBody {
 public:
  PatternAsBody(const Definition& pattern, Module& module, Diagnostics& diagnostics, int& budget)
      : pattern_(pattern),
        module_(module),
        diagnostics_(diagnostics),
        budget_(budget),
        body_(module.definitions.emplace_back()) {}

  Definition& convert(Definition::Kind kind) {
    body_ = {.kind = kind,
             .name = pattern_.name,
             .span = pattern_.span,
             .name_span = pattern_.name_span,
             .doc = pattern_.doc,
             .parameters = pattern_.parameters,
             .variables = pattern_.variables,
             .written_as = &pattern_};
    for (int slot = 0; slot < std::ssize(pattern_.parameters); ++slot) defined_.insert(slot);
    const Clause& root = root_clause(pattern_);
    for (const Clause* line = pattern_.clauses.data(); line != &root; ++line) {
      if (!line->targets.empty()) add_let(line->targets, value_of(line->values[0]));
    }
    Expr result = value_of(root.values[0]);
    body_.clauses.push_back({Clause::Kind::Output, root.span, {}, {std::move(result)}});
    return body_;
  }

 private:
  using Kind = Expr::Kind;

  void add_let(const std::vector<Expr>& names, Expr value) {
    const Span span = value.span;
    body_.clauses.push_back({Clause::Kind::Let, span, names, {std::move(value)}});
    for (const Expr& name : names)
      defined_.insert((name.kind == Kind::Spread ? name.children[0] : name).slot);
  }

  /// Notes how the body could read the dims that a shape names.
  void note_dims(const Expr& tensor, const Expr& shape) {
    const auto is_open = [](const Expr& dim) {
      return dim.kind == Kind::Rest || dim.kind == Kind::Spread;
    };
    const std::span<const Expr> dims = shape.children;
    for (size_t i = 0; i < dims.size(); ++i) {
      const bool from_end = std::ranges::any_of(dims.first(i), is_open);
      if (dims[i].kind != Kind::Name || (from_end && std::ranges::any_of(dims.subspan(i), is_open)))
        continue;
      const Span span = dims[i].span;
      const Expr all{.kind = Kind::Field, .span = span, .children = {tensor}, .text = "shape"};
      const Expr axis{.kind = Kind::Literal,
                      .span = span,
                      .literal = static_cast<int64_t>(i) - (from_end ? std::ssize(dims) : 0)};
      dims_.try_emplace(dims[i].slot,
                        Expr{.kind = Kind::Index, .span = span, .children = {all, axis}});
    }
  }

  Expr refuse(const Expr& pattern, std::string_view why) {
    diagnostics_.error(
        pattern.span,
        fmt::format("a 'fuse' pattern is also the op's body, but {}; use 'op' and 'rule'", why));
    return pattern;
  }

  /// An optional node is built when the optional input that only it reads is present.
  Expr optional_node(const Expr& call) {
    for (const Expr& argument : std::span(call.children).subspan(1)) {
      int found = -1;
      for_each_expr(argument, [&](const Expr& part) {
        const bool parameter =
            part.kind == Kind::Name && part.slot < std::ssize(pattern_.parameters);
        if (parameter && pattern_.parameters[part.slot].arity == Formal::Arity::Optional)
          found = part.slot;
      });
      if (found < 0) continue;
      const Expr none{.kind = Kind::Literal, .span = call.span, .literal = Datum::None{}};
      const Expr absent{.kind = Kind::Binary,
                        .span = call.span,
                        .children = {name_of_slot(pattern_, found), none},
                        .op = Operator::Equal};
      return {.kind = Kind::If,
              .span = call.span,
              .children = {absent, value_of(call.children[0]), with_values(call)}};
    }
    return value_of(call.children[0]);
  }

  Expr with_values(const Expr& pattern) {
    Expr copy = pattern;
    for (Expr& child : copy.children) child = value_of(child);
    return copy;
  }

  Expr value_of(const Expr& pattern) {
    if (pattern.computed || pattern.kind == Kind::Name) {
      for (const int slot : pattern.computed ? pattern.slots : std::vector{pattern.slot}) {
        if (!defined_.contains(slot) && dims_.contains(slot))
          add_let({name_of_slot(pattern_, slot)}, dims_.at(slot));
        if (!defined_.contains(slot))
          return refuse(pattern,
                        fmt::format("'{}' is not a parameter", pattern_.variables[slot].name));
      }
      return pattern;
    }
    switch (pattern.kind) {
      case Kind::Alternatives:
      case Kind::Const:
      case Kind::Shared:
      case Kind::Optional: return value_of(pattern.children[0]);
      case Kind::Typed: {
        Expr value = value_of(pattern.children[0]);
        if (value.kind == Kind::Name && pattern.children.size() == 2)
          note_dims(value, pattern.children[1].children[1]);
        return value;
      }
      case Kind::Bind:
        if (pattern.children[0].slot < 0) return value_of(pattern.children[1]);
        if (!defined_.contains(pattern.children[0].slot))
          add_let({pattern.children[0]}, value_of(pattern.children[1]));
        return pattern.children[0];
      case Kind::OpCall:
        if (pattern.ops.size() > 1) return refuse(pattern, "it leaves the op open");
        return pattern.optional_node ? optional_node(pattern) : with_values(pattern);
      case Kind::PatternCall: {
        if (--budget_ < 0) return refuse(pattern, "this pattern has no end");
        Expr call = with_values(pattern);
        call.kind = Kind::FunctionCall;
        call.callee = &PatternAsBody(*pattern.callee, module_, diagnostics_, budget_)
                           .convert(Definition::Kind::Function);
        return call;
      }
      case Kind::Spread:
        if (matches_nodes(pattern)) return refuse(pattern, "it leaves the number of nodes open");
        [[fallthrough]];
      case Kind::List:
      case Kind::Keyword: return with_values(pattern);
      default: return refuse(pattern, "this leaves something open");
    }
  }

  const Definition& pattern_;
  Module& module_;
  Diagnostics& diagnostics_;
  int& budget_;
  Definition& body_;
  std::set<int> defined_;
  std::map<int, Expr> dims_;
};

}  // namespace

Definition& split_fuse(Definition& fuse, Module& module, Diagnostics& diagnostics) {
  int budget = kMaxNesting;
  Definition& op = PatternAsBody(fuse, module, diagnostics, budget).convert(Definition::Kind::Op);

  Expr call{.kind = Expr::Kind::OpCall, .span = fuse.name_span, .ops = {fuse.name}};
  for (int slot = 0; slot < std::ssize(fuse.parameters); ++slot) {
    const Parameter& parameter = fuse.parameters[slot];
    Expr argument = name_of_slot(fuse, slot);
    if (parameter.default_value || parameter.arity == Formal::Arity::Variadic) {
      argument = {.kind = parameter.default_value ? Expr::Kind::Keyword : Expr::Kind::Spread,
                  .span = parameter.span,
                  .children = {argument},
                  .text = parameter.name};
    }
    call.children.push_back(std::move(argument));
  }
  fuse.kind = Definition::Kind::Rule;
  fuse.clauses.push_back({Clause::Kind::Rewrite, fuse.name_span, {}, {std::move(call)}});
  return op;
}

}  // namespace rw::lang
