// Ops that rearrange elements in regular patterns.

#include <cstring>
#include <numeric>

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/narrow_types.h"
#include "runtime/interface/op_call.h"
#include "runtime/interface/strided.h"

namespace rw::reference {
namespace {

/// The given axes counted from the front, or the first `count` if none are given.
Dims listed_axes(IntSpan given, size_t count, size_t rank) {
  Dims axes(given);
  if (given.empty()) {
    axes = Dims::filled(count, 0);
    std::iota(axes.begin(), axes.end(), 0);
  }
  if (axes.size() != count) fail("expected {} axes, found {}", count, axes.size());
  axis_bits(axes, rank);
  for (int64_t& axis : axes) axis = checked_axis(axis, rank);
  return axes;
}

/// The result is the first input, read from `offset` with these strides.
void output_strided(OpCall& call, IntSpan sizes, IntSpan strides, int64_t offset = 0) {
  const TensorView& x = call.input(0);
  const auto width = static_cast<int64_t>(element_size(x.dtype));
  std::byte* out = call.output(0, x.dtype, sizes);
  if (element_count(sizes) == 0) return;
  gather_strided(call, width, sizes, bytes_of(x) + offset * width, strides, out);
}

void transpose_packed(OpCall& call, IntSpan order, IntSpan sizes) {
  const TensorView& x = call.input(0);
  uint8_t *codes = call.scratch<uint8_t>(sizes), *turned = call.scratch<uint8_t>(sizes);
  unpack_codes(dtype_bits(x.dtype), x.data, codes, x.count());
  copy_transposed(call, 1, x.sizes, order, codes, turned);
  pack_codes(dtype_bits(x.dtype), turned, call.output(0, x.dtype, sizes), x.count());
}

void transpose(OpCall& call) {
  const TensorView& x = call.input(0);
  const IntSpan given = call.ints_attribute("perm");
  Dims order = listed_axes(given, x.rank(), x.rank());
  if (given.empty()) std::ranges::reverse(order);
  Dims sizes, moved;
  for (const int64_t axis : order) {
    sizes.push_back(x.sizes[axis]);
    if (x.sizes[axis] != 1) moved.push_back(axis);
  }
  if (std::ranges::is_sorted(moved)) return call.output_view(sizes);
  if (is_narrow(x.dtype) && dtype_bits(x.dtype) < 8) return transpose_packed(call, order, sizes);
  copy_transposed(call, element_size(x.dtype), x.sizes, order, x.data,
                  call.output(0, x.dtype, sizes));
}

void slice(OpCall& call) {
  const TensorView& x = call.input(0);
  const IntSpan starts = call.integers(1), ends = call.integers(2), steps = call.integers(4);
  if (ends.size() != starts.size() || (call.has(4) && steps.size() != starts.size())) {
    fail("starts, ends and steps differ in length");
  }
  const Dims axes = listed_axes(call.integers(3), starts.size(), x.rank());
  Dims sizes(x.sizes), strides = dense_strides(x.sizes);
  int64_t offset = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = sizes[axes[i]];
    if (size == 0) continue;
    const int64_t step = steps.empty() ? 1 : std::clamp(steps[i], -size, size);
    if (step == 0) fail("a step is 0");
    const auto place = [&](int64_t index, int64_t low) {
      return std::clamp(index < 0 ? index + size : index, low, step > 0 ? size : size - 1);
    };
    const int64_t start = place(starts[i], 0), end = place(ends[i], step > 0 ? 0 : -1);
    sizes[axes[i]] = std::max<int64_t>((end - start + step + (step > 0 ? -1 : 1)) / step, 0);
    offset += start * strides[axes[i]];
    strides[axes[i]] *= step;
  }
  if (offset == 0 && same_sizes(sizes, x.sizes)) return call.output_view(sizes);
  output_strided(call, sizes, strides, offset);
}

void concat(OpCall& call) {
  const TensorView& first = call.input(0);
  const int axis = checked_axis(call.int_attribute("axis"), first.rank());
  Dims sizes(first.sizes);
  int64_t total = 0;
  for (size_t slot = 0; slot < call.inputs().size(); ++slot) {
    call.require_same_type(0, slot);
    total += sizes[axis] = call.input(slot, first.rank()).sizes[axis];
    call.require_sizes(slot, sizes);
  }
  sizes[axis] = total;
  const size_t width = element_size(first.dtype);
  std::byte* out = call.output(0, first.dtype, sizes);
  if (element_count(sizes) == 0) return;
  const Dims strides = dense_strides(sizes);
  for (const TensorView& part : call.inputs()) {
    copy_strided(call, width, part.sizes, part.data, dense_strides(part.sizes), out, strides);
    out += part.sizes[axis] * strides[axis] * width;
  }
}

void split(OpCall& call) {
  const TensorView& x = call.input(0);
  const int axis = call.axis_attribute(0, x.rank());
  const IntSpan given = call.integers(1);
  const auto parts = static_cast<int64_t>(call.output_count());
  if (!given.empty() && std::ssize(given) != parts) {
    fail("{} sizes are given for {} results", given.size(), parts);
  }
  const int64_t length = x.sizes[axis], even = (length + parts - 1) / std::max<int64_t>(parts, 1);
  const Dims strides = dense_strides(x.sizes);
  const size_t width = element_size(x.dtype);
  Dims sizes(x.sizes);
  int64_t done = 0;
  for (int64_t part = 0; part < parts; ++part, done += sizes[axis]) {
    sizes[axis] = given.empty() ? std::min(even, length - done) : given[part];
    if (sizes[axis] > length - done || (part == parts - 1 && sizes[axis] != length - done)) {
      fail("sizes {} do not add up to {}", to_string(given), length);
    }
    std::byte* out = call.output(part, x.dtype, sizes);
    if (x.count() == 0) continue;
    gather_strided(call, width, sizes, bytes_of(x) + done * strides[axis] * width, strides, out);
  }
}

void expand(OpCall& call) {
  const TensorView& x = call.input(0);
  const Dims sizes = broadcast_sizes(x.sizes, call.integers(1));
  if (element_count(sizes) == x.count()) return call.output_view(sizes);
  output_strided(call, sizes, broadcast_strides(x.sizes, sizes));
}

void tile(OpCall& call) {
  const TensorView& x = call.input(0);
  call.require_sizes(1, Dims{x.rank()});
  const IntSpan repeats = call.integers(1);
  const Dims dense = dense_strides(x.sizes);
  Dims sizes, box, strides;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Dims pair{repeats[axis], x.sizes[axis]};
    sizes.push_back(element_count(pair));
    box.append(pair);
    strides.append(Dims{0, dense[axis]});
  }
  gather_strided(call, element_size(x.dtype), box, x.data, strides, call.output(0, x.dtype, sizes));
}

