#include "engine/explain/explain.h"

#include <doctest/doctest.h>

#include "engine/explain/near_misses.h"
#include "engine/explain/report.h"
#include "engine/explain/sites/nearest.h"
#include "engine/explain/warnings.h"
#include "engine/lang/syntax/format.h"
#include "engine/rewrite/apply/target.h"
#include "engine/rewrite/apply/test_case.h"
#include "runtime/backends/reference/evaluator.h"
#include "verify/model/model_check.h"
#include "verify/rules/rule_test.h"

namespace rw {
namespace {

/// Rules, and a model given as a test block after them.
struct Scene {
  explicit Scene(const std::string& text, std::string target_name = "")
      : target(std::move(target_name)),
        program(lang::load_program_text({"r.rw", text})),
        model(rewrite::TestCase(*verify::find_tests(program).back().test, program.ops,
                                reference_evaluator())
                  .model()
                  .clone()) {}

  rewrite::RewriteStats rewrite(rewrite::RewriteObserver* observer = nullptr) {
    return rewrite(model, observer);
  }
  rewrite::RewriteStats rewrite(Model& subject, rewrite::RewriteObserver* observer) const {
    return rewrite::rewrite_for_target(subject, program, target, program.rules,
                                       reference_evaluator(), {.observer = observer});
  }
  std::string blame(verify::ModelCheck& check, const rewrite::RewriteStats& stats) const {
    return check.blame(
        [&](Model& copy, rewrite::RewriteObserver& observer) { return rewrite(copy, &observer); },
        stats.hits());
  }
  std::vector<std::string> near_misses() {
    explain::NearMissWatch watch(model, reference_evaluator(), nullptr);
    return watch.warnings(rewrite(&watch));
  }
  std::string explain(const std::string& rule) const {
    return explain::explain_rule(explain::find_rule(program.rules, rule), program, target,
                                 rewrite::rules_for_target(program, target), model,
                                 reference_evaluator(), 5)
        .text;
  }

  std::string target;
  lang::Program program;
  Model model;
};

bool says(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return true;
  MESSAGE(text);
  return false;
}

std::vector<std::string> warnings_of(const std::string& text) {
  const lang::Program program = lang::load_program_text({"r.rw", text});
  std::vector<std::string> texts;
  for (const lang::Diagnostic& warning : explain::find_warnings(program, reference_evaluator()))
    texts.push_back(render(warning));
  return texts;
}

const std::string kGate = R"(fuse my.Gate(x) { match Mul(x, Sigmoid(x)) where x.rank == 1 }
)";

}  // namespace

TEST_CASE("explain groups misses by cause, and names nodes, lines and values") {
  const Scene scene(
      kGate + R"(test "" { input a: f32[2] input b: f32[2, 2] input c: f32[3] input d: f32[2, 3]
    let s = Sigmoid(c) let wide = Mul(b, Sigmoid(b))
    output Mul(a, Sigmoid(a)), wide, Mul(d, Sigmoid(d)), Mul(c, s), s })");
  const std::string text = scene.explain("my.Gate");
  CHECK(says(text, "'my.Gate' fired 1 time"));
  CHECK(says(text, "2 sites missed on a guard, after 2 nodes had matched: Mul 'wide'"));
  CHECK(says(text, "r.rw:1:50: note: this is false"));
  CHECK(says(text, "the result of Sigmoid 's' is also an output"));
}

TEST_CASE("explain names the rule that took the nodes first") {
  const Scene scene(kGate + R"(op my.Logistic(x) = Sigmoid(x)
    rule early priority 1 { match Sigmoid(x) rewrite my.Logistic(x) }
    test "" { input a: f32[2] let y = Mul(a, Sigmoid(a)) output y })");
  const std::string text = scene.explain("my.Gate");
  CHECK(says(text, "1 site taken by another rule: Mul 'y'"));
  CHECK(says(text, "'early' rewrote these nodes first: its turn (priority 1) comes before"));
}

TEST_CASE("explain finds a site that only a later rule makes") {
  const Scene scene(R"(op my.Logistic(x) = Sigmoid(x)
    rule early priority 1 { match Neg(my.Logistic(x)) where x.rank == 2 rewrite Neg(x) }
    rule late { match Sigmoid(x) rewrite my.Logistic(x) }
    test "" { input a: f32[2] let y = Neg(Sigmoid(a)) output y })");
  CHECK(says(scene.explain("early"), "1 site missed on a guard, after 2 nodes had matched"));
  const explain::Explanation at = explain::explain_node(
      "y", nullptr, scene.program.rules, scene.model.clone(), reference_evaluator(), 5);
  CHECK(says(at.text, "'early' missed on a guard"));
}

