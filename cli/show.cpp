#include <fmt/format.h>

#include "cli/command.h"
#include "engine/base/text.h"
#include "engine/io/dot.h"
#include "engine/io/listing.h"
#include "engine/io/model_file.h"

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
    const Model model = load_model(model_);
    if (drawing_.empty()) {
      fmt::print("{}", summarize_model(model));
      if (!summary_) fmt::print("\n{}", list_nodes(model));
    } else {
      save_drawing(model.graph, drawing_);
      fmt::print("wrote {}\n", printable(drawing_));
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
