#include "engine/rewrite/match/equivalence.h"

#include <algorithm>

#include "engine/lang/eval/conversion.h"
#include "engine/ops/fold.h"

namespace rw::rewrite {
namespace {

/// Keeps the search linear when a value has a great many readers.
constexpr size_t kMostCandidates = 4096;

bool same_attribute(const Node& node, const AttributeSpec& spec, const Attribute& a,
                    const Attribute& b) {
  if (a == b) return true;
  const int rank = axis_rank(node, spec.axis_of);
  // A fused op's `k = 2` may be given 2.0.
  return (rank > 0 || (!spec.kind && kind_of(a) != kind_of(b))) &&
         compare_equal(lang::from_attribute(a, &spec, rank),
                       lang::from_attribute(b, &spec, rank)) == true;
}

/// Whether each attribute of `a` has the same value on `b`, where it may be a default.
bool attributes_within(const Schema& schema, const Node& a, const Node& b) {
  return std::ranges::all_of(a.attributes, [&](const Attributes::Entry& entry) {
    const AttributeSpec* spec = schema.find_attribute(entry.first);
    const Attribute* other = b.attributes.find(entry.first);
    if (!spec) return other && *other == entry.second;
    return other ? same_attribute(a, *spec, entry.second, *other)
                 : is_default(a, *spec, entry.second);
  });
}

}  // namespace

bool is_default(const Node& node, const AttributeSpec& spec, const Attribute& value) {
  if (!spec.derive_default)
    return spec.default_value && same_attribute(node, spec, value, *spec.default_value);
  const std::optional<Attribute> derived = spec.derive_default(node);
  return derived && same_attribute(node, spec, value, *derived);
}

Node* find_duplicate(const OpSet& ops, const Node& node, std::span<Value* const> inputs,
                     absl::FunctionRef<bool(const Node&)> accept) {
  const Value* rarest = nullptr;
  for (const Value* input : inputs) {
    if (input && (!rarest || input->uses().size() < rarest->uses().size())) rarest = input;
  }
  const Schema* schema = ops.find(node.op);
  if (!rarest || !schema) return nullptr;
  Node* duplicate = nullptr;
  for (const Use use :
       std::span(rarest->uses()).first(std::min(rarest->uses().size(), kMostCandidates))) {
    const Node& other = *use.node;
    if (&other == &node || other.op != node.op || other.outputs().size() != node.outputs().size())
      continue;
    const bool swapped = schema->commutative && inputs.size() == 2 && other.inputs().size() == 2 &&
                         other.input(0) == inputs[1] && other.input(1) == inputs[0];
    if ((swapped || std::ranges::equal(other.inputs(), inputs)) &&
        (!duplicate || other.id() < duplicate->id()) && attributes_within(*schema, node, other) &&
        attributes_within(*schema, other, node) && accept(other)) {
      duplicate = use.node;
    }
  }
  return duplicate && node.subgraphs().empty() && is_deterministic(ops, node) ? duplicate : nullptr;
}

}  // namespace rw::rewrite
