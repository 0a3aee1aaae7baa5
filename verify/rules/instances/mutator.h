#pragma once

// The single changes that mutation.cpp chooses from.

#include "verify/rules/instances/mutation.h"
#include "verify/rules/instances/operands.h"

namespace rw::verify {

/// Axes, sizes and the like, as opposed to data.
bool is_steering(const Value& leaf);

constexpr size_t kTurnsPerAttribute = 3;

class Mutator {
 public:
  Mutator(InstanceDraft& draft, const OpSet& ops, Sampler& sampler, bool shrinking)
      : draft_(draft),
        ops_(ops),
        sampler_(sampler),
        shrinking_(shrinking),
        leaves_(draft.leaves()),
        nodes_(draft.graph.sorted_nodes()) {}

  void apply(std::initializer_list<void (Mutator::*)()> changes) {
    if (leaves_.empty()) return;
    leaf_ = sampler_.pick(leaves_);
    node_ = sampler_.pick(nodes_);
    (this->*sampler_.pick(changes))();
  }

  // Types, shapes and values of inputs and constants, in mutate_leaves.cpp.
  void retype_all();
  void retype_one();
  void resize_all();
  /// One axis reaches a bound of the rule or of the graph.
  void lengthen();
  void stretch(const Stretch& stretch);
  /// Other axes become 1 where they would make more than `most` elements with this one.
  void lengthen_to(int64_t to, int64_t from_end, int64_t most);
  /// Windows with a stride, a dilation or padding need room to show a difference.
  void widen();
  void symbolize();
  void resize_symbol();
  void reshape_one();
  /// All inputs of one rank gain or lose an axis together.
  void change_rank();
  void redraw_values();
  void nudge_values();
  void round_values();
  void toggle_constant();
  void make_input();

  // Attributes, operands and readers, in mutate_nodes.cpp.
  void change_attribute();
  void change_attribute_in_turn(size_t turn);
  void drop_attribute();
  void add_extension();
  /// Also gives the node an input that it lacked.
  void resuggest_input();
  void drop_input();
  void swap_inputs();
  /// Two names become one value, or one value becomes two.
  void rewire();
  void swap_op();
  void bypass_node();
  void add_output();
  void add_reader();
  /// The node gets a result that it lacked, as an output.
  void add_result();
  /// A second node like this one, with other constants.
  void add_sibling();
  void drop_output();

 private:
  Site site() const;
  Node* add_node(OpName op, const std::vector<Value*>& inputs, Attributes attributes);
  void pick_constant();
  /// Also where axes and sizes spell it out.
  void resize(Dim from, int64_t to);
  void replace_dim(Dim from, Dim to);
  /// The draft's end converts them to the leaf's type.
  static void set_numbers(Value& leaf, std::span<const double> numbers);

  InstanceDraft& draft_;
  const OpSet& ops_;
  Sampler& sampler_;
  bool shrinking_;
  std::vector<Value*> leaves_;
  std::vector<Node*> nodes_;
  /// Where this change takes place.
  Value* leaf_ = nullptr;
  Node* node_ = nullptr;
};

}  // namespace rw::verify
