#include "engine/lang/syntax_tree.h"

#include <RwParser.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "engine/base/text.h"
#include "engine/lang/parser.h"

namespace rw::lang {
namespace {

using Grammar = rwgrammar::RwParser;

enum Precedence : uint8_t { kOr, kAnd, kNot, kComparison, kAlternative, kSum, kProduct };

struct Infix {
  std::string_view text;
  Precedence precedence;
  Operator op;
};

constexpr Infix kInfixes[]{
    {"or", kOr, Operator::Or},
    {"and", kAnd, Operator::And},
    {"==", kComparison, Operator::Equal},
    {"!=", kComparison, Operator::NotEqual},
    {"<", kComparison, Operator::Less},
    {"<=", kComparison, Operator::LessEqual},
    {">", kComparison, Operator::Greater},
    {">=", kComparison, Operator::GreaterEqual},
    {"in", kComparison, Operator::In},
    {"notin", kComparison, Operator::NotIn},
    {"|", kAlternative, Operator::Or},
    {"+", kSum, Operator::Add},
    {"-", kSum, Operator::Subtract},
    {"*", kProduct, Operator::Multiply},
    {"/", kProduct, Operator::Divide},
    {"%", kProduct, Operator::Modulo},
};

template <class... Children>
Expr make_expr(Expr::Kind kind, Span span, Children... children) {
  Expr expr{.kind = kind, .span = span};
  expr.children.reserve(sizeof...(children));
  (expr.children.push_back(std::move(children)), ...);
  return expr;
}

Expr make_literal(Span span, Datum value) {
  return {.kind = Expr::Kind::Literal, .span = span, .literal = std::move(value)};
}

Span through(Span first, Span last) { return {first.source, first.begin, last.end}; }

/// Throws where `expr` is more than `room` levels deep.
void limit_depth(const Expr& expr, int room) {
  if (room == 0)
    throw SyntaxError{expr.span, fmt::format("this nests more than {} deep", kMaxNesting)};
  for (const Expr& child : expr.children) limit_depth(child, room - 1);
}

/// Turns the parse trees of expressions and patterns into Exprs.
class ExprReader {
 public:
  explicit ExprReader(const Source& source) : source_(source) {}

  Span span(antlr4::Token* token) const {
    return {&source_, static_cast<uint32_t>(token->getStartIndex()),
            static_cast<uint32_t>(token->getStopIndex() + 1)};
  }
  Span span(antlr4::ParserRuleContext* tree) const {
    return through(span(tree->getStart()), span(tree->getStop()));
  }
  std::string_view keyword(antlr4::ParserRuleContext* tree) const {
    return span(tree->getStart()).text();
  }

  Expr name(antlr4::ParserRuleContext* tree) const {
    const std::string text = tree->getText();
    if (text == "_") return make_expr(Kind::Wildcard, span(tree));
    if (text == "none") return make_literal(span(tree), Datum::None{});
    if (text == "true" || text == "false") return make_literal(span(tree), Datum(text == "true"));
    if (text == "inf") return make_literal(span(tree), HUGE_VAL);
    return {.kind = Kind::Name, .span = span(tree), .text = text};
  }

  /// A name that is being introduced.
  Expr new_name(Grammar::NameContext* tree) const {
    Expr expr = name(tree);
    if (expr.kind == Kind::Literal)
      throw SyntaxError{expr.span, fmt::format("'{}' is reserved", expr.span.text())};
    return expr;
  }
  std::vector<Expr> new_names(Grammar::NamesContext* tree) const {
    std::vector<Expr> all;
    for (auto* each : tree->name()) all.push_back(new_name(each));
    return all;
  }

  Expr token(antlr4::tree::TerminalNode* terminal) const {
    const Span place = span(terminal->getSymbol());
    const std::string_view text = place.text();
    if (terminal->getSymbol()->getType() == Grammar::DTYPE)
      return make_literal(place, *parse_dtype(text));
    if (text[0] == '"') {
      std::string contents;
      for (size_t i = 1; i + 1 < text.size(); ++i) contents += text[text[i] == '\\' ? ++i : i];
      return make_literal(place, contents);
    }
    int64_t integer = 0;
    double number = 0;
    const bool whole = text.find_first_of(".eE") == std::string_view::npos;
    const auto parsed = whole ? std::from_chars(text.begin(), text.end(), integer)
                              : std::from_chars(text.begin(), text.end(), number);
    if (parsed.ec != std::errc()) throw SyntaxError{place, "this number is out of range"};
    return make_literal(place, whole ? Datum(integer) : Datum(number));
  }

