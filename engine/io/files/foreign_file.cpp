#include "engine/io/files/foreign_file.h"

#include <array>

#include "engine/base/error.h"

namespace rw::io {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes, what;
};

constexpr std::array kSignatures{
    Signature{0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint or an .npz file"},
    Signature{0, "\x80\2", "a Python pickle, such as a PyTorch checkpoint"},
    Signature{0, "\x80\4", "a Python pickle, such as a PyTorch checkpoint"},
    Signature{0, "\x93NUMPY", "a NumPy array"},
    Signature{0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    Signature{0, "\x1f\x8b", "a gzip archive"},
    Signature{0, "GGUF", "a GGUF model"},
    Signature{4, "TFL3", "a TensorFlow Lite model"},
    Signature{4, "ORTM", "a model in ONNX Runtime's own format"},
    Signature{4, "\0\0\0\0{\""sv, "a safetensors file, which has weights but no graph"},
    Signature{0, "<!DOCTYPE", "a web page"},
    Signature{0, "<!doctype", "a web page"},
    Signature{0, "<html", "a web page"},
    Signature{0, "<?xml", "XML, such as an OpenVINO model"},
    Signature{0, "<", "ONNX's text form or other markup"},
    Signature{0, "ir_version:", "protobuf's text form"},
};

}  // namespace

bool is_lfs_pointer(std::string_view bytes) {
  if (bytes.starts_with("\xef\xbb\xbf")) bytes.remove_prefix(3);
  return bytes.starts_with("version https://git-lfs.");
}

void refuse_foreign_model(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty");
  if (is_lfs_pointer(bytes)) fail("this is {}", kLfsPointer);
  for (const auto& [offset, signature, what] : kSignatures) {
    if (offset < bytes.size() && bytes.substr(offset).starts_with(signature)) {
      fail("this is {}; expected a binary ONNX model or a JSON graph", what);
    }
  }
}

void refuse_other_paddle_file(std::string_view bytes, std::string_view extension) {
  if (extension == ".pdiparams")
    fail("these are the parameters of a Paddle model; give the .json file beside them");
  // The old format is a protobuf message. It starts with block 0, whose parent is -1.
  constexpr std::string_view kFirstBlock = "\x08\0\x10\xff\xff\xff\xff"sv;
  const bool is_old =
      bytes.starts_with('\n') && bytes.substr(0, 16).find(kFirstBlock) != std::string_view::npos;
  if (is_old || (extension == ".pdmodel" && !bytes.starts_with('{'))) {
    fail(
        "this is a Paddle model in the old .pdmodel format; export it again with paddle.jit.save "
        "of paddlepaddle 3.0 or later, and give the .json file that it writes");
  }
}

}  // namespace rw::io
