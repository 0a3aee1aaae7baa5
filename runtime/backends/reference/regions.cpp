// Pools over regions of interest, each of which is divided into a grid of bins.

#include <cmath>

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {
namespace {

/// The images, as [batch, channels, height, width].
const TensorView& region_images(const OpCall& call) {
  const TensorView& x = call.input(0, 4);
  if (x.rank() != 4 || x.sizes[2] == 0 || x.sizes[3] == 0) {
    fail("expected images with a height and a width, found shape {}", to_string(x.sizes));
  }
  return x;
}

int64_t bin_count(int64_t count) {
  if (checked_extent(count, "the number of bins") < 1) fail("a region needs at least one bin");
  return count;
}

/// Throws unless a coordinate is a number of a size that an image can have.
template <class T>
T region_coordinate(T x) {
  if (!(std::abs(x) < T(0x1p24))) fail("a region has the coordinate {}", x);
  return x;
}

void check_region_image(int64_t image, int64_t batch) {
  if (image < 0 || image >= batch) fail("a region is in image {} of {}", image, batch);
}

/// The two elements around a sample along one axis, with their weights.
template <class T>
struct Neighbours {
  int64_t index[2];
  T weight[2];
};

/// Where RoiAlign samples a region along one axis.
template <class T>
class SampledAxis {
 public:
  SampledAxis(T start, T length, int64_t bins, int64_t ratio, int64_t size)
      : start_(start), bin_(length / static_cast<T>(bins)), size_(size) {
    constexpr int64_t kMostSamples = 1 << 14;
    samples_ = ratio > 0 ? ratio : static_cast<int64_t>(std::max<T>(std::ceil(bin_), 0));
    if (samples_ > kMostSamples) fail("a bin would take {} samples along one axis", samples_);
  }

  int64_t samples() const { return samples_; }

  /// A sample more than one element outside the image has no weight.
  Neighbours<T> around(int64_t bin, int64_t sample) const {
    const T x = start_ + static_cast<T>(bin) * bin_ +
                (static_cast<T>(sample) + T(0.5)) * bin_ / static_cast<T>(samples_);
    if (x < -1 || x > static_cast<T>(size_)) return {};
    const T inside = std::clamp<T>(x, 0, static_cast<T>(size_ - 1));
    const int64_t low = std::min(static_cast<int64_t>(inside), size_ - 1);
    const T share = inside - static_cast<T>(low);
    return {{low, std::min(low + 1, size_ - 1)}, {1 - share, share}};
  }

 private:
  T start_, bin_;
  int64_t size_, samples_;
};

/// One bin of one plane. As in ONNX's reference, the maximum is over the weighted neighbours.
template <class T>
T pool_samples(const T* plane, int64_t width, const SampledAxis<T>& rows, int64_t row,
               const SampledAxis<T>& columns, int64_t column, bool averages) {
  const int64_t count = rows.samples() * columns.samples();
  if (count == 0) return 0;
  T total = averages ? 0 : -INFINITY;
  for (int64_t i = 0; i < rows.samples(); ++i) {
    const Neighbours<T> y = rows.around(row, i);
    for (int64_t j = 0; j < columns.samples(); ++j) {
      const Neighbours<T> x = columns.around(column, j);
      for (int corner = 0; corner < 4; ++corner) {
        const T weight = y.weight[corner / 2] * x.weight[corner % 2];
        const T term = weight * plane[y.index[corner / 2] * width + x.index[corner % 2]];
        total = averages ? total + term : larger(total, term);
      }
    }
  }
  return averages ? total / static_cast<T>(count) : total;
}

template <class T>
void align_regions(OpCall& call) {
  const TensorView& x = region_images(call);
  const int64_t channels = x.sizes[1], height = x.sizes[2], width = x.sizes[3];
  const int64_t regions = call.input(1, 2).sizes[0];
  call.require_sizes(1, Dims{regions, 4});
  call.require_sizes(2, Dims{regions});
  const int64_t bins_down = bin_count(call.int_attribute("output_height", 1));
  const int64_t bins_across = bin_count(call.int_attribute("output_width", 1));
  const int64_t ratio = call.int_attribute("sampling_ratio", 0), bins = bins_down * bins_across;
  const T scale = call.float_attribute("spatial_scale", 1);
  const bool averages = call.choice("mode", {"avg", "max"}) == "avg";
  const bool centred = call.choice("coordinate_transformation_mode",
                                   {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto sampled = [&](T from, T to, int64_t count, int64_t size) {
    const T shift = centred ? T(0.5) : 0, start = region_coordinate(from * scale - shift);
    const T length = region_coordinate(to * scale - shift) - start;
    return SampledAxis<T>(start, centred ? length : std::max<T>(length, 1), count, ratio, size);
  };
  const T *in = call.read<T>(0), *boxes = call.read<T>(1);
  const IntSpan images = call.integers(2);
  T* out = call.write<T>(0, x.dtype, Dims{regions, channels, bins_down, bins_across});
  for (int64_t region = 0; region < regions; ++region) {
    check_region_image(images[region], x.sizes[0]);
    const T* box = boxes + region * 4;
    const SampledAxis<T> rows = sampled(box[1], box[3], bins_down, height);
    const SampledAxis<T> columns = sampled(box[0], box[2], bins_across, width);
    call.parallel(channels, 64 * bins, [&](int64_t begin, int64_t end) {
      for (int64_t c = begin; c < end; ++c) {
        const T* plane = in + (images[region] * channels + c) * height * width;
        for (int64_t bin = 0; bin < bins; ++bin) {
          out[(region * channels + c) * bins + bin] = pool_samples(
              plane, width, rows, bin / bins_across, columns, bin % bins_across, averages);
        }
      }
    });
  }
}

void roi_align(OpCall& call) {
  with_float(call.input(0).dtype, [&]<class T>(T) { align_regions<T>(call); });
}

/// The elements [first, end) of one of MaxRoiPool's bins, in a region from `from` to `to`
/// inclusive.
std::pair<int64_t, int64_t> bin_elements(float from, float to, int64_t bin, int64_t bins,
                                         int64_t size) {
  const float start = std::round(region_coordinate(from)), stop = std::round(region_coordinate(to));
  const float step = std::max(stop - start + 1, 1.F) / static_cast<float>(bins);
  const auto place = [&](float offset) {
    return std::clamp<int64_t>(static_cast<int64_t>(start + offset), 0, size);
  };
  return {place(std::floor(static_cast<float>(bin) * step)),
          place(std::ceil(static_cast<float>(bin + 1) * step))};
}

void max_roi_pool(OpCall& call) {
  const TensorView& x = region_images(call);
  const int64_t channels = x.sizes[1], height = x.sizes[2], width = x.sizes[3];
  const int64_t regions = call.input(1, 2).sizes[0];
  call.require_sizes(1, Dims{regions, 5});
  const IntSpan grid = call.ints_attribute("pooled_shape");
  if (grid.size() != 2) fail("'pooled_shape' needs 2 values, found {}", grid.size());
  const int64_t bins = bin_count(grid[0]) * bin_count(grid[1]);
  const float scale = call.float_attribute("spatial_scale", 1);
  const auto* in = call.read<double>(0);
  const auto* box = call.read<float>(1);
  auto* out = call.write<double>(0, x.dtype, Dims{regions, channels}.append(grid));
  for (int64_t region = 0; region < regions; ++region, box += 5) {
    const auto image = static_cast<int64_t>(region_coordinate(box[0]));
    check_region_image(image, x.sizes[0]);
    for (int64_t i = 0; i < channels * bins; ++i) {
      const double* plane = in + (image * channels + i / bins) * height * width;
      const auto [top, bottom] =
          bin_elements(box[2] * scale, box[4] * scale, i % bins / grid[1], grid[0], height);
      const auto [left, right] =
          bin_elements(box[1] * scale, box[3] * scale, i % grid[1], grid[1], width);
      double highest = top < bottom && left < right ? -INFINITY : 0;
      for (int64_t row = top; row < bottom; ++row) {
        for (int64_t column = left; column < right; ++column) {
          highest = larger(highest, plane[row * width + column]);
        }
      }
      *out++ = highest;
    }
  }
}

}  // namespace

OpEntries region_ops() { return {{"MaxRoiPool", max_roi_pool}, {"RoiAlign", roi_align}}; }

}  // namespace rw::reference
