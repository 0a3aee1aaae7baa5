#include "engine/lang/syntax/wrap.h"

#include <algorithm>
#include <optional>

#include "engine/lang/syntax/parser.h"

namespace rw::lang {
namespace {

class LineWrapper {
 public:
  LineWrapper(const Source& source, const std::set<uint32_t>& openings) : text_(source.text) {
    std::vector<size_t> open;
    size_t clause = 0, line_start = 0, previous_end = 0;
    for (const Span span : tokenize(source)) {
      const std::string_view word = span.text();
      const size_t newline = text_.substr(previous_end, span.begin - previous_end).rfind('\n');
      if (newline != std::string_view::npos) line_start = previous_end + newline + 1;
      if (word == ")" || word == "]") open.pop_back();
      if (openings.contains(span.begin)) clause = tokens_.size();
      // What follows `=` on a line of its own continues under itself.
      if (newline != std::string_view::npos && open.empty() && previous_end > 0 &&
          text_[previous_end - 1] == '=')
        clause = tokens_.size() - 1;
      tokens_.push_back({span, static_cast<int>(span.begin - line_start),
                         static_cast<int>(open.size()), open.empty() ? clause : open.back(),
                         newline != std::string_view::npos});
      if (word == "(" || word == "[") open.push_back(tokens_.size() - 1);
      previous_end = span.end;
    }
  }

  std::string run() {
    std::string out;
    size_t copied = 0;
    for (size_t first = 0; first < tokens_.size();) {
      size_t end = first + 1;
      while (end < tokens_.size() && !tokens_[end].starts_line && !word(end).starts_with("//"))
        ++end;
      while (const std::optional<size_t> place = best_break(first, end)) {
        const int shift = indent_at(*place) - tokens_[*place].column;
        for (size_t i = first = *place; i < end; ++i) tokens_[i].column += shift;
        out += text_.substr(copied, tokens_[first - 1].span.end - copied);
        out += "\n" + std::string(tokens_[first].column, ' ');
        copied = tokens_[first].span.begin;
      }
      first = end;
    }
    return out += text_.substr(copied);
  }

 private:
  struct Token {
    Span span;
    int column, depth;
    /// The bracket that it is in, or else the start of its clause or item.
    size_t owner;
    bool starts_line;
  };

  std::string_view word(size_t i) const { return tokens_[i].span.text(); }
  int end_column(size_t i) const { return tokens_[i].column + static_cast<int>(word(i).size()); }

  /// How tightly the token is bound to the one before; empty where they may not part.
  std::optional<int> binding(size_t i) const {
    const std::string_view before = word(i - 1), next = word(i);
    const size_t owner = tokens_[i].owner;
    if (owner == i) return 0;
    if (tokens_[i].depth == 0 && before == "=") return is_in_item_head(i) ? 1 : 19;
    if (next == "=>" || next == "for" || next == "replaces" || next == "within") return 2;
    const bool parts_names = word(owner) == "match" || word(owner) == "let";
    const bool is_in_shape = word(owner) == "[" && word(owner - 1) == ":";
    if (before == ",") return parts_names || is_in_shape ? 50 : 3;
    if (next == "else" || (next == "if" && after_operand(i))) return 4;
    if (next == "then") return 5;
    if (next == "or" || next == "|") return word(owner) == "(" && i == owner + 2 ? 50 : 6;
    if (next == "and") return 7;
    if (next == "+" || next == "==" || next == "*") return 9;
    return std::nullopt;
  }

  bool after_operand(size_t i) const { return word(i - 1) == ")" || word(i - 1) == "]"; }
  bool is_in_item_head(size_t i) const { return tokens_[tokens_[i].owner].column == 0; }

  /// Under the first thing in its bracket or clause, unless that is too far to the right.
  int indent_at(size_t i) const {
    size_t owner = tokens_[i].owner;
    if (owner == i) return 0;  // the formatter indents clauses
    if (tokens_[i].depth == 0 && is_in_item_head(i)) return 2;
    const int under = tokens_[owner + 1].column;
    if (under <= kMostColumns * 3 / 5) return under + (word(i - 1) == "=" ? 2 : 0);
    while (owner > 0 && !tokens_[owner].starts_line) --owner;
    return tokens_[owner].column + 12;
  }

  /// The loosest place that leaves a line that fits, and of those the last.
  std::optional<size_t> best_break(size_t first, size_t end) const {
    if (end_column(end - 1) <= kMostColumns) return std::nullopt;
    std::optional<size_t> best;
    int least = INT32_MAX;
    for (size_t i = first + 1; i < end && (!best || end_column(i - 1) <= kMostColumns); ++i) {
      const std::optional<int> bound = binding(i);
      const int gain = bound ? tokens_[i].column - indent_at(i) : 0;
      if (gain <= 0) continue;
      const bool rest_fits = end_column(end - 1) - gain <= kMostColumns;
      const int cost = 10 * tokens_[i].depth + *bound +
                       (rest_fits                                   ? 0
                        : word(i - 1) == "=" && !is_in_item_head(i) ? 40
                                                                    : 2);
      if (cost <= least) std::tie(least, best) = std::pair(cost, i);
    }
    return best;
  }

  std::string_view text_;
  std::vector<Token> tokens_;
};

}  // namespace

std::string wrap_long_lines(const Source& source, const std::set<uint32_t>& openings) {
  return LineWrapper(source, openings).run();
}

}  // namespace rw::lang
