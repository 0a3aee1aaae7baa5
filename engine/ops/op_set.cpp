#include "engine/ops/op_set.h"

#include <algorithm>

#include "engine/base/error.h"

namespace rw {
namespace {

/// Each op that they call is in both sets, and is compared in its turn.
bool takes_over(const std::string& name, const Body* theirs, const Body* ours) {
  if (!ours || !theirs) return !ours;
  if (ours->version == theirs->version || ours->supersedes(*theirs)) return false;
  if (!theirs->supersedes(*ours) && ours->is_default != theirs->is_default) return ours->is_default;
  if (!theirs->supersedes(*ours))
    fail("'{}' has two different definitions:\n  {}\n  {}", name, ours->origin, theirs->origin);
  return true;
}

}  // namespace

const Extension* OpSet::find_extension(std::string_view name) const {
  for (const auto& extension : extensions_) {
    if (extension->name == name) return extension.get();
  }
  return nullptr;
}

std::vector<const Extension*> OpSet::extensions_on(const Node& node) const {
  std::vector<const Extension*> found;
  for (const auto& extension : extensions_) {
    if (node.attributes.find(extension->name)) found.push_back(extension.get());
  }
  return found;
}

bool OpSet::has_own_body(const Node& node) const {
  const Schema* schema = find(node.op);
  return schema && (schema->is_fused() || !extensions_on(node).empty());
}

std::vector<const Schema*> OpSet::schemas() const {
  std::vector<const Schema*> all;
  for (const auto& schema : by_name_) {
    if (schema) all.push_back(schema.get());
  }
  std::ranges::sort(all, [](auto* a, auto* b) { return a->name.str() < b->name.str(); });
  return all;
}

void OpSet::put(std::shared_ptr<const Schema> schema) {
  const uint32_t index = schema->name.index();
  if (index >= by_name_.size()) by_name_.resize(index + 1);
  by_name_[index] = std::move(schema);
}

void OpSet::put(std::shared_ptr<const Extension> extension) {
  std::erase_if(extensions_, [&](const auto& old) { return old->name == extension->name; });
  const auto key = [](const auto& item) {
    return std::pair(!item->name.starts_with("rw."), item->name);
  };
  const auto place = std::ranges::lower_bound(extensions_, key(extension), {}, key);
  extensions_.insert(place, std::move(extension));
}

void OpSet::take(const std::string& name, const OpSet& other) {
  if (other.find(name)) put(other.by_name_[OpName(name).index()]);
  for (const auto& extension : other.extensions_) {
    if (extension->name == name) put(extension);
  }
}

void OpSet::merge(const OpSet& other) {
  for (const auto& schema : other.by_name_) {
    if (!schema) continue;
    const Schema* ours = find(schema->name);
    if (!ours || takes_over(schema->name.str(), schema->body.get(), ours->body.get())) put(schema);
  }
  for (const auto& extension : other.extensions_) {
    const Extension* ours = find_extension(extension->name);
    if (!ours || takes_over(extension->name, extension->body.get(), ours->body.get()))
      put(extension);
  }
}

}  // namespace rw
