#include "kernels/cuda/sparse_product.h"

#include <stdexcept>

#ifdef RWENGINE_CUSPARSELT

#include <cusparseLt.h>
#include <dlfcn.h>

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

/// What the library will not do, for this device or these sizes.
struct SparseRefusal : std::runtime_error {
  using runtime_error::runtime_error;
};

/// It is loaded when a 2:4 layer first needs it, so that the plug-in works without it.
void* open_sparse_library() {
  for (const char* name : {"libcusparseLt.so.0", RWENGINE_CUSPARSELT}) {
    if (void* library = dlopen(name, RTLD_NOW)) return library;
  }
  throw SparseRefusal("libcusparseLt.so.0 did not load");
}

struct SparseLibrary {
  void* library = open_sparse_library();

  void* find(const char* name) const {
    if (void* function = dlsym(library, name)) return function;
    throw SparseRefusal(std::string("cuSPARSELt is older than 0.8: it lacks ") + name);
  }

#define RW_SPARSE(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))
  RW_SPARSE(cusparseLtDenseDescriptorInit);
  RW_SPARSE(cusparseLtDestroy);
  RW_SPARSE(cusparseLtGetErrorString);
  RW_SPARSE(cusparseLtInit);
  RW_SPARSE(cusparseLtMatDescriptorDestroy);
  RW_SPARSE(cusparseLtMatmul);
  RW_SPARSE(cusparseLtMatmulAlgSelectionDestroy);
  RW_SPARSE(cusparseLtMatmulAlgSelectionInit);
  RW_SPARSE(cusparseLtMatmulDescriptorInit);
  RW_SPARSE(cusparseLtMatmulGetWorkspace);
  RW_SPARSE(cusparseLtMatmulPlanDestroy);
  RW_SPARSE(cusparseLtMatmulPlanInit);
  RW_SPARSE(cusparseLtSpMMACompress2);
  RW_SPARSE(cusparseLtSpMMACompressedSize2);
  RW_SPARSE(cusparseLtStructuredDescriptorInit);
#undef RW_SPARSE
};

const SparseLibrary& sparse_library() {
  static const SparseLibrary library;
  return library;
}

void check_sparse(cusparseStatus_t status, const char* call) {
  if (status == CUSPARSE_STATUS_SUCCESS) return;
  throw SparseRefusal(std::string(call) +
                      " failed: " + sparse_library().cusparseLtGetErrorString(status));
}

/// One of the library's objects, which must stay where they were initialised.
template <class T, auto kDestroy>
struct SparseObject {
  SparseObject() = default;
  SparseObject(const SparseObject&) = delete;
  ~SparseObject() {
    if (is_made) static_cast<void>((sparse_library().*kDestroy)(&value));
  }
  void made_by(cusparseStatus_t status, const char* call) {
    check_sparse(status, call);
    is_made = true;
  }

  T value;
  bool is_made = false;
};
using SparseMatrix =
    SparseObject<cusparseLtMatDescriptor_t, &SparseLibrary::cusparseLtMatDescriptorDestroy>;

/// As with cuBLASLt, it computes y' = w' x' in column-major order. The sparse factor is A.
class CompressedWeights final : public SparseWeights {
 public:
  CompressedWeights(Element element, Index depth, Index columns)
      : type_(element == Element::F16 ? CUDA_R_16F : CUDA_R_16BF),
        depth_(depth),
        columns_(columns) {
    library_.made_by(sparse_library().cusparseLtInit(&library_.value), "cusparseLtInit");
    w_.made_by(sparse_library().cusparseLtStructuredDescriptorInit(
                   handle(), &w_.value, depth, columns, depth, kSparseAlignment, type_,
                   CUSPARSE_ORDER_COL, CUSPARSELT_SPARSITY_50_PERCENT),
               "cusparseLtStructuredDescriptorInit");
    plan_for(kDenseSide);
  }

  void compress(const void* transposed) {
    size_t compressed_bytes = 0, buffer_bytes = 0;
    check_sparse(sparse_library().cusparseLtSpMMACompressedSize2(handle(), &w_.value,
                                                                 &compressed_bytes, &buffer_bytes),
                 "cusparseLtSpMMACompressedSize2");
    const DeviceMemory dense = copy_to_device(transposed, bytes_of(depth_, columns_));
    const DeviceMemory buffer = allocate(buffer_bytes);
    compressed_ = allocate(compressed_bytes);
    check_sparse(sparse_library().cusparseLtSpMMACompress2(
                     handle(), &w_.value, 1, CUSPARSE_OPERATION_TRANSPOSE, dense.get(),
                     compressed_.get(), buffer.get(), cudaStreamPerThread),
                 "cusparseLtSpMMACompress2");
    check(cudaStreamSynchronize(cudaStreamPerThread), "cudaStreamSynchronize");
  }

