// A file dropped into cases/ or errors/ becomes a test.

#include <fstream>

#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/lang/load/fingerprint.h"
#include "engine/lang/load/program.h"
#include "tests/engine/io/scratch.h"
#include "verify/rules/rule_test.h"

namespace rw {
namespace {

TEST_CASE("the tests in each file of cases/ pass") {
  for (const std::filesystem::path& path : lang::find_rule_files({"tests/engine/lang/cases"})) {
    const lang::Program program = lang::load_program({path.string()});
    for (const verify::RuleTest& test : verify::find_tests(program)) {
      INFO(path.string(), ": ", test.name);
      CHECK(join(verify::run_test(test, program.ops), "\n") == "");
    }
  }
}

TEST_CASE("a shipped file means the same restored as parsed") {
  const auto fingerprints = [](lang::Tests tests) {
    const lang::Program program = lang::load_program({"rules", "rules/foreign/paddle"}, tests);
    std::vector<std::string> lines;
    for (const auto& module : program.modules) {
      for (const lang::Definition& one : module->definitions) {
        if (one.kind == lang::Definition::Kind::Test) continue;
        lines.push_back(fmt::format("{} {} {} {} {} {} {}", one.name_span.location(),
                                    one.rank.priority, one.rank.step, one.target, one.pack,
                                    one.fragility.has_value(),
                                    lang::fingerprint_of(one, program.ops)));
      }
    }
    return lines;
  };
  CHECK(fingerprints(lang::Tests::Skip) == fingerprints(lang::Tests::Keep));
}

TEST_CASE("each file of errors/ is refused with the text in its .txt file") {
  const std::string folder = "tests/engine/lang/errors/";
  for (std::filesystem::path path : lang::find_rule_files({folder})) {
    std::string found = testing::error_of([&] { lang::load_program({path.string()}); }) + "\n";
    for (size_t place = 0; (place = found.find(folder, place)) != std::string::npos;)
      found.erase(place, folder.size());
    path.replace_extension(".txt");
    if (std::getenv("RWENGINE_PIN_ERRORS")) std::ofstream(path) << found;
    INFO(path.string(), " (RWENGINE_PIN_ERRORS=1 writes what is found)");
    CHECK(found == read_text_file(path));
    CHECK(found.find(": error: ") != std::string::npos);
  }
}

}  // namespace
}  // namespace rw
