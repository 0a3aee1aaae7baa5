#include <cmath>
#include <limits>

#include "tests/property/graph_maker.h"

namespace rw {
namespace {

/// A constant that broadcasts with `x`, and may raise its rank.
Value* constant_operand(GraphMaker& g, const Value* x) {
  const int64_t width = std::max<int64_t>(width_of(x), 1);
  const auto sizes = g.one_of<Sizes>({{}, {}, {1}, {width}, {width}, {1, width}, {1, 1, 1, 1}});
  const double neutral = g.one_of<double>({1, 1, -1});
  return g.one_in(3) ? g.weights(sizes, neutral, neutral) : g.weights(sizes, 0.5, 1.5);
}

Value* arithmetic_move(GraphMaker& g, Value* x) {
  const auto op = g.one_of<OpName>({"Add", "Sub", "Mul", "Div"});
  Value* y = nullptr;
  if (op == "Div") {
    y = g(op, {x, constant_operand(g, x)});
  } else {
    y = g.any_order(op, x,
                    g.one_in(3)   ? g.like(x)
                    : g.one_in(6) ? g.number(0)
                                  : constant_operand(g, x));
  }
  return g.one_in(3) ? arithmetic_move(g, y) : y;
}

Value* spelled_gelu(GraphMaker& g, Value* x) {
  Value* curve = nullptr;
  if (g.one_in(2)) {
    curve = g("Erf", {g.one_in(2) ? g("Div", {x, g.number(g.nearly(std::sqrt(2)))})
                                  : g.any_order("Mul", x, g.number(g.nearly(std::sqrt(0.5))))});
  } else {
    Value* cube = g.one_in(2) ? g("Pow", {x, g.number(3)}) : g("Mul", {x, g("Mul", {x, x})});
    Value* inner = g.any_order("Add", x, g.any_order("Mul", cube, g.number(g.nearly(0.044715))));
    curve = g("Tanh", {g.any_order("Mul", inner, g.number(0.7978845608))});
  }
  std::vector factors{x, g.any_order("Add", curve, g.number(1)), g.number(g.nearly(0.5))};
  std::swap(factors[2], factors[g.between(0, 2)]);
  return g.any_order("Mul", g.any_order("Mul", factors[0], factors[1]), factors[2]);
}

Value* activation_move(GraphMaker& g, Value* x) {
  switch (g.between(0, 5)) {
    case 0: return spelled_gelu(g, x);
    case 1: {
      Value* gate = g.one_in(2) ? x : g.one_in(4) ? g.like(x) : g("Mul", {x, g.number(1.702)});
      return g.any_order("Mul", x, g("Sigmoid", {gate}));
    }
    case 2: {
      Value* low = g.one_in(4) ? nullptr : g.number(g.one_of<double>({0, -1, 0.5}));
      Value* high = g.one_in(4) ? nullptr : g.number(g.one_of<double>({6, 1, -0.5}));
      return g("Clip", {g.one_in(2) ? x : g("Relu", {x}), low, high});
    }
    case 3: return g("LeakyRelu", {x}, {{"alpha", 0.2F}});
    default:
      return g(g.one_of<OpName>({"Relu", "Tanh", "Sigmoid", "Abs", "Neg", "Gelu", "HardSwish"}),
               {x});
  }
}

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
  Value* square = g.one_in(2) ? g("Pow", {d, g.number(2)}) : g("Mul", {d, d});
  Value* spread = g("Sqrt", {g.any_order("Add", mean(square), g.number(1e-2))});
  if (g.one_in(2)) return g("Div", {d, spread});
  Value* inverse = g.one_in(2) ? g("Reciprocal", {spread}) : g("Div", {g.number(1), spread});
  return g.any_order("Mul", d, inverse);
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
  if (!g.one_in(4)) y = g.any_order("Mul", y, constant_operand(g, y));
  return g.one_in(2) ? g.any_order("Add", y, constant_operand(g, y)) : y;
}

Value* reduction_move(GraphMaker& g, Value* x) {
  const int64_t axis = g.spelled_axis(g.between(0, x->type.rank() - 1), x->type.rank());
  if (g.one_in(3)) return g("Softmax", {x}, {{"axis", axis}});
  return g(g.one_of<OpName>({"ReduceMean", "ReduceSum", "ReduceMax"}), {x, g.list({axis})},
           {{"keepdims", g.between(0, 1)}});
}

Value* rotary_move(GraphMaker& g, Value* x) {
  const int64_t width = width_of(x);
  if (width == 0 || width % 2 != 0) return nullptr;
  const auto columns = [&](int64_t start, int64_t end) {
    return g("Slice", {x, g.list({start}), g.list({end}), g.list({-1})});
  };
  std::vector halves{g("Neg", {columns(width / 2, INT64_MAX)}), columns(0, width / 2)};
  if (g.one_in(10)) std::swap(halves[0], halves[1]);
  Value* turned = g.any_order("Mul", g("Concat", halves, {{"axis", -1}}), g.weights({width}));
  return g.any_order("Add", g.any_order("Mul", x, g.weights({width})), turned);
}

/// One attention block over `x: [batch, seq, width]`, in one of many spellings.
class RandomAttention {
 public:
  RandomAttention(GraphMaker& maker, Value* x)
      : g(maker), x_(x), batch_(shape_of(x)[0]), seq_(shape_of(x)[1]) {}

