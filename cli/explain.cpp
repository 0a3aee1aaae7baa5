// `rwengine explain`: why a rule did not fire.

#include "engine/explain/explain.h"

#include "cli/command.h"
#include "cli/dim_option.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "engine/io/model_file.h"
#include "engine/passes/fix_dims.h"
#include "engine/rewrite/apply/target.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::cli {
namespace {

class Explain : public Command {
  void declare(Arguments& arguments) override {
    arguments.positional("RULE", rule_, "The name of a rule");
    given_.declare(arguments);
    arguments.option("--dim", "NAME=SIZE", dims_, "Fix an input dim");
    arguments.number("--causes", causes_, 1, "How many causes to show, nearest first. Default: 3");
  }

  Status run() override {
    const std::string input = given_.model_path();
    const lang::Program program = lang::with_shipped_packs(
        lang::with_shipped_target(given_.load_rules(), given_.target()), given_.packs());
    const explain::Rules rules =
        rewrite::rules_for_target(program, given_.target(), given_.packs());
    const lang::Definition& rule = explain::find_rule(rules, rule_);
    Model model = load_model(input);
    rewrite::add_ops_for_target(model, program, given_.target());
    passes::fix_dims(model, parse_dims(dims_));
    print_result(explain::explain_rule(rule, program, given_.target(), rules, model,
                                       reference_evaluator(), causes_));
    return Status::Done;
  }

  std::string rule_;
  RulesAndModel given_;
  std::vector<std::string> dims_;
  int causes_ = 3;
};

const Registered<Explain> kExplain("explain", "Show why a rule does not fire on a model",
                                   "rwengine explain attention rules/ model.json");

}  // namespace
}  // namespace rw::cli