  /// An expression that is not part of another.
  Expr whole(Grammar::ExpressionContext* tree) const {
    Expr expr = expression(tree);
    limit_depth(expr, kMaxNesting);
    return expr;
  }

  Expr typing(Grammar::TypingContext* tree) const {
    const Expr any = make_expr(Kind::Wildcard, span(tree));
    return make_expr(Kind::Type, span(tree),
                     tree->DTYPE()  ? token(tree->DTYPE())
                     : tree->name() ? name(tree->name())
                                    : any,
                     tree->list() ? list(tree->list()) : any);
  }

 private:
  using Kind = Expr::Kind;

  /// The terms and operators of one expression, and how far they are read.
  struct Row {
    std::vector<Grammar::TermContext*> terms;
    std::vector<const Infix*> infixes;
    size_t next = 0;
    size_t used_prefixes = 0;
  };

  Expr expression(Grammar::ExpressionContext* tree) const {
    Row row{tree->term()};
    if (row.terms.empty()) {
      return make_expr(Kind::If, span(tree), expression(tree->expression(0)),
                       expression(tree->expression(1)), expression(tree->expression(2)));
    }
    if (row.terms.size() > kMaxNesting) {
      throw SyntaxError{span(row.terms[kMaxNesting]),
                        fmt::format("more than {} operators in a row", kMaxNesting)};
    }
    for (auto* infix : tree->infix())
      row.infixes.push_back(std::ranges::find(kInfixes, infix->getText(), &Infix::text));
    return climb(row, kOr);
  }

  Expr climb(Row& row, int least) const {
    Expr left = operand(row);
    for (bool compared = false; row.next <= row.infixes.size();) {
      const Infix& infix = *row.infixes[row.next - 1];
      if (infix.precedence < least) break;
      Expr right = climb(row, infix.precedence + 1);
      const Span both = through(left.span, right.span);
      if (infix.precedence == kComparison && std::exchange(compared, true)) {
        throw SyntaxError{both, "comparisons do not chain; join them with 'and'"};
      }
      if (infix.precedence == kAlternative && left.kind == Kind::Alternatives) {
        left.span = both;
        left.children.push_back(std::move(right));
      } else {
        left = make_expr(infix.precedence == kAlternative ? Kind::Alternatives : Kind::Binary, both,
                         std::move(left), std::move(right));
        left.op = infix.op;
      }
    }
    limit_depth(left, kMaxNesting);
    return left;
  }

  Expr operand(Row& row) const {
    Grammar::TermContext* tree = row.terms[row.next];
    const auto prefixes = tree->prefix();
    const auto suffixes = tree->suffix();
    if (prefixes.size() + suffixes.size() > kMaxNesting)
      throw SyntaxError{span(tree), fmt::format("this nests more than {} deep", kMaxNesting)};
    if (row.used_prefixes < prefixes.size() && keyword(prefixes[row.used_prefixes]) == "not") {
      const Span start = span(prefixes[row.used_prefixes++]);
      Expr inner = climb(row, kComparison);
      const Span all = through(start, inner.span);
      return make_expr(Kind::Not, all, std::move(inner));
    }
    const size_t first_prefix = std::exchange(row.used_prefixes, 0);
    ++row.next;

    Expr expr = primary(tree->primary());
    for (auto* each : suffixes) expr = suffix(std::move(expr), each);
    // `?` and `...` speak of the place in a list, so they go outside `const` and the type.
    std::optional<Kind> marker;
    if (expr.kind == Kind::Optional || expr.kind == Kind::Spread) {
      marker = expr.kind;
      expr = Expr(std::move(expr.children[0]));
    }
    if (tree->QUESTION()) marker = Kind::Optional;
    for (size_t i = prefixes.size(); i-- > first_prefix;)
      expr = prefix(prefixes[i], std::move(expr));
    if (tree->typing()) {
      expr = make_expr(Kind::Typed, span(tree), std::move(expr), typing(tree->typing()));
      continue_type(row, expr);
    }
    return marker ? make_expr(*marker, span(tree), std::move(expr)) : std::move(expr);
  }

