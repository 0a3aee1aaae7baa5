#pragma once

// What the names in a buffer stand for. It works on tokens and on the items that parse, so that it
// still answers while the text is broken.

#include <map>
#include <optional>

#include "engine/lang/ast.h"

namespace rw::cli::lsp {

/// The texts of the open buffers, by path.
using Buffers = std::map<std::string, std::string>;

struct Symbol {
  /// Numbered as the protocol's CompletionItemKind.
  enum class Kind : uint8_t {
    Function = 3,
    Field = 5,
    Variable = 6,
    Op = 7,
    Parameter = 10,
    Keyword = 14
  };

  Kind kind;
  std::string name, signature, doc;
  /// Where it is defined; the source is null if nowhere.
  lang::Span place;
};

class SymbolIndex {
 public:
  SymbolIndex(const std::string& path, const Buffers& buffers);

  /// The name, with its dots, at an offset. It may be empty.
  lang::Span name_at(size_t offset) const;
  std::optional<Symbol> symbol_at(size_t offset) const;
  /// All that may be written in the place of the `span`, which ends at the offset.
  std::vector<Symbol> candidates_at(size_t offset, lang::Span& span) const;

 private:
  void add_module(const std::shared_ptr<const lang::Module>& module, const Buffers& buffers);
  size_t token_before(size_t offset) const;
  std::vector<Symbol> locals_at(size_t offset) const;
  std::vector<Symbol> parameters_at(size_t offset) const;
  const Symbol* find_global(std::string_view name) const;

  std::vector<std::shared_ptr<const lang::Module>> modules_;
  std::vector<lang::Span> tokens_;
  /// The nearest definition of a name comes first.
  std::vector<Symbol> globals_;
  std::map<std::string, std::vector<Symbol>, std::less<>> parameters_;
};

/// The functions of the library, the keywords and the element types.
std::vector<Symbol> language_words();
/// What may follow a dot.
std::vector<Symbol> field_words();

}  // namespace rw::cli::lsp
