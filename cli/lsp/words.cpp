// The words of the language itself, with their help.

#include "cli/lsp/symbols.h"

namespace rw::cli::lsp {
namespace {

struct Help {
  const char *word, *text;
};

constexpr Help kFunctionHelp[]{
    {"known(c)", "Whether the condition is proved. One that symbolic dims leave open gives false."},
    {"error(why)", "Refuses the match, or fails a body, with a reason."},
    {"len(xs)", "How many items the list has."},
    {"range(start?, end, step?)", "The integers up to the end, and without it."},
    {"any(xs)", "Whether some item, or element of a constant, is true."},
    {"all(xs)", "Whether each item, or element of a constant, is true."},
    {"min(xs)", "The least of a list, of a constant, or of several numbers."},
    {"max(xs)", "The greatest of a list, of a constant, or of several numbers."},
    {"sum(xs)", "The sum of the items."},
    {"product(xs)", "The product of the items."},
    {"is_sorted(xs)", "Whether no item is less than the one before."},
    {"sorted(xs)", "The items in rising order."},
    {"reversed(xs)", "The items from the last to the first."},
    {"index(xs, x)", "The first place of x, or none."},
    {"zip(xs, ys)", "The pairs of two lists of one length."},
    {"split(text, separator)", "The parts of a string."},
    {"is_number(d)", "Whether a dim is a number, and not symbolic."},
    {"abs(n)", "The size of a number."},
    {"floor(n)", "The integer at or below a number."},
    {"ceil(n)", "The integer at or above a number."},
    {"sqrt(n)", "The root of a number."},
    {"exp(n)", "e to the power of a number."},
    {"log(n)", "The natural logarithm of a number."},
    {"pow(n, exponent)", "A number to a power."},
    {"is_float(x)", "Of a tensor or an element type."},
    {"is_integer(x)", "Of a tensor or an element type."},
    {"is_signed(x)", "Of a tensor or an element type."},
    {"bits(x)", "The width of an element."},
    {"lowest(x)", "The lowest finite number of a float type."},
    {"is_const(x)", "Whether it is a constant."},
    {"is_finite(c)", "Whether a constant has no infinity and no NaN."},
    {"is_filled(c, number)", "Whether each element is that number."},
    {"fill_of(x)", "The number that fills a constant, or none."},
    {"is_sparse(w, 2, 4)", "Whether at most two of each four rows are nonzero."},
    {"sparse_values(w)", "The kept numbers of 2:4 weights."},
    {"sparse_positions(w)", "The places of the kept numbers of 2:4 weights."},
    {"constant(value, type?)", "A number or list as a tensor."},
    {"stored_as(c, type)", "A constant in a narrower type, and the Cast back."},
    {"readers(x)", "How many inputs and graph outputs read it."},
    {"inlined(y)", "The results of the body of the node behind y."},
    {"opaque(type, shape)", "In a foreign op: a result of which only this is known."},
    {"named(y, name, key?, value?)", "In a test: gives the node behind y a name, and metadata."},
    {"count(Op)", "In a test: how many such nodes are left."},
};

constexpr Help kFieldHelp[]{
    {"shape", "The dims, as a list."},
    {"rank", "How many dims it has."},
    {"dtype", "The element type."},
    {"value", "A constant's number or nested list."},
    {"op", "The op of the node behind it; y.op(...) builds that op."},
    {"attrs", "The node's attributes; y.attrs.axis is one, or its default."},
    {"inputs", "The node's inputs."},
    {"results", "The node's results."},
    {"name", "The node's name."},
    {"metadata", "The node's metadata, by key."},
    {"with", "That node, with inputs or attributes changed by name."},
    {"grad", "In a derivative: the gradient that flows into it."},
};

constexpr const char* kKeywords[]{
    "rule",    "pattern", "fn",      "op",       "foreign", "fuse",   "attr",     "grad",
    "test",    "import",  "phase",   "target",   "lossy",   "match",  "where",    "let",
    "rewrite", "within",  "fragile", "input",    "const",   "output", "expect",   "unchanged",
    "each",    "sharing", "shared",  "priority", "before",  "after",  "replaces", "adding",
    "if",      "then",    "else",    "for",      "in",      "and",    "or",       "not",
    "none",    "true",    "false",   "inf"};

}  // namespace

std::vector<Symbol> language_words() {
  std::vector<Symbol> words{{Symbol::Kind::Op, "Elementwise", "Elementwise(operands..., ...)",
                             "Any elementwise op that takes these arguments."}};
  for (const auto& [signature, text] : kFunctionHelp)
    words.push_back({Symbol::Kind::Function,
                     std::string(signature, std::string_view(signature).find('(')), signature,
                     text});
  for (const char* word : kKeywords) words.push_back({Symbol::Kind::Keyword, word});
  for (int dtype = 1; dtype < kDTypeCount; ++dtype)
    words.push_back({Symbol::Kind::Keyword, std::string(dtype_name(static_cast<DType>(dtype)))});
  return words;
}

std::vector<Symbol> field_words() {
  std::vector<Symbol> words;
  for (const auto& [word, text] : kFieldHelp)
    words.push_back({Symbol::Kind::Field, word, std::string("y.") + word, text});
  return words;
}

}  // namespace rw::cli::lsp
