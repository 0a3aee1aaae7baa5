#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "engine/graph/tensor.h"

namespace rw {

/// By name, how a file spells the element type of each tensor whose type we do not know.
using UnreadTensors = std::map<std::string, std::string>;

/// Reads `.npz`, `.safetensors` or `.json`, in the file's order, or the one tensor of a `.npy`,
/// which is named after the file. Throws an Error that names the file.
/// A JSON tensor is {"dtype", "shape", "data"}, or bare nested lists, which give i64, f64 or bool.
/// A safetensors entry of an unknown type is left out, and listed in `unread`.
NamedTensors load_tensors(const std::filesystem::path& path, UnreadTensors* unread = nullptr);

/// Writes `.npz`, `.safetensors` or `.json`, whole or not at all.
/// NumPy has no bf16, so `.npz` gets those values, exactly, as f32.
void save_tensors(const NamedTensors& tensors, const std::filesystem::path& path);

/// Throws unless `save_tensors` knows the extension and the folder exists.
void check_tensor_destination(const std::filesystem::path& path);

}  // namespace rw
