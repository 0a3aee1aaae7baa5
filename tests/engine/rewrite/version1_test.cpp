// The files in version1/ are never written again: each release must take them as they are.
// The results were computed with NumPy, in f64.

#include "engine/io/tensor_file.h"
#include "runtime/session.h"
#include "runtime/verify/compare.h"
#include "tests/engine/rewrite/rewritten.h"

namespace rw::testing {
namespace {

TEST_CASE("a saved version 1 graph with fused ops opens and runs") {
  const std::filesystem::path folder = "tests/engine/rewrite/version1";
  const Model model = load_model(folder / "graph.json");
  CHECK(ops_of(model.graph) ==
        "rw.Linear Split Transpose Reshape Transpose rw.Attention rw.AddLayerNorm rw.Linear "
        "my.Cube Mul");
  const Scratch scratch;
  const Model exported = scratch.load(scratch.saved(model, "out.onnx"), "in.onnx");
  for (const Model* form : {&model, &exported}) {
    for (const Device device : {Device::Reference, Device::Cpu}) {
      Session session(CompiledModel(form->clone(), {.device = device}));
      const NamedTensors found = session.run(load_tensors(folder / "inputs.json"));
      CHECK(find_difference(load_tensors(folder / "results.json"), found).value_or("") == "");
    }
  }
}

}  // namespace
}  // namespace rw::testing
