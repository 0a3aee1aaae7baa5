#pragma once

// The check behind `apply --verify`.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/explain/selection.h"
#include "runtime/session.h"
#include "verify/model/deviation.h"
#include "verify/model/fixed_draws.h"
#include "verify/model/length_bounds.h"
#include "verify/model/sample_inputs.h"

namespace rw::verify {

/// Compares rewritten forms of a model with the original, on its real weights and the plain
/// kernels.
class ModelCheck {
 public:
  /// Without `inputs` it makes up several sets. Throws if the original runs on none. `tolerance`
  /// is relative to an output's size; by default it follows from the model's types.
  ModelCheck(Model original, const std::optional<NamedTensors>& inputs,
             std::optional<double> tolerance = std::nullopt);

  /// Makes up inputs that pass the bounds which this form of the model puts on lengths, too.
  void try_bounds_of(const Model& model);

  /// "3 input sets".
  std::string describe_inputs() const;
  /// How the results of `rewritten` first differ, by more than rounding moves the original's.
  std::optional<std::string> find_fault(Model rewritten);
  /// For rules that change the results: the first rewrite after which they differ, found by
  /// replaying fewer and fewer of them. `replay` rewrites a copy of the original as before.
  std::string blame(
      absl::FunctionRef<rewrite::RewriteStats(Model&, rewrite::RewriteObserver&)> replay,
      int64_t rewrites);
  /// What a pass does not cover.
  std::vector<std::string> caveats() const { return {caveats_.begin(), caveats_.end()}; }

 private:
  /// What the nudged runs have shown of one output.
  struct Sensitivity {
    Deviation noise;
    /// By element: whether it depends on an overflow. Empty if none does.
    std::vector<bool> overflows;
  };
  struct Trial {
    NamedTensors inputs, expected;
    std::vector<Sensitivity> outputs;
    int nudged_runs = 0;
    /// Its numbers are so large that any model is sensitive to them.
    bool is_extreme = false;
  };

  /// False if the original does not run on these.
  bool add_trial(absl::FunctionRef<NamedTensors()> inputs);
  /// False if that would take too long.
  bool try_length(int64_t length, bool of_batch);
  void draw_freely();
  void measure_more_noise(Trial& trial) const;
  std::optional<std::string> judge(Trial& trial, const NamedTensors& found);

  Model original_;
  /// Empty if the user gave the inputs.
  std::optional<InputSampler> sampler_;
  /// Empty once a draw has turned up that cannot be fixed.
  std::optional<FixedDraws> draws_;
  std::optional<CompiledModel> compiled_;
  std::vector<Trial> trials_;
  std::set<LengthBound> bounds_;
  double tolerance_ = 0;
  std::string problem_ = "its results are not finite";
  std::set<std::string> caveats_;
};

}  // namespace rw::verify
