#pragma once

// What is known of an op: its operands, attributes, traits and body.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <algorithm>
#include "engine/graph/graph.h"

namespace rw {

class Builder;
class Inference;

/// A set of element types, one bit each.
using DTypeSet = uint32_t;
constexpr DTypeSet kAnyDType = ~DTypeSet{0};
constexpr DTypeSet dtype_bit(DType dtype) { return DTypeSet{1} << static_cast<int>(dtype); }

/// Marks an attribute or input that holds axes, and says whose rank they count against.
enum class AxisOf : uint8_t { None, FirstInput, FirstOutput };

/// One input or output of an op.
struct Formal {
  enum class Arity : uint8_t { Required, Optional, Variadic };

  std::string name;
  Arity arity = Arity::Required;
  DTypeSet dtypes = kAnyDType;
  /// Formals with the same positive group have the same element type.
  int type_group = 0;
  AxisOf axis_of = AxisOf::None;
  /// For a cache: the axis along which the op only joins it to something else.
  std::optional<int> joined_axis;
  /// An earlier definition of the op lacked it.
  bool is_added = false;
};

struct AttributeSpec {
  std::string name;
  /// Empty for an attribute of a fused op that takes any kind.
  std::optional<AttributeKind> kind;
  bool required = false;
  std::optional<Attribute> default_value;
  /// For a default that follows from the inputs, such as Transpose's `perm` or Conv's `strides`.
  std::optional<Attribute> (*derive_default)(const Node&) = nullptr;
  AxisOf axis_of = AxisOf::None;
  /// An integer that names an element type, such as Cast's `to`.
  bool is_dtype = false;
  /// The values of a string attribute that takes only a few.
  std::vector<std::string> choices;
  /// An earlier definition of the op lacked it.
  bool is_added = false;
};

/// The meaning of an op or an extension attribute, written in `.rw`.
class Body {
 public:
  virtual ~Body() = default;
  /// Builds the nodes that compute the results. An extension's one input is the base op's result.
  virtual std::vector<Value*> expand(Builder& builder, std::span<Value* const> inputs,
                                     const Attributes& attributes) const = 0;

  /// `.rw` text that defines it, and all that it uses, with no import.
  std::string source;
  /// A hash of its canonical text, with that of its functions but not of the ops that it calls.
  std::string version;
  /// The earlier versions that yield to it.
  std::vector<std::string> replaces;
  /// The same hash with those ops: equal fingerprints compute the same.
  uint64_t fingerprint = 0;
  /// Where it was defined, for messages.
  std::string origin;
  /// It may call a random or unknown op.
  bool random = false;
  /// It gives only its results' types.
  bool is_opaque = false;
  /// A shipped body of another tool's op, which yields to any that the user writes.
  bool is_default = false;

  bool supersedes(const Body& other) const {
    return std::ranges::count(replaces, other.version) > 0;
  }
};

/// Facts about standard ops; engine/ops/standard/traits.cpp assigns them. What holds of a fused op
/// follows from its body.
enum class Trait : uint8_t {
  /// The result is the first input's memory under another shape.
  View,
  /// It only reorders or cuts, and cannot fail once it has been inferred.
  Rearranges,
  /// The results are elements of the first input, or of all those of a variadic op.
  Moves,
  /// It moves or chooses elements, or makes whole numbers of them, and so never rounds.
  Exact,
  /// It reads no element.
  ReadsShape,
  /// It orders or compares elements, as with a threshold.
  Compares,
  /// It sums products along an axis.
  Product,
  Quantizes,
  /// An operand's values give the result's size, which may be anything.
  SizedByValues,
  /// The result's size depends on the data, and is bounded by the input's.
  Filters,
  /// The inputs after the first are sizes, axes or bounds.
  TakesSizes,
  /// It takes or gives a sequence or an optional, and has no subgraph.
  OnSequences,
  /// Each element of the one result follows from the inputs' at that place, once they are
  /// broadcast.
  Elementwise,
};

struct Schema {
  OpName name;
  std::vector<Formal> inputs, outputs;
  std::vector<AttributeSpec> attributes;
  /// The first ONNX opset with this op; 0 for a fused op.
  int since_opset = 0;
  /// The inputs may come in any order.
  bool commutative = false;
  /// Two calls may differ, so it is never folded or merged.
  bool random = false;
  /// Another tool's op. It is exported as it is, and a node that its body does not cover is
  /// unknown.
  bool is_foreign = false;
  /// One bit for each `Trait`.
  uint32_t traits = 0;
  /// Sets the results' types. Null for a fused op, and for an op whose shapes we do not know.
  void (*infer)(Inference&) = nullptr;
  /// Every fused op has one, and so do standard ops that older opsets lack.
  std::shared_ptr<const Body> body;

  bool is_fused() const { return since_opset == 0; }
  const AttributeSpec* find_attribute(std::string_view attribute) const;
  /// The formal for an input slot; a variadic one covers all later slots. Null past the end.
  const Formal* input_at(size_t slot) const;
};

/// An attribute that a `.rw` file adds to ops that do not declare it. Its parameters are further
/// attributes of the node, named "<name>.<parameter>".
struct Extension {
  std::string name;
  std::vector<OpName> ops;
  std::vector<AttributeSpec> parameters;  ///< Under their full names.
  std::shared_ptr<const Body> body;
};

/// The rank that an axis of this node counts against; 0 for no axis or an unknown rank.
int axis_rank(const Node& node, AxisOf axis_of);

/// The attribute's value on `node`, else its default, else empty.
std::optional<Attribute> attribute_or_default(const Node& node, const AttributeSpec& spec);

/// The names of the added inputs that `node` has, and of the added attributes that it changes.
std::vector<std::string_view> additions_in_use(const Node& node, const Schema& schema);

}  // namespace rw
