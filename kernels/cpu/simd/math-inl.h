// Exponentials and activations, to a few units in the last place. The polynomials are minimax fits.

namespace rw::cpu::HWY_NAMESPACE {

/// The lowest power comes first.
template <class... Higher>
HWY_INLINE Vector polynomial(Vector x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

/// Adding 1.5 * 2^23 rounds to a whole number, and leaves it, biased, in the lowest bits.
constexpr float kExponentShift = 12582912.0F + 127;

/// Two to the power of that whole number.
HWY_INLINE Vector power_of_shifted(Vector shifted) {
  return hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, shifted)));
}

/// exp(x) is `power * (1 + fraction)`.
struct ExpParts {
  Vector power, fraction;
};

/// For x in [-87, 88], or NaN.
HWY_INLINE ExpParts exp_parts(Vector x) {
  const Vector magic = splat(kExponentShift);
  const Vector shifted = hn::MulAdd(x, splat(1.44269504F), magic);
  const Vector n = hn::Sub(shifted, magic);
  const Vector r = hn::MulAdd(n, splat(2.12194440e-4F), hn::MulAdd(n, splat(-0.693359375F), x));
  const Vector tail =
      polynomial(r, 0.5F, 0.166665431F, 0.0416662825F, 0.00836656995F, 0.00139464241F);
  return {power_of_shifted(shifted), hn::MulAdd(hn::Mul(r, r), tail, r)};
}

HWY_INLINE Vector exp_in_range(Vector x) {
  const ExpParts parts = exp_parts(x);
  return hn::MulAdd(parts.power, parts.fraction, parts.power);
}

/// For x <= 0. What would be a denormal, which is slow to compute with, is 0.
HWY_INLINE Vector exp_negative(Vector x) {
  const auto vanishes = hn::Lt(x, splat(-87));
  return hn::IfThenZeroElse(vanishes, exp_in_range(hn::IfThenZeroElse(vanishes, x)));
}

HWY_INLINE Vector sigmoid(Vector x) {
  const Vector e = exp_negative(hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, zero()), e, splat(1)), hn::Add(e, splat(1)));
}

HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  const ExpParts parts = exp_parts(clamp(hn::Add(x, x), splat(-20), splat(20)));
  const Vector expm1 = hn::MulAdd(parts.power, parts.fraction, hn::Sub(parts.power, splat(1)));
  return hn::Div(expm1, hn::Add(expm1, splat(2)));
}

/// A polynomial is one long chain of steps, so several vectors take each step in turn. Here the
/// highest power comes first.
template <int kCount, int kTerms>
HWY_INLINE void polynomials(const Vector (&x)[kCount], const float (&coefficients)[kTerms],
                            Vector (&y)[kCount]) {
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) y[i] = splat(coefficients[0]);
#pragma GCC unroll 8
  for (int k = 1; k < kTerms; ++k) {
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) y[i] = hn::MulAdd(y[i], x[i], splat(coefficients[k]));
  }
}

/// In place, for exponents in [-127, 0], or NaN. The lowest gives 0.
template <int kCount>
HWY_INLINE void powers_of_two(Vector (&x)[kCount]) {
  constexpr float kNearZero[]{0.00132647272F, 0.00967151281F, 0.0555073374F,
                              0.240222421F,   0.693146978F,   1};
  Vector shifted[kCount], fractions[kCount];
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
    shifted[i] = hn::Add(x[i], splat(kExponentShift));
    fractions[i] = hn::Sub(x[i], hn::Sub(shifted[i], splat(kExponentShift)));
  }
  polynomials(fractions, kNearZero, x);
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) x[i] = hn::Mul(x[i], power_of_shifted(shifted[i]));
}

/// The normal distribution's tail is a power of two by a polynomial, which needs no division.
template <int kCount>
HWY_INLINE void normal_cdf(const Vector (&x)[kCount], Vector (&y)[kCount]) {
  constexpr float kLog2Tail[]{2.17487426e-06F, 4.08592879e-06F, -0.000622863324F, 0.00772171807F,
                              -0.0529585016F,  -0.45905663F,    -1.15112316F,     -0.999999663F};
  Vector distances[kCount];
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) distances[i] = hn::Min(splat(6), hn::Abs(x[i]));
  polynomials(distances, kLog2Tail, y);
  powers_of_two(y);
#pragma GCC unroll 4
  for (int i = 0; i < kCount; ++i) {
    const Vector tail = hn::IfThenZeroElse(hn::Gt(hn::Abs(x[i]), splat(6)), y[i]);
    y[i] = hn::IfThenElse(hn::Lt(x[i], zero()), tail, hn::Sub(splat(1), tail));
  }
}

