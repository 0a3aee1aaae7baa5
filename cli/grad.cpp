// `rwengine grad`: adds a model's backward pass to it.

#include <ranges>

#include "api/jobs/grad_job.h"
#include "cli/command.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/model_file.h"

namespace rw::cli {
namespace {

class Grad : public Command {
  void declare(Arguments& arguments) override {
    given_.declare(arguments);
    arguments.option("--wrt", "NAMES", wrt_,
                     "The inputs and constants that get a gradient: names with commas between, * "
                     "for any text (required)");
    arguments.option("-o,--output", "OUT", output_,
                     "The result, .json or .onnx (default: NAME.grad.EXT beside MODEL)");
    arguments.flag("--weights-as-inputs", job_.weights_as_inputs,
                   "Turn the named constants into inputs, so that a run can give new values");
    arguments.flag("--no-fuse", keeps_nodes_, "Differentiate the nodes as they are");
  }

  Status run() override {
    for (const std::string& list : wrt_) {
      for (const auto name : std::views::split(list, ',')) {
        if (!name.empty()) job_.wrt.emplace_back(name.begin(), name.end());
      }
    }
    if (job_.wrt.empty()) fail("say which inputs or constants get a gradient, as in --wrt a,b");
    job_.fuses = !keeps_nodes_;
    std::filesystem::path output = output_.empty() ? given_.model_path() : output_;
    if (output_.empty()) output.replace_extension(".grad" + output.extension().string());
    check_model_destination(output);

    SourceFiles sources;
    Model model = given_.load(sources);
    sources.claim_output(output, "the result");
    const jobs::GradOutcome outcome = jobs::run_job(job_, given_.load_rules(), model);
    save_model(model, output);
    print_result(fmt::format("{} in {}\nwrote {}\n", counted(std::ssize(outcome.wrt), "gradient"),
                             counted(static_cast<int64_t>(model.graph.node_count()), "node"),
                             printable(output.string())));
    for (const std::string& warning : outcome.warnings) print_message(warning);
    return Status::Done;
  }

  OpsAndModel given_;
  jobs::GradJob job_;
  std::vector<std::string> wrt_;
  std::string output_;
  bool keeps_nodes_ = false;
};

const Registered<Grad> kGrad("grad", "Add the backward pass to a model",
                             "rwengine grad model.onnx --wrt x,weight -o backward.onnx");

}  // namespace
}  // namespace rw::cli
