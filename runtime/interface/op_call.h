#pragma once

// The interface of plain kernels.

#include <array>
#include <span>
#include <string_view>

#include "engine/base/error.h"
#include "engine/graph/attribute.h"
#include "runtime/interface/convert.h"
#include "runtime/interface/dims.h"
#include "runtime/interface/kernel.h"

namespace rw {

/// One execution of a plain kernel. The kernel checks its inputs, works out the results' shapes
/// and asks for their memory; a session or the evaluator provides it.
class OpCall {
 public:
  OpCall(std::span<const TensorView> inputs, const Attributes& attributes, size_t output_count,
         cpu::ThreadPool* pool)
      : inputs_(inputs), attributes_(attributes), output_count_(output_count), pool_(pool) {}
  virtual ~OpCall() = default;

  /// Runs `kernel`, and converts what it wrote in a wide type.
  void run(void (*kernel)(OpCall&));

  std::span<const TensorView> inputs() const { return inputs_; }
  bool has(size_t slot) const { return slot < inputs_.size() && inputs_[slot]; }
  /// Throws if it is absent, or of a rank below `min_rank`.
  const TensorView& input(size_t slot, int min_rank = 0) const;
  /// Throws unless the input has these sizes.
  void require_sizes(size_t slot, IntSpan sizes) const;
  /// Throws unless the two inputs have one element type.
  void require_same_type(size_t slot, size_t other) const;
  /// The input's elements as a wide type.
  template <class T>
  const T* read(size_t slot) {
    return static_cast<const T*>(read_as(input(slot), kWideDType<T>));
  }
  /// The same, broadcast to `sizes`.
  template <class T>
  const T* read_expanded(size_t slot, IntSpan sizes) {
    return static_cast<const T*>(expand_as(input(slot), kWideDType<T>, sizes));
  }
  /// Empty if absent.
  IntSpan integers(size_t slot);
  /// The one element of an input.
  template <class T>
  T scalar(size_t slot) {
    require_one_element(slot);
    return *read<T>(slot);
  }
  template <class T>
  T scalar_or(size_t slot, T fallback) {
    return has(slot) ? scalar<T>(slot) : fallback;
  }

  const Attributes& attributes() const { return attributes_; }
  /// Throws if it is absent.
  int64_t int_attribute(std::string_view name) const;
  int64_t int_attribute(std::string_view name, int64_t fallback) const;
  bool flag(std::string_view name, bool fallback = false) const;
  float float_attribute(std::string_view name, float fallback) const;
  /// Empty if absent.
  IntSpan ints_attribute(std::string_view name) const;
  /// One of `choices`; the first if absent.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  /// 0 also stands for `fallback`.
  DType dtype_attribute(std::string_view name, DType fallback) const;
  int axis_attribute(int64_t fallback, size_t rank) const;

  size_t output_count() const { return output_count_; }
  /// Uninitialised. A result that the node does not have goes to scratch memory.
  std::byte* output(size_t index, DType dtype, IntSpan sizes);
  /// The same, to be written in a wide type.
  template <class T>
  T* write(size_t index, DType dtype, IntSpan sizes) {
    return static_cast<T*>(write_as(index, dtype, sizes, kWideDType<T>));
  }
  /// Makes the first result the first input's memory, under sizes of the same count.
  virtual void output_view(IntSpan sizes) = 0;
  /// Lets the first result take the memory of these inputs (one bit each), where they have its
  /// type and count and nothing reads them later.
  void allow_overwriting(uint32_t slots) { overwritable_ = slots; }
  /// Uninitialised, and valid until the op ends.
  template <class T>
  T* scratch(IntSpan sizes) {
    return reinterpret_cast<T*>(allocate_scratch(byte_count(DType::U8, sizes) * sizeof(T)));
  }
  template <class T>
  T* scratch(int64_t count) {
    return scratch<T>(IntSpan(&count, 1));
  }
  template <class T>
  T* scratch_filled(int64_t count, T item) {
    T* items = scratch<T>(count);
    std::fill_n(items, count, item);
    return items;
  }

  /// Calls `body(begin, end)` on ranges that tile [0, count), on several threads if that pays.
  /// An item costs about as much as `cost` additions.
  void parallel(int64_t count, int64_t cost, absl::FunctionRef<void(int64_t, int64_t)> body) const;

  /// For the profile.
  double flops = 0;

 protected:
  virtual std::byte* allocate_output(size_t index, DType dtype, IntSpan sizes,
                                     uint32_t overwritable) = 0;
  virtual std::byte* allocate_scratch(size_t bytes) = 0;

 private:
  struct WideResult {
    DType wide, dtype;
    const void* source;
    void* target;
    int64_t count;
  };

  void require_one_element(size_t slot) const;
  const void* read_as(const TensorView& view, DType wide);
  const void* expand_as(const TensorView& view, DType wide, IntSpan sizes);
  void* write_as(size_t index, DType dtype, IntSpan sizes, DType wide);

  std::span<const TensorView> inputs_;
  const Attributes& attributes_;
  size_t output_count_;
  cpu::ThreadPool* pool_;
  uint32_t overwritable_ = 0;
  std::array<WideResult, 4> wide_results_;
  size_t wide_result_count_ = 0;
};

/// One standard op, in its opset 23 form, for every type and shape.
using PlainKernel = void (*)(OpCall&);

inline const std::byte* bytes_of(const TensorView& view) { return view.as<const std::byte>(); }

}  // namespace rw
