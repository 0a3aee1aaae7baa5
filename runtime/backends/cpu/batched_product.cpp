// MatMul with a matrix of its own for each item of a batch, and MatMul in f64.

#include "kernels/cpu/blas.h"
#include "kernels/cpu/linear.h"
#include "runtime/backends/cpu/binding.h"

namespace rw::cpu {
namespace {

struct Batch {
  Extents items;
  /// In matrices.
  Strides a_strides, b_strides;
  int64_t rows, depth, columns;

  int64_t a_offset(int64_t item) const { return items.offset(item, a_strides) * rows * depth; }
  int64_t b_offset(int64_t item) const { return items.offset(item, b_strides) * depth * columns; }
  double flops() const {
    return 2.0 * static_cast<double>(items.count() * rows * columns) * static_cast<double>(depth);
  }
};

std::optional<Batch> batch_of(const KernelCall& call) {
  const auto leading = [](const TensorView& view) { return view.sizes.first(view.rank() - 2); };
  const TensorView a = call.input(0);
  const TensorView b = call.input(1);
  const SizeSpan items = leading(call.output());
  const std::optional<Strides> a_strides = broadcast_strides(leading(a), items);
  const std::optional<Strides> b_strides = broadcast_strides(leading(b), items);
  if (!a_strides || !b_strides || a.size(-1) != b.size(-2) || a.size(-1) == 0) return std::nullopt;
  return Batch{*extents_of(items), *a_strides, *b_strides, a.size(-2), a.size(-1), b.size(-1)};
}

class BatchedProduct final : public FloatKernel {
 public:
  explicit BatchedProduct(bool use_blas) : use_blas_(use_blas) {}

 private:
  std::optional<KernelPlan> plan_f32(const KernelCall& call) const override {
    const std::optional<Batch> batch = batch_of(call);
    if (!batch) return std::nullopt;
    const int threads = call.workers->count();
    const Linear linear = describe(*batch);
    return KernelPlan{shares_items(*batch, threads) ? threads * scratch_bytes(linear, 1)
                                                    : scratch_bytes(linear, threads),
                      batch->flops(), use_blas_ ? "openblas_batched_product" : "batched_product"};
  }

  void run_f32(const KernelCall& call) const override {
    const Batch batch = *batch_of(call);
    const auto multiply = [&](int64_t item, std::byte* scratch, ThreadPool& threads) {
      Linear linear = describe(batch);
      linear.x = call.input(0).as<float>() + batch.a_offset(item);
      linear.weights.plain.data = call.input(1).as<float>() + batch.b_offset(item);
      linear.y = call.output().as<float>() + item * batch.rows * batch.columns;
      cpu::run(linear, scratch, threads);
    };
    ThreadPool& pool = call.workers->pool();
    if (!shares_items(batch, pool.size())) {
      for (int64_t item = 0; item < batch.items.count(); ++item) multiply(item, call.scratch, pool);
      return;
    }
    const size_t bytes = scratch_bytes(describe(batch), 1);
    pool.run(batch.items.count(), [&](int64_t item, int worker) {
      ThreadPool alone(1);
      multiply(item, call.scratch + worker * bytes, alone);
    });
  }

  /// Whether each thread takes whole items, rather than a part of each.
  static bool shares_items(const Batch& batch, int threads) {
    return batch.items.count() % threads == 0 || batch.items.count() > 2 * threads;
  }

  Linear describe(const Batch& batch) const {
    return {.rows = batch.rows,
            .x_stride = batch.depth,
            .weights = {.plain = {nullptr, batch.depth, batch.columns, batch.columns}},
            .y_stride = batch.columns,
            .use_blas = use_blas_};
  }

  bool use_blas_;
};

class DoubleProduct final : public Kernel {
  std::optional<KernelPlan> plan(const KernelCall& call) const override {
    const std::optional<Batch> batch = batch_of(call);
    if (!batch) return std::nullopt;
    return KernelPlan{0, batch->flops(), "openblas_f64_product"};
  }

  void run(const KernelCall& call) const override {
    const Batch batch = *batch_of(call);
    call.workers->pool().run(batch.items.count(), [&](int64_t item, int) {
      blas_multiply_f64(call.input(0).as<double>() + batch.a_offset(item),
                        call.input(1).as<double>() + batch.b_offset(item),
                        call.output().as<double>() + item * batch.rows * batch.columns, batch.rows,
                        batch.depth, batch.columns);
    });
  }
};

}  // namespace

std::unique_ptr<Kernel> bind_batched_product(NodeInfo& node) {
  const bool doubles = node.output().dtype == DType::F64;
  if (node.input(0).rank() < 2 || node.input(1).rank() < 2) return nullptr;
  if (!doubles && !computes_in_f32(node)) return nullptr;
  if (doubles) return has_blas() ? std::make_unique<DoubleProduct>() : nullptr;
  const bool use_blas = node.matmul_choice() == MatMulChoice::Blas;
  if (use_blas) load_blas();
  return std::make_unique<BatchedProduct>(use_blas);
}

}  // namespace rw::cpu
