#include "kernels/cpu/conv.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "kernels/cpu/linear.h"
#include "kernels/cpu/sizes.h"
#include "kernels/cpu/winograd.h"

namespace rw::cpu {
namespace {

/// Calls `body(image, row, y_offset)` for each row of each result image.
template <class Body>
void each_output_row(const Window& window, const float* x, ThreadPool& pool, const Body& body) {
  const int64_t length = window.columns.output * window.channels;
  const int64_t grain = kElementGrain / std::max<int64_t>(length * window.taps() / 4, 1);
  pool.run_ranges(window.batch * window.rows.output, grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image = i / window.rows.output;
      body(x + image * window.input_pixels() * window.channels, i % window.rows.output, i * length);
    }
  });
}

void run_depthwise(const Conv& conv, ThreadPool& pool) {
  const Simd& table = simd();
  const int64_t length = conv.window.columns.output * conv.window.channels;
  const bool clips = conv.only_clamps();
  each_output_row(conv.window, conv.x, pool, [&](const float* image, int64_t row, int64_t offset) {
    float* y = conv.y + offset;
    DepthwiseRow work{image, conv.weights->depthwise.data(), conv.bias, row, y};
    if (clips)
      std::tie(work.low, work.high) = std::pair(conv.activation.alpha, conv.activation.beta);
    table.depthwise(conv.window, work);
    if (clips) return;
    if (conv.residual) table.binary(BinaryOp::Add, y, 1, conv.residual + offset, 1, y, length);
    table.activate(conv.activation, y, y, length);
  });
}

/// A panel at a time, so that the reordered filters never exist whole beside their packed form.
/// BF16 panels pair the channels, and so get one of zeros if their number is odd.
PackedWeights pack_filters(ConvMethod method, PanelFormat format, const float* weights,
                           int64_t filters, int64_t channels, int64_t taps, ThreadPool& pool) {
  const int64_t stored = round_up(channels, format == PanelFormat::BF16 ? 2 : 1);
  const int64_t depth = stored * (method == ConvMethod::Direct ? taps : winograd_points(method));
  const int64_t width = simd().panel_width;
  PackedWeights packed(format, depth, filters);
  pool.run(ceil_div(filters, width), [&](int64_t panel, int) {
    const int64_t count = std::min(width, filters - panel * width);
    std::vector<float> ordered(count * depth);
    for (int64_t i = 0; i < count; ++i) {
      const float* filter = weights + (panel * width + i) * channels * taps;
      if (method != ConvMethod::Direct) {
        transform_filter(method, filter, channels, &ordered[i * depth]);
      } else if (taps > 1) {
        simd().transpose(filter, taps, channels, taps, &ordered[i * depth], stored);
      } else {
        std::copy_n(filter, channels, &ordered[i * depth]);
      }
    }
    packed.set_panel(panel, {ordered.data(), depth, count, depth, true});
  });
  return packed;
}

/// A Linear for each group, whose rows are windows of the image, padded beforehand if need be.
class DirectConv {
 public:
  DirectConv(const Conv& conv, int threads, Scratch& scratch) : conv_(conv), w_(conv.window) {
    height_ = w_.rows.pad_before + w_.rows.input + w_.rows.pad_after;
    width_ = w_.columns.pad_before + w_.columns.input + w_.columns.pad_after;
    is_pointwise_ = w_.taps() == 1 && w_.output_pixels() == height_ * width_;
    const bool pads = height_ * width_ != w_.input_pixels();
    // A Linear rounds plain rows by itself.
    rounds_ = conv.weights->step != Step::Fma && (pads || !is_pointwise_ || w_.channels % 2 == 1);
    pixel_ = rounds_ ? ceil_div(w_.channels, 2) : w_.channels;
    if (pads || rounds_) copy_ = scratch.take(w_.batch * height_ * width_ * pixel_);

    linear_ = {.rows = w_.batch * w_.output_pixels(),
               .x_stride = pixel_,
               .is_rounded = rounds_,
               .weights = {conv.weights->groups.data()},
               .y_stride = conv.weights->filters,
               .activation = conv.activation,
               .step = conv.weights->step,
               .use_blas = conv.use_blas};
    if (!is_pointwise_) {
      // Taps that are neighbours in memory form one segment.
      const bool adjacent = conv.weights->groups.size() == 1 && w_.columns.dilation == 1;
      segments_across_ = adjacent ? 1 : w_.columns.kernel;
      const int64_t count = w_.rows.kernel * segments_across_;
      segments_ = scratch.take<int64_t>(count);
      row_offsets_ = scratch.take<int64_t>(linear_.rows);
      linear_.segments = {segments_, static_cast<size_t>(count)};
      linear_.row_offsets = row_offsets_;
    }
    linear_scratch_ =
        scratch.take<std::byte>(static_cast<int64_t>(scratch_bytes(linear_, threads)));
  }

