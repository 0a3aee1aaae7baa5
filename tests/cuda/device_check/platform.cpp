#include "tests/cuda/platform.h"

std::string rw::plugin_under_test() { return ""; }
/// A GPU chooses its own order.
void rw::reverse_threads(bool) {}
