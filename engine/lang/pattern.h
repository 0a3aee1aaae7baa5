#pragma once

// A checked pattern, as the matcher, the analyses and the instance generator read it.

#include <absl/functional/function_ref.h>

#include <string_view>
#include <vector>

#include "engine/graph/op_name.h"
#include "engine/lang/source.h"

namespace rw::lang {

struct Definition;
struct Expr;

struct Pattern {
  /// The comments say which fields each has.
  enum class Kind : uint8_t {
    Wildcard,
    Name,          ///< `name`, `slot` in the frame
    Computed,      ///< `written` is evaluated and compared
    List,          ///< `parts`
    Rest,          ///< `...` in a list
    Spread,        ///< `inner`
    Op,            ///< `ops`, operands in `parts`, `keywords`, and the three flags
    Keyword,       ///< `name`, `inner`; `slot` is the input that it names, or -1 for an attribute
    Call,          ///< `callee`, arguments in `parts`
    Optional,      ///< `inner`
    Const,         ///< `inner`
    Shared,        ///< `inner`
    Bind,          ///< `label`, `inner`
    Typed,         ///< `inner`, and the Types that it may have in `parts`
    Type,          ///< `dtype`, `shape`
    Alternatives,  ///< `parts`
    Each,          ///< `inner`, the shared Names in `parts`; `written` has the slots of the others
  };

  Kind kind = Kind::Wildcard;
  Span span;
  const Expr* written = nullptr;
  std::string_view name;
  int slot = -1;
  std::vector<OpName> ops;
  const Definition* callee = nullptr;
  /// `Op?(...)`.
  bool is_optional_node = false;
  /// It has a bare `...`, and so allows attributes that it does not name.
  bool is_open = false;
  /// It has a Shape node, and also reads as an expression once its names are bound.
  bool is_shape_formula = false;
  /// Of a Spread: whether `inner` is matched against each item, and not against their list.
  bool is_per_item = false;
  std::vector<Pattern> parts, keywords, wrapped;

  const Pattern& inner() const { return wrapped[0]; }
  const Pattern& label() const { return parts[0]; }
  const Pattern& dtype() const { return parts[0]; }
  const Pattern& shape() const { return parts[1]; }
  /// Whether it stands for any number of items.
  bool is_run() const { return kind == Kind::Rest || kind == Kind::Spread; }
  const Pattern& without_spread() const { return kind == Kind::Spread ? inner() : *this; }
  /// Under `const`, a type or a label: the name that gets the value, if there is one.
  const Pattern& core() const {
    if (kind == Kind::Const || kind == Kind::Typed) return inner().core();
    return kind == Kind::Bind ? label() : *this;
  }
  /// Null if the op has no such keyword.
  const Pattern* keyword(std::string_view wanted) const;
};

/// Whether a checked pattern has an op or a call of a pattern in it.
bool matches_nodes(const Expr& checked);

/// From an expression that the checker has resolved as a pattern, and that must stay in place.
Pattern make_pattern(const Expr& checked);

/// Calls `visit` on `pattern` and on all below it, but not on the definitions that it calls.
void for_each_part(const Pattern& pattern, absl::FunctionRef<void(const Pattern&)> visit);

}  // namespace rw::lang
