// Products with one matrix of weights.

#include "kernels/cpu/linear.h"

#include "engine/io/files/mapped_file.h"
#include "kernels/cpu/blas.h"
#include "runtime/backends/cpu/binding.h"

namespace rw::cpu {
namespace {

constexpr size_t kAbsentSlot = SIZE_MAX;

/// How an op spells a Linear. Its input is slot 0, and its weights slot 1.
struct LinearSpelling {
  size_t bias_slot = kAbsentSlot, residual_slot = kAbsentSlot;
  bool transposed = false, gated = false, sparse = false;
  std::optional<Activation> activation = Activation{};
};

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

std::shared_ptr<const PackedParts> pack_dense(NodeInfo& node, const LinearSpelling& spelling) {
  const auto make = [&]() -> std::shared_ptr<const void> {
    ThreadPool& pool = node.workers().pool();
    const Matrix whole = matrix_of(node.constant(1), spelling.transposed);
    const PanelFormat format =
        node.precision() == Precision::BF16 ? PanelFormat::BF16 : exact_format(whole);
    auto parts = std::make_shared<PackedParts>();
    parts->emplace_back(format, spelling.gated ? half_of(whole, 1) : whole, pool);
    if (spelling.gated) parts->emplace_back(format, half_of(whole, 0), pool);
    return parts;
  };
  const char* form = spelling.gated        ? "gated panels"
                     : spelling.transposed ? "transposed panels"
                                           : "panels";
  return std::static_pointer_cast<const PackedParts>(node.shared_form(1, form, make));
}

std::shared_ptr<const PackedParts> pack_sparse(NodeInfo& node) {
  auto parts = std::make_shared<PackedParts>();
  parts->emplace_back(matrix_of(node.constant(1), false), node.constant(2).as<uint8_t>(),
                      node.workers().pool());
  node.release_constant(2);
  return parts;
}

class LinearKernel final : public FloatKernel {
 public:
  LinearKernel(NodeInfo& node, const LinearSpelling& spelling)
      : spelling_(spelling), use_blas_(node.matmul_choice() == MatMulChoice::Blas) {
    if (use_blas_) load_blas();
    if (use_blas_ || !node.input(1).is_constant) return;
    packed_ = spelling.sparse ? pack_sparse(node) : pack_dense(node, spelling);
    node.release_constant(1);
    keep_type(1);
    if (!spelling.sparse && node.precision() == Precision::BF16 && simd().has_bf16_dot) {
      step_ = Step::Bf16Dot;
    }
  }

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const Linear linear = describe(call);
    const int64_t depth = linear.weights.depth();
    const int64_t columns = linear.weights.columns() * (spelling_.gated ? 2 : 1);
    const TensorView bias = call.input(spelling_.bias_slot);
    const TensorView residual = call.input(spelling_.residual_slot);
    if (depth == 0 || call.input(0).size(-1) != depth ||
        (bias && !has_sizes(bias, {&columns, 1})) ||
        (residual && !has_sizes(residual, call.output().sizes)) ||
        call.output().count() != linear.rows * linear.weights.columns()) {
      return std::nullopt;
    }
    return KernelPlan{scratch_bytes(linear, call.workers->count()),
                      2.0 * static_cast<double>(linear.rows * depth) * static_cast<double>(columns),
                      name(), residual ? 1U << spelling_.residual_slot : 0};
  }

  void run_f32(const KernelCall& call) const override {
    cpu::run(describe(call), call.scratch, call.workers->pool());
  }

  Linear describe(const KernelCall& call) const {
    const TensorView x = call.input(0);
    Linear linear{.rows = product_of(x.sizes.first(x.rank() - 1)),
                  .x = x.as<float>(),
                  .x_stride = x.size(-1),
                  .residual = call.input(spelling_.residual_slot).as<float>(),
                  .y = call.output().as<float>(),
                  .activation = *spelling_.activation,
                  .step = step_,
                  .use_blas = use_blas_};
    if (packed_) {
      linear.weights.packed = &packed_->front();
      if (spelling_.gated) linear.gate.packed = &packed_->back();
    } else {
      const Matrix whole = matrix_of(call.input(1), spelling_.transposed);
      linear.weights.plain = spelling_.gated ? half_of(whole, 1) : whole;
      if (spelling_.gated) linear.gate.plain = half_of(whole, 0);
    }
    linear.y_stride = linear.weights.columns();
    if (const float* bias = call.input(spelling_.bias_slot).as<float>()) {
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

  LinearSpelling spelling_;
  bool use_blas_;
  Step step_ = Step::Fma;
  std::shared_ptr<const PackedParts> packed_;
};

std::unique_ptr<Kernel> bind_spelling(NodeInfo& node, const LinearSpelling& spelling) {
  const ValueFacts& w = node.input(1);
  if (!computes_in_f32(node) || !spelling.activation || node.input(0).rank() < 1 || w.rank() != 2 ||
      w.dim(0) == 0 || w.dim(1) == 0) {
    return nullptr;
  }
  return std::make_unique<LinearKernel>(node, spelling);
}

std::unique_ptr<Kernel> bind_linear(NodeInfo& node) {
  return bind_spelling(node, {.bias_slot = 2,
                              .residual_slot = 3,
                              .transposed = node.number("transposed") == 1,
                              .activation = fused_activation<Activation>(node)});
}

std::unique_ptr<Kernel> bind_gated_linear(NodeInfo& node) {
  const std::optional<Activation> activation =
      named_activation<Activation>(node.text("activation").value_or(""), node);
  return bind_spelling(node, {.bias_slot = 2, .gated = true, .activation = activation});
}

std::unique_ptr<Kernel> bind_sparse_linear(NodeInfo& node) {
  const ValueFacts& values = node.input(1);
  const ValueFacts& positions = node.input(2);
  if (node.matmul_choice() == MatMulChoice::Blas || !values.is_constant || !positions.is_constant ||
      positions.dtype != DType::U8 || positions.rank() != 2 ||
      values.dims != std::vector{2 * positions.dim(0), positions.dim(1)}) {
    return nullptr;
  }
  return bind_spelling(node, {.bias_slot = 3,
                              .residual_slot = 4,
                              .sparse = true,
                              .activation = fused_activation<Activation>(node)});
}

std::unique_ptr<Kernel> bind_gemm(NodeInfo& node) {
  const ValueFacts& c = node.input(2);
  if (node.integer("transA").value_or(0) != 0 || node.number("alpha").value_or(1) != 1 ||
      (c && node.number("beta").value_or(1) != 1)) {
    return nullptr;
  }
  LinearSpelling spelling{.transposed = node.integer("transB").value_or(0) != 0};
  (c.rank() == 2 && c.dim(0) != 1 ? spelling.residual_slot : spelling.bias_slot) = 2;
  return bind_spelling(node, spelling);
}

}  // namespace

void add_linear_kernels(KernelRegistry& registry) {
  registry.add(with_activation({"rw.Linear", "linear", bind_linear}));
  registry.add({"rw.GatedLinear", "linear", bind_gated_linear});
  registry.add(with_activation({"rw.SparseLinear", "linear", bind_sparse_linear}));
  registry.add({"Gemm", "linear", bind_gemm});
  registry.add({"MatMul", "linear", [](NodeInfo& node) { return bind_spelling(node, {}); }});
}

}  // namespace rw::cpu
