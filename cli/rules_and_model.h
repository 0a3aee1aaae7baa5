#pragma once

// The `[RULES...] MODEL` arguments.

#include "cli/command.h"
#include "engine/io/source_files.h"
#include "engine/lang/load/program.h"

namespace rw::cli {

/// For the commands that rewrite: `apply` and `explain`.
class RulesAndModel {
 public:
  void declare(Arguments& arguments, const std::string& usage = "[RULES...] MODEL:");

  /// Takes the first argument away. If `is_optional`, a file or folder stays, and the name is
  /// empty.
  std::string take_rule_name(bool is_optional);
  const std::string& model_path() const;
  const std::string& target() const { return target_; }
  const std::vector<std::string>& packs() const { return packs_; }
  lang::Program load_rules() const;

 private:
  std::vector<std::string> paths_, packs_;
  std::string target_;
  bool adds_shipped_ = false;
};

/// For the commands that read rule files only for the ops that they define.
class OpsAndModel {
 public:
  void declare(Arguments& arguments);

  const std::string& model_path() const;
  /// Adds all that it reads to `sources`.
  Model load(SourceFiles& sources) const;
  std::vector<std::string> rule_paths() const { return {paths_.begin(), paths_.end() - 1}; }
  /// The rule files, if there are any.
  lang::Program load_rules() const;

 private:
  std::vector<std::string> paths_;
};

/// The model, with the ops that these `.rw` files define.
Model load_with_ops(const std::string& path, const std::vector<std::string>& rule_paths,
                    SourceFiles& sources);

}  // namespace rw::cli
