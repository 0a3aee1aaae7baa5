#pragma once

// Name resolution for expressions and patterns.

#include <fmt/format.h>

#include "engine/lang/check/checker.h"

namespace rw::lang {

/// Resolves the expressions of one definition, and keeps its table of names.
class Resolver {
 public:
  Resolver(Definition& definition, FileScope& scope, Diagnostics& diagnostics)
      : definition_(definition), scope_(scope), diagnostics_(diagnostics) {}

  /// -1 if the name is not in scope.
  int find(const std::string& name) const;
  /// A new slot, which hides any other of that name.
  int declare(const std::string& name, Span span);
  /// Gives a Name its slot, new if need be.
  void mention(Expr& name);

  void expression(Expr& expr);
  /// Turns a Call into the kind that its callee shows, and checks the arguments' names and number.
  /// The arguments themselves are left to the caller. False after an error.
  bool resolve_call(Expr& call, bool in_pattern);
  /// The op that a Name or dotted name spells, if it is spelt like one.
  static std::optional<std::string> op_spelling(const Expr& expr);
  /// Reports an unknown op. One of a domain that we know nothing of may be matched, but not built.
  bool check_op(const std::string& name, Span span, bool in_pattern);

  template <class... Args>
  void error(Span span, fmt::format_string<Args...> format, Args&&... args) {
    diagnostics_.error(span, fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  void resolve_name(Expr& name);
  void resolve_field(Expr& field);
  /// `y.attrs.axis`, `y.attrs["axis"]` or `y.metadata["key"]`.
  void resolve_entry(Expr& access);
  void resolve_comprehension(Expr& comprehension);
  void resolve_arguments(Expr& call);
  bool resolve_ops(Expr& call, const Expr& callee, bool in_pattern);
  bool resolve_named_call(Expr& call, const Expr& callee);

  Definition& definition_;
  FileScope& scope_;
  Diagnostics& diagnostics_;
  std::map<std::string, int> slots_;
};

}  // namespace rw::lang
