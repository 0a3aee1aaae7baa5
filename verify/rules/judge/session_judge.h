#pragma once

// Compares graphs that hold more than tensors, which a Judge cannot run.

#include "verify/rules/instances/instance.h"
#include "verify/rules/judge/judge.h"

namespace rw::verify {

bool has_sequences(const Graph& graph);

/// Throws if the instance fails.
Judgement compare_sessions(const Instance& instance, const Graph& rewritten, const OpSet& ops);

}  // namespace rw::verify
