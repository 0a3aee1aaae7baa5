// The files in version1/ are never written again: each release must take them as they are.
// ONNX Runtime 1.24 gave the outputs in export/, and NumPy, in f64, those in own_ops/.

#include <map>

#include "engine/io/listing.h"
#include "engine/io/tensor_file.h"
#include "engine/lang/load/definitions.h"
#include "engine/lang/load/program.h"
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

TEST_CASE("released helpers, which users import, keep their parameters") {
  std::map<std::string, size_t> counts;
  const lang::Program program = lang::load_program({"rules/common", "rules/ops"});
  for (const auto& module : program.modules) {
    for (const lang::Definition& definition : module->definitions)
      counts[definition.name] = definition.parameters.size();
  }
  const std::map<std::string, size_t> released{
      {"at_most_f32", 1},   {"keeps_digits", 1},   {"may_change", 1},   {"or_else", 2},
      {"number", 1},        {"about", 1},          {"times", 2},        {"times_number", 2},
      {"product_times", 3}, {"square", 1},         {"clipped", 3},      {"reshaped", 1},
      {"per_column", 1},    {"is_safe_factor", 1}, {"padded", 2},       {"along", 3},
      {"spelt", 2},         {"has_spelling", 2},   {"reshape", 2},      {"is_lower_triangle", 2},
      {"activate", 4},      {"columns", 3},        {"quarter_turn", 3}, {"split_heads", 2},
      {"join_heads", 1},    {"repeat_heads", 2},   {"causal_mask", 2},  {"both", 2},
      {"hide", 4},          {"plus", 2},           {"rows", 2},         {"widened", 1},
      {"cast_to", 2},       {"mean_from", 2}};
  for (const auto& entry : released)
    CHECK_MESSAGE(counts[entry.first] == entry.second, entry.first);
}

}  // namespace
}  // namespace rw::testing
