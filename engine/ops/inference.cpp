#include "engine/ops/inference.h"

#include <algorithm>

#include "engine/base/scoped.h"
#include "engine/base/text.h"
#include "engine/graph/dim_polynomial.h"

namespace rw {
namespace {

/// Longer inputs are data, not lists of sizes or axes.
constexpr int64_t kMaxListLength = int64_t{1} << 16;
/// A symbolic number with a larger factor is no ordinary size.
constexpr int64_t kMaxSizeFactor = int64_t{1} << 20;

thread_local const absl::FunctionRef<void(Dim, Dim)>* meeting_watcher = nullptr;

Bounds range_of_dtype(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  if (dtype == DType::I64) return {};
  const int64_t span = int64_t{1} << dtype_bits(dtype);
  return is_signed(dtype) ? Bounds{-span / 2, span / 2 - 1} : Bounds{0, span - 1};
}

bool is_ordinary_size(Dim number) {
  return !number.is_opaque() &&
         std::ranges::all_of(number.polynomial()->terms, [](const DimTerm& term) {
           return -kMaxSizeFactor <= term.coefficient && term.coefficient <= kMaxSizeFactor;
         });
}

/// What is left of `number` in a type that may be too narrow for it.
Dim narrowed(Dim number, DType dtype) {
  const Bounds range = range_of_dtype(dtype), bounds = number.bounds();
  if (range.low <= bounds.low && bounds.high <= range.high) return number;
  // A model that computes its sizes in i32 works only while they fit.
  if (dtype == DType::I32 && !number.is_constant() && is_ordinary_size(number)) return number;
  return Dim::unknown(range);
}

/// A size as a product of one that is never less, and of 0 if it is empty or else 1. Broadcasting
/// gives sizes of that form, and taking them apart again keeps a chain of broadcasts short.
std::pair<Dim, Dim> length_and_filled(Dim size) {
  const std::vector<DimTerm>& terms = size.polynomial()->terms;
  if (terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 2) {
    const Dim filled = dim_of_atom(terms[0].factors[0]), length = dim_of_atom(terms[0].factors[1]);
    if (filled.bounds() == Bounds{0, 1} && provably_less_equal(filled, length))
      return {length, filled};
  }
  return {size, min(size, 1)};
}

bool can_broadcast(Dim from, Dim to) {
  note_meeting(from, to);
  return from == 1 || compare_equal(from, to) != false || compare_equal(from, 1) != false;
}

/// Whether `b` is 1 whenever `a` is, so that broadcasting them always gives `a`.
bool is_unit_with(Dim a, Dim b) {
  if (a.bounds().low != 1) return false;
  // A sum of symbols is least only when each of them is.
  for (const DimTerm& term : a.polynomial()->terms) {
    const bool symbol = term.factors.size() == 1 && term.factors[0]->kind == DimAtom::Kind::Symbol;
    if (!term.factors.empty() && (!symbol || term.coefficient < 1)) return false;
  }
  const std::vector<Dim> least = a.symbols();
  return b.evaluate([&](const std::string& name) -> std::optional<int64_t> {
    const auto named = [&](Dim symbol) { return *symbol.symbol_name() == name; };
    const auto found = std::ranges::find_if(least, named);
    return found == least.end() ? std::nullopt : std::optional(found->bounds().low);
  }) == 1;
}

/// The atom of a term that is `sign * min(something, constant)`, else null.
const DimAtom* capped_atom(const DimTerm& term, int64_t sign) {
  if (term.coefficient != sign || term.factors.size() != 1) return nullptr;
  const DimAtom* atom = term.factors[0];
  return atom->kind == DimAtom::Kind::Min && atom->right.is_constant() ? atom : nullptr;
}

}  // namespace

const Shape* Inference::shape(size_t slot) const {
  const Value* value = node.input(slot);
  return value && value->type.shape ? &*value->type.shape : nullptr;
}

const Shape* Inference::shape(size_t slot, size_t least_rank, size_t most_rank) const {
  const Shape* found = shape(slot);
  if (!found || (least_rank <= found->size() && found->size() <= most_rank)) return found;
  const std::string wanted = least_rank == most_rank ? std::to_string(least_rank)
                             : most_rank == kMaxRank
                                 ? fmt::format("{} or more", least_rank)
                                 : fmt::format("{} to {}", least_rank, most_rank);
  fail("input '{}' must have rank {}, not {}", schema_.input_at(slot)->name, wanted, found->size());
}

const Elements* Inference::elements(size_t slot) const {
  const Value* value = node.input(slot);
  return value && value->elements && value->type.shape ? &*value->elements : nullptr;
}

std::optional<Elements> Inference::list(size_t slot) const {
  if (const Elements* tracked = elements(slot)) return *tracked;
  const Shape* dims = shape(slot);
  if (!dims) return std::nullopt;
  const Dim length = product(*dims);
  if (!length.is_constant() || length.value() > kMaxListLength) return std::nullopt;
  const Value& value = *node.input(slot);
  const bool readable = value.is_constant && is_integer(value.type.dtype);
  Elements items;
  for (int64_t i = 0; i < length.value(); ++i) {
    items.push_back(readable ? value.tensor.integer(i) : Dim::unknown({}));
  }
  return items;
}

std::optional<Ints> Inference::integers(size_t slot) const {
  const std::optional<Elements> items = list(slot);
  if (!items) return std::nullopt;
  Ints constants;
  constants.reserve(items->size());
  for (const Dim item : *items) {
    if (!item.is_constant()) return std::nullopt;
    constants.push_back(item.value());
  }
  return constants;
}

std::optional<std::vector<double>> Inference::numbers(size_t slot) const {
  const Value* value = node.input(slot);
  if (value && value->is_constant && is_computable(value->type.dtype) &&
      value->tensor.count() <= kMaxKnownElements) {
    return value->tensor.numbers();
  }
  const std::optional<Ints> whole = elements(slot) ? integers(slot) : std::nullopt;
  if (!whole) return std::nullopt;
  return std::vector<double>(whole->begin(), whole->end());
}

Dim Inference::size(size_t slot) const {
  const Elements* items = elements(slot);
  if (!items) return Dim::unknown();
  if (items->size() != 1) fail("input '{}' must hold one number", schema_.input_at(slot)->name);
  return items->front();
}

const Attribute& Inference::attribute(std::string_view name) const {
  const Attribute* found = node.attributes.find(name);
  return found ? *found : schema_.find_attribute(name)->default_value.value();
}

void Inference::set_dtype(DType dtype, size_t result) {
  if (Value* value = node.output(result)) value->type.dtype = dtype;
}

void Inference::set_shape(Shape shape, size_t result) {
  if (shape.size() > kMaxRank) fail("a rank of {} is over the limit of {}", shape.size(), kMaxRank);
  for (const Dim dim : shape) {
    if (dim.bounds().high < 0) fail("the result's shape would be {}", to_string(shape));
  }
  if (Value* value = node.output(result)) value->type.shape = std::move(shape);
}

void Inference::copy_shape(size_t slot, size_t result) {
  Value* value = node.output(result);
  if (value && shape(slot)) value->type.shape = *shape(slot);
}

std::optional<Sizes> Inference::tracked_sizes(size_t result) const {
  const Value* value = node.output(result);
  if (!value || !value->type.shape) return std::nullopt;
  const DType dtype = value->type.dtype;
  if (dtype != DType::Bool && (!is_integer(dtype) || dtype == DType::U64)) return std::nullopt;
  int64_t count = 1;
  for (const Dim dim : *value->type.shape) {
    if (!dim.is_constant() || dim.value() > kMaxKnownElements) return std::nullopt;
    count *= dim.value();
    if (count > kMaxKnownElements) return std::nullopt;
  }
  return value->type.sizes();
}

void Inference::set_elements(absl::FunctionRef<Dim(Position)> element, size_t result) {
  const std::optional<Sizes> sizes = tracked_sizes(result);
  if (!sizes) return;
  Value& value = *node.output(result);
  Elements items(element_count(*sizes));
  Sizes position(sizes->size());
  for (Dim& item : items) {
    item = narrowed(element(position), value.type.dtype);
    for (size_t axis = position.size(); axis-- > 0 && ++position[axis] == (*sizes)[axis];) {
      position[axis] = 0;
    }
  }
  value.elements = std::move(items);
}

void Inference::keep_elements() {
  const Elements* items = elements(0);
  if (!items) return;
  const std::optional<Sizes> sizes = tracked_sizes(0);
  if (sizes && element_count(*sizes) == std::ssize(*items)) node.output()->elements = *items;
}

void Inference::require(Dim size, Bounds bounds) const {
  const Bounds known = size.bounds();
  const bool implied = bounds.low <= known.low && known.high <= bounds.high;
  if (scope.requirements && !implied && !size.is_opaque()) {
    scope.requirements->push_back({&node, size, bounds});
  }
}

/// `cut` may be what is left of a slice `whole` long that can run past the end of a table, such as
/// one of positions. Broadcasting the two shows that it does not.
void Inference::require_uncut(Dim whole, Dim cut) const {
  const std::vector<DimTerm>& terms = cut.polynomial()->terms;
  for (const DimTerm& term : terms) {
    const DimAtom* end = capped_atom(term, 1);
    if (!end) continue;
    const Dim start = dim_of_atom(end) - cut, length = end->right;
    if (start.is_constant() && end->left - start == whole) {
      const Dim room = length - start;
      if (room.is_constant() && room.value() > 1) require(whole, {0, room.value()});
    }
    for (const DimTerm& other : terms) {
      const DimAtom* first = capped_atom(other, -1);
      if (first && first->right == length && dim_of_atom(first) == start &&
          end->left - first->left == whole && provably_less_equal(1, whole)) {
        require(first->left, {0, length.value() - 1});
      }
    }
  }
}

Dim Inference::broadcast(Dim a, Dim b) const {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (!can_broadcast(a, b) && !can_broadcast(b, a)) {
    fail("sizes {} and {} do not broadcast", printable(to_string(a)), printable(to_string(b)));
  }
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  if (scope.requirements) {
    require_uncut(a, b);
    require_uncut(b, a);
  }
  if (is_unit_with(a, b)) return a;
  if (is_unit_with(b, a)) return b;
  if (a.bounds().low > 1 && b.bounds().low > 1) return provably_less_equal(a, b) ? b : a;
  if (a.bounds().low > 1 || b.bounds().low > 1) return a.bounds().low > 1 ? a : b;
  if (provably_less_equal(1, a) && provably_less_equal(1, b)) return max(a, b);
  // An empty axis wins over one of size 1.
  if (a.is_opaque() || b.is_opaque()) return Dim::unknown();
  const auto [a_length, a_filled] = length_and_filled(a);
  const auto [b_length, b_filled] = length_and_filled(b);
  return max(a_length, b_length) * min(a_filled, b_filled);
}

Shape Inference::broadcast(std::span<const Dim> a, std::span<const Dim> b) const {
  const std::span<const Dim> longer = a.size() < b.size() ? b : a;
  Shape result(longer.begin(), longer.end());
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    result[result.size() - back] = broadcast(a[a.size() - back], b[b.size() - back]);
  }
  return result;
}

