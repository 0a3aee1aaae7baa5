#pragma once

// Which values vary with the sources, and the gradient that each has received so far.

#include <vector>

#include "engine/ops/builder.h"

namespace rw::rewrite {

class GradientTable {
 public:
  explicit GradientTable(Builder& builder) : builder_(builder) {}

  bool varies(const Value* value) const {
    return value && value->id() < entries_.size() && entries_[value->id()].varies;
  }
  void mark_varying(const Value& value) { entry(value).varies = true; }
  /// Marks the results that vary with an operand: floats, and the levels of quantized floats.
  void propagate(const Node& node);

  /// Null if it has received none.
  Value* gradient(const Value& value) const {
    return value.id() < entries_.size() ? entries_[value.id()].gradient : nullptr;
  }
  /// `term` has the value's type, and at run time its shape.
  void add(Value& value, Value* term);

 private:
  struct Entry {
    bool varies = false;
    Value* gradient = nullptr;
  };

  Entry& entry(const Value& value);

  Builder& builder_;
  std::vector<Entry> entries_;
};

Value* zeros_like(Builder& builder, Value& value);
/// `value`, reshaped if that is needed for inference to see that it has the shape of `like`.
Value* with_shape_of(Builder& builder, Value* value, Value& like);

}  // namespace rw::rewrite
