#include "kernels/cpu/linear_schedule.h"

#include <unistd.h>

#include <algorithm>

#include "kernels/cpu/sizes.h"

namespace rw::cpu {
namespace {

/// Below this many multiply-adds, a second thread costs more than it gives.
constexpr int64_t kThreadWork = 1 << 16;
constexpr int64_t kBlasWidth = 384, kBlockRows = 264;

/// Half of the L2 cache, in floats. The rest is for the panels in use and on their way.
int64_t resident_floats() {
  static const int64_t bytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 1 << 19, 1 << 21);
  return bytes / 2 / static_cast<int64_t>(sizeof(float));
}

}  // namespace

LinearSchedule::LinearSchedule(const Linear& linear, int threads)
    : rows_(linear.rows), segment_count_(static_cast<int64_t>(linear.segments.size())) {
  const PackedWeights* packed = linear.weights.packed;
  const int64_t depth = linear.weights.depth();
  const int64_t columns = linear.weights.columns();
  const bool whole_blas = linear.use_blas && !packed;
  width_ = whole_blas ? kBlasWidth : simd().panel_width;
  panels_ = ceil_div(columns, width_);
  segment_depth_ = depth / segment_count_;
  streams_ = packed && !linear.use_blas && rows_ <= kFewRows && segment_count_ == 1 &&
             !linear.is_rounded && (depth % 2 == 0 || packed->format() != PanelFormat::BF16);
  if (std::max<int64_t>(rows_, 8) * depth * columns < kThreadWork) threads = 1;

  // Few rows wait for memory, and short slabs keep the fetching close ahead of the use.
  const bool waits = rows_ <= 32 && !(packed && packed->format() == PanelFormat::Sparse);
  // Narrow tiles need deep slabs to pay for loading and storing their sums.
  const int64_t packing = linear.step == Step::Fma ? 1 : 2;
  const int64_t usual_depth = (width_ <= 16 ? 1024 : 512) * packing;
  // Weights that change are packed again for each block of rows, so those are tall and shallow.
  const int64_t tallness = !packed && !linear.use_blas && rows_ > kBlockRows ? 2 : 1;
  cut_depth(streams_ || whole_blas ? depth : waits ? 128 : usual_depth / tallness);

  // Weights that stay in the cache meet a few rows at a time; other weights are fetched once for as
  // many rows as the cache holds.
  const bool small =
      packed && depth * columns * (linear.is_gated() ? 2 : 1) <= resident_floats() * packing;
  weights_stay_ = small;
  const int64_t most_rows = small ? 96 : whole_blas ? 512 : kBlockRows * tallness;
  row_blocks_ = std::max<int64_t>(ceil_div(rows_, most_rows), 1);
  if (row_blocks_ > 1 && (small || panels_ < threads)) {
    row_blocks_ = std::min(round_up(row_blocks_, threads), rows_ / kTileRows);
  }
  ceil_rows_ = ceil_div(rows_, row_blocks_);

  const bool rows_stay = ceil_rows_ * depth <= resident_floats() * packing;
  const bool alone = linear.is_gated() || whole_blas || (rows_stay && !small) || rows_ <= 32;
  // Narrower tasks let a thread take over from a slower one. Under bf16, a task that has its rows
  // to itself gains more, by rounding them in its own cache.
  const int64_t group = threads > 1 && linear.step == Step::Fma && width_ >= 64 ? 2 : 6;
  share_panels(threads, alone ? 1 : small ? panels_ : group);
}

void LinearSchedule::cut_depth(int64_t limit) {
  pieces_ = ceil_div(segment_depth_, limit);
  piece_ = round_up(ceil_div(segment_depth_, pieces_), 16);
  pieces_ = ceil_div(segment_depth_, piece_);
  if (pieces_ == 1) {
    const int64_t slabs = ceil_div(segment_count_, std::max<int64_t>(limit / segment_depth_, 1));
    segments_per_slab_ = ceil_div(segment_count_, slabs);
  }
  slabs_ = ceil_div(segment_count_, segments_per_slab_) * pieces_;
}

void LinearSchedule::share_panels(int threads, int64_t group) {
  const bool rows_suffice = row_blocks_ % threads == 0 || row_blocks_ > 8 * threads;
  sharers_ = rows_suffice ? 1 : threads;
  groups_ = ceil_div(panels_ / sharers_, std::max<int64_t>(group, 1));
  tasks_per_sharer_ = groups_ + (panels_ % sharers_ != 0);
}

LinearTask LinearSchedule::task(int64_t index) const {
  const int64_t step = index % tasks_per_sharer_;
  const int64_t sharer = index / tasks_per_sharer_ % sharers_;
  const int64_t block = index / tasks_per_sharer_ / sharers_;
  const int64_t first_row = rows_ * block / row_blocks_;
  const int64_t rows = rows_ * (block + 1) / row_blocks_ - first_row;
  const int64_t own = panels_ / sharers_;
  if (step < groups_) {
    const int64_t first = own * step / groups_;
    return {first_row, rows, sharer * own + first, own * (step + 1) / groups_ - first};
  }
  const int64_t left_over = panels_ % sharers_;
  const int64_t slices = std::clamp<int64_t>(rows / (2 * kTileRows), 1, sharers_ / left_over);
  const int64_t slice = sharer / left_over;
  if (slice >= slices) return {};
  const int64_t first = rows * slice / slices;
  return {first_row + first, rows * (slice + 1) / slices - first,
          own * sharers_ + sharer % left_over, 1};
}

Slab LinearSchedule::slab(int64_t index) const {
  const int64_t first_segment = index / pieces_ * segments_per_slab_;
  const int64_t start = index % pieces_ * piece_;
  return {first_segment, std::min(segments_per_slab_, segment_count_ - first_segment), start,
          std::min(piece_, segment_depth_ - start), first_segment * segment_depth_ + start};
}

}  // namespace rw::cpu
