#include "engine/ops/standard/signature.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <stdexcept>

namespace rw {
namespace {

constexpr DTypeSet dtype_set(std::initializer_list<DType> dtypes) {
  DTypeSet set = 0;
  for (const DType dtype : dtypes) set |= dtype_bit(dtype);
  return set;
}

std::optional<DTypeSet> dtype_class(std::string_view name) {
  using enum DType;
  constexpr DTypeSet kFloats = dtype_set({F16, BF16, F32, F64});
  constexpr DTypeSet kSigned = dtype_set({I8, I16, I32, I64});
  constexpr DTypeSet kUnsigned = dtype_set({U8, U16, U32, U64});
  static constexpr std::pair<std::string_view, DTypeSet> kClasses[] = {
      {"float", kFloats},
      {"number", kFloats | kSigned | kUnsigned},
      {"any", kAnyDType},
      {"index", dtype_set({I32, I64})},
      {"wide", kFloats | dtype_set({I32, I64, U32, U64})},
      {"signed", kSigned},
      {"unsigned", kUnsigned},
      {"byte", dtype_set({I8, U8})},
      {"float8", dtype_set({F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ})},
      {"packed", dtype_set({I4, U4, I2, U2, F4E2M1, F6E2M3, F6E3M2})},
      // Sequences and optionals have no element type.
      {"sequence", dtype_bit(Undefined)},
  };
  for (const auto& [key, set] : kClasses) {
    if (key == name) return set;
  }
  const std::optional<DType> dtype = parse_dtype(name);
  return dtype ? std::optional(dtype_bit(*dtype)) : std::nullopt;
}

class SignatureParser {
 public:
  explicit SignatureParser(std::string_view text) : rest_(text) {}

  std::vector<Schema> parse() {
    std::vector<std::pair<std::string_view, int>> names;
    while (!take("(")) {
      const std::string_view name = word();
      expect("@");
      names.emplace_back(name, number<int>());
    }
    Schema shared;
    if (!at(";")) shared.inputs = formals();
    if (take(";")) {
      do shared.attributes.push_back(attribute());
      while (take(","));
    }
    expect(")");
    expect("->");
    shared.outputs = formals();
    shared.commutative = take("commutative");
    shared.random = take("random");
    if (!rest_.empty()) malformed();

    std::vector<Schema> schemas(names.size() - 1, shared);
    schemas.push_back(std::move(shared));
    for (size_t i = 0; i < names.size(); ++i) {
      schemas[i].name = names[i].first;
      schemas[i].since_opset = names[i].second;
    }
    return schemas;
  }

 private:
  [[noreturn]] void malformed() const {
    throw std::logic_error("malformed signature at: " + std::string(rest_));
  }

  bool at(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.starts_with(token);
  }

  bool take(std::string_view token) {
    if (!at(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) malformed();
  }

  std::string_view word() {
    at("");
    const auto in_word = [](char c) {
      return c == '_' || ('0' <= c && c <= '9') || ('a' <= (c | 0x20) && (c | 0x20) <= 'z');
    };
    const std::string_view found(rest_.begin(), std::ranges::find_if_not(rest_, in_word));
    if (found.empty()) malformed();
    rest_.remove_prefix(found.size());
    return found;
  }

  template <class Number>
  Number number() {
    at("");
    Number value{};
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) malformed();
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  AxisOf axis_of() {
    if (take("of input")) return AxisOf::FirstInput;
    return take("of output") ? AxisOf::FirstOutput : AxisOf::None;
  }

  DTypeSet dtypes(std::string_view first) {
    for (DTypeSet set = 0;; first = word()) {
      const std::optional<DTypeSet> part = dtype_class(first);
      if (!part) malformed();
      set |= *part;
      if (!take("|")) return set;
    }
  }

  void type(Formal& formal) {
    const std::string_view first = word();
    if (take("=")) groups_.emplace_back(first, dtypes(word()));
    for (size_t group = 0; group < groups_.size(); ++group) {
      if (groups_[group].first != first) continue;
      formal.dtypes = groups_[group].second;
      formal.type_group = static_cast<int>(group) + 1;
      return;
    }
    formal.dtypes = dtypes(first);
  }

  std::vector<Formal> formals() {
    std::vector<Formal> all;
    do {
      Formal& formal = all.emplace_back();
      formal.name = word();
      if (take("?")) formal.arity = Formal::Arity::Optional;
      if (take("...")) formal.arity = Formal::Arity::Variadic;
      expect(":");
      type(formal);
      formal.axis_of = axis_of();
    } while (take(","));
    return all;
  }

  void attribute_kind(AttributeSpec& spec) {
    static constexpr std::array<std::string_view, 9> kKinds{
        "int", "float", "string", "ints", "floats", "strings", "tensor", "graph", "opaque"};
    if (take("{")) {
      spec.kind = AttributeKind::String;
      while (!take("}")) spec.choices.emplace_back(word());
      return;
    }
    spec.is_dtype = take("dtype");
    const auto* found = std::ranges::find(kKinds, spec.is_dtype ? "int" : word());
    if (found == kKinds.end()) malformed();
    spec.kind = static_cast<AttributeKind>(found - kKinds.begin());
  }

  Attribute literal(AttributeKind kind) {
    if (kind == AttributeKind::Int) return number<int64_t>();
    if (kind == AttributeKind::Float) return number<float>();
    if (kind == AttributeKind::String) return std::string(word());
    Ints list;
    for (expect("["); !take("]");) list.push_back(number<int64_t>());
    return list;
  }

  AttributeSpec attribute() {
    AttributeSpec spec;
    spec.name = word();
    expect(":");
    attribute_kind(spec);
    spec.required = take("!");
    spec.axis_of = axis_of();
    if (!take("=")) return spec;
    if (rest_.substr(rest_.find_first_of("(,)")).starts_with("()")) {
      spec.derive_default = derived_default(word());
      expect("()");
    } else {
      spec.default_value = literal(*spec.kind);
    }
    return spec;
  }

  std::string_view rest_;
  std::vector<std::pair<std::string_view, DTypeSet>> groups_;
};

}  // namespace

std::vector<Schema> parse_signature(std::string_view signature) {
  return SignatureParser(signature).parse();
}

}  // namespace rw
