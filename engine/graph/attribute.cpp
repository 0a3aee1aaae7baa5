#include "engine/graph/attribute.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "engine/base/text.h"
#include "engine/graph/type.h"

namespace rw {
namespace {

struct AttributeSpeller {
  std::string operator()(int64_t value) const { return std::to_string(value); }
  std::string operator()(float value) const { return fmt::format("{}", value); }
  std::string operator()(const std::string& value) const { return '"' + printable(value) + '"'; }
  std::string operator()(const Tensor& value) const { return to_string(type_of(value)); }
  std::string operator()(const Subgraph&) const { return "<graph>"; }
  std::string operator()(const OpaqueAttribute&) const { return "<opaque>"; }
  template <class T>
  std::string operator()(const std::vector<T>& values) const {
    return "[" + join(values, ", ", *this) + "]";
  }
};

}  // namespace

std::string_view describe(AttributeKind kind) {
  static constexpr std::array<std::string_view, 9> kWords{
      "an integer",         "a float",          "a string",
      "a list of integers", "a list of floats", "a list of strings",
      "a tensor",           "a graph",          "an ONNX type or sparse tensor"};
  return kWords.at(static_cast<size_t>(kind));
}

std::string to_string(const Attribute& value) { return std::visit(AttributeSpeller{}, value); }

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

const Attribute* Attributes::find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

void Attributes::set(std::string_view name, Attribute value) {
  const auto place = std::ranges::lower_bound(entries_, name, std::less<>(), &Entry::first);
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, name, std::move(value));
  }
}

void Attributes::erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

bool Attributes::operator==(const Attributes& other) const { return entries_ == other.entries_; }

}  // namespace rw
