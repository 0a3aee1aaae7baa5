// An image is read twice: for the moments, a piece at a time while that is in the cache, and for
// the result. The pieces do not depend on the number of threads, and so neither does the rounding.

#include "kernels/cpu/group_norm.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/cpu/sizes.h"

namespace rw::cpu {
namespace {

constexpr int64_t kPieceFloats = 4096;
/// With the channels last, the pixels of a piece.
constexpr int64_t kPiecePixels = 64;

/// Merging these loses no digits to a large mean, as sums of squares would.
struct Moments {
  double count = 0, mean = 0, squares = 0;

  void merge(const Moments& other) {
    const double total = count + other.count, gap = other.mean - mean;
    mean += gap * other.count / total;
    squares += other.squares + gap * gap * count * other.count / total;
    count = total;
  }
};

/// The operands of `Simd::standardize` for one channel.
struct ChannelMap {
  float mean, scale, shift;

  ChannelMap(const GroupNorm& norm, const Moments& group, int64_t channel)
      : mean(static_cast<float>(group.mean)),
        scale(static_cast<float>((norm.gamma ? norm.gamma[channel] : 1) /
                                 std::sqrt(group.squares / group.count + norm.epsilon))),
        shift(norm.beta ? norm.beta[channel] : 0) {}
};

void normalize_planes(const GroupNorm& norm, ThreadPool& pool) {
  const Simd& table = simd();
  const int64_t members = norm.channels / norm.groups, length = members * norm.pixels;
  pool.run(norm.batch * norm.groups, [&](int64_t index, int) {
    const float* x = norm.x + index * length;
    float* y = norm.y + index * length;
    Moments group;
    for (int64_t i = 0; i < length; i += kPieceFloats) {
      const int64_t count = std::min(kPieceFloats, length - i);
      const float mean = table.sum(x + i, count) / static_cast<float>(count);
      group.merge({static_cast<double>(count), mean, table.squared_deviations(x + i, mean, count)});
    }
    for (int64_t member = 0; member < members; ++member) {
      const ChannelMap map(norm, group, index % norm.groups * members + member);
      const int64_t end = (member + 1) * norm.pixels;
      for (int64_t i = member * norm.pixels; i < end; i += kPieceFloats) {
        const int64_t count = std::min(kPieceFloats, end - i);
        table.standardize(x + i, &map.mean, &map.scale, &map.shift, 0, y + i, count);
        table.activate(norm.activation, y + i, y + i, count);
      }
    }
  });
}

/// The channels-last form, in which every pixel has a part of every group.
class InterleavedGroups {
 public:
  InterleavedGroups(const GroupNorm& norm, int threads, Scratch& scratch)
      : norm_(norm),
        members_(norm.channels / norm.groups),
        pieces_(ceil_div(norm.pixels, kPiecePixels)),
        worker_floats_(round_up(2 * norm.channels, 16)),
        moments_(scratch.take<Moments>(norm.batch * pieces_ * norm.groups)),
        columns_(scratch.take(threads * worker_floats_)),
        maps_(scratch.take(norm.batch * 3 * norm.channels)) {}

  void run(ThreadPool& pool) const {
    pool.run(norm_.batch * pieces_, [&](int64_t piece, int worker) { measure(piece, worker); });
    for (int64_t image = 0; image < norm_.batch; ++image) map_channels(image);
    pool.run(norm_.batch * pieces_, [&](int64_t piece, int) { write(piece); });
  }

 private:
  int64_t start_of(int64_t piece) const {
    return (piece / pieces_ * norm_.pixels + piece % pieces_ * kPiecePixels) * norm_.channels;
  }
  int64_t pixels_of(int64_t piece) const {
    return std::min(kPiecePixels, norm_.pixels - piece % pieces_ * kPiecePixels);
  }

  void measure(int64_t piece, int worker) const {
    float *means = columns_ + worker * worker_floats_, *squares = means + norm_.channels;
    simd().column_moments(norm_.x + start_of(piece), pixels_of(piece), norm_.channels, means,
                          squares);
    const auto pixels = static_cast<double>(pixels_of(piece)),
               members = static_cast<double>(members_);
    for (int64_t group = 0; group < norm_.groups; ++group, means += members_, squares += members_) {
      Moments all{pixels * members, std::accumulate(means, means + members_, 0.0) / members};
      for (int64_t i = 0; i < members_; ++i)
        all.squares += squares[i] + pixels * (means[i] - all.mean) * (means[i] - all.mean);
      moments_[piece * norm_.groups + group] = all;
    }
  }

  void map_channels(int64_t image) const {
    const int64_t channels = norm_.channels;
    float* maps = maps_ + image * 3 * channels;
    Moments* groups = moments_ + image * pieces_ * norm_.groups;
    for (int64_t piece = 1; piece < pieces_; ++piece) {
      for (int64_t group = 0; group < norm_.groups; ++group)
        groups[group].merge(groups[piece * norm_.groups + group]);
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      const ChannelMap map(norm_, groups[channel / members_], channel);
      maps[channel] = map.mean;
      maps[channels + channel] = map.scale;
      maps[2 * channels + channel] = map.shift;
    }
  }

  void write(int64_t piece) const {
    const Simd& table = simd();
    const int64_t channels = norm_.channels, end = start_of(piece) + pixels_of(piece) * channels;
    const int64_t stride = std::max<int64_t>(kPieceFloats / channels, 1) * channels;
    const float* maps = maps_ + piece / pieces_ * 3 * channels;
    for (int64_t first = start_of(piece); first < end; first += stride) {
      const int64_t count = std::min(stride, end - first);
      for (int64_t i = first; i < first + count; i += channels)
        table.standardize(norm_.x + i, maps, maps + channels, maps + 2 * channels, 1, norm_.y + i,
                          channels);
      table.activate(norm_.activation, norm_.y + first, norm_.y + first, count);
    }
  }

  const GroupNorm& norm_;
  int64_t members_, pieces_, worker_floats_;
  /// For each piece and group.
  Moments* moments_;
  /// For each worker, the moments of a piece's channels; for each image, its channels' maps.
  float *columns_, *maps_;
};

}  // namespace

size_t scratch_bytes(const GroupNorm& norm, int threads) {
  Scratch scratch;
  if (norm.channels_last) const InterleavedGroups layout(norm, threads, scratch);
  return scratch.used();
}

void run(const GroupNorm& norm, std::byte* scratch, ThreadPool& pool) {
  ThreadPool serial(1);
  ThreadPool& threads = norm.batch * norm.channels * norm.pixels < kElementGrain ? serial : pool;
  if (!norm.channels_last) return normalize_planes(norm, threads);
  Scratch layout(scratch);
  InterleavedGroups(norm, pool.size(), layout).run(threads);
}

}  // namespace rw::cpu
