#include "kernels/cpu/winograd.h"

#include <algorithm>

#include "kernels/cpu/blas.h"
#include "kernels/cpu/sizes.h"

namespace rw::cpu {
namespace {

constexpr int kMaxTileSize = 6;
int tile_size(ConvMethod method) { return method == ConvMethod::Winograd2 ? 4 : 6; }

/// Three taps, `step` apart, become a tile's points along one axis.
void spread_taps(int size, const double* taps, int step, double* points) {
  const double first = taps[0];
  const double middle = taps[step];
  const double last = taps[2 * step];
  const double near = size == 4 ? 0.5 : -1.0 / 6;
  points[0] = size == 4 ? first : first / 4;
  points[step] = (first + middle + last) * near;
  points[2 * step] = (first - middle + last) * near;
  if (size == 6) {
    points[3 * step] = (first + 2 * middle + 4 * last) * (1.0 / 24);
    points[4 * step] = (first - 2 * middle + 4 * last) * (1.0 / 24);
  }
  points[(size - 1) * step] = last;
}

/// Each task transforms a block of tiles, multiplies each point by some panels of the weights, and
/// transforms the products back, all in its own thread's cache.
class WinogradConv {
 public:
  WinogradConv(const Conv& conv, int threads, Scratch& scratch)
      : conv_(conv), w_(conv.window), table_(simd()), size_(tile_size(conv.weights->method)) {
    tiles_across_ = ceil_div(w_.columns.output, size_ - 2);
    image_tiles_ = ceil_div(w_.rows.output, size_ - 2) * tiles_across_;
    tiles_ = w_.batch * image_tiles_;
    panels_ = ceil_div(conv.weights->filters, table_.panel_width);
    depth_ = conv.weights->step == Step::Fma ? w_.channels : w_.channels / 2;

    // Weights beyond the cache are fetched once for each block, so those need long blocks.
    const int64_t weight_floats = size_ * size_ * depth_ * conv.weights->filters;
    blocks_ = ceil_div(tiles_, weight_floats > (1 << 18) ? 54 : 18);
    if (blocks_ < threads && panels_ > 1) {
      shares_ = std::min<int64_t>(panels_, ceil_div(threads, blocks_));
    } else {
      blocks_ = std::min(round_up(blocks_, threads), ceil_div(tiles_, kTileRows));
    }

    // An odd number of cache lines keeps a tile's points from evicting each other.
    const int64_t block_tiles = ceil_div(tiles_, blocks_);
    input_stride_ = round_up(block_tiles * depth_, 32) + 16;
    product_stride_ = round_up(block_tiles * table_.panel_width, 32) + 16;
    worker_floats_ = size_ * size_ * (input_stride_ + product_stride_);
    zeros_ = scratch.take(w_.channels);
    workers_ = scratch.take(threads * worker_floats_);
  }

  void run(ThreadPool& pool) const {
    std::fill_n(zeros_, w_.channels, 0.0F);
    pool.run(blocks_ * shares_, [&](int64_t task, int worker) {
      const int64_t block = task / shares_;
      const int64_t share = task % shares_;
      const int64_t first = tiles_ * block / blocks_;
      const int64_t count = tiles_ * (block + 1) / blocks_ - first;
      float* inputs = workers_ + worker * worker_floats_;
      float* products = inputs + size_ * size_ * input_stride_;
      for (int64_t i = 0; i < count; ++i) read_tile(first + i, inputs + i * depth_);
      for (int64_t panel = panels_ * share / shares_; panel < panels_ * (share + 1) / shares_;
           ++panel) {
        multiply(inputs, count, panel, products);
        for (int64_t i = 0; i < count; ++i) {
          write_tile(first + i, panel, products + i * table_.panel_width);
        }
      }
    });
  }

 private:
  /// A tile's first result.
  struct Corner {
    int64_t image, row, column;
  };

  Corner corner(int64_t tile) const {
    const int64_t within = tile % image_tiles_;
    return {tile / image_tiles_, within / tiles_across_ * (size_ - 2),
            within % tiles_across_ * (size_ - 2)};
  }

  void read_tile(int64_t tile, float* points) const {
    const Corner at = corner(tile);
    const float* image = conv_.x + at.image * w_.input_pixels() * w_.channels;
    const float* pixels[kMaxTileSize * kMaxTileSize];
    for (int i = 0; i < size_; ++i) {
      const int64_t row = at.row + i - w_.rows.pad_before;
      for (int j = 0; j < size_; ++j) {
        const int64_t column = at.column + j - w_.columns.pad_before;
        const bool inside =
            row >= 0 && row < w_.rows.input && column >= 0 && column < w_.columns.input;
        pixels[i * size_ + j] =
            inside ? image + (row * w_.columns.input + column) * w_.channels : zeros_;
      }
    }
    table_.winograd_input({.size = size_,
                           .channels = w_.channels,
                           .point_stride = input_stride_,
                           .rounds = depth_ < w_.channels},
                          pixels, points);
  }

