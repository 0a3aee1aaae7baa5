#include "runtime/backends/cpu/tiles.h"

#include <algorithm>

#include "engine/ops/infer.h"
#include "kernels/cpu/tile/interpreter.h"
#include "runtime/compile/kernel_choices.h"
#include "runtime/compile/tile_body.h"
#include "runtime/interface/dims.h"

namespace rw::runtime {
namespace {

using reference::Dims;

/// Inputs and outputs together.
constexpr size_t kMaxTileOperands = 24;

cpu::TileElement tile_element(DType dtype) {
  using cpu::TileElement;
  return dtype == DType::F32    ? TileElement::F32
         : dtype == DType::F16  ? TileElement::F16
         : dtype == DType::BF16 ? TileElement::BF16
                                : TileElement::Bool;
}

TensorView view_of(const TileSource& source, const KernelCall& call) {
  const Tensor& constant = source.constant;
  return constant
             ? TensorView{source.dtype, constant.sizes(), const_cast<std::byte*>(constant.bytes())}
             : call.input(source.slot);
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

/// A body's MatMul, on a band of rows at a time, by whichever kernel takes MatMul.
class BandedProduct {
 public:
  BandedProduct(CompileContext& context, const TileBody::Product& product) : product_(product) {
    const Tensor& constant = product.w.constant;
    const Dim depth = constant ? Dim(constant.sizes()[0]) : Dim::unknown();
    Value* inputs[] = {
        graph_.add_input("x", {product.x.dtype, Shape{Dim::unknown(), depth}}),
        constant ? graph_.add_constant(constant)
                 : graph_.add_input("w", {product.w.dtype, Shape{depth, Dim::unknown()}})};
    Node& node = *graph_.add_node("MatMul", inputs);
    infer_node(context.ops, node);
    choices_ = KernelChoices::bind(context, node);
  }

  bool has_kernel() const { return choices_ != nullptr; }
  /// Without data, if the kernel has packed them.
  TensorView weights(const KernelCall& call) const {
    const Tensor& constant = product_.w.constant;
    const bool is_packed = constant && choices_->at(0)->released[1];
    return is_packed ? TensorView{constant.dtype(), constant.sizes()} : view_of(product_.w, call);
  }
  TensorView input(const KernelCall& call) const { return view_of(product_.x, call); }

  /// Calls `use` with the MatMul kernel and its call for `rows` rows from `first`.
  template <class Use>
  auto with_band(const KernelCall& call, int64_t first, int64_t rows, std::byte* band,
                 std::byte* scratch, const Use& use) const {
    const TensorView x = input(call), w = weights(call);
    const int64_t x_sizes[] = {rows, x.size(-1)}, y_sizes[] = {rows, w.size(1)};
    const TensorView inputs[] = {
        {x.dtype, x_sizes, x.as<std::byte>() + first * x.size(-1) * dtype_bits(x.dtype) / 8}, w};
    const TensorView output{x.dtype, y_sizes, band};
    return use(*choices_->at(0)->kernel, KernelCall{inputs, {&output, 1}, scratch, call.workers});
  }

 private:
  TileBody::Product product_;
  Graph graph_;
  std::shared_ptr<const KernelChoices> choices_;
};

class TileKernel final : public Kernel {
 public:
  TileKernel(TileBody body, std::unique_ptr<BandedProduct> product)
      : body_(std::move(body)), interpreter_(body_.program), product_(std::move(product)) {}

  std::optional<KernelPlan> plan(const KernelCall& call) const override {
    TileLayout layout;
    if (!lay_out(call, layout)) return std::nullopt;
    KernelPlan plan{interpreter_.scratch_bytes(layout.extents, call.workers->count())};
    if (!product_) {
      if (body_.results.size() == 1) plan.overwritable_inputs = ~0U;
      return plan;
    }
    const int64_t band = band_rows(layout);
    for (const int64_t rows : {band, (layout.rows() - 1) % band + 1}) {
      const std::optional<KernelPlan> part =
          product_->with_band(call, 0, rows, nullptr, nullptr, std::mem_fn(&Kernel::plan));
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
        product_->with_band(call, first, rows, call.scratch, scratch, std::mem_fn(&Kernel::run));
        layout.inputs().back().data = call.scratch;
        layout.inputs().back().first_element = first * layout.width();
      }
      interpreter_.run(layout.extents, first, first + rows, layout.inputs(), layout.outputs(),
                       scratch, call.workers->pool());
    }
  }

 private:
  /// Enough rows to repay reading the weights, and few enough to stay in the cache.
  static int64_t band_rows(const TileLayout& layout) {
    const int64_t most = std::max<int64_t>((int64_t{1} << 17) / layout.width(), 192);
    return cpu::ceil_div(layout.rows(), cpu::ceil_div(layout.rows(), most));
  }
  static size_t band_bytes(const TileLayout& layout) {
    return cpu::round_up(band_rows(layout) * layout.width() * 4, 64);
  }

  bool lay_out(const KernelCall& call, TileLayout& layout) const {
    for (const TileSource& source : body_.sources) {
      if (!layout.add_input(view_of(source, call))) return false;
    }
    Dims product_sizes;
    if (product_) {
      product_sizes = product_->input(call).sizes;
      product_sizes.back() = product_->weights(call).size(1);
      if (!layout.add_input({product_->input(call).dtype, product_sizes})) return false;
    }
    const bool keeps_rows = interpreter_.reduces() || product_;
    for (const TileBody::Result& result : body_.results) {
      if (!layout.add_output(call.output(result.index), result.lacks_last_axis,
                             interpreter_.reduces()))
        return false;
    }
    layout.merge_axes(keeps_rows);
    return !product_ || element_count(product_sizes) == layout.extents.count();
  }

  TileBody body_;
  cpu::TileInterpreter interpreter_;
  std::unique_ptr<BandedProduct> product_;
};

}  // namespace

std::unique_ptr<Kernel> bind_cpu_tiles(CompileContext& context, const Node& node) {
  std::optional<TileBody> body = lower_to_tiles(context.ops, node);
  if (!body || body->sources.size() + body->results.size() >= kMaxTileOperands) return nullptr;
  // A view, or a MatMul alone, gains nothing here.
  const auto computes = [](const tile::Instruction& step) {
    return tile::operand_count(step.op) > 0;
  };
  if (std::ranges::none_of(body->program.instructions, computes)) return nullptr;
  std::unique_ptr<BandedProduct> product;
  if (body->product) {
    product = std::make_unique<BandedProduct>(context, *body->product);
    if (!product->has_kernel()) return nullptr;
  }
  return std::make_unique<TileKernel>(std::move(*body), std::move(product));
}

}  // namespace rw::runtime
