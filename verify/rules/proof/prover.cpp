#include "verify/rules/proof/prover.h"

#include "engine/base/interrupt.h"
#include "engine/base/refusable.h"
#include "engine/lang/load/program.h"
#include "verify/rules/proof/symbolic_run.h"
#include "verify/rules/proof/weight_finder.h"

namespace rw::verify {
namespace {

enum class Attempt : uint8_t { Proved, Open, Vacuous };

const OpSet& formulas() {
  static const OpSet ops = lang::load_shipped_folder("formulas").ops;
  return ops;
}

bool has_float_data(const Instance& instance) {
  return std::ranges::any_of(instance.graph.sorted_nodes(), [](const Node* node) {
    return is_float(node->output()->type.dtype) ||
           (node->input(0) && is_float(node->input(0)->type.dtype));
  });
}

Attempt attempt_proof(Instance instance, WeightFinder& finder, TrialRunner& runner,
                      const Sampler& sampler, std::set<std::string>& assumptions) {
  constexpr size_t kFewWeights = 8;
  Terms terms;
  NumberReader numbers(terms);
  SymbolicRun run(instance.inputs, terms, numbers);
  for (const Weights& weights : finder.generalize(instance)) {
    const std::set distinct(weights.numbers.begin(), weights.numbers.end());
    for (const double number : distinct)
      numbers.add_weight(number, weights.dtype, distinct.size() <= kFewWeights);
  }
  const lang::ArithmeticLog arithmetic;
  const std::unique_ptr<Trial> trial = runner.run(instance);
  if (!trial || trial->bounds.has_lossy_rewrites()) return Attempt::Vacuous;
  const FlatGraph before(instance.graph, runner.ops(), trial->log, &formulas()),
      after(trial->rewritten, runner.ops(), trial->log, &formulas());
  if (after.is_random) return Attempt::Vacuous;
  for (const double literal : sampler.words.numbers) numbers.add_literal(literal);
  for (const lang::ArithmeticLog::Step& step : arithmetic.steps) numbers.add_step(step);
  const std::vector<Tensor> was = run.outputs_of(before), now = run.outputs_of(after);
  bool varies = false;
  for (size_t output = 0; output < was.size(); ++output) {
    if (was[output].sizes() != now[output].sizes()) return Attempt::Open;
    for (int64_t i = 0; i < was[output].count(); ++i) {
      const Term term = was[output].integer(i);
      if (term != now[output].integer(i) && term != Terms::kNaN) return Attempt::Open;
      varies |= terms.reach(term) != Reach::Literals;
    }
  }
  if (varies) assumptions.merge(run.assumptions());
  return varies ? Attempt::Proved : Attempt::Vacuous;
}

}  // namespace

std::optional<Proof> prove_on(std::span<const Instance* const> instances, TrialRunner& runner,
                              Sampler& sampler) {
  // In a short type two numbers may fall together by chance, and then one is misread.
  constexpr int kTries = 4;
  WeightFinder finder(runner, sampler);
  Proof proof;
  bool has_floats = false, misses_integers = false;
  for (const Instance* instance : instances) {
    allow_interrupt();
    Attempt attempt = Attempt::Open;
    for (int tries = 0; tries < kTries && attempt == Attempt::Open; ++tries) {
      const auto outcome = refusing_bad_input([&] {
        return attempt_proof(instance->clone(), finder, runner, sampler, proof.assumptions);
      });
      attempt = outcome ? *outcome : Attempt::Vacuous;
    }
    if (attempt == Attempt::Open && has_float_data(*instance)) return std::nullopt;
    misses_integers |= attempt == Attempt::Open;
    has_floats |= attempt == Attempt::Proved && has_float_data(*instance);
    proof.instances += attempt == Attempt::Proved ? 1 : 0;
  }
  if (proof.instances == 0 || (misses_integers && !has_floats)) return std::nullopt;
  if (misses_integers) proof.assumptions.insert("the elements are floats");
  return proof;
}

}  // namespace rw::verify
