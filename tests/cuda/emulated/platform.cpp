#include "tests/cuda/platform.h"

#include "tests/cuda/emulation/device.h"

std::string rw::plugin_under_test() { return RWENGINE_EMULATED_PLUGIN; }
void rw::reverse_threads(bool is_reversed) { emulation::controls().is_reversed = is_reversed; }
