#pragma once

// The attribute values of nodes.

#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/graph/tensor.h"

namespace rw {

class Graph;

/// A serialised ONNX AttributeProto of a kind that is only carried (type, sparse tensor, lists).
struct OpaqueAttribute {
  std::string bytes;
  bool operator==(const OpaqueAttribute&) const = default;
};

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;
using Subgraph = std::shared_ptr<Graph>;
/// Element types, such as Cast's `to`, are integers here as in ONNX.
using Attribute = std::variant<int64_t, float, std::string, Ints, Floats, Strings, Tensor, Subgraph,
                               OpaqueAttribute>;

/// In the order of Attribute's alternatives.
enum class AttributeKind : uint8_t {
  Int,
  Float,
  String,
  Ints,
  Floats,
  Strings,
  Tensor,
  Graph,
  Opaque
};
inline AttributeKind kind_of(const Attribute& value) {
  return static_cast<AttributeKind>(value.index());
}
/// "an integer", "a list of floats".
std::string_view describe(AttributeKind kind);
std::string to_string(const Attribute& value);

/// A node's attributes, sorted by name. An extension attribute's name contains a dot.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  const Attribute* find(std::string_view name) const;
  /// Null if absent or of another kind.
  template <class T>
  const T* get_if(std::string_view name) const {
    return std::get_if<T>(find(name));
  }
  template <class T>
  T get_or(std::string_view name, T fallback) const {
    const T* found = get_if<T>(name);
    return found ? *found : std::move(fallback);
  }
  void set(std::string_view name, Attribute value);
  void erase(std::string_view name);

  bool empty() const { return entries_.empty(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }
  bool operator==(const Attributes& other) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace rw
