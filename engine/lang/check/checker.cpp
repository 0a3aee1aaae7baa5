#include "engine/lang/check/checker.h"

#include <algorithm>

#include "engine/lang/analysis.h"
#include "engine/lang/check/resolver.h"
#include "engine/lang/syntax/parser.h"

namespace rw::lang {
namespace {

bool is_plain_data(const Expr& expr) {
  using enum Expr::Kind;
  return expr.kind == Literal || expr.kind == Binary || expr.kind == Negate ||
         (expr.kind == List && std::ranges::all_of(expr.children, is_plain_data));
}

class DefinitionChecker : private Resolver {
 public:
  DefinitionChecker(Definition& definition, FileScope& scope, Diagnostics& diagnostics, int depth)
      : Resolver(definition, scope, diagnostics),
        definition_(definition),
        scope_(scope),
        diagnostics_(diagnostics),
        depth_(depth) {}

  void run() {
    scope_.unchecked.erase(&definition_);
    check_parameters();
    if (!check_order()) return;
    if (definition_.kind != Definition::Kind::Test && definition_.clauses.size() > kMaxNesting) {
      return error(definition_.name_span, "'{}' has more than {} lines", definition_.name,
                   kMaxNesting);
    }
    for (Clause& clause : definition_.clauses) {
      if (clause.kind != Clause::Kind::Match) resolve_computed();
      check_clause(clause);
    }
    resolve_computed();
    for (Clause& clause : definition_.clauses) make_patterns(clause);
    for (int slot = 0; slot < std::ssize(definition_.parameters); ++slot) {
      Parameter& parameter = definition_.parameters[slot];
      parameter.is_given = !bound_.contains(slot);
      if (parameter.is_given && definition_.kind == Definition::Kind::Fuse) {
        error(parameter.span, "the pattern does not bind '{}'", parameter.name);
      }
    }
    const bool is_rule =
        definition_.kind == Definition::Kind::Rule || definition_.kind == Definition::Kind::Fuse;
    for (Definition& test : definition_.tests) {
      if (!is_rule && definition_.kind != Definition::Kind::Grad)
        error(test.name_span, "a test stands in a rule, or at the top level");
      DefinitionChecker(test, scope_, diagnostics_, depth_).run();
    }
  }

 private:
  using Kind = Expr::Kind;

  static void make_patterns(Clause& clause) {
    if (clause.kind == Clause::Kind::Match || clause.pattern)
      clause.pattern = make_pattern(clause.values[0]);
    if (clause.kind == Clause::Kind::Match || clause.kind == Clause::Kind::Let)
      std::ranges::transform(clause.targets, std::back_inserter(clause.receivers), make_pattern);
  }

  void check_parameters() {
    const bool helper = definition_.kind == Definition::Kind::Pattern ||
                        definition_.kind == Definition::Kind::Function;
    bool variadic = false;
    for (Parameter& parameter : definition_.parameters) {
      if (helper && (parameter.default_value || parameter.arity == Formal::Arity::Variadic)) {
        error(parameter.span, "only an op has attributes and lists of inputs");
      }
      if (variadic && !parameter.default_value)
        error(parameter.span, "no input can follow a list of inputs");
      variadic |= parameter.arity == Formal::Arity::Variadic;
    }
    for (const Parameter& parameter : definition_.parameters) {
      if (parameter.name != "_" && find(parameter.name) >= 0)
        error(parameter.span, "there are two parameters called '{}'", parameter.name);
      declare(parameter.name, parameter.span);
    }
    for (Parameter& parameter : definition_.parameters) {
      if (!parameter.default_value) continue;
      expression(*parameter.default_value);
      note_names_read(*parameter.default_value);
      if (!parameter.default_value->slots.empty())
        error(parameter.default_value->span, "a default cannot read a name");
    }
  }

