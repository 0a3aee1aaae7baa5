#include "engine/lang/syntax/format.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "engine/lang/syntax/parser.h"
#include "engine/lang/syntax/wrap.h"

namespace rw::lang {
namespace {

bool is_among(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, text) > 0;
}

/// A token that starts an item, a test or a clause.
struct Opening {
  /// For a clause: the length of the longest keyword in its block.
  size_t width = 0;
  bool is_attr = false;
};

void find_openings(const Definition& definition, std::map<uint32_t, Opening>& openings) {
  openings[definition.span.begin].is_attr = definition.kind == Definition::Kind::Attr;
  size_t width = definition.fragility ? std::string_view("fragile").size() : 0;
  for (const Clause& clause : definition.clauses)
    width = std::max(width, spelling_of(clause.kind).size());
  const bool has_block = definition.span.text().ends_with('}');
  for (const Clause& clause : definition.clauses) {
    if (has_block) openings[clause.span.begin].width = width;
  }
  if (definition.fragility) openings[definition.fragility->span.begin].width = width;
  for (const Definition& test : definition.tests) find_openings(test, openings);
}

class Formatter {
 public:
  explicit Formatter(const Source& source) : text_(source.text), tokens_(tokenize(source)) {
    Diagnostics diagnostics;
    const std::shared_ptr<Module> module = parse(source, diagnostics);
    diagnostics.raise();
    for (const Definition& definition : module->definitions) find_openings(definition, openings_);
  }

  std::string run() {
    for (size_t i = 0; i < tokens_.size(); ++i) {
      const int breaks = i == 0 ? 0 : count_breaks(i);
      if (breaks > 0) {
        const bool blank = breaks > 1 && word(i - 1) != "{" && word(i) != "}";
        out_ += blank ? "\n\n" : "\n";
        line_start_ = out_.size();
      }
      out_.append(i == 0 ? 0 : breaks > 0 ? indent_of(i) : gap_before(i), ' ');
      write(i, i == 0 || breaks > 0);
    }
    return out_.empty() ? out_ : out_ + "\n";
  }

  std::set<uint32_t> opening_offsets() const {
    std::set<uint32_t> offsets;
    for (const auto& entry : openings_) offsets.insert(entry.first);
    return offsets;
  }

 private:
  std::string_view word(size_t i) const { return tokens_[i].text(); }
  bool is_comment(size_t i) const { return word(i).starts_with("//"); }
  const Opening* opening_at(size_t i) const {
    const auto found = openings_.find(tokens_[i].begin);
    return found == openings_.end() ? nullptr : &found->second;
  }
  bool is_heading(size_t i) const {
    const bool has_name =
        i + 1 < tokens_.size() &&
        (word(i + 1)[0] == '"' || std::isalpha(static_cast<unsigned char>(word(i + 1)[0])));
    return depth_ == 0 && (after_operand_ || previous_.empty() || previous_ == "}") && has_name &&
           is_among(word(i), {"phase", "target", "lossy", "import"});
  }

  int count_breaks(size_t i) const {
    const std::string_view gap =
        text_.substr(tokens_[i - 1].end, tokens_[i].begin - tokens_[i - 1].end);
    return static_cast<int>(std::max(std::ranges::count(gap, '\n'), std::ranges::count(gap, '\r')));
  }

  int old_column(size_t i) const {
    const size_t begin = tokens_[i].begin;
    return static_cast<int>(begin == 0 ? 0 : begin - (text_.find_last_of("\r\n", begin - 1) + 1));
  }

  size_t indent_of(size_t i) const {
    size_t code = i;
    while (code < tokens_.size() && is_comment(code)) ++code;
    if (code == tokens_.size()) return 0;
    if (word(code) == "}") return 2 * (depth_ - (code == i ? 1 : 0));
    if (opening_at(code) || is_heading(code) || word(code) == "{") return 2 * depth_;
    return std::max(old_column(i) + shift_, least_indent_);
  }

  size_t gap_before(size_t i) const {
    const std::string_view next = word(i);
    if (is_comment(i)) return std::max<size_t>(1, tokens_[i].begin - tokens_[i - 1].end);
    if (padding_ > 0) return padding_;
    if (opening_at(i) || (next == "}" && previous_ != "{")) return 1;
    if (is_among(previous_, {"(", "[", ".", ".."}) || after_sign_) return 0;
    if (is_among(next, {",", ")", "]", "}", ":", "?", ".", ".."})) return 0;
    if (next == "(" && in_attr_head_) return 1;
    return after_operand_ && is_among(next, {"(", "[", "..."}) ? 0 : 1;
  }

  void write(size_t i, bool starts_line) {
    const std::string_view text = word(i);
    const int moved = static_cast<int>(out_.size() - line_start_) - old_column(i);
    out_ += text.substr(0, text.find_last_not_of(" \t") + 1);
    if (is_comment(i)) return;
    const Opening* opening = opening_at(i);
    // A continued line moves as far as the first token after its clause's keyword does.
    if (starts_line && opening) {
      shift_ = moved;
      least_indent_ = 2 * depth_ + 2;
    } else if (padding_ > 0 && !starts_line) {
      shift_ = moved;
    }
    padding_ = opening && opening->width > 0 && starts_line ? opening->width - text.size() + 1 : 0;
    const bool is_keyword =
        opening || (previous_ != "." &&
                    (is_among(text, {"if", "then", "else", "or", "and", "not", "in", "for", "each",
                                     "const", "shared"}) ||
                     (after_operand_ && is_among(text, {"priority", "before", "after", "sharing",
                                                        "on", "replaces", "adding", "within"}))));
    const bool is_word =
        std::isalnum(static_cast<unsigned char>(text[0])) || text[0] == '_' || text[0] == '"';
    after_sign_ = text == "-" && !after_operand_;
    after_operand_ = (is_word && !is_keyword) || is_among(text, {")", "]", "?", "..."});
    in_attr_head_ = opening ? opening->is_attr : in_attr_head_ && text != "(";
    depth_ += (text == "{") - (text == "}");
    previous_ = text;
  }

  std::string_view text_;
  std::vector<Span> tokens_;
  std::map<uint32_t, Opening> openings_;
  std::string out_;
  size_t line_start_ = 0, padding_ = 0;
  int depth_ = 0, shift_ = 0, least_indent_ = 2;
  /// The last token that was no comment.
  std::string_view previous_;
  bool after_operand_ = false, after_sign_ = false, in_attr_head_ = false;
};

}  // namespace

std::string format_source(const Source& source) {
  Source current{source.name, Formatter(source).run()};
  // A clause that moves to a line of its own is padded there, and may then be too long again.
  constexpr int kMostRounds = 4;
  for (int round = 0; round < kMostRounds; ++round) {
    const Source wrapped{source.name,
                         wrap_long_lines(current, Formatter(current).opening_offsets())};
    if (wrapped.text == current.text) break;
    current.text = Formatter(wrapped).run();
  }
  return current.text;
}

}  // namespace rw::lang
