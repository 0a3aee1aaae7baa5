#include "engine/io/json/carried.h"

#include <algorithm>
#include <array>

#include "engine/io/onnx/wire.h"
#include "engine/io/shared/base64.h"

namespace rw::io {
namespace {

struct CarriedField {
  enum Kind : uint8_t { Integer, Text, Entries };

  Carrier carrier;
  std::string_view key;
  int number;
  Kind kind;
};

constexpr std::array kCarriedFields{
    CarriedField{Carrier::Model, "ir_version", 1, CarriedField::Integer},
    CarriedField{Carrier::Model, "producer_name", 2, CarriedField::Text},
    CarriedField{Carrier::Model, "producer_version", 3, CarriedField::Text},
    CarriedField{Carrier::Model, "domain", 4, CarriedField::Text},
    CarriedField{Carrier::Model, "model_version", 5, CarriedField::Integer},
    CarriedField{Carrier::Model, "doc", 6, CarriedField::Text},
    CarriedField{Carrier::Graph, "doc", 10, CarriedField::Text},
    CarriedField{Carrier::Graph, "metadata", 16, CarriedField::Entries},
    CarriedField{Carrier::Node, "doc", 6, CarriedField::Text},
    CarriedField{Carrier::Node, "metadata", 9, CarriedField::Entries},
    CarriedField{Carrier::Value, "doc", 3, CarriedField::Text},
    CarriedField{Carrier::Value, "metadata", 4, CarriedField::Entries},
};

bool holds(const CarriedField& known, Carrier carrier, const wire::Field& field) {
  return known.carrier == carrier && known.number == field.number &&
         (known.kind == CarriedField::Integer ? field.is_integer : field.is_delimited);
}

void put_field(std::string& out, CarriedField::Kind kind, const std::vector<wire::Field>& fields) {
  if (kind == CarriedField::Integer)
    return put_integer(out, static_cast<int64_t>(fields.back().integer));
  if (kind == CarriedField::Text) return put_text(out, fields.back().payload);
  JsonList entries(out, '{');
  for (const wire::Field& entry : fields) {
    put_text(entries.key(wire::payload(entry.payload, 1)), wire::payload(entry.payload, 2));
  }
  entries.close();
}

}  // namespace

std::span<const std::string_view> carried_keys(Carrier carrier) {
  static constexpr std::array<std::string_view, 8> kKeys{
      "doc",           "metadata",         "onnx",   "ir_version",
      "producer_name", "producer_version", "domain", "model_version"};
  return std::span(kKeys).first(carrier == Carrier::Model ? kKeys.size() : 3);
}

bool put_carried(JsonList& object, Carrier carrier, std::string_view extra) {
  if (extra.empty()) return false;
  std::array<std::vector<wire::Field>, kCarriedFields.size()> found;
  std::string rest;
  wire::for_each_field(extra, [&](const wire::Field& field) {
    const auto* known = std::ranges::find_if(
        kCarriedFields, [&](const CarriedField& one) { return holds(one, carrier, field); });
    if (known == kCarriedFields.end()) {
      rest += field.whole;
    } else {
      found[known - kCarriedFields.begin()].push_back(field);
    }
  });
  for (size_t i = 0; i < found.size(); ++i) {
    if (!found[i].empty())
      put_field(object.key(kCarriedFields[i].key), kCarriedFields[i].kind, found[i]);
  }
  if (!rest.empty()) put_name(object.key("onnx"), to_base64(rest));
  return !rest.empty();
}

std::string read_carried(Json object, Carrier carrier) {
  std::string extra;
  for (const CarriedField& known : kCarriedFields) {
    const std::optional<Json> json =
        known.carrier == carrier ? object.find(known.key) : std::nullopt;
    if (!json) continue;
    if (known.kind == CarriedField::Integer) extra += wire::integer(known.number, json->integer());
    if (known.kind == CarriedField::Text) extra += wire::delimited(known.number, read_text(*json));
    if (known.kind != CarriedField::Entries) continue;
    for (const auto [key, value] : json->members()) {
      extra += wire::delimited(known.number,
                               wire::delimited(1, key) + wire::delimited(2, read_text(value)));
    }
  }
  if (const std::optional<Json> rest = object.find("onnx")) {
    rest->within([] { return std::string("\"onnx\""); },
                 [&] {
                   wire::for_each_field(from_base64(rest->text()),
                                        [&](const wire::Field& field) { extra += field.whole; });
                 });
  }
  return extra;
}

}  // namespace rw::io
