#include "verify/rules/instances/test_block.h"

#include <cmath>
#include <set>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/lang/eval/op_call.h"

namespace rw::verify {
namespace {

/// The fewest digits that read back as the same element.
std::string spell_float(double number, DType dtype) {
  if (std::isnan(number)) return "inf - inf";
  for (int digits = 4; digits < 17; ++digits) {
    std::string text = fmt::format("{:.{}g}", number, digits);
    const double rounded = std::stod(text);
    if (Tensor::scalar(dtype, rounded).number(0) == number) return fmt::format("{}", rounded);
  }
  return fmt::format("{}", number);
}

std::string spell_contents(const Tensor& tensor) {
  std::vector<std::string> items;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const bool real =
        is_float(tensor.dtype()) || (tensor.dtype() == DType::U64 && tensor.integer(i) < 0);
    items.push_back(
        real ? spell_float(tensor.number(i), is_float(tensor.dtype()) ? tensor.dtype() : DType::F64)
             : std::to_string(tensor.integer(i)));
  }
  const bool filled = !items.empty() && std::ranges::count(items, items[0]) == tensor.count();
  return filled ? items[0] : "[" + join(items, ", ") + "]";
}

std::string spell_attribute(const Attribute& value, const AttributeSpec* spec) {
  const auto real = [](float number) {
    const std::string text = spell_float(number, DType::F32);
    return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
  };
  const auto quoted = [](const std::string& text) { return '"' + text + '"'; };
  if (const auto* integer = std::get_if<int64_t>(&value))
    return spec && spec->is_dtype ? std::string(dtype_name(static_cast<DType>(*integer)))
                                  : std::to_string(*integer);
  if (const auto* number = std::get_if<float>(&value)) return real(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return quoted(*text);
  if (const auto* numbers = std::get_if<Floats>(&value))
    return "[" + join(*numbers, ", ", real) + "]";
  if (const auto* texts = std::get_if<Strings>(&value))
    return "[" + join(*texts, ", ", quoted) + "]";
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    const std::string contents = spell_contents(*tensor);
    return fmt::format("constant({}, {})",
                       tensor->rank() > 0 && contents[0] != '[' ? "[" + contents + "]" : contents,
                       dtype_name(tensor->dtype()));
  }
  return to_string(value);
}

class BlockWriter {
 public:
  BlockWriter(const Instance& instance, const OpSet& ops)
      : instance_(instance), ops_(ops), spellings_(instance.graph.value_id_limit()) {
    for (const auto& [name, size] : instance.sizes) names_.insert(name);
  }

  std::string write() {
    const Graph& graph = instance_.graph;
    for (size_t i = 0; i < graph.inputs().size(); ++i)
      declare("input ", *graph.inputs()[i], instance_.inputs[i].tensor);
    for (const Value* constant : graph.constants()) declare("const ", *constant, constant->tensor);
    for (const Node* node : graph.sorted_nodes()) write_node(*node);
    add_line("output", join(graph.outputs(), ", ", [&](const GraphOutput& output) {
               return spellings_[output.value->id()];
             }));
    add_line("expect", "unchanged");
    return "  test \"counterexample\" {\n" + text_ + "  }\n";
  }

 private:
  void add_line(std::string_view word, const std::string& rest) {
    text_ += fmt::format("    {} {}\n", word, rest);
  }

  const std::string& name(const Value& value, const std::string& stem) {
    std::string name = stem;
    for (int number = 2; !names_.insert(name).second; ++number)
      name = stem + std::to_string(number);
    return spellings_[value.id()] = name;
  }

  void declare(std::string_view word, const Value& value, const Tensor& data) {
    // A test chooses the size of a symbolic dim, and so the values too.
    const std::string contents = value.type.sizes() ? " = " + spell_contents(data) : "";
    add_line(word,
             fmt::format("{}: {}{}", name(value, value.name), to_string(value.type), contents));
  }

  void write_node(const Node& node) {
    constexpr size_t kLongestInlined = 40;
    std::vector<std::string> arguments;
    for (const Value* input : node.inputs())
      arguments.push_back(input ? spellings_[input->id()] : "none");
    for (const auto& [key, value] : node.attributes)
      arguments.push_back(
          key + " = " +
          spell_attribute(value, lang::find_attribute_spec(ops_, ops_.find(node.op), key)));
    const std::string call = fmt::format("{}({})", node.op.str(), join(arguments, ", "));
    const Value& result = *node.output();
    const bool once = node.outputs().size() == 1 && result.uses().size() + result.is_output() == 1;
    if (once && (result.is_output() || call.size() <= kLongestInlined)) {
      spellings_[result.id()] = call;
      return;
    }
    add_line("let   ",
             join(node.outputs(), ", ", [&](const Value* value) { return name(*value, "t"); }) +
                 " = " + call);
  }

  const Instance& instance_;
  const OpSet& ops_;
  std::vector<std::string> spellings_;
  std::set<std::string> names_;
  std::string text_;
};

}  // namespace

std::string to_test_block(const Instance& instance, const OpSet& ops) {
  return BlockWriter(instance, ops).write();
}

}  // namespace rw::verify
