// The files in version1/ are never written again: each release must take them as they are.
// ONNX Runtime 1.24 gave the outputs in export/, and NumPy, in f64, those in own_ops/.

#include <map>

#include "engine/io/listing.h"
#include "engine/io/tensor_file.h"
#include "engine/lang/load/definitions.h"
#include "runtime/session.h"
#include "tests/engine/io/scratch.h"
#include "verify/compare.h"

namespace rw::testing {
namespace {

void check_outputs(const Model& model, const std::filesystem::path& folder) {
  CHECK(Text{list_nodes(model)} == doctest::Contains("rw.Attention("));
  for (const Device device : {Device::Reference, Device::Cpu}) {
    const CompiledModel compiled(model.clone(), {.device = device});
    CHECK(compiled.notices().empty());
    const NamedTensors found = Session(compiled).run(load_tensors(folder / "inputs.json"));
    CHECK(find_difference(load_tensors(folder / "outputs.json"), found).value_or("") == "");
  }
}

TEST_CASE("saved version 1 graphs open, run on kernels, and export") {
  const std::filesystem::path root = "tests/compatibility/version1";
  for (const char* name : {"export/model.json", "export/model.onnx", "own_ops/model.json"}) {
    CAPTURE(name);
    const std::filesystem::path path = root / name;
    const Model model = load_model(path);
    check_outputs(model, path.parent_path());
    const Scratch scratch;
    check_outputs(scratch.load(scratch.saved(model, "out.onnx"), "in.onnx"), path.parent_path());
  }
}

// Users' copies of rules/ops and their saved graphs hold these definitions, and two definitions of
// one name do not load together. So an op that has to change gets a new name.
TEST_CASE("released ops keep their definitions") {
  const std::map<std::string, uint64_t> released{
      {"CastLike", 0x457b59d51afc07b9},
      {"Gelu", 0xb9bbb421b70420a8},
      {"GreaterOrEqual", 0xf5e30bdb5a6aebb7},
      {"HardSwish", 0xe0bf4eba768cf72d},
      {"LayerNormalization", 0xf05a17016498aca3},
      {"LessOrEqual", 0x8082d80718c5e1c5},
      {"Mish", 0xad86da424b480bce},
      {"RMSNormalization", 0x380de4721d0ca486},
      {"rw.AddLayerNorm", 0x61f74274525a7ba6},
      {"rw.AddRmsNorm", 0x5fd172954c98fad1},
      {"rw.Attention", 0x2216c49ed7bd6519},
      {"rw.ConvAdd", 0x29eec311328f316a},
      {"rw.EmbedLayerNorm", 0xee074cf7d3a9bfcc},
      {"rw.GatedLinear", 0x1627ca36b6d86dad},
      {"rw.Linear", 0x74ad3981bd6b1b96},
      {"rw.Rotary", 0x0312e55dd751b195},
      {"rw.SparseLinear", 0xde60ec3ab4a2fd05},
      {"rw.Swish", 0x4e6a2708feb2ef3d},
      {"rw.Triangle", 0x603ebcc4a6d14d56},
      {"rw.activation", 0x31a3b0adf8de464c},
  };
  std::map<std::string, uint64_t> found;
  for (const Schema* schema : lang::shipped_ops().schemas()) {
    if (schema->body) found[schema->name.str()] = schema->body->fingerprint;
  }
  for (const auto& extension : lang::shipped_ops().extensions())
    found[extension->name] = extension->body->fingerprint;
  for (const auto& entry : released) CHECK_MESSAGE(found[entry.first] == entry.second, entry.first);
}

}  // namespace
}  // namespace rw::testing
