#include <limits>

#include "tests/property/layers.h"

namespace rw {
namespace {

/// One rotary embedding of an even width, with tables of `rows` rows.
class RandomRotary {
 public:
  RandomRotary(GraphMaker& maker, int64_t width, Dim rows)
      : g(maker), width_(width), cos_(table(rows)), sin_(table(rows)) {}

  Value* apply(Value* x) const {
    Value *a = half(x, 0), *b = half(x, 1);
    const auto times = [&](Value* y, Value* table) { return g.any_order("Mul", y, table); };
    if (by_parts_) {
      return joined(g("Sub", {times(a, cos_), times(b, sin_)}),
                    g.any_order("Add", times(b, cos_), times(a, sin_)), x);
    }
    Value* turned = g.one_in(10) ? joined(a, g("Neg", {b}), x) : joined(g("Neg", {b}), a, x);
    return g.any_order("Add", times(x, cos_), times(turned, sin_));
  }

 private:
  Value* table(Dim rows) const {
    const int64_t columns = by_parts_ ? width_ / 2 : width_;
    return rows == 1 ? g.weights({columns}) : g.input({rows, columns});
  }

  Value* half(Value* x, int64_t which) const {
    const int64_t start = pairs_ ? which : which * width_ / 2;
    const int64_t end = pairs_ || which == 1 ? INT64_MAX : width_ / 2;
    return g("Slice", {x, g.list({start}), g.list({end}), g.list({-1}), g.list({pairs_ ? 2 : 1})});
  }

  Value* joined(Value* a, Value* b, Value* x) const {
    if (!pairs_) return g("Concat", {a, b}, {{"axis", -1}});
    const auto column = [&](Value* y) { return g("Unsqueeze", {y, g.list({-1})}); };
    return g("Reshape", {g("Concat", {column(a), column(b)}, {{"axis", -1}}), g("Shape", {x})});
  }

  GraphMaker& g;
  int64_t width_;
  bool pairs_ = g.one_in(3), by_parts_ = g.one_in(3);
  Value *cos_, *sin_;
};

/// One attention block over `x: [batch, seq, width]`, in one of many spellings.
class RandomAttention {
 public:
  RandomAttention(GraphMaker& maker, Value* x)
      : g(maker), x_(x), batch_(shape_of(x)[0]), seq_(shape_of(x)[1]) {}

  Value* build() {
    Value *q = heads_of(heads_), *k = heads_of(kv_heads_), *v = heads_of(kv_heads_);
    if (g.one_in(3)) {
      const RandomRotary rotary(g, size_, fed_by_inputs() ? seq_ : 1);
      q = rotary.apply(q);
      k = rotary.apply(k);
    }
    if (fed_by_inputs() && g.one_in(3)) {
      k = cached(k);
      v = cached(v);
    }
    Value* weights =
        g("Softmax", {masked(scores(q, repeated(k)))}, {{"axis", g.one_in(12) ? 2 : -1}});
    Value* y = weighted(weights, repeated(v));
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

  Value* weighted(Value* weights, Value* v) {
    const auto turned = [&](Value* x) { return g("Transpose", {x}, {{"perm", Ints{0, 1, 3, 2}}}); };
    if (g.one_in(5)) return turned(g("MatMul", {turned(v), turned(weights)}));
    if (g.one_in(5)) return g("Einsum", {weights, v}, {{"equation", "bhst,bhtd->bhsd"}});
    return g("MatMul", {weights, v});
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
    Value* product = g("MatMul", {scaled(q, place <= 1), across});
    if (g.one_in(4)) product = g("Mul", {g("Tanh", {scaled(product, true)}), g.number(1.5)});
    if (g.one_in(6)) product = g.any_order("Add", product, g.weights({heads_, 1, 1}));
    return scaled(product, place == 2);
  }

  Value* causal_mask(Value* scores) {
    Value *queries = g("Squeeze", {g.size_of(scores, 2)}),
          *keys = g("Squeeze", {g.size_of(scores, 3)});
    Value *zero = g.number(0, DType::I64), *one = g.number(1, DType::I64);
    Value* first = g.one_in(4) ? zero : g("Sub", {keys, queries});
    Value* rows = g("Range", {first, g("Add", {first, queries}), one});
    Value *key = g("Range", {zero, keys, one}), *query = g("Unsqueeze", {rows, g.list({1})});
    Value* causal = g("LessOrEqual", {key, query});
    if (g.one_in(3)) return causal;
    Value* width = g.number(static_cast<double>(g.between(0, 3)), DType::I64);
    if (g.one_in(2))
      return g.any_order("And", causal, g("Greater", {key, g("Sub", {query, width})}));
    return g("LessOrEqual", {g("Abs", {g("Sub", {query, key})}), width});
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

}  // namespace

Value* rotary_move(GraphMaker& g, Value* x) {
  const int64_t width = width_of(x);
  if (width == 0 || width % 2 != 0) return nullptr;
  if (width == 2 || !g.one_in(4)) return RandomRotary(g, width, 1).apply(x);
  const Node* parts = g.node("Split", {x, g.list({width - 2, 2})}, {{"axis", -1}}, 2);
  Value* turned = RandomRotary(g, width - 2, 1).apply(parts->output(0));
  return g("Concat", {turned, parts->output(1)}, {{"axis", -1}});
}

Value* attention_move(GraphMaker& g, Value* x) {
  return x->type.rank() == 3 && width_of(x) > 0 ? RandomAttention(g, x).build() : nullptr;
}

}  // namespace rw
