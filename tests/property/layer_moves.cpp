#include <cmath>

#include "tests/property/layers.h"

namespace rw {
namespace {

Value* linear_move(GraphMaker& g, Value* x) {
  if (width_of(x) == 0) return nullptr;
  const int64_t columns = g.one_in(2) ? width_of(x) : g.one_of(Ints{1, 5, 8});
  Value* y = projection(g, x, columns);
  switch (g.between(0, 4)) {
    case 0: return activation_move(g, y);
    case 1: return g.any_order("Add", y, g.like(y));
    case 2: return g.any_order("Mul", activation_move(g, y), projection(g, x, columns));
    case 3: return arithmetic_move(g, y);
    default: return y;
  }
}

Value* spelled_norm(GraphMaker& g, Value* x, bool centred) {
  const int64_t rank = x->type.rank();
  const int64_t axis = g.spelled_axis(g.one_in(8) ? g.between(0, rank - 1) : rank - 1, rank);
  const auto mean = [&](Value* of) { return g("ReduceMean", {of, g.list({axis})}); };
  Value* d = centred ? g("Sub", {x, mean(x)}) : x;
  const auto square = [&](Value* of) {
    return g.one_in(2) ? g("Pow", {of, g.number(2)}) : g("Mul", {of, of});
  };
  // The difference of moments cancels badly for all but the small numbers that inputs hold.
  Value* variance = centred && !x->producer() && g.one_in(2)
                        ? g("Sub", {mean(square(x)), square(mean(x))})
                        : mean(square(d));
  Value* spread = g("Sqrt", {g.any_order("Add", variance, g.number(1e-2))});
  if (g.one_in(2)) return g("Div", {d, spread});
  Value* inverse = g.one_in(2) ? g("Reciprocal", {spread}) : g("Div", {g.number(1), spread});
  if (!centred || !g.one_in(3)) return g.any_order("Mul", d, inverse);
  return g("Add", {g("Mul", {x, inverse}), g("Mul", {g("Neg", {mean(x)}), inverse})});
}

Value* norm_move(GraphMaker& g, Value* x) {
  const int64_t width = width_of(x);
  if (width == 0) return nullptr;
  if (x->type.rank() == 3 && shape_of(x)[0].symbol_name() && shape_of(x)[1].symbol_name() &&
      g.one_in(4)) {
    Value* ids = g.input({shape_of(x)[0], shape_of(x)[1]}, DType::I64);
    x = g.any_order("Add", g("Gather", {g.weights({3, width}), ids}), x);
  } else if (g.one_in(2)) {
    x = g.any_order("Add", x, g.like(x));
  }
  const bool centred = g.one_in(2);
  if (g.one_in(3)) {
    Value* bias = centred && g.one_in(2) ? g.weights({width}) : nullptr;
    return g(centred ? "LayerNormalization" : "RMSNormalization",
             {x, g.weights({width}, 0.5, 1.5), bias}, {{"epsilon", 1e-2F}});
  }
  Value* y = spelled_norm(g, x, centred);
  if (!g.one_in(4))
    y = g.any_order("Mul", y, g.one_in(6) ? g.input({width}) : constant_operand(g, y));
  return g.one_in(2) ? g.any_order("Add", y, constant_operand(g, y)) : y;
}

Value* reduction_move(GraphMaker& g, Value* x) {
  const int64_t axis = g.spelled_axis(g.between(0, x->type.rank() - 1), x->type.rank());
  if (g.one_in(3)) return g("Softmax", {x}, {{"axis", axis}});
  return g(g.one_of<OpName>({"ReduceMean", "ReduceSum", "ReduceMax"}), {x, g.list({axis})},
           {{"keepdims", g.between(0, 1)}});
}

Value* convolution_move(GraphMaker& g, Value* x) {
  if (x->type.rank() != 4 || !shape_of(x)[1].is_constant()) return nullptr;
  const int64_t channels = shape_of(x)[1].value(), groups = g.one_in(3) ? channels : 1;
  const int64_t kernel = g.one_of(Ints{1, 3}), margin = kernel / 2, stride = g.between(1, 2);
  Attributes window{{"strides", Ints{stride, stride}}, {"kernel_shape", Ints{kernel, kernel}}};
  if (g.one_in(2)) {
    x = g("Pad", {x, g.list({0, 0, margin, margin, 0, 0, margin, margin}),
                  g.one_in(2) ? nullptr : g.number(g.one_of<double>({0, 0, 1}))});
  } else {
    window.set("pads", Ints(4, margin));
  }
  if (g.one_in(5)) return g(g.one_of<OpName>({"MaxPool", "AveragePool"}), {x}, window);
  window.set("group", groups);
  Value* y = g("Conv",
               {x, g.weights({channels, channels / groups, kernel, kernel}, -0.3, 0.3),
                g.one_in(2) ? nullptr : g.weights({channels})},
               window);
  if (g.one_in(2)) {
    y = g("BatchNormalization", {y, g.weights({channels}), g.weights({channels}),
                                 g.weights({channels}), g.weights({channels}, 0.5, 1.5)});
  }
  if (g.one_in(3)) y = g.any_order(g.one_in(2) ? "Add" : "Mul", y, g.weights({channels, 1, 1}));
  if (g.one_in(3)) y = g.any_order("Add", y, g.like(y));
  return g.one_in(2) ? activation_move(g, y) : y;
}

Value* group_norm_move(GraphMaker& g, Value* x) {
  const int64_t rank = x->type.rank();
  if (rank < 3 || !shape_of(x)[1].is_constant()) return nullptr;
  const int64_t channels = shape_of(x)[1].value(), groups = channels % 2 == 0 ? 2 : 1;
  Value* y =
      g("InstanceNormalization",
        {g("Reshape", {x, g.list({0, groups, -1})}), g.weights({groups}), g.weights({groups})},
        {{"epsilon", 1e-2F}});
  Sizes column(rank - 1, 1);
  column[0] = channels;
  y = g.any_order("Mul", g("Reshape", {y, g("Shape", {x})}), g.weights(column));
  return g.one_in(2) ? activation_move(g, y) : y;
}

/// What TensorFlow's converters leave between two convolutions.
Value* channels_last_move(GraphMaker& g, Value* x) {
  if (x->type.rank() != 4) return nullptr;
  Value* y = g("Transpose", {x}, {{"perm", Ints{0, 2, 3, 1}}});
  for (int64_t steps = g.between(1, 3); steps > 0; --steps) {
    const int64_t axis = g.spelled_axis(g.between(1, 3), 4);
    switch (g.between(0, 6)) {
      case 0: y = g("Concat", {y, activation_move(g, y)}, {{"axis", axis}}); break;
      case 1: y = g("Pad", {y, g.list({0, 1, 0, 0, 0, 0, 1, 0})}); break;
      case 2: y = g("Mul", {y, g("ReduceMean", {y, g.list({axis})})}); break;
      case 3: y = g("Softmax", {y}, {{"axis", axis}}); break;
      case 4:
        y = g("Unsqueeze", {g("ReduceMax", {y, g.list({1})}, {{"keepdims", 0}}), g.list({2})});
        break;
      default: y = g.any_order("Add", y, g.one_in(2) ? g.like(y) : constant_operand(g, y));
    }
    if (y->type.rank() != 4) return y;
  }
  return g("Transpose", {y}, {{"perm", Ints{0, 3, 1, 2}}});
}

}  // namespace

Value* projection(GraphMaker& g, Value* x, int64_t columns) {
  const int64_t rows = width_of(x);
  const double reach = 1.5 / std::sqrt(rows);
  const bool transposed = g.one_in(5);
  Value* w = g.weights(transposed ? Sizes{columns, rows} : Sizes{rows, columns}, -reach, reach);
  if (x->type.rank() == 2 && g.one_in(2)) {
    return g("Gemm", {x, w, g.one_in(3) ? nullptr : g.weights({columns})},
             {{"transB", transposed ? 1 : 0},
              {"alpha", static_cast<float>(g.nearly(1))},
              {"beta", static_cast<float>(g.nearly(1))}});
  }
  Value* y = g("MatMul", {x, transposed ? g("Transpose", {w}) : w});
  if (g.one_in(4)) return y;
  return g.any_order("Add", y, g.weights(g.one_in(8) ? Sizes{1} : Sizes{columns}));
}

const std::vector<Move>& layer_moves() {
  static const std::vector<Move> moves{
      arithmetic_move,  activation_move, linear_move,       linear_move,    norm_move,
      norm_move,        reduction_move,  rotary_move,       attention_move, convolution_move,
      convolution_move, group_norm_move, channels_last_move};
  return moves;
}

}  // namespace rw
