// Ops that read or change only a tensor's shape or element type.

#include <cstring>

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/narrow_types.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {
namespace {

void shape_of(OpCall& call) {
  const IntSpan sizes = call.input(0).sizes;
  const int64_t rank = std::ssize(sizes);
  const auto place = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = place(call.int_attribute("start", 0));
  const int64_t count = std::max<int64_t>(place(call.int_attribute("end", rank)) - start, 0);
  std::copy_n(sizes.begin() + start, count, call.write<int64_t>(0, DType::I64, Dims{count}));
}

void size_of(OpCall& call) { *call.write<int64_t>(0, DType::I64, {}) = call.input(0).count(); }

void reshape(OpCall& call) {
  const TensorView& x = call.input(0);
  const IntSpan wanted = call.integers(1);
  const auto refuse = [&] {
    fail("cannot reshape {} to {}", to_string(x.sizes), to_string(wanted));
  };
  Dims sizes(wanted);
  int64_t* open = nullptr;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 0 && !call.flag("allowzero")) {
      if (axis >= x.sizes.size()) refuse();
      sizes[axis] = x.sizes[axis];
    } else if (sizes[axis] == -1 && !open) {
      open = &sizes[axis];
      *open = 1;
    }
  }
  if (open) {
    const int64_t rest = element_count(sizes);
    if (rest == 0) refuse();
    *open = x.count() / rest;
  }
  if (element_count(sizes) != x.count()) refuse();
  call.output_view(sizes);
}

void flatten(OpCall& call) {
  const IntSpan sizes = call.input(0).sizes;
  const int64_t given = call.int_attribute("axis", 1);
  const size_t axis = given == std::ssize(sizes) ? given : checked_axis(given, sizes.size());
  call.output_view(Dims{element_count(sizes.first(axis)), element_count(sizes.subspan(axis))});
}

void squeeze(OpCall& call) {
  const IntSpan sizes = call.input(0).sizes;
  const IntSpan axes = call.integers(1);
  const uint64_t named = axis_bits(axes, sizes.size());
  Dims kept;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const bool drops = axes.empty() ? sizes[axis] == 1 : (named >> axis & 1) != 0;
    if (!drops) kept.push_back(sizes[axis]);
    if (drops && sizes[axis] != 1) fail("axis {} of {} is not 1", axis, to_string(sizes));
  }
  call.output_view(kept);
}

void unsqueeze(OpCall& call) {
  const IntSpan sizes = call.input(0).sizes;
  const IntSpan axes = call.integers(1);
  const size_t rank = sizes.size() + axes.size();
  const uint64_t added = axis_bits(axes, rank);
  Dims grown;
  for (size_t axis = 0, next = 0; axis < rank; ++axis) {
    grown.push_back(added >> axis & 1 ? 1 : sizes[next++]);
  }
  call.output_view(grown);
}

void identity(OpCall& call) { call.output_view(call.input(0).sizes); }

Narrowing narrowing_of_cast(const OpCall& call) {
  using enum Narrowing::Exponent;
  const std::string_view mode = call.choice("round_mode", {"up", "down", "nearest"});
  return {call.flag("saturate", true), mode == "up" ? Up : mode == "down" ? Down : Nearest};
}

void cast_to(OpCall& call, DType to) {
  const TensorView& x = call.input(0);
  if (x.dtype == to) return identity(call);
  if (is_narrow(x.dtype) || is_narrow(to)) {
    return convert_narrow(x.dtype, x.data, to, call.output(0, to, x.sizes), x.count(),
                          narrowing_of_cast(call));
  }
  const size_t from_width = element_size(x.dtype), to_width = element_size(to);
  std::byte* out = call.output(0, to, x.sizes);
  call.parallel(x.count(), 1, [&](int64_t begin, int64_t end) {
    convert(x.dtype, bytes_of(x) + begin * from_width, to, out + begin * to_width, end - begin);
  });
}

void bit_cast(OpCall& call) {
  const TensorView& x = call.input(0);
  const DType to = call.dtype_attribute("to", DType::Undefined);
  if (dtype_bits(to) != dtype_bits(x.dtype) || dtype_bits(to) == 0) {
    fail("{} and {} differ in width", dtype_name(x.dtype), dtype_name(to));
  }
  std::memcpy(call.output(0, to, x.sizes), x.data, byte_count(to, x.sizes));
}

}  // namespace

OpEntries shape_ops() {
  return {
      {"BitCast", bit_cast},
      {"Cast", [](OpCall& call) { cast_to(call, call.dtype_attribute("to", DType::Undefined)); }},
      {"CastLike", [](OpCall& call) { cast_to(call, call.input(1).dtype); }},
      {"Flatten", flatten},
      {"Identity", identity},
      {"Reshape", reshape},
      {"Shape", shape_of},
      {"Size", size_of},
      {"Squeeze", squeeze},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace rw::reference
