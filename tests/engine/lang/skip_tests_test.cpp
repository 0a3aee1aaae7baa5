#include <doctest/doctest.h>

#include "engine/lang/load/fingerprint.h"
#include "engine/lang/load/program.h"

namespace rw::lang {
namespace {

TEST_CASE("only whole test blocks are skipped, whatever they hold") {
  const auto errors_in = [](const std::string& text) {
    Diagnostics diagnostics;
    parse({"r.rw", text}, diagnostics, Tests::Skip);
    return diagnostics.count();
  };
  CHECK(errors_in("test \"}\" { // }\n x x \"é\" } fn f(test) = test") == 0);
  for (const char* text :
       {"latest \"a\" {}", "test \"open\" { rule r { }", "test \"", "test \"a\" {"})
    CHECK(errors_in(text) > 0);
}

TEST_CASE("errors are data, and outlive their file") {
  try {
    load_program_text({"r.rw", "fn f(x) = Reul(x)\nfn g(x) { let x = 1 output x }"});
    FAIL("no error");
  } catch (const DiagnosticError& error) {
    REQUIRE(error.diagnostics().size() == 2);
    CHECK(error.diagnostics()[0].span.text() == "Reul");
    CHECK(error.diagnostics()[0].suggestion == "Relu");
    CHECK(error.diagnostics()[1].related.at(0).span.location() == "r.rw:2:6");
  }
}

TEST_CASE("rules are the same without their tests") {
  const Program whole = load_program({"rules"}), bare = load_program({"rules"}, Tests::Skip);
  REQUIRE(bare.rules.size() == whole.rules.size());
  for (size_t i = 0; i < bare.rules.size(); ++i) {
    CHECK(bare.rules[i]->tests.empty());
    CHECK(bare.rules[i]->name_span.location() == whole.rules[i]->name_span.location());
    CHECK(fingerprint_of(*bare.rules[i], bare.ops) == fingerprint_of(*whole.rules[i], whole.ops));
  }
}

}  // namespace
}  // namespace rw::lang
