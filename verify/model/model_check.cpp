#include "verify/model/model_check.h"

#include <algorithm>
#include <ranges>

#include "engine/base/text.h"
#include "engine/explain/history.h"
#include "engine/graph/walk.h"
#include "verify/compare.h"
#include "verify/model/length_bounds.h"
#include "verify/model/rounding_nudge.h"

namespace rw {
namespace {

constexpr int kMostNudgedRuns = 8;
/// Of the bounds on lengths, and in the units of `estimate_work`.
constexpr size_t kMostLengths = 4;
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
class FirstRewrites : public History {
 public:
  FirstRewrites(const OpSet& ops, int64_t count) : History(ops), count_(count) {}
  bool approve(const Rewrite& rewrite) override {
    return std::ssize(entries()) < count_ && History::approve(rewrite);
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
    for (const SampleOptions& options : kSamples)
      add_trial([&] { return sampler_->sample(options); });
    try_bounds_of(original_);
  }
  if (trials_.empty()) {
    fail("cannot verify, since the original model does not run on {} inputs: {}{}",
         inputs ? "these" : "made-up", problem_, inputs ? "" : "\nGive it real ones with --inputs");
  }
}

void ModelCheck::add_trial(FunctionRef<NamedTensors()> inputs) {
  try {
    Trial trial{inputs()};
    trial.expected = Session(*compiled_).run(trial.inputs);
    if (std::ranges::any_of(trial.expected, has_finite_element, &NamedTensor::tensor))
      trials_.push_back(std::move(trial));
  } catch (const Error& error) {
    if (trials_.empty()) problem_ = error.what();
  }
}

void ModelCheck::try_bounds_of(const Model& model) {
  if (!sampler_) return;
  const SizesByName one_row = sampler_->sizes({.batch = 1}),
                    two_rows = sampler_->sizes({.batch = 2});
  const auto is_batch = [&](const auto& symbol) {
    return size_in(one_row, symbol.second) != size_in(two_rows, symbol.second);
  };
  size_t tried = 0;
  const auto bounds = find_length_bounds(InputSampler(model).model());
  for (const auto& [bound, symbols] : bounds | std::views::reverse) {
    if (tried == kMostLengths || !lengths_.insert(bound).second) continue;
    const bool of_batch = !symbols.empty() && std::ranges::all_of(symbols, is_batch);
    const auto is_tried = [&](int64_t length, int64_t other, double most_work) {
      const SampleOptions options{.seed = lengths_.size(),
                                  .batch = of_batch ? length : other,
                                  .length = of_batch ? other : length};
      if (estimate_work(sampler_->model().graph, sampler_->sizes(options)) > most_work)
        return false;
      add_trial([&] { return sampler_->sample(options); });
      return true;
    };
    // As far past the bound as is cheap, so that what lies beyond it counts in a maximum too.
    if (is_tried(4 * bound + 1, 8, kMostWork / 64) || is_tried(2 * bound + 1, 2, kMostWork / 8) ||
        is_tried(bound + bound / 8 + 1, 1, kMostWork)) {
      ++tried;
      continue;
    }
    caveats_.insert(fmt::format(
        "warning: --verify tried no length past {}, a bound in the graph, since that would take "
        "long. Give such inputs with --inputs",
        bound));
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
  session.set_result_hook(rounding_nudge(trial.nudged_runs++));
  trial.noise.resize(trial.expected.size());
  try {
    const NamedTensors nudged = session.run(trial.inputs);
    for (size_t i = 0; i < nudged.size(); ++i)
      trial.noise[i].widen(measure_deviation(trial.expected[i].tensor, nudged[i].tensor, 0));
  } catch (const Error&) {
    // A nudge made an index or a size invalid, which says nothing of the outputs.
  }
}

std::optional<std::string> ModelCheck::judge(Trial& trial, const NamedTensors& found) {
  for (size_t i = 0; i < trial.expected.size(); ++i) {
    const auto& [name, expected] = trial.expected[i];
    const Deviation deviation = measure_deviation(expected, found.at(i).tensor, tolerance_);
    if (deviation.is_within({})) continue;
    while (trial.noise.empty() || !deviation.is_within(trial.noise[i])) {
      if (trial.nudged_runs == kMostNudgedRuns) {
        return fmt::format("output '{}' {} (on {})", printable(name), deviation.description,
                           describe_shapes(trial.inputs));
      }
      measure_more_noise(trial);
    }
    if (!trial.noise[i].is_gross()) continue;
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
      if (const auto difference = judge(trial, session.run(trial.inputs))) return difference;
    }
  } catch (const Error& error) {
    return fmt::format("the rewritten model does not run: {}", error.what());
  }
  return std::nullopt;
}

std::string ModelCheck::blame(FunctionRef<RewriteStats(Model&, RewriteObserver&)> replay,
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
    const History::Entry& entry = observer.entries().back();
    report = fmt::format(
        "{}\nthe original's nodes: {}\n{}",
        entry.rule->clauses.back().span.report(
            "failed",
            fmt::format("rewrite {} of {}, by '{}', is the first to change the results: {}", count,
                        rewrites, entry.rule->name, *fault)),
        printable(join(entry.sources, ", ")), to_diff(entry, count));
    report.pop_back();
  }
  return report;
}

}  // namespace rw
