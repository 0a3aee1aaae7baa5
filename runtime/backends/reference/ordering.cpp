// Ops that pick by order. NaN counts as the largest value, and ties go to the lower index.

#include <compare>
#include <cstring>
#include <numeric>

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {
namespace {

/// For each element of an input, an integer that sorts as the element does.
const int64_t* order_keys(OpCall& call, size_t slot) {
  const TensorView& x = call.input(slot);
  const DType wide = is_float(x.dtype) ? DType::F64 : wide_type(x.dtype);
  if (wide == DType::I64) return call.read<int64_t>(slot);
  const std::span keys(call.scratch<int64_t>(x.sizes), x.count());
  convert(x.dtype, x.data, wide, keys.data(), x.count());
  for (int64_t& key : keys) {
    const int64_t magnitude = key & INT64_MAX;
    const bool nan = magnitude > int64_t{0x7ff} << 52;
    key = wide == DType::U64 ? key ^ INT64_MIN : nan ? INT64_MAX : key < 0 ? -magnitude : magnitude;
  }
  return keys.data();
}

void find_extremes(OpCall& call, const Lanes& lanes, bool largest, int64_t* places) {
  if (lanes.length == 0 && lanes.count() > 0) fail("the axis is empty");
  const int64_t* keys = order_keys(call, 0);
  const bool last = call.flag("select_last_index");
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    const int64_t* items = keys + lanes.start(lane);
    int64_t best = 0;
    for (int64_t i = 1; i < lanes.length; ++i) {
      const int64_t item = items[i * lanes.inner], leader = items[best * lanes.inner];
      if (item == leader ? last : (item > leader) == largest) best = i;
    }
    places[lane] = best;
  }
}

void arg_extreme(OpCall& call, bool largest) {
  const TensorView& x = call.input(0);
  const int axis = call.axis_attribute(0, x.rank());
  Dims sizes(x.sizes.first(axis));
  if (call.flag("keepdims", true)) sizes.push_back(1);
  sizes.append(x.sizes.subspan(axis + 1));
  find_extremes(call, Lanes(x.sizes, axis), largest, call.write<int64_t>(0, DType::I64, sizes));
}

void hardmax(OpCall& call) {
  const TensorView& x = call.input(0);
  const Lanes lanes(x.sizes, call.axis_attribute(-1, x.rank()));
  auto* out = call.write<float>(0, x.dtype, x.sizes);
  if (x.count() == 0) return;
  auto* places = call.scratch<int64_t>(lanes.count());
  find_extremes(call, lanes, true, places);
  std::fill_n(out, x.count(), 0.0F);
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    out[lanes.start(lane) + places[lane] * lanes.inner] = 1;
  }
}

/// Fills `order` with 0, 1, ..., the first `sorted` of them by their keys, which lie `step` apart.
void sort_by_keys(std::span<int64_t> order, int64_t sorted, const int64_t* keys, int64_t step,
                  bool descending) {
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + sorted, order.end(), [&](int64_t a, int64_t b) {
    return keys[a * step] == keys[b * step] ? a < b
                                            : (keys[a * step] > keys[b * step]) == descending;
  });
}

void top_k(OpCall& call) {
  const TensorView& x = call.input(0);
  const int axis = call.axis_attribute(-1, x.rank());
  const Lanes lanes(x.sizes, axis);
  const auto k = call.scalar<int64_t>(1);
  if (k < 0 || k > lanes.length) fail("k is {}, for an axis of {}", k, lanes.length);
  Dims sizes(x.sizes);
  sizes[axis] = k;
  std::byte* values = call.output(0, x.dtype, sizes);
  auto* indices = call.write<int64_t>(1, DType::I64, sizes);
  const int64_t* keys = order_keys(call, 0);
  const std::span order(call.scratch<int64_t>(lanes.length), lanes.length);
  const size_t width = element_size(x.dtype);
  for (int64_t lane = 0; lane < lanes.count() && k > 0; ++lane) {
    const int64_t from = lanes.start(lane), to = lanes.start(lane, k);
    sort_by_keys(order, k, keys + from, lanes.inner, call.flag("largest", true));
    for (int64_t i = 0; i < k; ++i) {
      indices[to + i * lanes.inner] = order[i];
      std::memcpy(values + (to + i * lanes.inner) * width,
                  bytes_of(x) + (from + order[i] * lanes.inner) * width, width);
    }
  }
}

/// The slices of an input along an axis, or its elements, in groups of equal ones.
class EqualSlices {
 public:
  struct Group {
    /// The group's members, rising, lie in `order_` from `start` on.
    int64_t start, count;
  };

  EqualSlices(OpCall& call, const Lanes& lanes)
      : lanes_(lanes),
        keys_(order_keys(call, 0)),
        order_(call.scratch<int64_t>(lanes.length), lanes.length) {
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::sort(order_, [&](int64_t a, int64_t b) {
      const std::strong_ordering order = compare(a, b);
      return std::is_eq(order) ? a < b : std::is_lt(order);
    });
    auto* found = call.scratch<Group>(lanes.length);
    size_t count = 0;
    for (int64_t i = 0; i < lanes.length; ++i) {
      if (i == 0 || std::is_neq(compare(order_[i - 1], order_[i]))) found[count++] = {i, 0};
      ++found[count - 1].count;
    }
    groups = {found, count};
  }

