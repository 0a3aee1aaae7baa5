// Softmax and the normalisations. Statistics are taken in f64.

#include <cmath>

#include "runtime/backends/reference/op_table.h"
#include "runtime/backends/reference/softmax.h"
#include "runtime/interface/op_call.h"
#include "runtime/interface/strided.h"

namespace rw::reference {
namespace {

void softmax(OpCall& call, bool logarithm) {
  const TensorView& x = call.input(0);
  const Lanes lanes(x.sizes, call.axis_attribute(-1, x.rank()));
  with_float(x.dtype, [&]<class T>(T) {
    const T* in = call.read<T>(0);
    call.allow_overwriting(1);
    T* out = call.write<T>(0, x.dtype, x.sizes);
    if (x.count() == 0) return;
    call.parallel(lanes.count(), 8 * lanes.length, [&](int64_t begin, int64_t end) {
      for (int64_t lane = begin; lane < end; ++lane) {
        const int64_t start = lanes.start(lane);
        softmax_lane(in + start, out + start, lanes.length, lanes.inner, logarithm);
      }
    });
  });
}

/// The mean of `(x - centre) ^ kPower`, in four independent sums.
template <int kPower, class T>
double mean_power(const T* row, int64_t width, double centre) {
  double sums[4] = {};
  const auto term = [&](T x) { return kPower == 1 ? x - centre : (x - centre) * (x - centre); };
  int64_t i = 0;
  for (; i + 4 <= width; i += 4) {
    for (int lane = 0; lane < 4; ++lane) sums[lane] += term(row[i + lane]);
  }
  for (; i < width; ++i) sums[0] += term(row[i]);
  return (sums[0] + sums[1] + sums[2] + sums[3]) / static_cast<double>(width);
}

/// `(x - mean) * scale` has unit variance, or unit mean square if not centred.
template <class T>
struct Standardizer {
  Standardizer(const T* row, int64_t width, bool centred, double epsilon) {
    const double centre = centred ? mean_power<1>(row, width, 0) : 0;
    mean = static_cast<T>(centre);
    scale = static_cast<T>(1 / std::sqrt(mean_power<2>(row, width, centre) + epsilon));
  }
  T mean, scale;
};

/// A scale or a bias, as one row for all of the input's rows or as one for each.
template <class T>
struct RowFactor {
  RowFactor(OpCall& call, size_t slot, int axis) {
    if (!call.has(slot)) return;
    const IntSpan all = call.input(0).sizes, row = all.subspan(axis);
    const bool shared = call.input(slot).sizes.size() <= row.size();
    data = call.read_expanded<T>(slot, shared ? row : all);
    stride = shared ? 0 : element_count(row);
  }
  const T* data = nullptr;
  int64_t stride = 0;
};

template <class T>
void normalize_rows(OpCall& call, bool centred, DType result) {
  const TensorView& x = call.input(0);
  const int axis = call.axis_attribute(-1, x.rank());
  const int64_t width = element_count(x.sizes.subspan(axis));
  const double epsilon = call.float_attribute("epsilon", 1e-5F);
  Dims statistics(x.sizes);
  std::fill(statistics.begin() + axis, statistics.end(), 1);
  const DType stash = call.dtype_attribute("stash_type", DType::F32);
  const RowFactor<T> gain(call, 1, axis), bias(call, 2, axis);
  const T* in = call.read<T>(0);
  call.allow_overwriting(1);
  T* out = call.write<T>(0, result, x.sizes);
  T *means = call.write<T>(1, stash, statistics), *scales = call.write<T>(2, stash, statistics);
  call.parallel(element_count(statistics), 4 * width, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const T *from = in + row * width, *gains = gain.data + row * gain.stride;
      T* to = out + row * width;
      const Standardizer<T> norm(from, width, centred, epsilon);
      for (int64_t i = 0; i < width; ++i) to[i] = (from[i] - norm.mean) * norm.scale * gains[i];
      if (bias.data) {
        for (int64_t i = 0; i < width; ++i) to[i] += bias.data[row * bias.stride + i];
      }
      means[row] = norm.mean;
      scales[row] = norm.scale;
    }
  });
}

void layer_norm(OpCall& call, bool centred) {
  const DType dtype = call.input(0).dtype, scale_dtype = call.input(1).dtype;
  with_float(dtype,
             [&]<class T>(T) { normalize_rows<T>(call, centred, centred ? dtype : scale_dtype); });
}

