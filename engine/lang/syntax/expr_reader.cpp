#include "engine/lang/syntax/expr_reader.h"

#include <RwParser.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "engine/lang/analysis.h"
#include "engine/lang/syntax/parser.h"

namespace rw::lang {

using Grammar = rwgrammar::RwParser;

namespace {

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

Expr make_literal(Span span, Datum value) {
  return {.kind = Expr::Kind::Literal, .span = span, .literal = std::move(value)};
}

/// Throws where `expr` is more than `room` levels deep.
void limit_depth(const Expr& expr, int room) {
  if (room == 0)
    throw SyntaxError{expr.span, fmt::format("this nests more than {} deep", kMaxNesting)};
  for (const Expr& child : expr.children) limit_depth(child, room - 1);
}

/// The generated accessors cast every child dynamically, which is a sixth of the time to load
/// rules. No rule of the grammar is empty, so a child without children is a token.
template <class Context>
Context* as_part(antlr4::tree::ParseTree* child, size_t rule) {
  const bool found =
      !child->children.empty() && static_cast<antlr4::RuleContext*>(child)->getRuleIndex() == rule;
  return found ? static_cast<Context*>(child) : nullptr;
}

template <class Context>
std::vector<Context*> parts_of(antlr4::ParserRuleContext* tree, size_t rule) {
  std::vector<Context*> parts;
  for (auto* child : tree->children) {
    if (auto* part = as_part<Context>(child, rule)) parts.push_back(part);
  }
  return parts;
}

/// Gives a flat row of terms and operators its structure.
class TermReader : private ExprReader {
 public:
  using Kind = Expr::Kind;

  explicit TermReader(const ExprReader& reader) : ExprReader(reader) {}

  /// The terms and operators of one expression, and how far they are read.
  struct Row {
    std::vector<Grammar::TermContext*> terms;
    std::vector<const Infix*> infixes;
    size_t next = 0;
    size_t used_prefixes = 0;
  };

  Expr expression(Grammar::ExpressionContext* tree) const {
    Row row{parts_of<Grammar::TermContext>(tree, Grammar::RuleTerm)};
    if (row.terms.empty()) {
      return make_expr(Kind::If, span(tree), expression(tree->expression(0)),
                       expression(tree->expression(1)), expression(tree->expression(2)));
    }
    if (row.terms.size() > kMaxNesting) {
      throw SyntaxError{span(row.terms[kMaxNesting]),
                        fmt::format("more than {} operators in a row", kMaxNesting)};
    }
    for (auto* infix : parts_of<Grammar::InfixContext>(tree, Grammar::RuleInfix))
      row.infixes.push_back(std::ranges::find(kInfixes, infix->getText(), &Infix::text));
    return climb(row, kOr);
  }

