#include "engine/passes/opsets/upgrade.h"

#include <functional>

#include "engine/ops/infer.h"
#include "engine/passes/opsets/batched_gemm.h"
#include "engine/passes/opsets/node_edit.h"

namespace rw::passes {
namespace {

constexpr int64_t kNewestKnownOpset = 29;

bool is_known_value(const AttributeSpec& spec, const Attribute& value) {
  if (kind_of(value) != spec.kind) return false;
  if (spec.is_dtype) return std::get<int64_t>(value) < kDTypeCount;
  return spec.choices.empty() || std::ranges::count(spec.choices, std::get<std::string>(value)) > 0;
}

bool is_empty_constant(const Value* value) {
  return value && value->is_constant && value->tensor.count() == 0;
}

/// Ops that opsets before 11 spell otherwise.
bool changed_before_11(const NodeEdit& old) {
  return old.is({"Clip", "Pad", "Slice", "TopK", "Resize", "Upsample", "Scatter"});
}

/// Resize 10 rounds down where it enlarges, and up where it shrinks. Empty if it may do both.
std::string old_nearest_mode(const Value* scales) {
  if (!scales) return "floor";
  if (!scales->is_constant || !is_float(scales->tensor.dtype())) return "";
  const std::vector<double> factors = scales->tensor.numbers();
  if (std::ranges::all_of(factors, [](double factor) { return factor >= 1; })) return "floor";
  return std::ranges::all_of(factors, [](double factor) { return factor <= 1; }) ? "ceil" : "";
}

class Upgrade {
 public:
  explicit Upgrade(Model& model) : model_(model), opset_(model.opsets.at("ai.onnx")) {}

  void run(std::span<const PlacedNode> nodes) {
    std::vector<NodeEdit> convertible;
    bool pinned = false;  // to its own opset, by a node that stays as it is
    for (const auto& [graph, node] : nodes) {
      const NodeEdit old{*graph, *node};
      if (can_convert(old)) {
        convertible.push_back(old);
      } else {
        pinned = true;
        leave_unconverted(*node);
      }
    }
    for (const NodeEdit& old : convertible) {
      if (pinned && opset_ < 11 && changed_before_11(old)) {
        leave_unconverted(old.node);
      } else if (opset_ < kCanonicalOpset && old.node.input(0)) {
        convert(old);
      } else if (opset_ >= 29) {
        convert_from_29(old);
      }
    }
    const OpSet ops = model_.ops;
    if (opset_ >= 29) model_.ops = with_batched_gemm(ops);
    infer_model(model_);
    model_.ops = ops;
    bool changed = false;
    for (const auto& step : typed_steps_) changed |= step();
    if (changed) infer_model(model_);
  }

 private:
  static void leave_unconverted(Node& node) {
    node.op = std::string(kUnconvertedPrefix) + node.op.str();
  }

  bool can_convert(const NodeEdit& old) const {
    const Node& node = old.node;
    if (opset_ > kCanonicalOpset) return can_convert_newer(old);
    const bool more_results_read = std::ranges::any_of(node.outputs(), [](const Value* result) {
      return result->index() > 0 && result->is_read();
    });
    if (old.is({"Scan"})) return opset_ >= 9;
    if (old.is({"Cast", "Tile", "LpPool", "GlobalLpPool", "Reshape", "Concat"})) return opset_ >= 6;
    if (old.is({"Upsample"})) return opset_ >= 7;
    if (old.is({"Dropout"})) return opset_ >= 10 || !more_results_read;
    if (old.is({"BatchNormalization"}) && opset_ < 14) return node.outputs().size() == 1;
    return opset_ >= 7 || !node.attributes.find("broadcast") || !node.attributes.find("axis");
  }

  /// The schemas have all that opsets up to 29 added. A later one may use what they lack.
  bool can_convert_newer(const NodeEdit& edit) const {
    Node& node = edit.node;
    const Schema* schema = model_.ops.find(node.op);
    if (!schema || schema->is_foreign) return true;
    if (edit.text("round_mode") == "up") node.attributes.erase("round_mode");
    const auto known = [&](const Attributes::Entry& entry) {
      const AttributeSpec* spec = schema->find_attribute(entry.first);
      return spec && (opset_ <= kNewestKnownOpset || is_known_value(*spec, entry.second));
    };
    const bool results_fit = node.outputs().size() <= schema->outputs.size() ||
                             schema->outputs.back().arity == Formal::Arity::Variadic;
    return std::ranges::all_of(node.attributes, known) && results_fit &&
           (node.inputs().empty() || schema->input_at(node.inputs().size() - 1));
  }

