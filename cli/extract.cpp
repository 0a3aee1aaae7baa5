// `rwengine extract`: prints a part of a model as a rule.

#include "engine/explain/sites/extract.h"

#include "cli/command.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::cli {
namespace {

class Extract : public Command {
  void declare(Arguments& arguments) override {
    given_.declare(arguments);
    arguments.option("--at", "NODE", at_, "The last node, by its name or its result's");
    arguments.number("--depth", depth_, 0, "How far above it to take nodes. Default: 3");
    arguments.option("--below", "NODE", leaves_,
                     "Leave this node out, so that its result is an operand");
  }

  Status run() override {
    if (at_.empty()) fail("say where with --at NODE; 'rwengine find' lists nodes");
    SourceFiles sources;
    print_plain(
        explain::extract_rule(given_.load(sources), at_, depth_, leaves_, reference_evaluator()));
    return Status::Done;
  }

  OpsAndModel given_;
  std::string at_;
  std::vector<std::string> leaves_;
  int depth_ = 3;
};

const Registered<Extract> kExtract("extract", "Print the nodes above one as a rule with a test",
                                   "rwengine extract model.onnx --at /layer.0/Softmax > mine.rw");

}  // namespace
}  // namespace rw::cli