  void run(ThreadPool& pool) const {
    if (copy_) copy_image(pool);
    if (!is_pointwise_) locate_windows();
    const auto groups = static_cast<int64_t>(conv_.weights->groups.size());
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t first_filter = conv_.weights->filters / groups * group;
      Linear linear = linear_;
      linear.x = (copy_ ? copy_ : conv_.x) + pixel_ / groups * group;
      linear.weights.packed += group;
      if (conv_.bias) linear.weights.bias = conv_.bias + first_filter;
      if (conv_.residual) linear.residual = conv_.residual + first_filter;
      linear.y = conv_.y + first_filter;
      cpu::run(linear, linear_scratch_, pool);
    }
  }

 private:
  void copy_image(ThreadPool& pool) const {
    const int64_t line = width_ * pixel_;
    const int64_t before = w_.columns.pad_before * pixel_;
    const int64_t inside = w_.columns.input * w_.channels;
    pool.run_ranges(w_.batch * height_, kElementGrain / line, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = i % height_ - w_.rows.pad_before;
        float* to = copy_ + i * line;
        if (row >= 0 && row < w_.rows.input) {
          to = std::fill_n(to, before, 0.0F);
          copy_line(conv_.x + (i / height_ * w_.rows.input + row) * inside, to);
          to += w_.columns.input * pixel_;
        }
        std::fill(to, copy_ + (i + 1) * line, 0.0F);
      }
    });
  }

  void copy_line(const float* from, float* to) const {
    const int64_t channels = w_.channels, pixels = w_.columns.input;
    simd().narrow(rounds_ ? Element::BF16 : Element::F32, from, to, pixels * channels);
    if (!rounds_ || channels % 2 == 0) return;
    // Each pixel gains a zero, and so moves back: the last one first.
    auto* halves = reinterpret_cast<std::byte*>(to);
    for (int64_t i = pixels; i-- > 0;) {
      for (int64_t c = channels; c-- > 0;)
        std::memmove(halves + 2 * (i * channels + i + c), halves + 2 * (i * channels + c), 2);
      std::memset(halves + 2 * (i * channels + i + channels), 0, 2);
    }
  }

  void locate_windows() const {
    int64_t* segment = segments_;
    for (int64_t i = 0; i < w_.rows.kernel; ++i) {
      for (int64_t j = 0; j < segments_across_; ++j) {
        *segment++ = (i * w_.rows.dilation * width_ + j * w_.columns.dilation) * pixel_;
      }
    }
    int64_t* offset = row_offsets_;
    const int64_t step = w_.columns.stride * pixel_;
    for (int64_t image = 0; image < w_.batch; ++image) {
      for (int64_t row = 0; row < w_.rows.output; ++row) {
        const int64_t start = (image * height_ + row * w_.rows.stride) * width_ * pixel_;
        for (int64_t i = 0, count = w_.columns.output; i < count; ++i) *offset++ = start + i * step;
      }
    }
  }

  const Conv& conv_;
  const Window& w_;
  /// With the padding.
  int64_t height_, width_;
  bool rounds_, is_pointwise_;
  /// The floats of a pixel, which hold pairs of bf16 if it `rounds_`.
  int64_t pixel_;
  int64_t segments_across_ = 1;
  /// The image, where it is padded or rounded.
  float* copy_ = nullptr;
  int64_t *segments_ = nullptr, *row_offsets_ = nullptr;
  std::byte* linear_scratch_;
  Linear linear_;
};

}  // namespace

ConvMethod choose_conv_method(const Window& window, int64_t filters, int64_t groups, Step step) {
  if (groups > 1 && groups == window.channels && groups == filters) return ConvMethod::Depthwise;
  const auto suits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (groups > 1 || !suits(window.rows) || !suits(window.columns)) return ConvMethod::Direct;
  // Between narrow layers the transforms cost more than they save.
  if (window.channels < 32 || filters < 32) return ConvMethod::Direct;
  // On a small image, the time to fetch the larger weights outweighs the products saved.
  const int64_t pairs = window.channels * filters;
  const bool known = window.rows.input > 0 && window.columns.input > 0;
  const int64_t pixels = known ? window.input_pixels() : 784 * 128 * 128 / pairs;
  if (step == Step::Fma && pairs <= 128 * 128 && pixels >= std::max<int64_t>(576, pairs / 8))
    return ConvMethod::Winograd4;
  return pixels >= 100 ? ConvMethod::Winograd2 : ConvMethod::Direct;
}

ConvWeights::ConvWeights(ConvMethod method, const float* weights, const Window& window,
                         int64_t filters, int64_t group_count, ThreadPool& pool, Step wanted)
    : method(method), filters(filters) {
  const int64_t taps = window.taps();
  if (method == ConvMethod::Depthwise) {
    depthwise.resize(taps * filters);
    simd().transpose(weights, taps, filters, taps, depthwise.data(), filters);
    return;
  }
  const int64_t channels = window.channels / group_count;
  const int64_t columns = filters / group_count;
  // The larger Winograd tile would magnify the rounding too much.
  const bool pairs = method == ConvMethod::Direct
                         ? channels % 2 == 0 || group_count == 1
                         : method == ConvMethod::Winograd2 && channels % 2 == 0;
  if (pairs) step = wanted;
  const PanelFormat format = step == Step::Fma ? PanelFormat::F32 : PanelFormat::BF16;
  for (int64_t group = 0; group < group_count; ++group) {
    groups.push_back(pack_filters(method, format, weights + group * columns * channels * taps,
                                  columns, channels, taps, pool));
  }
}

size_t scratch_bytes(const Conv& conv, int threads) {
  if (conv.weights->method == ConvMethod::Depthwise) return 0;
  if (conv.weights->method != ConvMethod::Direct) return winograd_scratch_bytes(conv, threads);
  Scratch scratch;
  const DirectConv layout(conv, threads, scratch);
  return scratch.used();
}

void run(const Conv& conv, std::byte* scratch, ThreadPool& pool) {
  if (conv.weights->method == ConvMethod::Depthwise) return run_depthwise(conv, pool);
  if (conv.weights->method != ConvMethod::Direct) return run_winograd(conv, scratch, pool);
  Scratch memory(scratch);
  DirectConv(conv, pool.size(), memory).run(pool);
}

void pool_windows(WindowOp op, const Window& window, const float* x, float* y, ThreadPool& pool) {
  each_output_row(window, x, pool, [&](const float* image, int64_t row, int64_t offset) {
    simd().slide(op, window, image, nullptr, nullptr, row, y + offset);
  });
}

}  // namespace rw::cpu
