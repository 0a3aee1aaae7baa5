#pragma once

// Follows imports.

#include <filesystem>
#include <functional>
#include <map>

#include "engine/lang/load/linker.h"
#include "engine/lang/syntax/parser.h"

namespace rw::lang {

/// Parses and links files, each once, and their imports first.
class Loader {
 public:
  using Reader = std::function<Source(const std::filesystem::path&)>;
  struct Loaded {
    std::shared_ptr<const Module> module;
    FileScope scope;
    bool failed = false;
  };

  /// Every file sees the ops in `base`.
  Loader(const OpSet& base, Authority authority, Reader read, Tests tests = Tests::Keep)
      : base_(base), authority_(authority), read_(std::move(read)), tests_(tests) {}

  /// Throws if the file cannot be read; faults in its text go to `diagnostics`.
  const Loaded& load(const std::filesystem::path& path);

  Diagnostics diagnostics;

 private:
  void import(const Expr& literal, const std::filesystem::path& folder, Module& module,
              FileScope& scope);

  const OpSet& base_;
  Authority authority_;
  Reader read_;
  Tests tests_;
  std::map<std::filesystem::path, Loaded> files_;
  int depth_ = 0;
};

}  // namespace rw::lang
