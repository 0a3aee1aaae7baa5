#include "runtime/cpu/register.h"

namespace rw {

void register_cpu_kernels(KernelRegistry&) {}

}  // namespace rw
