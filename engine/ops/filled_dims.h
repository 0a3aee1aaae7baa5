#pragma once

// Which input dims a model's author can be taken to mean as never empty.

#include <map>
#include <set>
#include <span>
#include <string>

#include "engine/ops/model.h"

namespace rw {

constexpr Bounds kFilled{1, INT64_MAX};

/// The file's name for each symbol that is not its own.
using NamesBySymbol = std::map<std::string, std::string>;

inline const std::string& name_of(const NamesBySymbol& names, const std::string& symbol) {
  const auto found = names.find(symbol);
  return found == names.end() ? symbol : found->second;
}

/// The symbols in the shapes of a graph's inputs or captures, but for those that are only
/// concatenated, as a cache's length is. Unless `enters_branches`, also without those that only
/// the branches of an If read.
std::set<std::string> filled_symbols(const OpSet& ops, std::span<Value* const> sources,
                                     const NamesBySymbol& names, bool enters_branches);

/// Assumes what a `test` block means: one name is one size, and it is filled.
void assume_by_name(Model& model);

}  // namespace rw
