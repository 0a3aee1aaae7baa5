#pragma once

// Loads and saves the inputs and outputs of runs.

#include <filesystem>

#include "engine/io/shared/formats.h"

namespace rw {

/// Reads `.npz`, `.safetensors` or `.json`, in the file's order, or the one tensor of a `.npy`,
/// which is named after the file. Throws an Error that names the file.
/// A JSON tensor is {"dtype", "shape", "data"}, or bare nested lists, which give i64, f64 or bool.
/// A safetensors entry of an unknown type is left out, and listed in `unread`.
NamedTensors load_tensors(const std::filesystem::path& path, io::UnreadTensors* unread = nullptr);

/// Writes `.npz`, `.safetensors` or `.json`, whole or not at all.
/// NumPy has no bf16, so `.npz` gets those values, exactly, as f32.
void save_tensors(const NamedTensors& tensors, const std::filesystem::path& path);

/// Throws unless `save_tensors` knows the extension and the folder exists.
void check_tensor_destination(const std::filesystem::path& path);

}  // namespace rw