  void convert_from_29(const NodeEdit& edit) {
    Attributes& attributes = edit.node.attributes;
    if (edit.is({"HammingWindow"})) {
      if (!attributes.find("alpha")) attributes.set("alpha", 0.54F);
      if (!attributes.find("beta")) attributes.set("beta", 0.46F);
    } else if (edit.is({"Gemm"})) {
      typed_steps_.emplace_back([edit] {
        if (edit.node.input(0)->type.rank() == 2) return false;
        if (!gemm_to_matmul(edit)) leave_unconverted(edit.node);
        return true;
      });
    }
  }

  void convert(const NodeEdit& old) {
    Attributes& attributes = old.node.attributes;
    const bool by_position = old.is({"BatchNormalization"}) && old.integer("spatial", 1) == 0;
    if (opset_ < 9 && model_.ops.find(old.node.op)) {
      for (const char* gone :
           {"consumed_inputs", "broadcast", "is_test", "spatial", "output_sequence"}) {
        attributes.erase(gone);
      }
    }
    if (by_position && opset_ >= 7) convert_batch_norm_by_position(old);
    if (opset_ < 11) convert_before_11(old);
    if (old.is_reduction() || old.is({"Squeeze", "Unsqueeze"})) list_to_input(old, "axes", 1);
    if (old.is_softmax() && opset_ < 13) convert_softmax(old);
    if (old.is({"Split"})) convert_split(old);
    if (old.is({"Dropout"}) && attributes.get_if<float>("ratio")) {
      old.set_input(
          1, old.graph.add_constant(Tensor::scalar(DType::F32, attributes.get_or("ratio", 0.F))));
      attributes.erase("ratio");
    }
    if (old.is({"Resize"})) {
      for (const size_t slot : {1, 2}) {
        if (is_empty_constant(old.node.input(slot))) old.set_input(slot, nullptr);
      }
    }
    if (old.is({"RoiAlign"}) && opset_ < 16) {
      attributes.set("coordinate_transformation_mode", "output_half_pixel");
    }
    if (old.is({"GridSample"}) && old.text("mode").starts_with("bi")) {
      attributes.set("mode", old.text("mode").substr(2));
    }
    if (old.is({"DFT"}) && opset_ < 20) {
      old.set_input(2, old.graph.add_constant(Tensor::list({old.integer("axis", 1)}).reshaped({})));
      attributes.erase("axis");
    }
    if (old.is({"GroupNormalization"}) && opset_ < 21) convert_group_norm(old);
  }

  void convert_before_11(const NodeEdit& old) {
    Node& node = old.node;
    if (old.is({"Clip"})) {
      number_to_input(old, "min", 1);
      number_to_input(old, "max", 2);
    } else if (old.is({"Pad"})) {
      list_to_input(old, opset_ < 2 ? "paddings" : "pads", 1);
      number_to_input(old, "value", 2);
    } else if (old.is({"Slice"})) {
      list_to_input(old, "starts", 1);
      list_to_input(old, "ends", 2);
      list_to_input(old, "axes", 3);
    } else if (old.is({"TopK"}) && node.attributes.get_if<int64_t>("k")) {
      old.set_input(1, old.list({old.integer("k", 0)}));
      node.attributes.erase("k");
    } else if (old.is({"Scatter"})) {
      node.op = "ScatterElements";
    } else if (old.is({"Resize", "Upsample"})) {
      convert_resize(old);
    }
  }

  static void convert_resize(const NodeEdit& old) {
    const auto constant = [&](const std::vector<double>& factors) {
      return old.graph.add_constant(
          Tensor::from_numbers(DType::F32, {std::ssize(factors)}, factors));
    };
    Value *x = old.node.input(0), *scales = old.node.input(1);
    if (const Floats* given = old.node.attributes.get_if<Floats>("scales")) {
      scales = constant({given->begin(), given->end()});
    }
    const std::string mode = old.text("mode", "nearest");
    Attributes attributes{{"mode", mode}, {"coordinate_transformation_mode", "asymmetric"}};
    if (mode != "nearest") return old.become("Resize", {x, nullptr, scales}, attributes);
    std::string rounding = old.is({"Upsample"}) ? "floor" : old_nearest_mode(scales);
    if (rounding.empty()) {
      // One Resize shrinks, and the next enlarges.
      Value* one = constant({1});
      attributes.set("nearest_mode", "ceil");
      x = old.add("Resize", {x, nullptr, old.add("Min", {scales, one})}, attributes);
      scales = old.add("Max", {scales, one});
      rounding = "floor";
    }
    attributes.set("nearest_mode", rounding);
    old.become("Resize", {x, nullptr, scales}, attributes);
  }

