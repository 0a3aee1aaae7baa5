#pragma once

#include <span>
#include <unordered_map>

#include "engine/base/function_ref.h"
#include "engine/ops/op_set.h"

// Common subexpressions: which constants and nodes are sure to hold the same values.
namespace rw {

class ConstantPool {
 public:
  /// The pooled constant equal to this one, else null. Large ones are not pooled.
  Value* find(const Value& constant) const;
  void add(Value& constant);

 private:
  std::unordered_multimap<size_t, Value*> by_hash_;
};

/// Whether the attribute has its default value; an axis may count from either end.
bool is_default(const Node& node, const AttributeSpec& spec, const Attribute& value);
/// The rank that an axis of this node counts against; 0 for no axis or an unknown rank.
int axis_rank(const Node& node, AxisOf axis_of);

/// Another node that `accept` takes, and that computes what `node` would from `inputs`.
Node* find_twin(const OpSet& ops, const Node& node, std::span<Value* const> inputs,
                FunctionRef<bool(const Node&)> accept);

}  // namespace rw
