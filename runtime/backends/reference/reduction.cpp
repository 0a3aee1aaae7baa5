// The Reduce family, global pools and running totals. All accumulate in 64 bits.

#include <cmath>
#include <limits>

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"
#include "runtime/interface/strided.h"

namespace rw::reference {
namespace {

enum class Reduce : uint8_t { Sum, Mean, L1, L2, SumSquare, LogSum, LogSumExp, Prod, Max, Min };

/// Folds a row into one total, or into a row of totals.
template <class T, T (*Combine)(T, T)>
void fold_row(const T* items, int64_t length, T* totals, bool into_one) {
  if (!into_one) {
    for (int64_t i = 0; i < length; ++i) totals[i] = Combine(totals[i], items[i]);
    return;
  }
  T total = *totals;
  int64_t i = 0;
  for (; i + 4 <= length; i += 4) {
    total = Combine(total,
                    Combine(Combine(items[i], items[i + 2]), Combine(items[i + 1], items[i + 3])));
  }
  for (; i < length; ++i) total = Combine(total, items[i]);
  *totals = total;
}

/// What a reduction over no elements gives.
template <class T>
T neutral_total(Reduce kind, DType dtype) {
  if (kind != Reduce::Max && kind != Reduce::Min) return kind == Reduce::Prod ? 1 : 0;
  if constexpr (std::is_floating_point_v<T>) {
    return kind == Reduce::Max ? -INFINITY : INFINITY;
  } else {
    const int bits = dtype == DType::Bool ? 1 : dtype_bits(dtype) - (is_signed(dtype) ? 1 : 0);
    const auto highest = static_cast<T>(~uint64_t{0} >> (64 - bits));
    return kind == Reduce::Min ? highest : is_signed(dtype) ? ~highest : 0;
  }
}

template <class T>
void prepare_terms(Reduce kind, std::span<T> terms, const T* peaks, int64_t peak_step) {
  if (kind == Reduce::L1) {
    for (T& term : terms) term = term > 0 ? term : wrapping_sub<T>(0, term);
  } else if (kind == Reduce::L2 || kind == Reduce::SumSquare) {
    for (T& term : terms) term = wrapping_mul(term, term);
  } else if constexpr (std::is_floating_point_v<T>) {
    if (kind != Reduce::LogSumExp) return;
    for (size_t i = 0; i < terms.size(); ++i) terms[i] = std::exp(terms[i] - peaks[i * peak_step]);
  }
}

/// `kept` is the input's shape with 1 on the reduced axes.
template <class T>
T* accumulate(OpCall& call, Reduce kind, IntSpan kept, const T* peaks = nullptr) {
  const TensorView& x = call.input(0);
  T* totals = call.scratch_filled(element_count(kept), neutral_total<T>(kind, x.dtype));
  const auto fold = kind == Reduce::Prod  ? fold_row<T, wrapping_mul<T>>
                    : kind == Reduce::Max ? fold_row<T, larger<T>>
                    : kind == Reduce::Min ? fold_row<T, smaller<T>>
                                          : fold_row<T, wrapping_add<T>>;
  const RowWalk walk(x.sizes, {broadcast_strides(kept, x.sizes)});
  const size_t width = element_size(x.dtype);
  const auto add_row = [&](int64_t place, const RowWalk::Offsets& at, int64_t length) {
    constexpr int64_t kBlock = 512;
    T terms[kBlock];
    for (int64_t done = 0; done < length; done += kBlock) {
      const int64_t part = std::min(kBlock, length - done), total = at[0] + done * walk.step(0);
      convert(x.dtype, bytes_of(x) + (place + done) * width, kWideDType<T>, terms, part);
      prepare_terms(kind, std::span(terms, part), peaks ? peaks + total : nullptr, walk.step(0));
      fold(terms, part, totals + total, walk.step(0) == 0);
    }
  };
  if (walk.count() == 0) return totals;
  // Slices of a leading axis that is kept have totals of their own.
  const int64_t slices = walk.strides(0)[0] != 0 ? walk.sizes()[0] : 1;
  const int64_t slice = walk.count() / slices;
  call.parallel(slices, slice, [&](int64_t begin, int64_t end) {
    walk.visit(begin * slice, end * slice, add_row);
  });
  return totals;
}

/// The reductions whose results are not whole numbers.
const double* reduce_to_reals(OpCall& call, Reduce kind, IntSpan kept) {
  const int64_t count = element_count(kept);
  double* peaks = kind == Reduce::LogSumExp ? accumulate<double>(call, Reduce::Max, kept) : nullptr;
  for (int64_t i = 0; peaks && i < count; ++i) peaks[i] = std::isinf(peaks[i]) ? 0 : peaks[i];
  auto* totals = accumulate<double>(call, kind, kept, peaks);
  const int64_t terms = call.input(0).count() / std::max<int64_t>(count, 1);
  for (int64_t i = 0; i < count; ++i) {
    totals[i] = kind == Reduce::Mean ? totals[i] / static_cast<double>(terms)
                : kind == Reduce::L2 ? std::sqrt(totals[i])
                                     : std::log(totals[i]) + (peaks ? peaks[i] : 0);
  }
  return totals;
}

void reduce_axes(OpCall& call, Reduce kind, uint64_t axes, bool keeps_dims) {
  const TensorView& x = call.input(0);
  Dims kept, sizes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool reduced = (axes >> axis & 1) != 0;
    kept.push_back(reduced ? 1 : x.sizes[axis]);
    if (keeps_dims || !reduced) sizes.push_back(kept.back());
  }
  std::byte* out = call.output(0, x.dtype, sizes);
  const int64_t count = element_count(sizes);
  if (kind == Reduce::Mean || kind == Reduce::L2 || kind == Reduce::LogSum ||
      kind == Reduce::LogSumExp) {
    return convert(DType::F64, reduce_to_reals(call, kind, kept), x.dtype, out, count);
  }
  with_exact(x.dtype, [&]<class T>(T) {
    convert(kWideDType<T>, accumulate<T>(call, kind, kept), x.dtype, out, count);
  });
}

template <Reduce kKind>
void reduce(OpCall& call) {
  const IntSpan axes = call.has(1) ? call.integers(1) : call.ints_attribute("axes");
  const bool all = axes.empty() && !call.flag("noop_with_empty_axes");
  reduce_axes(call, kKind, all ? ~uint64_t{0} : axis_bits(axes, call.input(0).rank()),
              call.flag("keepdims", true));
}

template <Reduce kKind>
void global_pool(OpCall& call) {
  reduce_axes(call, kKind, ~uint64_t{0b11}, true);
}

void running_total(OpCall& call, bool multiplies) {
  const TensorView& x = call.input(0);
  const Lanes lanes(x.sizes, checked_axis(call.scalar<int64_t>(1), x.rank()));
  const bool exclusive = call.flag("exclusive"), reverse = call.flag("reverse");
  with_exact(x.dtype, [&]<class T>(T) {
    const T* in = call.read<T>(0);
    T* out = call.write<T>(0, x.dtype, x.sizes);
    for (int64_t lane = 0; lane < lanes.count() && lanes.length > 0; ++lane) {
      const int64_t start = lanes.start(lane);
      T total = multiplies ? 1 : 0;
      for (int64_t i = 0; i < lanes.length; ++i) {
        const int64_t place = start + (reverse ? lanes.length - 1 - i : i) * lanes.inner;
        const T next = multiplies ? wrapping_mul(total, in[place]) : wrapping_add(total, in[place]);
        out[place] = exclusive ? total : next;
        total = next;
      }
    }
  });
}

double log_add_exp(double a, double b) {
  const double high = larger(a, b);
  return std::isfinite(high) ? high + std::log1p(std::exp(-std::abs(a - b))) : high;
}

void running_log_sum_exp(OpCall& call) {
  const TensorView& x = call.input(0);
  const Lanes lanes(x.sizes, call.axis_attribute(0, x.rank()));
  const auto* in = call.read<double>(0);
  auto* out = call.write<double>(0, x.dtype, x.sizes);
  for (int64_t i = 0, count = x.count(); i < count; ++i) {
    const bool starts = i / lanes.inner % lanes.length == 0;
    out[i] = starts ? in[i] : log_add_exp(out[i - lanes.inner], in[i]);
  }
}

}  // namespace

OpEntries reduction_ops() {
  return {
      {"CumProd", [](OpCall& call) { running_total(call, true); }},
      {"CumSum", [](OpCall& call) { running_total(call, false); }},
      {"GlobalAveragePool", global_pool<Reduce::Mean>},
      {"GlobalMaxPool", global_pool<Reduce::Max>},
      {"LogCumSumExp", running_log_sum_exp},
      {"ReduceL1", reduce<Reduce::L1>},
      {"ReduceL2", reduce<Reduce::L2>},
      {"ReduceLogSum", reduce<Reduce::LogSum>},
      {"ReduceLogSumExp", reduce<Reduce::LogSumExp>},
      {"ReduceMax", reduce<Reduce::Max>},
      {"ReduceMean", reduce<Reduce::Mean>},
      {"ReduceMin", reduce<Reduce::Min>},
      {"ReduceProd", reduce<Reduce::Prod>},
      {"ReduceSum", reduce<Reduce::Sum>},
      {"ReduceSumSquare", reduce<Reduce::SumSquare>},
  };
}

}  // namespace rw::reference
