#include "engine/lang/eval/op_call.h"

#include <algorithm>
#include <bit>

#include "engine/base/error.h"
#include "engine/base/refusable.h"
#include "engine/lang/eval/conversion.h"

namespace rw::lang {
namespace {

const Schema& schema_to_build(const OpSet& ops, OpName op) {
  const Schema* schema = ops.find(op);
  if (!schema) fail("'{}' has no definition, so it cannot be built", op.str());
  return *schema;
}

bool is_literal(const Datum& input) { return !input.is_none() && !input.value(); }

}  // namespace

const AttributeSpec* find_attribute_spec(const OpSet& ops, const Schema* schema,
                                         std::string_view name) {
  if (name.find('.') == std::string_view::npos)
    return schema ? schema->find_attribute(name) : nullptr;
  for (const auto& extension : ops.extensions()) {
    const auto found = std::ranges::find(extension->parameters, name, &AttributeSpec::name);
    if (found != extension->parameters.end()) return &*found;
  }
  return nullptr;
}

Datum read_attribute(const OpSet& ops, const Node& node, std::string_view name) {
  const AttributeSpec* spec = find_attribute_spec(ops, ops.find(node.op), name);
  const int rank = spec ? axis_rank(node, spec->axis_of) : 0;
  if (const Attribute* given = node.attributes.find(name))
    return from_attribute(*given, spec, rank);
  const std::optional<Attribute> fallback = spec ? attribute_or_default(node, *spec) : std::nullopt;
  return fallback ? from_attribute(*fallback, spec, rank) : Datum::None{};
}

int find_input_slot(const Schema& schema, std::string_view name) {
  const auto found = std::ranges::find(schema.inputs, name, &Formal::name);
  const bool named = found != schema.inputs.end() && found->arity != Formal::Arity::Variadic;
  return named && !schema.find_attribute(name) ? static_cast<int>(found - schema.inputs.begin())
                                               : -1;
}

OpCall::OpCall(Builder& builder, OpName op)
    : builder_(builder), schema_(schema_to_build(builder.ops(), op)) {
  inputs_.reserve(schema_.inputs.size());
}

OpCall::OpCall(Builder& builder, const Node& like) : OpCall(builder, like.op) {
  inputs_.assign(like.inputs().begin(), like.inputs().end());
  attributes_ = like.attributes;
  inherited_results_ = like.outputs().size();
}

void OpCall::spread(const Datum& datum) {
  if (const Attributes* attributes = datum.attributes()) {
    for (const auto& [name, value] : *attributes) attributes_.set(name, value);
  } else {
    inputs_.insert(inputs_.end(), datum.to_list().begin(), datum.to_list().end());
  }
}

void OpCall::set(const std::string& name, const Datum& datum) {
  if (const int slot = find_input_slot(schema_, name); slot >= 0) {
    inputs_.resize(std::max<size_t>(inputs_.size(), slot + 1));
    inputs_[slot] = datum;
    return;
  }
  attributes_.erase(name);
  if (datum.is_none()) {
    if (const Extension* extension = builder_.ops().find_extension(name)) {
      for (const AttributeSpec& parameter : extension->parameters)
        attributes_.erase(parameter.name);
    }
    return;
  }
  const AttributeSpec* spec = find_attribute_spec(builder_.ops(), &schema_, name);
  try {
    Attribute value = to_attribute(datum, spec);
    if (!spec || spec->default_value != value) attributes_.set(name, std::move(value));
  } catch (const Error& error) {
    fail("attribute '{}': {}", name, error.what());
  }
}

DType OpCall::needed_dtype(size_t slot) const {
  const Formal* formal = schema_.input_at(slot);
  if (!formal) return DType::Undefined;
  DType natural = natural_dtype(inputs_[slot]);
  for (size_t other = 0; other < inputs_.size() && formal->type_group > 0; ++other) {
    const Formal* peer = schema_.input_at(other);
    if (!peer || peer->type_group != formal->type_group) continue;
    if (const Value* value = inputs_[other].value()) return value->type.dtype;
    if (is_literal(inputs_[other]) && natural_dtype(inputs_[other]) == DType::F32)
      natural = DType::F32;
  }
  if (schema_.is_fused()) return DType::Undefined;
  // Exporters and runtimes expect an exponent of the base's own type.
  const Value* base = schema_.name == "Pow" ? inputs_[0].value() : nullptr;
  if (base && is_float(base->type.dtype)) return base->type.dtype;
  for (const DType dtype : {natural, DType::F32, DType::I64}) {
    if (formal->dtypes & dtype_bit(dtype)) return dtype;
  }
  return static_cast<DType>(std::countr_zero(formal->dtypes));
}

size_t OpCall::own_result_count() const {
  if (schema_.name == "Split") {
    const Datum sizes = inputs_.size() > 1 ? inputs_[1] : Datum();
    if (sizes.list()) return sizes.list()->size();
    if (sizes.value() && sizes.value()->type.sizes())
      return element_count(*sizes.value()->type.sizes());
    if (const auto* count = attributes_.get_if<int64_t>("num_outputs"))
      return std::clamp<int64_t>(*count, 1, 1 << 16);
  }
  return std::max<size_t>({1, inherited_results_,
                           static_cast<size_t>(std::ranges::count(
                               schema_.outputs, Formal::Arity::Required, &Formal::arity))});
}

std::vector<Value*> OpCall::build_with(size_t result_count, unsigned natural_literals) {
  const auto first = std::ranges::find_if(inputs_, &Datum::value);
  absl::InlinedVector<Value*, 8> values;
  for (size_t slot = 0; slot < inputs_.size(); ++slot) {
    const Datum& input = inputs_[slot];
    if (!is_literal(input)) {
      values.push_back(input.value());
      continue;
    }
    DType dtype = needed_dtype(slot);
    if (dtype == DType::Undefined && first != inputs_.end() && natural_literals % 2 == 0)
      dtype = first->value()->type.dtype;
    natural_literals = std::rotr(natural_literals, 1);
    values.push_back(
        build_literal(builder_, input, dtype == DType::Undefined ? natural_dtype(input) : dtype));
  }
  return builder_.call(schema_.name, values, attributes_, result_count);
}

/// A fused op declares no types. Each number takes that of the first tensor, unless the body then
/// fails and does not with the number's own.
std::vector<Value*> OpCall::build_fused(size_t result_count) {
  constexpr int64_t kMostLiteralsTried = 4;
  const int64_t literals = std::ranges::count_if(inputs_, is_literal);
  const unsigned choices = 1U << std::min(literals, kMostLiteralsTried);
  for (unsigned natural_literals = 0; natural_literals + 1 < choices; ++natural_literals) {
    if (auto built = refusing_bad_input([&] { return build_with(result_count, natural_literals); }))
      return std::move(*built);
  }
  return build_with(result_count, ~0U);
}

std::vector<Value*> OpCall::build(size_t result_count) {
  for (const auto& [name, value] : attributes_) {
    if (kind_of(value) == AttributeKind::Graph)
      fail("a rule cannot build an op that holds a graph");
  }
  const size_t count = std::max(result_count, own_result_count());
  const bool unsized = inputs_.size() < 2 || inputs_[1].is_none();
  if (schema_.name == "Split" && unsized && !attributes_.find("num_outputs")) {
    attributes_.set("num_outputs", static_cast<int64_t>(count));
  }
  std::vector<Value*> results = schema_.is_fused() ? build_fused(count) : build_with(count, 0);
  if (result_count > 0) results.resize(result_count);
  return results;
}

}  // namespace rw::lang
