#include "engine/explain/miss_groups.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/base/text.h"

namespace rw::explain {
namespace {

/// A node that a rule made may have no name, so it is placed by the next one that has.
std::string describe_site(const Node& root) {
  constexpr int kMostSteps = 8;
  const Node* node = &root;
  for (int step = 0; step < kMostSteps; ++step) {
    if (!node->name.empty() || !node->output()->name.empty())
      return describe(root) + (node == &root ? "" : " before " + describe(*node));
    if (node->output()->uses().empty()) break;
    node = node->output()->uses()[0].node;
  }
  return describe(root);
}

}  // namespace

void MissGroups::add(const Node& root, const rewrite::Miss& miss) {
  constexpr size_t kRootsShown = 3;
  if (!miss.span.source) return;
  auto group = std::ranges::find_if(groups_, [&](const Group& other) {
    return other.miss.cause == miss.cause && other.miss.span.source == miss.span.source &&
           other.miss.span.begin == miss.span.begin &&
           other.miss.matched_nodes == miss.matched_nodes;
  });
  if (group == groups_.end()) {
    group = groups_.insert(group, {miss});
    const bool names_node =
        !miss.node || miss.node == &root || miss.cause == rewrite::Miss::Cause::OutsideReader;
    if (!names_node)
      group->miss.reason = fmt::format("at {}: {}", describe(*miss.node), miss.reason);
  }
  ++count_;
  ++group->count;
  if (group->roots.size() == kRootsShown) return;
  group->roots.push_back(describe_site(root));
  if (!group->miss.reason.ends_with(miss.reason))
    group->variants.push_back(fmt::format("at {}: {}", describe_site(root), miss.reason));
}

std::vector<MissGroups::Group> MissGroups::sorted() const {
  std::vector<Group> groups = groups_;
  std::ranges::stable_sort(groups, std::greater<>(), [](const Group& group) {
    return std::pair(group.miss.matched_nodes, group.miss.matched_parts);
  });
  return groups;
}

std::string_view describe(rewrite::Miss::Cause cause) {
  switch (cause) {
    case rewrite::Miss::Cause::Op: return "another op";
    case rewrite::Miss::Cause::Input: return "other inputs";
    case rewrite::Miss::Cause::Attribute: return "an attribute";
    case rewrite::Miss::Cause::Type: return "a type or shape";
    case rewrite::Miss::Cause::Constant: return "a constant";
    case rewrite::Miss::Cause::Binding: return "two values for one name";
    case rewrite::Miss::Cause::Guard: return "a guard";
    case rewrite::Miss::Cause::Evaluation: return "an expression with no value";
    case rewrite::Miss::Cause::OutsideReader: return "an outside reader";
    default: return "the replacement";
  }
}

}  // namespace rw::explain
