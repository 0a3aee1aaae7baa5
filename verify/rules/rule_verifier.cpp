#include "verify/rules/rule_verifier.h"

#include "engine/base/interrupt.h"
#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/rewrite/apply/test_case.h"
#include "verify/rules/fragility.h"
#include "verify/rules/instances/generator.h"
#include "verify/rules/instances/mutation.h"
#include "verify/rules/instances/ranking.h"
#include "verify/rules/instances/test_block.h"
#include "verify/rules/instances/validity.h"
#include "verify/rules/judge/judge.h"
#include "verify/rules/judge/session_judge.h"
#include "verify/rules/proof/symbolic_run.h"
#include "verify/rules/witnesses.h"

namespace rw::verify {
namespace {

constexpr size_t kMostKeptInstances = 120;
constexpr int64_t kMostKeptElements = 500;
constexpr int kInputDraws = 3, kFruitlessShrinkings = 300;
/// What building, inferring and rewriting a node costs, against running it once.
constexpr int64_t kWorkPerNode = 8, kWorkPerAttempt = 25, kMostShrinkingWork = 1'000'000;

constexpr int64_t kDrawsPerWork = 40, kWorkOfLongInstance = 1000;

/// For each this much work, one more instance is proved and stressed, and has its attributes
/// varied.
constexpr int64_t kWorkPerProof = 2'500, kWorkPerSweep = 20'000;

class RuleVerifier {
 public:
  RuleVerifier(const lang::Definition& rule, const OpSet& ops, uint64_t seed)
      : rule_(rule),
        ops_(ops),
        shell_{.ops = ops},
        runner_(rule, ops),
        sampler_(seed ^ stable_hash(rule.name), rule, &ops),
        verdict_{&rule},
        witnesses_(rule) {
    for (const DType dtype : sampler_.words.dtypes)
      wrapping_ |= dtype_bits(dtype) < 32 ? dtype_bit(dtype) : 0;
  }

  RuleVerdict run(std::span<const RuleTest> tests, int64_t work) {
    for (const RuleTest& test : tests) {
      if (!guilty_ && std::ranges::count(test.rules, &rule_) > 0) add_test(*test.test);
    }
    sampler_.longest = work / 8;
    // A rule that seldom fires gets longer.
    // Long instances have a budget of their own, so that they do not crowd out the many short ones.
    for (int64_t on_long = 0; !guilty_ && work_ - on_long < (verdict_.fired < 20 ? 3 : 1) * work;) {
      allow_interrupt();
      const int64_t before = work_;
      try_draft([&] { return propose(); });
      if (work_ - before > kWorkOfLongInstance && on_long < work / 2) on_long += work_ - before;
      if (on_long >= work / 2) sampler_.longest = std::min<int64_t>(sampler_.longest, 64);
    }
    sampler_.longest = work / 8;
    vary_attributes(work / kWorkPerSweep);
    pass_bounds(work / 4);
    if (guilty_) {
      if (!never_stops_) shrink();
      verdict_.counterexample = {difference_, to_test_block(*guilty_, ops_)};
      return verdict_;
    }
    const std::vector<const Instance*> varied = most_varied(kept_, work / kWorkPerProof);
    prove(varied);
    for (int64_t i = 0;
         i < work / kWorkPerProof && !varied.empty() && !rule_.fragility && !verdict_.weakness;
         ++i) {
      allow_interrupt();
      if (const auto found = find_weakness(*varied[i % varied.size()], runner_, sampler_))
        verdict_.weakness = {found->difference, to_test_block(found->instance, ops_)};
    }
    return verdict_;
  }

 private:
  Refusable<Instance> attempt(absl::FunctionRef<InstanceDraft()> draw) {
    work_ += kWorkPerAttempt;
    const int64_t drawn = sampler_.elements_drawn;
    Refusable<Instance> instance =
        refusing_bad_input([&] { return finish(draw(), shell_, sampler_); });
    work_ += (sampler_.elements_drawn - drawn) / kDrawsPerWork;
    return instance;
  }

  void try_draft(absl::FunctionRef<InstanceDraft()> draw) {
    if (Refusable<Instance> instance = attempt(draw)) examine(std::move(*instance));
  }

  /// Random changes may pass over an attribute, and this gives each one of each node its turn.
  void vary_attributes(int64_t instance_count) {
    std::vector<Instance> originals;
    for (const Instance* instance : most_varied(kept_, instance_count))
      originals.push_back(instance->clone());
    for (const Instance& original : originals) {
      for (size_t turn = 0; turn < count_attribute_turns(original.graph, ops_) && !guilty_;
           ++turn) {
        try_draft([&] {
          InstanceDraft draft(original);
          vary_attribute(draft, ops_, sampler_, turn);
          return draft;
        });
      }
    }
  }

