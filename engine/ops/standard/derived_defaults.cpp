// Attribute defaults that follow from a node's inputs.

#include <cmath>
#include <stdexcept>

#include "engine/ops/standard/signature.h"

namespace rw {
namespace {

using Derived = std::optional<Attribute>;

int rank_of_input(const Node& node, size_t slot) {
  return node.input(slot) ? node.input(slot)->type.rank() : -1;
}

std::optional<int64_t> constant_size(const Node& node, size_t slot, int axis) {
  if (axis >= rank_of_input(node, slot)) return std::nullopt;
  const Dim dim = (*node.input(slot)->type.shape)[axis];
  return dim.is_constant() ? std::optional(dim.value()) : std::nullopt;
}

size_t weights_slot(const Node& node) { return node.op == "QLinearConv" ? 3 : 1; }

Derived per_spatial_axis(const Node& node, size_t copies, int64_t value) {
  if (const Ints* kernel = node.attributes.get_if<Ints>("kernel_shape")) {
    return Ints(kernel->size() * copies, value);
  }
  const int rank = std::max(rank_of_input(node, 0), rank_of_input(node, weights_slot(node)));
  return rank > 2 ? Derived(Ints((rank - 2) * copies, value)) : std::nullopt;
}

Derived derive_no_pads(const Node& node) {
  const std::string* automatic = node.attributes.get_if<std::string>("auto_pad");
  if ((automatic && *automatic != "NOTSET") || node.attributes.find("output_shape")) return {};
  return per_spatial_axis(node, 2, 0);
}

Derived derive_kernel(const Node& node) {
  Ints kernel;
  for (int axis = 2; axis < rank_of_input(node, weights_slot(node)); ++axis) {
    const std::optional<int64_t> size = constant_size(node, weights_slot(node), axis);
    if (!size) return {};
    kernel.push_back(*size);
  }
  return kernel.empty() ? Derived() : kernel;
}

Derived derive_reversed(const Node& node) {
  if (rank_of_input(node, 0) < 0) return {};
  Ints perm;
  for (int axis = rank_of_input(node, 0); axis-- > 0;) perm.push_back(axis);
  return perm;
}

Derived derive_result_count(const Node& node) {
  return node.input(1) ? Derived() : static_cast<int64_t>(node.outputs().size());
}

Derived heads_of_input(const Node& node, size_t slot) {
  const std::optional<int64_t> heads = constant_size(node, slot, 1);
  return heads && rank_of_input(node, slot) == 4 ? Derived(*heads) : std::nullopt;
}

Derived derive_attention_scale(const Node& node) {
  const int rank = rank_of_input(node, 0);
  if (rank != 3 && rank != 4) return {};
  const std::optional<int64_t> width = constant_size(node, 0, rank - 1);
  const int64_t heads = rank == 4 ? 1 : node.attributes.get_or<int64_t>("q_num_heads", 0);
  if (!width || heads < 1 || *width < heads) return {};
  const int64_t head_size = *width / heads;
  return static_cast<float>(1 / std::sqrt(head_size));
}

}  // namespace

DeriveDefault derived_default(std::string_view name) {
  if (name == "ones") return [](const Node& node) { return per_spatial_axis(node, 1, 1); };
  if (name == "zeros") return [](const Node& node) { return per_spatial_axis(node, 1, 0); };
  if (name == "no_pads") return derive_no_pads;
  if (name == "kernel") return derive_kernel;
  if (name == "reversed") return derive_reversed;
  if (name == "result_count") return derive_result_count;
  if (name == "query_heads") return [](const Node& node) { return heads_of_input(node, 0); };
  if (name == "key_heads") return [](const Node& node) { return heads_of_input(node, 1); };
  if (name == "attention_scale") return derive_attention_scale;
  throw std::logic_error("no derived default is called " + std::string(name));
}

}  // namespace rw
