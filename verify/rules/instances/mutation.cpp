#include "verify/rules/instances/mutation.h"

#include "engine/base/error.h"
#include "verify/rules/instances/operands.h"

namespace rw::verify {
namespace {

/// Axes, sizes and the like, as opposed to data.
bool is_steering(const Value& leaf) {
  return leaf.is_constant && leaf.type.dtype == DType::I64 && leaf.type.rank() <= 1 &&
         std::ranges::all_of(leaf.uses(), [](Use use) {
           const Value* data = use.node->input(0);
           return use.slot > 0 && data && data->type.dtype != DType::I64;
         });
}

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

  void retype_all() {
    const DType from = leaf_->type.dtype, to = shrinking_
                                                   ? sampler_.one_of({DType::F32, DType::I32})
                                                   : sampler_.any_dtype(kAnyDType);
    for (Value* leaf : leaves_) {
      if (leaf->type.dtype == from && !is_steering(*leaf)) leaf->type.dtype = to;
    }
    for (Node* node : nodes_) {
      if (node->attributes.get_or<int64_t>("to", 0) == static_cast<int64_t>(from) &&
          sampler_.chance(0.7))
        node->attributes.set("to", static_cast<int64_t>(to));
    }
  }

  void retype_one() { leaf_->type.dtype = sampler_.any_dtype(kAnyDType); }

  void resize_all() {
    if (leaf_->type.rank() < 1) return;
    const Dim from = sampler_.pick(*leaf_->type.shape);
    const int64_t size = draft_.size_of(from);
    resize(from, shrinking_
                     ? sampler_.one_of<int64_t>({1, 2, 3, size, (size + 1) / 2, size - size / 8})
                 : sampler_.chance(0.3) ? 1
                                        : sampler_.size());
  }

  /// One axis reaches a bound of the rule or of the graph.
  void lengthen() {
    if (leaf_->type.rank() < 1 || is_steering(*leaf_)) return;
    std::vector<int64_t> bounds;
    for (const Value* leaf : leaves_) {
      add_ends_of(leaf->type.dtype, bounds);
      for (int64_t i = 0; is_steering(*leaf) && i < leaf->tensor.count(); ++i)
        bounds.push_back(std::abs(leaf->tensor.integer(i) % INT32_MAX));
    }
    for (const Node* node : nodes_) add_ends_of(node->output()->type.dtype, bounds);
    const int64_t to = sampler_.long_size(bounds);
    lengthen_to(to, sampler_.between(1, leaf_->type.rank()), 4 * sampler_.longest);
  }

  void stretch(const Stretch& stretch) {
    leaf_ = leaves_[stretch.leaf];
    for (Value* leaf : leaves_) {
      if (!is_steering(*leaf)) continue;
      Ints numbers = leaf->tensor.integers();
      for (int64_t& number : numbers) number = std::min(number, stretch.bound);
      leaf->tensor = Tensor::from_integers(DType::I64, leaf->tensor.sizes(), numbers);
    }
    const int64_t to = stretch.bound + 1 + sampler_.one_of<int64_t>({0, stretch.bound / 2});
    lengthen_to(to, stretch.axis_from_end, to);
  }

  /// Other axes become 1 where they would make more than `most` elements with this one.
  void lengthen_to(int64_t to, int64_t from_end, int64_t most) {
    const Dim from = leaf_->type.shape->end()[-from_end];
    if (from.symbol_name()) return void(draft_.sizes[*from.symbol_name()] = to);
    const bool is_one_axis = sampler_.chance(0.6);
    if (!is_one_axis) resize(from, to);
    for (Value* leaf : leaves_) {
      if (is_steering(*leaf)) continue;
      Shape& shape = *leaf->type.shape;
      if (is_one_axis && from_end <= std::ssize(shape) && shape.end()[-from_end] == from)
        shape.end()[-from_end] = to;
      if (!leaf->is_constant && std::ranges::count(shape, Dim(to)) > 0) leaf->tensor = Tensor();
      for (Dim& dim : shape) {
        if (dim != to && draft_.size_of(dim) * to > most) dim = 1;
      }
      if (element_count(draft_.sizes_of(leaf->type)) > 4 * sampler_.longest) fail("too large");
    }
  }