  std::span<const int64_t> members(Group group) const {
    return order_.subspan(group.start, group.count);
  }

  /// At first in rising order of their slices.
  std::span<Group> groups;

 private:
  std::strong_ordering compare(int64_t a, int64_t b) const {
    for (int64_t lane = 0; lane < lanes_.count(); ++lane) {
      const int64_t* items = keys_ + lanes_.start(lane);
      const std::strong_ordering order = items[a * lanes_.inner] <=> items[b * lanes_.inner];
      if (std::is_neq(order)) return order;
    }
    return std::strong_ordering::equal;
  }

  const Lanes& lanes_;
  const int64_t* keys_;
  std::span<int64_t> order_;
};

void unique_slices(OpCall& call) {
  const TensorView& x = call.input(0);
  const bool flat = !call.attributes().find("axis");
  const int axis = flat ? 0 : call.axis_attribute(0, x.rank());
  Dims sizes = flat ? Dims{x.count()} : Dims(x.sizes);
  const Lanes lanes(sizes, axis);
  const EqualSlices slices(call, lanes);
  if (!call.flag("sorted", true))
    std::ranges::sort(slices.groups, {}, [&](auto group) { return slices.members(group)[0]; });
  const int64_t count = sizes[axis] = std::ssize(slices.groups);
  std::byte* values = call.output(0, x.dtype, sizes);
  auto* firsts = call.write<int64_t>(1, DType::I64, Dims{count});
  auto* inverse = call.write<int64_t>(2, DType::I64, Dims{lanes.length});
  auto* counts = call.write<int64_t>(3, DType::I64, Dims{count});
  const size_t width = element_size(x.dtype);
  for (int64_t i = 0; i < count; ++i) {
    const std::span<const int64_t> members = slices.members(slices.groups[i]);
    firsts[i] = members[0];
    counts[i] = std::ssize(members);
    for (const int64_t member : members) inverse[member] = i;
    for (int64_t lane = 0; lane < lanes.count(); ++lane) {
      std::memcpy(values + (lanes.start(lane, count) + i * lanes.inner) * width,
                  bytes_of(x) + (lanes.start(lane) + members[0] * lanes.inner) * width, width);
    }
  }
}

/// Intersection over union of two boxes, each two corners or a centre and its extents.
double box_overlap(const double* a, const double* b, bool centred) {
  double shared = 1, area_a = 1, area_b = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const auto ends = [&](const double* box) -> std::pair<double, double> {
      if (!centred) return std::minmax(box[axis], box[axis + 2]);
      return {box[axis] - box[axis + 2] / 2, box[axis] + box[axis + 2] / 2};
    };
    const auto [low_a, high_a] = ends(a);
    const auto [low_b, high_b] = ends(b);
    shared *= std::max(std::min(high_a, high_b) - std::max(low_a, low_b), 0.0);
    area_a *= high_a - low_a;
    area_b *= high_b - low_b;
  }
  return shared > 0 ? shared / (area_a + area_b - shared) : 0;
}

void non_max_suppression(OpCall& call) {
  const IntSpan sizes = call.input(1, 3).sizes;
  const int64_t batch = sizes[0], classes = sizes[1], count = sizes[2];
  call.require_sizes(0, Dims{batch, count, 4});
  call.require_sizes(1, Dims{batch, classes, count});
  const int64_t limit = std::clamp<int64_t>(call.scalar_or<int64_t>(2, 0), 0, count);
  const double most_overlap = call.scalar_or(3, 0.0), least_score = call.scalar_or(4, -1e300);
  const bool centred = call.flag("center_point_box");
  const double *boxes = call.read<double>(0), *scores = call.read<double>(1);
  const int64_t* keys = order_keys(call, 1);
  const std::span order(call.scratch<int64_t>(count), count);
  auto* chosen = call.scratch<std::array<int64_t, 3>>(batch * classes * limit);
  int64_t total = 0;
  for (int64_t row = 0; row < batch * classes && limit > 0; ++row) {
    sort_by_keys(order, count, keys + row * count, 1, true);
    const double* row_boxes = boxes + row / classes * count * 4;
    const int64_t first = total;
    for (const int64_t box : order) {
      if (total - first == limit || scores[row * count + box] <= least_score) break;
      const bool covered = std::any_of(chosen + first, chosen + total, [&](const auto& earlier) {
        return box_overlap(row_boxes + box * 4, row_boxes + earlier[2] * 4, centred) > most_overlap;
      });
      if (!covered) chosen[total++] = {row / classes, row % classes, box};
    }
  }
  std::memcpy(call.output(0, DType::I64, Dims{total, 3}), chosen, total * sizeof(*chosen));
}

}  // namespace

OpEntries ordering_ops() {
  return {
      {"ArgMax", [](OpCall& call) { arg_extreme(call, true); }},
      {"ArgMin", [](OpCall& call) { arg_extreme(call, false); }},
      {"Hardmax", hardmax},
      {"NonMaxSuppression", non_max_suppression},
      {"TopK", top_k},
      {"Unique", unique_slices},
  };
}

}  // namespace rw::reference
