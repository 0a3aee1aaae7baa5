#include "engine/io/source_files.h"

#include <set>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/files/weight_files.h"
#include "engine/io/model_file.h"

namespace rw {
namespace {

/// Also for two names that no file has yet.
bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code problem;
  if (equivalent(a, b, problem)) return true;
  const std::filesystem::path resolved = weakly_canonical(absolute(a, problem), problem);
  return !problem && resolved == weakly_canonical(absolute(b, problem), problem);
}

}  // namespace

void SourceFiles::add(const std::filesystem::path& path, std::string role) {
  if (!path.empty()) files_.push_back({path, std::move(role)});
}

void SourceFiles::add_rules(const lang::Program& program) {
  std::set<const lang::Module*> seen;
  for (auto pending = program.modules; !pending.empty();) {
    const std::shared_ptr<const lang::Module> module = pending.back();
    pending.pop_back();
    if (!seen.insert(module.get()).second) continue;
    add(module->source.name, "the rules");
    pending.insert(pending.end(), module->imports.begin(), module->imports.end());
  }
}

Model SourceFiles::load_model_and_add_weights(const std::filesystem::path& path,
                                              const OpSet& given) {
  Model model;
  for (const std::filesystem::path& file :
       io::weights_opened_by([&] { model = load_model(path, given); }))
    add(file, "the model's weights");
  return model;
}

void SourceFiles::claim_output(const std::filesystem::path& output, std::string role) {
  if (output.empty()) return;
  for (const File& file : files_) {
    if (!is_same_file(output, file.path)) continue;
    fail("cannot write {}: {} would overwrite {}{}", printable(output.string()), role, file.role,
         file.path == output ? "" : ", " + printable(file.path.string()));
  }
  add(output, std::move(role));
}

}  // namespace rw
