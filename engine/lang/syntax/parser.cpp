#include "engine/lang/syntax/parser.h"

#include <RwLexer.h>
#include <RwParser.h>
#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"
#include "engine/lang/syntax/syntax_tree.h"

namespace rw::lang {
namespace {

using rwgrammar::RwLexer;
using rwgrammar::RwParser;

/// A token takes about a kilobyte on its way to an expression.
constexpr size_t kMaxTokens = 500'000;

/// Only strings and comments may hold other than ASCII. Masking those bytes makes ANTLR's
/// character indices our byte offsets.
std::string masked_to_ascii(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte >= 0x80; }, '\x7f');
  return text;
}

struct FetchableTokens : antlr4::CommonTokenStream {
  using CommonTokenStream::CommonTokenStream;
  using CommonTokenStream::fetch;
};

/// ANTLR takes a lock and searches a map for each character. This keeps what it finds in a table.
class TabledLexing : public antlr4::atn::LexerATNSimulator {
 public:
  TabledLexing(RwLexer& lexer, LexerATNSimulator& plain)
      : LexerATNSimulator(&lexer, plain.atn, plain._decisionToDFA, plain.getSharedContextCache()) {}

 private:
  using State = antlr4::dfa::DFAState;

  State* getExistingTargetState(State* from, size_t letter) override {
    constexpr size_t kLetters = 128;
    if (letter >= kLetters) return nullptr;
    const size_t place = from->stateNumber * kLetters + letter;
    if (place >= edges_.size()) edges_.resize(2 * place + 1);
    if (!edges_[place]) edges_[place] = LexerATNSimulator::getExistingTargetState(from, letter);
    return edges_[place];
  }

  static inline thread_local std::vector<State*> all_edges_;
  std::vector<State*>& edges_ = all_edges_;
};

struct TokenStream {
  const Source& source;
  antlr4::ANTLRInputStream characters;
  RwLexer lexer{&characters};
  FetchableTokens tokens{&lexer};

  TokenStream(const Source& source, Tests tests, size_t most_tokens = kMaxTokens)
      : source(source), characters(masked_to_ascii(source.text)) {
    lexer.removeErrorListeners();
    lexer.setInterpreter(
        new TabledLexing(lexer, *lexer.getInterpreter<antlr4::atn::LexerATNSimulator>()));
    tokens.fetch(most_tokens + 2);  // the end of the file is a token too
    if (tests == Tests::Skip) hide_tests();
  }

  /// Takes each `test "title" { ... }` off the parser's channel. One that is not closed stays, and
  /// gets its error.
  void hide_tests() {
    const auto next = [&](size_t index) {
      while (++index < tokens.size() &&
             tokens.get(index)->getChannel() != antlr4::Token::DEFAULT_CHANNEL)
        continue;
      return std::min(index, tokens.size() - 1);
    };
    for (size_t start = 0; start + 1 < tokens.size(); start = next(start)) {
      if (text(start) != "test" || tokens.get(next(start))->getType() != RwLexer::STRING) continue;
      size_t end = next(next(start));
      if (text(end) != "{") continue;
      for (++end; end + 1 < tokens.size() && text(end) != "{" && text(end) != "}";) ++end;
      if (end == tokens.size() || text(end) != "}") continue;
      for (size_t index = start; index <= end; ++index)
        static_cast<antlr4::CommonToken*>(tokens.get(index))
            ->setChannel(antlr4::Token::HIDDEN_CHANNEL);
    }
  }

  Span span(const antlr4::Token& token) const {
    if (token.getType() == antlr4::Token::EOF) {
      const auto end = static_cast<uint32_t>(source.text.find_last_not_of(" \t\r\n") + 1);
      return {&source, end, end};
    }
    Span span{&source, static_cast<uint32_t>(token.getStartIndex()),
              static_cast<uint32_t>(token.getStopIndex() + 1)};
    while ((source.text[span.end] & 0xc0) == 0x80) ++span.end;
    return span;
  }
  std::string_view text(size_t index) const { return span(*tokens.get(index)).text(); }
};

/// Stops at the first error of an item, and before the stack can run out.
class ItemParser : public RwParser {
 public:
  explicit ItemParser(TokenStream& stream) : RwParser(&stream.tokens), stream_(stream) {
    removeErrorListeners();
    setErrorHandler(std::make_shared<Strategy>());
    getInterpreter<antlr4::atn::ParserATNSimulator>()->setPredictionMode(
        antlr4::atn::PredictionMode::SLL);
  }

  void enterRule(antlr4::ParserRuleContext* context, size_t state, size_t rule) override {
    int depth = 0;
    for (auto* outer = context->parent; outer && rule == RuleExpression; outer = outer->parent) {
      depth += static_cast<antlr4::RuleContext*>(outer)->getRuleIndex() == RuleExpression;
    }
    if (depth > kMaxNesting) {
      throw SyntaxError{stream_.span(*getCurrentToken()),
                        fmt::format("this nests more than {} deep", kMaxNesting)};
    }
    RwParser::enterRule(context, state, rule);
  }

  ItemContext& next_item() {
    setContext(nullptr);
    setState(antlr4::atn::ATNState::INVALID_STATE_NUMBER);
    return *item();
  }

 private:
  struct Strategy : antlr4::DefaultErrorStrategy {
    void sync(antlr4::Parser*) override {}
    void reportError(antlr4::Parser* parser, const antlr4::RecognitionException& problem) override {
      static_cast<ItemParser*>(parser)->reject(*problem.getOffendingToken());
    }
    antlr4::Token* recoverInline(antlr4::Parser* parser) override {
      static_cast<ItemParser*>(parser)->reject(*parser->getCurrentToken());
    }
  };

