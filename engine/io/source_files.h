// Keeps a command from writing over the files that it reads.

#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "engine/lang/load/program.h"
#include "engine/ops/model.h"

namespace rw {

/// The files that one command needs, under whatever names and links it was given them.
class SourceFiles {
 public:
  /// `role` is for messages: "the inputs". An empty path is passed over.
  void add(const std::filesystem::path& path, std::string role);
  /// Adds the files of the rules, and those that they import.
  void add_rules(const lang::Program& program);
  /// `load_model`, which adds the files that hold the weights. The caller adds the model's own
  /// file, unless it may be replaced.
  Model load_model_and_add_weights(const std::filesystem::path& path, const OpSet& given = {});

  /// Throws if `output` is one of the files. Otherwise adds it, so that two outputs cannot clash.
  void claim_output(const std::filesystem::path& output, std::string role);

 private:
  struct File {
    std::filesystem::path path;
    std::string role;
  };
  std::vector<File> files_;
};

}  // namespace rw
