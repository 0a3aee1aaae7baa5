#include <cmath>

#include "tests/property/layers.h"

namespace rw {
namespace {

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

Value* spelled_with_exp(GraphMaker& g, Value* unbounded) {
  Value* x = g("Clip", {unbounded, g.number(-30), g.number(30)});
  const auto one_plus_exp = [&](Value* power) {
    return g.any_order("Add", g("Exp", {power}), g.number(g.nearly(1)));
  };
  if (g.one_in(2)) return g("Div", {g.one_in(2) ? x : g.number(1), one_plus_exp(g("Neg", {x}))});
  Value* soft = g("Log", {one_plus_exp(x)});
  if (g.one_in(2)) soft = g("Where", {g("Greater", {x, g.number(20)}), x, soft});
  return g.one_in(2) ? soft : g.any_order("Mul", x, g("Tanh", {soft}));
}

Value* spelled_hard_gate(GraphMaker& g, Value* x) {
  const double top = g.one_in(2) ? 6 : 1;
  Value* slope = top == 6 ? x : g.any_order("Mul", x, g.number(g.nearly(1.0 / 6)));
  Value* gate = g("Clip", {g.any_order("Add", slope, g.number(g.nearly(top / 2))), g.number(0),
                           g.number(g.nearly(top))});
  if (top == 6) gate = g("Div", {gate, g.number(g.nearly(6))});
  return g.one_in(2) ? gate : g.any_order("Mul", x, gate);
}

Value* spelled_by_sign(GraphMaker& g, Value* x) {
  Value* other =
      g.one_in(2) ? g.number(0) : g.any_order("Mul", x, g.number(g.one_of<double>({0.1, -1, 2})));
  if (g.one_in(2)) return g.any_order(g.one_of<OpName>({"Max", "Min"}), x, other);
  Value* test = g(g.one_of<OpName>({"Greater", "LessOrEqual"}), {x, g.number(0)});
  return g("Where", {g.one_in(3) ? g("Not", {test}) : test, x, other});
}

}  // namespace

Value* constant_operand(GraphMaker& g, const Value* x) {
  const int64_t width = std::max<int64_t>(width_of(x), 1);
  const auto sizes = g.one_of<Sizes>({{}, {}, {1}, {width}, {width}, {1, width}, {1, 1, 1, 1}});
  const double neutral = g.one_of<double>({1, 1, -1});
  return g.one_in(3) ? g.weights(sizes, neutral, neutral) : g.weights(sizes, 0.5, 1.5);
}

Value* arithmetic_move(GraphMaker& g, Value* x) {
  const auto op = g.one_of<OpName>({"Add", "Sub", "Mul", "Div", "Add", "Mul", "Sum"});
  Value* y = nullptr;
  if (op == "Div") {
    y = g(op, {x, constant_operand(g, x)});
  } else {
    y = g.any_order(op, x,
                    g.one_in(3)   ? g.like(x)
                    : g.one_in(6) ? g.number(0)
                                  : constant_operand(g, x));
  }
  for (int64_t signs = g.between(-8, 2); signs > 0; --signs) y = g("Neg", {y});
  return g.one_in(3) ? arithmetic_move(g, y) : y;
}

Value* activation_move(GraphMaker& g, Value* x) {
  switch (g.between(0, 8)) {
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
    case 4: return spelled_with_exp(g, x);
    case 5: return spelled_hard_gate(g, x);
    case 6: return spelled_by_sign(g, x);
    default:
      return g(g.one_of<OpName>({"Relu", "Tanh", "Sigmoid", "Abs", "Neg", "Gelu", "HardSwish"}),
               {x});
  }
}

}  // namespace rw
