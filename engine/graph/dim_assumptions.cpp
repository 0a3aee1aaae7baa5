#include "engine/graph/dim_assumptions.h"

#include <algorithm>

namespace rw {
namespace {

Bounds tightened(Bounds earlier, Bounds later) {
  const Bounds both{std::max(earlier.low, later.low), std::min(earlier.high, later.high)};
  return both.low <= both.high ? both : earlier;
}

}  // namespace

bool DimAssumptions::add(const DimGroup& group) {
  if (group.symbols.empty() || (group.symbols.size() == 1 && group.bounds == kAnySize))
    return false;
  const auto place_of = [&](const std::string& symbol) {
    const auto [entry, is_new] = places_.try_emplace(symbol, groups_.size());
    if (is_new) groups_.push_back({{symbol}});
    return entry->second;
  };
  bool changed = false;
  size_t kept = place_of(group.symbols[0]);
  for (const std::string& symbol : group.symbols) {
    size_t other = place_of(symbol);
    if (other == kept) continue;
    if (groups_[other].symbols.size() > groups_[kept].symbols.size()) std::swap(kept, other);
    std::vector<std::string>& symbols = groups_[kept].symbols;
    for (std::string& moved : groups_[other].symbols) {
      places_[moved] = kept;
      symbols.push_back(std::move(moved));
      if (symbols.back() < symbols.front()) std::swap(symbols.back(), symbols.front());
    }
    groups_[other].symbols.clear();
    groups_[kept].bounds = tightened(groups_[kept].bounds, groups_[other].bounds);
    changed = true;
  }
  const Bounds before = groups_[kept].bounds;
  groups_[kept].bounds = tightened(before, group.bounds);
  return changed || groups_[kept].bounds != before;
}

bool DimAssumptions::add(const DimAssumptions& more) {
  bool changed = false;
  for (const DimGroup& group : more.groups_) changed |= add(group);
  return changed;
}

const DimGroup* DimAssumptions::find(const std::string& symbol) const {
  const auto found = places_.find(symbol);
  return found == places_.end() ? nullptr : &groups_[found->second];
}

std::vector<DimGroup> DimAssumptions::groups() const {
  std::vector<DimGroup> sorted;
  for (const DimGroup& group : groups_) {
    if (!group.symbols.empty()) std::ranges::sort(sorted.emplace_back(group).symbols);
  }
  std::ranges::sort(sorted, {}, &DimGroup::symbols);
  return sorted;
}

Dim DimAssumptions::apply(Dim dim) const {
  if (empty()) return dim;
  return dim.substitute([&](Dim symbol) {
    const DimGroup* group = symbol.is_opaque() ? nullptr : find(*symbol.symbol_name());
    return group ? Dim::symbol(group->symbols[0], group->bounds) : symbol;
  });
}

}  // namespace rw
