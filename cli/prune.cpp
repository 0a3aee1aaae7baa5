// `rwengine prune`: makes weights 2:4 sparse.

#include "engine/passes/prune.h"

#include <fmt/format.h>

#include "cli/command.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/model_file.h"
#include "engine/io/source_files.h"

namespace rw::cli {
namespace {

class Prune : public Command {
 public:
  void declare(Arguments& arguments) override {
    given_.declare(arguments);
    arguments.option("-o,--output", "OUT", out_, "Where to write the pruned model (required)");
  }

  Status run() override {
    if (out_.empty()) fail("pruning loses accuracy, so say where the result goes with -o OUT");
    check_model_destination(out_);
    SourceFiles sources;
    Model model = given_.load(sources);
    sources.claim_output(out_, "the pruned model");
    const std::vector<passes::PruneOutcome> outcomes = passes::prune_model(model);
    save_model(model, out_);

    int64_t pruned = 0;
    for (const auto& [name, type, reason] : outcomes) {
      pruned += reason.empty();
      print_plain(fmt::format("{}  {}: {}{}\n", reason.empty() ? "pruned" : "left  ",
                              printable(name), to_string(type),
                              reason.empty() ? "" : " (" + reason + ")"));
    }
    print_plain(fmt::format("pruned {} of {} to 2:4; wrote {}\n", pruned,
                            counted(std::ssize(outcomes), "weight tensor"), printable(out_)));
    return Status::Done;
  }

 private:
  OpsAndModel given_;
  std::string out_;
};

const Registered<Prune> kPrune(
    "prune", "Keep the two largest of every four weights, for sparse layers; loses accuracy",
    "rwengine prune model.onnx -o pruned.onnx");

}  // namespace
}  // namespace rw::cli
