// A stand-in for the cuBLASLt calls that the plug-in makes: column-major, and strict about sizes,
// attribute widths and the alignments that were promised when the algorithm was chosen.

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "tests/cuda/emulation/machine.h"

struct cublasLtContext {};

namespace rw::emulation {
namespace {

struct BlasLayout {
  cudaDataType type;
  int64_t rows, columns, leading;
  int32_t batches = 1;
  int64_t batch_stride = 0;

  bool lies_at(const void* data, uint32_t alignment) const {
    const int64_t count = (batches - 1) * batch_stride + (columns - 1) * leading + rows;
    return reinterpret_cast<uintptr_t>(data) % alignment == 0 &&
           is_device_memory(data, count * size_of(type));
  }
  bool is_aligned(const void* data) const {
    const uint64_t elements = rows | leading | batch_stride;
    return (reinterpret_cast<uintptr_t>(data) | elements * size_of(type)) % 16 == 0;
  }
  int64_t at(int64_t batch, int64_t row, int64_t column, int32_t operation = CUBLAS_OP_N) const {
    if (operation == CUBLAS_OP_T) std::swap(row, column);
    return batch * batch_stride + column * leading + row;
  }
  std::array<int64_t, 2> sides(int32_t operation = CUBLAS_OP_N) const {
    return operation == CUBLAS_OP_T ? std::array{columns, rows} : std::array{rows, columns};
  }
};

struct BlasOperation {
  cublasComputeType_t compute;
  int32_t on_a = CUBLAS_OP_N, on_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

/// Also the algorithm, which relies on all that it was allowed to.
struct BlasLimits {
  uint64_t workspace = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

template <class T, class Opaque>
T& inside(const Opaque* opaque) {
  static_assert(sizeof(T) <= sizeof(Opaque));
  return *static_cast<T*>(const_cast<void*>(static_cast<const void*>(opaque)));
}

template <class T>
cublasStatus_t assign(T& field, const void* value, size_t bytes) {
  if (bytes != sizeof(T)) return CUBLAS_STATUS_INVALID_VALUE;
  std::memcpy(static_cast<void*>(&field), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

struct BlasProblem {
  BlasProblem(cublasLtMatmulDesc_t operation, std::array<cublasLtMatrixLayout_t, 4> layouts)
      : op(inside<BlasOperation>(operation)),
        a(inside<BlasLayout>(layouts[0])),
        b(inside<BlasLayout>(layouts[1])),
        c(inside<BlasLayout>(layouts[2])),
        d(inside<BlasLayout>(layouts[3])) {}

  bool has(uint32_t epilogue) const { return (op.epilogue & epilogue) == epilogue; }

  bool is_valid() const {
    const auto [m, k] = a.sides(op.on_a);
    for (const BlasLayout* other : {&b, &c, &d}) {
      if (other->type != a.type || other->batches != a.batches) return false;
    }
    return b.sides(op.on_b) == std::array{k, d.columns} && m == d.rows && c.sides() == d.sides() &&
           (op.compute == CUBLAS_COMPUTE_32F ||
            (op.compute == CUBLAS_COMPUTE_32F_FAST_TF32 && a.type == CUDA_R_32F)) &&
           (!has(CUBLASLT_EPILOGUE_BIAS) || is_device_memory(op.bias, m * size_of(d.type)));
  }

  float factor(const void* data, int64_t index) const {
    const float value = element_at(data, a.type, index);
    if (op.compute == CUBLAS_COMPUTE_32F) return value;
    return std::bit_cast<float>((std::bit_cast<uint32_t>(value) + 0x1000) & ~0x1fffU);
  }

  float finished(float x, int64_t row) const {
    if (has(CUBLASLT_EPILOGUE_BIAS)) x += element_at(op.bias, d.type, row);
    if (has(CUBLASLT_EPILOGUE_RELU)) return std::max(x, 0.0F);
    if (!has(CUBLASLT_EPILOGUE_GELU)) return x;
    return 0.5F * x * (1 + std::tanh(0.79788456F * (x + 0.044715F * x * x * x)));
  }

  void compute(float alpha, const void* left, const void* right, float beta, const void* addend,
               void* result) const {
    for (int64_t place = 0; place < d.batches * d.columns * d.rows; ++place) {
      const int64_t row = place % d.rows, column = place / d.rows % d.columns;
      const int64_t batch = place / d.rows / d.columns;
      float sum = 0;
      for (int64_t k = 0; k < a.sides(op.on_a)[1]; ++k) {
        sum += factor(left, a.at(batch, row, k, op.on_a)) *
               factor(right, b.at(batch, k, column, op.on_b));
      }
      sum *= alpha;
      if (beta != 0) sum += beta * element_at(addend, c.type, c.at(batch, row, column));
      set_element(result, d.type, d.at(batch, row, column), finished(sum, row));
    }
  }

  BlasOperation op;
  BlasLayout a, b, c, d;
};

}  // namespace
}  // namespace rw::emulation

using namespace rw::emulation;

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = new cublasLtContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

const char* cublasLtGetStatusString(cublasStatus_t status) {
  return status == CUBLAS_STATUS_INVALID_VALUE ? "an invalid value" : "not supported";
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t leading) {
  const auto height = static_cast<int64_t>(rows);
  inside<BlasLayout>(layout) = {type, height, static_cast<int64_t>(columns), leading};
  return leading >= height && rows > 0 && columns > 0 ? CUBLAS_STATUS_SUCCESS
                                                      : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void* value, size_t bytes) {
  auto& own = inside<BlasLayout>(layout);
  switch (name) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return assign(own.batches, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return assign(own.batch_stride, value, bytes);
    default: return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t operation, size_t,
                                               cublasComputeType_t compute, cudaDataType_t scale) {
  inside<BlasOperation>(operation) = {compute};
  return scale == CUDA_R_32F ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void* value, size_t bytes) {
  auto& own = inside<BlasOperation>(operation);
  switch (name) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return assign(own.on_a, value, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSB: return assign(own.on_b, value, bytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return assign(own.epilogue, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return assign(own.bias, value, bytes);
    default: return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t limits, size_t) {
  inside<BlasLimits>(limits) = {};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t limits,
                                                    cublasLtMatmulPreferenceAttributes_t name,
                                                    const void* value, size_t bytes) {
  auto& own = inside<BlasLimits>(limits);
  switch (name) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return assign(own.workspace, value, bytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return assign(own.reductions, value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return assign(own.alignments[0], value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return assign(own.alignments[1], value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return assign(own.alignments[2], value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return assign(own.alignments[3], value, bytes);
    default: return CUBLAS_STATUS_NOT_SUPPORTED;
  }
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t limits, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* found) {
  const BlasProblem problem(operation, {a, b, c, d});
  if (!handle || wanted < 1 || !problem.is_valid()) return CUBLAS_STATUS_INVALID_VALUE;
  *found = 0;
  if (controls().lacks_epilogues && problem.op.epilogue != CUBLASLT_EPILOGUE_DEFAULT)
    return CUBLAS_STATUS_NOT_SUPPORTED;
  *found = 1;
  results[0].workspaceSize = inside<BlasLimits>(limits).workspace;
  inside<BlasLimits>(&results[0].algo) = inside<BlasLimits>(limits);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t a_layout,
                              const void* b, cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  const BlasProblem p(operation, {a_layout, b_layout, c_layout, d_layout});
  const BlasLimits limits = algorithm ? inside<BlasLimits>(algorithm) : BlasLimits{};
  if (!handle || !p.is_valid() || d == a || d == b || workspace_bytes < limits.workspace ||
      reinterpret_cast<uintptr_t>(workspace) % 256 != 0 ||
      !is_device_memory(workspace, workspace_bytes) || !p.a.lies_at(a, limits.alignments[0]) ||
      !p.b.lies_at(b, limits.alignments[1]) || !p.c.lies_at(c, limits.alignments[2]) ||
      !p.d.lies_at(d, limits.alignments[3])) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const float scale = *static_cast<const float*>(alpha), share = *static_cast<const float*>(beta);
  ++controls().queued_kernels;
  if (!p.a.is_aligned(a) || !p.b.is_aligned(b) || !p.c.is_aligned(c) || !p.d.is_aligned(d))
    ++controls().misaligned_products;
  enqueue(stream, [=] { p.compute(scale, a, b, share, c, d); });
  return CUBLAS_STATUS_SUCCESS;
}
