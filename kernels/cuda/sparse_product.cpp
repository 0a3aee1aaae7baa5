#include "kernels/cuda/sparse_product.h"

#include <stdexcept>

#ifdef RWENGINE_CUSPARSELT

#include <cusparseLt.h>

#include <map>
#include <mutex>
#include <string>

#include "kernels/cuda/layout.h"

namespace rw::cuda {
namespace {

/// cuSPARSELt needs multiples of 16 along both sides of a sparse 16-bit matrix, and of 8 along a
/// dense one's.
constexpr Index kSparseSide = 16, kDenseSide = 8;
constexpr uint32_t kSparseAlignment = 16;

void check_sparse(cusparseStatus_t status, const char* call) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  throw std::runtime_error(std::string(call) + " failed: " + cusparseLtGetErrorString(status));
}

/// One of the library's objects, which must stay where they were initialised.
template <class T, cusparseStatus_t (*kDestroy)(const T*)>
struct SparseObject {
  SparseObject() = default;
  SparseObject(const SparseObject&) = delete;
  ~SparseObject() {
    if (is_made) static_cast<void>(kDestroy(&value));
  }
  void made_by(cusparseStatus_t status, const char* call) {
    check_sparse(status, call);
    is_made = true;
  }

  T value;
  bool is_made = false;
};
using SparseMatrix = SparseObject<cusparseLtMatDescriptor_t, cusparseLtMatDescriptorDestroy>;

/// As with cuBLASLt, it computes y' = w' x' in column-major order. The sparse factor is A.
class CompressedWeights final : public SparseWeights {
 public:
  CompressedWeights(Element element, Index depth, Index columns, const void* transposed)
      : type_(element == Element::F16 ? CUDA_R_16F : CUDA_R_16BF),
        depth_(depth),
        columns_(columns) {
    library_.made_by(cusparseLtInit(&library_.value), "cusparseLtInit");
    w_.made_by(cusparseLtStructuredDescriptorInit(handle(), &w_.value, depth, columns, depth,
                                                  kSparseAlignment, type_, CUSPARSE_ORDER_COL,
                                                  CUSPARSELT_SPARSITY_50_PERCENT),
               "cusparseLtStructuredDescriptorInit");
    size_t compressed_bytes = 0, buffer_bytes = 0;
    check_sparse(
        cusparseLtSpMMACompressedSize2(handle(), &w_.value, &compressed_bytes, &buffer_bytes),
        "cusparseLtSpMMACompressedSize2");
    const DeviceMemory dense = copy_to_device(transposed, bytes_of(depth, columns));
    const DeviceMemory buffer = allocate(buffer_bytes);
    compressed_ = allocate(compressed_bytes);
    check_sparse(
        cusparseLtSpMMACompress2(handle(), &w_.value, 1, CUSPARSE_OPERATION_TRANSPOSE, dense.get(),
                                 compressed_.get(), buffer.get(), cudaStreamPerThread),
        "cusparseLtSpMMACompress2");
    check(cudaStreamSynchronize(cudaStreamPerThread), "cudaStreamSynchronize");
  }

  size_t scratch_bytes(Index rows) const override {
    const Index padded = round_up(rows, kDenseSide);
    const std::lock_guard lock(mutex_);
    return plan_for(padded).workspace_bytes +
           (padded == rows ? 0 : bytes_of(padded, depth_) + bytes_of(padded, columns_));
  }

  void run(const Product& product, void* scratch, const Stream& stream) const override {
    const Index padded = round_up(product.rows, kDenseSide);
    const std::lock_guard lock(mutex_);
    const Plan& plan = plan_for(padded);
    void *x = product.x.data, *sums = product.y.data;
    if (padded != product.rows) {
      // Whatever the added rows hold reaches only the added rows of the sums.
      x = static_cast<char*>(scratch) + plan.workspace_bytes;
      sums = static_cast<char*>(x) + bytes_of(padded, depth_);
      check(cudaMemcpyAsync(x, product.x.data, bytes_of(product.rows, depth_),
                            cudaMemcpyDeviceToDevice, stream.handle),
            "cudaMemcpyAsync");
    }
    const float one = 1, zero = 0;
    cudaStream_t queue = stream.handle;
    check_sparse(cusparseLtMatmul(handle(), &plan.plan.value, &one, compressed_.get(), x, &zero,
                                  sums, sums, scratch, &queue, 1),
                 "cusparseLtMatmul");
    finish(product, sums, stream);
  }

