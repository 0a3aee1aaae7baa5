#pragma once

#include <filesystem>

#include "engine/graph/tensor.h"

namespace rw {

/// Reads `.npz`, `.safetensors` or `.json`, in the file's order, or the one tensor of a `.npy`,
/// which is named after the file. Throws an Error that names the file.
/// A JSON tensor is {"dtype", "shape", "data"}, or bare nested lists, which give i64, f64 or bool.
NamedTensors load_tensors(const std::filesystem::path& path);

/// Writes `.npz`, `.safetensors` or `.json`, whole or not at all.
/// NumPy has no bf16, so `.npz` gets those values, exactly, as f32.
void save_tensors(const NamedTensors& tensors, const std::filesystem::path& path);

/// Throws unless `save_tensors` knows the extension and the folder exists.
void check_tensor_destination(const std::filesystem::path& path);

}  // namespace rw
