#include "engine/lang/syntax/syntax_tree.h"

#include <RwParser.h>
#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "engine/ops/model.h"

namespace rw::lang {

using Grammar = rwgrammar::RwParser;

namespace {

/// A guard may stand between `match` lines, and an op may spread its results over `output` lines.
void gather_lines(Definition& definition) {
  std::vector<Clause>& clauses = definition.clauses;
  const auto is = [](Clause::Kind kind) {
    return [kind](const Clause& clause) { return clause.kind == kind; };
  };
  const auto is_later = [](const Clause& clause) { return clause.kind > Clause::Kind::Where; };
  if (!clauses.empty() && clauses[0].kind == Clause::Kind::Match) {
    std::stable_partition(clauses.begin(), std::ranges::find_if(clauses, is_later),
                          is(Clause::Kind::Match));
  }
  if (definition.kind != Definition::Kind::Op) return;
  const auto outputs =
      std::stable_partition(clauses.begin(), clauses.end(), std::not_fn(is(Clause::Kind::Output)));
  if (outputs == clauses.end()) return;
  for (auto later = outputs + 1; later != clauses.end(); ++later)
    std::ranges::move(later->values, std::back_inserter(outputs->values));
  clauses.erase(outputs + 1, clauses.end());
}

/// Turns the parse trees of items into Definitions.
class DefinitionReader : public ExprReader {
 public:
  using ExprReader::ExprReader;

  Definition definition(Grammar::ItemContext* tree) const {
    using enum Definition::Kind;
    if (tree->test()) return test(tree->test());
    const std::string_view word = keyword(tree);
    antlr4::ParserRuleContext* title = tree->name();
    if (!title) title = tree->dottedName(0);
    Definition made{.kind = word == "rule"                      ? Rule
                            : word == "grad"                    ? Grad
                            : word == "pattern"                 ? Pattern
                            : word == "fn"                      ? Function
                            : word == "op" || word == "foreign" ? Op
                            : word == "fuse"                    ? Fuse
                                                                : Attr,
                    .name = title->getText(),
                    .span = span(tree),
                    .name_span = span(title)};
    made.is_foreign = word == "foreign";
    if (tree->placement()) place(tree->placement(), made);
    for (auto* each : tree->predecessor()) {
      if (made.kind != Op && made.kind != Attr)
        throw SyntaxError{span(each), "only an 'op' or an 'attr' replaces an earlier one"};
      made.predecessors.push_back({*literal(each->STRING()->getSymbol()).literal.text()});
      if (each->names()) made.predecessors.back().additions = new_names(each->names());
    }
    for (size_t i = 1; i < tree->dottedName().size(); ++i)
      made.hosts.push_back(name(tree->dottedName(i)));
    if (tree->parameters()) {
      for (auto* each : tree->parameters()->parameter()) made.parameters.push_back(parameter(each));
    }
    if (Grammar::BlockContext* block = tree->block() ? tree->block() : tree->body()->block()) {
      for (auto* each : block->clause()) made.clauses.push_back(clause(each));
      for (auto* each : block->test()) made.tests.push_back(test(each));
      for (auto* each : block->fragility()) {
        if (made.fragility || (made.kind != Rule && made.kind != Fuse))
          throw SyntaxError{span(each), "'fragile' stands once, in a rule"};
        made.fragility = literal(each->STRING()->getSymbol());
        made.fragility->span = span(each);
      }
      gather_lines(made);
    } else {
      const bool matches = made.kind == Pattern || made.kind == Fuse;
      made.clauses.push_back(
          {matches ? Clause::Kind::Match : Clause::Kind::Output, span(tree->body()->expression())});
      made.clauses[0].values.push_back(whole(tree->body()->expression()));
    }
    return made;
  }

  TargetHeading target(Grammar::ItemContext* tree) const {
    TargetHeading made{.name = tree->name()->getText()};
    if (tree->dottedName(0)) made.base = tree->dottedName(0)->getText();
    if (tree->names()) {
      for (auto* rule : tree->names()->name()) made.skipped_rules.push_back(rule->getText());
    }
    if (!tree->NUMBER()) return made;
    const Expr number = literal(tree->NUMBER()->getSymbol());
    if (!number.literal.as<double>()) made.opset = number.literal.to_integer();
    if (made.opset < 1 || made.opset > kCanonicalOpset) {
      throw SyntaxError{number.span,
                        fmt::format("expected an opset from 1 to {}", kCanonicalOpset)};
    }
    return made;
  }

