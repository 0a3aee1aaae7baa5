#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "engine/base/error.h"
#include "engine/io/files/weight_files.h"
#include "engine/ops/sparsity.h"
#include "tests/engine/io/scratch.h"

using namespace rw;
using namespace rw::testing;
using doctest::Contains;

namespace {

constexpr int64_t kWeightCount = 300000;

/// The wait status of a process that runs `work`.
int status_of_child(absl::FunctionRef<int()> work) {
  const pid_t child = fork();
  if (child == 0) _exit(work());
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

/// Gives the model further weights, which are computed after the first have been written.
void add_late_weights(Model& model, const std::function<void()>& meanwhile) {
  const Tensor late = Tensor::deferred(DType::F32, {kWeightCount}, [meanwhile] {
    meanwhile();
    return Tensor::zeros(DType::F32, {kWeightCount});
  });
  model.graph.add_output(model.graph.add_constant(late, "late"));
}

float first_weight(const std::filesystem::path& path) {
  return load_model(path).graph.constants()[0]->tensor.data<float>()[0];
}

}  // namespace

TEST_CASE("a kill, an interrupt, a full disk or an error leaves the earlier file, also the input") {
  for (const std::string name : {"model.json", "model.onnx"}) {
    CAPTURE(name);
    const Scratch scratch;
    const std::string before = scratch.saved(model_with_weights(kWeightCount, 1), name);
    const std::vector<std::string> files = scratch.names();

    for (const int signal : {SIGKILL, SIGINT}) {
      Model model = load_model(scratch / name);
      add_late_weights(model, [signal] { std::raise(signal); });
      const int status = status_of_child([&] {
        std::signal(SIGINT, SIG_DFL);
        save_model(model, scratch / name);
        return 0;
      });
      CHECK(WTERMSIG(status) == signal);
    }
    CHECK(status_of_child([&] {
            // A limit on the size of files fails a write just as a full disk does.
            const rlimit limit{kWeightCount, kWeightCount};
            std::signal(SIGXFSZ, SIG_IGN);
            setrlimit(RLIMIT_FSIZE, &limit);
            const auto save = [&] {
              save_model(model_with_weights(kWeightCount, 2), scratch / name);
            };
            return error_of(save).starts_with("cannot write ") ? 0 : 1;
          }) == 0);
    Model failing = load_model(scratch / name);
    add_late_weights(failing, [] { fail("overflow"); });
    CHECK(Text{error_of([&] { save_model(failing, scratch / name); })} == Contains("overflow"));

    CHECK(scratch.names() == files);
    CHECK((scratch.read(name) == before));
    CHECK(first_weight(scratch / name) == 1);
  }
}

TEST_CASE("a model can be saved over the file that it maps, and gives the same bytes") {
  for (const std::string name : {"model.json", "model.onnx"}) {
    const Scratch scratch;
    scratch.saved(model_with_weights(kWeightCount, 5), name);
    permissions(scratch / name, std::filesystem::perms::owner_all);
    const Model model = load_model(scratch / name);
    const std::string first = scratch.saved(model, name);
    CHECK((scratch.saved(model, name) == first));
    CHECK(first_weight(scratch / name) == 5);
    CHECK(status(scratch / name).permissions() == std::filesystem::perms::owner_all);
  }
}

TEST_CASE("misaligned weights are searched and written from where they lie") {
  const std::vector<float> numbers{0, 1, 0, 2, 0, 3, 4, 5};
  const std::string bytes(reinterpret_cast<const char*>(numbers.data()),
                          numbers.size() * sizeof(float));
  const Tensor tensor = io::MappedFile::in_memory("x" + bytes).tensor_at(1, DType::F32, {8, 1});
  REQUIRE(tensor.misaligned_bytes().size() == bytes.size());
  CHECK(!is_sparse(tensor, 2, 4));
  CHECK(is_sparse(tensor.reshaped({4, 2}), 4, 4));
  std::string written;
  Progress progress("writing");
  io::stream_tensor(tensor, progress, [&](std::string_view part) { written += part; });
  CHECK(written == bytes);
  CHECK(tensor.is_deferred());
}

TEST_CASE("old weights go with their graph, unless a copy of it still needs them") {
  const Scratch scratch;
  scratch.write("model.0123456789abcdef.safetensors", "not named by the graph");
  scratch.saved(model_with_weights(100, 1), "model.json");
  scratch.saved(model_with_weights(100, 2), "model.json");
  CHECK(scratch.names().size() == 3);

  scratch.write("backup.json", scratch.read("model.json"));
  scratch.saved(model_with_weights(100, 3), "model.json");
  CHECK(scratch.names().size() == 5);
  CHECK(first_weight(scratch / "backup.json") == 2);
  CHECK(first_weight(scratch / "model.json") == 3);
}

TEST_CASE("a destination that cannot be written is refused before any work") {
  const Scratch scratch;
  create_directory(scratch / "folder.json");
  const auto refusal = [&](const char* name) {
    return Text{error_of([&] { check_model_destination(scratch / name); })};
  };
  CHECK(refusal("model.txt") == Contains("ends in .json or .onnx"));
  CHECK(refusal("absent/model.json") == Contains("there is no folder"));
  CHECK(refusal("folder.json") == Contains("it is a folder"));
  CHECK(refusal("MODEL.ONNX") == Contains("no error"));
}
