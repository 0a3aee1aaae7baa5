#pragma once

// Cuts a product into tasks that fit the caches.

#include "kernels/cpu/linear.h"

namespace rw::cpu {

/// The results that one task computes.
struct LinearTask {
  int64_t first_row = 0, rows = 0, first_panel = 0, panels = 0;
};

/// A part of the depth: `depth` elements from `start` on, in each of some segments.
struct Slab {
  int64_t first_segment = 0, segments = 0, start = 0, depth = 0;
  /// Its first row in the weights.
  int64_t first_row = 0;
};

/// How a Linear is cut, so that each task's operands stay in the L2 cache and threads finish
/// together. A task takes each slab in turn through all of its panels.
class LinearSchedule {
 public:
  LinearSchedule(const Linear& linear, int threads);

  int64_t panel_width() const { return width_; }
  int64_t task_count() const { return row_blocks_ * sharers_ * tasks_per_sharer_; }
  /// May have no rows or no panels.
  LinearTask task(int64_t index) const;
  int64_t slab_count() const { return slabs_; }
  Slab slab(int64_t index) const;

  /// The most that a task has.
  int64_t max_rows() const { return ceil_rows_; }
  int64_t max_slab_depth() const { return segments_per_slab_ * piece_; }
  /// Whether the weights are read once, straight from memory, by `Simd::multiply_few`.
  bool streams_weights() const { return streams_; }

  /// Whether no two tasks have the same rows.
  bool tasks_own_rows() const { return sharers_ * tasks_per_sharer_ == 1; }
  /// Whether the weights are small enough to stay in the cache from task to task.
  bool weights_stay() const { return weights_stay_; }

 private:
  void cut_depth(int64_t limit);
  void share_panels(int threads, int64_t group);

  int64_t rows_, width_, panels_;
  int64_t row_blocks_ = 1, ceil_rows_ = 0;
  /// Each of this many threads takes its own whole panels of a row block, in `groups_` tasks, and
  /// then some rows of a panel that is left over.
  int64_t sharers_ = 1, groups_ = 1, tasks_per_sharer_ = 1;
  int64_t segment_count_, segment_depth_;
  int64_t slabs_ = 1, segments_per_slab_ = 1, piece_ = 0, pieces_ = 1;
  bool streams_ = false, weights_stay_ = false;
};

}  // namespace rw::cpu
