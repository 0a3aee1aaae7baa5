#pragma once

// Walks strided arrays.

#include <absl/functional/function_ref.h>

#include <array>

#include "runtime/interface/dims.h"

namespace rw {

class OpCall;

/// Visits a shape in row-major order, a row at a time, for a few operands with their own strides.
/// Axes that are contiguous in all of them are merged first, so rows are as long as can be.
class RowWalk {
 public:
  static constexpr size_t kMaxOperands = 3;
  using Offsets = std::array<int64_t, kMaxOperands>;
  /// `place` counts the elements before this row; `offsets` are each operand's, in elements.
  using Visit = absl::FunctionRef<void(int64_t place, const Offsets& offsets, int64_t length)>;

  RowWalk(IntSpan sizes, std::initializer_list<IntSpan> strides);

  int64_t count() const { return count_; }
  /// After merging; never empty.
  const Dims& sizes() const { return sizes_; }
  const Dims& strides(size_t operand) const { return strides_[operand]; }
  /// The stride along a row.
  int64_t step(size_t operand) const { return strides_[operand].back(); }

  /// The elements at places [begin, end).
  void visit(int64_t begin, int64_t end, Visit row) const;
  void visit(Visit row) const { visit(0, count_, row); }
  /// In no order, on the call's threads.
  void visit_parallel(const OpCall& call, Visit row) const;

 private:
  Dims sizes_;
  std::array<Dims, kMaxOperands> strides_;
  size_t operands_;
  int64_t count_;
};

/// Copies a box of elements of `width` bytes. Source strides may be zero or negative.
void copy_strided(const OpCall& call, size_t width, IntSpan sizes, const void* source,
                  IntSpan source_strides, void* target, IntSpan target_strides);
/// The same, to a dense target.
void gather_strided(const OpCall& call, size_t width, IntSpan sizes, const void* source,
                    IntSpan source_strides, void* target);
/// Axis i of the dense target is axis `order[i]` of the dense source.
void copy_transposed(const OpCall& call, size_t width, IntSpan sizes, IntSpan order,
                     const void* source, void* target);
/// Repeats one element.
void fill_elements(size_t width, const void* element, void* target, int64_t count);

}  // namespace rw