  /// After `:`, a `|` continues the type while a shape or an element type follows.
  void continue_type(Row& row, Expr& typed) const {
    for (; row.next < row.terms.size() && row.infixes[row.next - 1]->text == "|"; ++row.next) {
      Grammar::TermContext* tree = row.terms[row.next];
      Grammar::PrimaryContext* head = tree->primary();
      const size_t suffixes = tree->suffix().size();
      const bool shaped = head->DTYPE() && suffixes == 1 && keyword(tree->suffix(0)) == "[";
      const bool is_type = shaped || (suffixes == 0 && (head->DTYPE() || head->list()));
      if (!is_type || !tree->prefix().empty() || tree->typing()) return;
      const Expr any = make_expr(Kind::Wildcard, span(tree));
      typed.children.push_back(make_expr(Kind::Type, span(tree),
                                         head->DTYPE() ? token(head->DTYPE()) : any,
                                         shaped         ? elements(tree->suffix(0))
                                         : head->list() ? list(head->list())
                                                        : any));
      typed.span.end = span(tree).end;
    }
  }

  Expr prefix(Grammar::PrefixContext* tree, Expr inner) const {
    const Span all = through(span(tree), inner.span);
    if (tree->name()) return make_expr(Kind::Bind, all, new_name(tree->name()), std::move(inner));
    const std::string_view word = keyword(tree);
    if (word == "-" && inner.literal.as<double>())
      return make_literal(all, -inner.literal.to_number());
    if (word == "-" && inner.literal.as<Datum::Integer>())
      return make_literal(all, -inner.literal.to_integer());
    const Kind kind = word == "-"       ? Kind::Negate
                      : word == "not"   ? Kind::Not
                      : word == "const" ? Kind::Const
                                        : Kind::Shared;
    return make_expr(kind, all, std::move(inner));
  }

  Expr primary(Grammar::PrimaryContext* tree) const {
    if (tree->name()) return name(tree->name());
    if (tree->list()) return list(tree->list());
    if (!tree->expression())
      return token(static_cast<antlr4::tree::TerminalNode*>(tree->children[0]));
    Expr inner = expression(tree->expression());
    if (inner.kind != Kind::Name) inner.span = span(tree);
    return inner;
  }

  Expr suffix(Expr base, Grammar::SuffixContext* tree) const {
    const Span all = through(base.span, span(tree));
    const std::string_view word = keyword(tree);
    if (word == "?" || word == "...")
      return make_expr(word == "?" ? Kind::Optional : Kind::Spread, all, std::move(base));
    if (word == ".") {
      Expr field = make_expr(Kind::Field, all, std::move(base));
      field.text = tree->name()->getText();
      return field;
    }
    if (word == "(") {
      Expr call = make_expr(Kind::Call, all, std::move(base));
      for (auto* each : tree->argument()) call.children.push_back(argument(each));
      return call;
    }
    std::vector<Expr> indices = elements(tree).children;
    const Expr open = make_expr(Kind::Wildcard, span(tree));
    if (indices.size() > 1 || (indices.empty() && !tree->RANGE()))
      throw SyntaxError{span(tree), "expected one index"};
    if (!tree->RANGE()) return make_expr(Kind::Index, all, std::move(base), std::move(indices[0]));
    return make_expr(Kind::Range, all, std::move(base), indices.empty() ? open : indices[0],
                     tree->expression() ? expression(tree->expression()) : open);
  }

  Expr argument(Grammar::ArgumentContext* tree) const {
    if (tree->ELLIPSIS()) return make_expr(Kind::Rest, span(tree));
    if (!tree->dottedName()) return expression(tree->expression());
    Expr named = make_expr(Kind::Keyword, span(tree), expression(tree->expression()));
    named.text = tree->dottedName()->getText();
    return named;
  }

  template <class Context>
  Expr elements(Context* tree) const {
    Expr all = make_expr(Kind::List, span(tree));
    for (auto* each : tree->element()) {
      all.children.push_back(each->ELLIPSIS() ? make_expr(Kind::Rest, span(each))
                                              : expression(each->expression()));
    }
    return all;
  }