/// The channel axis of `[N, C, ...]`, with `count` parameter inputs checked against it.
Lanes channel_lanes(const OpCall& call, size_t count) {
  const TensorView& x = call.input(0, 1);
  const Lanes lanes = x.rank() == 1 ? Lanes(Dims{x.sizes[0], 1}, 1) : Lanes(x.sizes, 1);
  for (size_t slot = 1; slot <= count; ++slot) call.require_sizes(slot, Dims{lanes.length});
  return lanes;
}

void normalize_groups(OpCall& call, int64_t groups) {
  const TensorView& x = call.input(0, 2);
  const Lanes lanes = channel_lanes(call, 2);
  if (groups < 1 || lanes.length % groups != 0) {
    fail("{} channels do not make {} groups", lanes.length, groups);
  }
  const int64_t channels = lanes.length / groups, plane = lanes.inner;
  const double epsilon = call.float_attribute("epsilon", 1e-5F);
  with_float(x.dtype, [&]<class T>(T) {
    const T *in = call.read<T>(0), *gain = call.read<T>(1), *bias = call.read<T>(2);
    T* out = call.write<T>(0, x.dtype, x.sizes);
    if (x.count() == 0) return;
    call.parallel(lanes.outer * groups, 4 * channels * plane, [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) {
        const Standardizer<T> norm(in + group * channels * plane, channels * plane, true, epsilon);
        for (int64_t row = group * channels; row < (group + 1) * channels; ++row) {
          const T scale = norm.scale * gain[row % lanes.length], shift = bias[row % lanes.length];
          for (int64_t i = row * plane; i < (row + 1) * plane; ++i) {
            out[i] = (in[i] - norm.mean) * scale + shift;
          }
        }
      }
    });
  });
}

struct Moments {
  const double *mean, *variance;
};

/// Of the first input, over the axes on which `kept` has 1.
Moments moments_over(OpCall& call, IntSpan kept) {
  const TensorView& x = call.input(0);
  const int64_t count = element_count(kept), terms = x.count() / std::max<int64_t>(count, 1);
  const auto* in = call.read<double>(0);
  double *mean = call.scratch_filled(count, 0.0), *variance = call.scratch_filled(count, 0.0);
  const RowWalk walk(x.sizes, {broadcast_strides(kept, x.sizes)});
  for (double* moment : {mean, variance}) {
    walk.visit([&](int64_t place, const RowWalk::Offsets& at, int64_t length) {
      for (int64_t i = 0, to = at[0]; i < length; ++i, to += walk.step(0)) {
        const double term = moment == mean ? in[place + i] : std::pow(in[place + i] - mean[to], 2);
        moment[to] += term / static_cast<double>(terms);
      }
    });
  }
  return {mean, variance};
}

/// The batch's own moments; the running ones go to the second and third results.
Moments train_batch_norm(OpCall& call, int64_t channels, const Moments& running) {
  Dims kept = Dims::filled(call.input(0, 2).rank(), 1);
  kept[1] = channels;
  const Moments batch = moments_over(call, kept);
  const double momentum = call.float_attribute("momentum", 0.9F);
  auto* mean = call.write<double>(1, call.input(3).dtype, Dims{channels});
  auto* variance = call.write<double>(2, call.input(4).dtype, Dims{channels});
  for (int64_t c = 0; c < channels; ++c) {
    mean[c] = running.mean[c] * momentum + batch.mean[c] * (1 - momentum);
    variance[c] = running.variance[c] * momentum + batch.variance[c] * (1 - momentum);
  }
  return batch;
}

void batch_norm(OpCall& call) {
  const TensorView& x = call.input(0);
  const Lanes lanes = channel_lanes(call, 4);
  const double *gain = call.read<double>(1), *bias = call.read<double>(2);
  Moments moments{call.read<double>(3), call.read<double>(4)};
  if (call.flag("training_mode")) moments = train_batch_norm(call, lanes.length, moments);
  const double epsilon = call.float_attribute("epsilon", 1e-5F);
  with_float(x.dtype, [&]<class T>(T) {
    const T* in = call.read<T>(0);
    call.allow_overwriting(1);
    T* out = call.write<T>(0, x.dtype, x.sizes);
    if (x.count() == 0) return;
    call.parallel(lanes.outer * lanes.length, lanes.inner, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t c = row % lanes.length;
        const auto scale = static_cast<T>(gain[c] / std::sqrt(moments.variance[c] + epsilon));
        const auto mean = static_cast<T>(moments.mean[c]), shift = static_cast<T>(bias[c]);
        for (int64_t i = row * lanes.inner; i < (row + 1) * lanes.inner; ++i) {
          out[i] = (in[i] - mean) * scale + shift;
        }
      }
    });
  });
}

