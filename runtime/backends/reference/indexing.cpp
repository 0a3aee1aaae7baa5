// Ops that read or write at indices given as data. Every index is checked.

#include <cstring>

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"
#include "runtime/interface/strided.h"

namespace rw::reference {
namespace {

/// Runs of `length` elements in the first input, by their offsets.
struct Picks {
  std::span<int64_t> offsets;
  int64_t length;
};

Picks make_picks(OpCall& call, int64_t count, int64_t length) {
  return {{call.scratch<int64_t>(count), static_cast<size_t>(count)}, length};
}

/// The result holds the picked runs, for each of `outer` equal parts of the first input in turn.
void output_picks(OpCall& call, const Picks& picks, IntSpan sizes, int64_t outer = 1) {
  const TensorView& x = call.input(0);
  const size_t width = element_size(x.dtype), run = picks.length * width;
  std::byte* out = call.output(0, x.dtype, sizes);
  if (element_count(sizes) == 0) return;
  const int64_t count = std::ssize(picks.offsets), part = x.count() / outer;
  call.parallel(outer * count, picks.length + 4, [&](int64_t begin, int64_t end) {
    const std::byte* source = bytes_of(x) + begin / count * part * width;
    for (int64_t i = begin, pick = begin % count; i < end; ++i) {
      const std::byte* from = source + picks.offsets[pick] * width;
      // A size that the compiler knows makes single floats one move.
      run == 4 ? std::memcpy(out + i * 4, from, 4) : std::memcpy(out + i * run, from, run);
      if (++pick < count) continue;
      pick = 0;
      source += part * width;
    }
  });
}

void gather_along(OpCall& call, IntSpan data_sizes, int axis, IntSpan indices,
                  IntSpan index_sizes) {
  const Lanes lanes(data_sizes, axis);
  const Picks picks = make_picks(call, std::ssize(indices), lanes.inner);
  for (size_t i = 0; i < indices.size(); ++i) {
    picks.offsets[i] = checked_index(indices[i], lanes.length) * lanes.inner;
  }
  Dims sizes(data_sizes.first(axis));
  output_picks(call, picks, sizes.append(index_sizes).append(data_sizes.subspan(axis + 1)),
               lanes.outer);
}

void gather(OpCall& call) {
  const TensorView& x = call.input(0);
  gather_along(call, x.sizes, call.axis_attribute(0, x.rank()), call.integers(1),
               call.input(1).sizes);
}

void compress(OpCall& call) {
  const TensorView& x = call.input(0);
  const bool flat = !call.attributes().find("axis");
  const IntSpan keeps = call.integers(1);
  auto* indices = call.scratch<int64_t>(std::ssize(keeps));
  int64_t count = 0;
  for (int64_t i = 0; i < std::ssize(keeps); ++i) {
    if (keeps[i] != 0) indices[count++] = i;
  }
  gather_along(call, flat ? Dims{x.count()} : Dims(x.sizes),
               flat ? 0 : call.axis_attribute(0, x.rank()), IntSpan(indices, count), Dims{count});
}

/// For GatherElements and ScatterElements.
Picks element_picks(OpCall& call) {
  const TensorView &x = call.input(0), &indices = call.input(1);
  const int axis = call.axis_attribute(0, x.rank());
  bool fits = indices.rank() == x.rank();
  for (int i = 0; fits && i < x.rank(); ++i) fits = i == axis || indices.sizes[i] <= x.sizes[i];
  if (!fits) fail("indices {} do not fit data {}", to_string(indices.sizes), to_string(x.sizes));
  Dims strides = dense_strides(x.sizes);
  const int64_t stride = std::exchange(strides[axis], 0);
  const IntSpan given = call.integers(1);
  const Picks picks = make_picks(call, indices.count(), 1);
  const RowWalk walk(indices.sizes, {strides});
  walk.visit([&](int64_t place, const RowWalk::Offsets& at, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      picks.offsets[place + i] =
          at[0] + i * walk.step(0) + checked_index(given[place + i], x.sizes[axis]) * stride;
    }
  });
  return picks;
}

/// For GatherND and ScatterND. Sets `sizes` to the shape of what is picked.
Picks tuple_picks(OpCall& call, int64_t batch_rank, Dims& sizes) {
  const TensorView &x = call.input(0), &indices = call.input(1, 1);
  const int64_t depth = indices.size(-1);
  if (batch_rank < 0 || batch_rank >= indices.rank() || batch_rank + depth > x.rank() ||
      !same_sizes(x.sizes.first(batch_rank), indices.sizes.first(batch_rank))) {
    fail("indices {} do not fit data {}", to_string(indices.sizes), to_string(x.sizes));
  }
  sizes = indices.sizes.first(indices.rank() - 1);
  const IntSpan run_sizes = x.sizes.subspan(batch_rank + depth);
  const Picks picks = make_picks(call, element_count(sizes), element_count(run_sizes));
  const int64_t per_batch = element_count(IntSpan(sizes).subspan(batch_rank));
  sizes.append(run_sizes);
  const int64_t* given = call.integers(1).data();
  for (int64_t i = 0; i < std::ssize(picks.offsets); ++i) {
    int64_t run = i / per_batch;
    for (const int64_t size : x.sizes.subspan(batch_rank, depth)) {
      run = run * size + checked_index(*given++, size);
    }
    picks.offsets[i] = run * picks.length;
  }
  return picks;
}

void gather_elements(OpCall& call) { output_picks(call, element_picks(call), call.input(1).sizes); }

void gather_nd(OpCall& call) {
  Dims sizes;
  const Picks picks = tuple_picks(call, call.int_attribute("batch_dims", 0), sizes);
  output_picks(call, picks, sizes);
}

void scatter_replacing(OpCall& call, const Picks& picks, size_t updates_slot) {
  const TensorView& x = call.input(0);
  call.require_same_type(0, updates_slot);
  const size_t width = element_size(x.dtype), run = picks.length * width;
  call.allow_overwriting(1);
  std::byte* out = call.output(0, x.dtype, x.sizes);
  convert(x.dtype, x.data, x.dtype, out, x.count());
  const std::byte* update = bytes_of(call.input(updates_slot));
  for (const int64_t offset : picks.offsets) {
    std::memmove(out + offset * width, update, run);
    update += run;
  }
}

/// The mean of each element and its updates. Integers round down.
template <class T>
void scatter_mean(OpCall& call, const Picks& picks) {
  using Total = std::conditional_t<std::is_integral_v<T>, __int128_t, long double>;
  const TensorView& x = call.input(0);
  if (x.dtype == DType::Bool) fail("there is no mean of bools");
  const int64_t count = x.count();
  auto* totals = call.scratch<Total>(count);
  std::copy_n(call.read<T>(0), count, totals);
  auto* terms = call.scratch_filled<int64_t>(count, 1);
  const T* update = call.read<T>(2);
  for (const int64_t offset : picks.offsets) {
    for (int64_t i = offset; i < offset + picks.length; ++i) {
      totals[i] += *update++;
      ++terms[i];
    }
  }
  T* out = call.write<T>(0, x.dtype, x.sizes);
  for (int64_t i = 0; i < count; ++i) {
    if (std::is_integral_v<T> && totals[i] < 0) totals[i] -= terms[i] - 1;
    out[i] = static_cast<T>(totals[i] / terms[i]);
  }
}

void scatter(OpCall& call, const Picks& picks) {
  const std::string_view how =
      call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (how == "none") return scatter_replacing(call, picks, 2);
  const TensorView& x = call.input(0);
  with_exact(x.dtype, [&]<class T>(T) {
    if (how == "mean") return scatter_mean<T>(call, picks);
    T(*const combine)
    (T, T) = how == "add"   ? wrapping_add<T>
             : how == "mul" ? wrapping_mul<T>
             : how == "max" ? larger<T>
                            : smaller<T>;
    T* out = call.write<T>(0, x.dtype, x.sizes);
    convert(x.dtype, x.data, kWideDType<T>, out, x.count());
    const T* update = call.read<T>(2);
    for (const int64_t offset : picks.offsets) {
      for (T& element : std::span(out + offset, picks.length))
        element = combine(element, *update++);
    }
  });
}

void scatter_elements(OpCall& call) {
  call.require_sizes(2, call.input(1).sizes);
  scatter(call, element_picks(call));
}

void scatter_nd(OpCall& call) {
  Dims sizes;
  const Picks picks = tuple_picks(call, 0, sizes);
  call.require_sizes(2, sizes);
  scatter(call, picks);
}

void tensor_scatter(OpCall& call) {
  const TensorView& cache = call.input(0, 2);
  const int axis = call.axis_attribute(-2, cache.rank());
  if (axis == 0) fail("'axis' cannot be the batch axis");
  Dims sizes(cache.sizes);
  const int64_t steps = sizes[axis] = call.input(1, cache.rank()).sizes[axis];
  call.require_sizes(1, sizes);
  if (call.has(2)) call.require_sizes(2, Dims{sizes[0]});
  const IntSpan starts = call.integers(2);
  const bool circular = call.choice("mode", {"linear", "circular"}) == "circular";
  const Lanes lanes(cache.sizes, axis);
  const Picks picks = make_picks(call, lanes.outer * steps, lanes.inner);
  for (int64_t i = 0; i < std::ssize(picks.offsets); ++i) {
    const int64_t start = starts.empty() ? 0 : starts[i / steps / (lanes.outer / sizes[0])];
    int64_t place = wrapping_add(start, i % steps);
    if (circular && lanes.length > 0) place %= lanes.length;
    picks.offsets[i] =
        (i / steps * lanes.length + checked_index(place, lanes.length)) * lanes.inner;
  }
  scatter_replacing(call, picks, 1);
}

void non_zero(OpCall& call) {
  const TensorView& x = call.input(0);
  auto* set = call.scratch<uint8_t>(x.sizes);
  convert(x.dtype, x.data, DType::Bool, set, x.count());
  const int64_t count = x.count() - std::count(set, set + x.count(), 0);
  auto* out = call.write<int64_t>(0, DType::I64, Dims{x.rank(), count});
  Dims index = Dims::filled(x.rank(), 0);
  for (int64_t found = 0; found < count; next_index(index, x.sizes)) {
    if (*set++ == 0) continue;
    for (int axis = 0; axis < x.rank(); ++axis) out[axis * count + found] = index[axis];
    ++found;
  }
}

}  // namespace

OpEntries indexing_ops() {
  return {
      {"Compress", compress},
      {"Gather", gather},
      {"GatherElements", gather_elements},
      {"GatherND", gather_nd},
      {"NonZero", non_zero},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
      {"TensorScatter", tensor_scatter},
  };
}

}  // namespace rw::reference
