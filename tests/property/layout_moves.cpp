#include <algorithm>
#include <numeric>

#include "tests/property/graph_maker.h"

namespace rw {
namespace {

int64_t any_axis(GraphMaker& g, const Value* x) { return g.between(0, x->type.rank() - 1); }

/// A list of one integer of either sign, computed from the sizes of `x`.
Value* size_expression(GraphMaker& g, Value* x, int depth) {
  if (depth == 0) return g.one_in(3) ? g.list({g.between(-3, 4)}) : g.size_of(x, any_axis(g, x));
  Value* a = size_expression(g, x, depth - 1);
  switch (g.between(0, 5)) {
    case 0: return g(g.one_of<OpName>({"Neg", "Abs"}), {a});
    case 1: return g(g.one_of<OpName>({"Div", "Mod"}), {a, g.list({g.one_of(Ints{2, 3, -2})})});
    case 2: {
      Value* b = size_expression(g, x, 0);
      Value* test = g(g.one_of<OpName>({"Less", "Equal", "GreaterOrEqual"}), {a, b});
      return g("Where", {test, b, g("Sub", {a, g.list({1})})});
    }
    default:
      return g(g.one_of<OpName>({"Add", "Sub", "Sub", "Min", "Max"}),
               {a, size_expression(g, x, depth - 1)});
  }
}

Value* transpose_move(GraphMaker& g, Value* x) {
  if (x->type.rank() < 2) return nullptr;
  if (g.one_in(8)) return g("Transpose", {x});
  Ints perm(x->type.rank());
  std::iota(perm.begin(), perm.end(), 0);
  for (int64_t swaps = g.between(0, 2); swaps > 0; --swaps) {
    const int64_t first = any_axis(g, x);
    std::swap(perm[first], perm[any_axis(g, x)]);
  }
  Value* y = g("Transpose", {x}, {{"perm", perm}});
  return g.one_in(3) ? transpose_move(g, y) : y;
}

Value* reshape_move(GraphMaker& g, Value* x) {
  if (x->type.rank() == 0) return g("Reshape", {x, g.list({1, -1})});
  Shape wanted = shape_of(x);
  const auto place = wanted.begin() + any_axis(g, x);
  if (!is_filled(x)) {
    std::rotate(wanted.begin(), place, wanted.end());
    return g("Reshape", {x, g.list_of_sizes(wanted, x)}, {{"allowzero", 1}});
  }
  for (auto kept = wanted.begin(); kept != place; ++kept) *kept = g.one_in(3) ? 0 : *kept;
  if (const std::optional<Dim> half = exact_div(*place, 2); half && g.one_in(2)) {
    *place = half->is_constant() && g.one_in(2) ? *half : -1;
    wanted.insert(place, 2);
  } else if (place + 1 != wanted.end() && g.one_in(2)) {
    *wanted.erase(place) = -1;
  } else if (g.one_in(2)) {
    wanted.insert(place, 1);
  }
  return g("Reshape", {x, g.list_of_sizes(wanted, x)});
}

Value* unit_axis_move(GraphMaker& g, Value* x) {
  const int64_t rank = x->type.rank();
  const int64_t unit = std::ranges::find(shape_of(x), Dim(1)) - shape_of(x).begin();
  if (unit < rank && !g.one_in(3)) return g("Squeeze", {x, g.list({g.spelled_axis(unit, rank)})});
  const int64_t axis = g.between(0, rank);
  if (g.one_in(4)) return g("Flatten", {x}, {{"axis", axis}});
  return g("Unsqueeze", {x, g.list({g.spelled_axis(axis, rank + 1)})});
}

Value* slice_move(GraphMaker& g, Value* x) {
  if (x->type.rank() == 0) return nullptr;
  const int64_t step = g.one_of(Ints{1, 1, 1, 2, -1, -2});
  const auto bound = [&](int64_t usual) {
    return g.one_in(2) ? g.list({usual}) : size_expression(g, x, static_cast<int>(g.between(0, 2)));
  };
  return g("Slice", {x, bound(step > 0 ? 0 : -1), bound(step > 0 ? INT64_MAX : INT64_MIN),
                     g.list({g.spelled_axis(any_axis(g, x), x->type.rank())}), g.list({step})});
}

Value* concat_move(GraphMaker& g, Value* x) {
  if (x->type.rank() == 0) return nullptr;
  const Attributes along{{"axis", g.spelled_axis(any_axis(g, x), x->type.rank())}};
  Value* y = g("Concat", g.one_in(6) ? std::vector{x} : std::vector{g.like(x), x}, along);
  return g.one_in(3) ? g("Concat", {y, x}, along) : y;
}

Value* split_move(GraphMaker& g, Value* x) {
  const int64_t width = width_of(x);
  if (width < 2) return nullptr;
  const int64_t first = g.one_in(2) ? width / 2 : g.between(1, width - 1);
  const Node* split = g.node("Split", {x, g.list({first, width - first})}, {{"axis", -1}}, 2);
  if (g.one_in(2)) return split->output(g.between(0, 1));
  const size_t lead = g.between(0, 1);
  return g("Concat", {split->output(lead), split->output(1 - lead)}, {{"axis", -1}});
}

/// Parts of a constant axis: every index of it, or a slice of a slice.
Value* parts_move(GraphMaker& g, Value* x) {
  const int64_t width = width_of(x);
  if (width < 2) return nullptr;
  const auto slice = [&](Value* y) {
    return g("Slice",
             {y, g.list({g.between(-width, 2)}), g.list({g.between(-2, width + 1)}), g.list({-1})});
  };
  if (width > 4) return g("Concat", {slice(slice(x)), x}, {{"axis", -1}});
  std::vector<Value*> columns;
  for (int64_t column = 0; column < width; ++column) {
    Value* index = g.number(static_cast<double>(g.spelled_axis(column, width)), DType::I64);
    columns.push_back(g("Gather", {x, index}, {{"axis", -1}}));
  }
  return g("Max", columns);
}

Value* expand_move(GraphMaker& g, Value* x) {
  if (x->type.rank() == 0) return nullptr;
  Shape wanted = shape_of(x);
  for (Dim& dim : wanted) {
    dim = dim == 1 ? shape_of(x)[any_axis(g, x)] : g.one_in(2) ? 1 : dim;
  }
  if (g.one_in(3)) wanted.insert(wanted.begin(), g.between(1, 2));
  return g("Expand", {x, g.list_of_sizes(wanted, x)});
}

Value* pad_or_tile_move(GraphMaker& g, Value* x) {
  const int64_t rank = x->type.rank();
  if (rank == 0 || !is_filled(x)) return nullptr;
  const bool pad = g.one_in(2);
  Ints amounts(pad ? 2 * rank : rank, pad ? 0 : 1);
  const int64_t place = g.between(0, std::ssize(amounts) - 1);
  amounts[place] = g.between(pad ? -1 : 1, 2);
  return g(pad ? "Pad" : "Tile", {x, g.list(amounts)});
}

Value* gather_move(GraphMaker& g, Value* x) {
  if (x->type.rank() == 0 || !is_filled(x)) return nullptr;
  const int64_t axis = any_axis(g, x);
  Value* size = g("Squeeze", {g.size_of(x, axis)});
  Value* indices = g.one_in(2) ? g.number(g.one_in(2) ? 0 : -1, DType::I64)
                               : g("Range", {g.number(g.one_in(2) ? 0 : 1, DType::I64), size,
                                             g.number(g.one_in(2) ? 1 : 2, DType::I64)});
  return g("Gather", {x, indices}, {{"axis", axis}});
}

Value* range_move(GraphMaker& g, Value* x) {
  if (x->type.rank() == 0) return nullptr;
  const auto end = [&] { return g("Squeeze", {size_expression(g, x, 2)}); };
  Value* range = g("Range", {end(), end(), g.number(g.one_of<double>({1, 2, -1}), DType::I64)});
  return g("Cast", {range}, {{"to", static_cast<int64_t>(DType::F32)}});
}

Value* neutral_move(GraphMaker& g, Value* x) {
  if (g.one_in(2)) return g(g.one_of<OpName>({"Identity", "Dropout"}), {x});
  // A narrow type would turn the rounding of earlier nodes into a large difference.
  const DType through = x->producer() ? DType::F64 : g.one_of<DType>({DType::F16, DType::I32});
  Value* cast = g("Cast", {x}, {{"to", static_cast<int64_t>(through)}});
  if (g.one_in(4)) return g("CastLike", {cast, x});
  return g("Cast", {cast}, {{"to", static_cast<int64_t>(DType::F32)}});
}

}  // namespace

const std::vector<Move>& layout_moves() {
  static const std::vector<Move> moves{transpose_move, transpose_move,   reshape_move, reshape_move,
                                       unit_axis_move, slice_move,       slice_move,   concat_move,
                                       split_move,     pad_or_tile_move, expand_move,  gather_move,
                                       range_move,     parts_move,       neutral_move};
  return moves;
}

}  // namespace rw
