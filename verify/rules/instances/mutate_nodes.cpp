#include "verify/rules/instances/mutator.h"

namespace rw::verify {

void Mutator::change_attribute() {
  const Schema& schema = *ops_.find(node_->op);
  if (schema.attributes.empty()) return resuggest_input();
  const AttributeSpec& spec = schema.attributes[sampler_.below(std::ssize(schema.attributes))];
  if (const auto value = suggest_attribute(site(), spec, draft_, sampler_))
    node_->attributes.set(spec.name, *value);
  if (sampler_.chance(0.2)) resuggest_input();
}

void Mutator::change_attribute_in_turn(size_t turn) {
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

void Mutator::drop_attribute() {
  if (node_->attributes.empty()) return;
  const auto entry = node_->attributes.begin() +
                     sampler_.below(node_->attributes.end() - node_->attributes.begin());
  node_->attributes.erase(std::string(entry->first));
}

void Mutator::add_extension() {
  for (const auto& extension : ops_.extensions()) {
    if (std::ranges::count(extension->ops, node_->op) == 0) continue;
    node_->attributes.set(extension->name, suggest_word(extension->body.get(), sampler_));
    for (const AttributeSpec& parameter : extension->parameters) {
      if (sampler_.chance(0.4))
        node_->attributes.set(parameter.name, static_cast<float>(sampler_.between(-2, 4)) / 2);
    }
  }
}

void Mutator::resuggest_input() {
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

void Mutator::drop_input() {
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

void Mutator::swap_inputs() {
  std::vector<Value*> inputs = site().inputs;
  if (inputs.size() < 2) return;
  const int64_t slot = sampler_.between(1, std::ssize(inputs) - 1);
  if (inputs[slot] && inputs[slot - 1]) std::swap(inputs[slot], inputs[slot - 1]);
  draft_.graph.set_inputs(*node_, inputs);
}

void Mutator::rewire() {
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

void Mutator::swap_op() {
  if (!sampler_.words.ops.empty()) node_->op = sampler_.pick(sampler_.words.ops);
  if (!ops_.find(node_->op)) node_->op = "Identity";
}

void Mutator::bypass_node() {
  if (node_->inputs().empty()) return;
  Value* input = sampler_.pick(node_->inputs());
  if (!input) return;
  draft_.graph.redirect_uses(*node_->output(), *input);
  std::ranges::replace(draft_.outputs, node_->output(), input);
}

void Mutator::add_output() { draft_.outputs.push_back(sampler_.pick(node_->outputs())); }

void Mutator::add_reader() {
  Value* read = sampler_.chance(0.8) ? sampler_.pick(node_->outputs()) : leaf_;
  draft_.outputs.push_back(add_node("Concat", {read, read}, {{"axis", int64_t{0}}})->output());
}

void Mutator::add_result() {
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

void Mutator::add_sibling() {
  std::vector<Value*> inputs = site().inputs;
  for (Value*& input : inputs) {
    if (input && input->is_constant && !is_steering(*input))
      input = draft_.add_leaf(input->type, true);
  }
  draft_.outputs.push_back(add_node(node_->op, inputs, node_->attributes)->output());
}

void Mutator::drop_output() {
  if (draft_.outputs.size() > 1)
    draft_.outputs.erase(draft_.outputs.begin() + sampler_.below(std::ssize(draft_.outputs)));
  else
    draft_.outputs = {node_->output()};
}

Site Mutator::site() const {
  return {*ops_.find(node_->op),
          {node_->inputs().begin(), node_->inputs().end()},
          node_->attributes,
          node_->outputs().size(),
          node_->output()->type};
}

Node* Mutator::add_node(OpName op, const std::vector<Value*>& inputs, Attributes attributes) {
  return draft_.graph.add_node(op, inputs, std::move(attributes));
}

}  // namespace rw::verify
