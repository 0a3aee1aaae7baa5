#include "kernels/cpu/quantized/byte_product.h"

#include <cstring>

#include "kernels/cpu/simd.h"

namespace rw::cpu {
namespace {

/// An i8 is multiplied as the u8 that is 128 more.
int32_t flip_of(const ByteProduct& product) {
  return product.x_levels.storage == Storage::I8 ? 128 : 0;
}

/// Takes whole eights of bytes.
void flip_signs(uint8_t* bytes, int64_t count) {
  for (uint8_t* end = bytes + count; bytes < end; bytes += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, bytes, 8);
    eight ^= 0x8080808080808080;
    std::memcpy(bytes, &eight, 8);
  }
}

bool is_pointwise(const Window& window) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.pad_after == 0;
  };
  return is_plain(window.rows) && is_plain(window.columns);
}

bool reads_windows(const Window& window, int64_t groups) {
  return quantized_loops().takes_windows && groups == 1 && window.columns.dilation == 1;
}

/// Computes one group's results for `rows` pixels from `first` on. `rows_of(tile, offsets)` gives a
/// tile's operand, and may use the room for its offsets.
template <class RowsOf>
void multiply_rows(const ByteProduct& p, int64_t first, int64_t rows, int64_t group,
                   ThreadPool& pool, const RowsOf& rows_of) {
  const int64_t columns = p.weights[0].columns();
  for_each_tile(rows, columns, p.weights[0].padded_depth(), pool, [&](const TilePlace& tile, int) {
    const TilePlace place{first + tile.first_row, tile.rows, group * columns + tile.first_column,
                          tile.columns};
    int64_t offsets[kSumRows];
    const ByteRows a = rows_of(tile, offsets);
    multiply_and_finish(p.epilogue, place, place.first_column, columns, [&](int half, float* sums) {
      const ByteWeights& weights = p.weights[group + half];
      weights.multiply(a, tile.first_column, tile.columns, reinterpret_cast<int32_t*>(sums),
                       tile.turn);
      return TileSums{sums, kSumColumns, weights.column_sums() + tile.first_column,
                      static_cast<int32_t>(p.x_levels.zero) + flip_of(p)};
    });
  });
}

/// The rows of the product are the windows, where they lie in the image or in a padded copy of it.
class WindowProduct {
 public:
  explicit WindowProduct(const ByteProduct& product) : p_(product), w_(product.window) {
    height_ = w_.rows.pad_before + w_.rows.input + w_.rows.pad_after;
    const int64_t width = w_.columns.pad_before + w_.columns.input + w_.columns.pad_after;
    // A window's lines are read in whole eights of bytes.
    copies_ = height_ * width != w_.input_pixels() || flip_of(p_) != 0 ||
              w_.columns.kernel * w_.channels % 8 != 0;
    line_ = copies_ ? round_up(width * w_.channels + 7, 64) : width * w_.channels;
  }

  static bool takes(const ByteProduct& product) {
    // A larger copy would leave the cache, and patches need little memory.
    constexpr size_t kMostCopiedBytes = 8 << 20;
    return reads_windows(product.window, std::ssize(product.weights)) &&
           !is_pointwise(product.window) &&
           WindowProduct(product).scratch_bytes() <= kMostCopiedBytes;
  }

  size_t scratch_bytes() const { return copies_ ? w_.batch * height_ * line_ : 0; }

  void run(uint8_t* copy, ThreadPool& pool) const {
    if (copies_) {
      pool.run_ranges(w_.batch * height_, 4 * kElementGrain / line_,
                      [&](int64_t begin, int64_t end) {
                        for (int64_t i = begin; i < end; ++i) copy_line(i, copy + i * line_);
                      });
    }
    multiply_rows(p_, 0, w_.batch * w_.output_pixels(), 0, pool,
                  [&](const TilePlace& tile, int64_t* offsets) {
                    locate_windows(tile.first_row, tile.rows, offsets);
                    return ByteRows{copies_ ? copy : p_.x,   tile.rows, 0, offsets, w_.rows.kernel,
                                    w_.rows.dilation * line_};
                  });
  }

 private:
  void copy_line(int64_t index, uint8_t* to) const {
    const int64_t row = index % height_ - w_.rows.pad_before,
                  bytes = w_.columns.input * w_.channels;
    std::memset(to, static_cast<int>(p_.x_levels.zero), line_);
    if (row >= 0 && row < w_.rows.input)
      std::copy_n(p_.x + (index / height_ * w_.rows.input + row) * bytes, bytes,
                  to + w_.columns.pad_before * w_.channels);
    if (flip_of(p_) != 0) flip_signs(to, line_);
  }