  std::string expectation(bool looked_ahead) {
    const size_t rule = getContext()->getRuleIndex();
    if (rule == RuleItem && getContext()->children.empty()) {
      return "rule, pattern, fn, op, fuse, attr, grad, test, import, phase or target";
    }
    if (rule == RuleName) return "a name";
    if (rule == RuleTyping) return "an element type or a shape after ':' (a range is 'a..b')";
    if (looked_ahead) return "a pattern or an expression";
    const antlr4::misc::IntervalSet expected = getExpectedTokens();
    if (expected.contains(static_cast<size_t>(NAME))) return "a pattern or an expression";
    std::vector<std::string> words;
    for (const auto type : expected.toList()) {
      const auto token = static_cast<size_t>(type);
      words.push_back(token == STRING   ? "a string"
                      : token == NUMBER ? "a number"
                                        : getVocabulary().getDisplayName(token));
    }
    if (words == std::vector<std::string>{"'}'"}) {
      return rule == RuleTest ? "input, const, let, output, expect or '}'"
                              : "match, where, let, rewrite, output, test or '}'";
    }
    const bool in_list = rule == RuleSuffix || rule == RuleList || rule == RuleParameters;
    if (in_list && words.size() == 1 && words[0] != "'('") words.insert(words.begin(), "','");
    return join(words, " or ");
  }

  [[noreturn]] void reject(const antlr4::Token& token) {
    const Span span = stream_.span(token);
    const std::string expected = expectation(&token != getCurrentToken());
    std::string found = "'" + printable(span.text().substr(0, 40)) + "'";
    if (token.getType() == antlr4::Token::EOF) found = "the end of the file";
    if (token.getType() == DTYPE) found = "the element type " + found;
    if (span.text() == "\"") found = "a string that is not closed on its line";
    std::vector<std::string> keywords;
    for (const char* word :
         {"rule", "pattern", "fuse", "attr", "test", "import", "phase", "target", "match", "where",
          "let", "rewrite", "input", "const", "output", "expect", "then", "else"}) {
      if (expected.find(word) != std::string::npos && !expected.starts_with("a "))
        keywords.emplace_back(word);
    }
    throw SyntaxError{span, fmt::format("expected {}, found {}", expected, found),
                      nearest_name(span.text(), keywords)};
  }

  TokenStream& stream_;
};

std::string doc_before(const TokenStream& stream, size_t index) {
  std::string doc;
  while (index-- > 0 && stream.text(index).starts_with("///")) {
    const std::string_view line = stream.text(index).substr(3);
    doc.insert(0, std::string(line.substr(line.starts_with(' '))) + (doc.empty() ? "" : "\n"));
  }
  return doc;
}

/// The first token after `error` that starts an item: outside braces, or at the start of a line.
size_t next_item_index(const TokenStream& stream, size_t start, uint32_t error) {
  static constexpr std::string_view kStarts[]{"rule", "pattern", "fn",     "op",      "fuse",
                                              "attr", "test",    "import", "foreign", "grad"};
  auto& tokens = const_cast<FetchableTokens&>(stream.tokens);
  int braces = 0;
  size_t index = start + 1;
  for (; index + 1 < tokens.size(); ++index) {
    const antlr4::Token& token = *tokens.get(index);
    const std::string_view text = stream.text(index);
    braces += (text == "{") - (text == "}");
    const bool fresh =
        token.getCharPositionInLine() == 0 || (braces == 0 && stream.text(index - 1) == "}");
    const bool misspelt = token.getCharPositionInLine() == 0 && token.getType() == RwLexer::NAME &&
                          braces == 0 && stream.text(index - 1) == "}";
    if (misspelt && token.getStartIndex() > error) break;
    if (fresh && token.getStartIndex() >= error && std::ranges::count(kStarts, text) > 0) break;
  }
  return index;
}

}  // namespace

std::shared_ptr<Module> parse(Source source, Diagnostics& diagnostics, Tests tests) {
  auto module = std::make_shared<Module>();
  module->source = std::move(source);
  TokenStream stream(module->source, tests);
  if (stream.tokens.size() > kMaxTokens + 1) {
    diagnostics.error(
        stream.span(*stream.tokens.get(kMaxTokens)),
        fmt::format("a rule file has at most {} tokens, and this is the next", kMaxTokens));
    return module;
  }
  ItemParser parser(stream);
  ModuleAssembler assembler(*module);
  const size_t errors = diagnostics.count();
  while (stream.tokens.LA(1) != antlr4::Token::EOF &&
         (diagnostics.count() == errors || !diagnostics.is_full())) {
    const size_t start = stream.tokens.LT(1)->getTokenIndex();
    try {
      assembler.add(parser.next_item(), doc_before(stream, start));
    } catch (const SyntaxError& error) {
      diagnostics.add({Severity::Error, error.span, error.message, {}, error.suggestion});
      stream.tokens.seek(next_item_index(stream, start, error.span.begin));
    }
  }
  return module;
}

bool is_optional_pack(const Source& source) {
  constexpr size_t kHeadTokens = 30;  // with the comments
  TokenStream stream(source, Tests::Keep, kHeadTokens);
  const auto word = [&](int place) { return stream.span(*stream.tokens.LT(place)).text(); };
  const std::string_view heading = word(word(1) == "phase" ? 3 : 1);
  return heading == "target" || heading == "lossy";
}

std::vector<Span> tokenize(const Source& source) {
  TokenStream stream(source, Tests::Keep);
  std::vector<Span> spans;
  for (const antlr4::Token* token : stream.tokens.getTokens()) spans.push_back(stream.span(*token));
  spans.pop_back();
  return spans;
}

}  // namespace rw::lang
