#pragma once

// Kernels of your own, for your ops or for ours.

#include <functional>
#include <optional>
#include <string_view>

#include "rwengine/rules.h"

#pragma GCC visibility push(default)
namespace rwengine {

enum class Device : uint8_t {
  Cpu,
  Cuda,
  /// Only plain kernels and op bodies.
  Reference,
};

/// A dense row-major array that the runtime owns. An absent one tests false.
struct TensorView {
  DType dtype = DType::Undefined;
  std::span<const int64_t> shape{};
  /// Inputs must not be written.
  void* data = nullptr;

  explicit operator bool() const { return dtype != DType::Undefined; }
  int64_t count() const {
    int64_t product = *this ? 1 : 0;
    for (const int64_t size : shape) product *= size;
    return product;
  }
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

/// A node as a kernel sees it when the model is compiled. It and its views end when `bind` returns.
class KernelNode {
 public:
  /// These have no data. A dim that is known only while running is negative, and within one node
  /// equal numbers are equal dims. Past the end, they give absent views.
  virtual TensorView input(size_t slot) const = 0;
  virtual TensorView output(size_t index) const = 0;
  /// A constant input with its data, in host memory. Absent for any other input.
  virtual TensorView constant(size_t slot) const = 0;

  /// An attribute, else its default, else empty. An integer also reads as a number.
  virtual std::optional<int64_t> integer(std::string_view name) const = 0;
  virtual std::optional<double> number(std::string_view name) const = 0;
  virtual std::optional<std::string> text(std::string_view name) const = 0;
  virtual std::optional<std::vector<int64_t>> integers(std::string_view name) const = 0;
  virtual std::optional<std::vector<float>> numbers(std::string_view name) const = 0;

 protected:
  ~KernelNode() = default;
};

/// One execution of a node. Its results have their shapes already, and share no memory with inputs.
class KernelCall {
 public:
  virtual TensorView input(size_t slot) const = 0;
  /// A result that nobody reads is absent, unless it is the first.
  virtual TensorView output(size_t index) const = 0;
  /// Calls `task` for each index below `count` on the model's threads, and waits. If tasks throw,
  /// one of their exceptions is thrown here.
  virtual void parallel_for(int64_t count, const std::function<void(int64_t)>& task) const = 0;
  /// For a CUDA kernel, the `cudaStream_t` on which it must queue all its work. Else null.
  virtual void* stream() const = 0;

 protected:
  ~KernelCall() = default;
};

/// Computes one node. Sessions call it in parallel; it may throw for bad data.
using KernelFunction = std::function<void(const KernelCall&)>;

/// A faster way to compute an op, tried before the built-in ones.
struct Kernel {
  /// "my.Twice", "rw.Linear", "Softmax".
  std::string op;
  /// For an op of your own, the rules that define it. A model that defines it otherwise runs its
  /// own body instead, with a notice.
  Rules defined_in{};
  /// Called for each node of that op. What the function captures, such as packed weights, lives
  /// with the compiled model. An empty function declines the node.
  std::function<KernelFunction(const KernelNode&)> bind{};
  /// Where the data of its calls lies.
  Device device = Device::Cpu;
  /// The inputs and attributes that it computes, of those that the op's definition names after
  /// `adding`. It is offered no node that uses another.
  std::vector<std::string> additions{};
};

}  // namespace rwengine
#pragma GCC visibility pop
