#include "runtime/verify/model_check.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/explain/history.h"
#include "engine/explain/miss_groups.h"
#include "engine/graph/walk.h"
#include "engine/ops/infer.h"
#include "runtime/sample_inputs.h"
#include "runtime/session.h"
#include "runtime/verify/compare.h"

namespace rw {
namespace {

Session plain_session(Model model) {
  return Session(CompiledModel(std::move(model), {.device = Device::Reference}));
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

ModelCheck::ModelCheck(Model original, const std::optional<NamedTensors>& inputs)
    : original_(std::move(original)) {
  static const SampleOptions kSamples[]{{.seed = 0, .batch = 1, .length = 8},
                                        {.seed = 1, .batch = 2, .length = 13, .padded = true},
                                        {.seed = 2, .batch = 1, .length = 1},
                                        {.seed = 3, .batch = 2, .length = 64, .padded = true}};
  Model inferred = original_.clone();
  infer_model(inferred);
  tolerance_ = model_tolerance(inferred.graph);
  Session session = plain_session(original_.clone());
  if (inputs) trials_.push_back({*inputs, session.run(*inputs)});
  std::string problem = "its results are not finite";
  for (const SampleOptions& options : std::span(kSamples).first(inputs ? 0 : std::size(kSamples))) {
    try {
      NamedTensors sample = sample_inputs(inferred, options);
      trials_.push_back({sample, session.run(sample)});
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  std::erase_if(trials_, [](const Trial& trial) {
    return std::ranges::none_of(trial.expected, has_finite_element, &NamedTensor::tensor);
  });
  if (trials_.empty()) {
    fail("cannot verify, since the original model does not run on {} inputs: {}{}",
         inputs ? "these" : "made-up", problem, inputs ? "" : "\nGive it real ones with --inputs");
  }
}

std::string ModelCheck::describe_inputs() const {
  return counted(std::ssize(trials_), "input set");
}

std::optional<std::string> ModelCheck::find_fault(Model rewritten) const {
  try {
    Session session = plain_session(std::move(rewritten));
    for (const Trial& trial : trials_) {
      if (const auto difference =
              find_difference(trial.expected, session.run(trial.inputs), tolerance_))
        return fmt::format("{} (on {})", *difference, describe_shapes(trial.inputs));
    }
  } catch (const Error& error) {
    return fmt::format("the rewritten model does not run: {}", error.what());
  }
  return std::nullopt;
}

std::string ModelCheck::blame(FunctionRef<RewriteStats(Model&, RewriteObserver&)> replay,
                              int64_t rewrites) const {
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
