#pragma once

#include "engine/lang/load/program.h"
#include "engine/rewrite/apply/driver.h"

// Rewriting for another runtime, as `--target` asks.
namespace rw::rewrite {

/// The program's rules that take part under `target`, which may be empty, and these lossy `packs`.
/// Throws if no file has one of them.
std::vector<const lang::Definition*> rules_for_target(const lang::Program& program,
                                                      const std::string& target,
                                                      const std::vector<std::string>& packs = {});

/// Gives the model the program's ops, less those of other targets. A target's op that the model
/// holds already stays unknown, since its body may cover only what the target's rules build.
void add_ops_for_target(Model& model, const lang::Program& program, const std::string& target);

/// `rewrite_model`, which is all that it does if `target` is empty. Under a target it also replaces
/// what the `lower` rules leave of fused ops by their bodies, and raises the opset if need be.
RewriteStats rewrite_for_target(Model& model, const lang::Program& program,
                                const std::string& target,
                                std::span<const lang::Definition* const> rules,
                                const Evaluator& evaluator, const RewriteOptions& options = {});

}  // namespace rw::rewrite