/// Puts the first input into a result of `sizes` at `before`, which may be negative, and `filler`
/// (null for zeros) everywhere else.
void embed(OpCall& call, IntSpan sizes, IntSpan before, const void* filler) {
  const TensorView& x = call.input(0);
  const size_t width = element_size(x.dtype);
  std::byte* out = call.output(0, x.dtype, sizes);
  const std::byte zeros[16] = {};
  fill_elements(width, filler ? filler : zeros, out, element_count(sizes));
  const Dims from_strides = dense_strides(x.sizes), to_strides = dense_strides(sizes);
  Dims box, from, to;
  for (int axis = 0; axis < x.rank(); ++axis) {
    from.push_back(std::max<int64_t>(-before[axis], 0));
    to.push_back(std::max<int64_t>(before[axis], 0));
    box.push_back(std::min(x.sizes[axis] - from.back(), sizes[axis] - to.back()));
    if (box.back() <= 0) return;
  }
  copy_strided(call, width, box, bytes_of(x) + offset_of(from, from_strides) * width, from_strides,
               out + offset_of(to, to_strides) * width, to_strides);
}

/// Where an index outside [0, size) reads.
int64_t folded_index(int64_t index, int64_t size, std::string_view mode) {
  if (mode == "edge" || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t period = mode == "wrap" ? size : 2 * (size - 1);
  const int64_t place = (index % period + period) % period;
  return place < size ? place : period - place;
}

/// Negative pads crop first; the others then repeat what is left.
void pad_from_input(OpCall& call, IntSpan sizes, IntSpan before, IntSpan after,
                    std::string_view mode) {
  const TensorView& x = call.input(0, 1);
  const size_t width = element_size(x.dtype);
  std::byte* out = call.output(0, x.dtype, sizes);
  if (element_count(sizes) == 0) return;
  const Dims strides = dense_strides(x.sizes);
  std::array<const int64_t*, kMaxRank> offsets{};
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t first = std::max<int64_t>(-before[axis], 0);
    const int64_t kept = x.sizes[axis] - first + std::min<int64_t>(after[axis], 0);
    if (kept <= 0) fail("mode \"{}\" cannot pad an empty axis", mode);
    auto* along = call.scratch<int64_t>(sizes[axis]);
    for (int64_t i = 0; i < sizes[axis]; ++i) {
      along[i] = (first + folded_index(i - before[axis] - first, kept, mode)) * strides[axis];
    }
    offsets[axis] = along;
  }
  Dims index = Dims::filled(x.rank(), 0);
  do {
    int64_t offset = 0;
    for (int axis = 0; axis < x.rank(); ++axis) offset += offsets[axis][index[axis]];
    std::memcpy(out, bytes_of(x) + offset * width, width);
    out += width;
  } while (next_index(index, sizes));
}

void pad(OpCall& call) {
  const TensorView& x = call.input(0);
  const IntSpan pads = call.integers(1), given_axes = call.integers(3);
  const size_t count = call.has(3) ? given_axes.size() : x.sizes.size();
  if (pads.size() != 2 * count) fail("expected {} pads, found {}", 2 * count, pads.size());
  const Dims axes = listed_axes(given_axes, count, x.rank());
  Dims sizes(x.sizes), before = Dims::filled(x.rank(), 0), after = before;
  for (size_t i = 0; i < count; ++i) {
    before[axes[i]] = checked_extent(pads[i], "the pad");
    after[axes[i]] = checked_extent(pads[count + i], "the pad");
    sizes[axes[i]] += pads[i] + pads[count + i];
  }
  const std::string_view mode = call.choice("mode", {"constant", "edge", "reflect", "wrap"});
  if (mode != "constant") return pad_from_input(call, sizes, before, after, mode);
  const bool has_filler = call.has(2) && call.input(2).count() > 0;
  if (has_filler) call.require_same_type(0, 2);
  embed(call, sizes, before, has_filler ? call.input(2).data : nullptr);
}

