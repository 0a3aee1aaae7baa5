// `rwengine convert`: a model from one format to another.

#include <fmt/format.h>

#include "cli/command.h"
#include "cli/rules_and_model.h"
#include "cli/terminal.h"
#include "engine/base/text.h"
#include "engine/io/model_file.h"
#include "engine/io/source_files.h"

namespace rw::cli {
namespace {

class Convert : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("IN", in_, "The model to read, .onnx or .json");
    arguments.positional("OUT", out_, "Where to write it; the extension chooses the format");
    arguments.option("--rules", "PATH", rules_, "A .rw file or folder that defines your own ops");
  }

  Status run() override {
    check_model_destination(out_);
    SourceFiles sources;
    const Model model = load_with_ops(in_, rules_, sources);
    sources.claim_output(out_, "the result");
    save_model(model, out_);
    print_plain(fmt::format("wrote {} ({})\n", printable(out_),
                            counted(static_cast<int64_t>(model.graph.node_count()), "node")));
    return Status::Done;
  }

 private:
  std::string in_, out_;
  std::vector<std::string> rules_;
};

const Registered<Convert> kConvert("convert", "Convert a model between ONNX and JSON",
                                   "rwengine convert model.onnx model.json");

}  // namespace
}  // namespace rw::cli
