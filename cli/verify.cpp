// `rwengine verify`: searches for graphs that rules get wrong.

#include <algorithm>

#include "cli/command.h"
#include "cli/terminal.h"
#include "engine/base/error.h"
#include "engine/explain/warnings.h"
#include "runtime/backends/reference/evaluator.h"
#include "verify/gradients/derivative_verifier.h"

namespace rw::cli {
namespace {

class Verify : public Command {
  void declare(Arguments& arguments) override {
    arguments.positionals("RULES", rules_, ".rw files, or folders of them");
    arguments.option("--only", "TEXT", options_.only, "Verify the rules whose name contains this");
    arguments.flag("--strict", is_strict_, "Also fail for a fragile rule that gives no reason");
    arguments.number("--seed", seed_, 0, "Try other instances; one seed gives one result");
    arguments.number("--effort", options_.effort, 1, "Search this many times as long");
  }

  Status run() override {
    const lang::Program program = lang::load_program(rules_);
    for (const lang::Diagnostic& warning : explain::find_warnings(program, reference_evaluator()))
      print_message(lang::render(warning));
    options_.seed = seed_;
    const std::vector<verify::RuleVerdict> verdicts = verify::verify_program(program, options_);
    if (verdicts.empty()) print_message("warning: these files have no rules");
    print_result(summarize(verdicts, is_strict_));
    return std::ranges::all_of(verdicts, [&](auto& verdict) { return verdict.passed(is_strict_); })
               ? Status::Done
               : Status::CheckFailed;
  }

  std::vector<std::string> rules_;
  verify::VerifyOptions options_;
  int seed_ = 0;
  bool is_strict_ = false;
};

const Registered<Verify> kVerify("verify", "Prove rules, or find graphs whose results they change",
                                 "rwengine verify rules/");

}  // namespace
}  // namespace rw::cli
