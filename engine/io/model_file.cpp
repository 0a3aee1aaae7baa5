#include "engine/io/model_file.h"

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/io/files/foreign_file.h"
#include "engine/io/files/paths.h"
#include "engine/io/shared/formats.h"

namespace rw {
namespace io {
namespace {

bool looks_like_json(std::string_view bytes) {
  const size_t start = bytes.find_first_not_of(" \t\r\n");
  return needs_decoding(bytes) || (start != std::string_view::npos && bytes[start] == '{');
}

}  // namespace

Model read_model(const MappedFile& file, const std::filesystem::path& path, const OpSet& given) {
  const std::string_view bytes = file.bytes();
  refuse_foreign_model(bytes);
  refuse_other_paddle_file(bytes, extension_of(path));
  // An ONNX file starts with its IR version, which is field 1.
  if (bytes[0] == '\x08') return read_onnx(file, path);
  if (looks_like_json(bytes) || extension_of(path) == ".json")
    return read_json_model(file, path, given);
  if (extension_of(path) != ".onnx") fail("expected a model, which is a .json or .onnx file");
  return read_onnx(file, path);
}

}  // namespace io

Model load_model(const std::filesystem::path& path, const OpSet& given) {
  const io::MappedFile file(path);
  Model model;
  io::naming_file(path, [&] { model = io::read_model(file, path, given); });
  return model;
}

Model parse_onnx(std::string bytes, const std::filesystem::path& folder) {
  return io::read_onnx(io::MappedFile::in_memory(std::move(bytes)), folder / "model.onnx");
}

std::optional<std::string> serialise_onnx(const Model& model) { return io::onnx_bytes(model); }

void check_model_destination(const std::filesystem::path& path) {
  const std::string extension = io::extension_of(path);
  if (extension != ".json" && extension != ".onnx") {
    fail("cannot write {}: a model's name ends in .json or .onnx", printable(path.string()));
  }
  io::check_writable(path);
}

void save_model(const Model& model, const std::filesystem::path& path) {
  check_model_destination(path);
  io::naming_file(path, [&] {
    if (io::extension_of(path) == ".json") {
      io::write_json_model(model, path);
    } else {
      io::write_onnx(model, path);
    }
  });
}

}  // namespace rw
