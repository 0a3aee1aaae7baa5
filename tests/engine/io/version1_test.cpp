#include <cmath>

#include "engine/io/tensor_file.h"
#include "runtime/session.h"
#include "tests/engine/io/scratch.h"

using namespace rw;
using namespace rw::testing;

// The first release saved these files, and they are never saved again. ONNX Runtime 1.24 gave the
// expected result.
TEST_CASE("a version 1 graph with fused ops opens and runs, as JSON and as exported ONNX") {
  const std::filesystem::path folder = "tests/engine/io/files/version1";
  const Tensor expected = load_tensors(folder / "outputs.json").at(0).tensor;
  for (const char* name : {"model.json", "model.onnx"}) {
    CAPTURE(name);
    const Model model = load_model(folder / name);
    CHECK(Text{list_nodes(model)} == doctest::Contains("rw.Attention("));
    for (const Device device : {Device::Reference, Device::Cpu}) {
      Session session(CompiledModel(model.clone(), {.device = device, .threads = 1}));
      const Tensor result = session.run(load_tensors(folder / "inputs.json")).at(0).tensor;
      REQUIRE(result.sizes() == expected.sizes());
      for (int64_t i = 0; i < result.count(); ++i) {
        CHECK(std::abs(result.number(i) - expected.number(i)) < 1e-4);
      }
    }
  }
}
