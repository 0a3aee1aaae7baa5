#pragma once

// The `--dim` option, which several commands have.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace rw::cli {

/// Reads the values of `--dim NAME=SIZE`.
std::map<std::string, int64_t> parse_dims(const std::vector<std::string>& settings);

}  // namespace rw::cli
