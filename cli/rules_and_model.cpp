#include "cli/rules_and_model.h"

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/files/paths.h"

namespace rw::cli {

void RulesAndModel::declare(Arguments& arguments) {
  arguments.positionals("PATHS", paths_,
                        "[RULES...] MODEL: .rw files or folders (default: the shipped rules), then "
                        "a .json or .onnx model");
  arguments.flag("--shipped", adds_shipped_, "Use the shipped rules as well as RULES");
  arguments.option("--target", "NAME", target_,
                   "Lower to a runtime's ops: onnxruntime, onnx23, or a 'target' of your own");
}

const std::string& RulesAndModel::model_path() const {
  const std::string& last = paths_.back();
  if (std::filesystem::is_directory(last) || io::extension_of(last) == ".rw")
    fail("expected a .json or .onnx model after the rules, but {} comes last", printable(last));
  return last;
}

lang::Program RulesAndModel::load_rules() const {
  constexpr lang::Tests kSkip = lang::Tests::Skip;
  if (paths_.size() == 1) return lang::load_shipped_program(kSkip);
  const lang::Program given = lang::load_program({paths_.begin(), paths_.end() - 1}, kSkip);
  return adds_shipped_ ? lang::combine(lang::load_shipped_program(kSkip), given) : given;
}

}  // namespace rw::cli
