#include "runtime/backends/reference/window.h"

#include <tuple>

#include "kernels/window.h"

namespace rw::reference {
namespace {

Dims window_attribute(const OpCall& call, std::string_view name, size_t count, int64_t least) {
  const IntSpan given = call.ints_attribute(name);
  if (given.empty()) return Dims::filled(count, least);
  if (given.size() != count) fail("'{}' needs {} values, found {}", name, count, given.size());
  for (const int64_t item : given) {
    if (checked_extent(item, name) < least)
      fail("'{}' holds {}, which is below {}", name, item, least);
  }
  return given;
}

int64_t divide_up(int64_t a, int64_t b) { return a > 0 ? (a + b - 1) / b : a / b; }

}  // namespace

Window::Window(const OpCall& call, IntSpan image, IntSpan kernel)
    : image(image),
      kernel(kernel),
      strides(window_attribute(call, "strides", image.size(), 1)),
      dilations(window_attribute(call, "dilations", image.size(), 1)) {
  if (image.empty() || kernel.size() != image.size() || element_count(kernel) == 0) {
    fail("a kernel of {} does not fit an image of {}", to_string(kernel), to_string(image));
  }
  const Dims pads = window_attribute(call, "pads", 2 * image.size(), 0);
  before = IntSpan(pads).first(image.size());
  after = IntSpan(pads).last(image.size());
}

Window Window::sliding(const OpCall& call, IntSpan image, IntSpan kernel) {
  Window window(call, image, kernel);
  const std::string_view mode =
      call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (size_t axis = 0; axis < image.size(); ++axis) {
    const int64_t stride = window.strides[axis];
    int64_t &before = window.before[axis], &after = window.after[axis];
    if (mode != "NOTSET") {
      const int64_t covered = (divide_up(image[axis], stride) - 1) * stride + window.reach(axis);
      std::tie(before, after) =
          same_pads(mode == "VALID" ? 0 : covered, image[axis], mode == "SAME_UPPER");
    }
    const int64_t room = image[axis] + before + after - window.reach(axis);
    int64_t count = (room + stride) / stride;
    // A last, partial window counts if it starts inside the image.
    if (call.flag("ceil_mode") && room % stride != 0 && count * stride < image[axis] + before)
      ++count;
    if (room + stride < 0)
      fail("a kernel of {} does not fit an image of {}", to_string(kernel), to_string(image));
    window.positions.push_back(count);
  }
  return window;
}

std::span<const Window::Run> Window::runs(OpCall& call) const {
  if (element_count(positions) == 0) return {};
  const size_t last = image.size() - 1;
  const IntSpan rows = IntSpan(positions).first(last);
  Run* found = call.scratch<Run>(Dims{element_count(kernel), element_count(rows)});
  size_t count = 0;
  Dims tap = Dims::filled(image.size(), 0), row = Dims::filled(last, 0);
  int64_t tap_number = 0;
  do {
    const int64_t shift = tap[last] * dilations[last] - before[last];
    const int64_t first = std::max<int64_t>(divide_up(-shift, step()), 0);
    const int64_t end = std::min(divide_up(image[last] - shift, step()), positions[last]);
    int64_t position = first;
    do {
      int64_t line = 0;
      bool inside = first < end;
      for (size_t axis = 0; axis < last && inside; ++axis) {
        const int64_t at = row[axis] * strides[axis] + tap[axis] * dilations[axis] - before[axis];
        inside = at >= 0 && at < image[axis];
        line = line * image[axis] + at;
      }
      if (inside) {
        found[count++] = {tap_number, position, line * image[last] + first * step() + shift,
                          end - first};
      }
      position += positions[last];
    } while (next_index(row, rows));
    ++tap_number;
  } while (next_index(tap, kernel));
  return {found, count};
}

}  // namespace rw::reference
