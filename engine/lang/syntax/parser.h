#pragma once

// Drives ANTLR's lexer and parser, and words their errors.

#include <memory>

#include "engine/lang/ast.h"

namespace rw::lang {

/// How deep brackets, conditionals and chains of operators may nest.
constexpr int kMaxNesting = 200;

/// Skipped tests are not checked either.
enum class Tests : uint8_t { Keep, Skip };

/// The items that parse. After a syntax error it goes on at the next item.
std::shared_ptr<Module> parse(Source source, Diagnostics& diagnostics, Tests tests = Tests::Keep);

/// Whether the file opens with `target` or `lossy`. It reads no further.
bool is_optional_pack(const Source& source);

/// Every token and comment, in order.
std::vector<Span> tokenize(const Source& source);

}  // namespace rw::lang
