#pragma once

// The one interface through which kernels reach the runtime: the built-in ones, the plug-in's and,
// wrapped by runtime/api, a user's. It is plain data and virtual calls, so the plug-in links
// against nothing of ours.

#include <absl/functional/function_ref.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/graph/dtype.h"

namespace rw {

namespace cpu {
class ThreadPool;
}

/// Raised whenever this file changes in a way that breaks a kernel built against it.
constexpr int kKernelApiVersion = 3;

/// A dense row-major array that someone else owns. An absent one has no type and tests false.
struct TensorView {
  DType dtype = DType::Undefined;
  std::span<const int64_t> sizes;
  /// Aligned for the element type. Inputs must not be written.
  void* data = nullptr;

  explicit operator bool() const { return dtype != DType::Undefined; }
  int rank() const { return static_cast<int>(sizes.size()); }
  /// A negative axis counts from the end.
  int64_t size(int axis) const { return sizes[axis < 0 ? axis + rank() : axis]; }
  int64_t count() const {
    int64_t product = 1;
    for (const int64_t size : sizes) product *= size;
    return product;
  }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

/// A slot past the end of every node's inputs.
constexpr size_t kNoOperand = SIZE_MAX;

/// What is known of an input or a result before running.
struct ValueFacts {
  /// Undefined for an absent input.
  DType dtype = DType::Undefined;
  /// A dim that is known only while running is negative; equal numbers in one node are equal dims.
  std::vector<int64_t> dims;
  bool is_constant = false;
  /// False for a result that nobody reads.
  bool is_read = true;

  explicit operator bool() const { return dtype != DType::Undefined; }
  int rank() const { return static_cast<int>(dims.size()); }
  int64_t dim(int axis) const { return dims[axis < 0 ? axis + rank() : axis]; }
};

enum class Precision : uint8_t { F32, BF16 };
/// Which kernels multiply by constant weights: those that pack them once, or OpenBLAS.
enum class MatMulChoice : uint8_t { Packed, Blas };

/// The model's threads. Usable while binding and while running, also by several sessions at once.
class Workers {
 public:
  virtual ~Workers() = default;
  virtual int count() const = 0;
  /// Calls `task(index, worker)` for each index below `tasks`, with `worker < count()`, and waits.
  /// A task must not throw.
  virtual void parallel_for(int64_t tasks, absl::FunctionRef<void(int64_t, int)> task) = 0;
  /// The same threads, as kernels/cpu takes them.
  virtual cpu::ThreadPool& pool() = 0;
};

/// A node as a kernel sees it once, when the model is compiled. Valid only during `bind`.
/// Every present input and every result has a known type and rank.
class NodeInfo {
 public:
  virtual ~NodeInfo() = default;

  virtual std::string_view op() const = 0;
  virtual size_t input_count() const = 0;
  virtual size_t output_count() const = 0;
  /// Of the input that the op's definition calls `name`, or `kNoOperand`.
  virtual size_t slot_of(std::string_view name) const = 0;
  /// Past the end, these give absent facts.
  virtual const ValueFacts& input(size_t slot) const = 0;
  virtual const ValueFacts& output(size_t index = 0) const = 0;

  /// An attribute, else its default, else empty. Extension attributes go by their full names, as
  /// in "rw.activation.alpha". An integer also reads as a number.
  virtual std::optional<int64_t> integer(std::string_view name) const = 0;
  virtual std::optional<double> number(std::string_view name) const = 0;
  virtual std::optional<std::string> text(std::string_view name) const = 0;
  virtual std::optional<std::vector<int64_t>> integers(std::string_view name) const = 0;
  virtual std::optional<std::vector<float>> numbers(std::string_view name) const = 0;

  /// A constant input's contents in host memory, until `bind` returns. Absent for other inputs.
  virtual TensorView constant(size_t slot) = 0;
  /// Says that the kernel has its own form of that constant, so the original can leave memory.
  /// Calls still give its sizes, but its `data` may be null.
  virtual void release_constant(size_t slot) = 0;
  /// What `make` gives, made once for all nodes that ask with this constant and this `form`.
  virtual std::shared_ptr<const void> shared_form(
      size_t slot, std::string_view form,
      absl::FunctionRef<std::shared_ptr<const void>()> make) = 0;

