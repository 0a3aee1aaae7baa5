#include "engine/passes/opsets/batched_gemm.h"

#include <numeric>

#include "engine/ops/inference.h"

namespace rw::passes {
namespace {

void infer_batched_gemm(Inference& in) {
  if (!in.shape(0, 1)) return;
  Shape shape = *in.shape(0), b = in.shape(1, 2, 2) ? *in.shape(1) : unknown_shape(2);
  if (in.integer("transA") != 0 && shape.size() > 1) std::swap(shape.back(), shape.end()[-2]);
  if (in.integer("transB") != 0) std::swap(b[0], b[1]);
  same_size(shape.back(), b[0], "the inner sizes");
  shape.back() = b[1];
  if (in.shape(2)) check_broadcasts_to(*in.shape(2), shape, "'C'");
  in.set_shape(std::move(shape));
}

Value* with_last_axes_swapped(const NodeEdit& gemm, Value* x, int rank) {
  if (rank < 2) return x;
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::swap(perm[rank - 2], perm[rank - 1]);
  return gemm.add("Transpose", {x}, {{"perm", perm}});
}

}  // namespace

OpSet with_batched_gemm(OpSet ops) {
  const auto gemm = std::make_shared<Schema>(*ops.find("Gemm"));
  gemm->infer = infer_batched_gemm;
  ops.put(std::shared_ptr<const Schema>(gemm));
  return ops;
}

bool gemm_to_matmul(const NodeEdit& gemm) {
  const Node& node = gemm.node;
  const float alpha = node.attributes.get_or("alpha", 1.F);
  const float beta = node.attributes.get_or("beta", 1.F);
  Value *a = node.input(0), *b = node.input(1), *c = beta == 0 ? nullptr : node.input(2);
  const DType dtype = a->type.dtype;
  if (gemm.integer("transA", 0) != 0) {
    if (!a->type.shape) return false;
    a = with_last_axes_swapped(gemm, a, a->type.rank());
  }
  if (gemm.integer("transB", 0) != 0) b = with_last_axes_swapped(gemm, b, 2);
  if (alpha == 1 && (!c || beta == 1)) {
    c ? gemm.become("Add", {gemm.add("MatMul", {a, b}), c}) : gemm.become("MatMul", {a, b});
    return true;
  }
  // An integer cannot hold the factors, and an f16 product may overflow before it is scaled.
  const DType wide = is_float(dtype) && dtype != DType::F64 ? DType::F32 : DType::F64;
  const auto widened = [&](Value* x) {
    return dtype == wide ? x : gemm.add("Cast", {x}, {{"to", static_cast<int64_t>(wide)}});
  };
  const auto scaled = [&](Value* x, float factor) {
    if (factor == 1) return x;
    return gemm.add("Mul", {x, gemm.graph.add_constant(Tensor::scalar(wide, factor))});
  };
  Value* result = scaled(gemm.add("MatMul", {widened(a), widened(b)}), alpha);
  if (c) result = gemm.add("Add", {result, scaled(widened(c), beta)});
  gemm.become("CastLike", {result, node.input(1)});
  return true;
}

}  // namespace rw::passes
