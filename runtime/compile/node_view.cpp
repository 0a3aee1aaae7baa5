#include "runtime/compile/node_view.h"

#include <algorithm>

#include "engine/base/error.h"

namespace rw::runtime {

NodeView::NodeView(CompileContext& context, const Node& node)
    : context_(context),
      node_(node),
      constants_(node.inputs().size()),
      released_(node.inputs().size()) {
  for (const Value* input : node.inputs()) inputs_.push_back(facts_of(input));
  for (const Value* result : node.outputs()) outputs_.push_back(facts_of(result));
  absent_.is_read = false;
}

ValueFacts NodeView::facts_of(const Value* value) {
  if (!value) return {};
  ValueFacts facts{value->type.dtype, {}, value->is_constant, value->is_read()};
  for (const Dim dim : *value->type.shape) {
    const int64_t place = std::ranges::find(symbolic_dims_, dim) - symbolic_dims_.begin();
    if (!dim.is_constant() && place == std::ssize(symbolic_dims_)) symbolic_dims_.push_back(dim);
    facts.dims.push_back(dim.is_constant() ? dim.value() : -1 - place);
  }
  return facts;
}

size_t NodeView::slot_of(std::string_view name) const {
  const std::vector<Formal>& formals = context_.ops.find(node_.op)->inputs;
  const auto found = std::ranges::find(formals, name, &Formal::name);
  return found == formals.end() ? kNoOperand : found - formals.begin();
}

const ValueFacts& NodeView::input(size_t slot) const {
  return slot < inputs_.size() ? inputs_[slot] : absent_;
}

const ValueFacts& NodeView::output(size_t index) const {
  return index < outputs_.size() ? outputs_[index] : absent_;
}

std::optional<Attribute> NodeView::attribute(std::string_view name) const {
  if (const Attribute* given = node_.attributes.find(name)) return *given;
  if (const AttributeSpec* spec = context_.ops.find(node_.op)->find_attribute(name)) {
    return attribute_or_default(node_, *spec);
  }
  for (const Extension* extension : context_.ops.extensions_on(node_)) {
    for (const AttributeSpec& parameter : extension->parameters) {
      if (parameter.name == name) return parameter.default_value;
    }
  }
  return std::nullopt;
}

template <class T>
std::optional<T> NodeView::attribute_as(std::string_view name) const {
  const std::optional<Attribute> found = attribute(name);
  const T* value = found ? std::get_if<T>(&*found) : nullptr;
  return value ? std::optional(*value) : std::nullopt;
}

std::optional<int64_t> NodeView::integer(std::string_view name) const {
  return attribute_as<int64_t>(name);
}

std::optional<double> NodeView::number(std::string_view name) const {
  if (const std::optional<int64_t> whole = integer(name)) return static_cast<double>(*whole);
  return attribute_as<float>(name);
}

std::optional<std::string> NodeView::text(std::string_view name) const {
  return attribute_as<std::string>(name);
}

std::optional<std::vector<int64_t>> NodeView::integers(std::string_view name) const {
  return attribute_as<Ints>(name);
}

std::optional<std::vector<float>> NodeView::numbers(std::string_view name) const {
  return attribute_as<Floats>(name);
}

TensorView NodeView::constant(size_t slot) {
  if (!input(slot).is_constant) return {};
  Tensor& tensor = constants_[slot];
  if (!tensor) tensor = node_.input(slot)->tensor.resolved();
  return {tensor.dtype(), tensor.sizes(), tensor.mutable_bytes()};
}

void NodeView::release_constant(size_t slot) {
  if (input(slot).is_constant) released_[slot] = true;
}

std::shared_ptr<const void> NodeView::shared_form(
    size_t slot, std::string_view form, absl::FunctionRef<std::shared_ptr<const void>()> make) {
  if (!input(slot).is_constant) fail("input {} of {} is not a constant", slot, describe(node_));
  return context_.shared_form(node_.input(slot)->tensor, form, make);
}

}  // namespace rw::runtime
