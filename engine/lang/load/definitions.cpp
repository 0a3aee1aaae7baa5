#include "engine/lang/load/definitions.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/lang/load/built_in_files.h"
#include "engine/lang/load/loader.h"

namespace rw::lang {
namespace {

OpSet load_shipped_ops() {
  Loader loader(standard_ops(), Authority::Shipped, read_built_in, Tests::Skip);
  OpSet ops = standard_ops();
  for (const char* folder : {"ops", "foreign"}) {
    for (const std::string& path : find_built_in(fmt::format("{}/{}", kBuiltInFolder, folder)))
      ops.merge(loader.load(path).scope.ops);
  }
  loader.diagnostics.raise();
  return ops;
}

}  // namespace

const OpSet& shipped_ops() {
  static const OpSet ops = load_shipped_ops();
  return ops;
}

void define_ops(OpSet& ops, const std::string& source, const std::string& origin) {
  const auto is_same = [&](const auto& known) {
    return known->body && known->body->source == source;
  };
  if (std::ranges::any_of(ops.schemas(), is_same) || std::ranges::any_of(ops.extensions(), is_same))
    return;
  bool first = true;
  Loader loader(ops, Authority::Saved, [&](const std::filesystem::path&) {
    if (!std::exchange(first, false)) fail("a saved definition cannot import");
    return Source{origin, source};
  });
  const OpSet& defined = loader.load("").scope.ops;
  loader.diagnostics.raise();
  ops = defined;
}

}  // namespace rw::lang
