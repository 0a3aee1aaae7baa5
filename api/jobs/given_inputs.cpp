#include "api/jobs/given_inputs.h"

#include <algorithm>
#include <cmath>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/files/paths.h"
#include "engine/io/tensor_file.h"
#include "runtime/interface/convert.h"

namespace rw::jobs {
namespace {

const Value* find_input(const Graph& graph, const std::string& name) {
  const auto found = std::ranges::find(graph.inputs(), name, &Value::name);
  return found == graph.inputs().end() ? nullptr : *found;
}

/// What `np.savez` calls an array that it is given without a name.
bool is_positional_name(std::string_view name) {
  constexpr std::string_view kPrefix = "arr_";
  return name.starts_with(kPrefix) && name.size() > kPrefix.size() &&
         name.find_first_not_of("0123456789", kPrefix.size()) == name.npos;
}

/// Any other type was chosen by someone, so a mismatch is a mistake to report. NumPy 1 on Windows
/// makes i32, a comparison makes bool, and f32 stands in for bf16, which NumPy lacks.
bool may_convert(DType found, DType wanted) {
  using enum DType;
  return is_computable(wanted) && (found == F64 || found == I64 || found == I32 || found == Bool ||
                                   (found == F32 && wanted == BF16));
}

Tensor with_dtype(const Tensor& tensor, DType dtype) {
  Tensor result = Tensor::allocate(dtype, tensor.sizes());
  convert(tensor.dtype(), tensor.bytes(), dtype, result.mutable_bytes(), tensor.count());
  return result;
}

/// The first element that lost more than a float's last digits.
std::optional<int64_t> find_lost_element(const Tensor& given, const Tensor& converted) {
  const bool rounds = is_float(given.dtype()) && is_float(converted.dtype());
  for (int64_t i = 0; i < given.count(); ++i) {
    const double was = given.number(i), now = converted.number(i);
    // A double does not tell large integers apart.
    const bool is_kept = rounds ? std::isfinite(was) == std::isfinite(now)
                                : was == now && (is_float(given.dtype()) ||
                                                 given.integer(i) == converted.integer(i));
    if (!is_kept) return i;
  }
  return std::nullopt;
}

/// A number and a list of one number say the same.
bool is_single_number(const Tensor& tensor, const Type& type) {
  const std::optional<Sizes> sizes = type.sizes();
  return tensor.count() == 1 && tensor.rank() <= 1 && sizes && sizes->size() <= 1 &&
         element_count(*sizes) == 1;
}

bool has_fitting_shape(const Tensor& tensor, const Type& type) {
  const auto fits = [](Dim dim, int64_t size) { return !dim.is_constant() || dim == size; };
  return !type.shape || is_single_number(tensor, type) ||
         std::ranges::equal(*type.shape, tensor.sizes(), fits);
}

bool can_be_input(const Tensor& tensor, const Value& input, bool may_change_kind) {
  const DType found = tensor.dtype(), wanted = input.type.dtype;
  if (!has_fitting_shape(tensor, input.type)) return false;
  if (found == wanted || wanted == DType::Undefined) return true;
  const bool is_same_kind =
      is_float(found) == is_float(wanted) && is_integer(found) == is_integer(wanted);
  return may_convert(found, wanted) && (is_same_kind || may_change_kind) &&
         !find_lost_element(tensor, with_dtype(tensor, wanted));
}

/// Names the arrays, if exactly one pairing fits. That is so when they can be settled one by one,
/// each being left with a single input.
bool pair_by_elimination(std::span<NamedTensor* const> arrays, std::span<const Value* const> inputs,
                         bool may_change_kind) {
  std::vector<std::vector<const Value*>> choices(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    std::ranges::copy_if(inputs, std::back_inserter(choices[i]), [&](const Value* input) {
      return can_be_input(arrays[i]->tensor, *input, may_change_kind);
    });
  }
  std::vector<const Value*> chosen(arrays.size());
  for (size_t settled = 0; settled < arrays.size(); ++settled) {
    const auto forced = std::ranges::find(choices, 1U, &std::vector<const Value*>::size);
    if (forced == choices.end()) return false;
    const Value* input = chosen[forced - choices.begin()] = forced->front();
    for (std::vector<const Value*>& others : choices) std::erase(others, input);
  }
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i]->name = chosen[i]->name;
  return true;
}

void name_arrays(const Graph& graph, const NamedTensors& given,
                 std::span<NamedTensor* const> arrays) {
  std::vector<const Value*> open;
  for (const Value* input : graph.inputs()) {
    if (std::ranges::count(given, input->name, &NamedTensor::name) == 0) open.push_back(input);
  }
  const auto has_default = [](const Value* input) { return static_cast<bool>(input->tensor); };
  if (std::ssize(open) - std::ranges::count_if(open, has_default) >= std::ssize(arrays))
    std::erase_if(open, has_default);
  // If it does not fit, the run says how.
  if (arrays.size() == 1 && open.size() == 1) {
    arrays[0]->name = open[0]->name;
    return;
  }
  if (pair_by_elimination(arrays, open, false) || pair_by_elimination(arrays, open, true)) return;
  const auto spell_array = [](const NamedTensor* array) {
    return fmt::format("'{}': {}", array->name, to_string(type_of(array->tensor)));
  };
  const auto spell_open = [](const Value* input) {
    return fmt::format("'{}': {}", input->name, to_string(input->type));
  };
  if (open.empty()) fail("no input is left for {}", printable(join(arrays, ", ", spell_array)));
  fail(
      "shapes and types do not tell which input each unnamed array is\nThe file has {}\n"
      "The model takes {}\nName the arrays, as in np.savez(file, **{{\"{}\": ...}})",
      printable(join(arrays, ", ", spell_array)), printable(join(open, ", ", spell_open)),
      printable(open[0]->name));
}

}  // namespace

