// The elementwise ops of tile programs that no other kernel needs.

namespace rw::cpu::HWY_NAMESPACE {

HWY_INLINE Vector exponential(Vector x) {
  // Past either end of `exp_in_range`, part of the exponent moves into a factor.
  const auto high = hn::Gt(x, splat(88)), low = hn::Lt(x, splat(-87));
  const Vector shift = hn::IfThenElse(high, splat(-1), hn::IfThenElseZero(low, splat(32)));
  const Vector factor = hn::IfThenElse(high, splat(2.71828183F),
                                       hn::IfThenElse(low, splat(1.26641655e-14F), splat(1)));
  return hn::Mul(exp_in_range(clamp(hn::Add(x, shift), splat(-87), splat(88))),
                 hn::IfThenZeroElse(hn::Lt(x, splat(-104)), factor));
}

/// Taylor's series near 0, and further out `gelu(z) / z`, which is the normal distribution.
HWY_INLINE Vector error_function(Vector x) {
  const Vector near = hn::Mul(x, polynomial(hn::Mul(x, x), 1.12837917F, -0.376126389F, 0.112837917F,
                                            -0.0268661706F, 0.00522397763F, -0.000854832702F));
  const Vector z = clamp(hn::Mul(hn::Abs(x), splat(1.41421356F)), splat(0.5F), splat(7));
  const Vector far = hn::MulAdd(hn::Div(gelu(z), z), splat(2), splat(-1));
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(0.5F)), near, hn::CopySign(far, x));
}

HWY_NOINLINE Vector each_lane(Vector x, float (*function)(float)) {
  float lanes[kLanes];
  store(x, lanes);
  for (float& lane : lanes) lane = function(lane);
  return load(lanes);
}

/// Highway's functions hold only over a range; the C library takes a vector that leaves it.
HWY_INLINE bool lies_within(Vector x, float low, float high) {
  return hn::AllTrue(kFloats, hn::And(hn::Ge(x, splat(low)), hn::Le(x, splat(high))));
}

HWY_INLINE Vector softplus(Vector x) {
  return hn::Add(hn::IfThenZeroElse(hn::Lt(x, zero()), x),
                 hn::Log1p(kFloats, exp_negative(hn::Neg(hn::Abs(x)))));
}

void map_unary(tile::Op op, const float* x, float* y, int64_t count) {
  const auto map = [=](const auto& function) HWY_ATTR {
    for (int64_t i = 0; i < count; i += kLanes) {
      const int64_t lanes = std::min(kLanes, count - i);
      store(function(load(x + i, lanes)), y + i, lanes);
    }
  };
  using tile::Op;
  switch (op) {
    case Op::Ceil: return map([](Vector v) HWY_ATTR { return hn::Ceil(v); });
    case Op::Erf: return map([](Vector v) HWY_ATTR { return error_function(v); });
    case Op::Exp: return map([](Vector v) HWY_ATTR { return exponential(v); });
    case Op::Floor: return map([](Vector v) HWY_ATTR { return hn::Floor(v); });
    case Op::Neg: return map([](Vector v) HWY_ATTR { return hn::Neg(v); });
    case Op::Round: return map([](Vector v) HWY_ATTR { return hn::Round(v); });
    case Op::Softplus: return map([](Vector v) HWY_ATTR { return softplus(v); });
    case Op::Cos:
      return map([](Vector v) HWY_ATTR {
        return lies_within(v, -8192, 8192) ? hn::Cos(kFloats, v) : each_lane(v, cosf);
      });
    case Op::Sin:
      return map([](Vector v) HWY_ATTR {
        return lies_within(v, -8192, 8192) ? hn::Sin(kFloats, v) : each_lane(v, sinf);
      });
    default:
      return map([](Vector v) HWY_ATTR {
        return lies_within(v, 1e-37F, 1e38F) ? hn::Log(kFloats, v) : each_lane(v, logf);
      });
  }
}

void map_choice(tile::Op op, const float* const* operands, const int64_t* steps, float* y,
                int64_t count) {
  const auto read = [=](int operand, int64_t i, int64_t lanes) HWY_ATTR {
    return steps[operand] == 0 ? splat(*operands[operand]) : load(operands[operand] + i, lanes);
  };
  const auto map = [=](const auto& function) HWY_ATTR {
    for (int64_t i = 0; i < count; i += kLanes) {
      const int64_t lanes = std::min(kLanes, count - i);
      const auto third = [=]() HWY_ATTR { return read(2, i, lanes); };
      store(function(read(0, i, lanes), read(1, i, lanes), third), y + i, lanes);
    }
  };
  const auto truth = [](auto holds) HWY_ATTR { return hn::IfThenElseZero(holds, splat(1)); };
  using tile::Op;
  switch (op) {
    case Op::Equal:
      return map([=](Vector a, Vector b, auto&) HWY_ATTR { return truth(hn::Eq(a, b)); });
    case Op::Less:
      return map([=](Vector a, Vector b, auto&) HWY_ATTR { return truth(hn::Lt(a, b)); });
    case Op::LessOrEqual:
      return map([=](Vector a, Vector b, auto&) HWY_ATTR { return truth(hn::Le(a, b)); });
    case Op::Max:
      return map([](Vector a, Vector b, auto&)
                     HWY_ATTR { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); });
    case Op::Min:
      return map([](Vector a, Vector b, auto&)
                     HWY_ATTR { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b); });
    default:
      return map([](Vector a, Vector b, auto& third)
                     HWY_ATTR { return hn::IfThenElse(hn::Eq(a, zero()), third(), b); });
  }
}

}  // namespace rw::cpu::HWY_NAMESPACE
