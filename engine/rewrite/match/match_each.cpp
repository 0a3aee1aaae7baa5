// The matcher's steps for patterns that match many times: `each P sharing x`, and `P...`.

#include <algorithm>
#include <unordered_set>

#include "engine/base/scoped.h"
#include "engine/rewrite/match/matcher.h"

namespace rw::rewrite {
namespace {

using NodeGroup = std::unordered_set<const Node*>;

lang::Datum bound_or_none(lang::Frame& frame, int slot) {
  const lang::Datum& datum = lang::cell(frame, slot);
  return datum.is_bound() ? datum : lang::Datum::None{};
}

const Value* first_shared(const lang::Pattern& each, lang::Frame& frame) {
  return lang::cell(frame, each.parts[0].slot).value();
}

/// Whether the inner nodes of a member are read only by it and by the group.
bool stays_within(std::span<const MatchedNode> own, const NodeGroup& group, uint32_t node_limit) {
  const auto is_inside = [&](Use use) {
    return use.node->id() >= node_limit || is_matched(use.node, own) || group.contains(use.node);
  };
  const auto is_kept_in = [&](const Value* result) {
    return !result->is_output() && std::ranges::all_of(result->uses(), is_inside);
  };
  return std::ranges::all_of(own.subspan(1), [&](const MatchedNode& inner) {
    return inner.shared || std::ranges::all_of(inner.node->outputs(), is_kept_in);
  });
}

/// Unbinds some names for a while.
class HiddenNames {
 public:
  HiddenNames(std::span<const int> slots, lang::Frame& frame) : slots_(slots), frame_(frame) {
    for (const int slot : slots) earlier.push_back(std::exchange(lang::cell(frame, slot), {}));
  }
  HiddenNames(const HiddenNames&) = delete;
  HiddenNames& operator=(const HiddenNames&) = delete;
  ~HiddenNames() {
    for (size_t i = 0; i < slots_.size(); ++i) lang::cell(frame_, slots_[i]) = earlier[i];
  }

  lang::Datum::List earlier;

