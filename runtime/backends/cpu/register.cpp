#include "runtime/backends/cpu/register.h"

#include "runtime/backends/cpu/binding.h"

namespace rw {

void register_cpu_kernels(KernelRegistry& registry) {
  cpu::add_linear_kernels(registry);
  cpu::add_batched_product_kernels(registry);
  cpu::add_attention_kernels(registry);
  cpu::add_norm_kernels(registry);
  cpu::add_row_kernels(registry);
  cpu::add_elementwise_kernels(registry);
  cpu::add_movement_kernels(registry);
  cpu::add_image_kernels(registry);
}

}  // namespace rw
