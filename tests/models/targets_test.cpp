// Models under `--target`. That ONNX Runtime agrees is checked by tests/peers/targets.py.

#include "engine/rewrite/apply/target.h"
#include "runtime/backends/reference/evaluator.h"
#include "tests/engine/io/scratch.h"
#include "tests/models/shipped.h"
#include "verify/model/sample_inputs.h"

namespace rw::testing {
namespace {

const lang::Program& shipped_program() {
  static const lang::Program program = lang::load_program({"rules"});
  return program;
}

Model lowered(const Model& model, const std::string& target,
              const lang::Program& program = shipped_program()) {
  Model result = model.clone();
  rewrite::add_ops_for_target(result, program, target);
  rewrite::rewrite_for_target(result, program, target, rewrite::rules_for_target(program, target),
                              reference_evaluator());
  return result;
}

/// `wanted` are entries of `op_counts`.
void check_target(const std::string& name, const std::string& target, int64_t opset,
                  const std::vector<std::string>& wanted) {
  INFO(name, " under ", target);
  const Model original = load_model("tests/models/exports/" + name + ".onnx");
  const Scratch scratch;
  const std::string file = scratch.saved(lowered(original, target), "out.onnx");
  CHECK_MESSAGE(file.find("rwengine.call:") == std::string::npos, "a function is left");

  const Model model = load_model(scratch / "out.onnx");
  const std::string counts = op_counts(model);
  INFO(counts);
  CHECK(model.opsets.at("ai.onnx") == opset);
  for (const std::string& entry : wanted)
    CHECK((" " + counts + ",").find(" " + entry + ",") != std::string::npos);
  for (const char* gone : {"rw.", "Softmax"}) CHECK(counts.find(gone) == std::string::npos);
  check_results_kept(original, model,
                     verify::sample_inputs(
                         original, {.batch = 2, .length = 7, .padding = verify::Padding::Right}));
  CHECK(op_counts(lowered(model, target)) == counts);
}

TEST_CASE("exports lower to ONNX Runtime's ops, in their own opset") {
  check_target(
      "gpt2_dynamo18_sdpa", "onnxruntime", 18,
      {"com.microsoft.MultiHeadAttention 2", "LayerNormalization 5", "com.microsoft.FastGelu 2"});
  check_target("llama_past_dynamo18_eager", "onnxruntime", 18,
               {"com.microsoft.MultiHeadAttention 2", "com.microsoft.RotaryEmbedding 4",
                "com.microsoft.SkipSimplifiedLayerNormalization 4", "com.microsoft.QuickGelu 2"});
  check_target("resnet_ts17_none", "onnxruntime", 17, {"Conv 19", "GlobalAveragePool 1"});
}

TEST_CASE("exports lower to opset 23, unless they need nothing of it") {
  check_target("gpt2_dynamo18_sdpa", "onnx23", 23, {"Attention 2", "Gelu 2"});
  check_target("llama_past_dynamo18_eager", "onnx23", 23,
               {"Attention 2", "RotaryEmbedding 4", "RMSNormalization 5"});
  check_target("resnet_ts17_none", "onnx23", 17, {"Conv 19", "GlobalAveragePool 1"});
}

TEST_CASE("a model that was fused before lowers too") {
  const Model original = load_model("tests/models/exports/llama_past_dynamo18_eager.onnx");
  const Model model = lowered(with_shipped_rules(original), "onnx23");
  CHECK(Text{op_counts(model)} == doctest::Contains(" Attention 2,"));
  CHECK(op_counts(model).find("rw.") == std::string::npos);
  check_results_kept(
      original, model,
      verify::sample_inputs(original, {.batch = 2, .padding = verify::Padding::Right}));
}

TEST_CASE("the rules that a shipped target turns off exist") {
  const lang::Program& program = shipped_program();
  for (const auto& module : program.modules) {
    for (const std::string& name : module->target.skipped_rules) {
      CAPTURE(name);
      CHECK(std::ranges::count(program.rules, name, &lang::Definition::name) == 1);
    }
  }
}

TEST_CASE("a contrib op that a model brings along stays, unless only standard ops will do") {
  const std::string head = R"({
    "inputs": [{"name": "x", "dtype": "f32", "shape": [1, 2, 4]}], "outputs": ["y"],
    "nodes": [{"op": "com.microsoft.MultiHeadAttention", "inputs": ["x", "x", "x"],
               "outputs": ["y"], "attrs": {"num_heads": 2)";
  const Model covered = Scratch().load(head + "}}]}"),
              unknown = Scratch().load(head + R"(, "newer": 1}}]})");
  const std::string kept = "com.microsoft.MultiHeadAttention 1";
  for (const std::string target : {"", "onnxruntime", "onnx23"}) {
    CHECK(op_counts(lowered(covered, target)) == (target == "onnx23" ? "Attention 1" : kept));
    CHECK(op_counts(lowered(unknown, target)) == kept);
  }
}

TEST_CASE("a target of one's own keeps its ops, and sees into the bodies of others") {
  const Scratch scratch;
  scratch.write("mine.rw", R"(
    fuse my.Both(x) = Neg(Abs(Exp(x)))
    rule unwanted priority 1 { match Exp(x) rewrite Sin(x) })");
  scratch.write("npu.rw", R"(
    phase lower
    target npu opset 19 without unwanted
    op npu.Low(x) = Neg(Abs(x))
    rule low { match Neg(Abs(x)) rewrite npu.Low(x) })");
  const lang::Program program = lang::load_program({(scratch / "").string()});
  const Model original = scratch.load(R"({"opsets": {"ai.onnx": 13},
    "inputs": [{"name": "x", "dtype": "f32", "shape": [3]}], "outputs": ["y"],
    "nodes": [{"op": "Exp", "inputs": ["x"], "outputs": ["a"]},
              {"op": "Abs", "inputs": ["a"], "outputs": ["b"]},
              {"op": "Neg", "inputs": ["b"], "outputs": ["y"]}]})");
  const std::string file = scratch.saved(lowered(original, "npu", program), "out.onnx");
  CHECK_MESSAGE(file.find("rwengine.call:") == std::string::npos, "a function is left");
  const Model model = load_model(scratch / "out.onnx");
  CHECK(op_counts(model) == "Exp 1, npu.Low 1");
  CHECK(model.opsets.at("ai.onnx") == 13);
  CHECK(scratch.saved(model, "again.onnx") == file);
  check_results_kept(original, model, verify::sample_inputs(original, {}));
}

TEST_CASE("a target's faults are named") {
  const Model model = load_model("tests/models/exports/resnet_ts17_none.onnx");
  const auto refusal = [&](const std::string& text) {
    return Text{error_of([&] { lowered(model, "npu", lang::load_program_text({"a.rw", text})); })};
  };
  CHECK(refusal("target npu extends gpu") == doctest::Contains("no rule file has 'target gpu'"));
  CHECK(refusal("target npu opset 24") == doctest::Contains("expected an opset from 1 to 23"));
  CHECK(refusal("phase lower target npu rule again { match Relu(x) rewrite Add(x, 0, rw.activation "
                "= \"Relu\") }") == doctest::Contains("keep building ops"));
}

}  // namespace
}  // namespace rw::testing
