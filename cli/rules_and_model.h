#pragma once

// The `[RULES...] MODEL` arguments.

#include "cli/command.h"
#include "engine/lang/load/program.h"

namespace rw::cli {

/// The arguments that `apply` and `explain` share.
class RulesAndModel {
 public:
  void declare(Arguments& arguments);

  const std::string& model_path() const;
  const std::string& target() const { return target_; }
  lang::Program load_rules() const;

 private:
  std::vector<std::string> paths_;
  std::string target_;
  bool adds_shipped_ = false;
};

}  // namespace rw::cli
