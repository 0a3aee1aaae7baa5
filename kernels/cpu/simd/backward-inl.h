// Passes over one row, for the gradients of activations, norms and of attention.

namespace rw::cpu::HWY_NAMESPACE {

/// The slope of `x * sigmoid(inner)`, where `inner` has the slope `rise`.
HWY_INLINE Vector gated_slope(Vector x, Vector inner, Vector rise) {
  const Vector gate = sigmoid(inner);
  return hn::MulAdd(hn::Mul(x, rise), hn::NegMulAdd(gate, gate, gate), gate);
}

void activation_gradient(const Activation& activation, const float* dy, const float* x, float* dx,
                         int64_t count) {
  const auto map = [=](const auto& slope) HWY_ATTR {
    each_vector(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
      store(hn::Mul(load(dy + i, lanes), slope(load(x + i, lanes))), dx + i, lanes);
    });
  };
  const Vector alpha = splat(activation.alpha);
  if (activation.kind == Activation::Kind::Swish)
    return map([=](Vector v) HWY_ATTR { return gated_slope(v, hn::Mul(v, alpha), alpha); });
  if (activation.kind == Activation::Kind::GeluTanh) {
    return map([](Vector v) HWY_ATTR {
      const Vector square = hn::Mul(v, v);
      return gated_slope(v, hn::Mul(v, polynomial(square, 1.59576912F, 0.0713548163F)),
                         polynomial(square, 1.59576912F, 0.214064449F));
    });
  }
  map([](Vector v) HWY_ATTR {
    const Vector bell = exp_negative(hn::Mul(hn::Mul(v, v), splat(-0.5F)));
    return hn::MulAdd(hn::Mul(v, splat(0.39894228F)), bell, normal_cdf(v));
  });
}

void norm_gradient(const NormGradientRow& row) {
  const float *x = row.x, *dy = row.dy, *gamma = row.gamma;
  const int64_t count = row.width;
  const auto size = static_cast<float>(count);
  const Vector mean = splat(row.centered ? sum(x, count) / size : 0);
  const auto offset = [=](int64_t i, int64_t lanes)
                          HWY_ATTR { return hn::Sub(load(x + i, lanes), mean); };
  const auto scaled = [=](int64_t i, int64_t lanes)
                          HWY_ATTR { return hn::Mul(load(dy + i, lanes), load(gamma + i, lanes)); };
  const float squares = accumulate(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    return hn::Mul(offset(i, lanes), offset(i, lanes));
  });
  const float products = accumulate(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    return hn::Mul(offset(i, lanes), scaled(i, lanes));
  });
  const float inverse = 1 / std::sqrt(squares / size + row.epsilon);
  const Vector scale = splat(inverse), along = splat(products * inverse / size);
  const Vector shift = splat(row.centered ? accumulate(count, scaled) / size : 0);
  float *dx = row.dx, *dgamma = row.dgamma, *dbeta = row.dbeta;
  each_vector(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Vector normal = hn::Mul(offset(i, lanes), scale), g = load(dy + i, lanes);
    store(hn::MulAdd(g, normal, load(dgamma + i, lanes)), dgamma + i, lanes);
    store(hn::Add(g, load(dbeta + i, lanes)), dbeta + i, lanes);
    store(hn::Mul(hn::NegMulAdd(normal, along, hn::Sub(scaled(i, lanes), shift)), scale), dx + i,
          lanes);
  });
}

void softmax_gradient(float* weights, float factor, float* gradients, float mean, int64_t count) {
  each_vector(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Vector raw = load(weights + i, lanes);
    // Smaller weights would make denormals, which are slow to multiply.
    const auto vanishes = hn::Lt(raw, splat(1e-24F / factor));
    const Vector weight = hn::Mul(hn::IfThenZeroElse(vanishes, raw), splat(factor));
    store(weight, weights + i, lanes);
    store(hn::Mul(weight, hn::Sub(load(gradients + i, lanes), splat(mean))), gradients + i, lanes);
  });
}

}  // namespace rw::cpu::HWY_NAMESPACE
