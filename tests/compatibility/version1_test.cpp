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
    CHECK(verify::find_difference(load_tensors(folder / "outputs.json"), found).value_or("") == "");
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

// Users' copies of rules/ops and their saved graphs hold these versions. An op that changes must
// name the one here after `replaces`.
TEST_CASE("released ops keep their definitions, or replace them") {
  const std::map<std::string, std::string> released{
      {"CastLike", "bc0c98053f9ab518"},
      {"Gelu", "1fd2faec44664f97"},
      {"GreaterOrEqual", "d45e5489844efa44"},
      {"HardSwish", "57e7586e36ee9d0b"},
      {"LayerNormalization", "145e28bcf7397eaf"},
      {"LessOrEqual", "4343478fb4e54e76"},
      {"Mish", "fca564802fb60398"},
      {"RMSNormalization", "67bc3bd3a1a7bc36"},
      {"rw.AddLayerNorm", "d8b60ea48eaa6a66"},
      {"rw.AddRmsNorm", "26b29b12d5c6e592"},
      {"rw.Attention", "12bb8efc69551757"},
      {"rw.ConvAdd", "dfee0ff29b33347a"},
      {"rw.EmbedLayerNorm", "734406ad4d28d96f"},
      {"rw.GatedLinear", "52bbe51b519cf066"},
      {"rw.Linear", "054473fa8fc75f94"},
      {"rw.Rotary", "b2ddcf46e14c7bce"},
      {"rw.SparseLinear", "dff4d522bd169397"},
      {"rw.Swish", "78b931da71825eb8"},
      {"rw.Triangle", "76c20aae3bcbfce7"},
      {"rw.activation", "16c406dc0accb091"},
  };
  const OpSet& ops = lang::shipped_ops();
  for (const auto& entry : released) {
    const Extension* extension = ops.find_extension(entry.first);
    const Body& body = extension ? *extension->body : *ops.find(entry.first)->body;
    const bool is_kept =
        body.version == entry.second || std::ranges::count(body.replaces, entry.second) > 0;
    CHECK_MESSAGE(is_kept, entry.first);
  }
}

}  // namespace
}  // namespace rw::testing