  /// Each kind of definition takes its clauses in stages, and must have some of them.
  bool check_order() {
    struct Stage {
      std::string_view words;
      bool required, single;
    };
    static constexpr Stage kMatches{"match", true, false}, kGuards{"where or let", false, false};
    std::vector<Stage> stages{{"let", false, false}, {"output", true, true}};
    switch (definition_.kind) {
      case Definition::Kind::Rule: stages = {kMatches, kGuards, {"rewrite", true, true}}; break;
      case Definition::Kind::Grad: stages = {kMatches, kGuards, {"grad", true, false}}; break;
      case Definition::Kind::Fuse:
      case Definition::Kind::Pattern: stages = {kMatches, kGuards}; break;
      case Definition::Kind::Test:
        stages = {{"input, const or let", false, false},
                  {"output", true, true},
                  {"input, const, let, output or expect", false, false}};
        break;
      default: break;
    }
    auto clause = definition_.clauses.begin();
    const auto word = [&] { return spelling_of(clause->kind); };
    for (const Stage& stage : stages) {
      const auto first = clause;
      while (clause != definition_.clauses.end() &&
             stage.words.find(word()) != std::string_view::npos &&
             !(stage.single && clause != first)) {
        ++clause;
      }
      if (clause != first || !stage.required) continue;
      if (clause == definition_.clauses.end()) {
        error(definition_.name_span, "'{}' has no '{}' line", definition_.name, stage.words);
      } else {
        error(clause->span, "expected '{}' before this '{}'", stage.words, word());
      }
      return false;
    }
    if (clause != definition_.clauses.end()) error(clause->span, "'{}' cannot stand here", word());
    return clause == definition_.clauses.end();
  }

  void check_clause(Clause& clause) {
    switch (clause.kind) {
      case Clause::Kind::Match:
        for (Expr& target : clause.targets)
          pattern(target.kind == Kind::Spread ? target.children[0] : target, true);
        return pattern(clause.values[0], true);
      case Clause::Kind::Input:
      case Clause::Kind::Const: return check_declaration(clause);
      case Clause::Kind::Expect: return check_expectation(clause);
      default: break;
    }
    for (Expr& value : clause.values) expression(value);
    for (Expr& target : clause.targets) {
      if (clause.kind == Clause::Kind::Let) {
        define(target.kind == Kind::Spread ? target.children[0] : target);
      } else {
        expression(target);
      }
    }
    if (clause.bound) expression(*clause.bound);
    if (clause.bound && definition_.pack.empty())
      error(clause.bound->span,
            "a rule that may be off needs 'lossy NAME' at the head of its file");
    if (clause.kind == Clause::Kind::Where) note_names_read(clause.values[0]);
    if (clause.kind == Clause::Kind::Rewrite && clause.values.size() > 1 &&
        !clause.targets.empty() && clause.values.size() != clause.targets.size()) {
      error(clause.span, "{} values cannot replace {}", clause.values.size(),
            clause.targets.size());
    }
  }

  /// A pattern's `let` may give a parameter its value; any other name must be new.
  void define(Expr& name) {
    if (name.kind != Kind::Name) return;
    const int slot = find(name.text);
    const bool has_results =
        definition_.kind == Definition::Kind::Pattern || definition_.kind == Definition::Kind::Fuse;
    if (slot >= 0 &&
        !(has_results && slot < std::ssize(definition_.parameters) && !bound_.contains(slot))) {
      diagnostics_.error(name.span, fmt::format("'{}' is already bound", name.text),
                         {{definition_.variables[slot].span, "it is bound here"}});
    }
    pattern(name, true);
  }

  void check_declaration(Clause& clause) {
    Expr& dtype = clause.values[0].children[0];
    Expr& shape = clause.values[0].children[1];
    if (dtype.kind != Kind::Wildcard) expression(dtype);
    const bool has_value = clause.values.size() > 1;
    if (has_value) expression(clause.values[1]);
    if (shape.kind == Kind::Wildcard && !has_value) {
      error(clause.span, "expected a shape, as in 'f32[n, 4]', or 'f32[]' for a scalar");
    } else if (shape.kind != Kind::Wildcard) {
      declare_dims(shape);
      expression(shape);
    }
    define(clause.targets[0]);
  }

