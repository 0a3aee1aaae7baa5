#pragma once

// Looks ops up by name.

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "engine/ops/schema.h"

namespace rw {

/// The ops and extension attributes that a model or a set of rules can use. Copies are cheap.
class OpSet {
 public:
  /// Null for an unknown op, which passes through untouched.
  const Schema* find(OpName op) const {
    return op.index() < by_name_.size() ? by_name_[op.index()].get() : nullptr;
  }
  const Extension* find_extension(std::string_view name) const;
  /// Those that `node` carries, in the order in which they apply: shipped ones, then by name.
  std::vector<const Extension*> extensions_on(const Node& node) const;
  /// Whether the node's meaning is given by bodies: a fused op, or any op with an extension.
  bool has_own_body(const Node& node) const;

  /// Whether an inferred node's op is unknown, or is foreign and has no body for this node.
  bool is_unknown(const Node& node) const {
    const Schema* schema = find(node.op);
    return !schema || (schema->is_foreign && node.output()->type.dtype == DType::Undefined);
  }

  template <class Test>
  bool has_schema_that(const Test& test) const {
    return std::ranges::any_of(by_name_,
                               [&](const auto& schema) { return schema && test(*schema); });
  }
  /// Sorted by name.
  std::vector<const Schema*> schemas() const;
  const std::vector<std::shared_ptr<const Extension>>& extensions() const { return extensions_; }

  /// Adds it, or replaces the one of that name.
  void put(std::shared_ptr<const Schema> schema);
  void put(std::shared_ptr<const Extension> extension);
  /// Puts the op or extension of that name that `other` has.
  void take(const std::string& name, const OpSet& other);
  /// Adds what `other` has. Of two definitions of one name, that which replaces the other stays;
  /// if neither does, it throws and names both places.
  void merge(const OpSet& other);

 private:
  std::vector<std::shared_ptr<const Schema>> by_name_;
  std::vector<std::shared_ptr<const Extension>> extensions_;
};

/// Every op of ONNX's default domain, without bodies. Each has its opset 23 form, and what later
/// opsets added to that.
const OpSet& standard_ops();

inline bool has_trait(OpName op, Trait trait) {
  const Schema* schema = standard_ops().find(op);
  return schema && (schema->traits >> static_cast<int>(trait) & 1) != 0;
}

}  // namespace rw