  /// A fault past a bound needs a number at that bound and one certain axis beyond it, which
  /// random changes seldom bring together.
  void pass_bounds(int64_t work) {
    std::vector<Instance> originals;
    for (const Instance* instance : most_varied(kept_, kMostKeptInstances))
      originals.push_back(instance->clone());
    const int64_t end = work_ + work;
    for (const Instance& original : originals) {
      for (const Stretch& stretch : stretches_of(original, sampler_)) {
        if (guilty_ || work_ > end) return;
        try_draft([&] {
          InstanceDraft draft(original);
          stretch_axis(draft, ops_, sampler_, stretch);
          return draft;
        });
      }
    }
  }

  void prove(std::vector<const Instance*> instances) {
    if (!witnesses_.cover_the_rule() || witnesses_.largest_tensor() > kMostSymbolicElements) return;
    std::ranges::copy(witnesses_.instances(), std::back_inserter(instances));
    verdict_.proof = prove_on(instances, runner_, sampler_);
    for (const int64_t bound : Vocabulary(rule_, nullptr).bounds) {
      // Greater numbers stand for "no end".
      if (verdict_.proof && bound > sampler_.longest && bound < INT32_MAX)
        verdict_.proof->assumptions.insert(fmt::format("no length reaches {}", bound));
    }
  }

  void add_test(const lang::Definition& test) {
    // With other rules out of the way, the engine's clean-up may still be what lets this one fire.
    for (const bool cleaned : {false, true}) {
      Refusable<Instance> instance = attempt([&] {
        rewrite::TestCase test_case(test, ops_, reference_evaluator(), sampler_.next());
        if (cleaned) test_case.rewrite({});
        Instance given{test_case.model().graph.clone()};
        int64_t size = 2;
        for (const Value* input : given.graph.inputs()) {
          for (const Dim dim : input->type.shape.value_or(Shape())) {
            if (dim.symbol_name() && given.sizes.emplace(*dim.symbol_name(), size).second)
              size = size % 3 + 2;
          }
        }
        return InstanceDraft(given);
      });
      if (!instance) return;
      if (cleaned && instance->graph.node_count() == tests_.back().graph.node_count()) return;
      tests_.push_back(instance->clone());
      if (!guilty_) examine(std::move(*instance));
    }
  }

  const Instance& any_of(const std::vector<Instance>& instances) {
    return instances[sampler_.below(std::ssize(instances))];
  }

  InstanceDraft propose() {
    sampler_.new_theme();
    const double roll = sampler_.uniform();
    const bool from_test = !tests_.empty() && (roll < 0.2 || (kept_.empty() && roll < 0.5));
    InstanceDraft draft = from_test                       ? InstanceDraft(any_of(tests_))
                          : roll < 0.72 && !kept_.empty() ? InstanceDraft(any_of(kept_))
                                                          : InstanceDraft();
    const bool is_fresh = draft.outputs.empty(), regrows = !is_fresh && sampler_.chance(0.25);
    if (is_fresh || regrows) {
      const auto seed_match = regrows ? MatchTrace::find(rule_, draft.graph, ops_) : std::nullopt;
      const ScopedWork counted{work_, draft.graph};
      Generator(draft, ops_, sampler_, seed_match ? &*seed_match : nullptr, verdict_.covered)
          .generate(rule_);
      return draft;
    }
    for (int64_t changes = sampler_.one_of({1, 1, 1, 2, 2, 3}); changes > 0; --changes)
      mutate(draft, ops_, sampler_);
    return draft;
  }

  /// Charges for the nodes of a graph, also if building it throws.
  struct ScopedWork {
    int64_t& work;
    const Graph& graph;
    ~ScopedWork() { work += kWorkPerNode * graph.node_id_limit(); }
  };

  /// On a difference, the instance keeps the inputs that show it.
  Judgement try_rule(Instance& instance, int draws) {
    work_ += kWorkPerNode * static_cast<int64_t>(instance.graph.node_count());
    // The graph may be too large, or have an op that cannot run.
    const auto outcome = refusing_bad_input([&] { return rewrite_and_compare(instance, draws); });
    const bool counts = outcome && (!outcome->difference || is_valid_at_its_sizes(instance, ops_));
    return counts ? *outcome : Judgement();
  }

