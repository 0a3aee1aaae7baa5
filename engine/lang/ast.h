#pragma once

// The syntax tree of a `.rw` file, with what the checker resolves in it.

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include <tuple>
#include "engine/lang/datum.h"
#include "engine/lang/diagnostic.h"
#include "engine/lang/pattern.h"

namespace rw::lang {

struct Builtin;
struct Definition;

enum class Operator : uint8_t {
  Or,
  And,
  Equal,
  NotEqual,
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
  In,
  NotIn,
  Add,
  Subtract,
  Multiply,
  Divide,
  Modulo,
};

constexpr std::string_view spelling_of(Operator op) {
  constexpr std::string_view kSigns[]{
      "or", "and", "==", "!=", "<", "<=", ">", ">=", "in", "notin", "+", "-", "*", "/", "%"};
  return kSigns[static_cast<size_t>(op)];
}

constexpr std::string_view spelling_of(Formal::Arity arity) {
  return arity == Formal::Arity::Optional ? "?" : arity == Formal::Arity::Variadic ? "..." : "";
}

/// An expression, or a pattern as it is written. The comments give `text` and the children.
struct Expr {
  enum class Kind : uint8_t {
    Literal,
    Name,           ///< text
    Wildcard,       ///< `_`, and a left-out bound of a Range or part of a Typed
    List,           ///< items
    Comprehension,  ///< item, Loops
    Loop,           ///< List of Names, source, condition if any
    If,             ///< condition, then, else
    Not,            ///< operand
    Negate,         ///< operand
    Binary,         ///< left, right
    Field,          ///< text; object
    Entry,          ///< text, which is "attrs" or "metadata"; object, key
    Index,          ///< list, index
    Range,          ///< list, from, to
    Keyword,        ///< text; value. `slot` is the input that it names, or -1 for an attribute.
    Spread,         ///< operand. If that matches nodes, `slots` are its names for tensors.
    Rest,           ///< a bare `...`
    Call,           ///< callee, arguments. The checker turns it into one of the next six.
    OpCall,         ///< `ops`; arguments
    BuiltinCall,    ///< `builtin`; arguments
    FunctionCall,   ///< `callee`; arguments
    PatternCall,    ///< `callee`; arguments
    DynamicCall,    ///< the op's name, arguments
    With,           ///< result, Keywords
    Count,          ///< `ops`
    Optional,       ///< pattern
    Const,          ///< pattern
    Shared,         ///< pattern
    Bind,           ///< Name, pattern
    Typed,          ///< pattern, Types
    Type,           ///< element type, shape
    Alternatives,   ///< patterns
    Each,           ///< pattern, shared Names. `slots` are all the names that the pattern binds.
  };

  Kind kind = Kind::Wildcard;
  Span span;
  std::vector<Expr> children;
  std::string text;
  Datum literal;
  Operator op = Operator::Or;

  // Set by the checker.
  int slot = -1;
  /// In a pattern: a value to compute and compare. `slots` are the names that it reads.
  bool computed = false;
  /// `Op?(...)`.
  bool optional_node = false;
  std::vector<int> slots;
  std::vector<OpName> ops;
  const Definition* callee = nullptr;
  const Builtin* builtin = nullptr;
};

struct Clause {
  enum class Kind : uint8_t { Match, Where, Let, Rewrite, Input, Const, Output, Expect, Grad };

  Kind kind;
  Span span;
  /// The Names that receive results (the last may be a Spread), or what a `rewrite` or `grad` is
  /// of.
  std::vector<Expr> targets;
  /// For Input and Const: a Type, then the value if one is given.
  std::vector<Expr> values;
  /// Of a lossy `rewrite`: how far each element may move.
  std::optional<Expr> bound;

  // Set by the checker.
  /// Of a `match`, or of an `expect` that is one.
  std::optional<Pattern> pattern;
  /// The `targets` of a `match` or `let`.
  std::vector<Pattern> receivers;
};

/// In the order of `Clause::Kind`.
inline constexpr std::string_view kClauseWords[]{"match", "where",  "let",    "rewrite", "input",
                                                 "const", "output", "expect", "grad"};
constexpr std::string_view spelling_of(Clause::Kind kind) {
  return kClauseWords[static_cast<size_t>(kind)];
}

struct Parameter {
  Span span;
  std::string name;
  Formal::Arity arity = Formal::Arity::Required;
  /// Makes it an attribute of an op.
  std::optional<Expr> default_value;
  /// A pattern only reads it, so its argument is an expression. Set by the checker.
  bool is_given = false;
};

struct Variable {
  std::string name;
  Span span;
  int mentions = 1;
};

enum class Phase : uint8_t { Simplify, Fuse, Lower };

/// When a rule has its turn. No rule fires anywhere while one of a lower rank can.
struct Rank {
  Phase phase = Phase::Fuse;
  int priority = 0;
  /// Within one priority, what `before` and `after` add up to.
  int step = 0;

  bool operator==(const Rank&) const = default;
  auto operator<=>(const Rank& other) const {
    return std::tuple(phase, -priority, step) <=>
           std::tuple(other.phase, -other.priority, other.step);
  }
};

/// `in STAGE`, or `before` or `after` a stage or a rule.
struct Placement {
  /// -1 for `before`, 1 for `after`.
  int side = 0;
  Span whole, name;
};

/// `replaces "VERSION" adding a, b`: an earlier definition, and the parameters that it lacked.
struct Predecessor {
  std::string version;
  std::vector<Expr> additions;
};

/// A rule, pattern, function, op, extension attribute, derivative or test.
struct Definition {
  enum class Kind : uint8_t {
    Rule,
    Pattern,
    Function,
    Op,
    Attr,
    Test,
    Grad,
    Fuse,  ///< Until it is loaded; then a Rule with parameters, beside an Op.
  };

  Kind kind = Kind::Rule;
  std::string name;
  Span span, name_span;
  /// The `///` comment before it.
  std::string doc;
  std::vector<Parameter> parameters;
  /// A body written `= E` is one Match clause in a pattern or `fuse`, and else one Output clause.
  std::vector<Clause> clauses;
  /// The ops of an extension attribute.
  std::vector<Expr> hosts;
  std::vector<Definition> tests;
  std::vector<Predecessor> predecessors;
  /// The linker works a `placement` into `rank`.
  std::optional<Placement> placement;
  Rank rank;
  /// If not empty, a rule takes part only under this target, and an op is its runtime's own.
  std::string target;
  /// If not empty, a rule takes part only when this lossy pack is asked for.
  std::string pack;
  /// Of a rule: the string after `fragile`.
  std::optional<Expr> fragility;
  /// An op that belongs to another tool.
  bool is_foreign = false;

  // Set by the checker.
  /// By slot; the parameters come first.
  std::vector<Variable> variables;
  /// For the op of a `fuse`: its rule, whose text defines both.
  const Definition* written_as = nullptr;
};

/// `target NAME extends BASE opset N without RULES`. The parts that are left out are empty.
struct TargetHeading {
  std::string name, base;
  int64_t opset = 0;
  std::vector<std::string> skipped_rules;
};

/// One `.rw` file.
struct Module {
  Source source;
  TargetHeading target;
  /// From `lossy NAME`.
  std::string pack;
  /// String literals.
  std::vector<Expr> import_paths;
  std::vector<std::shared_ptr<const Module>> imports;
  std::deque<Definition> definitions;
};

}  // namespace rw::lang
