#include "verify/model/model_check.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/explain/history.h"
#include "engine/graph/walk.h"
#include "verify/compare.h"
#include "verify/model/length_bounds.h"
#include "verify/model/rounding_nudge.h"

namespace rw::verify {
namespace {

constexpr int kMostNudgedRuns = 8;
/// Of the bounds on lengths, and in the units of `estimate_work`.
constexpr size_t kMostLengths = 6;
constexpr double kMostWork = 4e9;

const SampleOptions kSamples[]{
    {.seed = 0, .batch = 1, .length = 8},
    {.seed = 1, .batch = 2, .length = 13, .padding = Padding::Right},
    {.seed = 2, .batch = 1, .length = 1},
    {.seed = 3, .batch = 2, .length = 64, .padding = Padding::Right},
    {.seed = 4, .batch = 2, .length = 6, .padding = Padding::Left, .empties = true},
    {.seed = 5, .batch = 2, .length = 4, .padding = Padding::Whole, .stagger = 1},
    {.seed = 6, .batch = 3, .length = 5, .padding = Padding::Scattered, .spread = 1},
    {.seed = 7, .batch = 2, .length = 7, .padding = Padding::Scattered, .spread = 8},
    {.seed = 8, .batch = 2, .length = 3, .spread = 512},
    {.seed = 9, .batch = 2, .length = 3, .spread = 1.0 / 64},
};

CompiledModel compile_plainly(Model model) {
  return CompiledModel(std::move(model), {.device = Device::Reference});
}

/// Rounding adds up over the layers, and the coarsest type in the model sets its size.
double model_tolerance(const Graph& graph) {
  double tolerance = 1e-4;
  for_each_node(graph, [&](const Node& node) {
    const DType dtype = node.output()->type.dtype;
    if (is_float(dtype)) tolerance = std::max(tolerance, 16 * dtype_epsilon(dtype));
  });
  return tolerance;
}

/// Lets the first rewrites through, and refuses the rest.
class FirstRewrites : public explain::History {
 public:
  FirstRewrites(const OpSet& ops, int64_t count) : explain::History(ops), count_(count) {}
  bool approve(const rewrite::Rewrite& rewrite) override {
    return std::ssize(entries()) < count_ && explain::History::approve(rewrite);
  }

