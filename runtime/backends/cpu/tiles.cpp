// Runs tile programs through the CPU's interpreter.

#include <algorithm>

#include "kernels/cpu/tile/interpreter.h"
#include "runtime/backends/cpu/register.h"
#include "runtime/interface/dims.h"

namespace rw {
namespace {

/// Inputs and outputs together.
constexpr size_t kMaxTileOperands = 24;

cpu::TileElement tile_element(DType dtype) {
  using cpu::TileElement;
  return dtype == DType::F32    ? TileElement::F32
         : dtype == DType::F16  ? TileElement::F16
         : dtype == DType::BF16 ? TileElement::BF16
                                : TileElement::Bool;
}

/// The axes that a tile program runs over, and where its operands lie along them.
class TileLayout {
 public:
  /// False if it does not broadcast with the inputs before it.
  bool add_input(const TensorView& view) {
    if (view.rank() > cpu::kMaxAxes) return false;
    for (int back = 1; back <= view.rank(); ++back) {
      int64_t& size = domain_[cpu::kMaxAxes - back];
      if (size == 1) size = view.size(-back);
      if (view.size(-back) != 1 && view.size(-back) != size) return false;
    }
    add_operand(view, 0);
    input_count_ = count_;
    return true;
  }

  /// False unless it has an element for each place, or, if that is allowed, one for each row.
  bool add_output(const TensorView& view, bool lacks_last_axis, bool may_be_per_row) {
    const int64_t count = element_count(domain_);
    const bool per_row =
        may_be_per_row && (lacks_last_axis || (view.rank() > 0 && view.size(-1) == 1));
    if (count == 0 || view.rank() + (lacks_last_axis ? 1 : 0) > cpu::kMaxAxes) return false;
    add_operand(view, lacks_last_axis ? 1 : 0);
    return view.count() == (per_row ? count / domain_.back() : count);
  }

  /// Drops axes of size 1, and joins those along which every operand runs evenly.
  void merge_axes(bool keeps_rows) {
    extents.rank = 0;
    for (int axis = 0; axis < cpu::kMaxAxes; ++axis) {
      const bool is_kept = keeps_rows && axis == cpu::kMaxAxes - 1;
      if (domain_[axis] == 1 && !is_kept) continue;
      const int last = extents.rank - 1;
      const bool joins =
          last >= 0 && !is_kept && std::ranges::all_of(operands(), [&](const auto& operand) {
            return operand.strides[last] == operand.strides[axis] * domain_[axis];
          });
      if (!joins) extents.sizes[extents.rank++] = 1;
      extents.sizes[extents.rank - 1] *= domain_[axis];
      for (cpu::TileOperand& operand : operands())
        operand.strides[extents.rank - 1] = operand.strides[axis];
    }
    for (; extents.rank < 2; ++extents.rank) {
      extents.sizes[1] = std::exchange(extents.sizes[0], 1);
      for (cpu::TileOperand& operand : operands())
        operand.strides[1] = std::exchange(operand.strides[0], 0);
    }
  }

  int64_t width() const { return extents.sizes[extents.rank - 1]; }
  int64_t rows() const { return extents.count() / width(); }
  std::span<cpu::TileOperand> inputs() { return operands().first(input_count_); }
  std::span<cpu::TileOperand> outputs() { return operands().subspan(input_count_); }

  cpu::Extents extents;

 private:
  std::span<cpu::TileOperand> operands() { return {operands_.data(), count_}; }

  void add_operand(const TensorView& view, int missing_axes) {
    cpu::TileOperand& operand =
        operands_[count_++] = {view.as<std::byte>(), tile_element(view.dtype)};
    int64_t stride = 1;
    for (int back = 1; back <= view.rank(); stride *= view.size(-back++)) {
      if (view.size(-back) != 1) operand.strides[cpu::kMaxAxes - missing_axes - back] = stride;
    }
  }

  std::array<int64_t, cpu::kMaxAxes> domain_ = {1, 1, 1, 1, 1, 1, 1, 1};
  std::array<cpu::TileOperand, kMaxTileOperands> operands_;
  size_t count_ = 0, input_count_ = 0;
};

class TileKernel final : public Kernel {
 public:
  TileKernel(Tiles tiles, std::shared_ptr<const Kernel> product)
      : tiles_(std::move(tiles)), interpreter_(tiles_.program), product_(std::move(product)) {}

