#include "engine/rewrite/match/rule_index.h"

#include <algorithm>
#include <map>

#include "engine/lang/analysis.h"

namespace rw::rewrite {

RuleIndex::RuleIndex(std::span<const lang::Definition* const> rules, lang::Phase first,
                     lang::Phase last)
    : outlines_(rules.size()) {
  std::map<lang::Rank, size_t> levels;
  for (const lang::Definition* rule : rules) {
    if (rule->rank.phase >= first && rule->rank.phase <= last) levels[rule->rank];
  }
  for (auto& [key, level] : levels) level = level_count_++;

  for (size_t place = 0; place < rules.size(); ++place) {
    const auto level = levels.find(rules[place]->rank);
    if (level == levels.end()) continue;
    outlines_[place] = outline_of(*rules[place]);
    for (const OpName op : lang::top_ops(*lang::root_clause(*rules[place]).pattern).ops) {
      const std::vector<OpName> feeders = feeders_of(outlines_[place], op);
      if (feeders.empty()) add(op, 0, level->second, place);
      for (const OpName feeder : feeders) add(op, feeder.index() + 1, level->second, place);
    }
  }
}

void RuleIndex::add(OpName root, size_t bucket, size_t level, size_t rule) {
  if (root.index() >= by_op_.size()) by_op_.resize(root.index() + 1);
  std::vector<Bucket>& buckets = by_op_[root.index()];
  if (bucket >= buckets.size()) buckets.resize(bucket + 1);
  auto found = std::ranges::find(buckets[bucket], level, &Level::number);
  if (found == buckets[bucket].end()) found = buckets[bucket].insert(found, {level});
  if (found->rules.empty() || found->rules.back() != rule) found->rules.push_back(rule);
}

void RuleIndex::find(const Node& root, size_t level, std::vector<size_t>& found) const {
  found.clear();
  for_each_bucket(root, [&](const Bucket& bucket) {
    const auto entry = std::ranges::find(bucket, level, &Level::number);
    if (entry != bucket.end()) found.insert(found.end(), entry->rules.begin(), entry->rules.end());
  });
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
}

}  // namespace rw::rewrite