 private:
  std::span<const int> slots_;
  lang::Frame& frame_;
};

/// The names that become lists. One that another line gave a single value holds for all members.
std::vector<int> listed_names(const lang::Pattern& each, lang::Frame& frame) {
  std::vector<int> listed;
  for (const int slot : each.written->slots) {
    const lang::Datum& bound = lang::cell(frame, slot);
    const bool of_tensors = bound.list() && std::ranges::any_of(*bound.list(), &lang::Datum::value);
    if (!bound.is_bound() || of_tensors) listed.push_back(slot);
  }
  return listed;
}

}  // namespace

/// One match of an `each` pattern.
struct Matcher::Member {
  Value* result;
  std::vector<MatchedNode> nodes;
  Datum::List names;
};

/// A `P...` on its way through some inputs.
struct Matcher::Run {
  const Pattern& item;
  const Datum::List& inputs;
  Frame& frame;
  std::span<const int> listed;
  std::span<const Datum> earlier;
  std::vector<Member> done;
};

bool Matcher::match_run(const Pattern& spread, const Datum& items, Frame& frame, Next next) {
  if (!spread.is_per_item) return match(spread.inner(), {items}, frame, next);
  const std::vector<int> listed = listed_names(spread, frame);
  const HiddenNames hidden(listed, frame);
  Run run{spread.inner(), *items.list(), frame, listed, hidden.earlier};
  return match_run_from(run, next);
}

bool Matcher::match_run_from(Run& run, Next next) {
  const HiddenNames hidden(run.listed, run.frame);
  if (run.done.size() == run.inputs.size())
    return bind_columns(run.listed, run.earlier, run.done, run.frame) && next();
  const auto first = std::ssize(postponed_);
  return match(run.item, {run.inputs[run.done.size()], true}, run.frame, [&] {
    // What waited for this item's names is settled while they stand for it.
    if (!finish(first)) return false;
    const Scoped settled(postponed_, std::vector(postponed_.begin(), postponed_.begin() + first));
    Member& member = run.done.emplace_back();
    for (const int slot : run.listed) member.names.push_back(bound_or_none(run.frame, slot));
    const bool accepted = match_run_from(run, next);
    run.done.pop_back();
    return accepted;
  });
}

bool Matcher::match_each(const lang::Clause& line, Subject subject, Frame& frame, Next next) {
  // The subject's own match says what is shared. Only that is kept for the search.
  const Pattern& each = *line.pattern;
  const std::span<const Pattern> shared = each.parts;
  std::vector<Datum> choices;
  {
    const std::vector<int> listed = listed_names(each, frame);
    const HiddenNames hidden(listed, frame);
    match(each.inner(), subject, frame, [&] {
      Datum::List values;
      for (const Pattern& name : shared) values.push_back(bound_or_none(frame, name.slot));
      const Datum choice = std::move(values);
      const auto is_same = [&](const Datum& other) { return compare_equal(other, choice) == true; };
      if (std::ranges::none_of(choices, is_same)) choices.push_back(choice);
      return false;
    });
  }
  return std::ranges::any_of(choices, [&](const Datum& values) {
    return match_items(shared, *values.list(), frame,
                       [&] { return match_group(line, subject.datum.value(), frame, next); });
  });
}

bool Matcher::match_other_each(const lang::Clause& line, Value* known, Frame& frame, Next next) {
  const Pattern& each = *line.pattern;
  const auto is_bound = [&](const Pattern& name) {
    return lang::cell(frame, name.slot).is_bound();
  };
  if (std::ranges::all_of(each.parts, is_bound)) return match_group(line, nullptr, frame, next);
  if (known) return match_each(line, {known, true}, frame, next);
  return std::ranges::any_of(candidates(each, frame), [&](const Node* node) {
    return match_each(line, {node->output(), true}, frame, next);
  });
}

/// Every member of a group finds the same group. Of a wide one, one member tries it for all, and
/// watches them all; the others only watch that it still matches.
bool Matcher::is_tried_elsewhere(const Pattern& each, const Value& member, Frame& frame) {
  const auto found = delegates_.find({&each, first_shared(each, frame)});
  if (found == delegates_.end() || std::ranges::count(found->second, &member) > 0) return false;
  return std::ranges::any_of(found->second, [&](Value* delegate) {
    return !delegate->producer()->is_removed() &&
           match(each.inner(), {delegate, true}, frame, [] { return true; });
  });
}

void Matcher::note_delegate(const Pattern& each, Value& root, bool is_delegate, Frame& frame) {
  if (!is_delegate && delegates_.empty()) return;
  std::vector<Value*>& delegates = delegates_[{&each, first_shared(each, frame)}];
  const bool was_delegate = std::erase(delegates, &root) > 0;
  if (is_delegate) delegates.push_back(&root);
  if (was_delegate && !is_delegate) worklist_->touch(root);
}

bool Matcher::match_group(const lang::Clause& line, Value* member, Frame& frame, Next next) {
  const Pattern& each = *line.pattern;
  const std::vector<int> listed = listed_names(each, frame);
  const HiddenNames hidden(listed, frame);
  const bool is_root = worklist_ && member && nodes_.empty();
  if (is_root && is_tried_elsewhere(each, *member, frame)) return false;
  const std::vector<Member> members = collect_members(each, listed, frame);
  const bool has_member = std::ranges::count(members, member, &Member::result) > 0;
  if (is_root) note_delegate(each, *member, has_member && members.size() > Worklist::kWide, frame);
  if (members.empty() || (member && !has_member) ||
      !bind_columns(listed, hidden.earlier, members, frame)) {
    return refuse(Miss::Cause::Op, each.span,
                  [] { return std::string("no group fits this line"); });
  }
  const size_t first_node = nodes_.size();
  Datum::List results;
  for (const Member& one : members) {
    results.emplace_back(one.result);
    nodes_.insert(nodes_.end(), one.nodes.begin(), one.nodes.end());
  }
  const Scoped roots(each_roots_, member && first_node == 0 ? &results : each_roots_);
  const bool whole = line.receivers.size() == 1 && line.receivers[0].kind != Pattern::Kind::Spread;
  const bool accepted = line.receivers.empty() ? next()
                        : whole ? match(line.receivers[0], {Datum(results)}, frame, next)
                                : match_items(line.receivers, results, frame, next);
  nodes_.resize(first_node);
  return accepted;
}

bool Matcher::bind_columns(std::span<const int> listed, std::span<const Datum> earlier,
                           std::span<const Member> members, Frame& frame) {
  for (size_t i = 0; i < listed.size(); ++i) {
    Datum::List column;
    for (const Member& member : members) column.push_back(member.names[i]);
    const Datum& bound = lang::cell(frame, listed[i]) = std::move(column);
    if (earlier[i].is_bound() && compare_equal(earlier[i], bound) != true) return false;
  }
  return true;
}

std::vector<Matcher::Member> Matcher::collect_members(const Pattern& each,
                                                      std::span<const int> listed, Frame& frame) {
  const std::vector<Node*> roots = candidates(each, frame);
  if (worklist_) worklist_->charge(roots.size());
  std::vector<Member> members;
  // A match whose inner node is read from outside is left out, and spoils no other. Members may
  // read each other's inner nodes, so the group starts as all matches and shrinks.
  std::optional<NodeGroup> group;
  for (bool settled = false; !settled;) {
    members.clear();
    bool self_contained = true;
    for (Node* root : roots) {
      const size_t first_node = nodes_.size(), first_postponed = postponed_.size();
      match(each.inner(), {root->output(), true}, frame, [&] {
        const std::span<const MatchedNode> own = std::span(nodes_).subspan(first_node);
        if (own.empty() || !finish(first_postponed)) return false;
        for (const MatchedNode& inner : own.subspan(1)) {
          if (!inner.shared) watch_readers(*inner.node);
        }
        if (group && !stays_within(own, *group, node_limit_)) return false;
        self_contained &= stays_within(own, {}, node_limit_);
        Member& member = members.emplace_back(Member{root->output(), {own.begin(), own.end()}});
        for (const int slot : listed) member.names.push_back(bound_or_none(frame, slot));
        return true;
      });
    }
    if (self_contained) break;
    NodeGroup reached;
    for (const MatchedNode& outer : nodes_) reached.insert(outer.node);
    for (const Member& member : members) {
      for (const MatchedNode& part : member.nodes) {
        if (!group || group->contains(part.node)) reached.insert(part.node);
      }
    }
    settled = group == reached;
    group = std::move(reached);
  }
  // With optional nodes, the inner part of a member is a match too.
  NodeGroup inner;
  for (const Member& member : members) {
    for (const MatchedNode& part : std::span(member.nodes).subspan(1)) {
      if (!part.shared) inner.insert(part.node);
    }
  }
  std::erase_if(members,
                [&](const Member& member) { return inner.contains(member.result->producer()); });
  return members;
}

}  // namespace rw::rewrite
