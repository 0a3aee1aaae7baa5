#pragma once

// The Language Server Protocol, over two streams.

#include <iosfwd>

namespace rw::cli::lsp {

/// Answers until `exit` or the end of the input. True if `shutdown` came first.
bool serve(std::istream& in, std::ostream& out);

}  // namespace rw::cli::lsp