 private:
  struct Plan {
    SparseMatrix x, y;
    cusparseLtMatmulDescriptor_t operation;
    SparseObject<cusparseLtMatmulAlgSelection_t, cusparseLtMatmulAlgSelectionDestroy> algorithm;
    SparseObject<cusparseLtMatmulPlan_t, cusparseLtMatmulPlanDestroy> plan;
    size_t workspace_bytes = 0;
  };

  static size_t bytes_of(Index rows, Index columns) { return rows * columns * 2; }
  const cusparseLtHandle_t* handle() const { return &library_.value; }

  void describe_dense(SparseMatrix& matrix, Index rows, Index columns) const {
    matrix.made_by(cusparseLtDenseDescriptorInit(handle(), &matrix.value, rows, columns, rows,
                                                 kSparseAlignment, type_, CUSPARSE_ORDER_COL),
                   "cusparseLtDenseDescriptorInit");
  }

  const Plan& plan_for(Index rows) const {
    std::unique_ptr<Plan>& known = plans_[rows];
    if (known) return *known;
    auto p = std::make_unique<Plan>();
    describe_dense(p->x, depth_, rows);
    describe_dense(p->y, columns_, rows);
    check_sparse(
        cusparseLtMatmulDescriptorInit(handle(), &p->operation, CUSPARSE_OPERATION_TRANSPOSE,
                                       CUSPARSE_OPERATION_NON_TRANSPOSE, &w_.value, &p->x.value,
                                       &p->y.value, &p->y.value, CUSPARSE_COMPUTE_32F),
        "cusparseLtMatmulDescriptorInit");
    p->algorithm.made_by(
        cusparseLtMatmulAlgSelectionInit(handle(), &p->algorithm.value, &p->operation,
                                         CUSPARSELT_MATMUL_ALG_DEFAULT),
        "cusparseLtMatmulAlgSelectionInit");
    p->plan.made_by(
        cusparseLtMatmulPlanInit(handle(), &p->plan.value, &p->operation, &p->algorithm.value),
        "cusparseLtMatmulPlanInit");
    check_sparse(cusparseLtMatmulGetWorkspace(handle(), &p->plan.value, &p->workspace_bytes),
                 "cusparseLtMatmulGetWorkspace");
    p->workspace_bytes = round_up(static_cast<Index>(p->workspace_bytes), 256);
    return *(known = std::move(p));
  }

  cudaDataType type_;
  Index depth_, columns_;
  SparseObject<cusparseLtHandle_t, cusparseLtDestroy> library_;
  SparseMatrix w_;
  DeviceMemory compressed_;
  mutable std::mutex mutex_;
  mutable std::map<Index, std::unique_ptr<Plan>> plans_;
};

}  // namespace

const char* SparseWeights::obstacle(Element element, Index depth, Index columns) {
  if (element == Element::F32) return "cuSPARSELt is used only for f16 and bf16";
  const bool fits = depth % kSparseSide == 0 && columns % kSparseSide == 0;
  return fits ? nullptr : "cuSPARSELt needs sizes that are multiples of 16";
}

std::unique_ptr<SparseWeights> SparseWeights::compress(Element element, Index depth, Index columns,
                                                       const void* transposed) {
  return std::make_unique<CompressedWeights>(element, depth, columns, transposed);
}

}  // namespace rw::cuda

#else

namespace rw::cuda {

const char* SparseWeights::obstacle(Element, Index, Index) {
  return "the CUDA plug-in was built without cuSPARSELt";
}

std::unique_ptr<SparseWeights> SparseWeights::compress(Element element, Index depth, Index columns,
                                                       const void*) {
  throw std::logic_error(obstacle(element, depth, columns));
}

}  // namespace rw::cuda

#endif
