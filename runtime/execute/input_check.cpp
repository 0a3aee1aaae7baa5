#include "runtime/execute/input_check.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::runtime {
namespace {

std::string spell_input(const Value* input) {
  return printable(fmt::format("'{}': {}", input->name, to_string(input->type)));
}

[[noreturn]] void fail_on_unknown_name(const Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  for (const Value* input : graph.inputs()) names.push_back(input->name);
  fail("the model has no input '{}'{}\nIt takes {}", printable(name),
       printable(suggestion(name, names)),
       names.empty() ? "no inputs" : join(graph.inputs(), ", ", spell_input));
}

[[noreturn]] void fail_on_type(const Value& input, const Tensor& tensor,
                               const std::string& why = "") {
  fail("input '{}': expected {}, found {}{}", printable(input.name),
       printable(to_string(input.type)), to_string(type_of(tensor)), printable(why));
}

/// ", but seq is 8 in 'ids'"
std::string first_sighting(const Graph& graph, Dim symbol, int64_t size) {
  const auto source = std::ranges::find_if(graph.inputs(), [&](const Value* input) {
    return input->type.shape && std::ranges::count(*input->type.shape, symbol) > 0;
  });
  return fmt::format(", but {} is {} in '{}'", to_string(symbol), size, (*source)->name);
}

void check_assumptions(const Model& model, const SymbolNumbers& numbers,
                       const std::vector<int64_t>& sizes) {
  for (const auto& [name, bounds] : model.assumptions) {
    const auto found = numbers.find(name);
    if (found == numbers.end()) continue;
    const int64_t size = sizes[found->second];
    if (size >= bounds.low && size <= bounds.high) continue;
    fail("the input dim {} is {}, but the model was rewritten for at {} {}", printable(name), size,
         size < bounds.low ? "least" : "most", size < bounds.low ? bounds.low : bounds.high);
  }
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
                  std::vector<const Tensor*>& tensors) {
  const std::vector<Value*>& inputs = graph.inputs();
  tensors.assign(inputs.size(), nullptr);
  for (size_t i = 0; i < given.size(); ++i) {
    const auto& [name, tensor] = given[i];
    const bool in_order = i < inputs.size() && inputs[i]->name == name;
    const size_t place =
        in_order ? i : std::ranges::find(inputs, name, &Value::name) - inputs.begin();
    if (place == inputs.size()) fail_on_unknown_name(graph, name);
    if (tensors[place]) fail("input '{}' is given twice", printable(name));
    if (tensor) tensors[place] = &tensor;
  }
  for (size_t place = 0; place < inputs.size(); ++place) {
    const Value& input = *inputs[place];
    if (!tensors[place] && !input.tensor) fail("missing input {}", spell_input(&input));
    if (!tensors[place]) tensors[place] = &input.tensor;
    const DType dtype = input.type.dtype;
    if (dtype != DType::Undefined && dtype != tensors[place]->dtype())
      fail_on_type(input, *tensors[place]);
  }
}

void bind_symbols(const Model& model, const SymbolNumbers& numbers,
                  const std::vector<const Tensor*>& tensors, std::vector<int64_t>& sizes) {
  sizes.assign(numbers.size(), -1);
  const auto size_of = [&](const std::string& name) {
    const auto found = numbers.find(name);
    return found == numbers.end() ? std::nullopt : std::optional(sizes[found->second]);
  };
  // Dims such as `past + seq` can be checked only once every symbol has its size.
  for (const bool of_symbols : {true, false}) {
    for (size_t place = 0; place < tensors.size(); ++place) {
      const Value& input = *model.graph.inputs()[place];
      const Tensor& tensor = *tensors[place];
      if (input.type.shape && input.type.rank() != tensor.rank()) fail_on_type(input, tensor);
      for (int axis = 0; axis < input.type.rank(); ++axis) {
        const Dim dim = (*input.type.shape)[axis];
        const int64_t found = tensor.sizes()[axis];
        if (of_symbols && dim.symbol_name()) {
          int64_t& size = sizes[numbers.at(*dim.symbol_name())];
          if (size >= 0 && size != found)
            fail_on_type(input, tensor, first_sighting(model.graph, dim, size));
          size = found;
        } else if (!of_symbols && dim.evaluate(size_of).value_or(found) != found) {
          fail_on_type(input, tensor);
        }
      }
    }
  }
  check_assumptions(model, numbers, sizes);
}

}  // namespace rw::runtime
