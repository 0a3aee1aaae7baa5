// Each graph in tests/traps tempts an optimiser into an error, which its "doc" explains.

#include <set>

#include "tests/engine/io/scratch.h"
#include "tests/models/shipped.h"
#include "verify/model/sample_inputs.h"

namespace rw::testing {
namespace {

constexpr size_t kMostTrapBytes = 64 << 10;

/// Overrides the inputs that have defaults too.
NamedTensors all_inputs(const Model& trap, const verify::SampleOptions& options) {
  Model without_defaults = trap.clone();
  for (Value* input : without_defaults.graph.inputs()) input->tensor = {};
  return verify::sample_inputs(without_defaults, options);
}

TEST_CASE("the shipped rules survive every trap") {
  const std::set<std::filesystem::path> traps(std::filesystem::directory_iterator("tests/traps"),
                                              {});
  REQUIRE(!traps.empty());
  for (const std::filesystem::path& path : traps) {
    const Model trap = load_model(path);
    for (const std::optional<uint64_t> seed : {std::optional<uint64_t>(), {1}}) {
      const Model rewritten = with_shipped_rules(trap, seed);
      INFO(path.string(), " became\n", list_nodes(rewritten));
      check_results_kept(trap, rewritten, all_inputs(trap, {.batch = 3, .length = 5}));
      check_results_kept(trap, rewritten, all_inputs(trap, {.seed = 1, .batch = 1, .length = 1}));
      CHECK(Scratch().saved(rewritten, "out.onnx").size() <= kMostTrapBytes);
    }
  }
}

}  // namespace
}  // namespace rw::testing
