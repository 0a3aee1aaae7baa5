// Matrix products.

#include "runtime/backends/cuda/linear.h"

#include <algorithm>
#include <cstring>

#include "kernels/cuda/map.h"
#include "kernels/cuda/padded_product.h"
#include "kernels/cuda/sparse_product.h"
#include "runtime/calls/linear.h"

namespace rw::cuda {
namespace {

/// Gives `multiply` the product with as much of its epilogue as fits there: a bias that is a row,
/// and a residual that does not broadcast. Otherwise the epilogue is a second pass.
void start_linear(Product product, const TensorView& bias, const TensorView& residual,
                  Activation activation, const TensorView& y, Launcher& launcher,
                  absl::FunctionRef<void(const Product&)> multiply) {
  launcher.require(y.count() == product.rows * product.columns);
  product.y.data = y.data;
  const bool is_fused = (!bias || (bias.count() == product.columns && bias.rank() == 1)) &&
                        (!residual || residual.count() == y.count());
  const Map rest{Map::Sum,
                 activation,
                 launcher.extents(y.sizes),
                 {launcher.operand(y), launcher.operand(bias, y.sizes),
                  launcher.operand(residual, y.sizes), launcher.operand(y)}};
  if (is_fused) {
    product.bias = bias.data;
    product.residual = residual.data;
    product.activation = activation;
  }
  multiply(product);
  if (!is_fused) launcher.start(rest);
}

void start_dense(const Product& product, const TensorView& bias, const TensorView& residual,
                 Activation activation, const TensorView& y, Launcher& launcher) {
  start_linear(product, bias, residual, activation, y, launcher,
               [&](const Product& fused) { start_product(fused, launcher); });
}

/// A layer's matrix. A constant one that needs padding gets it once, and not in each run.
class LayerWeights {
 public:
  LayerWeights(NodeInfo& node, size_t slot, bool transposed)
      : slot_(slot), transposed_(transposed) {
    const ValueFacts& w = node.input(slot);
    if (!w.is_constant || w.rank() != 2) return;
    const Product product{.element = *element_of(w.dtype),
                          .depth = w.dim(transposed ? 1 : 0),
                          .columns = w.dim(transposed ? 0 : 1),
                          .w = {.is_padded = true}};
    if (!needs_padding(product)) return;
    const Product wide = padded(product);
    padded_ = node.shared_form(slot, "cuda_padded", [&]() -> std::shared_ptr<const void> {
      const auto* numbers = node.constant(slot).as<uint16_t>();
      const Index width = transposed ? wide.depth : wide.columns;
      std::vector<uint16_t> host(wide.depth * wide.columns);
      for (int64_t row = 0; row < w.dim(0); ++row)
        std::copy_n(numbers + row * w.dim(1), w.dim(1), &host[row * width]);
      return copy_to_device(host.data(), host.size() * sizeof(uint16_t));
    });
    node.release_constant(slot);
  }

  Product times(const TensorView& x, const KernelCall& call, Launcher& launcher) const {
    Product product = describe_product(x, call.input(slot_), transposed_, launcher);
    if (padded_) product.w = {const_cast<void*>(padded_.get()), 0, transposed_, true};
    return product;
  }

