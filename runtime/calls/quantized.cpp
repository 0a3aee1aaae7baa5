#include "runtime/calls/quantized.h"

#include <algorithm>
#include <bit>

namespace rw::calls {
namespace {

/// ONNX's ops have several names for one operand.
size_t slot_among(const NodeInfo& node, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (node.slot_of(name) != kNoOperand) return node.slot_of(name);
  }
  return kNoOperand;
}

/// Negative if a size is known only while running.
int64_t count_of(const ValueFacts& value) {
  int64_t count = 1;
  for (const int64_t size : value.dims) count = size < 0 || count < 0 ? -1 : count * size;
  return count;
}

bool is_byte(DType dtype) { return dtype == DType::U8 || dtype == DType::I8; }
bool is_narrow_float(DType dtype) {
  return dtype == DType::F32 || dtype == DType::F16 || dtype == DType::BF16;
}

/// Absent, or one item, or a list of `count`.
bool is_list_of(const ValueFacts& value, DType dtype, int64_t count) {
  return !value ||
         (value.dtype == dtype && (count_of(value) == 1 || value.dims == std::vector{count}));
}

std::optional<Activation> own_activation(const NodeInfo& node) {
  const std::optional<std::string> name = node.text("activation");
  return name ? named_activation(*name, node) : Activation{};
}

bool quantizations_fit(const NodeInfo& node, const IntegerProduct& p) {
  const auto fits = [&](const Quantization& q, DType levels, int64_t count) {
    return is_list_of(node.input(q.scale), DType::F32, count) &&
           is_list_of(node.input(q.zero), levels, count);
  };
  const ValueFacts &w_zero = node.input(p.of_w.zero), &residual = node.input(p.residual),
                   &bias = node.input(p.bias);
  const DType y = node.output().dtype,
              inner = node.input(p.inner.zero) ? node.input(p.inner.zero).dtype : DType::U8;
  return fits({p.has_row_scales ? kNoOperand : p.of_x.scale, p.of_x.zero}, node.input(p.x).dtype,
              1) &&
         fits(p.of_w, node.input(p.w).dtype, p.columns) && (!w_zero || w_zero.is_constant) &&
         fits(p.of_y, y, 1) && fits(p.inner, inner, 1) && is_byte(inner) &&
         fits(p.of_residual, residual.dtype, 1) &&
         (node.input(p.of_y.scale) ? is_byte(y) : y == DType::F32 || y == DType::I32) &&
         (!residual || (node.input(p.of_residual.scale) ? is_byte(residual.dtype)
                                                        : residual.dtype == DType::F32)) &&
         (!bias || (bias.dims == std::vector{p.columns} &&
                    (bias.dtype == DType::F32 || bias.dtype == DType::I32)));
}

bool decode_conv(const NodeInfo& node, IntegerProduct& p) {
  const std::vector<int64_t>& filters = node.input(p.w).dims;
  if (filters.size() < 3) return false;
  const auto window = WindowSettings::decode(node, {filters.begin() + 2, filters.end()});
  const int64_t groups = node.integer("group").value_or(1);
  if (!window || groups < 1 || filters[0] % groups != 0) return false;
  p.columns = filters[0];
  p.conv = {p.x, p.w, p.bias, p.residual, groups, *window};
  return !node.input(p.residual) || p.conv->residual_fits(node);
}

bool decode_layer(const NodeInfo& node, IntegerProduct& p) {
  const ValueFacts &x = node.input(p.x), &w = node.input(p.w), &scale = node.input(p.of_x.scale);
  if (w.rank() != 2 || x.rank() < 1) return false;
  p.columns = w.dim(1);
  std::vector<int64_t> rows = x.dims;
  rows.back() = 1;
  p.has_row_scales = node.op().starts_with("rw.") && scale.dtype == DType::F32 &&
                     scale.dims == rows && count_of(scale) != 1;
  return !p.gated || (p.columns % 2 == 0 && !node.input(p.residual) && !node.input(p.inner.scale));
}

/// `w: u8[N, blocks, bytes]`, as MatMulNBits has it.
bool decode_packed(const NodeInfo& node, WeightOnly& call) {
  const ValueFacts &w = node.input(call.w), &zeros = node.input(call.zeros);
  LevelMatrix& m = call.layout;
  const int64_t bits = node.integer("bits").value_or(4), blocks = w.dim(1);
  if (w.dtype != DType::U8 || (bits != 4 && bits != 8) || m.block_size != w.dim(2) * 8 / bits ||
      m.block_size < 16 || !std::has_single_bit(static_cast<uint64_t>(m.block_size)) ||
      blocks != (m.depth + m.block_size - 1) / m.block_size)
    return false;
  m.columns = w.dim(0);
  m.levels.bits = m.zeros.bits = static_cast<int>(bits);
  m.level_strides = {1, blocks * m.block_size};
  m.scale_strides = m.zero_strides = {1, blocks};
  m.default_zero = 1 << (bits - 1);
  if (node.integer("accuracy_level") == 4 && m.block_size <= 256)
    call.rounding_block = m.block_size;
  const int64_t zero_bytes = (blocks * bits + 7) / 8;
  if (zeros.dtype == DType::U8) m.zero_strides.column = zero_bytes * 8 / bits;
  return count_of(node.input(call.scales)) == m.columns * blocks &&
         (!zeros || (zeros.dtype == DType::U8
                         ? count_of(zeros) == m.columns * zero_bytes
                         : is_narrow_float(zeros.dtype) && count_of(zeros) == m.columns * blocks));
}

/// `w: [K, N]`, as DequantizeLinear has it.
bool decode_plain(const NodeInfo& node, WeightOnly& call) {
  const ValueFacts &w = node.input(call.w), &scales = node.input(call.scales),
                   &zeros = node.input(call.zeros);
  LevelMatrix& m = call.layout;
  const bool has_nibbles = w.dtype == DType::U4 || w.dtype == DType::I4;
  if ((!has_nibbles && !is_byte(w.dtype)) || w.dim(0) != m.depth || m.block_size % 8 != 0 ||
      m.block_size < 0)
    return false;
  m.columns = w.dim(1);
  m.levels = m.zeros = {nullptr, has_nibbles ? 4 : 8, w.dtype == DType::I4 || w.dtype == DType::I8};
  m.level_strides = {m.columns, 1};
  m.default_zero = m.levels.is_signed ? 1 << (m.levels.bits - 1) : 0;
  if (zeros && (zeros.dtype != w.dtype || count_of(zeros) != count_of(scales))) return false;
  if (m.block_size == 0) {
    m.block_size = m.depth;
    m.scale_strides = m.zero_strides = {0, count_of(scales) == 1 ? 0 : 1};
    return is_list_of(scales, scales.dtype, m.columns);
  }
  m.scale_strides = m.zero_strides = m.level_strides;
  const int64_t blocks = (m.depth - 1) / m.block_size + 1;
  m.block_size = std::min(m.block_size, m.depth);
  return scales.dims == std::vector{blocks, m.columns};
}

std::vector<float> as_floats(const TensorView& view) {
  std::vector<float> numbers(view.count());
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = view.dtype == DType::F32   ? view.as<float>()[i]
                 : view.dtype == DType::F16 ? static_cast<float>(view.as<Half>()[i])
                                            : static_cast<float>(view.as<BFloat16>()[i]);
  }
  return numbers;
}

}  // namespace