  /// With `spatial = 0`, each position in a sample was a channel of its own.
  static void convert_batch_norm_by_position(const NodeEdit& old) {
    const Node& node = old.node;
    const bool complete =
        node.inputs().size() == 5 && std::ranges::count(node.inputs(), nullptr) == 0;
    // MXNet wrote `spatial = 0` beside one number for each channel.
    if (!complete || node.input(1)->type.rank() == 1) return;
    const auto flat = [&](size_t slot) {
      return old.add("Reshape", {node.input(slot), old.list({-1})});
    };
    Value* x = node.input(0);
    Value* rows = old.add("Flatten", {x}, {{"axis", int64_t{1}}});
    Value* result = old.add(node.op, {rows, flat(1), flat(2), flat(3), flat(4)}, node.attributes);
    old.become("Reshape", {result, old.add("Shape", {x})});
  }

  static void list_to_input(const NodeEdit& old, std::string_view name, size_t slot) {
    const Ints* integers = old.node.attributes.get_if<Ints>(name);
    if (!integers) return;
    // An empty list of axes meant the same as none.
    if (!integers->empty() || name != "axes" || old.is({"Unsqueeze"})) {
      old.set_input(slot, old.list(*integers));
    }
    old.node.attributes.erase(name);
  }

  /// The input has the element type of the first.
  void number_to_input(const NodeEdit& old, std::string_view name, size_t slot) {
    const float* number = old.node.attributes.get_if<float>(name);
    if (!number) return;
    typed_steps_.emplace_back([old, slot, value = *number] {
      const DType dtype = old.node.input(0)->type.dtype;
      const Tensor tensor = Tensor::scalar(is_computable(dtype) ? dtype : DType::F32, value);
      old.set_input(slot, old.graph.add_constant(tensor));
      return true;
    });
    old.node.attributes.erase(name);
  }

  static void convert_split(const NodeEdit& old) {
    list_to_input(old, "split", 1);
    if (is_empty_constant(old.node.input(1))) old.set_input(1, nullptr);
    if (!old.node.input(1) && !old.node.attributes.find("num_outputs")) {
      old.node.attributes.set("num_outputs", std::ssize(old.node.outputs()));
    }
  }

  /// It took all axes from `axis` on as one.
  void convert_softmax(const NodeEdit& old) {
    const int64_t axis = old.integer("axis", 1);
    old.node.attributes.set("axis", int64_t{-1});
    typed_steps_.emplace_back([old, axis] {
      Value* x = old.node.input(0);
      const int rank = x->type.rank();
      if (axis == -1 || (rank > 0 && axis == rank - 1)) return false;
      Value* flat = old.add("Flatten", {x}, {{"axis", axis}});
      Value* result = old.add(old.node.op, {flat}, {{"axis", int64_t{-1}}});
      old.become("Reshape", {result, old.add("Shape", {x})});
      return true;
    });
  }

  /// Its scale and bias were per group, and are now per channel.
  static void convert_group_norm(const NodeEdit& old) {
    const Node& node = old.node;
    if (!node.input(1) || !node.input(2)) return;
    Value* channels =
        old.add("Shape", {node.input(0)}, {{"start", int64_t{1}}, {"end", int64_t{2}}});
    Value* per_group = old.add("Div", {channels, old.list({old.integer("num_groups", 1)})});
    for (const size_t slot : {1, 2}) {
      Value* column = old.add("Reshape", {node.input(slot), old.list({-1, 1})});
      old.set_input(slot, old.add("Reshape", {old.add("Expand", {column, per_group}), channels}));
    }
  }

  Model& model_;
  int64_t opset_;
  /// Conversions that need inferred types. Each says whether it changed the graph.
  std::vector<std::function<bool()>> typed_steps_;
};

}  // namespace

void upgrade_and_infer(Model& model, std::span<const PlacedNode> nodes) {
  Upgrade(model).run(nodes);
}

}  // namespace rw::passes
