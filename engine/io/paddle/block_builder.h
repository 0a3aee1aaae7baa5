#pragma once

// Builds the graph of one block of a Paddle program. Each op gives way to its `.rw` body.

#include "engine/io/paddle/missing_ops.h"
#include "engine/io/paddle/parameters.h"
#include "engine/ops/op_set.h"

namespace rw::io::paddle {

/// What all blocks of a program share.
struct Import {
  const OpSet& ops;
  Parameters parameters;
  MissingOps missing;
  /// Numbers the nodes' names.
  int64_t operations_seen = 0;
};

/// Each dynamic dim of an input has a symbol of its own. If `import.missing` is not empty
/// afterwards, the graph has placeholders, and is of no use.
Graph build_graph(const Block& program, Import& import);

}  // namespace rw::io::paddle
