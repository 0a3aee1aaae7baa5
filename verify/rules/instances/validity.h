#pragma once

// What the ONNX standard asks of a node beyond what inference does.

#include "verify/rules/instances/instance.h"

namespace rw::verify {

/// Inference takes what some runtime takes, since files have it. A counterexample must also be a
/// graph whose results the standard defines.
bool is_standard_conforming(const Instance& instance);

/// Symbolic dims may take sizes that an op forbids, and its kernel need not notice.
bool is_valid_at_its_sizes(const Instance& instance, const OpSet& ops);

}  // namespace rw::verify