  virtual Precision precision() const = 0;
  virtual MatMulChoice matmul_choice() const = 0;
  virtual Workers& workers() const = 0;
};

/// The memory of a cache that a session carries from run to run. Each of the plan's `cache_inputs`
/// and the result that continues it are then the same memory, and only the new rows are written.
class CacheRoom {
 public:
  /// Each head has room for this many.
  int64_t rows = 0;
  /// Before a kernel on the host writes over rows that the input has, in case the run fails.
  virtual void preserve(void* place, size_t bytes) = 0;

 protected:
  ~CacheRoom() = default;
};

/// One execution of a node. The results have their inferred sizes.
struct KernelCall {
  std::span<const TensorView> inputs;
  /// A result that nobody reads is absent, unless it is the first.
  std::span<const TensorView> outputs;
  /// `KernelPlan::scratch_bytes` bytes, 64-byte aligned, with any contents.
  std::byte* scratch = nullptr;
  Workers* workers = nullptr;
  /// The session's queue on a device with its own memory, where all data then lies. Else null.
  void* stream = nullptr;
  /// Null unless the results are to grow in place.
  CacheRoom* cache = nullptr;

  /// Past the end, these give absent views.
  TensorView input(size_t slot) const { return slot < inputs.size() ? inputs[slot] : TensorView{}; }
  TensorView output(size_t index = 0) const {
    return index < outputs.size() ? outputs[index] : TensorView{};
  }
};

/// What a kernel needs, and does, at one set of sizes.
struct KernelPlan {
  size_t scratch_bytes = 0;
  /// For the profile.
  double flops = 0;
  /// For the profile, in place of `KernelDef::name`. It must live as long as the kernel.
  const char* name = nullptr;
  /// One bit for each input slot whose memory may also be the first result's. The runtime does so
  /// only when both have the same type and count, and nothing else reads that memory.
  uint32_t overwritable_inputs = 0;
  /// The slots of two inputs `[batch, heads, rows, size]` that the second and third results
  /// continue by more rows, if the kernel can take a `CacheRoom` for them.
  std::array<size_t, 2> cache_inputs{kNoOperand, kNoOperand};
};

/// A kernel bound to one node. All sessions share it, so it changes nothing in itself.
class Kernel {
 public:
  virtual ~Kernel() = default;
  /// Called when the sizes change, with no data. Empty declines these sizes: the next kernel, or
  /// the body, runs. Dims that were not provably equal can differ here, so decline what does not
  /// fit; the plain kernels then report it. Not called when every result is empty.
  virtual std::optional<KernelPlan> plan(const KernelCall& call) const = 0;
  /// Should not allocate. Throws a std::exception for bad data, such as an index out of range.
  virtual void run(const KernelCall& call) const = 0;
};

/// Stands for the fingerprint of the definition that this build ships under that name.
constexpr uint64_t kShippedBody = 0;

/// An extension attribute that a kernel computes.
struct KernelExtension {
  std::string name;
  uint64_t fingerprint = kShippedBody;
};

struct KernelDef {
  /// "MatMul", "rw.Linear".
  std::string op;
  /// For the profile: "packed_linear".
  std::string name;
  /// Null declines the node. Calls never overlap.
  std::function<std::unique_ptr<Kernel>(NodeInfo& node)> bind;
  /// A node that carries any other extension attribute is not offered whole: its base op is.
  std::vector<KernelExtension> extensions;
  /// Of a fused op's body. A model that defines the op otherwise runs its body, with a notice.
  uint64_t fingerprint = kShippedBody;
  std::string device = "cpu";
  /// The inputs and attributes that it computes, of those that the op has gained. It is offered no
  /// node that uses another.
  std::vector<std::string> additions;
  int api_version = kKernelApiVersion;
};

class KernelRegistry {
 public:
  virtual ~KernelRegistry() = default;
  /// Kernels of one op are tried in the order in which they were added.
  virtual void add(KernelDef kernel) = 0;
};

}  // namespace rw
