#include "engine/io/paddle/program.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "engine/base/text.h"

namespace rw::io::paddle {
namespace {

/// Attributes that any op may have, and that say nothing of what it computes.
constexpr std::array<std::string_view, 10> kBookkeeping{
    "place",        "stop_gradient", "persistable", "trainable", "op_callstack",
    "op_namescope", "op_role",       "op_device",   "chunk_id",  "origin_id"};

Json only_item(Json list, std::string_view what) {
  const auto items = list.items();
  if (list.size() != 1) list.expected(fmt::format("one {}", what));
  return *items.begin();
}

/// Anything but a dense tensor of a type that we have stays unknown.
Type decode_tensor_type(Json json) {
  static const std::map<std::string_view, DType> kElements{
      {"0.t_bool", DType::Bool}, {"0.t_i8", DType::I8},     {"0.t_ui8", DType::U8},
      {"0.t_i16", DType::I16},   {"0.t_i32", DType::I32},   {"0.t_i64", DType::I64},
      {"0.t_f16", DType::F16},   {"0.t_bf16", DType::BF16}, {"0.t_f32", DType::F32},
      {"0.t_f64", DType::F64}};
  if (json.at("#").text() != "0.t_dtensor") return {};
  const Json fields = json.at("D");
  auto field = fields.items().begin();
  if (fields.size() < 2) fields.expected("an element type and dims");
  const auto element = kElements.find((*field).at("#").text());
  ++field;
  Type type{element == kElements.end() ? DType::Undefined : element->second, Shape()};
  for (const Json dim : (*field).items()) {
    if (type.shape->size() == kMaxRank)
      dim.reject(fmt::format("rank {} is above the limit of {}", (*field).size(), kMaxRank));
    type.shape->push_back(dim.integer() < 0 ? Dim::unknown() : Dim(dim.integer()));
  }
  return type;
}

Variable decode_variable(Json json, std::string_view id_key) {
  Variable variable{json.at(id_key).integer()};
  const Json type = json.at("TT");
  variable.is_list = type.at("#").text() == "0.t_vec";
  if (!variable.is_list) return variable.types = {decode_tensor_type(type)}, variable;
  for (const Json item : type.at("D").items()) variable.types.push_back(decode_tensor_type(item));
  return variable;
}

/// A truth value is 0 or 1. Paddle writes any scalar as a double, so one that is whole is kept as
/// an integer: a float attribute would round it.
Attribute decode_scalar(Json json) {
  if (json.is_string()) return std::string(json.text());
  if (json.kind() != Json::Kind::Float) return json.integer();
  constexpr double kPastIntegers = 0x1p63;
  const double number = json.number();
  if (number == kPastIntegers) return INT64_MAX;
  if (number == std::floor(number) && number >= -kPastIntegers && number < kPastIntegers)
    return static_cast<int64_t>(number);
  return static_cast<float>(number);
}

Attribute decode_attribute(Json json);

Attribute decode_list(Json json) {
  Ints integers;
  Floats numbers;
  Strings texts;
  for (const Json item : json.items()) {
    const Attribute value = item.is_object() ? decode_attribute(item) : decode_scalar(item);
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      integers.push_back(*integer);
      numbers.push_back(static_cast<float>(*integer));
    } else if (const auto* number = std::get_if<float>(&value)) {
      numbers.push_back(*number);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      texts.push_back(*text);
    }
  }
  if (integers.size() == json.size()) return integers;
  if (numbers.size() == json.size()) return numbers;
  if (texts.size() != json.size()) json.expected("a list of numbers or of strings");
  return texts;
}

Attribute decode_attribute(Json json) {
  if (const std::optional<Json> special = json.find("VD")) {
    if (special->text() == "INF") return INFINITY;
    if (special->text() == "-INF") return -INFINITY;
    if (special->text() != "NaN") special->expected("INF, -INF or NaN");
    return NAN;
  }
  const Json value = json.at("D");
  if (!value.is_array()) return decode_scalar(value);
  if (json.at("#").text() != "1.a_scalar" || value.size() != 2) return decode_list(value);
  // The name of its type comes first.
  auto item = value.items().begin();
  ++item;
  return decode_scalar(*item);
}

void decode_parameter(Json json, Operation& operation) {
  std::optional<Json> last;
  for (const Json item : json.at("A").items()) last = item;
  if (!last) json.at("A").expected("a list that ends in the parameter's name");
  operation.attributes.set("name", std::string(last->text()));
  operation.results = {decode_variable(json.at("O"), "%")};
  // The first flag says whether it persists.
  const std::optional<Json> flags = json.find("OA");
  if (flags && flags->size() > 0 && (*flags->items().begin()).integer() == 0)
    operation.name = "scratch";
}

Block decode_region(Json json);

void decode_operation(Json json, Operation& operation) {
  if (operation.name == "p") return decode_parameter(json, operation);
  for (const Json operand : json.at("I").items())
    operation.operands.push_back(operand.at("%").integer());
  for (const Json result : json.at("O").items())
    operation.results.push_back(decode_variable(result, "%"));
  for (const Json attribute : json.at("A").items()) {
    const std::string_view name = attribute.at("N").text();
    if (name == "struct_name") {
      operation.layer = attribute.at("AT").at("D").text();
    } else if (std::ranges::count(kBookkeeping, name) == 0) {
      operation.attributes.set(name, decode_attribute(attribute.at("AT")));
    }
  }
}

Block decode_region(Json json) {
  const Json contents = only_item(json.at("blocks"), "block");
  Block block;
  for (const Json argument : contents.at("args").items())
    block.arguments.push_back(decode_variable(argument, "#"));
  for (const Json item : contents.at("ops").items()) {
    Operation& operation = block.operations.emplace_back();
    operation.name = item.at("#").text();
    item.within([&] { return fmt::format("op '{}'", printable(short_name(operation))); },
                [&] { decode_operation(item, operation); });
    if (const std::optional<Json> regions = item.find("regions")) {
      for (const Json region : regions->items()) operation.blocks.push_back(decode_region(region));
    }
  }
  return block;
}

}  // namespace

Block decode_program(Json root) {
  const Json heading = root.at("base_code"), version = heading.at("version");
  if (heading.at("magic").text() != "pir") heading.at("magic").expected("\"pir\"");
  if (version.integer() > kNewestVersion) {
    version.reject(fmt::format(
        "this Paddle program has format version {}, and this release reads versions up to {}; "
        "export the model with paddlepaddle 3.3 or earlier, or use a newer rwengine",
        version.integer(), kNewestVersion));
  }
  return decode_region(only_item(root.at("program").at("regions"), "region"));
}

std::string_view short_name(const Operation& operation) {
  const std::string_view name = operation.name;
  const bool is_numbered = name.size() > 2 && name[1] == '.' && name[0] >= '0' && name[0] <= '9';
  return is_numbered ? name.substr(2) : name;
}

}  // namespace rw::io::paddle