void mean_variance_norm(OpCall& call) {
  const TensorView& x = call.input(0);
  const Dims axes =
      call.attributes().find("axes") ? Dims(call.ints_attribute("axes")) : Dims{0, 2, 3};
  const double epsilon = call.float_attribute("epsilon", 1e-9F);
  Dims kept = axes.empty() ? Dims::filled(x.rank(), 1) : Dims(x.sizes);
  for (const int64_t axis : axes) kept[checked_axis(axis, x.rank())] = 1;
  const Moments moments = moments_over(call, kept);
  const auto* in = call.read<double>(0);
  auto* out = call.write<double>(0, x.dtype, x.sizes);
  const RowWalk walk(x.sizes, {broadcast_strides(kept, x.sizes)});
  walk.visit([&](int64_t place, const RowWalk::Offsets& at, int64_t length) {
    for (int64_t i = place, from = at[0]; i < place + length; ++i, from += walk.step(0)) {
      out[i] = (in[i] - moments.mean[from]) / (std::sqrt(moments.variance[from]) + epsilon);
    }
  });
}

void lp_norm(OpCall& call) {
  const TensorView& x = call.input(0);
  const Lanes lanes(x.sizes, call.axis_attribute(-1, x.rank()));
  const bool euclidean = call.int_attribute("p", 2) == 2;
  const auto* in = call.read<double>(0);
  auto* out = call.write<double>(0, x.dtype, x.sizes);
  for (int64_t lane = 0; lane < lanes.count() && lanes.length > 0; ++lane) {
    const int64_t start = lanes.start(lane), end = start + lanes.length * lanes.inner;
    double norm = 0;
    for (int64_t i = start; i < end; i += lanes.inner) {
      norm += euclidean ? in[i] * in[i] : std::abs(in[i]);
    }
    if (euclidean) norm = std::sqrt(norm);
    for (int64_t i = start; i < end; i += lanes.inner) out[i] = norm == 0 ? 0 : in[i] / norm;
  }
}

void local_response_norm(OpCall& call) {
  const TensorView& x = call.input(0, 2);
  const Lanes lanes(x.sizes, 1);
  const int64_t size = checked_extent(call.int_attribute("size"), "'size'");
  const double alpha = call.float_attribute("alpha", 1e-4F) / static_cast<double>(size);
  const double beta = call.float_attribute("beta", 0.75F), bias = call.float_attribute("bias", 1);
  const auto* in = call.read<double>(0);
  auto* out = call.write<double>(0, x.dtype, x.sizes);
  for (int64_t i = 0; i < x.count(); ++i) {
    const int64_t channel = i / lanes.inner % lanes.length;
    const int64_t above = std::min(size / 2, lanes.length - 1 - channel);
    double squares = 0;
    for (int64_t near = -std::min((size - 1) / 2, channel); near <= above; ++near) {
      squares += std::pow(in[i + near * lanes.inner], 2);
    }
    out[i] = in[i] / std::pow(bias + alpha * squares, beta);
  }
}

}  // namespace

OpEntries normalization_ops() {
  return {
      {"BatchNormalization", batch_norm},
      {"GroupNormalization",
       [](OpCall& call) { normalize_groups(call, call.int_attribute("num_groups")); }},
      {"InstanceNormalization",
       [](OpCall& call) {
         normalize_groups(call, std::max<int64_t>(call.input(0, 2).sizes[1], 1));
       }},
      {"LRN", local_response_norm},
      {"LayerNormalization", [](OpCall& call) { layer_norm(call, true); }},
      {"LogSoftmax", [](OpCall& call) { softmax(call, true); }},
      {"LpNormalization", lp_norm},
      {"MeanVarianceNormalization", mean_variance_norm},
      {"RMSNormalization", [](OpCall& call) { layer_norm(call, false); }},
      {"Softmax", [](OpCall& call) { softmax(call, false); }},
  };
}

}  // namespace rw::reference
