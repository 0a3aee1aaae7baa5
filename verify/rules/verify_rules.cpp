#include "verify/rules/verify_rules.h"

#include <algorithm>
#include <functional>
#include <mutex>

#include "engine/base/error.h"
#include "engine/base/progress.h"
#include "engine/base/text.h"
#include "kernels/cpu/thread_pool.h"

namespace rw::verify {
namespace {

constexpr int64_t kWorkInAll = 10'000'000, kLeastWorkPerRule = 40'000, kMostWorkPerRule = 800'000;

std::string describe_proof(const Proof& proof) {
  constexpr size_t kMostShown = 8;
  // Those about single numbers sort first, and matter least.
  std::vector<std::string> shown(proof.assumptions.rbegin(), proof.assumptions.rend());
  shown.resize(std::min(shown.size(), kMostShown));
  const size_t left = proof.assumptions.size() - shown.size();
  if (left > 0)
    shown.push_back(
        fmt::format("and {} read likewise", counted(static_cast<int64_t>(left), "more number")));
  return shown.empty() ? "" : fmt::format("{:<10} assuming: {}\n", "", join(shown, "; "));
}

std::string describe_verdict(const RuleVerdict& verdict, bool strictly) {
  const lang::Definition& rule = *verdict.rule;
  const char* word = verdict.counterexample      ? "UNSOUND"
                     : verdict.fired == 0        ? "UNVERIFIED"
                     : !verdict.passed(strictly) ? "FRAGILE"
                     : verdict.proof             ? "proved"
                                                 : "ok";
  std::string text = fmt::format("{:<10} {}: fired on {} of {}", word, rule.name, verdict.fired,
                                 counted(verdict.instances, "instance"));
  text += verdict.proof ? fmt::format(", equal for all values on {}\n{}", verdict.proof->instances,
                                      describe_proof(*verdict.proof))
                        : "\n";
  if (rule.fragility && verdict.passed())
    text += fmt::format("{:<10} fragile, as it says: {}\n", "",
                        printable(*rule.fragility->literal.text()));
  if (const auto& found = verdict.weakness) {
    text += fmt::format(
        "{}\nMend it, or add the line: fragile \"why that is acceptable\". This shows it:\n{}",
        lang::render({strictly ? lang::Severity::Failure : lang::Severity::Warning, rule.name_span,
                      fmt::format("'{}' is fragile: {}", rule.name, found->difference)}),
        found->test);
  }
  if (const auto& found = verdict.counterexample) {
    text += fmt::format(
        "{}\nPaste this into the rule; it passes once the rule refuses the case:\n{}",
        lang::render({lang::Severity::Failure, rule.name_span, found->difference}), found->test);
  } else if (verdict.fired == 0) {
    text += lang::render({lang::Severity::Failure, rule.name_span,
                          "it never fired on a graph that runs; give it a test where it does"}) +
            "\n";
  }
  return text;
}

/// An alternative of a shared pattern need fire in only one of the rules that use it.
std::string describe_gaps(std::span<const RuleVerdict> verdicts) {
  std::set<Choice> settled;
  for (const RuleVerdict& verdict : verdicts)
    settled.insert(verdict.covered.begin(), verdict.covered.end());
  std::string text;
  for (const RuleVerdict& verdict : verdicts) {
    std::vector<Choice> gaps = choices_of(*verdict.rule);
    std::erase_if(gaps, [&](const Choice& choice) {
      return !verdict.passed() || !settled.insert(choice).second;
    });
    for (auto first = gaps.begin(); first != gaps.end();) {
      const auto end = std::find_if(first, gaps.end(), [&](const Choice& other) {
        return other.at != first->at || other.span().begin != first->span().begin;
      });
      const std::string ways = join(std::span(first, end), ", ", std::mem_fn(&Choice::describe));
      text += lang::render({lang::Severity::Note, first->span(),
                            fmt::format("'{}' never fired with {}", verdict.rule->name, ways)}) +
              "\n";
      first = end;
    }
  }
  return text;
}

}  // namespace

int64_t work_per_rule(size_t rule_count) {
  return std::clamp(kWorkInAll / static_cast<int64_t>(rule_count), kLeastWorkPerRule,
                    kMostWorkPerRule);
}

std::vector<RuleVerdict> verify_rules(const lang::Program& program, const VerifyOptions& options) {
  std::vector<RuleVerdict> verdicts;
  for (const lang::Definition* rule : program.rules) {
    const auto is_in_name = [&](const std::string& text) {
      return rule->name.find(text) != std::string::npos;
    };
    if (options.only.empty() || std::ranges::any_of(options.only, is_in_name))
      verdicts.push_back({rule});
  }
  if (verdicts.empty() && !options.only.empty())
    fail("no rule's name contains '{}'", printable(join(options.only, "' or '")));
  if (verdicts.empty()) return {};
  const std::vector<RuleTest> tests = find_tests(program);
  const int64_t work = options.effort * work_per_rule(program.rules.size());
  Progress progress("verifying", verdicts.size());
  std::mutex drawing;
  cpu::ThreadPool pool;
  pool.run(std::ssize(verdicts), [&](int64_t task, int) {
    verdicts[task] = verify_rule(*verdicts[task].rule, program.ops, tests, options.seed, work);
    const std::lock_guard lock(drawing);
    progress.advance();
  });
  return verdicts;
}

std::string summarize(std::span<const RuleVerdict> verdicts, bool strictly) {
  std::string passed, failed;
  for (const RuleVerdict& verdict : verdicts)
    (verdict.passed() && !verdict.weakness ? passed : failed) +=
        describe_verdict(verdict, strictly);
  const auto count = [&](auto holds) { return std::ranges::count_if(verdicts, holds); };
  const int64_t unsound = count([](auto& verdict) { return verdict.counterexample.has_value(); }),
                good = count([&](auto& verdict) { return verdict.passed(strictly); }),
                unverified = count([](auto& verdict) { return verdict.fired == 0; }),
                proved = count([](auto& verdict) { return verdict.proof.has_value(); }),
                fragile = count([](auto& verdict) { return verdict.weakness.has_value(); });
  return fmt::format("{}{}{}{}{}{} passed, {} unsound, {} unverified\n", passed,
                     describe_gaps(verdicts), failed,
                     proved > 0 ? counted(proved, "rule") + " proved\n" : "",
                     fragile > 0 ? counted(fragile, "fragile rule") + " without a reason\n" : "",
                     good, unsound, unverified);
}

}  // namespace rw::verify
