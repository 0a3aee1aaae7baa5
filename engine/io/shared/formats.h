#pragma once

#include <filesystem>
#include <map>

#include "engine/io/files/mapped_file.h"
#include "engine/ops/model.h"

/// The readers and writers behind model_file.h and tensor_file.h. A reader takes the file's bytes,
/// and uses its path only for messages and to find weights.
namespace rw::io {

/// By name, how a file spells the element type of each tensor whose type we do not know.
using UnreadTensors = std::map<std::string, std::string>;

/// Protobuf takes no larger message.
constexpr uint64_t kMaxOnnxBytes = (uint64_t{1} << 31) - 1;

/// Chooses the reader by the contents. Each reader checks and infers the model.
/// `given` is as for `load_model`.
Model read_model(const MappedFile& file, const std::filesystem::path& path,
                 const OpSet& given = {});
Model read_json_model(const MappedFile& file, const std::filesystem::path& path,
                      const OpSet& given = {});
Model read_paddle(const MappedFile& file, const std::filesystem::path& path, const OpSet& given);
Model read_onnx(const MappedFile& file, const std::filesystem::path& path);
/// The binary form of a model in ONNX's own JSON form.
std::string onnx_from_json(std::string_view text);

void write_json_model(const Model& model, const std::filesystem::path& path);
/// A model that would take more than `most_bytes` gets its weights as external data.
void write_onnx(const Model& model, const std::filesystem::path& path,
                uint64_t most_bytes = kMaxOnnxBytes);
/// Empty past `kMaxOnnxBytes`.
std::optional<std::string> onnx_bytes(const Model& model);

/// Leaves out the tensors of unknown types, and lists them in `unread`.
NamedTensors read_safetensors(const MappedFile& file, UnreadTensors* unread = nullptr);
NamedTensors read_npz(const MappedFile& file);
Tensor read_npy(const MappedFile& file);
NamedTensors read_json_tensors(const MappedFile& file, const std::filesystem::path& path);

void write_safetensors(const NamedTensors& tensors,
                       absl::FunctionRef<void(std::string_view)> write);
std::string npz_bytes(const NamedTensors& tensors);
std::string json_tensors_text(const NamedTensors& tensors);
/// The tensor itself if safetensors can hold it, and else its bytes as a list of u8.
Tensor as_safetensor(const Tensor& tensor);

}  // namespace rw::io
