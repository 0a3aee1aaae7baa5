// The way from a model to a rule: mistakes, `find`, `extract` and `explain --at`.

#include <doctest/doctest.h>

#include <unistd.h>
#include "engine/base/text.h"
#include "engine/explain/mistakes/mistakes.h"
#include "engine/explain/rivals.h"
#include "engine/explain/sites/extract.h"
#include "engine/explain/sites/find.h"
#include "engine/explain/sites/nearest.h"
#include "engine/explain/warnings.h"
#include "engine/io/model_file.h"
#include "engine/rewrite/apply/test_case.h"
#include "runtime/backends/reference/evaluator.h"
#include "verify/rules/rule_test.h"

namespace rw {
namespace {

Model model_of(const std::string& lines) {
  const lang::Program program = lang::load_program_text({"m.rw", "test \"m\" {" + lines + "}"});
  return rewrite::TestCase(*verify::find_tests(program)[0].test, program.ops, reference_evaluator())
      .model()
      .clone();
}

std::string warnings_on(const std::string& lines) {
  const lang::Program program =
      lang::load_program_text({"r.rw", "rule r { match " + lines + " rewrite x }"});
  return join(explain::find_warnings(program, reference_evaluator()), "\n", lang::render);
}

const char* const kTwoLayers = R"(
  input x: f32[n, 4]  const w: f32[4, 4]  const b: f32[4]
  let h = named(Add(named(MatMul(x, w), "first/MatMul"), b), "first/Add", "layer", "0")
  output named(Mul(h, named(Sigmoid(Neg(h)), "second/Sigmoid")), "second/Mul", "layer", "1"))";

}  // namespace

TEST_CASE("a mistake is warned of with its line") {
  const std::pair<const char*, const char*> cases[]{
      {R"(Erf(x) where x.rank + "a" > 3)", "expected a number, and this is a string"},
      {R"(y = Elementwise(x) where y.op in ["Abs", "Rleu"])", "there is no op 'Rleu'"},
      {"Mul(x, const c) where c > 0", "its '.value'"},
      {"Mul(x, const c) where abs(c) < 1", "its '.value'"},
      {R"(Erf(x) where x.dtype == "f32")", "an element type with a string"},
      {"Erf(x) where x.shape == 2", "a list with a number"},
      {"Erf(x: [N]) where len(N) > 1", "expected a list"},
      {"Erf(x) let n = x.rank where n.shape[0] > 1", "expected a tensor"},
      {"Transpose(x, perm = p) where p > 0", "this is a list"},
      {"Erf(x) where x.shape", "expected a truth value"},
      {"Sqrt(x: i32)", "can never match"},
      {"Add(x: f32, _: f16)", "can never match"},
      {"Relu(Equal(x, _))", "can never match"},
      {"Sqrt(Cast(x, to = i64))", "can never match"},
      {"Add(x: [_], Relu(x: [_, _]))", "a rank of both"},
      {"Transpose(x: [_, _], perm = [0, 2, 1])", "a rank of both"},
      {"Softmax(x: [_, _], axis = 2)", "has no axis 2"},
      {"Erf(x: [_, _]) where x.rank == 3", "a rank of both"},
      {"Erf(x) where 1 > 2", "always false"},
      {"Add(x, const Relu(_))", "is no constant"},
      {"Add(x, Constant(...))", "write 'const c'"},
      {"com.microsoft.FusedMatmul(x, _)", "did you mean 'com.microsoft.FusedMatMul'"},
      {"com.microsft.BiasGelu(x, _)", "did you mean 'com.microsoft.BiasGelu'"}};
  for (const auto& [lines, expected] : cases) {
    const std::string said = warnings_on(lines);
    INFO(std::string(lines), ": ", said);
    CHECK(said.starts_with("r.rw:1:"));
    CHECK(said.find(expected) != std::string::npos);
  }
}

TEST_CASE("what only looks like a mistake is not warned of") {
  for (const char* lines :
       {"DequantizeLinear(x: i4, _, _: i4?)", "Cast(x: u4 | f8e4m3fn, to = f32)",
        "Relu(x: f32[_]) | Relu(x: f16[_, _])", "com.microsoft.QLinearSub(x, _)",
        "Concat(x, xs..., axis = a) where len(xs) > a", "Cast(x: T, to = t) where t == T",
        "Add(x: [_, _], _: [_])", "Pow(x: f16, _: i64)",
        "Concat(x, Relu(xs)..., ...) where len(xs) > 1"})
    CHECK_MESSAGE(warnings_on(lines).empty(), warnings_on(lines));
}