 private:
  int64_t count_;
};

std::string describe_shapes(const NamedTensors& inputs) {
  constexpr size_t kMostShown = 3;
  std::vector<std::string> shown;
  for (const auto& [name, tensor] : std::span(inputs).first(std::min(kMostShown, inputs.size())))
    shown.push_back(printable(name) + ": " + to_string(type_of(tensor)));
  return inputs.empty() ? "no inputs" : list_some(shown, std::ssize(inputs));
}

}  // namespace

ModelCheck::ModelCheck(Model original, const std::optional<NamedTensors>& inputs,
                       std::optional<double> tolerance)
    : original_(std::move(original)), sampler_(original_), draws_(original_) {
  tolerance_ = tolerance.value_or(model_tolerance(sampler_->model().graph));
  Model seeded = original_.clone();
  if (!draws_->fix(seeded)) draws_.reset();
  compiled_ = compile_plainly(draws_ ? std::move(seeded) : original_.clone());
  if (inputs) {
    sampler_.reset();
    add_trial([&] { return *inputs; });
  } else {
    for (const SampleOptions& options : kSamples) {
      if (add_trial([&] { return sampler_->sample(options); }))
        trials_.back().is_extreme = options.spread > 100;
    }
    try_bounds_of(original_);
  }
  if (trials_.empty()) {
    fail("cannot verify, since the original model does not run on {} inputs: {}{}",
         inputs ? "these" : "made-up", problem_, inputs ? "" : "\nGive it real ones with --inputs");
  }
}

bool ModelCheck::add_trial(absl::FunctionRef<NamedTensors()> inputs) {
  Refusable<Trial> trial = refusing_bad_input([&] {
    NamedTensors given = inputs();
    return Trial{given, Session(*compiled_).run(given)};
  });
  if (!trial && trials_.empty()) problem_ = trial.refusal().reason;
  if (!trial || std::ranges::none_of(trial->expected, has_finite_element, &NamedTensor::tensor))
    return false;
  trial->outputs.resize(trial->expected.size());
  trials_.push_back(std::move(*trial));
  return true;
}

bool ModelCheck::try_length(int64_t length, bool of_batch) {
  bool is_affordable = false;
  const auto is_tried = [&](int64_t size, int64_t other, double most_work) {
    SampleOptions options{.batch = of_batch ? size : other, .length = of_batch ? other : size};
    if (estimate_work(sampler_->model().graph, sampler_->sizes(options)) > most_work) return false;
    is_affordable = true;
    bool runs = false;
    // These two seeds give each flag its two values.
    for (const uint64_t seed : {0, 7}) {
      options.seed = seed + 8 * trials_.size();
      if (seed == 0 || sampler_->has_flags())
        runs |= add_trial([&] { return sampler_->sample(options); });
    }
    return runs;
  };
  is_tried(length, 1, kMostWork / 64);
  // As far past the bound as is cheap, so that what lies beyond it counts in a maximum too. The
  // model may allow only some lengths, or have a greater bound that ends a run.
  return is_tried(4 * length + 1, 8, kMostWork / 64) || is_tried(2 * length, 2, kMostWork / 8) ||
         is_tried((length + length / 8) / 32 * 32 + 32, 1, kMostWork) ||
         is_tried(length + 1, 1, kMostWork) || is_affordable;
}

void ModelCheck::try_bounds_of(const Model& model) {
  if (!sampler_) return;
  size_t tried = 0;
  const std::set<LengthBound> bounds = find_length_bounds(InputSampler(model));
  for (const LengthBound& bound : bounds | std::views::reverse) {
    // The usual sets pass the least ones.
    if (bound.length <= (bound.of_batch ? 2 : 32) || tried == kMostLengths ||
        !bounds_.insert(bound).second)
      continue;
    if (try_length(bound.length, bound.of_batch)) {
      ++tried;
      continue;
    }
    caveats_.insert(fmt::format(
        "warning: --verify tried no length past {}, a bound in the graph, since that would take "
        "long. Give such inputs with --inputs",
        bound.length));
  }
}

std::string ModelCheck::describe_inputs() const {
  return counted(std::ssize(trials_), "input set");
}

/// The draws then count as noise.
void ModelCheck::draw_freely() {
  draws_.reset();
  compiled_ = compile_plainly(original_.clone());
  for (Trial& trial : trials_) trial.nudged_runs = 0;
}

void ModelCheck::measure_more_noise(Trial& trial) const {
  Session session(*compiled_);
  bool overflowed = false;
  session.set_result_hook(rounding_nudge(trial.nudged_runs++, overflowed));
  // A nudge that makes an index or a size invalid says nothing of the outputs.
  const Refusable<NamedTensors> nudged =
      refusing_bad_input([&] { return session.run(trial.inputs); });
  for (size_t i = 0; nudged && i < nudged->size(); ++i) {
    const Tensor &expected = trial.expected[i].tensor, &found = (*nudged)[i].tensor;
    auto& [noise, overflows] = trial.outputs[i];
    if (overflowed && is_computable(found.dtype()) && found.count() == expected.count()) {
      overflows.resize(found.count());
      for (int64_t at = 0; at < found.count(); ++at)
        overflows[at] = overflows[at] || std::isnan(found.number(at));
    }
    noise.widen(measure_deviation(expected, found, 0, overflows));
  }
}

std::optional<std::string> ModelCheck::judge(Trial& trial, const NamedTensors& found) {
  for (size_t i = 0; i < trial.expected.size(); ++i) {
    const auto& [name, expected] = trial.expected[i];
    const auto& [noise, overflows] = trial.outputs[i];
    if (measure_deviation(expected, found.at(i).tensor, tolerance_, {}).is_within({})) continue;
    for (;; measure_more_noise(trial)) {
      const Deviation deviation =
          measure_deviation(expected, found[i].tensor, tolerance_, overflows);
      if (deviation.is_within(noise)) break;
      if (trial.nudged_runs < kMostNudgedRuns) continue;
      return fmt::format("output '{}' {} (on {})", printable(name), deviation.description,
                         describe_shapes(trial.inputs));
    }
    const bool overflows_much = 10 * std::ranges::count(overflows, true) > expected.count();
    if (trial.is_extreme || (!noise.is_gross() && !overflows_much)) continue;
    caveats_.insert(fmt::format(
        "warning: --verify says little of output '{}': on some inputs, rounding, overflow or "
        "chance alone changes much of it",
        printable(name)));
  }
  return std::nullopt;
}

std::optional<std::string> ModelCheck::find_fault(Model rewritten) {
  if (draws_ && !draws_->fix(rewritten)) draw_freely();
  try {
    Session session(compile_plainly(std::move(rewritten)));
    for (Trial& trial : trials_) {
      if (auto difference = judge(trial, session.run(trial.inputs))) return difference;
    }
  } catch (const Error& error) {
    return fmt::format("the rewritten model does not run: {}", error.what());
  }
  return std::nullopt;
}

std::string ModelCheck::blame(
    absl::FunctionRef<rewrite::RewriteStats(Model&, rewrite::RewriteObserver&)> replay,
    int64_t rewrites) {
  std::string report = "the difference did not show again";
  // After `good` rewrites the results are the same, and after `bad` they differ.
  for (int64_t good = -1, bad = rewrites + 1; bad - good > 1;) {
    const int64_t count = good + (bad - good) / 2;
    Model model = original_.clone();
    FirstRewrites observer(original_.ops, count);
    replay(model, observer);
    const std::optional<std::string> fault = find_fault(std::move(model));
    (fault ? bad : good) = count;
    if (fault && observer.entries().empty())
      return "no rule is at fault: the engine's own clean-up changes the results";
    if (!fault) continue;
    const explain::History::Entry& entry = observer.entries().back();
    report = fmt::format(
        "{}\nthe original's nodes: {}\n{}",
        lang::render(
            {lang::Severity::Failure, entry.rule->clauses.back().span,
             fmt::format("rewrite {} of {}, by '{}', is the first to change the results: {}", count,
                         rewrites, entry.rule->name, *fault)}),
        printable(join(entry.sources, ", ")), explain::to_diff(entry, count));
    report.pop_back();
  }
  return report;
}

}  // namespace rw::verify
