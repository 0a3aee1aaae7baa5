#include "engine/passes/opsets/downgrade.h"

#include <numeric>

#include "engine/base/error.h"
#include "engine/passes/opsets/node_edit.h"
#include "engine/passes/opsets/opset_history.h"

namespace rw::passes {
namespace {

std::optional<Ints> known_integers(const Value& value) {
  if (value.is_constant && is_computable(value.tensor.dtype())) return value.tensor.integers();
  if (!value.elements || !std::ranges::all_of(*value.elements, &Dim::is_constant)) return {};
  Ints integers;
  for (const Dim element : *value.elements) integers.push_back(element.value());
  return integers;
}

class Downgrade : NodeEdit {
 public:
  Downgrade(Graph& graph, Node& node, const Schema& schema, int64_t opset)
      : NodeEdit{graph, node}, schema_(schema), opset_(opset), needed_(opset) {}

  int64_t run() {
    if (is({"Min", "Max"}) && opset_ < 12 && select_by_comparison()) return needed_;
    for (const auto values : {node.inputs(), node.outputs()}) {
      for (const Value* value : values) {
        if (value) need(first_opset_with_dtype(node.op, value->type.dtype));
      }
    }
    for (const auto& [name, value] : node.attributes) {
      if (const auto* choice = std::get_if<std::string>(&value)) {
        need(first_opset_with_choice(node.op, *choice));
      }
    }
    need_for_operands();
    if (is({"GatherND", "ScatterND"}) && node.input(1)->type.dtype == DType::I32) need(29);
    if (is({"Clip", "Pad", "Resize"})) need(11);
    if (is({"Slice", "TopK"})) need(10);
    if (is({"Gemm"}) && !node.input(2)) need(11);
    change_form();
    drop_newer_attributes();
    return needed_;
  }

 private:
  void need(int64_t opset) { needed_ = std::max(needed_, opset); }

  void need_for_operands() {
    for (size_t slot = 0; slot < schema_.inputs.size(); ++slot) {
      if (node.input(slot)) need(first_opset_with_operand(node.op, schema_.inputs[slot].name));
    }
    for (size_t index = 0; index < schema_.outputs.size(); ++index) {
      if (!node.output(index) || !node.output(index)->is_read()) continue;
      need(first_opset_with_operand(node.op, schema_.outputs[index].name));
    }
  }

  void change_form() {
    if (is({"Squeeze", "Unsqueeze", "ReduceSum"})) return axes_to_attribute(13);
    if (is_reduction()) return axes_to_attribute(18);
    if (is_softmax() && opset_ < 13) return softmax_on_last_axis();
    if (is({"Split"}) && opset_ < 18) return split_by_sizes();
    if (is({"Shape"}) && opset_ < 15) return slice_whole_shape();
    if (is({"Reshape"}) && opset_ < 14) return reshape_without_allowzero();
    if (is({"Pad"}) && opset_ < 18 && node.input(3)) return pad_every_axis();
    if (is({"Resize"}) && opset_ < 13) return fill_resize_inputs();
    if (is({"Resize"})) return replace_withdrawn_transformation();
    if (is({"Dropout"}) && opset_ < 12) return ratio_to_attribute();
    if (is({"GridSample"}) && opset_ < 20) return rename_grid_mode();
    if (is({"DFT"}) && opset_ < 20) return dft_axis_to_attribute();
    if (is({"HammingWindow"}) && opset_ >= 29) return spell_out_defaults({"alpha", "beta"});
    if (is({"RoiAlign"}) && opset_ < 16) {
      if (text("coordinate_transformation_mode") != "output_half_pixel") need(16);
      node.attributes.erase("coordinate_transformation_mode");
    }
  }

  /// For attributes whose defaults in this opset are not the schema's.
  void spell_out_defaults(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      node.attributes.set(name, *attribute_or_default(node, *schema_.find_attribute(name)));
    }
  }

  bool has_default(const std::string& name, const Attribute& value) const {
    if (const auto* list = std::get_if<Ints>(&value); list && name == "dilations") {
      return std::ranges::all_of(*list, [](int64_t step) { return step == 1; });
    }
    const AttributeSpec* spec = schema_.find_attribute(name);
    return spec && spec->default_value == value;
  }

  void drop_newer_attributes() {
    std::vector<std::string> newer;
    for (const auto& [name, value] : node.attributes) {
      const int64_t since = first_opset_with_attribute(node.op, name);
      if (since <= opset_) continue;
      if (!has_default(name, value)) need(since);
      newer.push_back(name);
    }
    for (const std::string& name : newer) node.attributes.erase(name);
  }

  /// Min and Max took no integers, and shape arithmetic needs them.
  bool select_by_comparison() {
    const DType dtype = node.output()->type.dtype;
    if ((dtype != DType::I64 && dtype != DType::I32) || node.inputs().size() != 2) return false;
    Value* a = node.input(0);
    Value* b = node.input(1);
    become("Where", {add(is({"Min"}) ? "Less" : "Greater", {a, b}), a, b});
    return true;
  }

  void axes_to_attribute(int64_t input_since) {
    if (opset_ >= input_since) return;
    const std::optional<Ints> axes = node.input(1) ? known_integers(*node.input(1)) : Ints();
    if (!axes) return need(input_since);
    if (axes->empty()) {
      const bool does_nothing = !is_reduction() && node.input(1);
      if (does_nothing) return become("Identity", {node.input(0)});
    } else {
      node.attributes.set("axes", *axes);
      node.attributes.erase("noop_with_empty_axes");
    }
    if (integer("noop_with_empty_axes", 0) != 0) need(input_since);
    node.attributes.erase("noop_with_empty_axes");
    set_input(1, nullptr);
  }