  Judgement rewrite_and_compare(Instance& instance, int draws) {
    Judgement outcome;
    const std::unique_ptr<Trial> trial = runner_.run(instance);
    if (!trial) return {};
    const BoundCheck& observer = trial->bounds;
    if (observer.has_run_out() && !guilty_) {
      work_ += kWorkPerNode * Trial::kMostRewrites;
      outcome = {true, runner_.find_runaway(instance)};
      never_stops_ = outcome.difference.has_value();
      if (never_stops_) return outcome;
    }
    if (has_sequences(instance.graph)) return compare_sessions(instance, trial->rewritten, ops_);
    const Judge judge({instance.graph, ops_, trial->log}, {trial->rewritten, ops_, trial->log},
                      wrapping_);
    NamedTensors inputs = instance.inputs;
    for (int draw = 0; draw < draws && !outcome.difference; ++draw) {
      for (NamedTensor& input : inputs) {
        if (draw == 0) continue;
        input.tensor = sampler_.values(input.tensor.dtype(), input.tensor.sizes(), false);
        work_ += input.tensor.count() / kDrawsPerWork;
      }
      const Judgement judgement =
          observer.has_lossy_rewrites() ? observer.compare(inputs) : judge.compare(inputs);
      work_ += judge.cost() * (draw == 0 ? 3 : 1);
      outcome = {outcome.compared || judgement.compared, judgement.difference};
      if (judgement.compared) instance.inputs = inputs;
    }
    return outcome;
  }

  void examine(Instance instance) {
    ++verdict_.instances;
    const lang::BranchLog branches;
    const Judgement judgement = try_rule(instance, 1 + kInputDraws);
    if (!judgement.compared) return;
    ++verdict_.fired;
    if (judgement.difference) {
      difference_ = *judgement.difference;
      guilty_ = std::move(instance);
      return;
    }
    witnesses_.offer(instance, branches);
    const auto is_long = [](const NamedTensor& input) {
      return input.tensor.count() > kMostKeptElements;
    };
    if ((std::ranges::any_of(instance.inputs, is_long) || !is_standard_conforming(instance)) &&
        kept_.size() > 3)
      return;
    if (!characters_.insert(stable_hash(character_of(instance))).second && !sampler_.chance(0.1))
      return;
    note_coverage(instance.graph.clone());
    if (kept_.size() < kMostKeptInstances)
      kept_.push_back(std::move(instance));
    else
      kept_[sampler_.below(std::ssize(kept_))] = std::move(instance);
  }

  void note_coverage(Graph graph) {
    try {
      const std::optional<MatchTrace> trace = MatchTrace::find(rule_, graph, ops_);
      if (!trace) return;
      for (const auto& [path, choice] : trace->choices) verdict_.covered.insert(choice);
    } catch (const lang::BudgetError&) {
      // It then counts for no alternative.
    }
  }

  void shrink() {
    int64_t bulk = bulk_of(*guilty_, ops_);
    const int64_t end = work_ + kMostShrinkingWork;
    for (int fruitless = 0; fruitless < kFruitlessShrinkings && work_ < end; ++fruitless) {
      Refusable<Instance> smaller = attempt([&] {
        InstanceDraft draft(*guilty_);
        for (int64_t changes = sampler_.between(1, 3); changes > 0; --changes)
          simplify(draft, ops_, sampler_);
        return draft;
      });
      if (!smaller || bulk_of(*smaller, ops_) >= bulk) continue;
      const Judgement judgement = try_rule(*smaller, 1 + kInputDraws);
      if (!judgement.difference || bulk_of(*smaller, ops_) >= bulk) continue;
      bulk = bulk_of(*smaller, ops_);
      difference_ = *judgement.difference;
      guilty_ = std::move(*smaller);
      fruitless = 0;
    }
  }

  const lang::Definition& rule_;
  const OpSet& ops_;
  Model shell_;
  TrialRunner runner_;
  Sampler sampler_;
  RuleVerdict verdict_;
  Witnesses witnesses_;
  DTypeSet wrapping_ = kUnsignedDTypes;
  int64_t work_ = 0;
  std::vector<Instance> tests_, kept_;
  std::set<uint64_t> characters_;
  std::optional<Instance> guilty_;
  std::string difference_;
  bool never_stops_ = false;
};

}  // namespace

RuleVerdict verify_rule(const lang::Definition& rule, const OpSet& ops,
                        std::span<const RuleTest> tests, uint64_t seed, int64_t work) {
  return RuleVerifier(rule, ops, seed).run(tests, work);
}

}  // namespace rw::verify
