#include "cli/command.h"
#include "cli/dim_option.h"
#include "engine/base/text.h"
#include "engine/io/model_file.h"
#include "engine/rewrite/job.h"
#include "runtime/reference/evaluator.h"

namespace rw::cli {
namespace {

class Apply : public Command {
  void declare(Arguments& arguments) override {
    arguments.positionals("RULES... MODEL", paths_,
                          ".rw files or folders of them, then a .json or .onnx model");
    arguments.option("-o,--output", "OUT", output_,
                     "The result, .json or .onnx (default: NAME.opt.EXT beside MODEL)");
    arguments.option("--target", "NAME", target_, "Also use the rule files headed 'target NAME'");
    arguments.option("--dim", "NAME=SIZE", dims_,
                     "Fix an input dim, which may let more rules fire");
    arguments.number("--shuffle", shuffle_, 1,
                     "Visit nodes in the random order of this seed, to expose order bugs");
  }

  Status run() override {
    const std::filesystem::path input = paths_.back();
    paths_.pop_back();
    if (paths_.empty())
      fail("expected rules and then a model, as in 'rwengine apply rules/ model.json'");
    const std::filesystem::path output =
        output_.empty()
            ? std::filesystem::path(input).replace_extension(".opt" + input.extension().string())
            : std::filesystem::path(output_);

    const lang::Program program = lang::load_program(paths_);
    const std::vector<const lang::Definition*> rules = rules_for_target(program, target_);
    // Never freed: taking a large graph apart would add a tenth to the run.
    static Model& model = *new Model(load_model(input));
    check_model_destination(output);
    model.ops.merge(program.ops);
    fix_dims(model, parse_dims(dims_));

    RewriteOptions options;
    if (shuffle_ > 0) options.shuffle_seed = shuffle_;
    const RewriteStats stats = rewrite_model(model, rules, reference_evaluator(), options);
    save_model(model, output);
    fmt::print("{}wrote {}\n", summarize(stats), printable(output.string()));
    return Status::Done;
  }

  std::vector<std::string> paths_, dims_;
  std::string output_, target_;
  int shuffle_ = 0;
};

const Registered<Apply> kApply("apply", "Rewrite a model with rules",
                               "rwengine apply rules/ model.json");

}  // namespace
}  // namespace rw::cli
