#pragma once

// Tells definitions apart by a hash of their canonical text. Layout, comments, tests and the names
// of locals and helpers do not count.

#include "engine/lang/load/op_definition.h"

namespace rw::lang {

/// The definition and all that it uses, in an order that follows from its text alone. With
/// `as_written`, a `fuse` stands for its op.
std::vector<const Definition*> closure_of(const Definition& root, const OpSet& ops,
                                          bool as_written);

/// Covers the patterns, functions and fused ops that it uses.
uint64_t fingerprint_of(const Definition& definition, const OpSet& ops);

/// What `replaces` names. It leaves the ops out, so that one can grow while its callers stay.
/// Released versions are written in rule files, so the canonical text must never change.
std::string version_of(const Definition& definition);

}  // namespace rw::lang