TEST_CASE("a fusion that takes most sites warns of the one it missed") {
  const auto warnings_with = [](const std::string& outputs) {
    Scene scene(kGate + R"(fn gate(x) = Mul(x, Sigmoid(x))
      test "" { input a: f32[2] input b: f32[2, 2] output gate(gate(gate(a))))" +
                outputs + "}");
    return scene.near_misses();
  };
  CHECK(warnings_with(", Mul(b, b)").empty());
  CHECK(warnings_with(", gate(gate(b))").empty());
  CHECK(says(warnings_with(", gate(b)").at(0), "'my.Gate' took 3 sites and narrowly missed 1"));
}

TEST_CASE("a missed site is reported although a later rule takes it apart") {
  Scene scene(R"(fuse my.Wave(x) = Neg(Sin(Exp(Mul(x, 2))))
    rule later priority -1 { match Neg(Sin(x)) rewrite Sin(Neg(x)) }
    fn wave(x, factor) = Neg(Sin(Exp(Mul(x, factor))))
    test "" { input a: f32[2] let odd = wave(wave(wave(wave(a, 2), 2), 2), 3) output odd })");
  CHECK(says(scene.near_misses().at(0), "'my.Wave' took 3 sites and narrowly missed 1: Neg 'odd'"));
}

TEST_CASE("explain places a node that a rule made by a named reader") {
  const Scene scene(R"(rule swap priority 1 { match Neg(Sin(x)) rewrite Sin(Neg(x)) }
    rule twice { match Neg(Neg(x)) rewrite x }
    test "" { input a: f32[2] let y = Neg(Sin(a)) output y })");
  CHECK(says(scene.explain("twice"), "Neg before Sin 'y'"));
}

TEST_CASE("blame and explain see what a target's rules do to a body") {
  Scene scene(R"(phase lower target npu
    rule wrong { match MatMul(x, w) where x.op == none rewrite MatMul(Neg(x), w) }
    test "" { input a: f32[2, 4] const w: f32[4, 4] output rw.Linear(a, w) })",
              "npu");
  CHECK(says(scene.explain("wrong"), "'wrong' fired 1 time"));
  verify::ModelCheck check(scene.model.clone(), std::nullopt);
  CHECK(says(scene.blame(check, scene.rewrite()), "rewrite 1 of 1, by 'wrong'"));
}

TEST_CASE("traces and reports say what each rewrite did, and keep names as text") {
  Scene scene(kGate +
              R"(test "" { input a: f32[2] let s = Sigmoid(a) let y = Mul(a, s) output y })");
  scene.model.graph.inputs()[0]->name = "<script>\x1b";
  const explain::OpCounts before = explain::count_ops(scene.model.graph);
  explain::History history(scene.model.ops);
  const rewrite::RewriteStats stats = scene.rewrite(&history);
  const std::string diff = explain::to_diff(history.entries().at(0), 1);
  CHECK(says(diff, "#1 my.Gate (r.rw:1:6)\n- s = Sigmoid("));
  CHECK(says(diff, "\n+ y = my.Gate("));
  CHECK(diff.find('\x1b') == std::string::npos);
  const explain::Report report{"<b>.json", before, scene.model.graph, stats, history};
  CHECK(says(explain::report_json(report),
             R"("op": "my.Gate", "rule": "my.Gate", "rewrite": 1, "from": ["s", "y"])"));
  const std::string html = explain::report_html(report);
  CHECK(says(html, "&lt;script&gt;"));
  CHECK(html.find("<script") == std::string::npos);
  CHECK(html.find("<b>") == std::string::npos);
}

TEST_CASE("a model check names the first guilty rewrite") {
  Scene scene(R"(rule fine { match Neg(Neg(x)) rewrite x }
    rule wrong priority -1 { match Abs(x) rewrite x }
    test "" { input a: f32[batch, 16] let harmless = Abs(Exp(Neg(Neg(a)))) let guilty = Abs(Sin(a))
              output Add(harmless, guilty) })");
  verify::ModelCheck check(scene.model.clone(), std::nullopt);
  CHECK_FALSE(check.find_fault(scene.model.clone()).has_value());
  const rewrite::RewriteStats stats = scene.rewrite();
  REQUIRE(check.find_fault(scene.model.clone()).has_value());
  const std::string blame = scene.blame(check, stats);
  CHECK(says(blame, "r.rw:2:43: failed: rewrite"));
  CHECK(says(blame, "by 'wrong'"));
  CHECK(says(blame, "the original's nodes: guilty"));
}