 private:
  void place(Grammar::PlacementContext* tree, Definition& rule) const {
    if (tree->name()) {
      const int side = (keyword(tree) == "after") - (keyword(tree) == "before");
      rule.placement = {side, span(tree), span(tree->name())};
      return;
    }
    constexpr int kHighest = 1'000'000'000;
    const Expr number = literal(tree->NUMBER()->getSymbol());
    if (number.literal.as<double>() || number.literal.to_integer() > kHighest) {
      throw SyntaxError{number.span, fmt::format("expected a whole number up to {}", kHighest)};
    }
    rule.rank.priority = static_cast<int>(number.literal.to_integer()) * (tree->MINUS() ? -1 : 1);
  }

  Parameter parameter(Grammar::ParameterContext* tree) const {
    using enum Formal::Arity;
    const Span place = new_name(tree->name()).span;
    Parameter made{place, std::string(place.text()),
                   tree->QUESTION()   ? Optional
                   : tree->ELLIPSIS() ? Variadic
                                      : Required};
    if (tree->expression()) made.default_value = whole(tree->expression());
    return made;
  }

  Definition test(Grammar::TestContext* tree) const {
    const Expr title = literal(tree->STRING()->getSymbol());
    Definition made{.kind = Definition::Kind::Test,
                    .name = *title.literal.text(),
                    .span = span(tree),
                    .name_span = title.span};
    for (auto* each : tree->clause()) made.clauses.push_back(clause(each));
    return made;
  }

  Clause clause(Grammar::ClauseContext* tree) const {
    Clause made{
        static_cast<Clause::Kind>(std::ranges::find(kClauseWords, keyword(tree)) - kClauseWords),
        span(tree)};
    if (auto* receivers = tree->receivers()) {
      made.targets = new_names(receivers->names());
      Expr& last = made.targets.back();
      if (receivers->ELLIPSIS()) last = make_expr(Expr::Kind::Spread, last.span, last);
    }
    if (tree->name()) {
      made.targets.push_back(new_name(tree->name()));
      const Expr any = make_expr(Expr::Kind::Wildcard, span(tree->name()));
      made.values.push_back(tree->typing() ? typing(tree->typing())
                                           : make_expr(Expr::Kind::Type, any.span, any, any));
    }
    if (tree->expression() && made.kind == Clause::Kind::Rewrite) {
      made.bound = whole(tree->expression());
    } else if (tree->expression()) {
      made.values.push_back(whole(tree->expression()));
    }
    if (tree->names()) {
      made.values[0] =
          make_expr(Expr::Kind::Each, through(made.values[0].span, span(tree)), made.values[0]);
      for (Expr& shared : new_names(tree->names()))
        made.values[0].children.push_back(std::move(shared));
    }
    for (auto* row : tree->expressions()) {
      made.targets = std::exchange(made.values, {});
      for (auto* each : row->expression()) made.values.push_back(whole(each));
    }
    return made;
  }
};

Phase read_phase(const Expr& name) {
  const std::vector<std::string> phases{"simplify", "fuse", "lower"};
  const auto found = std::ranges::find(phases, name.text);
  if (found != phases.end()) return static_cast<Phase>(found - phases.begin());
  throw SyntaxError{name.span,
                    fmt::format("expected simplify, fuse or lower, found '{}'", name.span.text()),
                    nearest_name(name.text, phases)};
}

}  // namespace

void ModuleAssembler::add(antlr4::ParserRuleContext& item, std::string doc) {
  auto* tree = static_cast<Grammar::ItemContext*>(&item);
  const DefinitionReader reader(module_.source);
  const std::string_view word = reader.keyword(tree);
  if (word == "import") {
    module_.import_paths.push_back(reader.literal(tree->STRING()->getSymbol()));
  } else if (word == "phase" || word == "target" || word == "lossy") {
    const bool repeated = word == "phase"
                              ? phase_.has_value()
                              : !(word == "lossy" ? module_.pack : module_.target.name).empty();
    if (repeated || !module_.definitions.empty()) {
      throw SyntaxError{reader.span(tree),
                        fmt::format("'{}' stands once, at the head of the file", word)};
    }
    if (word == "phase") phase_ = read_phase(reader.name(tree->name()));
    if (word == "lossy") module_.pack = tree->children[1]->getText();
    if (word == "target") module_.target = reader.target(tree);
  } else {
    Definition& definition = module_.definitions.emplace_back(reader.definition(tree));
    definition.doc = std::move(doc);
    definition.rank.phase = phase_.value_or(Phase::Fuse);
    definition.target = module_.target.name;
    definition.pack = module_.pack;
  }
}

}  // namespace rw::lang
