// Paddle models. Those in tests/models/paddle come from tests/peers/paddle_export.py, with the
// results of Paddle's predictor.

#include <cmath>
#include <regex>
#include <set>

#include "engine/base/random.h"
#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/explain/report.h"
#include "engine/io/files/mapped_file.h"
#include "engine/io/tensor_file.h"
#include "engine/lang/load/definitions.h"
#include "engine/lang/load/program.h"
#include "engine/ops/input_dims.h"
#include "runtime/session.h"
#include "tests/engine/io/scratch.h"
#include "tests/models/shipped.h"
#include "tests/property/seeds.h"

namespace rw::testing {
namespace {

using doctest::Contains;

std::filesystem::path paddle_file(const std::string& name) { return "tests/models/paddle/" + name; }

std::string paddle_bytes(const std::string& name) {
  return std::string(io::MappedFile(paddle_file(name)).bytes());
}

void check_as_predicted(const Model& model, const std::string& name) {
  Session session(CompiledModel(model.clone(), {.threads = 1}));
  NamedTensors found;
  session.run(load_tensors(paddle_file(name + ".inputs0.npz")), found);
  const NamedTensors predicted = load_tensors(paddle_file(name + ".outputs0.npz"));
  REQUIRE(found.size() == predicted.size());
  for (const NamedTensor& expected : predicted) {
    INFO(name, ": ", expected.name);
    const auto result = std::ranges::find(found, expected.name, &NamedTensor::name);
    REQUIRE(result != found.end());
    REQUIRE(to_string(type_of(result->tensor)) == to_string(type_of(expected.tensor)));
    int64_t wrong = 0;
    for (int64_t i = 0; i < expected.tensor.count(); ++i) {
      const double a = result->tensor.number(i), b = expected.tensor.number(i);
      wrong += !(a == b || std::abs(a - b) <= 1e-4 * (1 + std::abs(b)));
    }
    CHECK(wrong == 0);
  }
}

/// A copy of one model, which a test may damage.
struct PaddleCopy {
  explicit PaddleCopy(const std::string& name)
      : program(paddle_bytes(name + ".json")), parameters(paddle_bytes(name + ".pdiparams")) {}

  void replace(const std::string& from, const std::string& to) {
    const size_t place = program.find(from);
    REQUIRE(place != std::string::npos);
    program.replace(place, from.size(), to);
  }

  Model load(const std::string& rules = "") const {
    scratch.write("m.pdiparams", parameters);
    return load_model(scratch.write("m.json", program),
                      lang::load_program_text({"my.rw", rules}).ops);
  }

  Text refusal(const std::string& rules = "") const {
    return {error_of([&] { load(rules); })};
  }

