// An op that gains operands beside the files, graphs and kernels that knew it without them.

#include "engine/base/text.h"
#include "engine/lang/load/definitions.h"
#include "engine/lang/load/program.h"
#include "tests/engine/io/scratch.h"
#include "verify/rules/rule_test.h"

namespace rw {
namespace {

const std::string kCaller = "\nop my.Twice(x) = my.Scale(my.Scale(x))\n";
const std::string kOldScale = "op my.Scale(x, by = 2.0) = Mul(x, by)";

lang::Program loaded(const std::string& text) { return lang::load_program_text({"a.rw", text}); }

const Body& body_of(const OpSet& ops, const char* name) { return *ops.find(name)->body; }

std::string grown_scale(const std::string& additions = "shift, negated") {
  return fmt::format(R"(op my.Scale(x, shift?, by = 2.0, negated = 0) replaces "{}" adding {} {{
                          let y = Mul(x, if negated == 1 then -by else by)
                          output if shift == none then y else Add(y, shift) }})",
                     body_of(loaded(kOldScale).ops, "my.Scale").version, additions);
}

TEST_CASE("an older definition yields to the one that replaces it, whichever is loaded first") {
  const lang::Program older = loaded(kOldScale + kCaller), newer = loaded(grown_scale() + kCaller);
  CHECK(body_of(older.ops, "my.Twice").version == body_of(newer.ops, "my.Twice").version);
  for (const lang::Program& both : {lang::combine(older, newer), lang::combine(newer, older)})
    CHECK(both.ops.find("my.Scale")->inputs.size() == 2);
}

TEST_CASE("a graph saved under the older definition has the fingerprints that kernels know") {
  const OpSet newer = loaded(grown_scale() + kCaller).ops;
  OpSet ops = newer;
  lang::define_ops(ops, body_of(loaded(kOldScale + kCaller).ops, "my.Twice").source, "saved");
  for (const char* name : {"my.Scale", "my.Twice"})
    CHECK(body_of(ops, name).fingerprint == body_of(newer, name).fingerprint);

  lang::define_ops(ops, "op my.Scale(x, by = 2.0) = Div(x, by)" + kCaller, "saved");
  CHECK(body_of(ops, "my.Twice").fingerprint != body_of(newer, "my.Twice").fingerprint);
}

TEST_CASE("a pattern matches a node that uses an addition only if it names that") {
  const lang::Program program = loaded(grown_scale() + R"(
    rule unaware {
      match my.Scale(xs..., ...)
      where xs[0].rank == 1
      rewrite Neg(Neg(Mul(xs[0], 2)))
      test "as before" { input x: f32[n] output my.Scale(x, negated = 0) expect Neg(_) }
      test "an input" { input x: f32[n] output my.Scale(x, x) expect unchanged }
      test "an attribute" { input x: f32[n] output my.Scale(x, negated = 1) expect unchanged }
    }
    rule aware {
      match my.Scale(x, shift, negated = 1)
      rewrite Sub(shift, Mul(x, 2))
      test "both" { input x: f32[n] output my.Scale(x, x, negated = 1) expect Sub(x, _) }
    })");
  for (const verify::RuleTest& test : verify::find_tests(program))
    CHECK_MESSAGE(join(verify::run_test(test, program.ops), "\n") == "", test.name);
}

TEST_CASE("a changed definition is told what to write, and what it may gain") {
  const auto error_in = [](const std::string& text) {
    return testing::Text{testing::error_of([&] { loaded(text); })};
  };
  const std::string version = body_of(lang::shipped_ops(), "rw.Swish").version;
  CHECK(error_in("op rw.Swish(x) = x") == doctest::Contains(("replaces \"" + version).c_str()));
  CHECK(error_in(grown_scale("x")) == doctest::Contains("an optional input at the end"));
}

TEST_CASE("a rule of the user's takes the place of a shipped rule of its name") {
  const lang::Program own = loaded("rule fold_bias { match Neg(Neg(x)) rewrite x }"),
                      shipped = lang::load_shipped_program(lang::Tests::Skip);
  for (const lang::Program& both : {lang::combine(own, shipped), lang::combine(shipped, own)}) {
    CHECK(both.rules.size() == shipped.rules.size());
    CHECK(std::ranges::count(both.rules, own.rules[0]) == 1);
    CHECK(both.overriding == own.rules);
  }
}

}  // namespace
}  // namespace rw
