#pragma once

// Sees one rule take the nodes that another would have matched.

#include <map>
#include <unordered_map>

#include "engine/explain/selection.h"
#include "engine/rewrite/match/rule_index.h"

namespace rw::explain {

/// The nodes, and those that read them however indirectly, nearest first and a hundred at most.
/// Nodes from `node_limit` on are left out.
std::vector<Node*> with_readers(std::vector<Node*> nodes, uint32_t node_limit = UINT32_MAX);

/// Notes the sites where a watched rule matches just as another rule rewrites some of their nodes.
class RivalWatch : public rewrite::RewriteObserver {
 public:
  struct Loss {
    const lang::Definition* rival;
    std::string root;
  };
  struct Watched {
    const lang::Definition* rule;
    /// By the name of the root, which its replacement inherits. A site that fires later is dropped.
    std::map<std::string, Loss> losses;
  };

  /// Nodes that are visited, and rules that are considered there, around one rival's rewrites.
  static constexpr int64_t kMostStepsPerRival = 200'000;

  /// Unless it `counts_all`, it stops watching a rule that has fired, and a rival whose steps are
  /// used up.
  RivalWatch(const Rules& rules, const OpSet& ops, const Evaluator& evaluator, bool counts_all);

  bool approve(const rewrite::Rewrite& rewrite) override;
  void committed() override {
    if (next) next->committed();
  }
  /// One for each rule that is still watched and has lost a site.
  std::vector<std::string> warnings() const;
  int64_t steps_for(const lang::Definition& rival) const;

  std::vector<Watched> watched;
  /// May be null. It sees the rewrites first.
  rewrite::RewriteObserver* next = nullptr;

 private:
  /// Gives the steps that it took.
  int64_t note_losses_at(Node& root, const rewrite::Rewrite& rewrite);
  bool would_lose(const lang::Definition& rule, Node& root, const rewrite::Rewrite& rewrite) const;

  const OpSet& ops_;
  const Evaluator& evaluator_;
  bool counts_all_;
  rewrite::RuleIndex index_;
  /// Of the rules that are still watched.
  std::unordered_map<const lang::Definition*, size_t> places_;
  std::unordered_map<const lang::Definition*, int64_t> steps_;
  std::vector<size_t> levels_, candidates_;
};

/// The rules whose names no shipped rule has, if they run beside any others.
Rules own_rules_among(const Rules& rules);
/// Why the rival came first.
std::string describe_precedence(const lang::Definition& rival, const lang::Definition& rule);

}  // namespace rw::explain
