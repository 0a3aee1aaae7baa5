#pragma once

// What an op's inference function works with.

#include <absl/functional/function_ref.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/error.h"
#include "engine/ops/op_set.h"

namespace rw {

using Elements = std::vector<Dim>;
/// A place in a tensor, one coordinate per axis.
using Position = std::span<const int64_t>;

/// A range that a size must lie in for `node` to run.
struct SizeRequirement {
  const Node* node;
  Dim size;
  Bounds bounds;
};

/// Where a node lies.
struct InferenceScope {
  const OpSet& ops;
  /// How many subgraphs enclose the node.
  int depth = 0;
  /// Collects what the nodes require, unless null.
  std::vector<SizeRequirement>* requirements = nullptr;
};

void infer_in_scope(const InferenceScope& scope, Node& node);
/// Types the captures of one of the node's subgraphs, and infers its nodes.
void infer_subgraph(const InferenceScope& scope, const Node& node, Graph& body);
/// For an op that does not tell us what it passes to them.
void infer_foreign_subgraphs(const InferenceScope& scope, Node& node);

/// What an op's inference function sees of a node that has passed its schema. The results start
/// with the element types that the signature implies, and nothing else. What the function sets
/// must hold in every run in which the node succeeds; where none can, it calls `fail`.
class Inference {
 public:
  Inference(const InferenceScope& scope, const Schema& schema, Node& node)
      : scope(scope), node(node), schema_(schema) {}

  const InferenceScope& scope;
  Node& node;

  bool has(size_t slot) const { return node.input(slot) != nullptr; }
  DType dtype(size_t slot) const { return has(slot) ? node.input(slot)->type.dtype : DType{}; }
  /// Null if the input is absent or its rank is unknown.
  const Shape* shape(size_t slot) const;
  /// The same, but fails if the rank is outside the range.
  const Shape* shape(size_t slot, size_t least_rank, size_t most_rank = kMaxRank) const;
  /// Null unless the contents are tracked.
  const Elements* elements(size_t slot) const;
  /// A short integer input, with an unknown for each untracked element. Empty if its length is not
  /// known.
  std::optional<Elements> list(size_t slot) const;
  /// The same, only if every element is a constant.
  std::optional<Ints> integers(size_t slot) const;
  /// The contents of a short input of any numeric type, if constant.
  std::optional<std::vector<double>> numbers(size_t slot) const;
  /// An input that holds one size.
  Dim size(size_t slot) const;

  /// Attributes that are required or have a fixed default.
  int64_t integer(std::string_view name) const { return std::get<int64_t>(attribute(name)); }
  const std::string& text(std::string_view name) const {
    return std::get<std::string>(attribute(name));
  }
  /// Null if the node does not give it.
  template <class T>
  const T* given(std::string_view name) const {
    return node.attributes.get_if<T>(name);
  }

  /// Each of these ignores a result that the node does not have.
  void set_dtype(DType dtype, size_t result = 0);
  void set_shape(Shape shape, size_t result = 0);
  /// Gives the result an input's shape, if that is known.
  void copy_shape(size_t slot, size_t result = 0);
  /// Tracks the contents, if the result is a small integer or bool tensor of constant shape.
  void set_elements(absl::FunctionRef<Dim(Position)> element, size_t result = 0);
  /// The first result has the first input's elements, in their order.
  void keep_elements();

  /// The size that two sizes broadcast to.
  Dim broadcast(Dim a, Dim b) const;
  Shape broadcast(std::span<const Dim> a, std::span<const Dim> b) const;
  /// Notes that the node cannot run unless `size` is within `bounds`.
  void require(Dim size, Bounds bounds) const;

 private:
  const Attribute& attribute(std::string_view name) const;
  std::optional<Sizes> tracked_sizes(size_t result) const;
  void require_uncut(Dim whole, Dim cut) const;

  const Schema& schema_;
};

/// Runs `work`, and tells `meet` of each two sizes that inference finds matched or broadcast with
/// each other, unless they are the same already.
void watch_meetings(absl::FunctionRef<void(Dim, Dim)> meet, absl::FunctionRef<void()> work);
void note_meeting(Dim a, Dim b);
bool is_watching_meetings();

/// The element of a tracked value that broadcasting puts at `position`.
Dim element_at(const Value& value, Position position);
/// Likewise, and fails if one is repeated.
std::vector<size_t> checked_axes(const Ints& axes, size_t rank);
/// The better known of two sizes that must be equal. Fails if they cannot be.
Dim same_size(Dim a, Dim b, std::string_view what);
/// Fails if `from` cannot be broadcast to `to`.
void check_broadcasts_to(const Shape& from, std::span<const Dim> to, std::string_view what);
/// A different unknown for each axis.
Shape unknown_shape(size_t rank);
/// Either of two numbers.
Dim either(Dim a, Dim b);
/// For a positive divisor.
inline Dim ceil_div(Dim a, Dim b) { return floor_div(a - 1, b) + 1; }

}  // namespace rw
