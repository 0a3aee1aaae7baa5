// `rwengine find`: lists where a pattern matches a model.

#include "engine/explain/sites/find.h"

#include "cli/command.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::cli {
namespace {

class Find : public Command {
  void declare(Arguments& arguments) override {
    arguments.positional("PATTERN", pattern_, "As after 'match' in a rule; 'where' may follow");
    given_.declare(arguments);
  }

  Status run() override {
    SourceFiles sources;
    Model model = given_.load(sources);
    const lang::Program program = lang::load_program(given_.rule_paths(), lang::Tests::Skip);
    print_result(
        explain::find_sites(pattern_, program, std::move(model), reference_evaluator()).text);
    return Status::Done;
  }

  std::string pattern_;
  OpsAndModel given_;
};

const Registered<Find> kFind("find", "List the sites where a pattern matches a model",
                             "rwengine find 'Softmax(Add(x, mask), ...)' model.onnx");

}  // namespace
}  // namespace rw::cli
