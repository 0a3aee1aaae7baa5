// Ops that cut, join and pad along axes.

#include <algorithm>
#include <numeric>

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

/// Exporters write "to the end" as the largest i32 or i64.
constexpr int64_t kEndlessIndex = INT32_MAX;

/// A slice's start or end as a place from `low` to `high` on an axis of `size`.
Dim slice_place(Dim index, Dim size, Dim low, Dim high) {
  if (index.is_constant() && !size.is_constant()) {
    if (index.value() >= kEndlessIndex) return high;
    if (index.value() <= -kEndlessIndex) return min(low, high);
  }
  if (provably_less_equal(0, index)) return min(index, high);
  if (provably_less_equal(index, -1)) return min(max(index + size, low), high);
  const Dim is_negative = min(max(-index, 0), 1);
  return min(max(index + size * is_negative, low), high);
}

struct AxisSlice {
  Dim first;
  int64_t step = 1;
  Dim length;
};

AxisSlice slice_axis(Dim size, Dim start, Dim end, Dim step) {
  if (step == 0) fail("a step is 0");
  const auto doubtful = [](Dim index) { return index.is_opaque() && index.bounds().low < 0; };
  // Runtimes disagree on where an endless end lies when stepping back.
  const bool disputed = step.bounds().high < 0 && (end == INT32_MAX || end == INT64_MAX);
  if (!step.is_constant() || doubtful(start) || doubtful(end) || disputed) {
    return {Dim::unknown(), 1, Dim::unknown({0, size.bounds().high})};
  }
  const int64_t stride = std::max(step.value(), -INT64_MAX);
  const bool forward = stride > 0;
  const Dim last = forward ? size : size - 1;
  const Dim first = start == 0 && forward ? 0 : slice_place(start, size, 0, last);
  const Dim stop = slice_place(end, size, forward ? 0 : -1, last);
  const Dim span = forward ? stop - first : first - stop;
  // Clamping keeps the order of two indices on the same side of 0.
  const bool ordered =
      forward && (start == 0 || (provably_less_equal(0, start) && provably_less_equal(start, end)));
  return {first, stride, ceil_div(ordered ? span : max(span, 0), std::abs(stride))};
}

/// The axes that an optional input lists, else the first `count`. Empty if they are not constant.
std::optional<std::vector<size_t>> listed_axes(const Inference& in, size_t slot, size_t count) {
  std::optional<Ints> axes = in.has(slot) ? in.integers(slot) : Ints(count);
  if (!axes) return std::nullopt;
  if (!in.has(slot)) std::iota(axes->begin(), axes->end(), 0);
  return checked_axes(*axes, in.shape(0)->size());
}

void infer_slice(Inference& in) {
  const Shape* input = in.shape(0);
  if (!input) return;
  const std::optional<Elements> starts = in.list(1), ends = in.list(2);
  const auto axes = starts ? listed_axes(in, 3, starts->size()) : std::nullopt;
  const auto steps = in.has(4) ? in.list(4) : Elements(starts ? starts->size() : 0, 1);
  if (!axes || !ends || !steps) return in.set_shape(unknown_shape(input->size()));
  const size_t count = starts->size();
  if (ends->size() != count || axes->size() != count || steps->size() != count) {
    fail("'starts', 'ends', 'axes' and 'steps' differ in length");
  }
  Shape shape = *input;
  std::vector<AxisSlice> slices(count);
  for (size_t i = 0; i < count; ++i) {
    Dim& size = shape[(*axes)[i]];
    slices[i] = slice_axis(size, (*starts)[i], (*ends)[i], (*steps)[i]);
    size = slices[i].length;
  }
  in.set_shape(std::move(shape));
  const auto placed = [](const AxisSlice& slice) { return slice.first.is_constant(); };
  if (!in.elements(0) || !std::ranges::all_of(slices, placed)) return;
  in.set_elements([&](Position position) {
    Sizes from(position.begin(), position.end());
    for (size_t i = 0; i < count; ++i) {
      int64_t& place = from[(*axes)[i]];
      place = slices[i].first.value() + place * slices[i].step;
    }
    return element_at(*in.node.input(0), from);
  });
}

Dim concatenated_element(const Inference& in, size_t axis, Position position) {
  Sizes from(position.begin(), position.end());
  for (const Value* part : in.node.inputs()) {
    const int64_t length = (*part->type.shape)[axis].value();
    if (from[axis] < length) return part->elements ? element_at(*part, from) : Dim::unknown({});
    from[axis] -= length;
  }
  return Dim::unknown({});
}

