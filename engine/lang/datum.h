#pragma once

// The values of the rule language.

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/ops/schema.h"

namespace rw::lang {

/// What a name or an expression stands for while a rule runs. Copies are cheap.
class Datum {
 public:
  using List = std::vector<Datum>;
  struct Unbound {};
  struct None {};
  struct Integer {
    Dim dim;
    /// Above 0 for an axis, which compares modulo this rank.
    int axis_rank = 0;
  };
  /// A pattern's parameter is its caller's name.
  struct Alias {
    Datum* target;
  };

  Datum() = default;
  Datum(None none) : state_(none) {}
  Datum(Integer integer) : state_(integer) {}
  Datum(Alias alias) : state_(alias) {}
  Datum(Dim dim) : state_(Integer{dim}) {}
  Datum(int64_t integer) : Datum(Dim(integer)) {}
  explicit Datum(bool truth) : state_(truth) {}
  Datum(double number) : state_(number) {}
  Datum(DType dtype) : state_(dtype) {}
  /// Null gives `none`.
  Datum(Value* value) { value ? void(state_ = value) : void(state_ = None{}); }
  Datum(std::string text) { own(std::make_shared<const std::string>(std::move(text))); }
  Datum(List items);
  Datum(Attributes attributes) { own(std::make_shared<const Attributes>(std::move(attributes))); }
  /// For attributes with no other form here: tensors and graphs.
  explicit Datum(std::shared_ptr<const Attribute> attribute) { own(std::move(attribute)); }

  /// The op's name as a string.
  static Datum name_of(OpName op) {
    Datum datum;
    datum.state_ = &op.str();
    return datum;
  }
  /// A number read from a tensor or an attribute, which equals whatever rounds to it.
  static Datum rounded(double number, DType dtype) {
    Datum datum = number;
    datum.rounding_ = dtype;
    return datum;
  }
  /// An operand whose elements compare modulo `rank`, if that is above 0.
  static Datum axes(Value* value, int rank) {
    Datum datum = value;
    datum.axis_rank_ = rank;
    return datum;
  }
  DType rounding() const { return rounding_; }
  int axis_rank() const { return as<Integer>() ? as<Integer>()->axis_rank : axis_rank_; }

  /// Each of these is null when the datum is of another kind.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&state_);
  }
  const std::string* text() const { return shared<std::string>(); }
  const List* list() const {
    const Nested* nested = shared<Nested>();
    return nested ? &nested->items : nullptr;
  }
  const Attributes* attributes() const { return shared<Attributes>(); }
  const Attribute* attribute() const { return shared<Attribute>(); }
  Value* value() const { return as<Value*>() ? *as<Value*>() : nullptr; }
  bool is_bound() const { return !as<Unbound>(); }
  /// A name that nothing bound reads as `none`.
  bool is_none() const { return as<None>() || as<Unbound>(); }

  /// These convert where nothing is lost, and otherwise throw.
  Dim to_dim() const;
  int64_t to_integer() const;
  double to_number() const;
  bool to_bool() const;
  DType to_dtype() const;
  Value& to_value() const;
  const List& to_list() const;

 private:
  struct Nested {
    List items;
    int depth;
    int64_t leaves;
  };
  template <class T>
  const T* shared() const {
    const auto* pointer = as<const T*>();
    return pointer ? *pointer : nullptr;
  }
  template <class T>
  void own(std::shared_ptr<const T> object) {
    state_ = object.get();
    owner_ = std::move(object);
  }

  /// Trivial to copy, since `owner_` keeps alive what it points to.
  std::variant<Unbound, None, bool, Integer, double, DType, Value*, Alias, const std::string*,
               const Nested*, const Attributes*, const Attribute*>
      state_;
  DType rounding_ = DType::Undefined;
  int axis_rank_ = 0;
  std::shared_ptr<const void> owner_;
};

/// The names of one rule, pattern, function or test, by slot.
using Frame = std::vector<Datum>;

inline Datum& cell(Frame& frame, int slot) {
  const auto* alias = frame[slot].as<Datum::Alias>();
  return alias ? *alias->target : frame[slot];
}

template <class Range>
Datum list_of(const Range& items) {
  return Datum::List(items.begin(), items.end());
}

/// Whether `found`, an element of this float type, is `number` to the rounding of the type.
bool rounds_to(double number, double found, DType dtype);
/// Empty where symbolic dims leave it open.
std::optional<bool> compare_equal(const Datum& a, const Datum& b);
std::string to_string(const Datum& datum);

}  // namespace rw::lang
