// Resize and GridSample, where each result is a weighted sum of the elements near a real
// coordinate, and AffineGrid, which makes such coordinates.

#include <cmath>

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {
namespace {

struct Tap {
  int64_t index;
  double weight;
};

/// Keys' cubic, or the triangle.
double filter_weight(double distance, bool cubic, double a) {
  const double x = std::abs(distance);
  if (!cubic) return std::max(1 - x, 0.0);
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

/// Rounds down. A coordinate that is NaN or absurd gives an index outside any tensor.
int64_t floor_index(double x) {
  return std::abs(x) < 1e15 ? static_cast<int64_t>(std::floor(x)) : INT64_MIN / 2;
}

struct ResizedAxis {
  int64_t from, to;
  double scale, crop_start = 0, crop_end = 1;

  /// In f32, as other runtimes do, since the nearest element can hang on the last bit.
  float source_of(int64_t index, std::string_view mode) const {
    const auto x = static_cast<float>(index), in = static_cast<float>(from);
    const auto factor = static_cast<float>(scale), out = static_cast<float>(scale * in);
    const auto last = static_cast<float>(to - 1);
    if (mode == "asymmetric") return x / factor;
    if (mode == "align_corners") return to == 1 ? 0 : x * (in - 1) / last;
    if (mode == "tf_half_pixel_for_nn") return (x + 0.5F) / factor;
    if (mode == "tf_crop_and_resize") {
      const double share = to == 1 ? 0.5 : static_cast<double>(x) / last;
      return static_cast<float>((in - 1) * (crop_start + (crop_end - crop_start) * share));
    }
    if (mode == "pytorch_half_pixel" && to == 1) return 0;
    const float shift =
        mode == "half_pixel_symmetric" ? in / 2 * (1 - static_cast<float>(to) / out) : 0;
    return shift + (x + 0.5F) / factor - 0.5F;
  }
};

std::span<ResizedAxis> resized_axes(OpCall& call) {
  const TensorView& x = call.input(0);
  const std::span all(call.scratch<ResizedAxis>(x.rank()), x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) all[axis] = {x.sizes[axis], x.sizes[axis], 1};
  const IntSpan listed = call.ints_attribute("axes"), sizes = call.integers(3);
  const int64_t count = listed.empty() ? x.rank() : std::ssize(listed);
  call.require_sizes(sizes.empty() ? 2 : 3, Dims{count});
  const double* scales = sizes.empty() ? call.read<double>(2) : nullptr;
  const double* crop =
      call.has(1) && call.input(1).count() == 2 * count ? call.read<double>(1) : nullptr;
  const auto axis_at = [&](int64_t i) -> ResizedAxis& {
    return all[listed.empty() ? i : checked_axis(listed[i], x.rank())];
  };
  const std::string_view policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  double common = policy == "not_larger" ? INFINITY : 0;
  for (int64_t i = 0; i < count; ++i) {
    ResizedAxis& axis = axis_at(i);
    const auto from = static_cast<double>(axis.from);
    axis.scale = scales ? scales[i] : static_cast<double>(sizes[i]) / from;
    axis.to = scales ? floor_index(static_cast<float>(from * axis.scale)) : sizes[i];
    if (crop) std::tie(axis.crop_start, axis.crop_end) = std::pair(crop[i], crop[count + i]);
    common = policy == "not_larger" ? std::min(common, axis.scale) : std::max(common, axis.scale);
  }
  for (int64_t i = 0; i < count && !scales && policy != "stretch"; ++i) {
    axis_at(i).scale = common;
    axis_at(i).to = floor_index(common * static_cast<double>(axis_at(i).from) + 0.5);
  }
  return all;
}

/// The taps of each result along one axis.
class ResizeFilter {
 public:
  ResizeFilter(OpCall& call, const ResizedAxis& axis)
      : axis_(axis),
        mode_(call.choice("mode", {"nearest", "linear", "cubic"})),
        transform_(call.choice(
            "coordinate_transformation_mode",
            {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
             "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding_(call.choice("nearest_mode",
                              {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        squeeze_(call.flag("antialias") ? std::min(axis.scale, 1.0) : 1),
        cubic_a_(call.float_attribute("cubic_coeff_a", -0.75F)),
        excludes_outside_(call.flag("exclude_outside")),
        radius_(floor_index(std::ceil((mode_ == "cubic" ? 2 : 1) / squeeze_))),
        width_(mode_ == "nearest" ? 1 : 2 * radius_),
        taps_(call.scratch<Tap>(Dims{axis.to, width_})),
        counts_(call.scratch<int64_t>(axis.to)) {
    for (int64_t i = 0; i < axis.to; ++i) counts_[i] = find_taps(i, taps_ + i * width_);
  }

  /// None for a result outside the crop.
  std::span<const Tap> taps(int64_t index) const {
    return {taps_ + index * width_, static_cast<size_t>(counts_[index])};
  }

 private:
  int64_t find_taps(int64_t index, Tap* taps) const {
    const double x = axis_.source_of(index, transform_);
    const int64_t last = axis_.from - 1;
    if (transform_ == "tf_crop_and_resize" && (x < 0 || x > static_cast<double>(last))) return 0;
    if (mode_ == "nearest") {
      const double lead = rounding_.starts_with("round") ? 0.5 : 0;
      const bool up = rounding_ == "ceil" || rounding_ == "round_prefer_floor";
      *taps = {std::clamp<int64_t>(floor_index(up ? std::ceil(x - lead) : x + lead), 0, last), 1};
      return 1;
    }
    int64_t count = 0;
    double total = 0;
    for (int64_t at = floor_index(x) - radius_ + 1; at <= floor_index(x) + radius_; ++at) {
      const double weight =
          filter_weight((static_cast<double>(at) - x) * squeeze_, mode_ == "cubic", cubic_a_);
      if (weight == 0 || (excludes_outside_ && (at < 0 || at > last))) continue;
      taps[count++] = {std::clamp<int64_t>(at, 0, last), weight};
      total += weight;
    }
    for (Tap& tap : std::span(taps, count)) tap.weight /= total;
    return count;
  }

  const ResizedAxis& axis_;
  std::string_view mode_, transform_, rounding_;
  double squeeze_, cubic_a_;
  bool excludes_outside_;
  int64_t radius_, width_;
  Tap* taps_;
  int64_t* counts_;
};

/// One axis at a time, the last first.
template <class T>
void resize_as(OpCall& call) {
  const TensorView& x = call.input(0);
  const std::span<ResizedAxis> axes = resized_axes(call);
  Dims sizes;
  for (const ResizedAxis& axis : axes) sizes.push_back(axis.to);
  std::byte* out = call.output(0, x.dtype, sizes);
  if (element_count(sizes) == 0) return;
  if (x.count() == 0) fail("cannot resize the empty shape {}", to_string(x.sizes));
  const T outside = call.float_attribute("extrapolation_value", 0);
  const T* current = call.read<T>(0);
  sizes = x.sizes;
  for (int number = x.rank(); number-- > 0;) {
    const ResizedAxis& axis = axes[number];
    if (axis.to == axis.from && axis.scale == 1 && axis.crop_start == 0 && axis.crop_end == 1)
      continue;
    const ResizeFilter filter(call, axis);
    const Lanes lanes(sizes, number);
    sizes[number] = axis.to;
    T* next = call.scratch<T>(sizes);
    call.parallel(lanes.outer, axis.to * lanes.inner, [&](int64_t begin, int64_t end) {
      for (int64_t outer = begin; outer < end; ++outer) {
        for (int64_t index = 0; index < axis.to; ++index) {
          T* to = next + (outer * axis.to + index) * lanes.inner;
          std::fill_n(to, lanes.inner, filter.taps(index).empty() ? outside : 0);
          for (const Tap& tap : filter.taps(index)) {
            const T* from = current + (outer * axis.from + tap.index) * lanes.inner;
            const auto weight = static_cast<T>(tap.weight);
            for (int64_t i = 0; i < lanes.inner; ++i) to[i] += weight * from[i];
          }
        }
      }
    });
    current = next;
  }
  convert(kWideDType<T>, current, x.dtype, out, element_count(sizes));
}

void resize(OpCall& call) {
  wide_type(call.input(0).dtype) == DType::F32 ? resize_as<float>(call) : resize_as<double>(call);
}

class GridFilter {
 public:
  explicit GridFilter(const OpCall& call)
      : mode_(call.choice("mode", {"linear", "nearest", "cubic"})),
        padding_(call.choice("padding_mode", {"zeros", "border", "reflection"})),
        margin_(call.flag("align_corners") ? 0 : 0.5) {}

  int64_t width() const { return mode_ == "nearest" ? 1 : mode_ == "linear" ? 2 : 4; }

  /// `place` runs from -1 to 1 over an axis of `size`. A tap on zeros has the index -1.
  void find_taps(double place, int64_t size, Tap* taps) const {
    const auto last = static_cast<double>(size - 1);
    double x = (place + 1) / 2 * (last + 2 * margin_) - margin_;
    if (x < -margin_ || x > last + margin_) x = padded(x, last);
    const int64_t first =
        mode_ == "nearest" ? floor_index(std::nearbyint(x)) : floor_index(x) - width() / 2 + 1;
    for (int64_t i = 0; i < width(); ++i) {
      const auto at = static_cast<double>(first + i);
      const int64_t index = floor_index(padded(at, last) + 0.5);
      taps[i] = {index >= 0 && index < size ? index : -1,
                 mode_ == "nearest" ? 1 : filter_weight(at - x, mode_ == "cubic", -0.75)};
    }
  }

 private:
  double padded(double x, double last) const {
    if (padding_ == "zeros") return x;
    if (padding_ == "border") return std::max(std::min(x, last), 0.0);
    const double span = last + 2 * margin_;
    return span <= 0 ? 0 : std::abs(std::remainder(x + margin_, 2 * span)) - margin_;
  }

  std::string_view mode_, padding_;
  double margin_;
};

void grid_sample(OpCall& call) {
  const TensorView& x = call.input(0, 3);
  const int rank = x.rank() - 2;
  const IntSpan places = call.input(1, x.rank()).sizes.subspan(1, rank), image = x.sizes.subspan(2);
  call.require_sizes(1, Dims{x.sizes[0]}.append(places).append(Dims{rank}));
  const Dims sizes = Dims(x.sizes.first(2)).append(places);
  auto* out = call.write<double>(0, x.dtype, sizes);
  if (element_count(sizes) == 0) return;
  std::fill_n(out, element_count(sizes), 0.0);
  const double *in = call.read<double>(0), *grid = call.read<double>(1);
  const GridFilter filter(call);
  const int64_t count = element_count(places), plane = element_count(image), channels = x.sizes[1];
  const Dims widths = Dims::filled(rank, filter.width());
  element_count(widths);
  Tap* taps = call.scratch<Tap>(rank * filter.width());
  for (int64_t point = 0; point < x.sizes[0] * count; ++point) {
    for (int axis = 0; axis < rank; ++axis) {
      filter.find_taps(grid[(point + 1) * rank - 1 - axis], image[axis],
                       taps + axis * filter.width());
    }
    Dims corner = Dims::filled(rank, 0);
    do {
      Tap whole{0, 1};
      for (int axis = 0; axis < rank && whole.index >= 0; ++axis) {
        const Tap& tap = taps[axis * filter.width() + corner[axis]];
        whole = {tap.index < 0 ? -1 : whole.index * image[axis] + tap.index,
                 whole.weight * tap.weight};
      }
      for (int64_t c = 0; c < channels && whole.index >= 0; ++c) {
        const int64_t row = point / count * channels + c;
        out[row * count + point % count] += whole.weight * in[row * plane + whole.index];
      }
    } while (next_index(corner, widths));
  }
}

void affine_grid(OpCall& call) {
  const IntSpan size = call.integers(1);
  if (size.size() != 4 && size.size() != 5) fail("'size' must have 4 or 5 entries");
  const IntSpan image = size.subspan(2);
  const int64_t rank = std::ssize(image);
  call.require_sizes(0, Dims{size[0], rank, rank + 1});
  const Dims sizes = Dims{size[0]}.append(image).append(Dims{rank});
  auto* out = call.write<double>(0, call.input(0).dtype, sizes);
  if (element_count(sizes) == 0) return;
  const bool aligned = call.flag("align_corners");
  const auto place = [&](int64_t index, int64_t length) {
    const auto centred = static_cast<double>(2 * index + 1 - length);
    if (!aligned) return centred / static_cast<double>(length);
    return length == 1 ? -1 : centred / static_cast<double>(length - 1);
  };
  const auto* theta = call.read<double>(0);
  for (int64_t sample = 0; sample < size[0]; ++sample, theta += rank * (rank + 1)) {
    Dims index = Dims::filled(rank, 0);
    do {
      for (const double* row = theta; row < theta + rank * (rank + 1); row += rank + 1) {
        double sum = row[rank];
        // A point's coordinates start with that of the last axis.
        for (int64_t axis = 0; axis < rank; ++axis) {
          sum += row[rank - 1 - axis] * place(index[axis], image[axis]);
        }
        *out++ = sum;
      }
    } while (next_index(index, image));
  }
}

}  // namespace

OpEntries resampling_ops() {
  return {{"AffineGrid", affine_grid}, {"GridSample", grid_sample}, {"Resize", resize}};
}

}  // namespace rw::reference