TEST_CASE("the shipped rules have no mistake, also once they are edited") {
  const lang::Program shipped = lang::load_shipped_program(lang::Tests::Skip);
  explain::Warnings warnings;
  for (const auto& module : shipped.modules) {
    for (const lang::Definition& definition : module->definitions) {
      if (definition.written_as) continue;
      explain::find_type_errors(definition, shipped.ops, warnings);
      explain::find_dead_patterns(definition, shipped.ops, warnings);
    }
  }
  CHECK(join(warnings, "\n", lang::render) == "");
}

TEST_CASE("find lists sites with their bindings, or the nearest miss") {
  const lang::Program program =
      lang::load_program_text({"r.rw", "pattern gated(x) = Mul(x, Sigmoid(_))"});
  const auto find = [&](const std::string& pattern) {
    return explain::find_sites(pattern, program, model_of(kTwoLayers), reference_evaluator());
  };
  const explain::Found found = find("gated(h: [_, N]) where N == 4");
  REQUIRE(found.sites.size() == 1);
  CHECK(found.sites[0].node == "second/Mul");
  CHECK(found.text.find("N = 4") != std::string::npos);
  CHECK(find(R"(y = Elementwise(_...) where y.metadata["layer"] != none)").sites.size() == 2);
  CHECK(find("Add(MatMul(_, _), _: i32)").text.find("nearest at Add 'first/Add'") !=
        std::string::npos);
  CHECK_THROWS_WITH(find("Reluu(x)"), doctest::Contains("did you mean 'Relu'"));
  CHECK_THROWS_WITH(find("Relu(x) rewrite x } rule other { match Abs(x)"), "expected one pattern");
}

TEST_CASE("the rule cut at any node loads, passes its test, and fires on its model") {
  for (const char* path : {"examples/attention/model.json", "examples/bert/model.json"}) {
    Model model = load_model(path);
    rewrite::rewrite_model(model, {}, reference_evaluator());
    std::set<std::string> kinds;
    for (const Node* node : model.graph.sorted_nodes()) {
      if (node->output()->elements || node->output()->name.empty() ||
          !kinds.insert(node->op.str()).second)
        continue;
      const std::string text =
          explain::extract_rule(model.clone(), node->output()->name, 3, {}, reference_evaluator());
      INFO(text);
      const lang::Program program = lang::load_program_text({"cut.rw", text});
      CHECK(join(verify::run_test(verify::find_tests(program)[0], program.ops), "\n") == "");
      Model copy = model.clone();
      copy.ops.merge(program.ops);
      CHECK(rewrite::rewrite_model(copy, program.rules, reference_evaluator()).hits() > 0);
    }
  }
}

TEST_CASE("a node's name stays text in the rule cut from it") {
  Model model = model_of("input x: f32[2] output Relu(Neg(x))");
  const std::string name = "a\"\nrule evil { match Abs(x) rewrite x } //";
  model.graph.sorted_nodes().back()->name = name;
  CHECK(lang::load_program_text(
            {"cut.rw", explain::extract_rule(model.clone(), name, 3, {}, reference_evaluator())})
            .rules.size() == 1);
  CHECK_THROWS_WITH(
      explain::extract_rule(model_of(kTwoLayers), "first/Ad", 1, {}, reference_evaluator()),
      doctest::Contains("did you mean 'first/Add'"));
}

TEST_CASE("explain at a node names what rewrote it, and the rules that came nearest") {
  const lang::Program program = lang::load_shipped_program(lang::Tests::Skip, lang::Packs::Skip);
  const auto at = [&](const char* node) {
    return explain::explain_node(node, nullptr, program.rules, model_of(kTwoLayers),
                                 reference_evaluator(), 3)
        .text;
  };
  CHECK(at("first/MatMul").find("'matmul_to_linear' rewrote MatMul 'first/MatMul' to rw.Linear") !=
        std::string::npos);
  INFO(at("second/Sigmoid"));
  CHECK(at("second/Sigmoid").find("no rule rewrote it\n\n'fuse_swish' missed") !=
        std::string::npos);
}

