#include "cli/rules_and_model.h"

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/files/paths.h"
#include "engine/ops/infer.h"
#include "engine/rewrite/apply/target.h"

namespace rw::cli {
namespace {

const std::string& last_as_model(const std::vector<std::string>& paths) {
  const std::string& last = paths.back();
  if (std::filesystem::is_directory(last) || io::extension_of(last) == ".rw")
    fail("expected a .json or .onnx model after the rules, but {} comes last", printable(last));
  return last;
}

}  // namespace

void RulesAndModel::declare(Arguments& arguments, const std::string& usage) {
  arguments.positionals("PATHS", paths_,
                        usage +
                            " .rw files or folders (default: the shipped rules), then "
                            "a .json or .onnx model");
  arguments.flag("--shipped", adds_shipped_, "Use the shipped rules as well as RULES");
  arguments.option("--target", "NAME", target_,
                   "Lower to a runtime's ops: onnxruntime, onnx23, or a 'target' of your own");
  arguments.option(
      "--lossy", "NAME", packs_,
      "Also use rules that lose accuracy: int8, int4, f16, or a 'lossy' pack of your own");
}

std::string RulesAndModel::take_rule_name(bool is_optional) {
  const bool is_path = paths_[0].find_first_of("./") != std::string::npos ||
                       std::filesystem::is_directory(paths_[0]);
  if (is_optional && (paths_.size() == 1 || is_path)) return "";
  if (paths_.size() == 1) fail("expected the name of a rule before the model, or --at NODE");
  std::string name = paths_[0];
  paths_.erase(paths_.begin());
  return name;
}

const std::string& RulesAndModel::model_path() const { return last_as_model(paths_); }

lang::Program RulesAndModel::load_rules() const {
  constexpr lang::Tests kSkip = lang::Tests::Skip;
  const lang::Packs packs =
      target_.empty() && packs_.empty() ? lang::Packs::Skip : lang::Packs::Keep;
  if (paths_.size() == 1) return lang::load_shipped_program(kSkip, packs);
  const lang::Program given = lang::load_program({paths_.begin(), paths_.end() - 1}, kSkip, packs);
  return adds_shipped_ ? lang::combine(lang::load_shipped_program(kSkip, packs), given) : given;
}

void OpsAndModel::declare(Arguments& arguments) {
  arguments.positionals(
      "PATHS", paths_,
      "[RULES...] MODEL: .rw files that define your own ops, then a .json or .onnx model");
}

const std::string& OpsAndModel::model_path() const {
  return paths_.size() > 1 ? last_as_model(paths_) : paths_.back();
}

Model OpsAndModel::load(SourceFiles& sources) const {
  sources.add(model_path(), "the model");
  return load_with_ops(model_path(), rule_paths(), sources);
}

Model load_with_ops(const std::string& path, const std::vector<std::string>& rule_paths,
                    SourceFiles& sources) {
  if (rule_paths.empty()) return sources.load_model_and_add_weights(path);
  const lang::Program program = lang::load_program(rule_paths, lang::Tests::Skip);
  sources.add_rules(program);
  Model model = sources.load_model_and_add_weights(path, program.ops);
  rewrite::add_ops_for_target(model, program, "");
  infer_model(model);
  return model;
}

lang::Program OpsAndModel::load_rules() const {
  return lang::load_program(rule_paths(), lang::Tests::Skip, lang::Packs::Skip);
}

}  // namespace rw::cli
