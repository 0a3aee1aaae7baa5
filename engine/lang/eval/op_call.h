#pragma once

// Builds the node for an op call.

#include "engine/lang/datum.h"
#include "engine/ops/builder.h"

namespace rw::lang {

/// Gathers the arguments of an op call, gives its numbers and lists their types, and builds it.
class OpCall {
 public:
  OpCall(Builder& builder, OpName op);
  /// Starts from the node's op, inputs and attributes.
  OpCall(Builder& builder, const Node& like);

  void add_input(Datum input) { inputs_.push_back(std::move(input)); }
  /// A list of inputs, or another node's attributes.
  void spread(const Datum& datum);
  /// An attribute, or an input by its name. `none` takes it away.
  void set(const std::string& name, const Datum& datum);
  /// A count of 0 leaves the number of results to the op.
  std::vector<Value*> build(size_t result_count);

 private:
  DType needed_dtype(size_t slot) const;
  size_t own_result_count() const;
  /// `natural_literals` has a bit for each literal, set if it keeps its own type where it is free.
  std::vector<Value*> build_with(size_t result_count, unsigned natural_literals);
  std::vector<Value*> build_fused(size_t result_count);

  Builder& builder_;
  const Schema& schema_;
  Datum::List inputs_;
  Attributes attributes_;
  size_t inherited_results_ = 0;
};

/// The spec of an op's own attribute or of an extension's parameter, else null.
const AttributeSpec* find_attribute_spec(const OpSet& ops, const Schema* schema,
                                         std::string_view name);
/// As a pattern binds it: the node's own, else its default, else `none`.
Datum read_attribute(const OpSet& ops, const Node& node, std::string_view name);
/// The slot of the input with this name, else -1.
int find_input_slot(const Schema& schema, std::string_view name);

}  // namespace rw::lang
