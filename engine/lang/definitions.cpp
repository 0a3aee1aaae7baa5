#include "engine/lang/definitions.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/lang/loader.h"

namespace rw::lang {
namespace {

struct ShippedFile {
  std::string_view name, text;
};

constexpr ShippedFile kShippedFiles[]{
#include "shipped_ops.inc"
};

OpSet load_shipped_ops() {
  Loader loader(standard_ops(), Authority::Shipped, [](const std::filesystem::path& path) {
    const auto* file = std::ranges::find(kShippedFiles, path.string(), &ShippedFile::name);
    if (file == std::end(kShippedFiles)) fail("{} is not built in", path.string());
    return Source{fmt::format("<built in>/ops/{}", file->name), std::string(file->text)};
  });
  OpSet ops = standard_ops();
  for (const ShippedFile& file : kShippedFiles) ops.merge(loader.load(file.name).scope.ops);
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
