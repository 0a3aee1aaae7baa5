// cuBLASLt is column-major, where a row-major matrix reads as its transpose. So it is asked for
// y' = w' x': A is w, B is x, and the bias runs along the rows of D, as its epilogues need.

#include "kernels/cuda/product.h"

#include <cublasLt.h>

#include <cmath>
#include <stdexcept>
#include <string>

#include "kernels/cuda/layout.h"
#include "kernels/cuda/map.h"

namespace rw::cuda {
namespace {

void check_blas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string(call) + " failed: " + cublasLtGetStatusString(status));
}

template <class T>
void set_attribute(cublasLtMatmulDescOpaque_t& on, cublasLtMatmulDescAttributes_t name, T value) {
  check_blas(cublasLtMatmulDescSetAttribute(&on, name, &value, sizeof value),
             "cublasLtMatmulDescSetAttribute");
}

template <class T>
void set_attribute(cublasLtMatrixLayoutOpaque_t& on, cublasLtMatrixLayoutAttribute_t name,
                   T value) {
  check_blas(cublasLtMatrixLayoutSetAttribute(&on, name, &value, sizeof value),
             "cublasLtMatrixLayoutSetAttribute");
}

template <class T>
void set_attribute(cublasLtMatmulPreferenceOpaque_t& on, cublasLtMatmulPreferenceAttributes_t name,
                   T value) {
  check_blas(cublasLtMatmulPreferenceSetAttribute(&on, name, &value, sizeof value),
             "cublasLtMatmulPreferenceSetAttribute");
}

/// Of matrices that are `[rows, columns]` once any transposition is done.
void describe_matrices(cublasLtMatrixLayoutOpaque_t& layout, const Product& p,
                       const Product::Matrices& matrices, Index rows, Index columns) {
  if (matrices.transposed) std::swap(rows, columns);
  const cudaDataType type = p.element == Element::F32   ? CUDA_R_32F
                            : p.element == Element::F16 ? CUDA_R_16F
                                                        : CUDA_R_16BF;
  check_blas(cublasLtMatrixLayoutInit(&layout, type, columns, rows, columns),
             "cublasLtMatrixLayoutInit");
  if (p.batch == 1) return;
  set_attribute<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, static_cast<int32_t>(p.batch));
  set_attribute<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                         matrices.batch_stride);
}

bool is_relu(const Activation& activation) {
  return activation.kind == Activation::Clip && activation.alpha == 0 &&
         activation.beta == INFINITY;
}

/// cuBLASLt's GELU is the tanh form.
bool has_epilogue(const Activation& activation) {
  return activation.kind == Activation::GeluTanh || is_relu(activation);
}

void describe_operation(cublasLtMatmulDescOpaque_t& operation, const Product& p, bool allows_tf32) {
  const bool is_tf32 = allows_tf32 && p.element == Element::F32;
  check_blas(
      cublasLtMatmulDescInit(
          &operation, is_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F),
      "cublasLtMatmulDescInit");
  set_attribute<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA,
                         p.w.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  set_attribute<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB,
                         p.x.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
  cublasLtEpilogue_t epilogue = p.bias ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT;
  if (is_relu(p.activation))
    epilogue = p.bias ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_RELU;
  if (p.activation.kind == Activation::GeluTanh)
    epilogue = p.bias ? CUBLASLT_EPILOGUE_GELU_BIAS : CUBLASLT_EPILOGUE_GELU;
  set_attribute<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  if (p.bias) set_attribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias);
}

void describe_limits(cublasLtMatmulPreferenceOpaque_t& limits, const Product& p) {
  check_blas(cublasLtMatmulPreferenceInit(&limits), "cublasLtMatmulPreferenceInit");
  set_attribute<uint64_t>(limits, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kBlasWorkspaceBytes);
  // The other schemes add partial sums in the result's type.
  set_attribute<uint32_t>(limits, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                          p.element == Element::F32 ? CUBLASLT_REDUCTION_SCHEME_MASK
                                                    : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  const auto promise = [&](cublasLtMatmulPreferenceAttributes_t name, void* data, Index stride) {
    const void* second = advanced(data, p.element, p.batch > 1 ? stride : 0);
    set_attribute<uint32_t>(limits, name, std::min(alignment_of(data), alignment_of(second)));
  };
  promise(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, p.w.data, p.w.batch_stride);
  promise(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, p.x.data, p.x.batch_stride);
  promise(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, p.residual ? p.residual : p.y.data,
          p.y.batch_stride);
  promise(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, p.y.data, p.y.batch_stride);
}

/// False if cuBLASLt has no algorithm for it.
bool try_product(const Product& p, const Stream& stream) {
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t w, x, y;
  cublasLtMatmulPreferenceOpaque_t limits;
  describe_operation(operation, p, stream.allows_tf32);
  describe_matrices(w, p, p.w, p.depth, p.columns);
  describe_matrices(x, p, p.x, p.rows, p.depth);
  describe_matrices(y, p, p.y, p.rows, p.columns);
  describe_limits(limits, p);
  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(stream.blas, &operation, &w, &x, &y,
                                                               &y, &limits, 1, &best, &found);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
  check_blas(status, "cublasLtMatmulAlgoGetHeuristic");
  if (found == 0) return false;
  const float beta = p.residual ? 1 : 0;
  check_blas(cublasLtMatmul(stream.blas, &operation, &p.scale, p.w.data, &w, p.x.data, &x, &beta,
                            p.residual ? p.residual : p.y.data, &y, p.y.data, &y, &best.algo,
                            stream.blas_workspace, kBlasWorkspaceBytes, stream.handle),
             "cublasLtMatmul");
  return true;
}

}  // namespace

void run(const Product& product, const Stream& stream) {
  Product fused = product, rest = product;
  (has_epilogue(product.activation) ? rest : fused).activation = {};
  rest.bias = rest.residual = nullptr;
  if (!try_product(fused, stream)) {
    rest = product;
    fused.bias = fused.residual = nullptr;
    fused.activation = {};
    if (!try_product(fused, stream))
      throw std::runtime_error("cuBLASLt has no algorithm for a product of these sizes");
  }
  finish(rest, product.y.data, stream);
}

void finish(const Product& p, void* sums, const Stream& stream) {
  if (sums == p.y.data && !p.bias && !p.residual && p.activation.kind == Activation::None) return;
  const auto matrix = [&](void* data) { return Operand{data, p.element, {p.columns, 1}}; };
  run(Map{Map::Sum,
          p.activation,
          {2, {static_cast<unsigned>(p.rows), static_cast<unsigned>(p.columns)}},
          {matrix(sums), p.bias ? Operand{p.bias, p.element, {0, 1}} : Operand{},
           matrix(p.residual), matrix(p.y.data)}},
      stream);
}

void BlasDestroy::operator()(cublasLtContext* handle) const {
  static_cast<void>(cublasLtDestroy(handle));
}

BlasHandle open_blas() {
  const OnOurDevice device;
  cublasLtHandle_t handle = nullptr;
  check_blas(cublasLtCreate(&handle), "cublasLtCreate");
  return BlasHandle(handle);
}

}  // namespace rw::cuda