  std::optional<size_t> scratch_bytes(Index rows) const override try {
    const OnOurDevice device;
    const Index padded = round_up(rows, kDenseSide);
    const std::lock_guard lock(mutex_);
    return plan_for(padded).workspace_bytes +
           (padded == rows ? 0 : bytes_of(padded, depth_) + bytes_of(padded, columns_));
  } catch (const SparseRefusal&) {
    return std::nullopt;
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
    check_sparse(
        sparse_library().cusparseLtMatmul(handle(), &plan.plan.value, &one, compressed_.get(), x,
                                          &zero, sums, sums, scratch, &queue, 1),
        "cusparseLtMatmul");
    finish(product, sums, stream);
  }

 private:
  struct Plan {
    SparseMatrix x, y;
    cusparseLtMatmulDescriptor_t operation;
    SparseObject<cusparseLtMatmulAlgSelection_t,
                 &SparseLibrary::cusparseLtMatmulAlgSelectionDestroy>
        algorithm;
    SparseObject<cusparseLtMatmulPlan_t, &SparseLibrary::cusparseLtMatmulPlanDestroy> plan;
    size_t workspace_bytes = 0;
  };

  static size_t bytes_of(Index rows, Index columns) { return rows * columns * 2; }
  const cusparseLtHandle_t* handle() const { return &library_.value; }

  void describe_dense(SparseMatrix& matrix, Index rows, Index columns) const {
    matrix.made_by(
        sparse_library().cusparseLtDenseDescriptorInit(handle(), &matrix.value, rows, columns, rows,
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
        sparse_library().cusparseLtMatmulDescriptorInit(
            handle(), &p->operation, CUSPARSE_OPERATION_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE,
            &w_.value, &p->x.value, &p->y.value, &p->y.value, CUSPARSE_COMPUTE_32F),
        "cusparseLtMatmulDescriptorInit");
    p->algorithm.made_by(
        sparse_library().cusparseLtMatmulAlgSelectionInit(
            handle(), &p->algorithm.value, &p->operation, CUSPARSELT_MATMUL_ALG_DEFAULT),
        "cusparseLtMatmulAlgSelectionInit");
    p->plan.made_by(sparse_library().cusparseLtMatmulPlanInit(handle(), &p->plan.value,
                                                              &p->operation, &p->algorithm.value),
                    "cusparseLtMatmulPlanInit");
    check_sparse(sparse_library().cusparseLtMatmulGetWorkspace(handle(), &p->plan.value,
                                                               &p->workspace_bytes),
                 "cusparseLtMatmulGetWorkspace");
    p->workspace_bytes = round_up(static_cast<Index>(p->workspace_bytes), 256);
    return *(known = std::move(p));
  }

  cudaDataType type_;
  Index depth_, columns_;
  SparseObject<cusparseLtHandle_t, &SparseLibrary::cusparseLtDestroy> library_;
  SparseMatrix w_;
  DeviceMemory compressed_;
  mutable std::mutex mutex_;
  mutable std::map<Index, std::unique_ptr<Plan>> plans_;
};

}  // namespace

std::string SparseWeights::obstacle(Element element, Index depth, Index columns) {
  if (element == Element::F32) return "cuSPARSELt is used only for f16 and bf16";
  if (depth % kSparseSide != 0 || columns % kSparseSide != 0)
    return "cuSPARSELt needs sizes that are multiples of 16";
  try {
    const OnOurDevice device;
    open_sparse_library();
    const CompressedWeights trial(element, depth, columns);
    return "";
  } catch (const SparseRefusal& refusal) {
    return refusal.what();
  }
}

std::unique_ptr<SparseWeights> SparseWeights::compress(Element element, Index depth, Index columns,
                                                       const void* transposed) {
  const OnOurDevice device;
  auto weights = std::make_unique<CompressedWeights>(element, depth, columns);
  weights->compress(transposed);
  return weights;
}

}  // namespace rw::cuda

#else

namespace rw::cuda {

std::string SparseWeights::obstacle(Element, Index, Index) {
  return "the CUDA plug-in was built without cuSPARSELt";
}

std::unique_ptr<SparseWeights> SparseWeights::compress(Element element, Index depth, Index columns,
                                                       const void*) {
  throw std::logic_error(obstacle(element, depth, columns));
}

}  // namespace rw::cuda

#endif