  void softmax_on_last_axis() {
    const int rank = node.input(0)->type.rank();
    const int64_t axis = integer("axis", -1);
    if (axis == -1 || (rank > 0 && axis == rank - 1)) {
      return node.attributes.set("axis", int64_t{rank > 0 ? rank - 1 : -1});
    }
    if (rank < 0 || axis < -rank || axis >= rank) return need(13);
    Ints swap(rank);
    std::iota(swap.begin(), swap.end(), 0);
    std::swap(swap[axis < 0 ? axis + rank : axis], swap.back());
    Value* moved = add("Transpose", {node.input(0)}, {{"perm", swap}});
    become("Transpose", {add(node.op, {moved}, {{"axis", int64_t{rank - 1}}})}, {{"perm", swap}});
  }

  /// Without sizes, older opsets split only evenly.
  void split_by_sizes() {
    node.attributes.erase("num_outputs");
    const int rank = node.output()->type.rank();
    const int64_t axis = integer("axis", 0);
    Ints sizes;
    for (const Value* part : node.outputs()) {
      if (rank <= 0 || part->type.rank() != rank) break;
      const Dim size = part->type.shape->at(axis < 0 ? axis + rank : axis);
      if (size.is_constant()) sizes.push_back(size.value());
    }
    if (!node.input(1) && sizes.size() == node.outputs().size() && sizes[0] != sizes.back()) {
      set_input(1, list(sizes));
    }
    if (opset_ >= 13 || !node.input(1)) return;
    const std::optional<Ints> given = known_integers(*node.input(1));
    if (!given) return need(13);
    node.attributes.set("split", *given);
    set_input(1, nullptr);
  }

  void slice_whole_shape() {
    const int64_t start = integer("start", 0), end = integer("end", INT64_MAX);
    node.attributes = {};
    if (start == 0 && end == INT64_MAX) return;
    need(10);
    become("Slice", {add("Shape", {node.input(0)}), list({start}), list({end})});
  }

  /// A zero then copies the input's dim, which does no harm where that is the same.
  void reshape_without_allowzero() {
    if (integer("allowzero", 0) == 0) return;
    const std::optional<Shape>& wanted = node.input(1)->elements;
    const Type& given = node.input(0)->type;
    if (!wanted) return;
    for (int axis = 0; axis < std::ssize(*wanted); ++axis) {
      const Dim size = (*wanted)[axis];
      const bool same = axis < given.rank() && (*given.shape)[axis] == size;
      if (!same && compare_equal(size, 0) != false) return;
    }
    node.attributes.erase("allowzero");
  }

  void pad_every_axis() {
    const int rank = node.input(0)->type.rank();
    const std::optional<Ints> pads = known_integers(*node.input(1));
    const std::optional<Ints> axes = known_integers(*node.input(3));
    if (rank < 0 || !pads || !axes || pads->size() != 2 * axes->size()) return need(18);
    Ints all(2 * static_cast<size_t>(rank));
    for (size_t i = 0; i < axes->size(); ++i) {
      const int64_t axis = (*axes)[i] < 0 ? (*axes)[i] + rank : (*axes)[i];
      if (axis < 0 || axis >= rank) return need(18);
      all[axis] = (*pads)[i];
      all[axis + rank] = (*pads)[i + axes->size()];
    }
    set_input(1, list(all));
    set_input(3, nullptr);
  }

  void fill_resize_inputs() {
    for (const size_t slot : {1, 2}) {
      if (!node.input(slot)) set_input(slot, graph.add_constant(Tensor::zeros(DType::F32, {0})));
    }
  }

  /// Opset 13 dropped `tf_half_pixel_for_nn`, whose coordinates lie half an element further on.
  void replace_withdrawn_transformation() {
    if (text("coordinate_transformation_mode") != "tf_half_pixel_for_nn") return;
    const std::string rounding = text("nearest_mode", "round_prefer_floor");
    if (text("mode", "nearest") != "nearest" || rounding.ends_with("ceil")) {
      fail("{} has no form in opset {}: its 'tf_half_pixel_for_nn' ended with opset 12",
           describe(node), opset_);
    }
    node.attributes.set("coordinate_transformation_mode", "half_pixel");
    node.attributes.set("nearest_mode", rounding == "floor" ? "round_prefer_ceil" : "ceil");
  }

  void ratio_to_attribute() {
    if (node.input(2) && known_integers(*node.input(2)) != Ints{0}) return need(12);
    const Value* ratio = node.input(1);
    Attributes attributes;
    if (ratio && ratio->is_constant && ratio->tensor.count() == 1) {
      attributes.set("ratio", static_cast<float>(ratio->tensor.number(0)));
    }
    become("Dropout", {node.input(0)}, attributes);
  }

  void rename_grid_mode() {
    if (const int rank = node.input(0)->type.rank(); rank >= 0 && rank != 4) need(20);
    const std::string mode = text("mode");
    if (mode == "linear" || mode == "cubic") node.attributes.set("mode", "bi" + mode);
  }

  void dft_axis_to_attribute() {
    const std::optional<Ints> axis = node.input(2) ? known_integers(*node.input(2)) : Ints{-2};
    if (!axis || axis->size() != 1) return need(20);
    node.attributes.set("axis", axis->front());
    set_input(2, nullptr);
  }

  const Schema& schema_;
  int64_t opset_, needed_;
};

}  // namespace

int64_t downgrade_node(Graph& graph, Node& node, const Schema& schema, int64_t opset) {
  return Downgrade(graph, node, schema, opset).run();
}

int64_t first_usable_opset(const Schema& schema) {
  // ONNX has withdrawn GroupNormalization 18.
  return schema.name == "GroupNormalization" ? 21 : schema.since_opset;
}

}  // namespace rw::passes
