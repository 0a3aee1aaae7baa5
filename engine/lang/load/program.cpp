#include "engine/lang/load/program.h"

#include <strings.h>

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/lang/load/built_in_files.h"
#include "engine/lang/load/definitions.h"
#include "engine/lang/load/fingerprint.h"
#include "engine/lang/load/loader.h"

namespace rw::lang {
namespace {

namespace fs = std::filesystem;

Source read_source(const fs::path& path) {
  if (is_built_in(path.native())) return read_built_in(path);
  constexpr size_t kMaxSourceBytes = 16 << 20;
  std::error_code unsized;
  if (const auto size = fs::file_size(path, unsized); !unsized && size > kMaxSourceBytes) {
    fail("{} is too large for a rule file (over {} MiB)", printable(path.string()),
         kMaxSourceBytes >> 20);
  }
  return {path.string(), read_text_file(path)};
}

bool is_shipped(const Definition& rule) { return is_built_in(rule.span.source->name); }

void add_rules(Program& program, Diagnostics& diagnostics) {
  std::map<std::string, const Definition*> by_name;
  for (const auto& module : program.modules) {
    for (const Definition& rule : module->definitions) {
      if (rule.kind == Definition::Kind::Grad) program.derivatives.push_back(&rule);
      if (rule.kind != Definition::Kind::Rule) continue;
      const auto [known, is_new] = by_name.try_emplace(rule.name, &rule);
      const Definition* other = known->second;
      if (is_new) program.rules.push_back(&rule);
      if (is_new ||
          (other->rank == rule.rank && other->target == rule.target && other->pack == rule.pack &&
           fingerprint_of(*other, program.ops) == fingerprint_of(rule, program.ops)))
        continue;
      // A copy of an older `rules/` has such rules, and so may a file from before the shipped one.
      if (is_shipped(*other) != is_shipped(rule)) {
        if (is_shipped(*other)) *std::ranges::find(program.rules, other) = known->second = &rule;
        program.overriding.push_back(known->second);
      } else {
        diagnostics.error(rule.name_span,
                          fmt::format("there is already a different rule '{}'", rule.name),
                          {{other->name_span, "the other rule"}});
      }
    }
  }
}

/// Whether a plain rewrite does without the file. What needs a built-in one loads it from there.
bool is_spare(const Source& source) {
  const std::string_view name = name_as_built_in(source);
  if (name.empty()) return is_optional_pack(source);
  const std::array folders{"ops/", "foreign/", "grad/", "formulas/", "targets/", "lossy/"};
  return !is_in_foreign_pack(name) &&
         std::ranges::any_of(folders, [&](const char* folder) { return name.starts_with(folder); });
}

/// Leaves out each foreign pack below `folder` that is as it is built in, since the reader of its
/// format has that. With one file changed, all are loaded: the others may import it.
void drop_shipped_foreign_packs(std::vector<fs::path>& files, const fs::path& folder) {
  std::map<fs::path, bool> is_shipped_pack;
  for (const fs::path& file : files) {
    const fs::path parent = file.parent_path();
    if (parent.parent_path().filename() != "foreign" || parent / "" == folder / "" ||
        file == folder)
      continue;
    bool& is_same = is_shipped_pack.try_emplace(parent, true).first->second;
    is_same =
        is_same &&
        (is_built_in(file.native()) ||
         (fs::is_regular_file(file) && is_in_foreign_pack(name_as_built_in(read_source(file)))));
  }
  std::erase_if(files, [&](const fs::path& file) { return is_shipped_pack[file.parent_path()]; });
}

Program load_files(std::vector<fs::path> files, Tests tests, Packs packs = Packs::Keep,
                   const Loader::Reader& read = read_source) {
  std::erase_if(files, [&](const fs::path& file) {
    // A pipe can be read only once.
    if (packs == Packs::Keep || !(is_built_in(file.native()) || fs::is_regular_file(file)))
      return false;
    return is_spare(read(file));
  });
  Loader loader(shipped_ops(), Authority::User, read, tests);
  Program program{.ops = shipped_ops()};
  for (const fs::path& file : files) {
    const Loader::Loaded& loaded = loader.load(file);
    if (loaded.failed || std::ranges::count(program.modules, loaded.module) > 0) continue;
    program.modules.push_back(loaded.module);
    program.ops.merge(loaded.scope.ops);
  }
  add_rules(program, loader.diagnostics);
  loader.diagnostics.raise();
  return program;
}

Program read_built_in_folder(std::string_view folder, Tests tests, Packs packs = Packs::Keep) {
  const std::vector<std::string> paths = find_built_in(folder);
  std::vector<fs::path> files(paths.begin(), paths.end());
  drop_shipped_foreign_packs(files, folder);
  return load_files(std::move(files), tests, packs);
}

void collect_rules(const Module& module, std::set<const Module*>& seen,
                   std::vector<const Definition*>& rules) {
  if (!seen.insert(&module).second) return;
  for (const auto& imported : module.imports) collect_rules(*imported, seen, rules);
  for (const Definition& definition : module.definitions) {
    if (definition.kind == Definition::Kind::Rule) rules.push_back(&definition);
  }
}

}  // namespace

std::vector<fs::path> find_rule_files(const std::vector<std::string>& paths) {
  std::vector<fs::path> files;
  for (const std::string& path : paths) {
    if (!fs::is_directory(path)) {
      files.emplace_back(path);
      continue;
    }
    const auto first = std::ssize(files);
    for (auto entry = fs::recursive_directory_iterator(path);
         entry != fs::recursive_directory_iterator(); ++entry) {
      if (entry->path().filename().string().starts_with('.')) {
        entry.disable_recursion_pending();  // editors' and macOS's side files, .git
      } else if (strcasecmp(entry->path().extension().c_str(), ".rw") == 0 &&
                 !entry->is_directory()) {
        files.push_back(entry->path());
      }
    }
    if (std::ssize(files) == first) fail("there is no .rw file in {}", printable(path));
    std::sort(files.begin() + first, files.end());
  }
  return files;
}

Program load_program(const std::vector<std::string>& paths, Tests tests, Packs packs) {
  std::vector<fs::path> files;
  for (const std::string& path : paths) {
    std::vector<fs::path> found = find_rule_files({path});
    drop_shipped_foreign_packs(found, path);
    files.insert(files.end(), found.begin(), found.end());
  }
  return load_files(std::move(files), tests, packs);
}

Program load_shipped_program(Tests tests, Packs packs) {
  return read_built_in_folder(kBuiltInFolder, tests, packs);
}

Program load_shipped_folder(std::string_view folder) {
  return read_built_in_folder(fmt::format("{}/{}", kBuiltInFolder, folder), Tests::Skip);
}

Program combine(const Program& first, const Program& second) {
  Program program{.modules = first.modules, .ops = first.ops};
  program.modules.insert(program.modules.end(), second.modules.begin(), second.modules.end());
  program.ops.merge(second.ops);
  Diagnostics diagnostics;
  add_rules(program, diagnostics);
  diagnostics.raise();
  return program;
}

Program with_shipped_target(const Program& program, const std::string& target) {
  std::set<std::string> missing{target};
  for (const auto& module : program.modules) missing.insert(module->target.base);
  for (const auto& module : program.modules) missing.erase(module->target.name);
  missing.erase("");
  if (target.empty() || missing.empty()) return program;
  return combine(program, load_shipped_folder("targets"));
}

Program with_shipped_packs(const Program& program, const std::vector<std::string>& packs) {
  const auto is_loaded = [&](const std::string& pack) {
    return std::ranges::any_of(program.modules,
                               [&](const auto& module) { return module->pack == pack; });
  };
  if (std::ranges::all_of(packs, is_loaded)) return program;
  return combine(program, load_shipped_folder("lossy"));
}

Program load_program_text(const Source& source) {
  return load_program_edited(source.name, {{source.name, source.text}});
}

Program load_program_edited(const std::string& path,
                            const std::map<std::string, std::string>& unsaved) {
  return load_files({path}, Tests::Keep, Packs::Keep, [&](const fs::path& file) {
    const auto found = unsaved.find(file.string());
    return found == unsaved.end() ? read_source(file) : Source{found->first, found->second};
  });
}

Program load_program_sources(const std::vector<std::string>& roots,
                             const std::map<std::string, std::string>& texts) {
  return load_files({roots.begin(), roots.end()}, Tests::Keep, Packs::Keep,
                    [&](const fs::path& path) {
                      // A file that two paths lead to was kept under the first.
                      const auto found = std::ranges::find_if(texts, [&](const auto& file) {
                        return fs::absolute(file.first).lexically_normal() ==
                               fs::absolute(path).lexically_normal();
                      });
                      if (found == texts.end())
                        fail("there is no text for {}", printable(path.string()));
                      return Source{path.string(), found->second};
                    });
}

std::vector<const Definition*> rules_with_imports(const Module& module) {
  std::set<const Module*> seen;
  std::vector<const Definition*> rules;
  collect_rules(module, seen, rules);
  const std::string target = module.definitions.empty() ? "" : module.definitions[0].target;
  std::erase_if(rules, [&](const Definition* rule) {
    return (!rule->target.empty() && rule->target != target) ||
           (!rule->pack.empty() && rule->pack != module.pack);
  });
  return rules;
}

}  // namespace rw::lang
