#pragma once

// Loads sets of rule files.

#include <filesystem>
#include <map>
#include <memory>
#include <vector>

#include "engine/lang/syntax/parser.h"
#include "engine/ops/op_set.h"

namespace rw::lang {

/// The checked contents of some `.rw` files.
struct Program {
  /// The files asked for, in order. What they import hangs below them.
  std::vector<std::shared_ptr<const Module>> modules;
  /// The rules of those files, in source order.
  std::vector<const Definition*> rules;
  /// Their `grad` blocks, in source order.
  std::vector<const Definition*> derivatives;
  /// The standard and shipped ops, and those that the files define or import.
  OpSet ops;
  /// Those of `rules` that take the place of a different built-in rule of their name.
  std::vector<const Definition*> overriding;
};

/// The files, and the `.rw` files in the folders and below, sorted by name.
std::vector<std::filesystem::path> find_rule_files(const std::vector<std::string>& paths);

/// Skipping leaves out the files of targets and lossy packs, which a plain rewrite does not need,
/// and unchanged copies of the shipped ops and derivatives. An import still loads them.
enum class Packs : uint8_t { Keep, Skip };

/// Throws one Error with every fault found.
Program load_program(const std::vector<std::string>& paths, Tests tests = Tests::Keep,
                     Packs packs = Packs::Keep);
/// The same for text in memory. Its name places its imports.
Program load_program_text(const Source& source);
/// The same, where a text in `unsaved` takes the place of the file of its name.
Program load_program_edited(const std::string& path,
                            const std::map<std::string, std::string>& unsaved);
/// The same for files in memory, by their names: `roots`, and all that those import.
Program load_program_sources(const std::vector<std::string>& roots,
                             const std::map<std::string, std::string>& texts);
/// The copy of `rules/` that is built in.
Program load_shipped_program(Tests tests = Tests::Keep, Packs packs = Packs::Keep);

/// Only this folder of it, such as "grad".
Program load_shipped_folder(std::string_view folder);

/// As if the files of both had been loaded together.
Program combine(const Program& first, const Program& second);
/// Adds the shipped target packs, if the program lacks `target` or one that it extends.
Program with_shipped_target(const Program& program, const std::string& target);
/// Adds the shipped lossy packs, if the program lacks one of these.
Program with_shipped_packs(const Program& program, const std::vector<std::string>& packs);

/// The rules of a file's imports and then its own, less those of another target or lossy pack.
std::vector<const Definition*> rules_with_imports(const Module& module);

}  // namespace rw::lang
