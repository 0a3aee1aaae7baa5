// A stand-in for the cuSPARSELt calls that the plug-in makes, where that library's header is.

#ifdef RWENGINE_CUSPARSELT

#include <cusparseLt.h>

#include <cstring>

#include "tests/cuda/emulation/machine.h"

namespace rw::emulation {
namespace {

/// Column-major.
struct LtMatrix {
  int64_t rows, columns, leading;
  uint32_t alignment;
  cudaDataType type;
  bool is_structured;

  size_t bytes() const { return leading * columns * size_of(type); }
  bool lies_at(const void* data) const {
    return reinterpret_cast<uintptr_t>(data) % alignment == 0 && is_device_memory(data, bytes());
  }
};

/// `d = a' b`.
struct LtProduct {
  LtMatrix a, b, d;
};

constexpr size_t kLtWorkspaceBytes = 100;
/// The compressed form is opaque. Here it is this many bytes, and then the dense form.
constexpr size_t kLtHeaderBytes = 256;

template <class T, class Opaque>
T& held_in(const Opaque* opaque) {
  static_assert(sizeof(T) <= sizeof(Opaque));
  return *static_cast<T*>(const_cast<void*>(static_cast<const void*>(opaque)));
}

cusparseStatus_t status_of(bool is_valid) {
  return is_valid ? CUSPARSE_STATUS_SUCCESS : CUSPARSE_STATUS_INVALID_VALUE;
}

cusparseStatus_t describe_lt(cusparseLtMatDescriptor_t* opaque, const LtMatrix& m,
                             cusparseOrder_t order) {
  held_in<LtMatrix>(opaque) = m;
  return status_of(order == CUSPARSE_ORDER_COL && size_of(m.type) == 2 && m.rows > 0 &&
                   m.columns > 0 && m.leading >= m.rows && m.alignment % 16 == 0 &&
                   (m.rows | m.columns | m.leading) % (m.is_structured ? 16 : 8) == 0);
}

void compress_lt(const LtMatrix& a, const void* dense, void* compressed) {
  for (int64_t group = 0; group < a.leading * a.columns; group += 4) {
    int kept = 0;
    for (int i = 0; i < 4; ++i) kept += element_at(dense, a.type, group + i) != 0 ? 1 : 0;
    if (kept > 2) return report_fault("a matrix that is not 2:4 along the summed axis");
  }
  std::memcpy(static_cast<char*>(compressed) + kLtHeaderBytes, dense, a.bytes());
}

void multiply_lt(const LtProduct& p, float alpha, const void* a, const void* b, void* d) {
  for (int64_t column = 0; column < p.d.columns; ++column) {
    for (int64_t row = 0; row < p.d.rows; ++row) {
      float sum = 0;
      for (int64_t k = 0; k < p.a.rows; ++k) {
        sum += element_at(a, p.a.type, row * p.a.leading + k) *
               element_at(b, p.b.type, column * p.b.leading + k);
      }
      set_element(d, p.d.type, column * p.d.leading + row, alpha * sum);
    }
  }
}

}  // namespace
}  // namespace rw::emulation

using namespace rw::emulation;
using LtHandle = const cusparseLtHandle_t*;

const char* cusparseLtGetErrorString(cusparseStatus_t) { return "an invalid value"; }
cusparseStatus_t cusparseLtInit(cusparseLtHandle_t* handle) {
  return controls().sparse_refuses_device ? CUSPARSE_STATUS_ARCH_MISMATCH : status_of(handle);
}
cusparseStatus_t cusparseLtDestroy(LtHandle handle) { return status_of(handle); }
cusparseStatus_t cusparseLtMatDescriptorDestroy(const cusparseLtMatDescriptor_t* matrix) {
  return status_of(matrix);
}
cusparseStatus_t cusparseLtMatmulAlgSelectionDestroy(const cusparseLtMatmulAlgSelection_t* choice) {
  return status_of(choice);
}
cusparseStatus_t cusparseLtMatmulPlanDestroy(const cusparseLtMatmulPlan_t* plan) {
  return status_of(plan);
}

cusparseStatus_t cusparseLtDenseDescriptorInit(LtHandle, cusparseLtMatDescriptor_t* matrix,
                                               int64_t rows, int64_t columns, int64_t leading,
                                               uint32_t alignment, cudaDataType type,
                                               cusparseOrder_t order) {
  return describe_lt(matrix, {rows, columns, leading, alignment, type, false}, order);
}

