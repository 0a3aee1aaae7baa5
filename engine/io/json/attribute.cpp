#include "engine/io/json/attribute.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/io/json/spelling.h"
#include "engine/io/json/tensor.h"
#include "engine/io/shared/base64.h"

namespace rw::io {
namespace {

/// In the order of AttributeKind.
constexpr std::array<std::string_view, 9> kKindTags{"int",     "float",  "string", "ints", "floats",
                                                    "strings", "tensor", "graph",  "onnx"};

float read_float(Json json) {
  const auto number = static_cast<float>(json.number());
  if (std::isinf(number) != std::isinf(json.number())) json.expected("a value that f32 can hold");
  return number;
}

template <class List, class Read>
List read_list(Json json, Read read) {
  List list;
  for (const Json item : json.items()) list.push_back(read(item));
  return list;
}

Attribute read_as(AttributeKind kind, Json json) {
  switch (kind) {
    case AttributeKind::Int: return json.integer();
    case AttributeKind::Float: return read_float(json);
    case AttributeKind::String: return read_text(json);
    case AttributeKind::Ints:
      return read_list<Ints>(json, [](Json item) { return item.integer(); });
    case AttributeKind::Floats: return read_list<Floats>(json, read_float);
    case AttributeKind::Strings: return read_list<Strings>(json, read_text);
    case AttributeKind::Opaque: return OpaqueAttribute{from_base64(json.text())};
    default: json.expected(describe(kind));
  }
}

AttributeKind spelled_kind(Json json) {
  if (json.is_object() && !json.find("bytes")) json.expected("an attribute's value");
  if (json.is_string() || json.is_object()) return AttributeKind::String;
  if (!json.is_array())
    return json.kind() == Json::Kind::Float ? AttributeKind::Float : AttributeKind::Int;
  size_t texts = 0, floats = 0;
  for (const Json item : json.items()) {
    texts += item.is_string() || item.is_object();
    floats += item.kind() == Json::Kind::Float;
  }
  if (texts > 0 && texts == json.size()) return AttributeKind::Strings;
  return texts + floats > 0 ? AttributeKind::Floats : AttributeKind::Ints;
}

/// Whether `spelled_kind` gives its kind back.
bool shows_its_kind(const Attribute& value) {
  const auto finite = [](float number) { return std::isfinite(number); };
  if (const auto* number = std::get_if<float>(&value)) return finite(*number);
  if (const auto* numbers = std::get_if<Floats>(&value))
    return std::ranges::any_of(*numbers, finite);
  if (const auto* texts = std::get_if<Strings>(&value)) return !texts->empty();
  return true;
}

void put_bare(std::string& out, const Attribute& value) {
  const auto put_float = [](std::string& text, float number) { put_number(text, number); };
  switch (kind_of(value)) {
    case AttributeKind::Int: return put_integer(out, std::get<int64_t>(value));
    case AttributeKind::Float: return put_float(out, std::get<float>(value));
    case AttributeKind::String: return put_text(out, std::get<std::string>(value));
    case AttributeKind::Ints: return put_list(out, std::get<Ints>(value), put_integer);
    case AttributeKind::Floats: return put_list(out, std::get<Floats>(value), put_float);
    case AttributeKind::Strings: return put_list(out, std::get<Strings>(value), put_text);
    default: return put_name(out, to_base64(std::get<OpaqueAttribute>(value).bytes));
  }
}

}  // namespace

const AttributeSpec* find_attribute_spec(const OpSet& ops, OpName op, std::string_view name) {
  const Schema* schema = ops.find(op);
  if (!schema) return nullptr;
  if (const AttributeSpec* own = schema->find_attribute(name)) return own;
  for (const auto& extension : ops.extensions()) {
    const auto found = std::ranges::find(extension->parameters, name, &AttributeSpec::name);
    if (found != extension->parameters.end()) return &*found;
  }
  return nullptr;
}

Attribute read_attribute(Json json, const AttributeSpec* spec) {
  if (json.is_object() && json.size() == 1) {
    const auto [tag, tagged] = *json.members();
    const auto* kind = std::ranges::find(kKindTags, tag);
    if (kind != kKindTags.end())
      return read_as(static_cast<AttributeKind>(kind - kKindTags.begin()), tagged);
  }
  if (spec && spec->is_dtype && json.is_string()) return static_cast<int64_t>(read_dtype(json));
  return read_as(spec && spec->kind ? *spec->kind : spelled_kind(json), json);
}

void put_attribute(std::string& out, const Attribute& value, const AttributeSpec* spec) {
  const auto* integer = std::get_if<int64_t>(&value);
  if (spec && spec->is_dtype && integer && *integer > 0 && *integer < kDTypeCount) {
    return put_name(out, dtype_name(static_cast<DType>(*integer)));
  }
  const AttributeKind kind = kind_of(value);
  const bool clear = spec && spec->kind ? kind == *spec->kind : shows_its_kind(value);
  if (clear && kind != AttributeKind::Opaque) return put_bare(out, value);
  JsonList tagged(out, '{');
  put_bare(tagged.key(kKindTags[static_cast<size_t>(kind)]), value);
  tagged.close();
}

}  // namespace rw::io
