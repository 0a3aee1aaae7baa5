// Products with one matrix of weights.

#include "kernels/cpu/linear.h"

#include "engine/io/files/mapped_file.h"
#include "kernels/cpu/blas.h"
#include "runtime/backends/cpu/binding.h"
#include "runtime/calls/linear.h"

namespace rw::cpu {
namespace {

/// The main weights, then the gate's if any.
using PackedParts = std::vector<PackedWeights>;

Matrix matrix_of(const TensorView& w, bool transposed) {
  return {w.data,     w.size(transposed ? 1 : 0), w.size(transposed ? 0 : 1), w.size(1),
          transposed, *element_of(w.dtype),       drop_mapped_pages};
}

/// Half 0 is the gate's.
Matrix half_of(const Matrix& matrix, int half) {
  const int64_t width = matrix.columns / 2;
  if (!matrix.data) return {nullptr, matrix.depth, width};
  return matrix.part(0, matrix.depth, half * width, width);
}

std::shared_ptr<const PackedParts> pack_dense(NodeInfo& node, const calls::Linear& layer) {
  const auto make = [&]() -> std::shared_ptr<const void> {
    ThreadPool& pool = node.workers().pool();
    const Matrix whole = matrix_of(node.constant(layer.w), layer.transposed);
    const PanelFormat format =
        node.precision() == Precision::BF16 ? PanelFormat::BF16 : exact_format(whole);
    auto parts = std::make_shared<PackedParts>();
    parts->emplace_back(format, layer.gated ? half_of(whole, 1) : whole, pool);
    if (layer.gated) parts->emplace_back(format, half_of(whole, 0), pool);
    return parts;
  };
  const char* form = layer.gated        ? "gated panels"
                     : layer.transposed ? "transposed panels"
                                        : "panels";
  return std::static_pointer_cast<const PackedParts>(node.shared_form(layer.w, form, make));
}

std::shared_ptr<const PackedParts> pack_sparse(NodeInfo& node, const calls::Linear& layer) {
  auto parts = std::make_shared<PackedParts>();
  parts->emplace_back(matrix_of(node.constant(layer.w), false),
                      node.constant(layer.positions).as<uint8_t>(), node.workers().pool());
  node.release_constant(layer.positions);
  return parts;
}

class LinearKernel final : public FloatKernel {
 public:
  LinearKernel(NodeInfo& node, const calls::Linear& layer)
      : layer_(layer), use_blas_(node.matmul_choice() == MatMulChoice::Blas) {
    if (use_blas_) load_blas();
    if (use_blas_ || !node.input(layer.w).is_constant) return;
    packed_ = layer.is_sparse() ? pack_sparse(node, layer) : pack_dense(node, layer);
    node.release_constant(layer.w);
    keep_type(layer.w);
    if (!layer.is_sparse() && node.precision() == Precision::BF16 && simd().has_bf16_dot) {
      step_ = Step::Bf16Dot;
    }
  }

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const Linear linear = describe(call);
    const int64_t depth = linear.weights.depth();
    const int64_t columns = linear.weights.columns() * (layer_.gated ? 2 : 1);
    const TensorView bias = call.input(layer_.bias);
    const TensorView residual = call.input(layer_.residual);
    if (depth == 0 || call.input(layer_.x).size(-1) != depth ||
        (bias && !has_sizes(bias, {&columns, 1})) ||
        (residual && !has_sizes(residual, call.output().sizes)) ||
        call.output().count() != linear.rows * linear.weights.columns()) {
      return std::nullopt;
    }
    return KernelPlan{scratch_bytes(linear, call.workers->count()),
                      2.0 * static_cast<double>(linear.rows * depth) * static_cast<double>(columns),
                      name(), residual ? 1U << layer_.residual : 0};
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(describe(call), call.scratch, call.workers->pool());
  }

  Linear describe(const KernelCall& call) const {
    const TensorView x = call.input(layer_.x);
    Linear linear{.rows = product_of(x.sizes.first(x.rank() - 1)),
                  .x = x.as<float>(),
                  .x_stride = x.size(-1),
                  .residual = call.input(layer_.residual).as<float>(),
                  .y = call.output().as<float>(),
                  .activation = layer_.activation,
                  .step = step_,
                  .use_blas = use_blas_};
    if (packed_) {
      linear.weights.packed = &packed_->front();
      if (layer_.gated) linear.gate.packed = &packed_->back();
    } else {
      const Matrix whole = matrix_of(call.input(layer_.w), layer_.transposed);
      linear.weights.plain = layer_.gated ? half_of(whole, 1) : whole;
      if (layer_.gated) linear.gate.plain = half_of(whole, 0);
    }
    linear.y_stride = linear.weights.columns();
    if (const float* bias = call.input(layer_.bias).as<float>()) {
      linear.gate.bias = bias;
      linear.weights.bias = bias + linear.gate.columns();
    }
    return linear;
  }

  const char* name() const {
    if (!packed_) return use_blas_ ? "openblas_linear" : "unpacked_linear";
    if (step_ == Step::Bf16Dot) return "bf16_linear";
    switch (packed_->front().format()) {
      case PanelFormat::F16: return "packed_linear_f16_weights";
      case PanelFormat::BF16: return "packed_linear_bf16_weights";
      case PanelFormat::Sparse: return "sparse_linear";
      default: return "packed_linear";
    }
  }

  calls::Linear layer_;
  bool use_blas_;
  Step step_ = Step::Fma;
  std::shared_ptr<const PackedParts> packed_;
};

std::unique_ptr<Kernel> bind_linear(NodeInfo& node, const calls::Linear& layer) {
  if (!computes_in_f32(node) || layer.scale != 1 ||
      (layer.is_sparse() && node.matmul_choice() == MatMulChoice::Blas))
    return nullptr;
  return std::make_unique<LinearKernel>(node, layer);
}

}  // namespace

void add_linear_kernels(KernelRegistry& registry) {
  calls::add_decoded(registry, {"rw.Linear", "rw.GatedLinear", "rw.SparseLinear", "Gemm", "MatMul"},
                     "linear", bind_linear);
  registry.add({"MatMul", "batched_product", bind_batched_product});
}

}  // namespace rw::cpu
