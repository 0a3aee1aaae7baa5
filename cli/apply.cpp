#include "cli/command.h"
#include "cli/dim_option.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "engine/base/error.h"
#include "engine/io/model_file.h"
#include "runtime/apply_job.h"

namespace rw::cli {
namespace {

class Apply : public Command {
  void declare(Arguments& arguments) override {
    given_.declare(arguments);
    arguments.option("-o,--output", "OUT", output_,
                     "The result, .json or .onnx (default: NAME.opt.EXT beside MODEL)");
    arguments.option("--dim", "NAME=SIZE", dims_,
                     "Fix an input dim, which may let more rules fire");
    arguments.flag("--verify", job_.verifies,
                   "Compare results with the original's, and name the rewrite that changes them");
    arguments.option("--inputs", "FILE", inputs_,
                     "Inputs for --verify (default: made up, at several sizes)");
    arguments.option("--require", "RULE=N", job_.required,
                     "Fail unless the rule fires at least N times");
    arguments.option("--only", "RULES", job_.only,
                     "Use only these rules: names with commas between, * for any text");
    arguments.option("--skip", "RULES", job_.skip, "Leave out these rules");
    arguments.flag("--trace", job_.traces, "Print each rewrite as a diff");
    arguments.option("--report", "FILE", report_, "Write what each rule did, as .json or .html");
    arguments.number("--shuffle", shuffle_, 1,
                     "Visit nodes in the random order of this seed, to expose order bugs");
  }

  Status run() override {
    job_.source = given_.model_path();
    job_.target = given_.target();
    if (!inputs_.empty() && !job_.verifies) fail("--inputs goes with --verify");
    job_.output = output_;
    if (output_.empty())
      (job_.output = job_.source).replace_extension(".opt" + job_.source.extension().string());
    job_.inputs = inputs_;
    job_.report = report_;
    job_.dims = parse_dims(dims_);
    if (shuffle_ > 0) job_.shuffle_seed = shuffle_;

    const lang::Program program = given_.load_rules();
    // Never freed: taking a large graph apart would add a tenth to the run.
    static Model& model = *new Model(load_model(job_.source));
    const ApplyOutcome outcome = run_job(job_, program, model);
    print_result(outcome.summary);
    for (const std::string& warning : outcome.warnings) print_message(warning);
    if (outcome.failures.empty()) return Status::Done;
    for (const std::string& failure : outcome.failures) print_message(failure);
    print_message("nothing was written");
    return Status::CheckFailed;
  }

  RulesAndModel given_;
  ApplyJob job_;
  std::vector<std::string> dims_;
  std::string output_, inputs_, report_;
  int shuffle_ = 0;
};

const Registered<Apply> kApply("apply", "Rewrite a model with rules",
                               "rwengine apply rules/ model.json");

}  // namespace
}  // namespace rw::cli