void center_crop_pad(OpCall& call) {
  const TensorView& x = call.input(0);
  const IntSpan wanted = call.integers(1);
  const Dims axes = listed_axes(call.ints_attribute("axes"), wanted.size(), x.rank());
  Dims sizes(x.sizes), before = Dims::filled(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    sizes[axes[i]] = checked_extent(wanted[i], "the size");
    before[axes[i]] = (wanted[i] - x.sizes[axes[i]]) / 2;
  }
  embed(call, sizes, before, nullptr);
}

/// Reads the input as `box`, and writes it with its axes in `order`.
void shuffle_blocks(OpCall& call, IntSpan box, IntSpan order, IntSpan sizes) {
  const TensorView& x = call.input(0);
  if (x.rank() != 4 || element_count(box) != x.count()) {
    fail("'blocksize' does not divide shape {}", to_string(x.sizes));
  }
  copy_transposed(call, element_size(x.dtype), box, order, x.data, call.output(0, x.dtype, sizes));
}

int64_t block_size(const OpCall& call) {
  const int64_t block = call.int_attribute("blocksize");
  if (block < 1 || block > 4096) fail("'blocksize' {} is out of range", block);
  return block;
}

void depth_to_space(OpCall& call) {
  const IntSpan in = call.input(0, 4).sizes;
  const int64_t block = block_size(call), depth = in[1] / (block * block);
  const Dims sizes{in[0], depth, in[2] * block, in[3] * block};
  if (call.choice("mode", {"DCR", "CRD"}) == "DCR") {
    shuffle_blocks(call, Dims{in[0], block, block, depth, in[2], in[3]}, Dims{0, 3, 4, 1, 5, 2},
                   sizes);
  } else {
    shuffle_blocks(call, Dims{in[0], depth, block, block, in[2], in[3]}, Dims{0, 1, 4, 2, 5, 3},
                   sizes);
  }
}

void space_to_depth(OpCall& call) {
  const IntSpan in = call.input(0, 4).sizes;
  const int64_t block = block_size(call), height = in[2] / block, width = in[3] / block;
  const bool depth_first = call.choice("mode", {"DCR", "CRD"}) == "DCR";
  shuffle_blocks(call, Dims{in[0], in[1], height, block, width, block},
                 depth_first ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4},
                 Dims{in[0], in[1] * block * block, height, width});
}

void trilu(OpCall& call) {
  const TensorView& x = call.input(0, 2);
  const int64_t rows = x.size(-2), columns = x.size(-1);
  const int64_t shift = std::clamp(call.scalar_or<int64_t>(1, 0), -rows, columns);
  const bool upper = call.flag("upper", true);
  const size_t width = element_size(x.dtype);
  std::byte* out = call.output(0, x.dtype, x.sizes);
  std::memset(out, 0, x.count() * width);
  for (int64_t row = 0; row * columns < x.count(); ++row) {
    const int64_t edge = std::clamp<int64_t>(row % rows + shift + (upper ? 0 : 1), 0, columns);
    const size_t start = (row * columns + (upper ? edge : 0)) * width;
    std::memcpy(out + start, bytes_of(x) + start, (upper ? columns - edge : edge) * width);
  }
}

void reverse_sequence(OpCall& call) {
  const TensorView& x = call.input(0, 2);
  const int time_axis = checked_axis(call.int_attribute("time_axis", 0), 2);
  const int64_t batch = x.sizes[1 - time_axis], steps = x.sizes[time_axis];
  call.require_sizes(1, Dims{batch});
  const IntSpan lengths = call.integers(1);
  const size_t bytes = element_count(x.sizes.subspan(2)) * element_size(x.dtype);
  std::byte* out = call.output(0, x.dtype, x.sizes);
  const auto place = [&](int64_t b, int64_t t) {
    return (time_axis == 0 ? t * batch + b : b * steps + t) * bytes;
  };
  for (int64_t b = 0; b < batch && bytes > 0; ++b) {
    if (lengths[b] < 0 || lengths[b] > steps) fail("length {} is out of range", lengths[b]);
    for (int64_t t = 0; t < steps; ++t) {
      const int64_t from = t < lengths[b] ? lengths[b] - 1 - t : t;
      std::memcpy(out + place(b, t), bytes_of(x) + place(b, from), bytes);
    }
  }
}

}  // namespace

OpEntries movement_ops() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", concat},
      {"DepthToSpace", depth_to_space},
      {"Expand", expand},
      {"Pad", pad},
      {"ReverseSequence", reverse_sequence},
      {"Slice", slice},
      {"SpaceToDepth", space_to_depth},
      {"Split", split},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Trilu", trilu},
  };
}

}  // namespace rw::reference
