#include "verify/rules/instances/validity.h"

#include <set>

#include "engine/base/refusable.h"
#include "engine/ops/infer.h"

namespace rw::verify {
namespace {

/// A zero point has the shape of the scale before it.
bool has_fitting_scale(const Node& node, size_t scale_slot) {
  const Value *scale = node.input(scale_slot), *zero = node.input(scale_slot + 1);
  const bool is_blocked = node.attributes.get_or<int64_t>("block_size", 0) > 0;
  if (!scale || node.op == "QLinearMatMul" || is_blocked)
    return !zero || zero->type.rank() == scale->type.rank();
  return scale->type.rank() <= 1 && (!zero || zero->type.shape == scale->type.shape);
}

bool has_sound_window(const Node& node) {
  const Ints pads = node.attributes.get_or("pads", Ints()),
             kernel = node.attributes.get_or("kernel_shape", Ints());
  const bool is_automatic = node.attributes.get_or<std::string>("auto_pad", "NOTSET") != "NOTSET";
  for (size_t i = 0; i < pads.size(); ++i) {
    const bool is_pool = node.op.str().ends_with("Pool") && !kernel.empty();
    if ((is_automatic && pads[i] != 0) || (is_pool && pads[i] >= kernel[i % kernel.size()]))
      return false;
  }
  return true;
}

/// Which of two writes to one place stays is not defined.
bool writes_each_place_once(const Node& node, const Tensor& indices) {
  if (node.attributes.get_or<std::string>("reduction", "none") != "none" || indices.count() == 0)
    return true;
  const Sizes data = node.input(0)->type.sizes().value_or(Sizes());
  if (data.empty()) return true;
  const bool by_rows = node.op == "ScatterND";
  const int64_t width = by_rows ? indices.sizes().back() : 1;
  const size_t axis =
      by_rows ? 0 : checked_axis(node.attributes.get_or<int64_t>("axis", 0), data.size());
  const int64_t inner = by_rows ? 1 : element_count(std::span(indices.sizes()).subspan(axis + 1));
  std::set<Ints> places;
  for (int64_t i = 0; i < indices.count(); i += width) {
    Ints place = by_rows ? Ints() : Ints{i % inner, i / inner / indices.sizes()[axis]};
    for (int64_t j = 0; j < width; ++j)
      place.push_back(indices.integer(i + j) + (indices.integer(i + j) < 0 ? data[axis + j] : 0));
    if (!places.insert(place).second) return false;
  }
  return true;
}

bool is_conforming(const Node& node, const Instance& instance) {
  const OpName op = node.op;
  const auto rank = [&](size_t slot) {
    return node.input(slot) ? node.input(slot)->type.rank() : 0;
  };
  if (op.is_any({"QuantizeLinear", "DequantizeLinear"})) return has_fitting_scale(node, 1);
  if (op.is_any({"QLinearMatMul", "QLinearConv"}))
    return has_fitting_scale(node, 1) && has_fitting_scale(node, 4) && has_fitting_scale(node, 6) &&
           has_sound_window(node);
  if (op.is_any({"Clip", "Range", "Dropout"})) return rank(1) <= 1 && rank(2) <= 1;
  if (op == "Pad") return rank(2) <= 1;
  if (op.is_any({"InstanceNormalization", "GlobalAveragePool", "GlobalMaxPool"}))
    return rank(0) >= 3;
  if (op == "Mod")
    return !is_float(node.output()->type.dtype) || node.attributes.get_or<int64_t>("fmod", 0) == 1;
  if (op == "Attention")
    return node.attributes.get_or<float>("softcap", 0) >= 0 &&
           node.attributes.get_or<float>("scale", 0) >= 0;
  if (op == "RotaryEmbedding" && rank(0) == 4 &&
      node.attributes.get_or<int64_t>("rotary_embedding_dim", 0) == 0)
    return floor_mod(node.input(0)->type.shape->back(), 2) != 1;
  if (op.is_any({"ScatterND", "ScatterElements"}) && !node.input(1)->producer()) {
    const auto given = std::ranges::find(instance.inputs, node.input(1)->name, &NamedTensor::name);
    return writes_each_place_once(
        node, given == instance.inputs.end() ? node.input(1)->tensor : given->tensor);
  }
  return !standard_ops().find(op) || has_sound_window(node);
}

}  // namespace

bool is_standard_conforming(const Instance& instance) {
  return std::ranges::all_of(instance.graph.sorted_nodes(),
                             [&](const Node* node) { return is_conforming(*node, instance); });
}

bool is_valid_at_its_sizes(const Instance& instance, const OpSet& ops) {
  Graph graph = instance.graph.clone();
  for (size_t i = 0; i < instance.inputs.size(); ++i)
    graph.inputs()[i]->type = type_of(instance.inputs[i].tensor);
  return bool(refusing_bad_input([&] { infer_graph(ops, graph); })) &&
         is_standard_conforming(instance);
}

}  // namespace rw::verify
