#include "runtime/execute/input_check.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::runtime {
namespace {

std::string spell_input(const Value* input) {
  return printable(fmt::format("'{}': {}", input->name, to_string(declared_type(*input))));
}

[[noreturn]] void fail_on_unknown_name(const Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  for (const Value* input : graph.inputs()) names.push_back(input->name);
  fail("the model has no input '{}'{}\nIt takes {}", printable(name),
       printable(suggestion(name, names)),
       names.empty() ? "no inputs" : join(graph.inputs(), ", ", spell_input));
}

std::string spell_type(const TensorView& tensor) {
  return to_string(Type{tensor.dtype, Shape(tensor.sizes.begin(), tensor.sizes.end())});
}

TensorView view_of(const Tensor& tensor) {
  return {tensor.dtype(), tensor.sizes(), const_cast<std::byte*>(tensor.bytes())};
}

std::string type_mismatch(const Value& input, const TensorView& tensor) {
  return fmt::format("input '{}': expected {}, found {}", printable(input.name),
                     printable(to_string(declared_type(input))), spell_type(tensor));
}

/// ", but seq is 8 in 'ids'"
std::string contrast(const std::string& name, int64_t size, const Value& source) {
  return printable(fmt::format(", but {} is {} in '{}'", name, size, source.name));
}

const Value& first_with(const Graph& graph, Dim symbol) {
  return **std::ranges::find_if(graph.inputs(), [&](const Value* input) {
    return input->type.shape && std::ranges::count(*input->type.shape, symbol) > 0;
  });
}

}  // namespace

SymbolNumbers number_input_symbols(const Graph& graph) {
  SymbolNumbers numbers;
  for (const Value* input : graph.inputs()) {
    for (int axis = 0; axis < input->type.rank(); ++axis) {
      const std::string* name = (*input->type.shape)[axis].symbol_name();
      if (name) numbers.emplace(*name, numbers.size());
    }
  }
  return numbers;
}

void match_inputs(const Graph& graph, const NamedTensors& given,
                  absl::FunctionRef<TensorView(size_t)> carried, std::vector<TensorView>& tensors) {
  const std::vector<Value*>& inputs = graph.inputs();
  tensors.assign(inputs.size(), {});
  for (size_t i = 0; i < given.size(); ++i) {
    const auto& [name, tensor] = given[i];
    const bool in_order = i < inputs.size() && inputs[i]->name == name;
    const size_t place =
        in_order ? i : std::ranges::find(inputs, name, &Value::name) - inputs.begin();
    if (place == inputs.size()) fail_on_unknown_name(graph, name);
    if (tensors[place]) fail("input '{}' is given twice", printable(name));
    if (tensor) tensors[place] = view_of(tensor);
  }
  for (size_t place = 0; place < inputs.size(); ++place) {
    const Value& input = *inputs[place];
    if (!tensors[place]) tensors[place] = carried(place);
    if (!tensors[place] && !input.tensor) fail("missing input {}", spell_input(&input));
    if (!tensors[place]) tensors[place] = view_of(input.tensor);
    const DType dtype = input.type.dtype;
    if (dtype != DType::Undefined && dtype != tensors[place].dtype)
      fail("{}", type_mismatch(input, tensors[place]));
  }
}

std::optional<std::string> bind_symbols(const Graph& graph, const SymbolNumbers& numbers,
                                        std::span<const TensorView> tensors,
                                        std::vector<int64_t>& sizes) {
  sizes.assign(numbers.size(), -1);
  std::optional<std::string> surprise;
  const auto size_of = [&](const std::string& name) {
    const auto found = numbers.find(name);
    return found == numbers.end() ? std::nullopt : std::optional(sizes[found->second]);
  };
  // Dims such as `past + seq` can be checked only once every symbol has its size.
  for (const bool of_symbols : {true, false}) {
    for (size_t place = 0; place < tensors.size(); ++place) {
      const Value& input = *graph.inputs()[place];
      const TensorView& tensor = tensors[place];
      if (input.type.shape && input.type.rank() != tensor.rank())
        fail("{}", type_mismatch(input, tensor));
      for (int axis = 0; axis < input.type.rank(); ++axis) {
        const Dim dim = (*input.type.shape)[axis];
        const int64_t found = tensor.sizes[axis];
        if (!dim.symbol_name()) {
          if (!of_symbols && dim.evaluate(size_of).value_or(found) != found)
            fail("{}", type_mismatch(input, tensor));
          continue;
        }
        int64_t& size = sizes[numbers.at(*dim.symbol_name())];
        if (size < 0) size = found;
        if (surprise) continue;
        if (size != found) {
          surprise = type_mismatch(input, tensor) +
                     contrast(to_string((*declared_type(input).shape)[axis]), size,
                              first_with(graph, dim));
        } else if (found < dim.bounds().low || found > dim.bounds().high) {
          surprise = fmt::format("input '{}' is {}", printable(input.name), spell_type(tensor));
        }
      }
    }
  }
  return surprise;
}

AssumptionCheck::AssumptionCheck(const Graph& graph) : graph_(graph), dims_(input_dims(graph)) {
  for (size_t place = 0; place < dims_.size(); ++place) places_.emplace(dims_[place].symbol, place);
}

std::optional<std::string> AssumptionCheck::find_breach(const DimAssumptions& assumptions,
                                                        std::span<const TensorView> tensors) const {
  if (assumptions.empty()) return std::nullopt;
  const auto size_of = [&](const InputDim& dim) { return tensors[dim.input].sizes[dim.axis]; };
  for (const InputDim& dim : dims_) {
    const DimGroup* group = assumptions.find(dim.symbol);
    if (!group) continue;
    const auto leader = places_.find(group->symbols[0]);
    const InputDim& first = leader == places_.end() ? dim : dims_[leader->second];
    const int64_t size = size_of(dim);
    const auto [low, high] = group->bounds;
    if (size != size_of(first)) {
      return type_mismatch(*graph_.inputs()[dim.input], tensors[dim.input]) +
             contrast(first.name, size_of(first), *graph_.inputs()[first.input]) +
             ", and the model was rewritten for those being equal";
    }
    if (size < low || size > high) {
      return fmt::format("the input dim {} is {}, but the model was rewritten for at {} {}",
                         printable(dim.symbol), size, size < low ? "least" : "most",
                         size < low ? low : high);
    }
  }
  return std::nullopt;
}

}  // namespace rw::runtime