  /// Windows with a stride, a dilation or padding need room to show a difference.
  void widen() {
    for (Value* leaf : leaves_) {
      if (leaf->is_constant || leaf->type.rank() < 3 || leaf->uses()[0].slot > 0) continue;
      for (Dim& dim : std::span(*leaf->type.shape).subspan(2))
        dim = dim + sampler_.between(1, leaf->type.rank() > 4 ? 2 : 4);
      leaf->tensor = Tensor();
    }
  }

  void symbolize() {
    if (leaf_->type.rank() < 1 || leaf_->is_constant) return;
    Dim& dim = (*leaf_->type.shape)[sampler_.below(leaf_->type.rank())];
    const std::string name = fmt::format("n{}", sampler_.below(4));
    draft_.sizes[name] = sampler_.chance(0.5) ? draft_.size_of(dim) : sampler_.size();
    if (sampler_.chance(0.3))
      dim = Dim::symbol(name);
    else
      replace_dim(dim, Dim::symbol(name));
  }

  void resize_symbol() {
    for (auto& [name, size] : draft_.sizes) {
      if (sampler_.chance(0.6))
        size =
            shrinking_ ? sampler_.one_of<int64_t>({1, 2, size - size / 8}) : sampler_.between(0, 5);
    }
  }

  void reshape_one() {
    if (is_steering(*leaf_)) return;
    Shape& shape = *leaf_->type.shape;
    const int64_t style = sampler_.below(shrinking_ ? 3 : 8);
    if (style < 3 && !shape.empty()) {
      Dim& dim = shape[sampler_.below(std::ssize(shape))];
      if (style == 0)
        shape.erase(shape.begin() + (&dim - shape.data()));
      else
        dim = style == 1 ? 1 : sampler_.size();
    } else if (style == 3) {
      shape.insert(shape.begin() + sampler_.between(0, std::ssize(shape)),
                   sampler_.chance(0.6) ? 1 : sampler_.size());
    } else if (style == 4) {
      sampler_.shuffle(shape);
    } else if (const Type& like = leaf_->uses()[0].node->output()->type;
               like.shape && !shrinking_) {
      const Sizes sizes = draft_.sizes_of(like);
      shape = sampler_.broadcastable(std::ranges::any_of(*like.shape, &Dim::is_opaque)
                                         ? Shape(sizes.begin(), sizes.end())
                                         : *like.shape);
    }
    if (!shrinking_ && sampler_.chance(leaf_->is_constant ? 0.4 : 1)) leaf_->tensor = Tensor();
  }

  /// All inputs of one rank gain or lose an axis together.
  void change_rank() {
    const int rank = leaf_->type.rank();
    const int64_t axis = sampler_.chance(0.6) ? 0 : sampler_.between(0, rank),
                  size = sampler_.size();
    const bool drop = shrinking_ || sampler_.chance(0.5);
    for (Value* leaf : leaves_) {
      if (leaf->type.rank() != rank || is_steering(*leaf) ||
          (leaf->is_constant && sampler_.chance(0.6)))
        continue;
      Shape& shape = *leaf->type.shape;
      if (!drop) shape.insert(shape.begin() + axis, size);
      if (drop && axis < rank) shape.erase(shape.begin() + axis);
    }
  }

  void redraw_values() {
    pick_constant();
    leaf_->tensor = Tensor();
  }

  void nudge_values() {
    pick_constant();
    if (leaf_->tensor.count() == 0) return;
    std::vector<double> numbers = leaf_->tensor.numbers();
    const bool real = is_float(leaf_->tensor.dtype());
    const int64_t one = sampler_.chance(0.5) ? -1 : sampler_.below(std::ssize(numbers)),
                  style = sampler_.below(5);
    const double special = sampler_.special(),
                 factor = sampler_.one_of({0.5, 0.99, 0.999, 1.0005, 1.003, 1.02, 2.0});
    const double step =
        sampler_.one_of({1, -1, node_->output()->type.rank(), -node_->output()->type.rank()});
    if (style == 4) sampler_.shuffle(numbers);
    for (int64_t i = 0; i < std::ssize(numbers) && style < 4; ++i) {
      double& number = numbers[i];
      if (one < 0 || one == i)
        number = style == 0   ? -number
                 : style == 1 ? special
                 : real       ? number * factor
                              : number + step;
    }
    set_numbers(*leaf_, numbers);
  }

