// Each file in tests/conformance is one of ONNX's node tests. Its inputs have defaults, and the
// second half of its outputs is what the first half should be.

#include <set>

#include "runtime/session.h"
#include "tests/engine/io/scratch.h"
#include "tests/models/shipped.h"
#include "verify/compare.h"

namespace rw::testing {
namespace {

TEST_CASE("ONNX's node tests give their results, also rewritten and exported") {
  std::set<std::filesystem::path> cases(std::filesystem::directory_iterator("tests/conformance"),
                                        {});
  std::erase_if(cases,
                [](const std::filesystem::path& path) { return path.extension() != ".onnx"; });
  REQUIRE(!cases.empty());
  const Scratch scratch;
  for (const std::filesystem::path& path : cases) {
    const auto check = [&](Model model) {
      INFO(path.string(), "\n", list_nodes(model));
      const NamedTensors all = Session(CompiledModel(std::move(model))).run({});
      const auto half = all.begin() + std::ssize(all) / 2;
      CHECK(verify::find_difference({half, all.end()}, {all.begin(), half}, 1e-4).value_or("") ==
            "");
    };
    check(load_model(path));
    scratch.saved(with_shipped_rules(load_model(path)), "out.onnx");
    check(load_model(scratch / "out.onnx"));
  }
}

}  // namespace
}  // namespace rw::testing
