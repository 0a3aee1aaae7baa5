#include "runtime/backends/reference/op_table.h"

namespace rw::reference {
namespace {

std::vector<PlainKernel> kernels_by_op_index() {
  std::vector<PlainKernel> table;
  for (const auto family :
       {attention_ops,    binary_ops,        block_format_ops, convolution_ops, deformable_ops,
        generator_ops,    indexing_ops,      loss_ops,         matrix_ops,      movement_ops,
        ngram_ops,        normalization_ops, ordering_ops,     packing_ops,     pooling_ops,
        quantization_ops, recurrent_ops,     reduction_ops,    region_ops,      resampling_ops,
        shape_ops,        signal_ops,        stateful_ops,     unary_ops}) {
    for (const OpEntry& entry : family()) {
      const uint32_t index = OpName(entry.op).index();
      if (index >= table.size()) table.resize(index + 1);
      table[index] = entry.kernel;
    }
  }
  return table;
}

}  // namespace

PlainKernel find_plain_kernel(OpName op) {
  static const std::vector<PlainKernel> table = kernels_by_op_index();
  return op.index() < table.size() ? table[op.index()] : nullptr;
}

}  // namespace rw::reference
