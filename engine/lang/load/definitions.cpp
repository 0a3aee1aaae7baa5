#include "engine/lang/load/definitions.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "engine/base/error.h"
#include "engine/lang/load/built_in_files.h"
#include "engine/lang/load/loader.h"

namespace rw::lang {
namespace {

OpSet load_shipped_ops() {
  Loader loader(standard_ops(), Authority::Shipped, read_built_in, Tests::Skip);
  OpSet ops = standard_ops();
  for (const char* folder : {"ops", "foreign"}) {
    for (const std::string& path : find_built_in(fmt::format("{}/{}", kBuiltInFolder, folder))) {
      if (!is_in_foreign_pack(path.substr(kBuiltInFolder.size() + 1)))
        ops.merge(loader.load(path).scope.ops);
    }
  }
  loader.diagnostics.raise();
  return ops;
}

OpSet load_foreign_pack(const std::string& format) {
  Loader loader(shipped_ops(), Authority::Shipped, read_built_in, Tests::Skip);
  OpSet ops = shipped_ops();
  for (const std::string& path :
       find_built_in(fmt::format("{}/foreign/{}", kBuiltInFolder, format)))
    ops.merge(loader.load(path).scope.ops);
  loader.diagnostics.raise();
  return ops;
}

}  // namespace

const OpSet& shipped_ops() {
  static const OpSet ops = load_shipped_ops();
  return ops;
}

const OpSet& foreign_pack_ops(const std::string& format) {
  static std::mutex mutex;
  static std::map<std::string, OpSet> packs;
  const std::scoped_lock lock(mutex);
  const auto found = packs.find(format);
  return found != packs.end() ? found->second : packs[format] = load_foreign_pack(format);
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