 private:
  size_t slot_;
  bool transposed_;
  std::shared_ptr<const void> padded_;
};

std::unique_ptr<Kernel> bind_linear(NodeInfo& node, const calls::Linear& layer) {
  if (!computes_floats(node)) return nullptr;
  const LayerWeights weights(node, layer.w, layer.transposed);
  return kernel_of([=](const KernelCall& call, Launcher& launcher) {
    Product product = weights.times(call.input(layer.x), call, launcher);
    product.scale = layer.scale;
    start_dense(product, call.input(layer.bias), call.input(layer.residual), layer.activation,
                call.output(), launcher);
  });
}

std::unique_ptr<Kernel> bind_gated_linear(NodeInfo& node, const calls::Linear& layer) {
  if (!computes_floats(node)) return nullptr;
  const LayerWeights weights(node, layer.w, false);
  return kernel_of([=](const KernelCall& call, Launcher& launcher) {
    const Product p = weights.times(call.input(layer.x), call, launcher);
    const int64_t both[] = {p.rows, p.columns}, one[] = {p.rows, p.columns / 2};
    launcher.require(call.output().count() * 2 == product_of(both) &&
                     product_of(both) <= INT32_MAX && call.input(layer.bias).rank() <= 1);
    void* sums = launcher.take_scratch(product_of(both) * size_of(p.element));
    start_dense(p, call.input(layer.bias), {}, {}, {call.output().dtype, both, sums}, launcher);
    launcher.start(Map{Map::GatedMul,
                       layer.activation,
                       launcher.extents(one),
                       {{sums, p.element, {p.columns, 1}},
                        {advanced(sums, p.element, one[1]), p.element, {p.columns, 1}},
                        {},
                        {call.output().data, p.element, {one[1], 1}}}});
  });
}

/// cuBLASLt takes the innermost batch axis, once those that run evenly are joined.
void walk_batched_product(const KernelCall& call, Launcher& launcher) {
  const TensorView tensors[] = {call.input(0), call.input(1), call.output()};
  const auto& [x, w, y] = tensors;
  Product p{*element_of(y.dtype), 1, y.size(-2), x.size(-1), y.size(-1)};
  launcher.require(p.depth > 0 && w.size(-2) == p.depth);
  launcher.plan.flops = 2.0 * static_cast<double>(y.count()) * static_cast<double>(p.depth);
  const SizeSpan batches = y.sizes.first(y.rank() - 2);
  Extents extents = launcher.extents(batches);
  Operand steps[3];
  for (int i = 0; i < 3; ++i) {
    steps[i] = launcher.operand({y.dtype, tensors[i].sizes.first(tensors[i].rank() - 2)}, batches);
  }
  if (!launcher.fits()) return;
  merge_axes(extents, steps, 3);
  p.batch = width_of(extents);
  Product::Matrices* matrices[] = {&p.x, &p.w, &p.y};
  const auto area = [&](int i) { return tensors[i].size(-2) * tensors[i].size(-1); };
  for (int i = 0; i < 3; ++i)
    matrices[i]->batch_stride = steps[i].strides[extents.rank - 1] * area(i);
  void* scratch = launcher.take_scratch(scratch_bytes(p));
  if (!launcher.stream()) return;
  for (unsigned row = 0; row < rows_of(extents); ++row) {
    for (int i = 0; i < 3; ++i) {
      Index first = 0, left = row;
      for (int axis = extents.rank - 2; axis >= 0; left /= extents.sizes[axis--])
        first += left % extents.sizes[axis] * steps[i].strides[axis];
      matrices[i]->data = advanced(tensors[i].data, p.element, first * area(i));
    }
    run_padded(p, scratch, *launcher.stream());
  }
}

std::unique_ptr<Kernel> bind_matmul(NodeInfo& node) {
  const bool has_matrices = node.input(0).rank() >= 2 && node.input(1).rank() > 2;
  return computes_floats(node) && has_matrices ? kernel_of(walk_batched_product) : nullptr;
}

/// The `[columns, depth]` matrix that 2:4 values and their positions stand for.
std::vector<std::byte> expand_sparse(const TensorView& values, const TensorView& positions) {
  const int64_t depth = 4 * positions.size(0), columns = positions.size(1);
  const size_t bytes = size_of(*element_of(values.dtype));
  std::vector<std::byte> dense(depth * columns * bytes);
  for (int64_t group = 0; group < depth / 4; ++group) {
    for (int64_t column = 0; column < columns; ++column) {
      const int packed = positions.as<uint8_t>()[group * columns + column];
      // As in the op's body, the first wins where both name one place.
      for (const int which : {1, 0}) {
        const int place = which == 0 ? packed % 4 : packed / 4;
        if (place >= 4) continue;
        std::memcpy(&dense[(column * depth + 4 * group + place) * bytes],
                    values.as<std::byte>() + ((2 * group + which) * columns + column) * bytes,
                    bytes);
      }
    }
  }
  return dense;
}

class SparseLinearKernel final : public DeviceKernel {
 public:
  SparseLinearKernel(NodeInfo& node, const calls::Linear& layer)
      : layer_(layer), sizes_{node.input(layer.w).dim(1), 2 * node.input(layer.w).dim(0)} {
    const Element element = *element_of(node.output().dtype);
    const std::vector<std::byte> weights =
        expand_sparse(node.constant(layer.w), node.constant(layer.positions));
    if (!SparseWeights::obstacle(element, sizes_[1], sizes_[0]).empty()) {
      dense_ = copy_to_device(weights.data(), weights.size());
    } else {
      sparse_ = SparseWeights::compress(element, sizes_[1], sizes_[0], weights.data());
    }
    node.release_constant(layer.w);
    node.release_constant(layer.positions);
  }

