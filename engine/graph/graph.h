#pragma once

// The graph: nodes, values and their use lists.

#include <absl/container/inlined_vector.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/base/stable_list.h"
#include "engine/graph/attribute.h"
#include "engine/graph/dim_assumptions.h"
#include "engine/graph/op_name.h"
#include "engine/graph/type.h"

namespace rw {

class Node;

/// Operand `slot` of `node` reads the value. Captures are numbered after the inputs.
struct Use {
  Node* node;
  uint32_t slot;
};

/// Integer tensors up to this many elements have their contents inferred.
constexpr int64_t kMaxKnownElements = 64;

class Value {
 public:
  enum class Kind : uint8_t { Input, Constant, Result, Capture };

  /// May be empty or repeated; `name_values` settles names for saving.
  std::string name;
  /// Serialised ONNX fields that are only carried.
  std::string extra;
  /// A constant's contents, or an input's default.
  Tensor tensor;
  /// What the file says of the type. For a result that is only a hint, which is carried along.
  std::shared_ptr<const Type> declared;
  /// The contents of a small integer or bool tensor, row-major, where inference knows them.
  std::optional<std::vector<Dim>> elements;
  Type type;
  /// True for constants, and for captures and body inputs that stand for one.
  bool is_constant = false;

  Kind kind() const { return kind_; }
  /// Dense within the graph, for side tables.
  uint32_t id() const { return id_; }
  /// Null unless a Result.
  Node* producer() const { return producer_; }
  /// Which result of the producer, or which capture of the enclosing node.
  int index() const { return index_; }
  /// In no particular order. Graph outputs are not listed.
  std::span<const Use> uses() const { return uses_; }
  bool is_output() const { return output_count_ > 0; }
  bool is_read() const { return is_output() || !uses_.empty(); }

 private:
  friend class Graph;
  Kind kind_ = Kind::Result;
  uint32_t id_ = 0;
  int index_ = 0;
  int output_count_ = 0;
  Node* producer_ = nullptr;
  absl::InlinedVector<Use, 2> uses_;
};

/// What a file says of a node. It has no meaning, and passes to the nodes that replace that one.
struct NodeNotes {
  std::optional<std::string> doc;
  std::vector<std::pair<std::string, std::string>> metadata;
};

class Node {
 public:
  explicit Node(OpName op) : op(op) {}

  std::string name;
  /// May be null.
  std::shared_ptr<const NodeNotes> notes;
  /// Serialised ONNX fields that are only carried.
  std::string extra;
  Attributes attributes;
  OpName op;
  /// Orders nodes for listing and saving; at first, the order of creation.
  uint32_t position = 0;

  /// Dense within the graph, for side tables.
  uint32_t id() const { return id_; }
  bool is_removed() const { return removed_; }
  /// Null stands for an absent optional input, and is never last.
  std::span<Value* const> inputs() const { return {operands_.data(), input_count_}; }
  /// The outer values that this node's subgraphs read.
  std::span<Value* const> captures() const { return operands().subspan(input_count_); }
  /// Inputs, then captures.
  std::span<Value* const> operands() const { return operands_; }
  /// Never null: an optional result that nobody wants is a value that nobody reads.
  std::span<Value* const> outputs() const { return outputs_; }
  /// Null if absent.
  Value* input(size_t slot) const { return slot < input_count_ ? operands_[slot] : nullptr; }
  Value* output(size_t index = 0) const {
    return index < outputs_.size() ? outputs_[index] : nullptr;
  }
  std::vector<Graph*> subgraphs() const;