  void round_values() {
    if (!leaf_->tensor || is_steering(*leaf_)) return;
    std::vector<double> numbers = leaf_->tensor.numbers();
    const double grid = sampler_.one_of({1, 1, 4, 100}), share = sampler_.one_of({0.3, 1.0});
    const bool counts = sampler_.chance(0.4);
    for (double& number : numbers) {
      if (sampler_.chance(share))
        number = counts ? static_cast<double>(sampler_.between(-2, 3))
                        : std::round(number * grid) / grid;
    }
    set_numbers(*leaf_, numbers);
  }

  void toggle_constant() {
    if (!leaf_->type.sizes() || (leaf_->is_constant && is_steering(*leaf_) && sampler_.chance(0.7)))
      return;
    leaf_->is_constant = !leaf_->is_constant;
  }

  void make_input() { leaf_->is_constant = is_steering(*leaf_); }

  void change_attribute() {
    const Schema& schema = *ops_.find(node_->op);
    if (schema.attributes.empty()) return resuggest_input();
    const AttributeSpec& spec = schema.attributes[sampler_.below(std::ssize(schema.attributes))];
    if (const auto value = suggest_attribute(site(), spec, draft_, sampler_))
      node_->attributes.set(spec.name, *value);
    if (sampler_.chance(0.2)) resuggest_input();
  }

  void change_attribute_in_turn(size_t turn) {
    for (Node* node : nodes_) {
      const std::vector<AttributeSpec>& specs = ops_.find(node->op)->attributes;
      if (turn >= kTurnsPerAttribute * specs.size()) {
        turn -= kTurnsPerAttribute * specs.size();
        continue;
      }
      node_ = node;
      const AttributeSpec& spec = specs[turn / kTurnsPerAttribute];
      const std::optional<Attribute> old = attribute_or_default(*node, spec);
      std::optional<Attribute> value = old;
      for (int tries = 0; tries < 8 && value == old; ++tries)
        value = suggest_attribute(site(), spec, draft_, sampler_);
      if (value) node->attributes.set(spec.name, *value);
      if (turn % kTurnsPerAttribute == 1 && ops_.find(node->op)->find_attribute("strides")) widen();
      if (turn % kTurnsPerAttribute == 2) resuggest_input();
      return;
    }
  }

  void drop_attribute() {
    if (node_->attributes.empty()) return;
    const auto entry = node_->attributes.begin() +
                       sampler_.below(node_->attributes.end() - node_->attributes.begin());
    node_->attributes.erase(std::string(entry->first));
  }

  void add_extension() {
    for (const auto& extension : ops_.extensions()) {
      if (std::ranges::count(extension->ops, node_->op) == 0) continue;
      node_->attributes.set(extension->name, suggest_word(extension->body.get(), sampler_));
      for (const AttributeSpec& parameter : extension->parameters) {
        if (sampler_.chance(0.4))
          node_->attributes.set(parameter.name, static_cast<float>(sampler_.between(-2, 4)) / 2);
      }
    }
  }

  /// Also gives the node an input that it lacked.
  void resuggest_input() {
    Site place = site();
    const int64_t count =
        std::max(std::ssize(place.schema.inputs),
                 std::ssize(place.inputs) + (place.schema.input_at(100) != nullptr));
    if (count == 0) return;
    const size_t slot = sampler_.below(count);
    place.inputs.resize(std::max(place.inputs.size(), slot + 1));
    const Value* old = std::exchange(place.inputs[slot], nullptr);
    if ((old && old->producer()) || !place.schema.input_at(slot)) return;
    place.result = {};
    TypeHint hint = suggest_input(place, slot, draft_, sampler_);
    hint.is_constant |= old ? old->is_constant : sampler_.chance(0.6);
    place.inputs[slot] = add_hinted_leaf(hint, old ? old->name : "", draft_, sampler_);
    draft_.graph.set_inputs(*node_, place.inputs);
  }