void adopt_input_names(const Graph& graph, NamedTensors& inputs) {
  std::vector<NamedTensor*> unnamed;
  for (NamedTensor& given : inputs) {
    if (is_positional_name(given.name) && !find_input(graph, given.name)) unnamed.push_back(&given);
  }
  if (!unnamed.empty()) name_arrays(graph, inputs, unnamed);
}

void adopt_input_types(const Graph& graph, NamedTensors& inputs) {
  for (auto& [name, tensor] : inputs) {
    const Value* input = find_input(graph, name);
    if (!input) continue;
    if (is_single_number(tensor, input->type)) tensor = tensor.reshaped(*input->type.sizes());
    const DType found = tensor.dtype(), wanted = input->type.dtype;
    if (found == wanted || !may_convert(found, wanted)) continue;
    const Tensor converted = with_dtype(tensor, wanted);
    if (const std::optional<int64_t> lost = find_lost_element(tensor, converted)) {
      fail("input '{}' is {}, which cannot hold the {} value {} at element {}", printable(name),
           dtype_name(wanted), dtype_name(found),
           is_float(found) ? fmt::to_string(tensor.number(*lost))
                           : fmt::to_string(tensor.integer(*lost)),
           *lost);
    }
    tensor = converted;
  }
}

NamedTensors load_inputs(const std::filesystem::path& path, const Graph& graph) {
  io::UnreadTensors unread;
  NamedTensors inputs = load_tensors(path, &unread);
  io::naming_file(path, [&] {
    for (const auto& [name, dtype] : unread) {
      if (find_input(graph, name))
        fail("input '{}' has the unknown element type '{}'", printable(name), printable(dtype));
    }
    // Packed weights beside the inputs are no misspelt input.
    std::erase_if(inputs, [&](const NamedTensor& given) {
      return !is_computable(given.tensor.dtype()) && io::extension_of(path) == ".safetensors" &&
             !find_input(graph, given.name);
    });
    if (io::extension_of(path) == ".npy" && inputs.size() == 1 &&
        !find_input(graph, inputs[0].name))
      name_arrays(graph, inputs, std::vector{&inputs[0]});
    adopt_input_names(graph, inputs);
    adopt_input_types(graph, inputs);
  });
  return inputs;
}

}  // namespace rw::jobs
