#pragma once

// How to run a model, in the words that users choose from.

#include <string>

#include "runtime/compile/options.h"

namespace rw::jobs {

struct RunOptions {
  std::string device = "cpu", precision = "f32", matmul = "packed";
  int threads = 0;
};

/// Throws for a word that is none of the choices, and for choices that do not go together.
CompileOptions compile_options(const RunOptions& options);

}  // namespace rw::jobs