  void drop_input() {
    std::vector<Value*> inputs = site().inputs;
    if (inputs.size() < 2) return;
    const int64_t slot = sampler_.between(1, std::ssize(inputs) - 1);
    const Formal* formal = ops_.find(node_->op)->input_at(slot);
    if (formal && formal->arity == Formal::Arity::Variadic)
      inputs.erase(inputs.begin() + slot);
    else
      inputs[slot] = nullptr;
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
    draft_.graph.set_inputs(*node_, inputs);
  }

  void swap_inputs() {
    std::vector<Value*> inputs = site().inputs;
    if (inputs.size() < 2) return;
    const int64_t slot = sampler_.between(1, std::ssize(inputs) - 1);
    if (inputs[slot] && inputs[slot - 1]) std::swap(inputs[slot], inputs[slot - 1]);
    draft_.graph.set_inputs(*node_, inputs);
  }

  /// Two names become one value, or one value becomes two.
  void rewire() {
    if (node_->inputs().empty()) return;
    const size_t slot = sampler_.below(std::ssize(node_->inputs()));
    const Value* old = node_->input(slot);
    if (!old || !old->type.shape || std::ranges::any_of(*old->type.shape, &Dim::is_opaque)) return;
    const Node* earlier = sampler_.pick(nodes_);
    Value* other = sampler_.chance(0.3)          ? draft_.add_leaf(old->type, old->is_constant)
                   : earlier->id() < node_->id() ? sampler_.pick(earlier->outputs())
                                                 : leaf_;
    if (other->type.dtype == old->type.dtype) draft_.graph.set_operand(*node_, slot, other);
  }

  void swap_op() {
    if (!sampler_.words.ops.empty()) node_->op = sampler_.pick(sampler_.words.ops);
    if (!ops_.find(node_->op)) node_->op = "Identity";
  }

  void bypass_node() {
    if (node_->inputs().empty()) return;
    Value* input = sampler_.pick(node_->inputs());
    if (!input) return;
    draft_.graph.redirect_uses(*node_->output(), *input);
    std::ranges::replace(draft_.outputs, node_->output(), input);
  }

  void add_output() { draft_.outputs.push_back(sampler_.pick(node_->outputs())); }

  void add_reader() {
    Value* read = sampler_.chance(0.8) ? sampler_.pick(node_->outputs()) : leaf_;
    draft_.outputs.push_back(add_node("Concat", {read, read}, {{"axis", int64_t{0}}})->output());
  }

  /// The node gets a result that it lacked, as an output.
  void add_result() {
    const size_t count = node_->outputs().size();
    if (count >= ops_.find(node_->op)->outputs.size()) return add_output();
    Node& wider = *draft_.graph.add_node(node_->op, site().inputs, node_->attributes, count + 1);
    for (Value* result : node_->outputs()) {
      wider.output(result->index())->type = result->type;
      draft_.graph.redirect_uses(*result, *wider.output(result->index()));
      std::ranges::replace(draft_.outputs, result, wider.output(result->index()));
    }
    draft_.outputs.push_back(wider.output(count));
  }

  /// A second node like this one, with other constants.
  void add_sibling() {
    std::vector<Value*> inputs = site().inputs;
    for (Value*& input : inputs) {
      if (input && input->is_constant && !is_steering(*input))
        input = draft_.add_leaf(input->type, true);
    }
    draft_.outputs.push_back(add_node(node_->op, inputs, node_->attributes)->output());
  }

  void drop_output() {
    if (draft_.outputs.size() > 1)
      draft_.outputs.erase(draft_.outputs.begin() + sampler_.below(std::ssize(draft_.outputs)));
    else
      draft_.outputs = {node_->output()};
  }

 private:
  Site site() const {
    return {*ops_.find(node_->op),
            {node_->inputs().begin(), node_->inputs().end()},
            node_->attributes,
            node_->outputs().size(),
            node_->output()->type};
  }

  Node* add_node(OpName op, const std::vector<Value*>& inputs, Attributes attributes) {
    return draft_.graph.add_node(op, inputs, std::move(attributes));
  }

  void pick_constant() {
    for (int attempt = 0; attempt < 4 && !leaf_->is_constant; ++attempt)
      leaf_ = sampler_.pick(leaves_);
  }