  Value* build() {
    Value *q = heads_of(heads_), *k = heads_of(kv_heads_), *v = heads_of(kv_heads_);
    if (g.one_in(3)) {
      q = rotary_move(g, q);
      k = rotary_move(g, k);
    }
    if (fed_by_inputs() && g.one_in(3)) {
      k = cached(k);
      v = cached(v);
    }
    Value* weights =
        g("Softmax", {masked(scores(q, repeated(k)))}, {{"axis", g.one_in(12) ? 2 : -1}});
    Value* y = g("MatMul", {weights, repeated(v)});
    if (g.one_in(5)) return y;
    y = g("Transpose", {y}, {{"perm", Ints{0, 2, 1, 3}}});
    return g("Reshape", {y, g.list_of_sizes({batch_, seq_, -1}, x_)});
  }

 private:
  /// Whether a new input can have these sizes.
  bool fed_by_inputs() const {
    return (batch_.is_constant() || batch_.symbol_name()) &&
           (seq_.is_constant() || seq_.symbol_name());
  }

  Value* heads_of(int64_t heads) {
    Value* wanted = g.list_of_sizes({batch_, seq_, g.one_in(2) ? heads : -1, size_}, x_);
    Value* split = g("Reshape", {projection(g, x_, heads * size_), wanted});
    return g("Transpose", {split}, {{"perm", Ints{0, 2, 1, 3}}});
  }

  Value* cached(Value* fresh) {
    Value* past = g.input({batch_, kv_heads_, Dim::symbol("past", {0, INT64_MAX}), size_});
    return g("Concat", {past, fresh}, {{"axis", g.spelled_axis(2, 4)}});
  }

  Value* repeated(Value* kv) {
    if (heads_ == kv_heads_) return kv;
    // On axis 1 the copies follow all heads, which is another grouping.
    const int64_t axis = g.one_in(8) ? 1 : 2;
    Shape wide = shape_of(kv);
    wide.insert(wide.begin() + axis, heads_ / kv_heads_);
    Value* copies = g("Expand", {g("Unsqueeze", {kv, g.list({axis})}), g.list_of_sizes(wide, kv)});
    return g("Reshape", {copies, g.list_of_sizes({batch_, heads_, shape_of(kv)[2], size_}, kv)});
  }

  Value* scores(Value* q, Value* k) {
    const int64_t place = g.between(0, 3);
    const auto scaled = [&](Value* y, bool here) {
      if (!here) return y;
      return g.one_in(2) ? g("Div", {y, g.number(2)}) : g.any_order("Mul", y, g.number(0.6));
    };
    Value* across = scaled(g("Transpose", {k}, {{"perm", Ints{0, 1, 3, 2}}}), place == 0);
    return scaled(g("MatMul", {scaled(q, place <= 1), across}), place == 2);
  }

  Value* causal_mask(Value* scores) {
    Value *queries = g("Squeeze", {g.size_of(scores, 2)}),
          *keys = g("Squeeze", {g.size_of(scores, 3)});
    Value *zero = g.number(0, DType::I64), *one = g.number(1, DType::I64);
    Value* first = g.one_in(4) ? zero : g("Sub", {keys, queries});
    Value* rows = g("Range", {first, g("Add", {first, queries}), one});
    return g("LessOrEqual", {g("Range", {zero, keys, one}), g("Unsqueeze", {rows, g.list({1})})});
  }

  Value* masked(Value* scores) {
    if (g.one_in(4)) return scores;
    const bool padding = fed_by_inputs() && shape_of(scores)[3] == seq_ && g.one_in(2);
    Value* keep = padding ? g.input({batch_, 1, 1, seq_}, DType::Bool) : causal_mask(scores);
    // A wholly padded row keeps few digits of its scores beside a fill of middling size.
    Value* fill = g.number(g.one_of<double>({-30, std::numeric_limits<float>::lowest()}));
    if (g.one_in(3)) return g("Where", {keep, scores, fill});
    return g.any_order("Add", scores, g("Where", {keep, g.number(0), fill}));
  }

  GraphMaker& g;
  Value* x_;
  Dim batch_, seq_;
  int64_t kv_heads_ = g.between(1, 2);
  int64_t heads_ = kv_heads_ * g.between(1, 2);
  int64_t size_ = 2 * g.between(1, 2);
};

Value* attention_move(GraphMaker& g, Value* x) {
  return x->type.rank() == 3 && width_of(x) > 0 ? RandomAttention(g, x).build() : nullptr;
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

}  // namespace

const std::vector<Move>& layer_moves() {
  static const std::vector<Move> moves{arithmetic_move,  activation_move, linear_move,
                                       linear_move,      norm_move,       norm_move,
                                       reduction_move,   rotary_move,     attention_move,
                                       convolution_move, convolution_move};
  return moves;
}

}  // namespace rw
