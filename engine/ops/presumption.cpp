#include "engine/ops/presumption.h"

#include <algorithm>

#include "engine/base/scoped.h"

namespace rw {
namespace {

thread_local Presumption* running_presumption = nullptr;
thread_local size_t presumed_answers = 0;

DimAssumptions all_of(const std::vector<DimGroup>& groups) {
  DimAssumptions assumptions;
  for (const DimGroup& group : groups) assumptions.add(group);
  return assumptions;
}

}  // namespace

Presumption::Presumption(const DimAssumptions& candidates,
                         const std::map<std::string, Dim>& symbols) {
  for (const DimGroup& group : candidates.groups()) {
    std::vector<Dim> members;
    for (const std::string& name : group.symbols) {
      if (const auto found = symbols.find(name); found != symbols.end())
        members.push_back(found->second);
    }
    if (members.empty() || (members.size() == 1 && members[0].bounds().low >= group.bounds.low))
      continue;
    open_.add(group);
    for (const Dim member : members) open_.add({{*member.symbol_name()}, member.bounds()});
  }
}

bool Presumption::leans(absl::FunctionRef<void()> work) {
  answered_.clear();
  const Scoped running(running_presumption, open_.empty() ? nullptr : this);
  work();
  return !answered_.empty();
}

DimAssumptions Presumption::needed() const {
  std::vector<DimGroup> groups = open_.groups();
  const auto suffices = [&] {
    const DimAssumptions fewer = all_of(groups);
    return std::ranges::all_of(answered_, [&](const Question& question) {
      return question.compare(fewer.apply(question.a), fewer.apply(question.b)).has_value();
    });
  };
  for (DimGroup& group : groups) {
    const DimGroup whole = std::exchange(group, {});
    if (suffices()) continue;
    group = {whole.symbols};
    if (!suffices()) group = whole;
  }
  return all_of(groups);
}

Dim Presumption::presumed(Dim dim) {
  if (dim.is_constant()) return dim;
  const auto [entry, is_new] = presumed_.try_emplace(dim.polynomial());
  if (is_new) entry->second = open_.apply(dim);
  return entry->second;
}

std::optional<bool> Presumption::decide(DimComparison compare, Dim a, Dim b) {
  std::optional<bool> answer = compare(a, b);
  Presumption* running = answer ? nullptr : running_presumption;
  if (!running) return answer;
  answer = compare(running->presumed(a), running->presumed(b));
  if (!answer) return answer;
  running->answered_.push_back({compare, a, b});
  ++presumed_answers;
  return answer;
}

size_t Presumption::count() { return presumed_answers; }

}  // namespace rw
