#include "verify/gradients/derivative_verifier.h"

#include <algorithm>
#include <cmath>

#include "engine/base/interrupt.h"
#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/ops/infer.h"
#include "engine/rewrite/apply/test_case.h"
#include "engine/rewrite/gradients/differentiate.h"
#include "kernels/cpu/thread_pool.h"
#include "runtime/backends/reference/evaluator.h"
#include "verify/gradients/slope_check.h"
#include "verify/rules/instances/generator.h"
#include "verify/rules/instances/mutation.h"
#include "verify/rules/instances/test_block.h"
#include "verify/rules/judge/flat_graph.h"

namespace rw::verify {
namespace {

/// Graphs that are proposed; a few blocks get more each than many do.
constexpr int64_t kProposalsInAll = 6000, kLeastProposals = 60, kMostProposals = 2000;
constexpr int kFruitlessSimplifications = 100;

bool is_chosen(const lang::Definition& definition, const std::vector<std::string>& texts) {
  return texts.empty() || std::ranges::any_of(texts, [&](const std::string& text) {
           return definition.name.find(text) != std::string::npos;
         });
}

/// Finite differences say nothing where one term swallows the others.
bool is_moderate(const Graph& graph) {
  const auto is_fine = [](double number) {
    return number == 0 || (1e-13 < std::abs(number) && std::abs(number) <= 1e4);
  };
  for (const Node* node : graph.sorted_nodes()) {
    for (const auto& [name, value] : node->attributes) {
      const float* number = node->attributes.get_if<float>(name);
      if (number && !is_fine(*number) && !std::isinf(*number)) return false;
    }
  }
  return std::ranges::all_of(graph.constants(), [&](const Value* constant) {
    return !is_float(constant->type.dtype) ||
           std::ranges::all_of(constant->tensor.numbers(), is_fine);
  });
}

class DerivativeVerifier {
 public:
  DerivativeVerifier(const lang::Definition& block, const lang::Program& program, uint64_t seed)
      : block_(block),
        ops_(program.ops),
        derivatives_(rewrite::derivatives_in_order(program)),
        shell_{.ops = program.ops},
        sampler_(seed ^ stable_hash(block.name), block),
        verdict_{&block} {
    // A copy of a shipped block stands in the place of its original.
    if (std::ranges::count(derivatives_, &block) == 0) {
      const auto original = std::ranges::find_if(derivatives_, [&](const lang::Definition* other) {
        return other->name == block.name && other->span.source->text == block.span.source->text;
      });
      *original = &block;
    }
  }

  RuleVerdict run(int64_t proposals) {
    for (const lang::Definition& test : block_.tests) {
      const rewrite::TestCase example(test, ops_, reference_evaluator(), sampler_.next(),
                                      rewrite::TestCase::Values::Tame);
      for (int draw = 0; draw < 3 && !guilty_; ++draw)
        examine([&] { return InstanceDraft(Instance{example.model().graph.clone()}); });
    }
    for (int64_t i = 0; !guilty_ && i < (verdict_.fired < 20 ? 10 : 1) * proposals; ++i) {
      allow_interrupt();
      examine([&] { return propose(); });
    }
    if (guilty_) {
      shrink();
      verdict_.counterexample = {difference_, as_example(*guilty_)};
    }
    // Only a rule is asked to fire in every way that it has.
    const std::vector<Choice> choices = choices_of(block_);
    verdict_.covered.insert(choices.begin(), choices.end());
    return verdict_;
  }

 private:
  InstanceDraft propose() {
    sampler_.new_theme();
    if (kept_.empty() || sampler_.chance(0.4)) {
      InstanceDraft draft;
      Generator(draft, ops_, sampler_, nullptr, verdict_.covered).generate(block_);
      return draft;
    }
    InstanceDraft draft(kept_[sampler_.below(std::ssize(kept_))]);
    for (int64_t changes = sampler_.between(1, 2); changes > 0; --changes)
      mutate(draft, ops_, sampler_);
    return draft;
  }

  void examine(absl::FunctionRef<InstanceDraft()> draw) {
    auto instance = refusing_bad_input([&] { return finish(draw(), shell_, sampler_); });
    if (!instance) return;
    ++verdict_.instances;
    const SlopeCheck check = try_block(*instance);
    if (!check.compared) return;
    ++verdict_.fired;
    if (!check.difference) return kept_.push_back(std::move(*instance));
    difference_ = *check.difference;
    guilty_ = std::move(*instance);
  }

  /// Gives the float inputs values with no ties, from one of the domains that functions have.
  std::vector<std::string> draw_sources(Instance& instance) {
    const auto [low, high] = sampler_.one_of<std::pair<double, double>>(
        {{-2, 2}, {-2, 2}, {-5, 5}, {0.1, 0.9}, {1.1, 4}});
    const double share = sampler_.one_of({1.0, 1.0, 0.5});
    std::vector<std::string> wrt;
    for (auto& [name, tensor] : instance.inputs) {
      if (!is_float(tensor.dtype())) continue;
      std::vector<double> numbers(tensor.count());
      for (double& number : numbers) number = low + (high - low) * sampler_.uniform();
      tensor = Tensor::from_numbers(tensor.dtype(), tensor.sizes(), numbers);
      if (sampler_.chance(share)) wrt.push_back(name);
    }
    return wrt;
  }

