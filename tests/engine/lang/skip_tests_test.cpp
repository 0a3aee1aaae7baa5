#include "engine/lang/syntax/skip_tests.h"

#include <doctest/doctest.h>

#include "engine/lang/load/program.h"
#include "engine/lang/load/saved_definition.h"

namespace rw::lang {
namespace {

TEST_CASE("only whole test blocks are skipped, and the rest keeps its place") {
  CHECK(without_tests("a test \"}\" { // }\n x \"é\" } b") == "a \n         b");
  for (const char* kept : {"// test \"a\" {}", "\"test \\\"a\\\" {}\"", "latest \"a\" {}",
                           "match Neg(test)", "test \"open\" { rule r { }", "test \"", "test \"\\"})
    CHECK(without_tests(kept) == kept);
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