  void locate_windows(int64_t first, int64_t count, int64_t* offsets) const {
    const int64_t width = w_.columns.output, step = w_.columns.stride * w_.channels;
    for (int64_t line = first / width, column = first % width; count > 0; ++line, column = 0) {
      const int64_t top = line / w_.rows.output * height_ + line % w_.rows.output * w_.rows.stride;
      for (const int64_t start = top * line_; column < width && count > 0; ++column, --count)
        *offsets++ = start + column * step;
    }
  }

  const ByteProduct& p_;
  const Window& w_;
  /// With the padding, in rows and in bytes.
  int64_t height_, line_;
  bool copies_;
};

/// The product as a matrix of patches times the weights. Unless the image is that matrix already,
/// the patches are written out, a part of the rows at a time.
class PatchProduct {
 public:
  explicit PatchProduct(const ByteProduct& product)
      : p_(product),
        window_(product.window),
        groups_(product.epilogue.is_gated ? 1 : std::ssize(product.weights)),
        channels_(window_.channels / groups_),
        stride_(product.weights[0].padded_depth()),
        lines_(product.weights[0].lines()),
        rows_(window_.batch * window_.output_pixels()),
        flip_(flip_of(product)) {
    in_place_ = flip_ == 0 && stride_ == channels_ && is_pointwise(window_);
    constexpr int64_t kPatchBytes = 512 << 10;
    const int64_t parts =
        in_place_ ? 1 : ceil_div(rows_, std::max(kPatchBytes / stride_, 4 * kSumRows));
    part_rows_ = round_up(ceil_div(rows_, parts), quantized_loops().row_unit);
  }

  size_t scratch_bytes() const { return in_place_ ? 0 : part_rows_ * stride_; }

  void run(uint8_t* patches, ThreadPool& pool) const {
    for (int64_t first = 0; first < rows_; first += part_rows_) {
      const int64_t rows = std::min(part_rows_, rows_ - first);
      for (int64_t group = 0; group < groups_; ++group) {
        if (in_place_) {
          multiply(p_.x + group * channels_, window_.channels, first, rows, group, pool);
          continue;
        }
        pool.run_ranges(rows, 4 * kElementGrain / stride_, [&](int64_t begin, int64_t end) {
          write_patches(first + begin, end - begin, group, patches + begin * stride_);
        });
        multiply(patches, stride_, first, rows, group, pool);
      }
    }
  }

 private:
  void write_patches(int64_t first, int64_t count, int64_t group, uint8_t* patches) const {
    // Copies, since a store of bytes could change any member.
    const WindowAxis down = window_.rows, across = window_.columns;
    const int64_t stride = stride_, channels = channels_, pitch = window_.channels;
    const int64_t line = across.kernel * channels, line_pitch = across.input * pitch;
    const int64_t padded_line = lines_ > 1 ? stride / lines_ : line;
    const int64_t size = window_.batch * down.input * line_pitch;
    const uint8_t* origin = p_.x + group * channels;
    const int zero = static_cast<int>(p_.x_levels.zero);
    int64_t image = first / window_.output_pixels(), row = first / across.output % down.output,
            column = first % across.output;
    for (uint8_t* patch = patches; patch < patches + count * stride; patch += stride) {
      const int64_t top = row * down.stride - down.pad_before,
                    left = column * across.stride - across.pad_before;
      const int64_t corner = (image * down.input + top) * line_pitch + left * pitch;
      const bool has_whole_lines = pitch == channels && across.dilation == 1 && left >= 0 &&
                                   left + across.kernel <= across.input;
      for (int64_t i = 0, y = top, from = corner; i < down.kernel;
           ++i, y += down.dilation, from += down.dilation * line_pitch) {
        uint8_t* to = patch + i * padded_line;
        if (y < 0 || y >= down.input) {
          std::memset(to, zero, line);
        } else if (has_whole_lines) {
          copy_line(origin + from, to, line, std::min(size - from, stride - i * padded_line));
        } else {
          for (int64_t j = 0, x = left; j < across.kernel; ++j, x += across.dilation) {
            x < 0 || x >= across.input
                ? std::memset(to + j * channels, zero, channels)
                : std::memcpy(to + j * channels, origin + from + (x - left) * pitch, channels);
          }
        }
      }
      if (++column < across.output) continue;
      column = 0;
      if (++row == down.output) std::tie(row, image) = std::pair(0, image + 1);
    }
    if (flip_ != 0) flip_signs(patches, count * stride);
  }

  /// What follows a patch meets only zeros, so a short line may take more along, within `room`.
  static void copy_line(const uint8_t* from, uint8_t* to, int64_t bytes, int64_t room) {
    constexpr int64_t kShortLine = 32;
    bytes <= kShortLine&& room >= kShortLine ? std::memcpy(to, from, kShortLine)
                                             : std::memcpy(to, from, bytes);
  }

