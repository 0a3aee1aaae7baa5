#include "engine/lang/load/loader.h"

#include "engine/base/error.h"
#include "engine/lang/load/built_in_files.h"
#include "engine/lang/syntax/snapshot.h"

namespace rw::lang {
namespace {

/// A file with just the text of a built-in one has been parsed by the build, wherever it lies.
std::shared_ptr<Module> parse_or_restore(Source source, Diagnostics& diagnostics, Tests tests) {
  const std::string_view snapshot =
      tests == Tests::Skip ? built_in_snapshot(name_as_built_in(source)) : "";
  return snapshot.empty() ? parse(std::move(source), diagnostics, tests)
                          : restore(std::move(source), snapshot);
}

}  // namespace

const Loader::Loaded& Loader::load(const std::filesystem::path& path) {
  std::error_code unresolved;
  const std::filesystem::path real =
      authority_ == Authority::User ? weakly_canonical(path, unresolved) : path;
  const std::filesystem::path& key = unresolved ? path : real;
  if (const auto found = files_.find(key); found != files_.end()) {
    if (!found->second.module) fail("the imports go in a circle");
    return found->second;
  }
  Source source = read_(path);
  Loaded& loaded = files_[key];
  loaded.scope.ops = base_;
  const size_t errors = diagnostics.count();
  const std::shared_ptr<Module> module = parse_or_restore(std::move(source), diagnostics, tests_);
  for (const Expr& literal : module->import_paths)
    import(literal, path.parent_path(), *module, loaded.scope);
  // Names from an item or a file that failed to load would only give false errors.
  if (diagnostics.count() == errors) link_module(module, loaded.scope, authority_, diagnostics);
  loaded.failed = diagnostics.count() > errors;
  loaded.module = module;
  return loaded;
}

void Loader::import(const Expr& literal, const std::filesystem::path& folder, Module& module,
                    FileScope& scope) {
  ++depth_;
  try {
    if (depth_ > kMaxNesting) fail("imports nest more than {} deep", kMaxNesting);
    const size_t errors = diagnostics.count();
    const Loaded& imported = load((folder / *literal.literal.text()).lexically_normal());
    if (imported.failed && diagnostics.count() == errors) fail("this file has errors");
    module.imports.push_back(imported.module);
    scope.ops.merge(imported.scope.ops);
    for (const auto& [name, helper] : imported.scope.helpers) {
      const Definition* known = scope.helpers.try_emplace(name, helper).first->second;
      if (known->span.text() == helper->span.text()) continue;
      diagnostics.error(helper->name_span,
                        fmt::format("'{}' is imported twice into {}, with two meanings", name,
                                    module.source.name),
                        {{known->name_span, "the other definition"}});
    }
  } catch (const Error& error) {
    diagnostics.error(literal.span, error.what());
  }
  --depth_;
}

}  // namespace rw::lang