  Expr list(Grammar::ListContext* tree) const {
    Expr all = elements(tree);
    for (auto* loop : tree->loop()) {
      if (all.children.size() > kMaxNesting)
        throw SyntaxError{span(loop), "too many loops in one list"};
      all.kind = Kind::Comprehension;
      Expr& step = all.children.emplace_back(
          make_expr(Kind::Loop, span(loop), make_expr(Kind::List, span(loop->names()))));
      step.children[0].children = new_names(loop->names());
      for (auto* part : loop->expression()) step.children.push_back(expression(part));
    }
    return all;
  }

  const Source& source_;
};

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
    Definition made{.kind = word == "rule"      ? Rule
                            : word == "pattern" ? Pattern
                            : word == "fn"      ? Function
                            : word == "op"      ? Op
                            : word == "fuse"    ? Fuse
                                                : Attr,
                    .name = title->getText(),
                    .span = span(tree),
                    .name_span = span(title)};
    if (tree->NUMBER()) made.priority = priority(tree);
    for (size_t i = 1; i < tree->dottedName().size(); ++i)
      made.hosts.push_back(name(tree->dottedName(i)));
    if (tree->parameters()) {
      for (auto* each : tree->parameters()->parameter()) made.parameters.push_back(parameter(each));
    }
    if (Grammar::BlockContext* block = tree->block() ? tree->block() : tree->body()->block()) {
      for (auto* each : block->clause()) made.clauses.push_back(clause(each));
      for (auto* each : block->test()) made.tests.push_back(test(each));
    } else {
      const bool matches = made.kind == Pattern || made.kind == Fuse;
      made.clauses.push_back(
          {matches ? Clause::Kind::Match : Clause::Kind::Output, span(tree->body()->expression())});
      made.clauses[0].values.push_back(whole(tree->body()->expression()));
    }
    return made;
  }

 private:
  int priority(Grammar::ItemContext* tree) const {
    constexpr int kHighest = 1'000'000'000;
    const Expr number = token(tree->NUMBER());
    if (number.literal.as<double>() || number.literal.to_integer() > kHighest) {
      throw SyntaxError{number.span, fmt::format("expected a whole number up to {}", kHighest)};
    }
    return static_cast<int>(number.literal.to_integer()) * (tree->MINUS() ? -1 : 1);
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
    const Expr title = token(tree->STRING());
    Definition made{.kind = Definition::Kind::Test,
                    .name = *title.literal.text(),
                    .span = span(tree),
                    .name_span = title.span};
    for (auto* each : tree->clause()) made.clauses.push_back(clause(each));
    return made;
  }

  Clause clause(Grammar::ClauseContext* tree) const {
    static constexpr std::string_view kWords[]{"match", "where", "let",    "rewrite",
                                               "input", "const", "output", "expect"};
    Clause made{static_cast<Clause::Kind>(std::ranges::find(kWords, keyword(tree)) - kWords),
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
    if (tree->expression()) made.values.push_back(whole(tree->expression()));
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
  throw SyntaxError{name.span, fmt::format("expected simplify, fuse or lower, found '{}'{}",
                                           name.span.text(), suggestion(name.text, phases))};
}

}  // namespace

void ModuleAssembler::add(antlr4::ParserRuleContext& item, std::string doc) {
  auto* tree = static_cast<Grammar::ItemContext*>(&item);
  const DefinitionReader reader(module_.source);
  const std::string_view word = reader.keyword(tree);
  if (word == "import") {
    module_.import_paths.push_back(reader.token(tree->STRING()));
  } else if (word == "phase" || word == "target") {
    const bool repeated = word == "phase" ? phase_.has_value() : !target_.empty();
    if (repeated || !module_.definitions.empty()) {
      throw SyntaxError{reader.span(tree),
                        fmt::format("'{}' stands once, at the head of the file", word)};
    }
    if (word == "phase") phase_ = read_phase(reader.name(tree->name()));
    if (word == "target") target_ = tree->name()->getText();
  } else {
    Definition& definition = module_.definitions.emplace_back(reader.definition(tree));
    definition.doc = std::move(doc);
    definition.phase = phase_.value_or(Phase::Fuse);
    definition.target = target_;
  }
}

}  // namespace rw::lang