  void multiply(const uint8_t* a, int64_t stride, int64_t first, int64_t rows, int64_t group,
                ThreadPool& pool) const {
    multiply_rows(p_, first, rows, group, pool, [&](const TilePlace& tile, int64_t*) {
      return ByteRows{
          a + tile.first_row * stride, tile.rows, stride, nullptr, lines_, stride_ / lines_};
    });
  }

  const ByteProduct& p_;
  const Window& window_;
  int64_t groups_, channels_, stride_, lines_, rows_, part_rows_ = 0;
  int32_t flip_;
  bool in_place_ = false;
};

/// Widens a band of the image at a time to whole numbers in f32, and slides the filters over that.
class DepthwiseProduct {
 public:
  explicit DepthwiseProduct(const ByteProduct& product)
      : p_(product), line_(product.window.columns.input * product.window.channels) {
    constexpr int64_t kBandFloats = 48 << 10;
    const WindowAxis& down = p_.window.rows;
    const int64_t most =
        std::clamp<int64_t>(kBandFloats / std::max<int64_t>(line_, 1) / down.stride, 4, 16);
    bands_ = std::min(round_up(ceil_div(down.output, most), 2), down.output);
    height_ = ceil_div(down.output, bands_);
    band_floats_ = round_up(((height_ - 1) * down.stride + down.reach()) * line_, 16);
    result_floats_ =
        round_up(height_ * p_.window.columns.output * p_.window.channels + kLevelPanel, 16);
  }

  size_t scratch_bytes(int threads) const {
    return threads * (band_floats_ + result_floats_) * sizeof(float);
  }

  void run(float* scratch, ThreadPool& pool) const {
    pool.run(p_.window.batch * bands_, [&](int64_t index, int worker) {
      run_band(index / bands_, index % bands_ * height_,
               scratch + worker * (band_floats_ + result_floats_));
    });
  }

 private:
  void run_band(int64_t image, int64_t first, float* band) const {
    const WindowAxis& down = p_.window.rows;
    const int64_t rows = std::min(height_, down.output - first), channels = p_.window.channels;
    if (rows <= 0) return;
    const int64_t start = first * down.stride - down.pad_before;
    const int64_t top = std::clamp<int64_t>(start, 0, down.input);
    Window window = p_.window;
    window.rows.input =
        std::clamp(start + (rows - 1) * down.stride + down.reach(), top, down.input) - top;
    window.rows.pad_before = top - start;
    window.rows.output = rows;
    quantized_loops().dequantize(p_.x + (image * down.input + top) * line_,
                                 {p_.x_levels.storage, 1, p_.x_levels.zero}, band,
                                 window.rows.input * line_);
    float* sums = band + band_floats_;
    const int64_t width = window.columns.output, pixels = rows * width;
    for (int64_t row = 0; row < rows; ++row)
      simd().slide(WindowOp::Depthwise, window, band, p_.depthwise, nullptr, row,
                   sums + row * width * channels);
    std::fill_n(sums + pixels * channels, kLevelPanel, 0);
    for (int64_t pixel = 0; pixel < pixels; pixel += kSumRows) {
      for (int64_t channel = 0; channel < channels; channel += kSumColumns) {
        const TilePlace place{(image * down.output + first) * width + pixel,
                              std::min(kSumRows, pixels - pixel), channel,
                              std::min(kSumColumns, channels - channel)};
        finish_tile(p_.epilogue, place, channel, {sums + pixel * channels + channel, channels});
      }
    }
  }

  const ByteProduct& p_;
  int64_t line_, bands_, height_, band_floats_, result_floats_;
};

}  // namespace

int64_t lines_for(const Window& window, int64_t groups) {
  return reads_windows(window, groups) ? window.rows.kernel : 1;
}

size_t scratch_bytes(const ByteProduct& product, int threads) {
  if (product.depthwise) return DepthwiseProduct(product).scratch_bytes(threads);
  return WindowProduct::takes(product) ? WindowProduct(product).scratch_bytes()
                                       : PatchProduct(product).scratch_bytes();
}

void run(const ByteProduct& product, std::byte* scratch, ThreadPool& pool) {
  if (product.depthwise)
    return DepthwiseProduct(product).run(reinterpret_cast<float*>(scratch), pool);
  auto* bytes = reinterpret_cast<uint8_t*>(scratch);
  WindowProduct::takes(product) ? WindowProduct(product).run(bytes, pool)
                                : PatchProduct(product).run(bytes, pool);
}

}  // namespace rw::cpu
