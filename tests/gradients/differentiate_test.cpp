// What `grad` makes of small graphs and of whole models.

#include "api/jobs/grad_job.h"
#include "engine/io/model_file.h"
#include "engine/ops/infer.h"
#include "engine/rewrite/apply/test_case.h"
#include "runtime/backends/reference/evaluator.h"
#include "tests/engine/io/scratch.h"
#include "tests/models/shipped.h"
#include "tests/runtime/models.h"
#include "verify/compare.h"

namespace rw {
namespace {

/// The graph of a `test` block's lines, whose outputs are called y, y1 and so on.
Model differentiated(const std::string& lines, const jobs::GradJob& job,
                     const std::string& definitions = "") {
  const lang::Program program =
      lang::load_program_text({"own.rw", definitions + "\ntest \"graph\" {" + lines + "}"});
  Model model =
      rewrite::TestCase(program.modules[0]->definitions.back(), program.ops, reference_evaluator())
          .model()
          .clone();
  for (size_t i = 0; i < model.graph.outputs().size(); ++i)
    model.graph.outputs()[i].value->name = i == 0 ? "y" : "y" + std::to_string(i);
  model.graph.assumptions = {};
  jobs::run_job(job, program, model);
  return model;
}

NamedTensors run_on(const Model& model, const NamedTensors& inputs, Device device = Device::Cpu) {
  return Session(CompiledModel(model.clone(), {.device = device, .threads = 1})).run(inputs);
}

Numbers last_output(const Model& model, const NamedTensors& inputs) {
  return run_on(model, inputs).back().tensor.numbers();
}

void check_refused(const std::string& lines, const std::string& wrt, const char* message,
                   const std::string& definitions = "") {
  CHECK_THROWS_WITH(differentiated(lines, {{wrt}}, definitions), doctest::Contains(message));
}

}  // namespace

TEST_CASE("a value that is read twice gets the sum") {
  const Model model = differentiated("input x: f32[2] output Add(Mul(x, x), x)", {{"x"}});
  CHECK(last_output(model, {{"x", f32({2}, {3, -1})}, {"y.grad", f32({2}, {1, 2})}}) ==
        Numbers{7, -2});
}

TEST_CASE("a symbolic dim is summed only in the runs that broadcast it") {
  const Model model = differentiated("input a: f32[n] input b: f32[m] output Mul(a, b)", {{"b"}});
  const NamedTensor a{"a", f32({3}, {1, 2, 3})}, seed{"y.grad", f32({3}, {1, 1, 2})};
  CHECK(last_output(model, {a, {"b", f32({1}, {5})}, seed}) == Numbers{9});
  CHECK(last_output(model, {a, {"b", f32({3}, {5, 5, 5})}, seed}) == Numbers{1, 2, 6});
  CHECK(last_output(model, {{"a", f32({0}, {})}, {"b", f32({1}, {5})}, {"y.grad", f32({0}, {})}}) ==
        Numbers{0});
}

TEST_CASE("a seed of another size is refused") {
  const Model model = differentiated("input x: f32[n] output Exp(x)", {{"x"}});
  CHECK_THROWS_WITH(run_on(model, {{"x", f32({2}, {0, 0})}, {"y.grad", f32({1}, {1})}}),
                    doctest::Contains("y.grad"));
}

TEST_CASE("a named constant is not folded away, and stays one unless asked") {
  const char* lines = "input x: f32[2] const w: f32[2] = [2, 3] output Mul(Mul(x, w), 4)";
  NamedTensors inputs{{"x", f32({2}, {1, -1})}, {"y.grad", f32({2}, {1, 1})}};
  const Model fixed = differentiated(lines, {{"w"}});
  CHECK(fixed.graph.inputs().size() == 2);
  CHECK(last_output(testing::with_shipped_rules(fixed), inputs) == Numbers{4, -4});
  const Model open = differentiated(lines, {.wrt = {"w", "x"}, .weights_as_inputs = true});
  CHECK(last_output(open, inputs) == Numbers{8, 12});
  inputs.push_back({"w", f32({2}, {1, 0})});
  CHECK(last_output(open, inputs) == Numbers{4, 0});
}

TEST_CASE("weights that were stored once each get their own gradient") {
  Draft draft;
  Value* first = draft.graph.add_constant(f32({1}, {1}), "first");
  Value* second = draft("Identity", {first});
  second->name = "second";
  draft.out(draft("Sub", {first, second}));
  jobs::run_job(jobs::GradJob{{"first", "second"}}, {}, draft.model);
  const NamedTensors outputs = run_on(draft.model, {{"y0.grad", f32({1}, {2})}});
  CHECK(outputs[1].tensor.number(0) == 2);
  CHECK(outputs[2].tensor.number(0) == -2);
}

TEST_CASE("a user's op goes through its body, unless it declares a derivative") {
  const std::string op = "op my.Cube(x) = Mul(Mul(x, x), x)";
  const char* lines = "input x: f32[1] output my.Cube(x)";
  const NamedTensors inputs{{"x", f32({1}, {2})}, {"y.grad", f32({1}, {1})}};
  CHECK(last_output(differentiated(lines, {{"x"}}, op), inputs) == Numbers{12});
  const Model declared = differentiated(
      lines, {{"x"}}, op + " grad flip { match y = my.Cube(x) grad x = Neg(y.grad) }");
  CHECK(last_output(declared, inputs) == Numbers{-1});
  CHECK(testing::op_counts(declared).find("my.Cube 1") != std::string::npos);
}

TEST_CASE("a user's derivative goes before a shipped one, and its op is not fused away") {
  const Model model = differentiated("input x: f32[1] output Identity(Mul(x, 3))", {{"x"}},
                                     "grad stop { match Identity(x) grad x = none }");
  CHECK(last_output(model, {{"x", f32({1}, {2})}, {"y.grad", f32({1}, {1})}}) == Numbers{0});
}

TEST_CASE("a block without a line for one name does not serve where two names are one value") {
  const Model model = differentiated("input x: f32[1] output my.Times(x, x)", {{"x"}},
                                     "op my.Times(a, b) = Mul(a, b) grad half { match y = "
                                     "my.Times(a, b) grad a = Mul(y.grad, b) }");
  CHECK(last_output(model, {{"x", f32({1}, {3})}, {"y.grad", f32({1}, {1})}}) == Numbers{6});
}

TEST_CASE("ops on the path with no derivative are all named, and others do no harm") {
  const char* lines = "input x: f32[2, 2] input z: f32[] output Mul(Det(Hardmax(x)), z)";
  check_refused(lines, "x", "the op 'Det' has no derivative and no body, nor has 'Hardmax'");
  CHECK(differentiated(lines, {{"z"}}).graph.outputs().size() == 2);
  check_refused("input x: f32[3] output my.Find(x)", "x", "'my.Find' has no derivative",
                "foreign op my.Find(x) = opaque(f32, [3])");
  check_refused("input x: f32[3] output ScatterND(x, [[0]], [1], reduction = \"mul\")", "x",
                "no derivative of 'ScatterND' fits it");
}

TEST_CASE("quantizing is no silent zero, and a block may span it") {
  const char* lines = "input x: f32[2] output DequantizeLinear(QuantizeLinear(x, 0.5), 0.5)";
  check_refused(lines, "x", "'DequantizeLinear' has no derivative");
  const Model model = differentiated(
      lines, {{"x"}},
      "grad through { match y = DequantizeLinear(QuantizeLinear(x, s), s) grad x = y.grad }");
  CHECK(last_output(model, {{"x", f32({2}, {1, 2})}, {"y.grad", f32({2}, {3, 4})}}) ==
        Numbers{3, 4});
}

TEST_CASE("a wildcard passes over the scales of a Resize") {
  const char* lines =
      "input x: f32[1, 2] const scales: f32[2] = [1, 2] output Resize(x, none, scales)";
  CHECK(last_output(differentiated(lines, {{"*"}}),
                    {{"x", f32({1, 2}, {0, 0})}, {"y.grad", f32({1, 4}, {1, 2, 3, 4})}}) ==
        Numbers{3, 7});
  check_refused(lines, "scales", "no derivative of 'Resize' fits it");
}

TEST_CASE("a backward graph can be differentiated, once its gradients have other names") {
  Model model = differentiated("input x: f32[1] output Mul(Mul(x, x), x)", {{"x"}});
  Model clashing = model.clone();
  CHECK_THROWS_WITH(jobs::run_job(jobs::GradJob{{"x"}}, {}, clashing),
                    doctest::Contains("needs the name 'y.grad'"));
  model.graph.inputs()[1]->name = "seed";
  model.graph.outputs()[1].value->name = "slope";
  jobs::run_job(jobs::GradJob{{"x"}}, {}, model);
  const Tensor one = f32({1}, {1});
  CHECK(last_output(model, {{"x", f32({1}, {5})},
                            {"seed", one},
                            {"y.grad", f32({1}, {0})},
                            {"slope.grad", one}}) == Numbers{30});
}

TEST_CASE("attention stays tiled after a cache, with a cap, a window or wide scores") {
  for (const std::string options : {"causal = 1", "softcap = 2, window = [1, 2]", "upcast = 1"}) {
    INFO(options);
    const Model model = differentiated(
        "input x: f16[1, 1, seq, 4] input cache: f16[1, 1, past, 4] "
        "output rw.Attention(x, x, x, past_k = cache, past_v = cache, " +
            options + ")",
        {{"x", "cache"}});
    CHECK(testing::op_counts(model).find("rw.AttentionGrad 1") != std::string::npos);
  }
}

TEST_CASE("bad names and bad blocks are errors that say why") {
  const char* lines = "input data: f32[2, 3] input ids: i64[1] output Exp(Gather(data, ids))";
  check_refused(lines, "date", "did you mean 'data'?");
  check_refused(lines, "ids", "only floats have gradients");
  check_refused(lines, "y", "'y' is computed");
  check_refused("input x: f32[2] output Greater(x, 0)", "x", "no float output");
  check_refused(lines, "data", "the gradient of f32[1, 3] cannot be f32[3, 1]",
                "grad bad { match y = Exp(x) grad x = Transpose(y.grad) }");
  check_refused(lines, "data", "only the results of the root",
                "grad bad { match Exp(x) grad x = x.grad }");
}

TEST_CASE("fused, unfused and exported gradients of whole models agree") {
  const std::pair<const char*, const char*> cases[]{
      {"examples/bert/model.json", "*.weight"},
      {"tests/models/exports/gpt2_dynamo18_sdpa.onnx", "*.weight"},
      {"tests/models/exports/llama_past_dynamo18_eager.onnx", "past*"},
      {"tests/models/exports/resnet_ts17_none.onnx", "pixel_values"}};
  for (const auto& [path, wrt] : cases) {
    INFO(std::string(path));
    const Model original = load_model(path);
    Model plain = original.clone(), fused = original.clone();
    jobs::run_job(jobs::GradJob{.wrt = {wrt}, .fuses = false}, {}, plain);
    jobs::run_job(jobs::GradJob{{wrt}}, {}, fused);
    fused = testing::with_shipped_rules(fused);
    CHECK(testing::op_counts(fused).find("Softmax") == std::string::npos);

    NamedTensors inputs = verify::sample_inputs(original, {.padding = verify::Padding::Right});
    for (const auto& [name, output] : run_on(original, inputs))
      inputs.push_back({name + ".grad", noise(output.sizes())});
    const NamedTensors expected = run_on(plain, inputs, Device::Reference);
    const testing::Scratch folder;
    for (const char* name : {"both.json", "both.onnx"}) {
      save_model(fused, folder / name);
      const NamedTensors found = run_on(load_model(folder / name), inputs);
      CHECK(verify::find_difference(expected, found).value_or("") == "");
    }
  }
}

}  // namespace rw
