#pragma once

// What attention does to its scores between their cap and their softmax, in both directions.

#include "kernels/cpu/attention.h"

namespace rw::cpu {

/// The scores of some queries of one head, for some keys.
struct ScoreTile {
  int64_t batch, head, first_query, queries, first_key, keys;
  float* scores;
  int64_t stride;

  float* row(int64_t index) const { return scores + index * stride; }
};

/// Adds `fill` to the score of each key that its query may not see, or puts it in the score's
/// place.
void hide_keys(const Attention& attention, const ScoreTile& tile, float fill, bool replace);

/// Applies the bias and the masks. The step that it gives lacks the running sums, and may still
/// have a mask to add, which saves a pass.
SoftmaxStep mask_scores(const Attention& attention, const ScoreTile& tile);

}  // namespace rw::cpu