cusparseStatus_t cusparseLtStructuredDescriptorInit(LtHandle, cusparseLtMatDescriptor_t* matrix,
                                                    int64_t rows, int64_t columns, int64_t leading,
                                                    uint32_t alignment, cudaDataType type,
                                                    cusparseOrder_t order, cusparseLtSparsity_t) {
  return describe_lt(matrix, {rows, columns, leading, alignment, type, true}, order);
}

cusparseStatus_t cusparseLtMatmulDescriptorInit(LtHandle, cusparseLtMatmulDescriptor_t* operation,
                                                cusparseOperation_t on_a, cusparseOperation_t on_b,
                                                const cusparseLtMatDescriptor_t* a,
                                                const cusparseLtMatDescriptor_t* b,
                                                const cusparseLtMatDescriptor_t* c,
                                                const cusparseLtMatDescriptor_t* d,
                                                cusparseComputeType compute) {
  const LtProduct p{held_in<LtMatrix>(a), held_in<LtMatrix>(b), held_in<LtMatrix>(d)};
  held_in<LtProduct>(operation) = p;
  return status_of(on_a == CUSPARSE_OPERATION_TRANSPOSE &&
                   on_b == CUSPARSE_OPERATION_NON_TRANSPOSE && c == d &&
                   compute == CUSPARSE_COMPUTE_32F && p.a.is_structured && !p.b.is_structured &&
                   p.a.rows == p.b.rows && p.a.columns == p.d.rows && p.b.columns == p.d.columns &&
                   p.a.type == p.b.type && p.a.type == p.d.type);
}

cusparseStatus_t cusparseLtMatmulAlgSelectionInit(LtHandle, cusparseLtMatmulAlgSelection_t* choice,
                                                  const cusparseLtMatmulDescriptor_t* operation,
                                                  cusparseLtMatmulAlg_t) {
  return status_of(choice && operation);
}

cusparseStatus_t cusparseLtMatmulPlanInit(LtHandle, cusparseLtMatmulPlan_t* plan,
                                          const cusparseLtMatmulDescriptor_t* operation,
                                          const cusparseLtMatmulAlgSelection_t*) {
  if (held_in<LtProduct>(operation).d.columns > controls().most_sparse_rows)
    return CUSPARSE_STATUS_NOT_SUPPORTED;
  held_in<LtProduct>(plan) = held_in<LtProduct>(operation);
  return status_of(!is_any_stream_captured());
}

cusparseStatus_t cusparseLtMatmulGetWorkspace(LtHandle, const cusparseLtMatmulPlan_t*,
                                              size_t* bytes) {
  *bytes = kLtWorkspaceBytes;
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseLtSpMMACompressedSize2(LtHandle, const cusparseLtMatDescriptor_t* matrix,
                                                size_t* bytes, size_t* buffer_bytes) {
  *bytes = kLtHeaderBytes + held_in<LtMatrix>(matrix).bytes();
  *buffer_bytes = kLtWorkspaceBytes;
  return CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseLtSpMMACompress2(LtHandle, const cusparseLtMatDescriptor_t* matrix,
                                          int is_a, cusparseOperation_t operation,
                                          const void* dense, void* compressed, void* buffer,
                                          cudaStream_t stream) {
  const LtMatrix a = held_in<LtMatrix>(matrix);
  const bool is_valid = is_a != 0 && operation == CUSPARSE_OPERATION_TRANSPOSE &&
                        a.lies_at(dense) &&
                        is_device_memory(compressed, kLtHeaderBytes + a.bytes()) &&
                        is_device_memory(buffer, kLtWorkspaceBytes);
  if (is_valid) enqueue(stream, [=] { compress_lt(a, dense, compressed); });
  return status_of(is_valid);
}

cusparseStatus_t cusparseLtMatmul(LtHandle, const cusparseLtMatmulPlan_t* plan, const void* alpha,
                                  const void* compressed, const void* b, const void* beta,
                                  const void* c, void* d, void* workspace, cudaStream_t* streams,
                                  int32_t stream_count) {
  const LtProduct p = held_in<LtProduct>(plan);
  const void* a = static_cast<const char*>(compressed) + kLtHeaderBytes;
  const float scale = *static_cast<const float*>(alpha);
  const bool is_valid = stream_count == 1 && *static_cast<const float*>(beta) == 0 &&
                        p.a.lies_at(a) && p.b.lies_at(b) && p.d.lies_at(c) && p.d.lies_at(d) &&
                        is_device_memory(workspace, kLtWorkspaceBytes);
  if (is_valid) enqueue(streams[0], [=] { multiply_lt(p, scale, a, b, d); });
  return status_of(is_valid);
}

#endif