  void declare_dims(Expr& expr) {
    if (expr.kind == Kind::Name && find(expr.text) < 0) declare(expr.text, expr.span);
    if (expr.kind != Kind::List && expr.kind != Kind::Binary) return;
    for (Expr& child : expr.children) declare_dims(child);
  }

  void check_expectation(Clause& clause) {
    Expr& expected = clause.values[0];
    if (expected.kind == Kind::Name && expected.text == "unchanged") return clause.values.clear();
    bool counts = false;
    for_each_expr(expected, [&](const Expr& part) {
      counts |= part.kind == Kind::Call && part.children[0].text == "count";
    });
    if (counts) return expression(expected);
    clause.pattern.emplace();
    if (expected.kind == Kind::Name && find(expected.text) < 0) return compute(expected);
    pattern(expected, true);
  }

  void note_names_read(Expr& expr) {
    std::set<int> read;
    for_each_expr(expr, [&](const Expr& part) {
      if (part.kind == Kind::Name) read.insert(part.slot);
    });
    for_each_expr(expr, [&](const Expr& part) {
      if (part.kind != Kind::Loop) return;
      for (const Expr& name : part.children[0].children) read.erase(name.slot);
    });
    expr.slots.assign(read.begin(), read.end());
  }

  /// Values inside a pattern may read names that are bound further on, so they are resolved last.
  void resolve_computed() {
    for (Expr* expr : std::exchange(computed_, {})) {
      expression(*expr);
      note_names_read(*expr);
    }
  }

  void compute(Expr& expr) {
    expr.computed = true;
    computed_.push_back(&expr);
  }

  /// `tensor` is false in a shape or an attribute.
  void pattern(Expr& expr, bool tensor) {
    switch (expr.kind) {
      case Kind::Wildcard: return;
      case Kind::Name:
        if (tensor && find(expr.text) < 0 && expr.text.size() > 2 && scope_.ops.find(expr.text)) {
          error(expr.span, "an op needs its inputs, as in '{}(x)'", expr.text);
        }
        mention(expr);
        bound_.insert(expr.slot);
        if (tensor) tensor_names_.push_back(expr.slot);
        return;
      case Kind::List:
        if (is_plain_data(expr)) return compute(expr);
        for (Expr& item : expr.children) list_item(item, false);
        return;
      case Kind::Call: return call_pattern(expr, tensor);
      case Kind::Alternatives:
      case Kind::Bind:
      case Kind::Const:
      case Kind::Shared:
        for (Expr& child : expr.children) pattern(child, tensor);
        return;
      case Kind::Typed:
      case Kind::Type:
        for (Expr& child : expr.children) {
          if (!read_as_dtype(expr, child))
            pattern(child, expr.kind == Kind::Typed && child.kind != Kind::Type);
        }
        return check_dtype_name(expr);
      case Kind::Each: return each_pattern(expr);
      case Kind::Optional:
        return error(expr.span, "'?' marks an op's input, or an op as in 'Cast?(x)'");
      case Kind::Spread: return error(expr.span, "'...' stands only among inputs or in a list");
      default: return compute(expr);
    }
  }

  /// The rarer element types, such as i4, are no reserved words.
  static bool read_as_dtype(const Expr& type, Expr& part) {
    const bool is_first = type.kind == Kind::Type && &part == type.children.data();
    const auto dtype = is_first && part.kind == Kind::Name ? parse_dtype(part.text) : std::nullopt;
    if (dtype)
      part = {.kind = Kind::Literal, .span = part.span, .literal = *dtype, .computed = true};
    return dtype.has_value();
  }

