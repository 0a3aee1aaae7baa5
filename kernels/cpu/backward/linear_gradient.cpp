#include "kernels/cpu/backward/linear_gradient.h"

#include <algorithm>

#include "kernels/cpu/sizes.h"
#include "kernels/cpu/weights.h"

namespace rw::cpu {
namespace {

/// A slab of `dy` is packed once for all threads. Each task then transposes a block of `x`, which
/// stays in the L2 cache while the panels pass by.
class LinearGradientRun {
 public:
  LinearGradientRun(const LinearGradient& product, int threads, Scratch& scratch)
      : product_(product), table_(simd()), width_(table_.panel_width) {
    constexpr int64_t kMostDepth = 512, kMostBlockRows = 192, kMostColumns = 4096;
    depth_ = ceil_div(product.rows, ceil_div(product.rows, kMostDepth));
    band_ = round_up(ceil_div(product.outputs, ceil_div(product.outputs, kMostColumns)), width_);
    const int64_t least_blocks = ceil_div(product.inputs, kMostBlockRows);
    const int64_t blocks = least_blocks > 1 ? round_up(least_blocks, threads) : 1;
    block_rows_ = round_up(ceil_div(product.inputs, blocks), kTileRows);
    sharers_ = blocks > 1 ? 1 : threads;
    // An odd number of cache lines keeps the rows from evicting each other.
    block_stride_ = round_up(depth_, 32) + 16;
    panels_ = scratch.take(band_ * depth_);
    blocks_ = scratch.take(threads * block_rows_ * block_stride_);
  }

  void run(ThreadPool& pool) const {
    for (int64_t column = 0; column < product_.outputs; column += band_) {
      for (int64_t row = 0; row < product_.rows; row += depth_) {
        const Part part{row, std::min(depth_, product_.rows - row), column,
                        std::min(band_, product_.outputs - column)};
        pack(part, pool);
        pool.run(ceil_div(product_.inputs, block_rows_) * sharers_,
                 [&](int64_t task, int worker) { multiply(part, task, worker); });
      }
    }
  }

 private:
  /// Of `dy`.
  struct Part {
    int64_t first_row, rows, first_column, columns;
  };

  float* panel(const Part& part, int64_t column) const { return panels_ + column * part.rows; }

  void pack(const Part& part, ThreadPool& pool) const {
    constexpr int64_t kStreamedRows = 8;
    const Matrix dy{product_.dy, product_.rows, product_.outputs, product_.outputs};
    pool.run_ranges(part.rows, kElementGrain / part.columns, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += kStreamedRows) {
        for (int64_t column = 0; column < part.columns; column += width_) {
          load_panel(dy.part(part.first_row + row, std::min(kStreamedRows, end - row),
                             part.first_column + column, std::min(width_, part.columns - column)),
                     panel(part, column) + row * width_);
        }
      }
    });
  }

  void multiply(const Part& part, int64_t task, int worker) const {
    const int64_t first = task / sharers_ * block_rows_, sharer = task % sharers_;
    const int64_t panels = ceil_div(part.columns, width_);
    const int64_t begin = panels * sharer / sharers_ * width_;
    const int64_t end = std::min(panels * (sharer + 1) / sharers_ * width_, part.columns);
    if (begin >= end) return;
    float* turned = blocks_ + worker * block_rows_ * block_stride_;
    Block block{.rows = std::min(block_rows_, product_.inputs - first),
                .depth = part.rows,
                .a = turned,
                .a_stride = block_stride_,
                .b_stride = width_,
                .c_stride = product_.outputs,
                .addend_stride = product_.outputs};
    table_.transpose(product_.x + part.first_row * product_.inputs + first, product_.inputs,
                     part.rows, block.rows, turned, block_stride_);
    for (int64_t column = begin; column < end; column += width_) {
      block.columns = std::min(width_, end - column);
      block.b = panel(part, column);
      block.c = product_.dw + first * product_.outputs + part.first_column + column;
      block.addend = part.first_row > 0 ? block.c : nullptr;
      const float* next = panel(part, column + width_ < end ? column + width_ : begin);
      block.upcoming = std::as_bytes(std::span(next, part.rows * width_));
      table_.multiply(block);
    }
  }

  const LinearGradient& product_;
  const Simd& table_;
  int64_t width_;
  /// The most rows and columns that are packed at once.
  int64_t depth_, band_;
  /// With one block only, this many threads share its panels.
  int64_t block_rows_, block_stride_, sharers_;
  float *panels_, *blocks_;
};

}  // namespace

size_t scratch_bytes(const LinearGradient& product, int threads) {
  Scratch scratch;
  const LinearGradientRun layout(product, threads, scratch);
  return scratch.used();
}

void run(const LinearGradient& product, std::byte* scratch, ThreadPool& pool) {
  Scratch memory(scratch);
  LinearGradientRun(product, pool.size(), memory).run(pool);
}

}  // namespace rw::cpu