  Expr climb(Row& row, int least) const {
    Expr left = operand(row);
    for (std::optional<Expr> compared; row.next <= row.infixes.size();) {
      const Infix& infix = *row.infixes[row.next - 1];
      if (infix.precedence < least) break;
      Expr right = climb(row, infix.precedence + 1);
      const Span both = through(left.span, right.span);
      std::optional<Expr> middle = std::exchange(
          compared, infix.precedence == kComparison ? std::optional(right) : std::nullopt);
      if (middle && compared) {
        left = chain(std::move(left), std::move(*middle), infix.op, std::move(right));
      } else if (infix.precedence == kAlternative && left.kind == Kind::Alternatives) {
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

  /// `a < b < c` is `a < b and b < c`.
  static Expr chain(Expr left, Expr middle, Operator op, Expr right) {
    const Span second = through(middle.span, right.span), all = through(left.span, right.span);
    constexpr int kMostRepeatedParts = 32;
    int parts = 0;
    for_each_expr(middle, [&](const Expr&) { ++parts; });
    if (parts > kMostRepeatedParts)
      throw SyntaxError{middle.span,
                        "this is too long for a chain of comparisons; name it with 'let'"};
    Expr both = make_expr(Kind::Binary, all, std::move(left),
                          make_expr(Kind::Binary, second, std::move(middle), std::move(right)));
    both.op = Operator::And;
    both.children[1].op = op;
    return both;
  }

  Expr operand(Row& row) const {
    Grammar::TermContext* tree = row.terms[row.next];
    const auto prefixes = parts_of<Grammar::PrefixContext>(tree, Grammar::RulePrefix);
    const auto suffixes = parts_of<Grammar::SuffixContext>(tree, Grammar::RuleSuffix);
    const bool typed = tree->children.size() > prefixes.size() + 1 + suffixes.size();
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

    Expr expr = primary(static_cast<Grammar::PrimaryContext*>(tree->children[prefixes.size()]));
    for (auto* each : suffixes) expr = suffix(std::move(expr), each);
    // `?` and `...` speak of the place in a list, so they go outside `const` and the type.
    std::optional<Kind> marker;
    if (expr.kind == Kind::Optional || expr.kind == Kind::Spread) {
      marker = expr.kind;
      expr = Expr(std::move(expr.children[0]));
    }
    if (typed && tree->QUESTION()) marker = Kind::Optional;
    for (size_t i = prefixes.size(); i-- > first_prefix;)
      expr = prefix(prefixes[i], std::move(expr));
    if (typed) {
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
      // The rarer element types, such as i4, are names to the grammar.
      const std::optional<DType> dtype =
          head->DTYPE() || head->name() ? parse_dtype(span(head).text()) : std::nullopt;
      const bool shaped = dtype && suffixes == 1 && keyword(tree->suffix(0)) == "[";
      const bool is_type = shaped || (suffixes == 0 && (dtype || head->list()));
      if (!is_type || !tree->prefix().empty() || tree->typing()) return;
      const Expr any = make_expr(Kind::Wildcard, span(tree));
      typed.children.push_back(make_expr(Kind::Type, span(tree),
                                         dtype ? make_literal(span(head), *dtype) : any,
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
    antlr4::tree::ParseTree* first = tree->children[0];
    if (auto* word = as_part<Grammar::NameContext>(first, Grammar::RuleName)) return name(word);
    if (auto* items = as_part<Grammar::ListContext>(first, Grammar::RuleList)) return list(items);
    if (tree->children.size() == 1) return literal(tree->getStart());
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
      for (auto* each : parts_of<Grammar::ArgumentContext>(tree, Grammar::RuleArgument))
        call.children.push_back(argument(each));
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
    auto* value =
        as_part<Grammar::ExpressionContext>(tree->children.back(), Grammar::RuleExpression);
    if (!value) return make_expr(Kind::Rest, span(tree));
    if (tree->children.size() == 1) return expression(value);
    Expr named = make_expr(Kind::Keyword, span(tree), expression(value));
    named.text = tree->dottedName()->getText();
    return named;
  }

  Expr elements(Tree* tree) const {
    Expr all = make_expr(Kind::List, span(tree));
    for (auto* each : parts_of<Grammar::ElementContext>(tree, Grammar::RuleElement)) {
      auto* value = as_part<Grammar::ExpressionContext>(each->children[0], Grammar::RuleExpression);
      all.children.push_back(value ? expression(value) : make_expr(Kind::Rest, span(each)));
    }
    return all;
  }

  Expr list(Grammar::ListContext* tree) const {
    Expr all = elements(tree);
    for (auto* loop : parts_of<Grammar::LoopContext>(tree, Grammar::RuleLoop)) {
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
};

}  // namespace

Span ExprReader::span(const antlr4::Token* token) const {
  return {&source_, static_cast<uint32_t>(token->getStartIndex()),
          static_cast<uint32_t>(token->getStopIndex() + 1)};
}

Span ExprReader::span(Tree* tree) const {
  return through(span(tree->getStart()), span(tree->getStop()));
}

std::string_view ExprReader::keyword(Tree* tree) const { return span(tree->getStart()).text(); }

Expr ExprReader::literal(const antlr4::Token* token) const {
  const Span place = span(token);
  const std::string_view text = place.text();
  if (token->getType() == Grammar::DTYPE) return make_literal(place, *parse_dtype(text));
  if (text[0] == '"') {
    std::string contents;
    for (size_t i = 1; i + 1 < text.size(); ++i) contents += text[text[i] == '\\' ? ++i : i];
    return make_literal(place, contents);
  }
  int64_t integer = 0;
  double number = 0;
  const bool integral = text.find_first_of(".eE") == std::string_view::npos;
  const auto parsed = integral ? std::from_chars(text.begin(), text.end(), integer)
                               : std::from_chars(text.begin(), text.end(), number);
  if (parsed.ec != std::errc()) throw SyntaxError{place, "this number is out of range"};
  return make_literal(place, integral ? Datum(integer) : Datum(number));
}

Expr ExprReader::name(Tree* tree) const {
  const std::string text =
      tree->getStart() == tree->getStop() ? std::string(keyword(tree)) : tree->getText();
  if (text == "_") return make_expr(Expr::Kind::Wildcard, span(tree));
  if (text == "none") return make_literal(span(tree), Datum::None{});
  if (text == "true" || text == "false") return make_literal(span(tree), Datum(text == "true"));
  if (text == "inf") return make_literal(span(tree), HUGE_VAL);
  return {.kind = Expr::Kind::Name, .span = span(tree), .text = text};
}

Expr ExprReader::new_name(Tree* tree) const {
  Expr expr = name(tree);
  if (expr.kind == Expr::Kind::Literal)
    throw SyntaxError{expr.span, fmt::format("'{}' is reserved", expr.span.text())};
  return expr;
}

std::vector<Expr> ExprReader::new_names(Tree* names) const {
  std::vector<Expr> all;
  for (auto* each : static_cast<Grammar::NamesContext*>(names)->name())
    all.push_back(new_name(each));
  return all;
}

Expr ExprReader::whole(Tree* expression) const {
  Expr expr = TermReader(*this).expression(static_cast<Grammar::ExpressionContext*>(expression));
  limit_depth(expr, kMaxNesting);
  return expr;
}

Expr ExprReader::typing(Tree* typing) const {
  auto* tree = static_cast<Grammar::TypingContext*>(typing);
  const Expr any = make_expr(Expr::Kind::Wildcard, span(tree));
  return make_expr(Expr::Kind::Type, span(tree),
                   tree->DTYPE()  ? literal(tree->getStart())
                   : tree->name() ? name(tree->name())
                                  : any,
                   tree->list() ? TermReader(*this).list(tree->list()) : any);
}

}  // namespace rw::lang
