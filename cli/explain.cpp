#include "engine/explain/explain.h"

#include "cli/command.h"
#include "cli/dim_option.h"
#include "engine/io/model_file.h"
#include "engine/rewrite/job.h"
#include "runtime/reference/evaluator.h"

namespace rw::cli {
namespace {

class Explain : public Command {
  void declare(Arguments& arguments) override {
    arguments.positional("RULE", rule_, "The name of a rule");
    arguments.positionals("RULES... MODEL", paths_,
                          ".rw files or folders of them, then a .json or .onnx model");
    arguments.option("--target", "NAME", target_, "Also use the rule files headed 'target NAME'");
    arguments.option("--dim", "NAME=SIZE", dims_, "Fix an input dim");
    arguments.number("--causes", causes_, 1, "How many causes to show, nearest first. Default: 3");
  }

  Status run() override {
    const std::string input = paths_.back();
    paths_.pop_back();
    if (paths_.empty())
      fail(
          "expected a rule's name, rules and a model, as in 'rwengine explain attention rules/ "
          "model.json'");
    const lang::Program program = lang::load_program(paths_);
    const Rules rules = rules_for_target(program, target_);
    const lang::Definition& rule = find_rule(rules, rule_);
    Model model = load_model(input);
    model.ops.merge(program.ops);
    fix_dims(model, parse_dims(dims_));
    fmt::print("{}", explain_rule(rule, rules, model, reference_evaluator(), causes_));
    return Status::Done;
  }

  std::string rule_, target_;
  std::vector<std::string> paths_, dims_;
  int causes_ = 3;
};

const Registered<Explain> kExplain("explain", "Show why a rule does not fire on a model",
                                   "rwengine explain attention rules/ model.json");

}  // namespace
}  // namespace rw::cli
