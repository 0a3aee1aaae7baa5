// Gathers the families into the set of standard ops.

#include "engine/ops/standard/families.h"
#include "engine/ops/standard/signature.h"

namespace rw {

const OpSet& standard_ops() {
  static const OpSet ops = [] {
    OpSet all;
    for (const OpFamily family :
         {attention_family(), control_flow_family(), convolution_family(), elementwise_family(),
          generator_family(), image_family(), indexing_family(), matrix_family(),
          normalization_family(), quantization_family(), recurrence_family(), reduction_family(),
          reshape_family(), sequence_family(), signal_family(), slicing_family()}) {
      for (const auto& [signature, infer] : family) {
        for (Schema& schema : parse_signature(signature)) {
          schema.infer = infer;
          assign_traits(schema);
          all.put(std::make_shared<const Schema>(std::move(schema)));
        }
      }
    }
    return all;
  }();
  return ops;
}

}  // namespace rw