HWY_INLINE Vector normal_cdf(Vector x) {
  const Vector given[]{x};
  Vector result[1];
  normal_cdf(given, result);
  return result[0];
}

/// Does the whole fours of vectors in a row, and gives how many elements those are.
HWY_INLINE int64_t gelu_by_fours(const float* x, float* y, int64_t count) {
  int64_t done = 0;
  for (; done + 4 * kLanes <= count; done += 4 * kLanes) {
    const Vector given[]{load(x + done), load(x + done + kLanes), load(x + done + 2 * kLanes),
                         load(x + done + 3 * kLanes)};
    Vector shares[4];
    normal_cdf(given, shares);
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) store(hn::Mul(given[i], shares[i]), y + done + i * kLanes);
  }
  return done;
}

HWY_INLINE Vector gelu(Vector x) { return hn::Mul(x, normal_cdf(x)); }

HWY_INLINE Vector gelu_tanh(Vector x) {
  return hn::Mul(x, sigmoid(hn::Mul(x, polynomial(hn::Mul(x, x), 1.59576912F, 0.0713548163F))));
}

/// tanh(log(1 + e)) is n / (n + 2) with n = e (e + 2).
HWY_INLINE Vector mish(Vector x) {
  const Vector e =
      hn::IfThenZeroElse(hn::Lt(x, splat(-87)), exp_in_range(clamp(x, splat(-87), splat(20))));
  const Vector n = hn::Mul(e, hn::Add(e, splat(2)));
  return hn::Mul(x, hn::Div(n, hn::Add(n, splat(2))));
}

HWY_INLINE Vector hard_sigmoid(Vector x, Vector alpha, Vector beta) {
  return clamp(hn::MulAdd(x, alpha, beta), zero(), splat(1));
}

/// Rows of `x` and `y` are `stride` apart.
HWY_NOINLINE void activate_rows(const Activation& activation, const float* x, float* y,
                                int64_t rows, int64_t count, int64_t stride) {
  const Vector alpha = splat(activation.alpha);
  const Vector beta = splat(activation.beta);
  int64_t done = 0;
  const auto map = [&](const auto& function) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t i = done; i < count; i += kLanes) {
        const int64_t lanes = std::min(kLanes, count - i);
        store(function(load(x + row * stride + i, lanes)), y + row * stride + i, lanes);
      }
    }
  };
  using Kind = Activation::Kind;
  switch (activation.kind) {
    case Kind::None: return map([](Vector v) HWY_ATTR { return v; });
    case Kind::Clip: return map([=](Vector v) HWY_ATTR { return clamp(v, alpha, beta); });
    case Kind::LeakyRelu:
      return map([=](Vector v)
                     HWY_ATTR { return hn::IfThenElse(hn::Lt(v, zero()), hn::Mul(v, alpha), v); });
    case Kind::Tanh: return map([](Vector v) HWY_ATTR { return hyperbolic_tangent(v); });
    case Kind::Sigmoid: return map([](Vector v) HWY_ATTR { return sigmoid(v); });
    case Kind::Sqrt: return map([](Vector v) HWY_ATTR { return hn::Sqrt(v); });
    case Kind::Abs: return map([](Vector v) HWY_ATTR { return hn::Abs(v); });
    case Kind::Gelu:
      for (int64_t row = 0; row < rows; ++row)
        done = gelu_by_fours(x + row * stride, y + row * stride, count);
      return map([](Vector v) HWY_ATTR { return gelu(v); });
    case Kind::GeluTanh: return map([](Vector v) HWY_ATTR { return gelu_tanh(v); });
    case Kind::Swish:
      return map([=](Vector v) HWY_ATTR { return hn::Mul(v, sigmoid(hn::Mul(v, alpha))); });
    case Kind::HardSwish:
      return map([](Vector v) HWY_ATTR {
        return hn::Mul(v, hard_sigmoid(v, splat(1.0F / 6), splat(0.5F)));
      });
    case Kind::HardSigmoid:
      return map([=](Vector v) HWY_ATTR { return hard_sigmoid(v, alpha, beta); });
    case Kind::Mish: return map([](Vector v) HWY_ATTR { return mish(v); });
  }
}

void activate(const Activation& activation, const float* x, float* y, int64_t count) {
  if (activation || x != y) activate_rows(activation, x, y, 1, count, 0);
}

}  // namespace rw::cpu::HWY_NAMESPACE
