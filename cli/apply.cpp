// `rwengine apply`: rewrites a model and saves it.

#include <charconv>
#include <cmath>

#include "api/jobs/apply_job.h"
#include "cli/command.h"
#include "cli/dim_option.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "engine/base/error.h"
#include "engine/base/huge_pages.h"
#include "engine/base/text.h"
#include "engine/io/source_files.h"

namespace rw::cli {
namespace {

double parse_tolerance(const std::string& text) {
  double tolerance = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, tolerance).ptr != end || !std::isfinite(tolerance) ||
      tolerance < 0) {
    fail("--tolerance takes a number that is not negative, as in 1e-3; found '{}'",
         printable(text));
  }
  return tolerance;
}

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
                     "Inputs for --verify and --lossy (default: made up, at several sizes)");
    arguments.option(
        "--tolerance", "X", tolerance_,
        "The difference that --verify or --lossy allows, as a share of an output's size");
    arguments.option("--require", "RULE=N", job_.required,
                     "Fail unless the rule fires at least N times");
    arguments.option("--only", "RULES", job_.only,
                     "Use only these rules: names with commas between, * for any text");
    arguments.option("--skip", "RULES", job_.skip,
                     "Leave out these rules; RULE@NAME, only at the nodes or weights of that name");
    arguments.flag("--trace", job_.traces, "Print each rewrite as a diff");
    arguments.option("--report", "FILE", report_, "Write what each rule did, as .json or .html");
    arguments.number("--shuffle", shuffle_, 1,
                     "Visit nodes in the random order of this seed, to expose order bugs");
  }

  Status run() override {
    job_.source = given_.model_path();
    job_.target = given_.target();
    job_.lossy = given_.packs();
    const bool runs = job_.verifies || !job_.lossy.empty();
    if (!inputs_.empty() && !runs) fail("--inputs goes with --verify or --lossy");
    if (!tolerance_.empty() && !runs) fail("--tolerance goes with --verify or --lossy");
    if (!tolerance_.empty()) job_.tolerance = parse_tolerance(tolerance_);
    job_.output = output_;
    if (output_.empty())
      (job_.output = job_.source).replace_extension(".opt" + job_.source.extension().string());
    job_.inputs = inputs_;
    job_.report = report_;
    job_.dims = parse_dims(dims_);
    if (shuffle_ > 0) job_.shuffle_seed = shuffle_;

    prefer_huge_heap();
    const lang::Program program = given_.load_rules();
    SourceFiles sources;
    // Never freed: taking a large graph apart would add a tenth to the run.
    static Model& model = *new Model(sources.load_model_and_add_weights(job_.source, program.ops));
    sources.add_rules(program);
    sources.add(job_.inputs, "the inputs");
    sources.claim_output(job_.output, "the result");
    // Only the result may take the model's place.
    sources.add(job_.source, "the model");
    sources.claim_output(job_.report, "the report");

    const jobs::ApplyOutcome outcome = jobs::run_job(job_, program, model);
    for (const std::string& diff : outcome.trace) print_result(diff);
    print_result(outcome.summary);
    for (const std::string& warning : outcome.warnings) print_message(warning);
    if (outcome.failures.empty()) return Status::Done;
    for (const std::string& failure : outcome.failures) print_message(failure);
    print_message(report_.empty() ? "nothing was written" : "the model was not written");
    return Status::CheckFailed;
  }

  RulesAndModel given_;
  jobs::ApplyJob job_;
  std::vector<std::string> dims_;
  std::string output_, inputs_, report_, tolerance_;
  int shuffle_ = 0;
};

const Registered<Apply> kApply("apply", "Rewrite a model with rules",
                               "rwengine apply rules/ model.json");

}  // namespace
}  // namespace rw::cli
