#include "engine/io/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "engine/base/text.h"
#include "engine/io/json/attribute.h"
#include "engine/io/shared/layout.h"
#include "engine/ops/input_dims.h"

namespace rw {
namespace {

bool has_few_values(const Tensor& tensor) {
  constexpr int64_t kMostShown = 6;
  return is_computable(tensor.dtype()) && tensor.rank() <= 1 && tensor.count() <= kMostShown;
}

std::string byte_text(double bytes) {
  constexpr std::array kUnits{"bytes", "kB", "MB", "GB"};
  size_t unit = 0;
  for (; bytes >= 1000 && unit + 1 < kUnits.size(); ++unit) bytes /= 1000;
  return fmt::format("{:.{}f} {}", bytes, unit ? 1 : 0, kUnits[unit]);
}

std::string typed_name(std::string_view name, const Type& type) {
  return printable(fmt::format("{}: {}", name.empty() ? "_" : name, to_string(type)));
}

struct Census {
  std::map<std::string, int64_t> ops;
  int64_t nodes = 0, constants = 0;
  double bytes = 0;

  void count(const Graph& graph) {
    for (const Value* constant : graph.constants()) {
      if (!constant->is_read()) continue;
      ++constants;
      bytes += static_cast<double>(constant->tensor.byte_size());
    }
    for (const Node* node : graph.sorted_nodes()) {
      ++ops[node->op.str()];
      ++nodes;
      for (const Graph* subgraph : node->subgraphs()) count(*subgraph);
    }
  }
};

std::string call_text(const OpSet& ops, const io::Layout& layout, const Node& node) {
  std::vector<std::string> arguments;
  for (const Value* input : node.inputs()) {
    const bool shown = input && input->is_constant && has_few_values(input->tensor);
    arguments.push_back(shown   ? describe_constant(input->tensor)
                        : input ? printable(layout.name(input))
                                : "none");
  }
  for (const auto& [name, value] : node.attributes) {
    if (kind_of(value) == AttributeKind::Graph) continue;
    arguments.push_back(describe_attribute(ops, node.op, name, value));
  }
  return fmt::format("{}({})", printable(node.op.str()), join(arguments, ", "));
}

void list_graph(const OpSet& ops, const io::Layout& layout, const std::string& indent,
                std::string& text) {
  const auto typed = [&](const Value* value) {
    return typed_name(layout.name(value), value->type);
  };
  for (const Node* node : layout.nodes()) {
    text += fmt::format("{}{} = {}\n", indent, join(layout.results(*node), ", ", typed),
                        call_text(ops, layout, *node));
    for (const auto& [name, value] : node->attributes) {
      const auto* graph = std::get_if<Subgraph>(&value);
      if (!graph) continue;
      const io::Layout inner(layout, *node, **graph);
      const std::string inputs = join((*graph)->inputs(), ", ", [&](const Value* input) {
        return typed_name(inner.name(input), input->type);
      });
      const std::string outputs = join((*graph)->outputs(), ", ", [&](const GraphOutput& output) {
        return printable(inner.name(output.value));
      });
      text += fmt::format("{}  {}({}) -> {}\n", indent, printable(name), inputs, outputs);
      list_graph(ops, inner, indent + "    ", text);
    }
  }
}

}  // namespace

std::string describe_constant(const Tensor& tensor) {
  if (!has_few_values(tensor)) return to_string(type_of(tensor));
  std::vector<std::string> values;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (tensor.dtype() == DType::Bool) {
      values.emplace_back(tensor.integer(i) ? "true" : "false");
    } else if (is_float(tensor.dtype()) || tensor.dtype() == DType::U64) {
      values.push_back(fmt::format("{:g}", tensor.number(i)));
    } else {
      values.push_back(std::to_string(tensor.integer(i)));
    }
  }
  return tensor.rank() == 0 ? values[0] : "[" + join(values, ", ") + "]";
}

std::string describe_attribute(const OpSet& ops, OpName op, const std::string& name,
                               const Attribute& value) {
  const AttributeSpec* spec = io::find_attribute_spec(ops, op, name);
  const auto* code = spec && spec->is_dtype ? std::get_if<int64_t>(&value) : nullptr;
  const bool names_dtype = code && *code > 0 && *code < kDTypeCount;
  return fmt::format("{} = {}", printable(name),
                     names_dtype ? dtype_name(static_cast<DType>(*code)) : to_string(value));
}

std::string summarize_model(const Model& model) {
  std::string text = "opsets: " + join(model.opsets, ", ", [](const auto& opset) {
                       return fmt::format("{} {}", printable(opset.first), opset.second);
                     });
  text += "\ninputs:\n";
  for (const Value* input : model.graph.inputs()) {
    text += fmt::format("  {}{}\n", typed_name(input->name, declared_type(*input)),
                        input->tensor ? ", has a default" : "");
  }
  text += "outputs:\n";
  for (const GraphOutput& output : model.graph.outputs()) {
    text += fmt::format("  {}\n", typed_name(output.value->name, output_type(output)));
  }
  text += describe_assumptions(model.graph);
  Census census;
  census.count(model.graph);
  text += fmt::format("{}, {}\n{}:\n", counted(census.constants, "constant"),
                      byte_text(census.bytes), counted(census.nodes, "node"));
  std::vector<std::pair<std::string, int64_t>> ops(census.ops.begin(), census.ops.end());
  std::ranges::stable_sort(ops, std::greater<>(), &std::pair<std::string, int64_t>::second);
  for (const auto& [op, count] : ops) {
    text += fmt::format("  {:>{}} {}{}\n", count, std::to_string(ops[0].second).size(),
                        printable(op), model.ops.find(op) ? "" : " (unknown)");
  }
  return text;
}

std::string list_nodes(const Model& model) {
  std::string text;
  list_graph(model.ops, io::Layout(model.ops, model.graph), "", text);
  return text;
}

}  // namespace rw