  /// Symbolic dims may take sizes that an op forbids, and its kernel need not notice.
  void check_sizes(const Instance& instance) const {
    Graph graph = instance.graph.clone();
    for (size_t i = 0; i < instance.inputs.size(); ++i)
      graph.inputs()[i]->type = type_of(instance.inputs[i].tensor);
    infer_graph(ops_, graph);
    for (const Node* node : graph.sorted_nodes()) {
      const std::optional<Sizes> sizes = node->output()->type.sizes();
      if (sizes && element_count(*sizes) == 0) fail("an empty tensor has no slope");
    }
  }

  SlopeCheck try_block(Instance& instance) {
    const std::vector<std::string> wrt = draw_sources(instance);
    if (wrt.empty() || !is_moderate(instance.graph)) return {};
    const Refusable<SlopeCheck> check = refusing_bad_input([&]() -> SlopeCheck {
      check_sizes(instance);
      shell_.graph = instance.graph.clone();
      try {
        if (!rewrite::differentiate(shell_, wrt, derivatives_, reference_evaluator())
                 .used.contains(&block_))
          return {};
      } catch (const lang::DiagnosticError& error) {
        return blame(instance, error.diagnostics().front());
      }
      return check_slopes(instance, shell_, wrt, sampler_);
    });
    return check ? *check : SlopeCheck();
  }

  /// A line that fails counts if it is this block's, and the graph itself can run.
  SlopeCheck blame(const Instance& instance, const lang::Diagnostic& fault) const {
    const lang::Span line = fault.related.empty() ? fault.span : fault.related[0].span;
    if (line.source != block_.span.source || line.begin < block_.span.begin ||
        line.begin >= block_.span.end)
      return {};
    FlatGraph(instance.graph, ops_, FoldLog()).run(instance.inputs);
    return {true, fault.message};
  }

  void shrink() {
    const auto bulk_of = [&](const Instance& instance) {
      return to_test_block(instance, ops_).size();
    };
    for (int fruitless = 0; fruitless < kFruitlessSimplifications; ++fruitless) {
      Refusable<Instance> smaller = refusing_bad_input([&] {
        InstanceDraft draft(*guilty_);
        simplify(draft, ops_, sampler_);
        return finish(draft, shell_, sampler_);
      });
      if (!smaller) continue;
      const SlopeCheck check = try_block(*smaller);
      if (!check.difference || bulk_of(*smaller) >= bulk_of(*guilty_)) continue;
      difference_ = *check.difference;
      guilty_ = std::move(*smaller);
      fruitless = 0;
    }
  }

  /// A block's test is only a graph.
  std::string as_example(const Instance& instance) const {
    std::string text = to_test_block(instance, ops_);
    const size_t start = text.rfind('\n', text.rfind("expect"));
    return text.erase(start, text.find('\n', start + 1) - start);
  }

  const lang::Definition& block_;
  const OpSet& ops_;
  rewrite::Derivatives derivatives_;
  Model shell_;
  Sampler sampler_;
  RuleVerdict verdict_;
  std::vector<Instance> kept_;
  std::optional<Instance> guilty_;
  std::string difference_;
};

}  // namespace

std::vector<RuleVerdict> verify_derivatives(const lang::Program& program,
                                            const VerifyOptions& options) {
  std::vector<RuleVerdict> verdicts;
  for (const lang::Definition* block : program.derivatives) {
    if (is_chosen(*block, options.only)) verdicts.push_back({block});
  }
  if (verdicts.empty()) return {};
  const int64_t proposals =
      options.effort * std::clamp(kProposalsInAll / std::ssize(program.derivatives),
                                  kLeastProposals, kMostProposals);
  cpu::ThreadPool().run(std::ssize(verdicts), [&](int64_t task, int) {
    verdicts[task] = DerivativeVerifier(*verdicts[task].rule, program, options.seed).run(proposals);
  });
  return verdicts;
}

std::vector<RuleVerdict> verify_program(const lang::Program& program,
                                        const VerifyOptions& options) {
  std::vector<RuleVerdict> derivatives = verify_derivatives(program, options);
  const auto is_wanted = [&](const lang::Definition* rule) {
    return is_chosen(*rule, options.only);
  };
  if (!derivatives.empty() && std::ranges::none_of(program.rules, is_wanted)) return derivatives;
  std::vector<RuleVerdict> verdicts = verify_rules(program, options);
  std::ranges::move(derivatives, std::back_inserter(verdicts));
  return verdicts;
}

}  // namespace rw::verify
