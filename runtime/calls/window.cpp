#include "runtime/calls/window.h"

#include <tuple>

namespace rw::calls {

std::optional<WindowSettings> WindowSettings::decode(const NodeInfo& node,
                                                     const std::vector<int64_t>& kernel) {
  const size_t count = kernel.size();
  if (count < 1 || count > 2 || node.output().dims.size() != count + 2 ||
      node.input(0).rank() != node.output().rank())
    return std::nullopt;
  WindowSettings settings;
  settings.auto_pad_ = node.text("auto_pad").value_or("NOTSET");
  const auto list = [&](std::string_view name, size_t size, int64_t fallback) {
    std::vector<int64_t> values = node.integers(name).value_or(std::vector<int64_t>{});
    values.resize(size, fallback);
    return values;
  };
  const std::vector<int64_t> strides = list("strides", count, 1);
  const std::vector<int64_t> dilations = list("dilations", count, 1);
  std::vector<int64_t> pads = list("pads", 2 * count, 0);
  if (settings.auto_pad_ != "NOTSET") std::ranges::fill(pads, 0);
  for (size_t i = 0; i < count; ++i) {
    (i + 1 == count ? settings.window_.columns : settings.window_.rows) =
        WindowAxis{1, 1, kernel[i], strides[i], dilations[i], pads[i], pads[count + i]};
  }
  // Far past any real window, and small enough that sizes made from them cannot overflow.
  const auto within = [](const std::vector<int64_t>& values, int64_t least) {
    return std::ranges::all_of(values, [=](int64_t v) { return v >= least && v <= 1 << 14; });
  };
  const bool is_usable =
      within(kernel, 1) && within(strides, 1) && within(dilations, 1) && within(pads, 0);
  return is_usable ? std::optional(settings) : std::nullopt;
}

Window WindowSettings::over(std::span<const int64_t> x, std::span<const int64_t> y) const {
  const auto place = [&](WindowAxis& axis, int64_t input, int64_t output) {
    axis.input = input;
    axis.output = output;
    if (!auto_pad_.starts_with("SAME")) return;
    std::tie(axis.pad_before, axis.pad_after) =
        same_pads((output - 1) * axis.stride + axis.reach(), input, auto_pad_ == "SAME_UPPER");
  };
  Window window = window_;
  window.batch = x[0];
  window.channels = x[1];
  if (x.size() == 4) place(window.rows, x[2], y[2]);
  place(window.columns, x.back(), y.back());
  return window;
}

std::optional<Conv> Conv::decode(const NodeInfo& node) {
  const bool is_fused = node.op() != "Conv";
  const size_t w = node.slot_of(is_fused ? "w" : "W");
  const std::vector<int64_t>& filters = node.input(w).dims;
  if (filters.size() < 3 || filters[0] == 0 || filters[1] == 0) return std::nullopt;
  const auto window = WindowSettings::decode(node, {filters.begin() + 2, filters.end()});
  const std::optional<Activation> activation = fused_activation(node);
  if (!window || !activation) return std::nullopt;
  return Conv{node.slot_of(is_fused ? "x" : "X"),
              w,
              node.slot_of(is_fused ? "bias" : "B"),
              node.slot_of("residual"),
              node.integer("group").value_or(1),
              *window,
              *activation};
}

bool Conv::residual_fits(const NodeInfo& node) const {
  const std::vector<int64_t>& y = node.output().dims;
  const Window placed = window.over(node.input(x).dims, y);
  const auto fits = [](const WindowAxis& axis) {
    return axis.input < 0 ? axis.output < 0 : axis.is_exact();
  };
  return node.input(residual).dims == y && y[0] == placed.batch && y[1] == node.input(w).dim(0) &&
         fits(placed.rows) && fits(placed.columns);
}

std::optional<Pool> Pool::decode(const NodeInfo& node) {
  const auto window =
      WindowSettings::decode(node, node.integers("kernel_shape").value_or(std::vector<int64_t>()));
  if (!window || node.output(1).is_read) return std::nullopt;
  const WindowOp average = node.integer("count_include_pad").value_or(0) != 0
                               ? WindowOp::AverageWithPadding
                               : WindowOp::Average;
  return Pool{node.op() == "MaxPool" ? WindowOp::Max : average, *window};
}

}  // namespace rw::calls