 private:
  void walk(const KernelCall& call, Launcher& launcher) const override {
    const TensorView y = call.output();
    const Product p =
        describe_product(call.input(layer_.x), {y.dtype, sizes_, dense_.get()}, true, launcher);
    if (dense_)
      return start_dense(p, call.input(layer_.bias), call.input(layer_.residual), layer_.activation,
                         y, launcher);
    if (!launcher.fits()) return;
    launcher.plan.name = "cusparselt_linear";
    const std::optional<size_t> bytes = sparse_->scratch_bytes(p.rows);
    if (!launcher.require(bytes.has_value())) return;
    void* scratch = launcher.take_scratch(*bytes);
    start_linear(p, call.input(layer_.bias), call.input(layer_.residual), layer_.activation, y,
                 launcher, [&](const Product& fused) {
                   if (launcher.stream()) sparse_->run(fused, scratch, *launcher.stream());
                 });
  }

  calls::Linear layer_;
  /// Columns, then depth.
  std::array<int64_t, 2> sizes_;
  DeviceMemory dense_;
  std::unique_ptr<SparseWeights> sparse_;
};

std::unique_ptr<Kernel> bind_sparse_linear(NodeInfo& node, const calls::Linear& layer) {
  return is_device_float(node.output().dtype) ? std::make_unique<SparseLinearKernel>(node, layer)
                                              : nullptr;
}

}  // namespace

Product describe_product(const TensorView& x, const TensorView& w, bool transposed,
                         Launcher& launcher) {
  if (!launcher.require(x.rank() > 0 && w.rank() == 2 && x.count() > 0 && x.dtype == w.dtype))
    return {};
  const Product product{.element = *element_of(x.dtype),
                        .rows = x.count() / x.size(-1),
                        .depth = x.size(-1),
                        .columns = w.size(transposed ? 0 : 1),
                        .x = {x.data},
                        .w = {w.data, 0, transposed}};
  launcher.require(w.size(transposed ? 1 : 0) == product.depth && product.columns > 0);
  launcher.plan.flops = 2.0 * static_cast<double>(x.count()) * static_cast<double>(product.columns);
  return product;
}

void start_product(const Product& product, Launcher& launcher) {
  void* scratch = launcher.take_scratch(scratch_bytes(product));
  if (launcher.stream()) run_padded(product, scratch, *launcher.stream());
}

std::string sparse_notice(const NodeInfo& node) {
  if (node.op() != "rw.SparseLinear") return "";
  const ValueFacts& values = node.input(node.slot_of("values"));
  const std::string obstacle =
      SparseWeights::obstacle(*element_of(node.output().dtype), 2 * values.dim(0), values.dim(1));
  return obstacle.empty() ? "" : "2:4 weights run as dense ones: " + obstacle;
}

void add_linear_kernels(KernelRegistry& registry) {
  add_kernel(registry, {"rw.Linear", "Gemm"}, "cublaslt_linear", bind_linear);
  add_kernel(registry, {"rw.SparseLinear"}, "cublaslt_linear", bind_sparse_linear);
  add_kernel(registry, {"rw.GatedLinear"}, "cublaslt_gated_linear", bind_gated_linear);
  add_kernel(registry, {"MatMul"}, "cublaslt_matmul", bind_linear);
  add_kernel(registry, {"MatMul"}, "cublaslt_matmul", bind_matmul);
}

}  // namespace rw::cuda
