#pragma once

// Loads and saves models, in the format that their name or content says.

#include <filesystem>
#include <optional>

#include "engine/ops/model.h"

namespace rw {

/// Reads a `.json` or `.onnx` model, checks it, and infers its types. Large weights stay mapped.
/// Throws an Error that names the file. A Paddle model's ops give way to their bodies as it is
/// read, so it takes the user's own as `given`.
Model load_model(const std::filesystem::path& path, const OpSet& given = {});

/// Writes the format that the extension names. A failure or a kill leaves an earlier file whole,
/// even the one that `model` was loaded from. The same model always gives the same bytes.
void save_model(const Model& model, const std::filesystem::path& path);

/// The same for ONNX in memory, of any size. External data is sought in `folder`.
Model parse_onnx(std::string bytes, const std::filesystem::path& folder);
/// Empty if it is too large for protobuf.
std::optional<std::string> serialise_onnx(const Model& model);

/// Throws unless `save_model` knows the extension and the folder exists, so that a command can
/// refuse its output path before it does the work.
void check_model_destination(const std::filesystem::path& path);

}  // namespace rw
