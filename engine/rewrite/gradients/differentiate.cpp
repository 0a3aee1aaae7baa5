#include "engine/rewrite/gradients/differentiate.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/lang/load/built_in_files.h"
#include "engine/ops/infer.h"
#include "engine/ops/input_dims.h"
#include "engine/rewrite/apply/driver.h"
#include "engine/rewrite/gradients/backward_pass.h"
#include "engine/rewrite/gradients/gradient_table.h"

namespace rw::rewrite {
namespace {

/// "x.grad". An inner value gives the name up; an input or output cannot.
std::string claim_gradient_name(const Graph& graph, const std::map<std::string, Value*>& by_name,
                                const Value& value) {
  std::string name = value.name + ".grad";
  const auto holder = by_name.find(name);
  if (holder == by_name.end()) return name;
  if (holder->second->is_output() || std::ranges::count(graph.inputs(), holder->second) > 0) {
    fail(
        "the gradient of '{}' needs the name '{}', which an input or output has; rename that first",
        printable(value.name), printable(name));
  }
  holder->second->name.clear();
  return name;
}

std::map<std::string, Value*> values_by_name(const Graph& graph) {
  std::map<std::string, Value*> values;
  for (uint32_t id = 0; id < graph.value_id_limit(); ++id) {
    Value& value = graph.value_at(id);
    if (value.name.ends_with(".grad") && (value.is_read() || value.kind() == Value::Kind::Input))
      values[value.name] = &value;
  }
  return values;
}

/// An output's type in the words of a file: a dim of an input has that dim's name.
Type seed_type(const GraphOutput& output, const std::vector<InputDim>& dims) {
  Type type = output_type(output);
  for (int axis = 0; axis < type.rank(); ++axis) {
    Dim& dim = (*type.shape)[axis];
    if (dim.is_constant()) continue;
    const auto shown = std::ranges::find_if(dims, [&](const InputDim& input) {
      return dim.symbol_name() && input.symbol == *dim.symbol_name();
    });
    dim = Dim::symbol(shown != dims.end() ? shown->name
                                          : fmt::format("{}_{}", output.value->name, axis));
  }
  return type;
}

/// Lets inference, and the check before each run, know that a seed has its output's sizes.
void assume_output_sizes(Graph& graph, const std::vector<GradientSeed>& seeds) {
  const size_t first = graph.inputs().size() - seeds.size();
  for (const InputDim& dim : input_dims(graph)) {
    if (dim.input < first || !seeds[dim.input - first].output->type.shape) continue;
    const Dim size = (*seeds[dim.input - first].output->type.shape)[dim.axis];
    if (size.symbol_name() && !size.is_opaque())
      graph.assumptions.add(DimGroup{{*size.symbol_name(), dim.symbol}});
  }
}

std::vector<GradientSeed> add_seeds(Model& model, const std::map<std::string, Value*>& by_name) {
  Graph& graph = model.graph;
  const std::vector<InputDim> dims = input_dims(graph);
  std::vector<GradientSeed> seeds;
  for (const GraphOutput& output : graph.outputs()) {
    const Type type = seed_type(output, dims);
    const bool may_be_float = is_float(type.dtype) || type.dtype == DType::Undefined;
    if (!may_be_float || std::ranges::count(seeds, output.value, &GradientSeed::output) > 0)
      continue;
    seeds.push_back(
        {output.value, graph.add_input(claim_gradient_name(graph, by_name, *output.value), type)});
  }
  if (seeds.empty()) fail("the model has no float output to differentiate");
  assume_output_sizes(graph, seeds);
  infer_model(model);
  return seeds;
}

}  // namespace

Derivatives own_derivatives(const lang::Program& program) {
  Derivatives own = program.derivatives;
  std::erase_if(own, [](const lang::Definition* block) {
    return !lang::name_as_built_in(*block->span.source).empty();
  });
  return own;
}

Derivatives derivatives_in_order(const lang::Program& program) {
  static const lang::Program shipped = lang::load_shipped_folder("grad");
  Derivatives all = own_derivatives(program);
  all.insert(all.end(), shipped.derivatives.begin(), shipped.derivatives.end());
  return all;
}

Differentiated differentiate(Model& model, const std::vector<std::string>& wrt,
                             const Derivatives& derivatives, const Evaluator& evaluator) {
  Graph& graph = model.graph;
  std::vector<Value*> sources;
  for (const std::string& name : wrt) {
    const auto input = std::ranges::find(graph.inputs(), name, &Value::name);
    if (input == graph.inputs().end()) fail("the model has no input '{}'", printable(name));
    sources.push_back(*input);
  }
  const std::map<std::string, Value*> by_name = values_by_name(graph);
  const std::vector<GradientSeed> seeds = add_seeds(model, by_name);

  Builder builder(graph, model.ops, &evaluator);
  BackwardPass pass = build_backward_pass(builder, derivatives, sources, seeds);
  Differentiated outcome{.used = std::move(pass.used)};
  for (size_t i = 0; i < sources.size(); ++i) {
    Value& source = *sources[i];
    Value* gradient = pass.gradients[i];
    if (!gradient) outcome.unreached.push_back(source.name);
    // An output is its value's name, and one gradient may serve several sources.
    Value* operand = gradient ? gradient : zeros_like(builder, source);
    Node& named = *graph.add_node("Identity", {&operand, 1});
    infer_node(model.ops, named);
    named.output()->name = claim_gradient_name(graph, by_name, source);
    graph.add_output(named.output(), declared_type(source));
  }
  rewrite_model(model, {}, evaluator);
  return outcome;
}

}  // namespace rw::rewrite
