// libFuzzer targets: `rwengine_fuzz --reader=NAME CORPUS`. A reader may refuse its input with an
// rw::Error. Anything else is a fault, and so is a saved model that does not load again.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "engine/base/error.h"
#include "engine/base/text_file.h"
#include "engine/graph/walk.h"
#include "engine/io/listing.h"
#include "engine/io/model_file.h"
#include "engine/io/paddle/parameters.h"
#include "engine/io/shared/formats.h"
#include "engine/io/shared/layout.h"
#include "engine/lang/load/program.h"

namespace rw {
namespace {

/// Holds no file that an input could name as its weights or import, beyond what we save there.
class FuzzFolder {
 public:
  FuzzFolder() { create_directories(path_); }
  ~FuzzFolder() { remove_all(path_); }
  std::filesystem::path operator/(const char* name) const { return path_ / name; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / fmt::format("rwengine-fuzz-{}", getpid());
};

const FuzzFolder& fuzz_folder() {
  static const FuzzFolder folder;
  return folder;
}

/// A few bytes of a sparse tensor can stand for gigabytes.
bool has_large_constant(const Graph& graph) {
  constexpr size_t kLarge = size_t{1} << 20;
  bool large = false;
  const auto look = [&](const Graph& part) {
    for (uint32_t id = 0; id < part.value_id_limit(); ++id) {
      large |= part.value_at(id).tensor.byte_size() > kLarge;
    }
  };
  look(graph);
  for_each_node(graph, [&](const Node& node) {
    for (const Graph* subgraph : node.subgraphs()) look(*subgraph);
  });
  return large;
}

void save_and_load_again(const Model& model) {
  if (has_large_constant(model.graph)) return;
  list_nodes(model);
  save_model(model, fuzz_folder() / "saved.json");
  try {
    load_model(fuzz_folder() / "saved.json");
  } catch (const Error& problem) {
    throw std::logic_error(problem.what());
  }
  save_model(model, fuzz_folder() / "saved.onnx");
  load_model(fuzz_folder() / "saved.onnx");
}

void touch_tensors(const NamedTensors& tensors) { io::json_tensors_text(tensors); }

/// The parameter files in tests/models/paddle begin with such records.
const io::paddle::ParameterTypes kFuzzedParameters{{"a", {DType::F32, Shape{6}}},
                                                   {"b", {DType::F32, Shape{6}}}};

struct FuzzedReader {
  std::string_view name;
  void (*read)(const io::MappedFile&);
};

constexpr std::array<FuzzedReader, 6> kFuzzedReaders{{
    {"rw",
     [](const io::MappedFile& file) {
       lang::load_program_text({fuzz_folder() / "in.rw", decode_text(file.bytes(), "in.rw")});
     }},
    {"json",
     [](const io::MappedFile& file) {
       save_and_load_again(io::read_json_model(file, fuzz_folder() / "in.json"));
     }},
    {"onnx",
     [](const io::MappedFile& file) {
       save_and_load_again(io::read_onnx(file, fuzz_folder() / "in.onnx"));
     }},
    {"pdiparams",
     [](const io::MappedFile& file) {
       for (const auto& [name, tensor] : io::paddle::decode_parameters(file, kFuzzedParameters))
         touch_tensors({{name, tensor}});
     }},
    {"safetensors", [](const io::MappedFile& file) { touch_tensors(io::read_safetensors(file)); }},
    {"numpy",
     [](const io::MappedFile& file) {
       touch_tensors(file.bytes().starts_with("PK") ? io::read_npz(file)
                                                    : NamedTensors{{"x", io::read_npy(file)}});
     }},
}};

const FuzzedReader* chosen_reader = nullptr;

}  // namespace
}  // namespace rw

extern "C" __attribute__((visibility("default"))) int LLVMFuzzerInitialize(const int* count,
                                                                           char*** arguments) {
  for (const std::string_view argument : std::span(*arguments, *count)) {
    for (const rw::FuzzedReader& reader : rw::kFuzzedReaders) {
      if (argument == fmt::format("--reader={}", reader.name)) rw::chosen_reader = &reader;
    }
  }
  if (rw::chosen_reader) return 0;
  fmt::print(stderr,
             "usage: rwengine_fuzz --reader=rw|json|onnx|pdiparams|safetensors|numpy CORPUS\n");
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    rw::chosen_reader->read(rw::io::MappedFile::in_memory({data, data + size}));
  } catch (const rw::Error&) {
    return 0;
  }
  return 0;
}
