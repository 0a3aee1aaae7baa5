#include "engine/ops/schema.h"

namespace rw {

const AttributeSpec* Schema::find_attribute(std::string_view attribute) const {
  for (const AttributeSpec& spec : attributes) {
    if (spec.name == attribute) return &spec;
  }
  return nullptr;
}

const Formal* Schema::input_at(size_t slot) const {
  if (slot < inputs.size()) return &inputs[slot];
  const bool open = !inputs.empty() && inputs.back().arity == Formal::Arity::Variadic;
  return open ? &inputs.back() : nullptr;
}

int axis_rank(const Node& node, AxisOf axis_of) {
  const Value* of = axis_of == AxisOf::FirstInput    ? node.input(0)
                    : axis_of == AxisOf::FirstOutput ? node.output()
                                                     : nullptr;
  return of ? std::max(of->type.rank(), 0) : 0;
}

std::optional<Attribute> attribute_or_default(const Node& node, const AttributeSpec& spec) {
  if (const Attribute* given = node.attributes.find(spec.name)) return *given;
  return spec.derive_default ? spec.derive_default(node) : spec.default_value;
}

std::vector<std::string_view> additions_in_use(const Node& node, const Schema& schema) {
  std::vector<std::string_view> names;
  for (size_t slot = 0; slot < schema.inputs.size(); ++slot) {
    if (schema.inputs[slot].is_added && node.input(slot)) names.push_back(schema.inputs[slot].name);
  }
  for (const AttributeSpec& spec : schema.attributes) {
    if (spec.is_added && attribute_or_default(node, spec) != spec.default_value)
      names.push_back(spec.name);
  }
  return names;
}

}  // namespace rw