  void multiply(const float* inputs, int64_t tiles, int64_t panel, float* products) const {
    const PackedWeights& weights = conv_.weights->groups.front();
    const int64_t width = table_.panel_width;
    const int points = size_ * size_;
    Block block{
        .rows = tiles,
        .columns = std::min(width, round_up(weights.columns() - panel * width, table_.lanes)),
        .depth = depth_,
        .a_stride = depth_,
        .b_stride = width,
        .c_stride = width,
        .step = conv_.weights->step};
    for (int point = 0; point < points; ++point) {
      block.a = inputs + point * input_stride_;
      block.b = reinterpret_cast<const float*>(weights.panel(panel, point * w_.channels).values);
      block.c = products + point * product_stride_;
      block.upcoming = point + 1 < points
                           ? weights.bytes(panel, (point + 1) * w_.channels, w_.channels)
                           : weights.bytes((panel + 1) % panels_, 0, w_.channels);
      multiply_block(block, conv_.use_blas);
    }
  }

  void write_tile(int64_t tile, int64_t panel, const float* products) const {
    const Corner at = corner(tile);
    const int64_t filters = conv_.weights->filters;
    const int64_t first = panel * table_.panel_width;
    const int64_t count = std::min<int64_t>(table_.panel_width, filters - first);
    const int side = size_ - 2;
    float outside[kMaxPanelWidth];
    float* pixels[kMaxTileSize * kMaxTileSize];
    for (int i = 0; i < side; ++i) {
      const int64_t line = (at.image * w_.rows.output + at.row + i) * w_.columns.output;
      for (int j = 0; j < side; ++j) {
        const bool inside = at.row + i < w_.rows.output && at.column + j < w_.columns.output;
        pixels[i * side + j] =
            inside ? conv_.y + (line + at.column + j) * filters + first : outside;
      }
    }
    WinogradTile shape{size_, count, product_stride_, conv_.bias ? conv_.bias + first : nullptr};
    const bool clips = conv_.only_clamps();
    if (clips) {
      shape.low = conv_.activation.alpha;
      shape.high = conv_.activation.beta;
    }
    table_.winograd_output(shape, products, pixels);
    if (clips) return;
    for (float* y : std::span(pixels, side * side)) {
      if (y == outside) continue;
      if (conv_.residual) {
        table_.binary(BinaryOp::Add, y, 1, conv_.residual + (y - conv_.y), 1, y, count);
      }
      table_.activate(conv_.activation, y, y, count);
    }
  }

  const Conv& conv_;
  const Window& w_;
  const Simd& table_;
  int size_;
  int64_t tiles_across_, image_tiles_, tiles_, panels_;
  /// Tasks are blocks of tiles times shares of the panels.
  int64_t blocks_, shares_ = 1;
  /// The floats of a transformed pixel, which under a bf16 step are pairs.
  int64_t depth_;
  int64_t input_stride_, product_stride_, worker_floats_;
  float *zeros_, *workers_;
};

}  // namespace

int64_t winograd_points(ConvMethod method) { return tile_size(method) * tile_size(method); }

void transform_filter(ConvMethod method, const float* filter, int64_t channels, float* points) {
  const int size = tile_size(method);
  for (int64_t channel = 0; channel < channels; ++channel) {
    double square[kMaxTileSize * kMaxTileSize];
    for (int row = 0; row < 3; ++row) {
      std::copy_n(filter + channel * 9 + row * 3, 3, square + row * size);
      spread_taps(size, square + row * size, 1, square + row * size);
    }
    for (int column = 0; column < size; ++column) {
      spread_taps(size, square + column, size, square + column);
    }
    for (int i = 0; i < size * size; ++i) {
      points[i * channels + channel] = static_cast<float>(square[i]);
    }
  }
}

size_t winograd_scratch_bytes(const Conv& conv, int threads) {
  Scratch scratch;
  const WinogradConv layout(conv, threads, scratch);
  return scratch.used();
}

void run_winograd(const Conv& conv, std::byte* scratch, ThreadPool& pool) {
  Scratch memory(scratch);
  WinogradConv(conv, pool.size(), memory).run(pool);
}

}  // namespace rw::cpu
