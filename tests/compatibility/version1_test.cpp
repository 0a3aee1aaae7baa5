// The files in version1/ are never written again: each release must take them as they are.
// ONNX Runtime 1.24 gave the outputs in export/, and NumPy, in f64, those in own_ops/. Release 1.1
// saved quantized/ and gradients/, whose outputs ONNX Runtime 1.32 gave for their ONNX form.

#include <fstream>
#include <map>
#include <set>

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
  for (const char* name :
       {"export/model.json", "export/model.onnx", "own_ops/model.json", "quantized/model.json",
        "quantized/model.onnx", "gradients/model.json", "gradients/model.onnx"}) {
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
  const std::multimap<std::string, std::string> released{
      // 1.0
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
      // 1.1
      {"GeGLU", "72d2fc480417cd47"},
      {"SwiGLU", "ccbd12302f296844"},
      {"rw.ActivationGrad", "7c16e999dd80fe93"},
      {"rw.Attention", "aaf6a19add9ab4f3"},
      {"rw.AttentionGrad", "5b98a99d2ae6086e"},
      {"rw.GroupNorm", "de033f9a2208847d"},
      {"rw.LinearGrad", "8c0e1e73a413c461"},
      {"rw.NormGrad", "8c1d696088dae18d"},
      {"rw.QuantizeRows", "e9d2bd0e6dd15f34"},
      {"rw.QuantizedConv", "7ae9c8689a03a544"},
      {"rw.QuantizedLinear", "2da042e4ccfabba7"},
      {"rw.WeightOnlyLinear", "a3400e83f1c7481a"},
      {"rw.activation", "9e35f0145c2b6b1a"},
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
      {"at_most_f32", 1},    {"keeps_digits", 1},   {"may_change", 1},   {"or_else", 2},
      {"number", 1},         {"about", 1},          {"times", 2},        {"times_number", 2},
      {"product_times", 3},  {"square", 1},         {"clipped", 3},      {"reshaped", 1},
      {"per_column", 1},     {"is_safe_factor", 1}, {"padded", 2},       {"along", 3},
      {"spelt", 2},          {"has_spelling", 2},   {"reshape", 2},      {"is_lower_triangle", 2},
      {"activate", 4},       {"columns", 3},        {"quarter_turn", 3}, {"split_heads", 2},
      {"join_heads", 1},     {"repeat_heads", 2},   {"causal_mask", 2},  {"both", 2},
      {"hide", 4},           {"plus", 2},           {"rows", 2},         {"widened", 1},
      {"cast_to", 2},        {"mean_from", 2},      {"activated", 5},    {"as_matrix", 1},
      {"band_mask", 4},      {"band_of", 1},        {"bare_layer", 1},   {"by_channel", 2},
      {"by_head", 2},        {"byte_rows", 2},      {"byte_weights", 4}, {"capped", 2},
      {"check_columns", 4},  {"convolved", 6},      {"dequantized", 3},  {"finished", 7},
      {"flat", 1},           {"flipped", 1},        {"float_conv", 4},   {"float_layer", 4},
      {"gathered_heads", 3}, {"is_calibrated", 1},  {"layer_error", 10}, {"levels_of", 3},
      {"looked_up", 2},      {"meaning", 2},        {"needs_count", 3},  {"quantized", 3},
      {"reach", 2},          {"real_bias", 3},      {"real_of", 3},      {"real_weights", 4},
      {"refuse_if", 2},      {"rows_where", 4},     {"seen_ahead", 3},   {"sees_a_key", 1},
      {"slope_of", 2},       {"through_cap", 3},    {"turned_if", 2},    {"window_mask", 5}};
  for (const auto& entry : released)
    CHECK_MESSAGE(counts[entry.first] == entry.second, entry.first);
}

TEST_CASE("released rules keep their names, which --require and --skip take") {
  std::set<std::string> names;
  const lang::Program program = lang::load_shipped_program(lang::Tests::Skip);
  for (const lang::Definition* rule : program.rules) names.insert(rule->name);
  std::ifstream released("tests/compatibility/rule_names.txt");
  REQUIRE(released);
  for (std::string name; released >> name;) CHECK_MESSAGE(names.contains(name), name);
}

}  // namespace
}  // namespace rw::testing