 private:
  friend class Graph;
  uint32_t input_count_ = 0;
  uint32_t id_ = 0;
  bool removed_ = false;
  absl::InlinedVector<Value*, 1> outputs_;
  absl::InlinedVector<Value*, 3> operands_;
  absl::InlinedVector<uint32_t, 4> use_places_;  ///< Per operand, its place in the value's uses.
};

/// An output's name is its value's.
struct GraphOutput {
  Value* value = nullptr;
  Type declared;
  std::string extra;
};

/// For showing: the inferred type, with the file's hint for what inference does not know.
Type output_type(const GraphOutput& output);

/// A dataflow graph. It owns its nodes and values, whose addresses stay valid while it lives.
/// A subgraph never points into its parent: it reads outer values through Capture values.
class Graph {
 public:
  std::string name;
  /// Serialised ONNX fields that are only carried.
  std::string extra;
  /// What rewrites relied on. Saved with the graph, and checked before it runs.
  DimAssumptions assumptions;

  Graph() = default;
  Graph(Graph&&) = default;
  Graph& operator=(Graph&&) = default;

  Value* add_input(std::string name, Type type);
  /// Sets the type, and the elements of a small integer tensor.
  Value* add_constant(Tensor tensor, std::string name = "");
  /// Stands for `captures()[index]` of the node that holds this graph.
  Value* add_capture(int index, std::string name = "");
  /// The results have no type until inferred.
  Node* add_node(OpName op, std::span<Value* const> inputs, Attributes attributes = {},
                 size_t output_count = 1);
  void add_output(Value* value, Type declared = {}, std::string extra = "");

  /// Replaces all inputs, and keeps the captures.
  void set_inputs(Node& node, std::span<Value* const> inputs);
  void set_captures(Node& node, std::span<Value* const> captures);
  void set_operand(Node& node, size_t slot, Value* value);
  void set_output(size_t index, Value* value);
  /// Makes every node that reads `from` read `to`. Graph outputs stay.
  void redirect_uses(Value& from, Value& to);
  /// Its results must have no readers left, or only readers that are about to be removed.
  void remove_node(Node& node);

  const std::vector<Value*>& inputs() const { return inputs_; }
  const std::vector<Value*>& captures() const { return captures_; }
  const std::vector<GraphOutput>& outputs() const { return outputs_; }
  /// In order of creation, whether read or not.
  std::vector<Value*> constants() const;
  /// Each node after the nodes that it reads, and otherwise by position. Throws on a cycle.
  std::vector<Node*> sorted_nodes() const;
  /// Without removed nodes and those in subgraphs.
  size_t node_count() const { return live_nodes_; }

  /// Above every id given so far.
  uint32_t node_id_limit() const { return static_cast<uint32_t>(nodes_.size()); }
  uint32_t value_id_limit() const { return static_cast<uint32_t>(values_.size()); }
  /// May be a removed one.
  Node& node_at(uint32_t id) const { return nodes_[id]; }
  Value& value_at(uint32_t id) const { return values_[id]; }
  /// Forgets the nodes, results and constants from these ids on. Nothing older may read them.
  void truncate(uint32_t node_limit, uint32_t value_limit);

  /// A deep copy, without removed nodes. Tensors are shared.
  Graph clone() const;

 private:
  Value& add_value(Value::Kind kind, std::string name);
  static void set_operands(Node& node, std::span<Value* const> inputs,
                           std::span<Value* const> captures);
  static void link(Node& node, size_t slot);
  static void unlink(Node& node, size_t slot);

  StableList<Node> nodes_;
  StableList<Value> values_;
  std::vector<Value*> inputs_, captures_;
  std::vector<GraphOutput> outputs_;
  size_t live_nodes_ = 0;
};

/// Whether the rank and every dim are known before running.
bool has_known_shape(const Value& value);
/// Copies the type, elements and constant contents of `from`.
void copy_facts(const Value& from, Value& to);
/// `attributes` with every subgraph cloned.
Attributes clone_attributes(const Attributes& attributes);
/// Lets a new node be traced to `origin`, which it helps to replace: it gets the same notes, and if
/// it has no name, one like "layer.3/Add~Transpose".
void inherit_identity(Node& node, const Node& origin);
/// For messages: "Add 'name'", by the node's name or else its first result's.
std::string describe(const Node& node);

}  // namespace rw