std::optional<IntegerProduct> IntegerProduct::decode(const NodeInfo& node) {
  const auto slot = [&](auto... names) { return slot_among(node, {names...}); };
  IntegerProduct p{
      .x = slot("x", "A", "a"),
      .w = slot("w", "b", "B"),
      .bias = node.op() == "QLinearConv" ? slot("B") : slot("bias"),
      .residual = slot("residual"),
      .of_x = {slot("x_scale", "a_scale"), slot("x_zero", "x_zero_point", "a_zero_point")},
      .of_w = {slot("w_scale", "b_scale"), slot("w_zero", "w_zero_point", "b_zero_point")},
      .of_y = {slot("y_scale"), slot("y_zero", "y_zero_point")},
      .of_residual = {slot("residual_scale"), slot("residual_zero")},
      .inner = {slot("inner_scale"), slot("inner_zero")},
      .gated = is_set(node, "gated")};
  const ValueFacts& w = node.input(p.w);
  const std::optional<Activation> function = own_activation(node);
  if (!function || !w.is_constant || count_of(w) < 1 || !is_byte(w.dtype) ||
      !is_byte(node.input(p.x).dtype))
    return std::nullopt;
  p.function = *function;
  const bool convolves = node.op().find("Conv") != std::string_view::npos;
  const bool fits =
      (convolves ? decode_conv(node, p) : decode_layer(node, p)) && quantizations_fit(node, p);
  return fits ? std::optional(p) : std::nullopt;
}

std::optional<WeightOnly> WeightOnly::decode(const NodeInfo& node) {
  const auto slot = [&](auto... names) { return slot_among(node, {names...}); };
  WeightOnly call{.x = slot("x"),
                  .w = slot("w"),
                  .scales = slot("w_scale", "scales"),
                  .zeros = slot("w_zero", "zero_points"),
                  .bias = slot("bias"),
                  .residual = slot("residual"),
                  .gated = is_set(node, "gated")};
  const ValueFacts &x = node.input(call.x), &w = node.input(call.w),
                   &scales = node.input(call.scales);
  const ValueFacts &zeros = node.input(call.zeros), &bias = node.input(call.bias);
  const std::optional<Activation> function = own_activation(node);
  if (!function || node.input(node.slot_of("g_idx")) || x.rank() < 1 || !is_narrow_float(x.dtype) ||
      !w.is_constant || count_of(w) < 1 || !scales.is_constant || scales.dtype != x.dtype ||
      (zeros && !zeros.is_constant))
    return std::nullopt;
  call.function = *function;
  call.layout = {.depth = node.integer("K").value_or(w.rank() == 2 ? w.dim(0) : x.dim(-1)),
                 .block_size = node.integer("block_size").value_or(0)};
  const bool fits =
      call.layout.depth > 0 &&
      (w.rank() == 3 ? decode_packed(node, call) : w.rank() == 2 && decode_plain(node, call)) &&
      (!bias || bias.dims == std::vector{call.layout.columns}) &&
      (!call.gated || (call.layout.columns % 2 == 0 && !node.input(call.residual)));
  return fits ? std::optional(call) : std::nullopt;
}

HostLevels WeightOnly::read(NodeInfo& node) const {
  HostLevels host{layout, as_floats(node.constant(scales))};
  host.matrix.levels.data = node.constant(w).as<uint8_t>();
  host.matrix.scales = host.scales.data();
  if (is_narrow_float(node.input(zeros).dtype)) {
    host.real_zeros = as_floats(node.constant(zeros));
    host.matrix.real_zeros = host.real_zeros.data();
  } else {
    host.matrix.zeros.data = node.constant(zeros).as<uint8_t>();
  }
  return host;
}

}  // namespace rw::calls
