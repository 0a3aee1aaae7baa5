// `rwengine test`: runs the tests in rule files.

#include "cli/command.h"
#include "cli/terminal.h"
#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/explain/warnings.h"
#include "runtime/backends/reference/evaluator.h"
#include "verify/rules/rule_test.h"

namespace rw::cli {
namespace {

class Test : public Command {
  void declare(Arguments& arguments) override {
    arguments.positionals("RULES", rules_, ".rw files, or folders of them");
    arguments.option("--only", "TEXT", only_, "Run the tests whose rule or title contains this");
    arguments.flag("-v,--verbose", verbose_, "Also list the tests that pass");
  }

  Status run() override {
    const lang::Program program = lang::load_program(rules_);
    for (const lang::Diagnostic& warning : explain::find_warnings(program, reference_evaluator()))
      print_message(lang::render(warning));
    int passed = 0, failed = 0;
    for (const verify::RuleTest& test : verify::find_tests(program)) {
      if (test.name.find(only_) == std::string::npos) continue;
      const std::vector<std::string> reports = verify::run_test(test, program.ops);
      ++(reports.empty() ? passed : failed);
      if (verbose_ || !reports.empty())
        print_result((reports.empty() ? "ok   " : "FAIL ") + printable(test.name) + "\n");
      for (const std::string& report : reports) print_result(report + "\n");
    }
    if (passed + failed == 0 && !only_.empty())
      fail("no test's name contains '{}'", printable(only_));
    if (passed + failed == 0) print_message("warning: these files have no tests");
    print_plain(fmt::format("{} passed, {} failed\n", passed, failed));
    return failed > 0 ? Status::CheckFailed : Status::Done;
  }

  std::vector<std::string> rules_;
  std::string only_;
  bool verbose_ = false;
};

const Registered<Test> kTest("test", "Run the test blocks in rule files", "rwengine test rules/");

}  // namespace
}  // namespace rw::cli
