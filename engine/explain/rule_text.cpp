#include "engine/explain/rule_text.h"

#include <cmath>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/lang/eval/op_call.h"

namespace rw::explain {
namespace {

/// The fewest digits that read back as the same element.
std::string spell_float(double number, DType dtype) {
  if (std::isnan(number)) return "inf - inf";
  for (int digits = 4; digits < 17; ++digits) {
    std::string text = fmt::format("{:.{}g}", number, digits);
    const double rounded = std::strtod(text.c_str(), nullptr);
    if (Tensor::scalar(dtype, rounded).number(0) == number) return fmt::format("{}", rounded);
  }
  return fmt::format("{}", number);
}

std::string spell_attribute(const Attribute& value, const AttributeSpec* spec) {
  const auto real = [](float number) {
    const std::string text = spell_float(number, DType::F32);
    return text.find_first_of(".ei") == std::string::npos ? text + ".0" : text;
  };
  if (const auto* integer = std::get_if<int64_t>(&value))
    return spec && spec->is_dtype ? std::string(dtype_name(static_cast<DType>(*integer)))
                                  : std::to_string(*integer);
  if (const auto* number = std::get_if<float>(&value)) return real(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return spell_string(*text);
  if (const auto* numbers = std::get_if<Floats>(&value))
    return "[" + join(*numbers, ", ", real) + "]";
  if (const auto* texts = std::get_if<Strings>(&value))
    return "[" + join(*texts, ", ", spell_string) + "]";
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    const std::string contents = spell_contents(*tensor);
    return fmt::format("constant({}, {})",
                       tensor->rank() > 0 && contents[0] != '[' ? "[" + contents + "]" : contents,
                       dtype_name(tensor->dtype()));
  }
  return to_string(value);
}

}  // namespace

std::string spell_string(std::string text) {
  for (size_t i = text.size(); i-- > 0;) {
    if (static_cast<unsigned char>(text[i]) < ' ' || text[i] == '\x7f') text[i] = ' ';
    if (text[i] == '"' || text[i] == '\\') text.insert(i, 1, '\\');
  }
  return '"' + text + '"';
}

std::string spell_contents(const Tensor& tensor) {
  std::vector<std::string> items;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const bool real =
        is_float(tensor.dtype()) || (tensor.dtype() == DType::U64 && tensor.integer(i) < 0);
    items.push_back(
        real ? spell_float(tensor.number(i), is_float(tensor.dtype()) ? tensor.dtype() : DType::F64)
        : tensor.integer(i) == INT64_MIN ? fmt::format("{} - 1", INT64_MIN + 1)
                                         : std::to_string(tensor.integer(i)));
  }
  const bool filled = !items.empty() && std::ranges::count(items, items[0]) == tensor.count();
  return filled ? items[0] : "[" + join(items, ", ") + "]";
}

std::string spell_call(const OpSet& ops, const Node& node, std::vector<std::string> operands) {
  for (const auto& [key, value] : node.attributes)
    operands.push_back(
        key + " = " +
        spell_attribute(value, lang::find_attribute_spec(ops, ops.find(node.op), key)));
  return fmt::format("{}({})", node.op.str(), join(operands, ", "));
}

}  // namespace rw::explain
