// `rwengine run`: runs, times and profiles a model.

#include "api/jobs/given_inputs.h"
#include "api/jobs/run_options.h"
#include "api/jobs/run_report.h"
#include "cli/command.h"
#include "cli/dim_option.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "engine/base/error.h"
#include "engine/io/files/atomic_file.h"
#include "engine/io/files/paths.h"
#include "engine/io/source_files.h"
#include "engine/io/tensor_file.h"
#include "verify/model/sample_inputs.h"

namespace rw::cli {
namespace {

class Run : public Command {
 public:
  void declare(Arguments& arguments) override {
    given_.declare(arguments);
    arguments.option("--inputs", "FILE", inputs_,
                     "Named tensors: .npz, .safetensors or .json (default: seeded, made up)");
    arguments.option("--dim", "NAME=SIZE", dims_, "The size of a dim of the made-up inputs");
    arguments.option("-o,--output", "FILE", output_,
                     "Write the outputs: .npz, .safetensors or .json");
    arguments.choice("--device", options_.device, {"cpu", "cuda", "reference"},
                     "Default: cpu. reference uses only plain kernels and op bodies");
    arguments.number("--threads", options_.threads, 1,
                     "Default: all CPUs that the process may use");
    arguments.number("--repeat", repeat_, 1, "Run the loaded model N times");
    arguments.choice("--precision", options_.precision, {"f32", "bf16", "tf32"},
                     "Of f32 matrix products: bf16 is for the CPU, tf32 for CUDA. Default: f32");
    arguments.choice("--matmul", options_.matmul, {"packed", "openblas"},
                     "The kernels for constant weights. Default: packed");
    arguments.flag("--profile", prints_profile_, "Print time, GFLOP/s and kernel by op");
    arguments.option("--chrome-trace", "FILE", trace_,
                     "Write each kernel call, for chrome://tracing");
  }

  Status run() override {
    if (!output_.empty()) check_tensor_destination(output_);
    if (!trace_.empty()) io::check_writable(trace_);
    SourceFiles sources;
    sources.add(inputs_, "the inputs");
    Model model = given_.load(sources);
    sources.claim_output(output_, "the outputs");
    sources.claim_output(trace_, "the trace");
    const NamedTensors inputs = read_inputs(model);
    const CompiledModel compiled(std::move(model), jobs::compile_options(options_));
    for (const std::string& notice : compiled.notices()) print_message("notice: " + notice);

    Session session(compiled);
    Profile profile;
    const bool profiles = prints_profile_ || !trace_.empty();
    const jobs::TimedRuns runs =
        jobs::time_runs(session, inputs, repeat_, profiles ? &profile : nullptr);
    if (!output_.empty()) save_tensors(runs.outputs, output_);
    if (!trace_.empty()) io::write_file(trace_, chrome_trace(profile));
    print_plain(jobs::summarize(runs.outputs) + jobs::summarize_times(runs.seconds) + "\n");
    if (prints_profile_) print_plain("\n" + profile_table(profile));
    return Status::Done;
  }

 private:
  NamedTensors read_inputs(const Model& model) const {
    if (inputs_.empty()) return verify::sample_inputs(model, {.dims = parse_dims(dims_)});
    if (!dims_.empty()) fail("--dim sizes made-up inputs, so it cannot go with --inputs");
    return jobs::load_inputs(inputs_, model.graph);
  }

  OpsAndModel given_;
  std::string inputs_, output_, trace_;
  jobs::RunOptions options_;
  std::vector<std::string> dims_;
  int repeat_ = 1;
  bool prints_profile_ = false;
};

const Registered<Run> kRun("run", "Run a model, and time it",
                           "rwengine run model.opt.json --inputs inputs.npz -o outputs.npz");

}  // namespace
}  // namespace rw::cli
