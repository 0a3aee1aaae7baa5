// Programs like these must compile and behave the same in every release.

#include <doctest/doctest.h>
#include <rwengine/rwengine.h>
#include <unistd.h>

#include <atomic>
#include <thread>

namespace rwengine {
namespace {

using Floats = std::vector<float>;

const char* const kModel = "examples/consumer/model.json";

Floats floats_of(const Tensor& tensor) {
  const auto values = tensor.values<const float>();
  return {values.begin(), values.end()};
}

Rules own_rules() { return Rules::load("examples/consumer/rules"); }
Model fused_model() { return (Rules::shipped() + own_rules()).apply(Model::load(kModel)).model; }
Tensors two_rows() { return {{"x", Tensor({2, 2}, Floats{1, 2, -1, 0})}}; }
Floats two_rows_result() { return {6.25, 9, 0, 1}; }

std::filesystem::path temporary(const std::string& name) {
  return std::filesystem::temp_directory_path() / (std::to_string(getpid()) + "-" + name);
}

/// Gives 7 everywhere, so that a test sees whether it ran.
KernelFunction bind_sevens(const KernelNode&) {
  return [](const KernelCall& call) {
    call.parallel_for(call.output(0).count(),
                      [&](int64_t i) { call.output(0).as<float>()[i] = 7; });
  };
}

TEST_CASE("a Paddle model loads, with the ops of given rules in place of the shipped ones") {
  const char* path = "tests/models/paddle/ernie.json";
  CHECK(Model::load(path).count("Tanh") == 1);
  const Rules own = Rules::parse("foreign op paddle.Tanh(x) = Softsign(x)");
  CHECK(Model::load(path, own).count("Softsign") == 1);
}

TEST_CASE("tensors check their type and their size") {
  const Tensor ids({2}, std::vector<int64_t>{3, 4});
  CHECK(ids.dtype() == DType::I64);
  CHECK(ids.values<int64_t>()[1] == 4);
  CHECK(Tensor(DType::BF16, {3}).bytes().size() == 6);
  CHECK(Tensor({2}, std::vector<bool>{false, true}).values<bool>()[1]);
  CHECK(Tensor().bytes().empty());
  CHECK_THROWS_WITH(ids.values<float>(), "this tensor holds i64, not f32");
  CHECK_THROWS_WITH(Tensor({3}, Floats{1, 2}), "f32[3] takes 12 bytes, but 8 were given");
  CHECK_THROWS_AS(Tensor(DType::F32, {-1}), std::runtime_error);
  CHECK_THROWS_AS(Tensor(DType::Undefined, {1}), std::runtime_error);
}

TEST_CASE("loaded tensors can be written to") {
  const auto path = temporary("tensors.safetensors");
  save_tensors(two_rows(), path);
  const Tensor x = load_tensors(path).at("x");
  std::filesystem::remove(path);
  x.values<float>()[0] = 5;
  CHECK(floats_of(x) == Floats{5, 2, -1, 0});
  CHECK(x.shape() == Shape{2, 2});
}

TEST_CASE("a model describes itself") {
  const Model model = Model::load(kModel);
  REQUIRE(model.inputs().size() == 1);
  CHECK(model.inputs()[0].shape == Shape{-1, 2});
  CHECK_FALSE(model.inputs()[0].has_default);
  CHECK(model.outputs().at(0).name == "y");
  CHECK(model.outputs().at(0).type == "f32[batch, 2]");
  CHECK(model.sample_inputs({{"batch", 3}}).at("x").shape() == Shape{3, 2});
  CHECK_THROWS_WITH(Model::load("absent.onnx"), doctest::Contains("absent.onnx"));
}

TEST_CASE("rules give a new model, and leave the old one") {
  const Model model = Model::load(kModel);
  const Rules rules = Rules::shipped() + own_rules() + own_rules();
  const Applied applied = rules.apply(model, {.verify = true});
  CHECK(applied.hits.at("fuse_squared_relu") == 1);
  CHECK(applied.hits.at("attention") == 0);
  CHECK(applied.model.count("rw.Linear") == 1);
  CHECK(model.count("MatMul") == 1);
  CHECK(rules.apply(model, {.skip = {"fuse_sq*"}}).model.count("my.SquaredRelu") == 0);
  CHECK(Rules().apply(model, {.dims = {{"batch", 5}}}).model.inputs()[0].shape == Shape{5, 2});
}

TEST_CASE("wrong rules are errors") {
  const Rules wrong = Rules::parse("rule drop_relu { match Relu(x) rewrite x }");
  CHECK_THROWS_WITH_AS((void)wrong.apply(Model::load(kModel), {.verify = true}),
                       doctest::Contains("drop_relu"), VerificationError);
  CHECK_THROWS_WITH(Rules::parse("rule r { match Reul(x) rewrite x }"), doctest::Contains("Relu"));
  CHECK_THROWS_WITH(wrong + Rules::parse("rule drop_relu { match Abs(x) rewrite x }"),
                    doctest::Contains("already a different rule 'drop_relu'"));
}

TEST_CASE("a saved model carries its ops") {
  const auto path = temporary("fused.json");
  fused_model().save(path);
  Session session{CompiledModel(Model::load(path))};
  std::filesystem::remove(path);
  CHECK(floats_of(session.run(two_rows()).at("y")) == two_rows_result());
}

TEST_CASE("a run overwrites only the outputs that it is given") {
  Session session{CompiledModel(fused_model())};
  Tensors outputs = session.run(two_rows());
  const Tensors zeros{{"x", Tensor(DType::F32, {2, 2})}};
  CHECK(floats_of(session.run(zeros).at("y")) == Floats{0.25, 0, 0.25, 0});
  CHECK(floats_of(outputs.at("y")) == two_rows_result());

  const Tensor kept = outputs.at("y");
  session.run(zeros, outputs);
  CHECK(floats_of(kept) == Floats{0.25, 0, 0.25, 0});

  CHECK_THROWS_WITH(session.run({{"x", Tensor(DType::I64, {2, 2})}}), doctest::Contains("f32"));
  CHECK_THROWS_WITH(session.run({{"x", Tensor()}}), "the input 'x' holds no tensor");
  Tensors both = two_rows();
  both["y"] = both["x"];
  session.run({{"x", both["x"]}}, both);
  CHECK(floats_of(both.at("x")) == Floats{1, 2, -1, 0});
  CHECK(floats_of(both.at("y")) == two_rows_result());
}

TEST_CASE("a kernel runs only for the definition that it was written for") {
  const auto compile = [](const Rules& definition) {
    return CompiledModel(fused_model(), {.kernels = {{"my.SquaredRelu", definition, bind_sevens}}});
  };
  CHECK(floats_of(Session(compile(own_rules())).run(two_rows()).at("y")) == Floats(4, 7));

  const CompiledModel other = compile(Rules::parse("op my.SquaredRelu(x) = Relu(x)"));
  CHECK(other.notices().size() == 1);
  CHECK(floats_of(Session(other).run(two_rows()).at("y")) == two_rows_result());
  CHECK_THROWS_WITH(compile(Rules()), doctest::Contains("no such op in its `defined_in`"));
}

TEST_CASE("a kernel sees its node, and may decline it") {
  int bindings = 0;
  const auto bind = [&](const KernelNode& node) -> KernelFunction {
    ++bindings;
    CHECK(node.input(0).shape[0] < 0);
    CHECK(node.input(0).shape[0] == node.output(0).shape[0]);
    CHECK_FALSE(node.constant(0));
    CHECK_FALSE(node.input(9));
    CHECK(node.constant(1).as<float>()[3] == 3);
    CHECK(node.integer("transposed") == 0);
    CHECK_FALSE(node.text("absent"));
    return nullptr;
  };
  const CompiledModel model(fused_model(), {.kernels = {{.op = "rw.Linear", .bind = bind}}});
  CHECK(bindings == 1);
  CHECK(floats_of(Session(model).run(two_rows()).at("y")) == two_rows_result());
}

TEST_CASE("an error in a kernel's task reaches the caller") {
  const auto bind = [](const KernelNode&) -> KernelFunction {
    return [](const KernelCall& call) {
      call.parallel_for(8, [](int64_t) { throw std::runtime_error("bad data"); });
    };
  };
  Session session{
      CompiledModel(fused_model(), {.threads = 2, .kernels = {{"rw.Linear", {}, bind}}})};
  CHECK_THROWS_WITH(session.run(two_rows()), doctest::Contains("bad data"));
}

TEST_CASE("the backward pass of a fused model") {
  const Differentiated both = Rules().grad(fused_model(), {"x"});
  Tensors inputs = two_rows();
  inputs.emplace("y.grad", Tensor({2, 2}, Floats{1, 0, 0, 1}));
  const Tensors outputs = Session(CompiledModel(both.model)).run(inputs);
  CHECK(floats_of(outputs.at("y")) == two_rows_result());
  CHECK(floats_of(outputs.at("x.grad")) == Floats{5, 2.5, -4, 6});
  CHECK_THROWS_WITH((void)Rules().grad(fused_model(), {"z"}), doctest::Contains("'z'"));
}

TEST_CASE("threads rewrite and run one model in parallel") {
  const Model model = Model::load(kModel);
  std::atomic<int> right = 0;
  const auto work = [&] {
    Session session{CompiledModel((Rules::shipped() + own_rules()).apply(model).model)};
    right += floats_of(session.run(two_rows()).at("y")) == two_rows_result();
  };
  std::thread other(work);
  work();
  other.join();
  CHECK(right == 2);
}

}  // namespace
}  // namespace rwengine
