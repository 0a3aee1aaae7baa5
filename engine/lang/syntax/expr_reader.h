#pragma once

// Turns the parse trees of expressions into Exprs, with the operators' precedence.

#include "engine/lang/ast.h"

namespace antlr4 {
class ParserRuleContext;
class Token;
}  // namespace antlr4

namespace rw::lang {

/// A mistake that ends the item being read.
struct SyntaxError {
  Span span;
  std::string message, suggestion;
};

/// Turns the parse trees of expressions and patterns into Exprs. Throws a SyntaxError.
class ExprReader {
 public:
  using Tree = antlr4::ParserRuleContext;

  explicit ExprReader(const Source& source) : source_(source) {}

  Span span(const antlr4::Token* token) const;
  Span span(Tree* tree) const;
  /// The first token.
  std::string_view keyword(Tree* tree) const;

  /// A number, a string or an element type.
  Expr literal(const antlr4::Token* token) const;
  Expr name(Tree* tree) const;
  /// A name that is being introduced, and a row of them.
  Expr new_name(Tree* tree) const;
  std::vector<Expr> new_names(Tree* names) const;
  /// An expression that is not part of another.
  Expr whole(Tree* expression) const;
  Expr typing(Tree* typing) const;

 private:
  const Source& source_;
};

template <class... Children>
Expr make_expr(Expr::Kind kind, Span span, Children... children) {
  Expr expr{.kind = kind, .span = span};
  expr.children.reserve(sizeof...(children));
  (expr.children.push_back(std::move(children)), ...);
  return expr;
}

inline Span through(Span first, Span last) { return {first.source, first.begin, last.end}; }

}  // namespace rw::lang
