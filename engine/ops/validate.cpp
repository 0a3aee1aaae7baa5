#include "engine/ops/validate.h"

#include <algorithm>
#include <array>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw {
namespace {

using Arity = Formal::Arity;

void check_inputs_present(const Schema& schema, const Node& node) {
  const size_t count = node.inputs().size();
  if (count > 0 && !schema.input_at(count - 1)) {
    fail("takes at most {}, not {}", counted(std::ssize(schema.inputs), "input"), count);
  }
  for (size_t slot = 0; slot < std::max(count, schema.inputs.size()); ++slot) {
    const Formal& formal = *schema.input_at(slot);
    // A variadic input has no gaps, and may be empty only after other inputs.
    const bool needed = formal.arity == Arity::Required ||
                        (formal.arity == Arity::Variadic && (slot == 0 || slot < count));
    if (needed && !node.input(slot)) fail("input {} ('{}') is missing", slot, formal.name);
  }
}

void check_result_count(const Schema& schema, const Node& node) {
  if (schema.is_fused()) return;  // Its body says how many it has.
  const size_t count = node.outputs().size();
  const size_t least =
      schema.outputs.size() - std::ranges::count(schema.outputs, Arity::Optional, &Formal::arity);
  if (count < least) fail("must have {}, not {}", counted(least, "result"), count);
  if (count > schema.outputs.size() && schema.outputs.back().arity != Arity::Variadic) {
    fail("has at most {}, not {}", counted(std::ssize(schema.outputs), "result"), count);
  }
}

void check_attribute_value(const AttributeSpec& spec, const Attribute& value) {
  if (spec.kind && kind_of(value) != *spec.kind) {
    fail("attribute '{}' must be {}, not {}", spec.name, describe(*spec.kind),
         describe(kind_of(value)));
  }
  if (const auto* code = std::get_if<int64_t>(&value);
      code && spec.is_dtype && (*code < 0 || *code >= kDTypeCount)) {
    fail("attribute '{}' is {}, which is no element type", spec.name, *code);
  }
  if (const auto* text = std::get_if<std::string>(&value);
      text && !spec.choices.empty() && std::ranges::count(spec.choices, *text) == 0) {
    fail("attribute '{}' must be one of {}, not '{}'", spec.name, join(spec.choices, ", "),
         printable(*text));
  }
}

bool extends(const Extension& extension, OpName op) {
  return std::ranges::count(extension.ops, op) > 0;
}

void check_extension_attribute(const OpSet& ops, const Schema& schema, const Node& node,
                               const std::string& name) {
  for (const auto& extension : ops.extensions()) {
    const bool parameter =
        std::ranges::count(extension->parameters, name, &AttributeSpec::name) > 0;
    if (extension->name != name && !parameter) continue;
    if (!extends(*extension, node.op)) fail("attribute '{}' is not defined for this op", name);
    if (node.attributes.find(extension->name)) return;
    fail("attribute '{}' needs '{}' beside it", name, extension->name);
  }
  std::vector<std::string> names;
  names.reserve(schema.attributes.size());
  for (const AttributeSpec& spec : schema.attributes) names.push_back(spec.name);
  for (const auto& extension : ops.extensions()) {
    if (!extends(*extension, node.op)) continue;
    names.push_back(extension->name);
    for (const AttributeSpec& spec : extension->parameters) names.push_back(spec.name);
  }
  fail("has no attribute '{}'{}", printable(name), suggestion(name, names));
}

void check_attributes(const OpSet& ops, const Schema& schema, const Node& node) {
  for (const auto& [name, value] : node.attributes) {
    const AttributeSpec* spec = schema.find_attribute(name);
    if (!spec) {
      check_extension_attribute(ops, schema, node, name);
    } else if (!schema.is_fused()) {
      check_attribute_value(*spec, value);
    }
  }
  for (const AttributeSpec& spec : schema.attributes) {
    if (spec.required && !node.attributes.find(spec.name)) {
      fail("attribute '{}' is missing", spec.name);
    }
  }
}

std::string dtype_choices(DTypeSet dtypes) {
  std::vector<std::string> names;
  for (int code = 1; code < kDTypeCount; ++code) {
    const auto dtype = static_cast<DType>(code);
    if (dtypes & dtype_bit(dtype)) names.emplace_back(dtype_name(dtype));
  }
  return (names.size() > 1 ? "one of " : "") + join(names, ", ");
}

void apply_dtypes(const Schema& schema, Node& node) {
  std::array<DType, 8> groups{};
  for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
    const DType dtype = node.input(slot) ? node.input(slot)->type.dtype : DType::Undefined;
    if (dtype == DType::Undefined) continue;
    const Formal& formal = *schema.input_at(slot);
    if (!(formal.dtypes & dtype_bit(dtype))) {
      fail("input '{}' must be {}, not {}", formal.name, dtype_choices(formal.dtypes),
           dtype_name(dtype));
    }
    if (formal.type_group == 0) continue;
    DType& shared = groups.at(formal.type_group);
    if (shared != DType::Undefined && shared != dtype) {
      fail("input {} ('{}') must be {} like the one before it, not {}", slot, formal.name,
           dtype_name(shared), dtype_name(dtype));
    }
    shared = dtype;
  }
  for (size_t index = 0; index < node.outputs().size(); ++index) {
    const Formal& formal = schema.outputs[std::min(index, schema.outputs.size() - 1)];
    node.output(index)->type.dtype = std::has_single_bit(formal.dtypes)
                                         ? static_cast<DType>(std::countr_zero(formal.dtypes))
                                         : groups.at(formal.type_group);
  }
}

}  // namespace

void check_form(const OpSet& ops, const Schema& schema, const Node& node) {
  check_inputs_present(schema, node);
  check_result_count(schema, node);
  check_attributes(ops, schema, node);
}

void apply_schema(const OpSet& ops, const Schema& schema, Node& node) {
  check_form(ops, schema, node);
  if (!schema.is_fused()) apply_dtypes(schema, node);
}

}  // namespace rw
