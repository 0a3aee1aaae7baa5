#pragma once

// Decides what the rewriting of one region assumes of the input dims. It starts from nothing, and
// takes one of the survey's candidates only where shapes would be lost without it, or where it is
// all that keeps a rule from firing.

#include <optional>

#include "engine/ops/dim_survey.h"
#include "engine/ops/presumption.h"

namespace rw::rewrite {

class Assumer {
 public:
  /// These leave the graph inferred.
  explicit Assumer(Model& model);
  Assumer(Graph& branch, const Node& holder, const Assumer& outer);

  Presumption& presumption() { return *presumption_; }
  /// Asks for what the last presumption leant on. Rewriting must pause until `grant`. Other
  /// runtimes do not check assumptions, so a mere simplification gets none where there is no layer
  /// to fuse.
  void request(bool only_simplifies);
  bool has_request() const { return !request_.empty(); }
  /// Makes the assumptions that were asked for, and infers the graph again.
  void grant();

  /// Keeps the assumptions if the graph has changed under them, and else takes them back.
  void finish(bool has_changed);

 private:
  void start(const DimSurvey* outer);
  bool assume_for_first_lost_shape();
  void infer();
  void keep_learned_bounds();

  Model* model_ = nullptr;
  Region region_;
  DimAssumptions earlier_, request_;
  bool has_assumed_ = false, has_layers_ = false;
  DimSurvey survey_;
  std::optional<Presumption> presumption_;
};

}  // namespace rw::rewrite
