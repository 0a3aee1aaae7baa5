#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/explain/selection.h"

namespace rw {

/// Compares rewritten forms of a model with the original, on its real weights and the plain
/// kernels.
class ModelCheck {
 public:
  /// Without `inputs` it makes up several sets, of other sizes and with a padded mask. Throws if
  /// the original runs on none.
  ModelCheck(Model original, const std::optional<NamedTensors>& inputs);

  /// "3 input sets".
  std::string describe_inputs() const;
  /// How the results of `rewritten` first differ, if they do.
  std::optional<std::string> find_fault(Model rewritten) const;
  /// For rules that change the results: the first rewrite after which they differ, found by
  /// replaying fewer and fewer of them. `replay` rewrites a copy of the original as before.
  std::string blame(FunctionRef<RewriteStats(Model&, RewriteObserver&)> replay,
                    int64_t rewrites) const;

 private:
  struct Trial {
    NamedTensors inputs, expected;
  };

  Model original_;
  std::vector<Trial> trials_;
  double tolerance_ = 0;
};

}  // namespace rw
