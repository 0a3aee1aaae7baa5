#pragma once

#include <map>

#include "engine/lang/program.h"
#include "engine/rewrite/driver.h"

// The steps around the driver that every way of applying rules to a model shares.
namespace rw {

/// The program's rules that take part under `target`, which may be empty. Throws if no file has
/// that target.
std::vector<const lang::Definition*> rules_for_target(const lang::Program& program,
                                                      const std::string& target);

/// Gives the model the program's ops, less those of other targets. A target's op that the model
/// holds already stays unknown, since its body may cover only what the target's rules build.
void add_ops_for_target(Model& model, const lang::Program& program, const std::string& target);

/// `rewrite_model`, which is all that it does if `target` is empty. Under a target it also raises
/// the opset, and replaces whatever the `lower` rules leave of fused ops by their bodies.
RewriteStats rewrite_for_target(Model& model, const lang::Program& program,
                                const std::string& target,
                                std::span<const lang::Definition* const> rules,
                                const Evaluator& evaluator, const RewriteOptions& options = {});

/// Gives these input dims fixed sizes. Throws for a name that no input has, and for a size that
/// an earlier rewrite ruled out.
void fix_dims(Model& model, const std::map<std::string, int64_t>& sizes);

/// What fired and how often, and the node counts, as lines for the terminal.
std::string summarize(const RewriteStats& stats);

}  // namespace rw
