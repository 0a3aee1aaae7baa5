#pragma once

#include "engine/base/random.h"
#include "engine/graph/tensor.h"

namespace rw {

/// u8 or i8, spread over the whole range.
inline Tensor random_levels(DType dtype, const Sizes& sizes) {
  Tensor levels = Tensor::allocate(dtype, sizes);
  Random random(levels.count());
  for (int64_t i = 0; i < levels.count(); ++i)
    levels.set_integer(i, random.below(256) - (dtype == DType::I8 ? 128 : 0));
  return levels;
}

}  // namespace rw
