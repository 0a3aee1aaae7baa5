#pragma once

#include "tests/cuda/emulation/device.h"

namespace rw {

/// The emulation's controls, with its counts at zero, for one scope.
struct FreshControls {
  FreshControls() { emulation::controls() = {}; }
  ~FreshControls() { emulation::controls() = {}; }
  emulation::Controls* operator->() const { return &emulation::controls(); }
};

}  // namespace rw
