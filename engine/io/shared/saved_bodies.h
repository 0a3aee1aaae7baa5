#pragma once

// The op definitions that travel with a saved graph.

#include <map>
#include <string>

#include "engine/ops/model.h"

namespace rw::io {

/// The `.rw` source of each fused op and extension attribute that the model uses, by its name.
std::map<std::string, std::string> used_bodies(const Model& model);

/// Adds a definition that a file carried under `name`.
void restore_body(OpSet& ops, const std::string& name, const std::string& source);

}  // namespace rw::io
