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

std::optional<Attribute> attribute_or_default(const Node& node, const AttributeSpec& spec) {
  if (const Attribute* given = node.attributes.find(spec.name)) return *given;
  return spec.derive_default ? spec.derive_default(node) : spec.default_value;
}

}  // namespace rw
