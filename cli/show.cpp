// `rwengine show`: lists or draws a graph.

#include <fmt/format.h>

#include "cli/command.h"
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
    arguments.positional("MODEL", model_, "The model, .onnx or .json");
    arguments.flag("--summary", summary_, "Leave out the list of nodes");
    arguments.option("-o,--output", "FILE", drawing_,
                     "Draw the graph instead: .svg, .png or .pdf through Graphviz, or .dot");
  }

  Status run() override {
    SourceFiles sources;
    sources.add(model_, "the model");
    Model model = sources.load_model_and_add_weights(model_);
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
  std::string model_, drawing_;
  bool summary_ = false;
};

const Registered<Show> kShow("show", "List a model's inputs, outputs and nodes, or draw it",
                             "rwengine show model.onnx -o model.svg");

}  // namespace
}  // namespace rw::cli
