#include "engine/lang/pattern.h"

#include <algorithm>

#include "engine/lang/ast.h"

namespace rw::lang {
namespace {

bool leaves_nothing_open(const Expr& part, bool& reads_shape) {
  using enum Expr::Kind;
  if (part.computed || part.kind == Name) return true;
  const bool one_op = part.kind == OpCall && part.ops.size() == 1 && !part.optional_node;
  reads_shape |= one_op && part.ops[0] == "Shape";
  return (one_op || part.kind == Keyword || part.kind == List) &&
         std::ranges::all_of(part.children, [&](const Expr& child) {
           return leaves_nothing_open(child, reads_shape);
         });
}

Pattern::Kind pattern_kind(const Expr& expr) {
  using enum Pattern::Kind;
  static constexpr std::pair<Expr::Kind, Pattern::Kind> kKinds[]{
      {Expr::Kind::Name, Name},        {Expr::Kind::List, List},
      {Expr::Kind::Rest, Rest},        {Expr::Kind::Spread, Spread},
      {Expr::Kind::OpCall, Op},        {Expr::Kind::Keyword, Keyword},
      {Expr::Kind::PatternCall, Call}, {Expr::Kind::Optional, Optional},
      {Expr::Kind::Const, Const},      {Expr::Kind::Shared, Shared},
      {Expr::Kind::Bind, Bind},        {Expr::Kind::Typed, Typed},
      {Expr::Kind::Type, Type},        {Expr::Kind::Alternatives, Alternatives},
      {Expr::Kind::Each, Each}};
  for (const auto& [written, kind] : kKinds) {
    if (written == expr.kind && !expr.computed) return kind;
  }
  return expr.computed ? Computed : Wildcard;
}

}  // namespace

bool matches_nodes(const Expr& checked) {
  return !checked.computed &&
         (checked.kind == Expr::Kind::OpCall || checked.kind == Expr::Kind::PatternCall ||
          std::ranges::any_of(checked.children, matches_nodes));
}

Pattern make_pattern(const Expr& checked) {
  using enum Pattern::Kind;
  Pattern made{pattern_kind(checked), checked.span, &checked};
  if (made.kind == Computed || made.kind == Wildcard) return made;
  made.name = checked.text;
  made.slot = checked.slot;
  made.ops = checked.ops;
  made.callee = checked.callee;
  made.is_optional_node = checked.optional_node;
  made.is_per_item = made.kind == Spread && matches_nodes(checked);
  bool reads_shape = false;
  made.is_shape_formula =
      made.kind == Op && leaves_nothing_open(checked, reads_shape) && reads_shape;
  const bool only_lists = made.kind == List || made.kind == Op || made.kind == Call ||
                          made.kind == Type || made.kind == Alternatives;
  for (const Expr& child : checked.children) {
    Pattern part = make_pattern(child);
    if (made.kind == Op && part.kind == Rest) {
      made.is_open = true;
    } else if (!only_lists && &child == &checked.children[made.kind == Bind ? 1 : 0]) {
      made.wrapped.push_back(std::move(part));
    } else {
      (part.kind == Keyword ? made.keywords : made.parts).push_back(std::move(part));
    }
  }
  return made;
}

const Pattern* Pattern::keyword(std::string_view wanted) const {
  const auto found = std::ranges::find(keywords, wanted, &Pattern::name);
  return found == keywords.end() ? nullptr : &*found;
}

void for_each_part(const Pattern& pattern, absl::FunctionRef<void(const Pattern&)> visit) {
  visit(pattern);
  for (const std::vector<Pattern>* below : {&pattern.wrapped, &pattern.parts, &pattern.keywords}) {
    for (const Pattern& part : *below) for_each_part(part, visit);
  }
}

}  // namespace rw::lang
