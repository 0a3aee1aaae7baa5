// Ops that read a shape, or give the same elements another one.

#include <algorithm>

#include "engine/base/text.h"
#include "engine/ops/standard/families.h"

namespace rw {
namespace {

void infer_shape(Inference& in) {
  const Shape* shape = in.shape(0);
  if (!shape) return in.set_shape(unknown_shape(1));
  const int64_t rank = std::ssize(*shape);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(in.integer("start"));
  const int64_t end = clamped(in.node.attributes.get_or("end", rank));
  in.set_shape({std::max<int64_t>(end - start, 0)});
  in.set_elements([&](Position position) { return (*shape)[start + position[0]]; });
}

void infer_size(Inference& in) {
  in.set_shape({});
  if (in.shape(0)) in.set_elements([&](Position) { return product(*in.shape(0)); });
}

/// The products of two lists of sizes without the sizes that both have, which keeps them simple.
std::pair<Dim, Dim> cancelled_products(Shape a, const Shape& b) {
  Dim rest = 1;
  for (const Dim dim : b) {
    const auto duplicate = dim.bounds().low > 0 ? std::ranges::find(a, dim) : a.end();
    if (duplicate != a.end()) {
      *duplicate = 1;
    } else {
      rest = rest * dim;
    }
  }
  return {product(a), rest};
}

/// The size that a symbolic entry of Reshape's `shape` gives, where 0 would copy the input's.
Dim size_or_copy(const Shape* input, const Elements& wanted, size_t axis) {
  const Dim entry = wanted[axis];
  if (provably_less_equal(1, entry)) return entry;
  if (!input) return Dim::unknown();
  if (axis >= input->size() || (*input)[axis] == entry) return entry;
  // If all else is filled and the input is empty with the entry, only copying a 0 can succeed.
  const auto filled = [](Dim dim) { return provably_less_equal(1, dim); };
  if (std::ranges::count_if(wanted, filled) + 1 == std::ssize(wanted) &&
      exact_div(product(*input), entry)) {
    return entry;
  }
  return entry.is_opaque() ? Dim::unknown() : entry + (*input)[axis] * (1 - min(entry, 1));
}

Dim reshaped_size(const Shape* input, const Elements& wanted, size_t axis, bool allow_zero) {
  const Dim entry = wanted[axis];
  if (entry.bounds().high < -1) fail("the new shape has a size of {}", printable(to_string(entry)));
  if (entry == 0 && !allow_zero) {
    if (input && axis >= input->size()) fail("the input has no axis {} for a 0 to copy", axis);
    return input ? (*input)[axis] : Dim::unknown();
  }
  if (entry.is_constant()) return entry;
  // Beside a -1, no other entry can be one.
  if (!provably_less_equal(0, entry) && std::ranges::count(wanted, Dim(-1)) == 0) {
    return Dim::unknown();
  }
  return allow_zero ? entry : size_or_copy(input, wanted, axis);
}

void infer_reshape(Inference& in) {
  const Shape* input = in.shape(0);
  in.shape(1, 1, 1);
  const std::optional<Elements> wanted = in.list(1);
  if (!wanted) return;
  if (std::ranges::count(*wanted, Dim(-1)) > 1) fail("the new shape has more than one -1");
  const bool allow_zero = in.integer("allowzero") != 0;
  const size_t open = std::ranges::find(*wanted, Dim(-1)) - wanted->begin();
  Shape shape(wanted->size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != open) shape[axis] = reshaped_size(input, *wanted, axis, allow_zero);
  }
  if (input) {
    const auto [have, taken] = cancelled_products(*input, shape);
    // Products of several sizes are equal without any two of those being so.
    if (open == shape.size() && have.symbols().size() == 1) note_meeting(have, taken);
    // `x.view(batch, -1)` divides one of its sizes by the other.
    for (const Dim given : open < shape.size() && is_watching_meetings() ? shape : Shape()) {
      if (std::ranges::count(*input, given) > 0) continue;
      for (const Dim size : *input) note_meeting(size, given);
    }
    const bool fits = open == shape.size() ? compare_equal(have, taken) != false
                                           : !have.is_constant() || !taken.is_constant() ||
                                                 have == 0 || exact_div(have, taken);
    if (!fits) fail("cannot be reshaped to {}", to_string(*wanted));
    if (open < shape.size()) shape[open] = taken == 0 ? Dim::unknown() : floor_div(have, taken);
  } else if (open < shape.size()) {
    shape[open] = Dim::unknown();
  }
  in.set_shape(std::move(shape));
  in.keep_elements();
}

void infer_flatten(Inference& in) {
  if (!in.shape(0)) return in.set_shape(unknown_shape(2));
  const std::span<const Dim> dims = *in.shape(0);
  const int64_t given = in.integer("axis");
  const size_t axis = given == std::ssize(dims) ? dims.size() : checked_axis(given, dims.size());
  in.set_shape({product(dims.first(axis)), product(dims.subspan(axis))});
  in.keep_elements();
}

void squeeze_every_unit_axis(Inference& in) {
  Shape shape;
  for (const Dim dim : *in.shape(0)) {
    const std::optional<bool> unit = compare_equal(dim, 1);
    if (!unit) return;
    if (!*unit) shape.push_back(dim);
  }
  in.set_shape(std::move(shape));
  in.keep_elements();
}

void infer_squeeze(Inference& in) {
  const Shape* input = in.shape(0);
  if (!input) return;
  if (!in.has(1)) return squeeze_every_unit_axis(in);
  const std::optional<Ints> axes = in.integers(1);
  if (!axes) return;
  // Runtimes disagree on whether an empty list means every unit axis or none.
  if (axes->empty() && std::ranges::any_of(*input, [](Dim dim) { return dim.bounds().low <= 1; })) {
    return;
  }
  std::vector<bool> dropped(input->size());
  for (const int64_t axis : *axes) dropped[checked_axis(axis, input->size())] = true;
  Shape shape;
  for (size_t axis = 0; axis < input->size(); ++axis) {
    if (!dropped[axis]) {
      shape.push_back((*input)[axis]);
    } else if (compare_equal((*input)[axis], 1) == false) {
      fail("axis {} does not have size 1", axis);
    }
  }
  in.set_shape(std::move(shape));
  in.keep_elements();
}

void infer_unsqueeze(Inference& in) {
  const Shape* input = in.shape(0);
  if (!input) return;
  const std::optional<Ints> given = in.integers(1);
  if (!given) {
    if (const auto list = in.list(1)) in.set_shape(unknown_shape(input->size() + list->size()));
    return;
  }
  std::vector<size_t> axes = checked_axes(*given, input->size() + given->size());
  std::ranges::sort(axes);
  Shape shape;
  shape.reserve(input->size() + axes.size());
  shape = *input;
  for (const size_t axis : axes) shape.insert(shape.begin() + static_cast<int64_t>(axis), 1);
  in.set_shape(std::move(shape));
  in.keep_elements();
}

void infer_transpose(Inference& in) {
  const Ints* perm = in.given<Ints>("perm");
  const Shape* input = in.shape(0);
  if (!input) {
    if (perm) in.set_shape(unknown_shape(perm->size()));
    return;
  }
  const size_t rank = input->size();
  if (perm && perm->size() != rank) fail("'perm' has {} axes for rank {}", perm->size(), rank);
  const auto source = [&](size_t axis) { return perm ? (*perm)[axis] : rank - 1 - axis; };
  Shape shape(rank);
  uint64_t seen = 0;
  for (size_t axis = 0; axis < rank; ++axis) {
    const size_t from = source(axis);
    if (from >= std::min(rank, kMaxRank) || (seen >> from & 1) != 0) {
      fail("'perm' must name each axis from 0 to {} once", rank - 1);
    }
    seen |= uint64_t{1} << from;
    shape[axis] = (*input)[from];
  }
  in.set_shape(std::move(shape));
  if (!in.elements(0)) return;
  in.set_elements([&](Position position) {
    Sizes from(rank);
    for (size_t axis = 0; axis < rank; ++axis) from[source(axis)] = position[axis];
    return element_at(*in.node.input(0), from);
  });
}

void infer_expand(Inference& in) {
  in.shape(1, 0, 1);
  std::optional<Elements> wanted = in.list(1);
  if (!wanted || !in.shape(0)) return;
  for (Dim& size : *wanted) {
    if (size.bounds().high < 0) fail("cannot be expanded to {}", to_string(*wanted));
    if (size.is_opaque() && size.bounds().low < 0) size = Dim::unknown();
  }
  in.set_shape(in.broadcast(*in.shape(0), *wanted));
  if (!in.elements(0)) return;
  in.set_elements([&](Position position) { return element_at(*in.node.input(0), position); });
}

void infer_tile(Inference& in) {
  const Shape* input = in.shape(0);
  if (!input) return;
  std::optional<Elements> shape = in.list(1);
  if (!shape) return in.set_shape(unknown_shape(input->size()));
  if (shape->size() != input->size()) {
    fail("'repeats' has {} entries for rank {}", shape->size(), input->size());
  }
  for (size_t axis = 0; axis < input->size(); ++axis) {
    (*shape)[axis] = (*shape)[axis] * (*input)[axis];
  }
  in.set_shape(std::move(*shape));
  if (!in.elements(0)) return;
  in.set_elements([&](Position position) {
    Sizes from(position.begin(), position.end());
    for (size_t axis = 0; axis < from.size(); ++axis) from[axis] %= (*input)[axis].value();
    return element_at(*in.node.input(0), from);
  });
}

constexpr StandardOps kReshapeOps[] = {
    {"Shape@1 (data: any; start: int = 0, end: int) -> shape: i64", infer_shape},
    {"Size@1 (data: any) -> size: i64", infer_size},
    {"Reshape@1 (data: T=any, shape: i64; allowzero: int = 0) -> reshaped: T", infer_reshape},
    {"Flatten@1 (input: T=any; axis: int of input = 1) -> output: T", infer_flatten},
    {"Squeeze@1 (data: T=any, axes?: i64 of input) -> squeezed: T", infer_squeeze},
    {"Unsqueeze@1 (data: T=any, axes: i64 of output) -> expanded: T", infer_unsqueeze},
    {"Transpose@1 (data: T=any; perm: ints = reversed()) -> transposed: T", infer_transpose},
    {"Expand@8 (input: T=any, shape: i64) -> output: T", infer_expand},
    {"Tile@1 (input: T=any, repeats: i64) -> output: T", infer_tile},
};

}  // namespace

OpFamily reshape_family() { return kReshapeOps; }

}  // namespace rw
