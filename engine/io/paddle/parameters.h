#pragma once

// Reads the `.pdiparams` file beside a Paddle program.

#include <filesystem>
#include <map>
#include <string>

#include "engine/io/files/mapped_file.h"
#include "engine/io/paddle/program.h"

namespace rw::io::paddle {

using Parameters = std::map<std::string, Tensor>;
using ParameterTypes = std::map<std::string, Type>;

/// The file has no names: its records go with the parameters in the order of theirs. Throws unless
/// each has the declared type.
Parameters decode_parameters(const MappedFile& file, const ParameterTypes& declared);

/// The same for the file that is named as the program is. A program with no parameter needs none.
Parameters read_parameters(const Block& program, const std::filesystem::path& program_path);

}  // namespace rw::io::paddle
