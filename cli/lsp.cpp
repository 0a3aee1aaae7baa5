// `rwengine lsp`: a language server for editors.

#include <iostream>

#include "cli/command.h"
#include "cli/lsp/server.h"

namespace rw::cli {
namespace {

class Lsp : public Command {
  void declare(Arguments& arguments) override {
    arguments.flag("--stdio", uses_stdio_, "Speak on standard input and output, as it does anyway");
  }

  Status run() override {
    return lsp::serve(std::cin, std::cout) ? Status::Done : Status::CheckFailed;
  }

  bool uses_stdio_ = false;
};

const Registered<Lsp> kLsp(
    "lsp", "Serve an editor: diagnostics, hover, definition, completion and formatting",
    "rwengine lsp");

}  // namespace
}  // namespace rw::cli
