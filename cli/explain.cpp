// `rwengine explain`: why a rule did not fire.

#include "api/jobs/explain_job.h"
#include "cli/command.h"
#include "cli/dim_option.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "engine/io/model_file.h"

namespace rw::cli {
namespace {

class Explain : public Command {
  void declare(Arguments& arguments) override {
    given_.declare(arguments,
                   "RULE [RULES...] MODEL: the name of a rule, which --at makes optional, then");
    arguments.option("--at", "NODE", at_,
                     "Say which rules came nearest at this node, by its name or its result's");
    arguments.option("--dim", "NAME=SIZE", dims_, "Fix an input dim");
    arguments.number("--causes", causes_, 1, "How many causes to show, nearest first. Default: 3");
  }

  Status run() override {
    const std::string rule = given_.take_rule_name(!at_.empty());
    const std::string input = given_.model_path();
    const lang::Program program = given_.load_rules();
    const jobs::ExplainJob job{
        rule, given_.target(), given_.packs(), parse_dims(dims_), static_cast<size_t>(causes_),
        at_};
    print_result(jobs::run_job(job, program, load_model(input, program.ops)).text);
    return Status::Done;
  }

  std::string at_;
  RulesAndModel given_;
  std::vector<std::string> dims_;
  int causes_ = 3;
};

const Registered<Explain> kExplain("explain", "Show why a rule does not fire on a model",
                                   "rwengine explain attention rules/ model.json");

}  // namespace
}  // namespace rw::cli
