// `rwengine show`: lists or draws a graph.

#include <fmt/format.h>

#include "cli/command.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "engine/base/text.h"
#include "engine/io/dot.h"
#include "engine/io/listing.h"
#include "engine/io/source_files.h"
#include "engine/ops/dim_survey.h"

namespace rw::cli {
namespace {

class Show : public Command {
 public:
  void declare(Arguments& arguments) override {
    given_.declare(arguments);
    arguments.flag("--summary", summary_, "Leave out the list of nodes");
    arguments.option("-o,--output", "FILE", drawing_,
                     "Draw the graph instead: .svg, .png or .pdf through Graphviz, or .dot");
  }

  Status run() override {
    SourceFiles sources;
    Model model = given_.load(sources);
    sources.claim_output(drawing_, "the drawing");
    infer_as_suggested(model);
    if (drawing_.empty()) {
      print_plain(summarize_model(model));
      if (!summary_) print_plain("\n" + list_nodes(model));
    } else {
      save_drawing(model.graph, drawing_);
      print_plain(fmt::format("wrote {}\n", printable(drawing_)));
    }
    return Status::Done;
  }

 private:
  OpsAndModel given_;
  std::string drawing_;
  bool summary_ = false;
};

const Registered<Show> kShow("show", "List a model's inputs, outputs and nodes, or draw it",
                             "rwengine show model.onnx -o model.svg");

}  // namespace
}  // namespace rw::cli