  /// A type variable is capitalised, so that `x: float[4]` is not taken for one.
  void check_dtype_name(const Expr& type) {
    const Expr& name = type.children[0];
    if (type.kind != Kind::Type || name.kind != Kind::Name || op_spelling(name)) return;
    if (name.slot >= std::ssize(definition_.parameters)) {
      error(name.span,
            "expected an element type such as f32, or a capitalised name to bind one; found '{}'",
            name.text);
    }
  }

  void list_item(Expr& item, bool tensor) {
    if (item.kind == Kind::Rest) return;
    const bool marked = item.kind == Kind::Spread || (tensor && item.kind == Kind::Optional);
    const auto earlier = std::ssize(tensor_names_);
    pattern(marked ? item.children[0] : item, tensor);
    if (item.kind != Kind::Spread || !matches_nodes(item)) return;
    const std::set<int> listed(tensor_names_.begin() + earlier, tensor_names_.end());
    item.slots.assign(listed.begin(), listed.end());
  }

  void call_pattern(Expr& call, bool tensor) {
    if (!resolve_call(call, true)) return;
    if (call.kind == Kind::PatternCall) return pattern_arguments(call);
    if (call.kind != Kind::OpCall) return compute(call);
    if (!tensor) return error(call.span, "an op cannot stand in a shape or an attribute");
    const auto is_operand = [](Kind kind) {
      return kind != Kind::Keyword && kind != Kind::Rest && kind != Kind::Spread &&
             kind != Kind::Optional;
    };
    if (call.optional_node && (call.children.empty() || !is_operand(call.children[0].kind))) {
      error(call.span, "an optional node needs a first input, which stands in its place");
    }
    for (Expr& argument : call.children) {
      if (argument.kind != Kind::Keyword) {
        list_item(argument, true);
      } else if (argument.slot >= 0) {
        list_item(argument.children[0], true);
      } else {
        pattern(argument.children[0], false);
      }
    }
  }

  void pattern_arguments(Expr& call) {
    if (const auto waiting = scope_.unchecked.find(call.callee);
        waiting != scope_.unchecked.end()) {
      if (depth_ >= kMaxNesting)
        return error(call.span, "patterns call each other more than {} deep", kMaxNesting);
      DefinitionChecker(*waiting->second, scope_, diagnostics_, depth_ + 1).run();
    }
    for (size_t i = 0; i < call.children.size(); ++i) {
      Expr& argument = call.children[i];
      const bool handed_on = call.callee == &definition_ && argument.kind == Kind::Name &&
                             find(argument.text) == static_cast<int>(i);
      if (handed_on) {
        mention(argument);
      } else if (call.callee->parameters[i].is_given) {
        compute(argument);
      } else {
        pattern(argument.kind == Kind::Optional ? argument.children[0] : argument, true);
      }
    }
  }

  void each_pattern(Expr& each) {
    pattern(each.children[0], true);
    std::set<int> inside;
    for_each_expr(each.children[0], [&](const Expr& part) {
      if (part.kind == Kind::Name && part.slot >= 0) inside.insert(part.slot);
    });
    for (Expr& shared : std::span(each.children).subspan(1)) {
      if (inside.erase(find(shared.text)) == 0)
        error(shared.span, "the pattern does not bind '{}'", shared.span.text());
      mention(shared);
    }
    each.slots.assign(inside.begin(), inside.end());
  }

  Definition& definition_;
  FileScope& scope_;
  Diagnostics& diagnostics_;
  int depth_;
  std::set<int> bound_;
  /// The slots of the names that patterns have given to tensors, in order.
  std::vector<int> tensor_names_;
  std::vector<Expr*> computed_;
};

}  // namespace

void check(Definition& definition, FileScope& scope, Diagnostics& diagnostics) {
  if (definition.kind == Definition::Kind::Pattern && !scope.unchecked.contains(&definition))
    return;
  DefinitionChecker(definition, scope, diagnostics, 0).run();
}

}  // namespace rw::lang
