#pragma once

#include <map>

#include "engine/rewrite/apply/driver.h"

// The steps around the driver that every way of applying rules to a model shares.
namespace rw {

/// Gives these input dims fixed sizes. Throws for a name that no input has, and for a size that
/// an earlier rewrite ruled out.
void fix_dims(Model& model, const std::map<std::string, int64_t>& sizes);

/// What fired and how often, and the node counts, as lines for the terminal.
std::string summarize(const RewriteStats& stats);

}  // namespace rw
