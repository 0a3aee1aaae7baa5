#include "engine/base/text.h"
#include "engine/lang/load/definitions.h"
#include "engine/lang/load/program.h"
#include "tests/engine/io/scratch.h"
#include "verify/rules/rule_test.h"

namespace rw {
namespace {

using doctest::Contains;
using testing::Text;

Text load_error(const std::string& text) {
  return {testing::error_of([&] { lang::load_program_text({"a.rw", text}); })};
}

std::string times(int count, const std::string& text) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

std::shared_ptr<const Body> body_in(const std::string& text) {
  return lang::load_program_text({"a.rw", text}).ops.find("my.Op")->body;
}

Text test_failures(const std::string& text) {
  const lang::Program program = lang::load_program_text({"a.rw", text});
  return {join(verify::run_test(verify::find_tests(program).at(0), program.ops), "\n")};
}

TEST_CASE("deep and long text is refused before it can use up the stack") {
  const auto guard = [](const std::string& condition) {
    return load_error("rule r { match Relu(x) where " + condition + " rewrite x }");
  };
  constexpr int kMany = 5000;
  CHECK(guard(times(kMany, "(")) == Contains("nests more than 200 deep"));
  CHECK(guard(times(kMany, "[")) == Contains("nests more than 200 deep"));
  CHECK(guard(times(kMany, "not ") + "x") == Contains("nests more than 200 deep"));
  CHECK(guard("x" + times(kMany, ".op")) == Contains("nests more than 200 deep"));
  CHECK(guard(times(kMany, "if x then x else ") + "x") == Contains("nests more than 200 deep"));
  CHECK(guard(times(kMany, "1 + ") + "1") == Contains("more than 200 operators"));
  CHECK(guard(times(40, "0 < (") + "x" + times(40, ") < 1")) == Contains("too long for a chain"));
  CHECK(guard(times(kMany, "true where ") + "true") == Contains("more than 200 lines"));
  CHECK(guard(times(150, "(") + "true" + times(150, ")")) == Contains("no error"));
}

TEST_CASE("a huge list is refused before it is parsed") {
  CHECK(load_error("fn big() = [" + times(300'000, "1,") + "]") ==
        Contains("a.rw:1:500007: error: a rule file has at most 500000 tokens"));
}

TEST_CASE("a run reports at most twenty errors") {
  const Text report = load_error(times(100, "rule {\n"));
  CHECK(report == Contains("a.rw:19:6"));
  CHECK(report == Contains("stopped: too many errors"));
  CHECK(report.text.find("a.rw:22:") == std::string::npos);
}

TEST_CASE("a definition's fingerprint follows its meaning, not its layout") {
  const uint64_t plain =
      body_in("fn f(a) = Neg(a)\nop my.Op(x, k = 1.0) = Mul(f(x), k)")->fingerprint;
  CHECK(plain == body_in("op my.Op(x,k=1.00) // text\n = Mul(g(x),k) fn g(b)=Neg(b)")->fingerprint);
  CHECK(plain != body_in("fn f(a) = Abs(a)\nop my.Op(x, k = 1.0) = Mul(f(x), k)")->fingerprint);
  CHECK(plain != body_in("fn f(a) = Neg(a)\nop my.Op(x, k = 2.0) = Mul(f(x), k)")->fingerprint);
}

TEST_CASE("a saved definition holds all that it uses, and loads to the same meaning") {
  for (const char* text : {
           "fn f(a) = Neg(a)\nop my.In(x) = f(x)\nop my.Op(x) = my.In(f(x))",
           "pattern p(a) = Neg(a) | Abs(a)\nfuse my.Op(x) = Relu(p(x))",
           "attr my.cap on Add (y) = Min(y, cap)\nop my.Op(x) = Add(x, x, my.cap = 1.0)",
           "fn plus(a) = Neg(a)\nop my.Op(x, w) = plus(rw.Linear(x, w))",
           "op my.Op(x) { output Sin(x) let c = Cos(x) output c }",
           "fuse my.Op(x) { match Neg(Abs(x)) test \"t\" { input x: f32[1] output x } }",
       }) {
    CAPTURE(std::string(text));
    const std::shared_ptr<const Body> body = body_in(text);
    OpSet ops = lang::shipped_ops();
    lang::define_ops(ops, body->source, "saved");
    CHECK(ops.find("my.Op")->body->fingerprint == body->fingerprint);
    CHECK(ops.find("my.Op")->body->source == body->source);
  }
}

TEST_CASE("two files may repeat a definition, but not change it") {
  const testing::Scratch scratch;
  const auto load_both = [&](const std::string& first, const std::string& second) {
    const std::vector<std::string> paths{scratch.write("a.rw", first),
                                         scratch.write("b.rw", second)};
    return Text{testing::error_of([&] { lang::load_program(paths); })};
  };
  const std::string op = "op my.Op(x) = Neg(x)", rule = "rule r { match Neg(Neg(x)) rewrite x }";
  CHECK(load_both(op + rule, "\n" + rule + op) == Contains("no error"));
  CHECK(load_both("fn f(x) = 1", "fn f(x) = 2") == Contains("no error"));
  for (const char* place : {"a.rw:1:", "b.rw:2:"}) {
    CHECK(load_both(op, "\nop my.Op(x) = Abs(x)") == Contains(place));
    CHECK(load_both(rule, "\nrule r { match Abs(Abs(x)) rewrite Abs(x) }") == Contains(place));
  }
  CHECK(load_both("import \"b.rw\"", "import \"a.rw\"") == Contains("the imports go in a circle"));
}

TEST_CASE("a test fails on what it expects, and on the results") {
  const auto with = [](const std::string& replacement, const std::string& lines) {
    return test_failures("rule r { match Neg(x) rewrite " + replacement +
                         " test \"t\" { input x: f32[n, 8] " + lines + " } }");
  };
  CHECK(with("Sub(0, x)", "output Neg(x) expect unchanged") == Contains("'r' fired"));
  CHECK(with("Sub(0, x)", "output Neg(x) expect Mul(x, -1)") ==
        Contains("expected Mul, found Sub"));
  CHECK(with("Sub(0, x)", "output Neg(x) expect count(Sub) == 2") == Contains("does not hold"));
  CHECK(with("Abs(x)", "output Neg(x)") == Contains("changes the result"));
  CHECK(with("x", "output Neg(Sqrt(x))") == Contains("changes the result"));
  CHECK(with("x", "output MatMul(x, [1, 2])") == Contains("the test cannot run"));
}

}  // namespace
}  // namespace rw