  Scratch scratch;
  std::string program, parameters;
};

TEST_CASE("Paddle models give the predictor's results, as read, fused and exported") {
  const std::set<std::filesystem::path> files(std::filesystem::directory_iterator(paddle_file("")),
                                              {});
  REQUIRE(!files.empty());
  for (const std::filesystem::path& path : files) {
    if (path.extension() != ".json") continue;
    const Scratch scratch;
    const Model model = load_model(path);
    check_as_predicted(model, path.stem());
    check_as_predicted(with_shipped_rules(model), path.stem());
    save_model(model, scratch / "out.onnx");
    check_as_predicted(load_model(scratch / "out.onnx"), path.stem());
    CHECK(list_nodes(model).find("paddle.") == std::string::npos);
  }
}

TEST_CASE("the shipped rules fuse Paddle models") {
  const auto fused = [](const std::string& name) {
    return explain::count_ops(with_shipped_rules(load_model(paddle_file(name + ".json"))).graph);
  };
  auto ernie = fused("ernie"), llama = fused("llama_table");
  CHECK(ernie["rw.Attention"] == 2);
  CHECK(ernie["rw.EmbedLayerNorm"] == 1);
  CHECK(ernie["rw.AddLayerNorm"] == 4);
  CHECK(llama["rw.Attention"] == 2);
  for (const char* op : {"MatMul", "Softmax", "Neg", "Tile", "ReduceMean", "Sigmoid"})
    CHECK_MESSAGE(ernie[op] + llama[op] == 0, op);
}

TEST_CASE("dynamic dims of Paddle inputs share a name where the model brings them together") {
  const auto types = [](const std::string& name) {
    return join(load_model(paddle_file(name + ".json")).graph.inputs(), " ",
                [](const Value* input) { return to_string(declared_type(*input)); });
  };
  CHECK(types("ernie") == "i64[batch, x0_1] i64[batch, x0_1]");
  CHECK(types("op_attention") ==
        "f32[batch, x0_1, 2, 8] f32[batch, x1_1, 2, 8] f32[batch, 1, x0_1, x1_1]");
}

TEST_CASE("Paddle parameters are mapped where they are aligned") {
  std::set<bool> copied;
  const Model model = load_model(paddle_file("ernie.json"));
  for (const Value* constant : model.graph.constants()) {
    if (constant->name.empty()) continue;
    const Tensor& tensor = constant->tensor;
    copied.insert(tensor.is_deferred());
    if (tensor.is_deferred())
      CHECK(reinterpret_cast<uintptr_t>(tensor.misaligned_bytes().data()) % sizeof(float) != 0);
  }
  CHECK(copied == std::set{false, true});
}

TEST_CASE("unknown Paddle ops are all named at once, and a user's bodies fill in") {
  PaddleCopy copy("ernie");
  copy.replace("1.tanh", "1.squash");
  copy.replace("1.gelu", "1.soft_gate_");
  copy.replace(R"("N":"exclusive")", R"("N":"inclusive")");
  const Text refusal = copy.refusal();
  CHECK(refusal == Contains("2 unknown Paddle ops: soft_gate_, squash"));
  CHECK(refusal == Contains("foreign op paddle.SoftGate(x0, approximate = none) = ..."));
  CHECK(refusal == Contains("this use of Paddle's cumsum is not covered"));
  CHECK(refusal == Contains("has no attribute 'inclusive'"));

  const std::string others = R"(
    foreign op paddle.SoftGate(x, approximate = 0) = Gelu(x)
    foreign op paddle.Cumsum(x, axis, flatten = 0, inclusive = 0, reverse = 0) = CumSum(x, axis.value[0])
  )";
  check_as_predicted(copy.load(others + "foreign op paddle.Squash(x) = Tanh(x)"), "ernie");
  CHECK(copy.refusal(others + "foreign op paddle.Squash(x) = Shape(x)") ==
        Contains("its body gives i64[2], but the file says f32["));
  const Model typed = copy.load(others + "foreign op paddle.Squash(x) = opaque(f32, x.shape)");
  CHECK(explain::count_ops(typed.graph)["paddle.Squash"] == 1);
}

TEST_CASE("a Paddle model that was saved in training mode is refused") {
  PaddleCopy copy("op_vectors");
  copy.replace(R"(true},"N":"is_test")", R"(false},"N":"is_test")");
  copy.replace(R"(true},"N":"use_global_stats")", R"(false},"N":"use_global_stats")");
  CHECK(copy.refusal() == Contains("call eval() on the model"));
}

TEST_CASE("each wrong Paddle file gets an error that says what to do") {
  PaddleCopy copy("op_vectors");
  SUBCASE("no parameters") {
    CHECK(Text{copy.scratch.refusal(copy.program)} == Contains("'in.pdiparams' is missing; put"));
  }
  SUBCASE("short parameters") {
    for (const size_t size : {copy.parameters.size() - 1, size_t{10}, size_t{0}}) {
      copy.parameters.resize(size);
      CHECK(copy.refusal() == Contains("m.pdiparams: it is too short"));
    }
  }
  SUBCASE("another model's parameters") {
    copy.parameters = paddle_bytes("ernie.pdiparams");
    CHECK(copy.refusal() == Contains("is f32[6] there, but f32[50, 32] here; use the .json and"));
  }
  SUBCASE("more parameters") {
    copy.parameters += copy.parameters;
    CHECK(copy.refusal() == Contains("bytes are left after its 8 parameters"));
  }
  SUBCASE("a checkpoint") {
    copy.parameters = "\x80\x04" + copy.parameters;
    CHECK(copy.refusal() == Contains("it is a pickle"));
  }
  SUBCASE("a newer format") {
    copy.replace(R"("version":4)", R"("version":5)");
    CHECK(copy.refusal() == Contains("format version 5, and this release reads versions up to 4"));
  }
  SUBCASE("the old format, under any name") {
    using namespace std::string_view_literals;
    const auto block = "\n\x9a\x01\x08\0\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"sv;
    for (const char* name : {"m.pdmodel", "__model__", "m.onnx"})
      CHECK(Text{copy.scratch.refusal(block, name)} == Contains("old .pdmodel format; export"));
  }
  SUBCASE("the parameters in place of the program") {
    CHECK(Text{copy.scratch.refusal(copy.parameters, "m.pdiparams")} == Contains("give the .json"));
  }
}

TEST_CASE("a Paddle program as an editor saves it is the same model") {
  PaddleCopy copy("op_vectors");
  copy.program = "\xef\xbb\xbf" + std::regex_replace(copy.program, std::regex(","), ",\r\n  ");
  check_as_predicted(copy.load(), "op_vectors");
}

TEST_CASE("Paddle's bodies are parsed only for a Paddle model, or if the user has changed them") {
  CHECK(!lang::shipped_ops().find("paddle.Relu"));
  CHECK(!lang::load_shipped_folder("foreign").ops.find("paddle.Relu"));
  CHECK(lang::load_program({"rules/foreign/paddle"}).ops.find("paddle.Relu"));

  const Scratch scratch;
  copy("rules", scratch / "rules", std::filesystem::copy_options::recursive);
  const std::string folder = scratch / "rules/foreign";
  CHECK(!lang::load_program({folder}).ops.find("paddle.Relu"));
  const std::string file = "rules/foreign/paddle/elementwise.rw";
  scratch.write(file, std::regex_replace(read_text_file(file), std::regex("= Tanh"), "= Softsign"));
  const Model model = load_model(paddle_file("ernie.json"), lang::load_program({folder}).ops);
  CHECK(explain::count_ops(model.graph)["Softsign"] == 1);
}

/// What is read must also be saved and read again; anything but an Error escapes.
bool is_read_or_refused(const PaddleCopy& copy) {
  const auto model = refusing_bad_input([&] { return load_model(copy.scratch / "m.json"); });
  if (model) CHECK_NOTHROW(copy.scratch.load(copy.scratch.saved(*model)));
  return static_cast<bool>(model);
}

TEST_CASE("a Paddle program with changed numbers, names and ops is read or refused") {
  const std::array<std::string, 8> numbers{"0", "1",  "-1", "2",
                                           "7", "-9", "64", "9223372036854775807"};
  const std::regex word(R"(-?\d+(?=[,\]}])|"[012]\.\w+"|"\w+"(?=\})|true|false)");
  std::set<bool> outcomes;
  for (const char* name : {"op_vectors", "op_channels_last", "op_lstm", "op_loop", "op_branches"}) {
    PaddleCopy copy("op_vectors");
    const std::string text = paddle_bytes(std::string(name) + ".json");
    if (exists(paddle_file(std::string(name) + ".pdiparams")))
      copy.scratch.write("m.pdiparams", paddle_bytes(std::string(name) + ".pdiparams"));
    const std::vector<std::smatch> words(std::sregex_iterator(text.begin(), text.end(), word), {});
    for (const uint64_t seed : seeds(40)) {
      Random random(seed);
      const std::smatch& site = words[random.below(words.size())];
      const std::string other = site.str()[0] == '"' || seed % 8 == 0
                                    ? words[random.below(words.size())].str()
                                    : numbers[random.below(numbers.size())];
      INFO(name, ", seed ", seed);
      copy.scratch.write("m.json",
                         std::string(text).replace(site.position(), site.length(), other));
      outcomes.insert(is_read_or_refused(copy));
    }
  }
  CHECK(outcomes == std::set{false, true});
}

TEST_CASE("damaged Paddle parameters are read or refused, and short ones always refused") {
  const PaddleCopy copy("op_vectors");
  copy.scratch.write("m.json", copy.program);
  std::set<bool> outcomes;
  for (const uint64_t seed : seeds(80)) {
    Random random(seed);
    std::string bytes = copy.parameters;
    const size_t place = random.below(bytes.size());
    INFO("seed ", seed);
    copy.scratch.write("m.pdiparams", bytes.substr(0, place));
    CHECK(!is_read_or_refused(copy));
    bytes[place] = static_cast<char>(random.below(256));
    copy.scratch.write("m.pdiparams", bytes);
    outcomes.insert(is_read_or_refused(copy));
  }
  CHECK(outcomes == std::set{false, true});
}

}  // namespace
}  // namespace rw::testing