void infer_concat(Inference& in) {
  std::optional<Shape> shape;
  size_t axis = 0;
  Dim length = 0;
  bool any_tracked = false, all_placed = true;
  for (const Value* part : in.node.inputs()) {
    const std::optional<Shape>& dims = part->type.shape;
    if (dims && !shape) {
      shape = dims;
      axis = checked_axis(in.integer("axis"), dims->size());
    }
    if (dims && dims->size() != shape->size()) fail("the inputs differ in rank");
    for (size_t other = 0; dims && other < dims->size(); ++other) {
      if (other == axis) continue;
      (*shape)[other] = same_size((*shape)[other], (*dims)[other], "sizes off the joined axis");
    }
    length = length + (dims ? (*dims)[axis] : Dim::unknown());
    any_tracked |= part->elements.has_value();
    all_placed &= dims && (*dims)[axis].is_constant();
  }
  if (!shape) return;
  (*shape)[axis] = length;
  in.set_shape(std::move(*shape));
  if (!any_tracked || !all_placed) return;
  in.set_elements([&](Position position) { return concatenated_element(in, axis, position); });
}

Elements split_lengths(const Inference& in, Dim size) {
  const int64_t count = std::ssize(in.node.outputs());
  const int64_t* declared = in.given<int64_t>("num_outputs");
  if (declared && *declared != count) fail("'num_outputs' is {} for {} results", *declared, count);
  if (!in.has(1)) {
    const Dim part = ceil_div(size, count);
    Elements lengths(count, part);
    lengths.back() = size - part * (count - 1);
    return lengths;
  }
  Elements lengths = in.list(1).value_or(Elements(count, Dim::unknown({})));
  if (std::ssize(lengths) != count) {
    fail("'split' has {} entries for {} results", lengths.size(), count);
  }
  for (Dim& length : lengths) {
    if (length.is_opaque() && length.bounds().low < 0) length = Dim::unknown();
  }
  same_size(std::accumulate(lengths.begin(), lengths.end(), Dim()), size,
            "the sum of 'split' and the axis's size");
  return lengths;
}

void infer_split(Inference& in) {
  const Shape* input = in.shape(0);
  if (!input) return;
  const size_t axis = checked_axis(in.integer("axis"), input->size());
  const Elements lengths = split_lengths(in, (*input)[axis]);
  for (size_t result = 0; result < lengths.size(); ++result) {
    Shape shape = *input;
    shape[axis] = lengths[result];
    in.set_shape(std::move(shape), result);
  }
  if (!in.elements(0) || !std::ranges::all_of(lengths, &Dim::is_constant)) return;
  int64_t offset = 0;
  for (size_t result = 0; result < lengths.size(); ++result) {
    const auto element = [&](Position position) {
      Sizes from(position.begin(), position.end());
      from[axis] += offset;
      return element_at(*in.node.input(0), from);
    };
    in.set_elements(element, result);
    offset += lengths[result].value();
  }
}

void infer_pad(Inference& in) {
  if (!in.shape(0)) return;
  Shape shape = *in.shape(0);
  const std::optional<std::vector<size_t>> axes = listed_axes(in, 3, shape.size());
  const std::optional<Elements> pads = in.list(1);
  if (!axes || !pads) return in.set_shape(unknown_shape(shape.size()));
  const size_t count = axes->size();
  if (pads->size() != 2 * count) fail("'pads' has {} entries for {} axes", pads->size(), count);
  for (size_t i = 0; i < count; ++i) {
    Dim& size = shape[(*axes)[i]];
    size = size + (*pads)[i] + (*pads)[count + i];
    if (size.is_opaque() && size.bounds().low < 0) size = Dim::unknown();
  }
  in.set_shape(std::move(shape));
}

void infer_trilu(Inference& in) {
  if (in.shape(0, 2)) in.copy_shape(0);
}

constexpr StandardOps kSlicingOps[] = {
    {"Slice@1 (data: T=any, starts: I=index, ends: I, axes?: I of input, steps?: I) -> output: T",
     infer_slice},
    {"Concat@1 (inputs...: T=any; axis: int! of input) -> concat_result: T", infer_concat},
    {"Split@1 (input: T=any, split?: i64; axis: int of input = 0, "
     "num_outputs: int = result_count()) -> outputs...: T",
     infer_split},
    {"Pad@1 (data: T=any, pads: i64, constant_value?: T, axes?: index of input; "
     "mode: {constant reflect edge wrap} = constant) -> output: T",
     infer_pad},
    {"Trilu@14 (input: T=any, k?: i64; upper: int = 1) -> output: T", infer_trilu},
    {"ReverseSequence@10 (input: T=any, sequence_lens: i64; batch_axis: int of input = 1, "
     "time_axis: int of input = 0) -> Y: T",
     infer_same_shape},
};

}  // namespace

OpFamily slicing_family() { return kSlicingOps; }

}  // namespace rw