TEST_CASE("rules are chosen and required by name") {
  Scene scene(
      R"(rule drop_a { match Neg(Neg(x)) rewrite x } rule drop_b { match Not(Not(x)) rewrite x }
    test "" { input a: f32[2] output Exp(Neg(Neg(a))) })");
  const explain::Rules& rules = scene.program.rules;
  CHECK(explain::select_rules(rules, {"drop_*"}, {"drop_a"}) == explain::Rules{rules[1]});
  CHECK(explain::select_rules(rules, {"drop_b,drop_a"}, {}) == rules);
  CHECK_THROWS_AS(explain::select_rules(rules, {}, {"drop_c"}), Error);
  CHECK_THROWS_AS(explain::parse_requirements(rules, {"drop_a=x"}), Error);
  const rewrite::RewriteStats stats = scene.rewrite();
  CHECK(
      explain::unmet_requirements(explain::parse_requirements(rules, {"drop_a", "drop_b=0"}), stats)
          .empty());
  CHECK(
      explain::unmet_requirements(explain::parse_requirements(rules, {"drop_a=2", "drop_b"}), stats)
          .size() == 2);
}

TEST_CASE("unused names and shadowed rules get warnings") {
  CHECK(says(warnings_of("rule r { match Add(x, y) rewrite x }").at(0), "'y' is never used"));
  CHECK(warnings_of("rule r { match Add(x: [N], _y) rewrite x }").empty());
  const std::string general = "{ match Add(a, b) rewrite Sum(a, b) }\n",
                    special = "{ match Add(x: f32, 1) rewrite Sub(x, -1) }\n";
  CHECK(says(warnings_of("rule g " + general + "rule s " + special).at(0), "'s' is shadowed: 'g'"));
  CHECK(warnings_of("rule s " + special + "rule g " + general).empty());
  CHECK(warnings_of("rule g " + general + "rule s priority 1 " + special).empty());
  const std::string larger = "rule l { match Exp(Add(x, x)) rewrite Exp(Mul(x, 2)) }";
  CHECK(warnings_of("rule g " + general + larger).empty());
  CHECK(warnings_of("rule g priority 1 " + general + larger).size() == 1);
  CHECK(warnings_of("rule g { match Add(a, b) where a.rank == 2 rewrite Sum(a, b) } rule s " +
                    special)
            .empty());
}

TEST_CASE("fmt breaks a long line where it is loosest, and then leaves it") {
  const std::string name(44, 'a'), head = "rule r {\n  match   Relu(" + name + ")\n";
  const std::string wrapped = lang::format_source(
      {"r.rw", fmt::format("{0}  rewrite Add(Mul({1}, 2), Mul({1}, 3))\n}}\n", head, name)});
  CHECK(wrapped ==
        fmt::format("{0}  rewrite Add(Mul({1}, 2),\n{2:14}Mul({1}, 3))\n}}\n", head, name, ""));
  CHECK(lang::format_source({"r.rw", wrapped}) == wrapped);
}

TEST_CASE("fmt lays out tokens, and keeps comments and line breaks") {
  const std::string tidy = R"(phase simplify

/// Why.
rule r priority -1 {
  match   (Add | Sub)(x: f32[..., N], const b?, _..., ...)  // note
  // Between.
  where   x.shape[..-1] == [N - 1, -2] and not (N in [1])
          or N > 2
  rewrite x

  test "t" {
    input  x: f32[2]
    output x
  }
}
)";
  const std::string untidy =
      "\n  phase  simplify\r\n\n\n\n/// Why.  \nrule r priority - 1{\n\n"
      "match(Add|Sub) (x :f32 [... ,N],const b ?,_ ...,...)  // note\n// Between.\n"
      "where x . shape[ .. - 1]==[N-1,- 2]and not(N in[1])\n      or N>2\n   rewrite    x\n\n"
      "test \"t\"{\ninput x:f32[2]\noutput x\n}\n\n}";
  CHECK(lang::format_source({"r.rw", untidy}) == tidy);
  CHECK(lang::format_source({"r.rw", tidy}) == tidy);
  CHECK_THROWS_AS(lang::format_source({"r.rw", "rule r { match ( }"}), Error);
}

}  // namespace rw
