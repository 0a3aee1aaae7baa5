// The shipped rules, applied to whole models.
#pragma once

#include <optional>
#include <string>

#include "engine/ops/model.h"

namespace rw::testing {

Model with_shipped_rules(const Model& model, std::optional<uint64_t> shuffle_seed = {});

/// How often each op occurs in the main graph, by name: "Add 2, rw.Linear 1".
std::string op_counts(const Model& model);

/// Checks that `after`, on the reference and CPU devices, gives what `before` does on the former.
void check_results_kept(const Model& before, const Model& after, const NamedTensors& inputs);

}  // namespace rw::testing
