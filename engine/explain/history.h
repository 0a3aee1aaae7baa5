#pragma once

// The record of a run's rewrites, for traces and reports.

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/rewrite/apply/driver.h"

namespace rw::explain {

/// Records each rewrite as text, and where each new node came from.
class History : public rewrite::RewriteObserver {
 public:
  struct Entry {
    const lang::Definition* rule;
    /// The matched nodes that went, those that stayed, and the new ones, one line each.
    std::vector<std::string> removed, kept, added;
    /// A line for each value that now is one that existed before.
    std::vector<std::string> forwarded;
    /// The names of the original nodes behind the match.
    std::vector<std::string> sources;
  };
  /// A rule's first rewrite, in Graphviz's language. Either may be empty.
  struct Example {
    size_t entry;
    std::string before, after;
  };

  /// `ops` must outlive it.
  explicit History(const OpSet& ops) : ops_(ops) {}

  bool approve(const rewrite::Rewrite& rewrite) override;
  void committed() override;

  const std::vector<Entry>& entries() const { return entries_; }
  const Example* example_of(const lang::Definition& rule) const;
  /// The place in `entries` of the rewrite that made the node, if one did.
  std::optional<size_t> origin_of(const Node& node) const;

 private:
  std::string line_of(const Node& node) const;
  std::vector<std::string> sources_of(std::span<Node* const> nodes) const;

  const OpSet& ops_;
  std::vector<Entry> entries_;
  std::map<const lang::Definition*, Example> examples_;
  std::unordered_map<const Node*, size_t> origins_;
  // Of the rewrite under way.
  const Graph* graph_ = nullptr;
  uint32_t first_new_node_ = 0;
  std::vector<std::pair<const Node*, std::string>> matched_;
};

/// The node's name, or else its first result's; not escaped.
std::string name_of(const Node& node);

/// "#3 rule (file:line:column)", and the nodes as a diff. `number` counts from 1.
std::string to_diff(const History::Entry& entry, size_t number);

}  // namespace rw::explain