  /// Also where axes and sizes spell it out.
  void resize(Dim from, int64_t to) {
    replace_dim(from, to);
    if (!from.is_constant() || sampler_.chance(0.3)) return;
    for (Value* leaf : leaves_) {
      if (!is_steering(*leaf) || type_of(leaf->tensor) != leaf->type) continue;
      Ints numbers = leaf->tensor.integers();
      std::ranges::replace(numbers, from.value(), to);
      leaf->tensor = Tensor::from_integers(DType::I64, leaf->tensor.sizes(), numbers);
    }
  }

  void replace_dim(Dim from, Dim to) {
    for (Value* leaf : leaves_) {
      if (!is_steering(*leaf) && (to.is_constant() || !leaf->is_constant))
        std::ranges::replace(*leaf->type.shape, from, to);
    }
  }

  /// The draft's end converts them to the leaf's type.
  static void set_numbers(Value& leaf, std::span<const double> numbers) {
    if (!leaf.is_constant &&
        !std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }))
      return;
    leaf.tensor = Tensor::from_numbers(DType::F64, leaf.tensor.sizes(), numbers);
  }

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

}  // namespace

void mutate(InstanceDraft& draft, const OpSet& ops, Sampler& sampler) {
  using M = Mutator;
  M(draft, ops, sampler, false).apply({&M::retype_all,       &M::retype_all,
                                       &M::retype_all,       &M::retype_one,
                                       &M::resize_all,       &M::resize_all,
                                       &M::resize_all,       &M::symbolize,
                                       &M::symbolize,        &M::resize_symbol,
                                       &M::reshape_one,      &M::reshape_one,
                                       &M::reshape_one,      &M::reshape_one,
                                       &M::reshape_one,      &M::change_rank,
                                       &M::change_rank,      &M::redraw_values,
                                       &M::redraw_values,    &M::nudge_values,
                                       &M::nudge_values,     &M::nudge_values,
                                       &M::toggle_constant,  &M::change_attribute,
                                       &M::change_attribute, &M::change_attribute,
                                       &M::change_attribute, &M::change_attribute,
                                       &M::drop_attribute,   &M::add_extension,
                                       &M::resuggest_input,  &M::resuggest_input,
                                       &M::resuggest_input,  &M::drop_input,
                                       &M::swap_inputs,      &M::rewire,
                                       &M::swap_op,          &M::bypass_node,
                                       &M::add_output,       &M::add_reader,
                                       &M::add_result,       &M::add_sibling,
                                       &M::lengthen,         &M::lengthen,
                                       &M::lengthen,         &M::widen});
}

size_t count_attribute_turns(const Graph& graph, const OpSet& ops) {
  size_t count = 0;
  for (const Node* node : graph.sorted_nodes()) count += ops.find(node->op)->attributes.size();
  return kTurnsPerAttribute * count;
}

void vary_attribute(InstanceDraft& draft, const OpSet& ops, Sampler& sampler, size_t turn) {
  Mutator(draft, ops, sampler, false).change_attribute_in_turn(turn);
}

std::vector<Stretch> stretches_of(const Instance& instance, const Sampler& sampler) {
  const InstanceDraft draft(instance);
  const std::vector<Value*> leaves = draft.leaves();
  std::vector<Stretch> stretches;
  for (const int64_t bound : sampler.words.bounds) {
    for (size_t leaf = 0; leaf < leaves.size() && bound <= sampler.longest; ++leaf) {
      for (int axis = 1; axis <= leaves[leaf]->type.rank() && !is_steering(*leaves[leaf]); ++axis)
        stretches.push_back({leaf, axis, bound});
    }
  }
  return stretches;
}

void stretch_axis(InstanceDraft& draft, const OpSet& ops, Sampler& sampler,
                  const Stretch& stretch) {
  Mutator(draft, ops, sampler, false).stretch(stretch);
}

void simplify(InstanceDraft& draft, const OpSet& ops, Sampler& sampler) {
  using M = Mutator;
  M(draft, ops, sampler, true)
      .apply({&M::retype_all, &M::resize_all, &M::resize_all, &M::resize_all, &M::resize_symbol,
              &M::reshape_one, &M::reshape_one, &M::change_rank, &M::round_values, &M::round_values,
              &M::round_values, &M::drop_attribute, &M::change_attribute, &M::resuggest_input,
              &M::drop_input, &M::bypass_node, &M::rewire, &M::drop_output, &M::make_input});
}

}  // namespace rw::verify
