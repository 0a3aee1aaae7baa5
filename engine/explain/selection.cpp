#include "engine/explain/selection.h"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "engine/base/text.h"

namespace rw::explain {
namespace {

[[noreturn]] void no_such_rule(const Rules& rules, const std::string& name) {
  std::vector<std::string> names;
  for (const lang::Definition* rule : rules) names.push_back(rule->name);
  fail("no rule in use is called '{}'{}", printable(name), suggestion(name, names));
}

bool fits(const std::string& pattern, const std::string& name) {
  return fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

std::vector<std::string> items_of(const std::vector<std::string>& lists) {
  std::vector<std::string> items;
  for (const std::string& list : lists) {
    for (size_t begin = 0, end = 0; begin <= list.size(); begin = end + 1) {
      end = std::min(list.find(',', begin), list.size());
      items.push_back(list.substr(begin, end - begin));
    }
  }
  return items;
}

std::set<const lang::Definition*> named_by(const Rules& rules,
                                           const std::vector<std::string>& names) {
  std::set<const lang::Definition*> named;
  for (const std::string& name : names) {
    const auto is_named = [&](const lang::Definition* rule) { return fits(name, rule->name); };
    if (std::ranges::none_of(rules, is_named)) no_such_rule(rules, name);
    std::ranges::copy_if(rules, std::inserter(named, named.end()), is_named);
  }
  return named;
}

bool names_a_site(const std::string& item) { return item.find('@') != std::string::npos; }

}  // namespace

const lang::Definition& find_rule(const Rules& rules, const std::string& name) {
  const auto found = std::ranges::find(rules, name, &lang::Definition::name);
  if (found == rules.end()) no_such_rule(rules, name);
  return **found;
}

Rules select_rules(const Rules& rules, const std::vector<std::string>& only,
                   const std::vector<std::string>& skip) {
  std::vector<std::string> skipped = items_of(skip);
  std::erase_if(skipped, names_a_site);
  const auto wanted = named_by(rules, items_of(only)), unwanted = named_by(rules, skipped);
  Rules chosen = rules;
  std::erase_if(chosen, [&](const lang::Definition* rule) {
    return unwanted.contains(rule) || (!only.empty() && !wanted.contains(rule));
  });
  return chosen;
}

SiteFilter::SiteFilter(const Rules& rules, const std::vector<std::string>& skip) {
  for (const std::string& item : items_of(skip)) {
    const size_t at = item.find('@');
    if (names_a_site(item))
      sites_.push_back({item, named_by(rules, {item.substr(0, at)}), item.substr(at + 1)});
  }
}

bool SiteFilter::approve(const rewrite::Rewrite& rewrite) {
  std::vector<Site*> touched;
  for (Site& site : sites_) {
    const auto is_there = [&](const Node* node) {
      const auto is_weight = [&](const Value* input) {
        return input && input->is_constant && fits(site.name, input->name);
      };
      return fits(site.name, node->name) || fits(site.name, node->output()->name) ||
             std::ranges::any_of(node->inputs(), is_weight) ||
             site.heirs.contains({&rewrite.graph, node->id()});
    };
    if (std::ranges::none_of(rewrite.matched, is_there)) continue;
    touched.push_back(&site);
    if (!site.rules.contains(&rewrite.rule)) continue;
    site.was_met = true;
    return false;
  }
  if (!next->approve(rewrite)) return false;
  for (Site* site : touched) {
    for (uint32_t id = rewrite.first_new_node; id < rewrite.graph.node_id_limit(); ++id)
      site->heirs.insert({&rewrite.graph, id});
  }
  return true;
}

std::vector<std::string> SiteFilter::warnings() const {
  std::vector<std::string> messages;
  for (const Site& site : sites_) {
    if (!site.was_met)
      messages.push_back(fmt::format("warning: --skip {} met no site", printable(site.text)));
  }
  return messages;
}

std::vector<Requirement> parse_requirements(const Rules& rules,
                                            const std::vector<std::string>& texts) {
  std::vector<Requirement> requirements;
  for (const std::string& text : texts) {
    const size_t equals = text.find('=');
    Requirement requirement{&find_rule(rules, text.substr(0, equals)), 1};
    if (equals != std::string::npos) {
      const char* end = text.data() + text.size();
      const auto [stop, fault] =
          std::from_chars(text.data() + equals + 1, end, requirement.least_hits);
      if (fault != std::errc() || stop != end || requirement.least_hits < 0)
        fail("expected RULE=N with a count, found '{}'", printable(text));
    }
    requirements.push_back(requirement);
  }
  return requirements;
}

std::vector<std::string> unmet_requirements(std::span<const Requirement> requirements,
                                            const rewrite::RewriteStats& stats) {
  std::vector<std::string> messages;
  for (const auto& [rule, least_hits] : requirements) {
    const int64_t hits = std::ranges::find(stats.rules, rule, &rewrite::RuleStats::rule)->hits;
    if (hits >= least_hits) continue;
    messages.push_back(fmt::format(
        "'{0}' fired {1}, and {2} required; `rwengine explain {0} ...` shows why", rule->name,
        counted(hits, "time"), least_hits == 1 ? "1 is" : fmt::format("{} are", least_hits)));
  }
  return messages;
}

}  // namespace rw::explain