TEST_CASE("names and metadata pass to the nodes of a replacement, and are saved") {
  const lang::Program program = lang::load_program_text({"r.rw", R"(
    rule linear { match Add(MatMul(x, w), b) rewrite rw.Linear(x, w, b) }
    rule apart { match Mul(a, Sigmoid(b)) rewrite Div(a, Add(Exp(Neg(b)), 1)) })"});
  Model model = model_of(kTwoLayers);
  rewrite::rewrite_model(model, program.rules, reference_evaluator());
  for (const char* file : {"traced.onnx", "traced.json"}) {
    const std::filesystem::path path =
        std::filesystem::temp_directory_path() / fmt::format("{}.{}", getpid(), file);
    save_model(model, path);
    const Model loaded = load_model(path);
    std::map<std::string, std::string> layers;
    for (const Node* node : loaded.graph.sorted_nodes()) {
      if (node->notes) layers[node->name] = node->notes->metadata.at(0).second;
    }
    CHECK(layers == std::map<std::string, std::string>{{"first/Add", "0"},
                                                       {"second/Mul", "1"},
                                                       {"second/Mul~Add", "1"},
                                                       {"second/Mul~Exp", "1"},
                                                       {"second/Mul~Neg", "1"}});
    std::filesystem::remove(path);
  }
}

TEST_CASE("a rule that loses all its sites to a shipped one is named, with a remedy") {
  const auto warnings = [](const std::string& turn) {
    const lang::Program program = lang::combine(
        lang::load_shipped_program(lang::Tests::Skip, lang::Packs::Skip),
        lang::load_program_text(
            {"mine.rw",
             "rule mine " + turn +
                 " { match Add(MatMul(x, const w), const b) rewrite rw.Linear(x, w, b) }"}));
    Model model = model_of(kTwoLayers);
    explain::RivalWatch watch(explain::own_rules_among(program.rules), model.ops,
                              reference_evaluator(), false);
    rewrite::rewrite_model(model, program.rules, reference_evaluator(), {.observer = &watch});
    return join(watch.warnings(), "\n");
  };
  const std::string said = warnings("");
  CHECK(said.find("mine.rw:1:6: warning: 'mine' never fired") != std::string::npos);
  const size_t remedy = said.find("priority ", said.find("write 'rule mine"));
  REQUIRE(remedy != std::string::npos);
  CHECK(warnings(said.substr(remedy, said.find('\'', remedy) - remedy)) == "");
}

TEST_CASE("watching idle rules takes bounded work, and a rival that comes later is still named") {
  std::string rules = R"(
    rule undo priority 2 { match Neg(Neg(x)) rewrite x }
    rule thief priority 1 { match Abs(Abs(x)) rewrite Abs(x) }
    rule victim { match Exp(Abs(Abs(x))) rewrite Exp(Abs(x)) })";
  for (int i = 0; i < 100; ++i)
    rules += fmt::format(" rule idle_{} {{ match Neg(Neg(Sin(x))) rewrite Sin(x) }}", i);
  std::string lines = "input v0: f32[4]";
  constexpr int kLayers = 400;
  for (int i = 0; i < kLayers; ++i) lines += fmt::format(" let v{} = Neg(Neg(Cos(v{})))", i + 1, i);
  Model model = model_of(lines + fmt::format(" output Exp(Abs(Abs(v{})))", kLayers));
  const lang::Program program = lang::load_program_text({"mine.rw", rules});
  explain::RivalWatch watch({program.rules.begin() + 2, program.rules.end()}, model.ops,
                            reference_evaluator(), false);
  rewrite::rewrite_model(model, program.rules, reference_evaluator(), {.observer = &watch});

  const int64_t steps = watch.steps_for(*program.rules[0]);
  CHECK(steps >= explain::RivalWatch::kMostStepsPerRival);
  CHECK(steps < explain::RivalWatch::kMostStepsPerRival * 11 / 10);
  REQUIRE(watch.warnings().size() == 1);
  CHECK(watch.warnings()[0].find("'victim' never fired") != std::string::npos);
  CHECK(watch.warnings()[0].find("'thief' took") != std::string::npos);
}

}  // namespace rw