  std::optional<KernelPlan> plan(const KernelCall& call) const override {
    TileLayout layout;
    if (!lay_out(call, layout)) return std::nullopt;
    KernelPlan plan{interpreter_.scratch_bytes(layout.extents, call.workers->count())};
    if (!product_) {
      if (tiles_.results.size() == 1) plan.overwritable_inputs = ~0U;
      return plan;
    }
    const int64_t band = band_rows(layout);
    for (const int64_t rows : {band, (layout.rows() - 1) % band + 1}) {
      const std::optional<KernelPlan> part =
          with_band(call, 0, rows, nullptr, nullptr, std::mem_fn(&Kernel::plan));
      if (!part) return std::nullopt;
      plan.scratch_bytes = std::max(plan.scratch_bytes, part->scratch_bytes);
      plan.flops = part->flops / static_cast<double>(rows) * static_cast<double>(layout.rows());
    }
    plan.scratch_bytes += band_bytes(layout);
    plan.name = "tiles_after_matmul";
    return plan;
  }

  void run(const KernelCall& call) const override {
    TileLayout layout;
    lay_out(call, layout);
    const int64_t band = product_ ? band_rows(layout) : layout.rows();
    std::byte* scratch = call.scratch + (product_ ? band_bytes(layout) : 0);
    for (int64_t first = 0; first < layout.rows(); first += band) {
      const int64_t rows = std::min(band, layout.rows() - first);
      if (product_) {
        with_band(call, first, rows, call.scratch, scratch, std::mem_fn(&Kernel::run));
        layout.inputs().back().data = call.scratch;
        layout.inputs().back().first_element = first * layout.width();
      }
      interpreter_.run(layout.extents, first, first + rows, layout.inputs(), layout.outputs(),
                       scratch, call.workers->pool());
    }
  }

 private:
  /// Calls `use` with the product's kernel and its call for `rows` rows from `first`.
  template <class Use>
  std::invoke_result_t<Use, const Kernel&, KernelCall> with_band(const KernelCall& call,
                                                                 int64_t first, int64_t rows,
                                                                 std::byte* band,
                                                                 std::byte* scratch,
                                                                 const Use& use) const {
    const TensorView x = tiles_.factors[0].in(call), w = tiles_.factors[1].in(call);
    const int64_t x_sizes[] = {rows, x.size(-1)}, y_sizes[] = {rows, w.size(1)};
    const TensorView inputs[] = {
        {x.dtype, x_sizes, x.as<std::byte>() + first * x.size(-1) * dtype_bits(x.dtype) / 8}, w};
    const TensorView output{x.dtype, y_sizes, band};
    return use(*product_, KernelCall{inputs, {&output, 1}, scratch, call.workers});
  }

  /// Enough rows to repay reading the weights, and few enough to stay in the cache.
  static int64_t band_rows(const TileLayout& layout) {
    const int64_t most = std::max<int64_t>((int64_t{1} << 17) / layout.width(), 192);
    return cpu::ceil_div(layout.rows(), cpu::ceil_div(layout.rows(), most));
  }
  static size_t band_bytes(const TileLayout& layout) {
    return cpu::round_up(band_rows(layout) * layout.width() * 4, 64);
  }

  bool lay_out(const KernelCall& call, TileLayout& layout) const {
    for (const Tiles::Source& source : tiles_.sources) {
      if (!layout.add_input(source.in(call))) return false;
    }
    Dims product_sizes;
    if (product_) {
      product_sizes = tiles_.factors[0].in(call).sizes;
      product_sizes.back() = tiles_.factors[1].in(call).size(1);
      if (!layout.add_input({tiles_.factors[0].in(call).dtype, product_sizes})) return false;
    }
    const bool keeps_rows = interpreter_.reduces() || product_;
    for (const Tiles::Result& result : tiles_.results) {
      if (!layout.add_output(call.output(result.index), result.lacks_last_axis,
                             interpreter_.reduces()))
        return false;
    }
    layout.merge_axes(keeps_rows);
    return !product_ || element_count(product_sizes) == layout.extents.count();
  }

  Tiles tiles_;
  cpu::TileInterpreter interpreter_;
  std::shared_ptr<const Kernel> product_;
};

}  // namespace

std::unique_ptr<Kernel> bind_cpu_tiles(Tiles tiles, std::shared_ptr<const Kernel> product) {
  if (tiles.sources.size() + tiles.results.size() >= kMaxTileOperands) return nullptr;
  return std::make_unique<TileKernel>(std::move(tiles), std::move(product));
}

}  // namespace rw