void watch_meetings(absl::FunctionRef<void(Dim, Dim)> meet, absl::FunctionRef<void()> work) {
  const Scoped watching(meeting_watcher, &meet);
  work();
}

void note_meeting(Dim a, Dim b) {
  if (meeting_watcher && a != b) (*meeting_watcher)(a, b);
}

bool is_watching_meetings() { return meeting_watcher != nullptr; }

Dim element_at(const Value& value, Position position) {
  const Shape& shape = *value.type.shape;
  position = position.last(shape.size());
  int64_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) index = index * shape[axis].value() + position[axis];
  }
  return value.elements->at(index);
}

std::vector<size_t> checked_axes(const Ints& axes, size_t rank) {
  std::vector<size_t> checked;
  checked.reserve(axes.size());
  for (const int64_t given : axes) {
    const size_t axis = checked_axis(given, rank);
    if (std::ranges::count(checked, axis) > 0) fail("axis {} is named twice", axis);
    checked.push_back(axis);
  }
  return checked;
}

Dim same_size(Dim a, Dim b, std::string_view what) {
  if (a == b) return a;
  note_meeting(a, b);
  if (compare_equal(a, b) == false) {
    fail("{} differ: {} and {}", what, printable(to_string(a)), printable(to_string(b)));
  }
  const auto doubt = [](Dim dim) {
    return dim.is_constant() ? 0 : dim.is_opaque() ? 3 : dim.symbol_name() ? 1 : 2;
  };
  return doubt(b) < doubt(a) ? b : a;
}

void check_broadcasts_to(const Shape& from, std::span<const Dim> to, std::string_view what) {
  bool fits = from.size() <= to.size();
  for (size_t back = 1; fits && back <= from.size(); ++back) {
    fits = can_broadcast(from[from.size() - back], to[to.size() - back]);
  }
  if (fits) return;
  fail("{} of shape {} does not broadcast to {}", what, to_string(from),
       to_string(Shape(to.begin(), to.end())));
}

Shape unknown_shape(size_t rank) {
  if (rank > kMaxRank) fail("a rank of {} is over the limit of {}", rank, kMaxRank);
  Shape shape(rank);
  for (Dim& dim : shape) dim = Dim::unknown();
  return shape;
}

Dim either(Dim a, Dim b) {
  if (a == b) return a;
  const Bounds x = a.bounds(), y = b.bounds();
  return Dim::unknown({std::min(x.low, y.low), std::max(x.high, y.high)});
}

}  // namespace rw
