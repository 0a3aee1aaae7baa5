// Passes over one row: arithmetic, reductions, norms, conversions.

namespace rw::cpu::HWY_NAMESPACE {

template <class Op>
HWY_INLINE void combine(const float* a, int64_t a_step, const float* b, int64_t b_step, float* y,
                        int64_t count, const Op& op) {
  const Vector first_a = splat(*a);
  const Vector first_b = splat(*b);
  each_vector(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    store(op(a_step ? load(a + i, lanes) : first_a, b_step ? load(b + i, lanes) : first_b), y + i,
          lanes);
  });
}

void binary(BinaryOp op, const float* a, int64_t a_step, const float* b, int64_t b_step, float* y,
            int64_t count) {
  if (count == 0) return;
  const auto run = [=](const auto& function)
                       HWY_ATTR { combine(a, a_step, b, b_step, y, count, function); };
  switch (op) {
    case BinaryOp::Add: return run([](Vector p, Vector q) HWY_ATTR { return hn::Add(p, q); });
    case BinaryOp::Sub: return run([](Vector p, Vector q) HWY_ATTR { return hn::Sub(p, q); });
    case BinaryOp::Mul: return run([](Vector p, Vector q) HWY_ATTR { return hn::Mul(p, q); });
    case BinaryOp::Div: return run([](Vector p, Vector q) HWY_ATTR { return hn::Div(p, q); });
  }
}

/// Adds up `term(start, lanes)`. Short runs go into a wider total, so long rows lose no accuracy.
template <class Term>
HWY_INLINE float accumulate(int64_t count, const Term& term) {
  constexpr int64_t kRun = 128 * kLanes;
  double total = 0;
  for (int64_t start = 0; start < count; start += kRun) {
    Vector even = zero();
    Vector odd = zero();
    each_vector(std::min(kRun, count - start), [&](int64_t i, int64_t lanes) HWY_ATTR {
      const Vector next = hn::Add(even, first_lanes(term(start + i, lanes), lanes, zero()));
      even = odd;
      odd = next;
    });
    total += lane_sum(hn::Add(even, odd));
  }
  return static_cast<float>(total);
}

float sum(const float* x, int64_t count) {
  return accumulate(count, [=](int64_t i, int64_t lanes) HWY_ATTR { return load(x + i, lanes); });
}

float max_value(const float* x, int64_t count) {
  const Vector lowest = splat(-INFINITY);
  Vector best = lowest;
  each_vector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
    best = hn::Max(first_lanes(load(x + i, lanes), lanes, lowest), best);
  });
  return hn::GetLane(hn::MaxOfLanes(kFloats, best));
}

float max_magnitude(const float* x, int64_t count) {
  // As integers, magnitudes keep their order, and NaNs come last.
  auto best = hn::Zero(kInts);
  each_vector(count, [&](int64_t i, int64_t lanes) HWY_ATTR {
    best =
        hn::Max(best, hn::And(hn::BitCast(kInts, load(x + i, lanes)), hn::Set(kInts, INT32_MAX)));
  });
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(kInts, best)));
}

float exp_sum(const float* x, float shift, float* y, int64_t count) {
  return accumulate(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Vector e = exp_negative(hn::Sub(load(x + i, lanes), splat(shift)));
    store(e, y + i, lanes);
    return e;
  });
}

float squared_deviations(const float* x, float mean, int64_t count) {
  return accumulate(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Vector deviation = hn::Sub(load(x + i, lanes), splat(mean));
    return hn::Mul(deviation, deviation);
  });
}

void column_moments(const float* x, int64_t rows, int64_t columns, float* means, float* squares) {
  each_vector(columns, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const auto total = [=](const auto& term) HWY_ATTR {
      Vector even = zero();
      Vector odd = zero();
      for (int64_t row = 0; row < rows; ++row) {
        const Vector next = hn::Add(even, term(load(x + row * columns + i, lanes)));
        even = odd;
        odd = next;
      }
      return hn::Add(even, odd);
    };
    const Vector mean =
        hn::Div(total([](Vector v) HWY_ATTR { return v; }), splat(static_cast<float>(rows)));
    store(mean, means + i, lanes);
    store(total([=](Vector v) HWY_ATTR { return hn::Mul(hn::Sub(v, mean), hn::Sub(v, mean)); }),
          squares + i, lanes);
  });
}

void standardize(const float* x, const float* mean, const float* scale, const float* shift,
                 int64_t step, float* y, int64_t count) {
  const auto run = [=](const auto& read) HWY_ATTR {
    each_vector(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
      const Vector deviation = hn::Sub(load(x + i, lanes), read(mean, i, lanes));
      store(hn::MulAdd(deviation, read(scale, i, lanes), read(shift, i, lanes)), y + i, lanes);
    });
  };
  if (step == 0) return run([](const float* c, int64_t, int64_t) HWY_ATTR { return splat(*c); });
  run([](const float* c, int64_t i, int64_t lanes) HWY_ATTR { return load(c + i, lanes); });
}

void normalize(const float* x, const float* gamma, const float* beta, float epsilon, bool centered,
               float* y, int64_t count) {
  const auto size = static_cast<float>(count);
  const float center = centered ? sum(x, count) / size : 0;
  const Vector mean = splat(center);
  const Vector scale = splat(1 / std::sqrt(squared_deviations(x, center, count) / size + epsilon));
  each_vector(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Vector normal = hn::Mul(hn::Sub(load(x + i, lanes), mean), scale);
    store(hn::MulAdd(normal, load(gamma + i, lanes), beta ? load(beta + i, lanes) : zero()), y + i,
          lanes);
  });
}

void hide(const uint8_t* keep, float fill, bool replace, float* scores, int64_t count) {
  const hn::Rebind<uint8_t, Floats> bytes;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto hidden = hn::Eq(hn::PromoteTo(kInts, hn::LoadU(bytes, keep + i)), hn::Zero(kInts));
    const Vector score = load(scores + i);
    const Vector filled = replace ? splat(fill) : hn::Add(score, splat(fill));
    store(hn::IfThenElse(hn::RebindMask(kFloats, hidden), filled, score), scores + i);
  }
  for (; i < count; ++i) {
    if (!keep[i]) scores[i] = replace ? fill : scores[i] + fill;
  }
}

void rotate_neighbours(const float* x, const float* cos, const float* sin, float* y,
                       int64_t width) {
#if HWY_TARGET == HWY_SCALAR
  for (int64_t i = 0; i < width; ++i)
    y[i] = x[i] * cos[i] + (i % 2 ? x[i - 1] : -x[i + 1]) * sin[i];
#else
  each_vector(width, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const Vector value = load(x + i, lanes);
    const Vector swapped = hn::Reverse2(kFloats, value);
    const Vector turned = hn::Mul(hn::OddEven(swapped, hn::Neg(swapped)), load(sin + i, lanes));
    store(hn::MulAdd(value, load(cos + i, lanes), turned), y + i, lanes);
  });
#endif
}

void rotate(const float* x, const float* cos, const float* sin, bool interleaved, float* y,
            int64_t width) {
  if (interleaved) return rotate_neighbours(x, cos, sin, y, width);
  const int64_t half = width / 2;
  each_vector(half, [=](int64_t i, int64_t lanes) HWY_ATTR {
    const int64_t j = half + i;
    const Vector a = load(x + i, lanes);
    const Vector b = load(x + j, lanes);
    store(hn::NegMulAdd(b, load(sin + i, lanes), hn::Mul(a, load(cos + i, lanes))), y + i, lanes);
    store(hn::MulAdd(a, load(sin + j, lanes), hn::Mul(b, load(cos + j, lanes))), y + j, lanes);
  });
}

void dot_rows(const float* x, const float* rows, int64_t stride, int64_t count, int64_t depth,
              float* out) {
  for (int64_t row = 0; row < count; ++row) {
    Vector total = zero();
    each_vector(depth, [&](int64_t i, int64_t lanes) HWY_ATTR {
      total = hn::MulAdd(load(x + i, lanes), load(rows + row * stride + i, lanes), total);
    });
    out[row] = lane_sum(total);
  }
}

void widen(Element element, const void* x, float* y, int64_t count) {
  if (element == Element::F32) {
    return each_vector(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
      store(load(static_cast<const float*>(x) + i, lanes), y + i, lanes);
    });
  }
  each_vector(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    uint16_t last[kLanes] = {};
    const void* from = static_cast<const uint16_t*>(x) + i;
    if (lanes < kLanes) from = std::memcpy(last, from, 2 * lanes);
    store(element == Element::F16 ? load_f16(from) : load_bf16(from), y + i, lanes);
  });
}

void narrow(Element element, const float* x, void* y, int64_t count) {
  if (element == Element::F32) return widen(element, x, static_cast<float*>(y), count);
  each_vector(count, [=](int64_t i, int64_t lanes) HWY_ATTR {
    uint16_t last[kLanes];
    uint16_t* to = static_cast<uint16_t*>(y) + i;
    if (element == Element::F16) {
      store_f16(load(x + i, lanes), lanes < kLanes ? last : to);
    } else {
      store_bf16(load(x + i, lanes), lanes < kLanes ? last : to);
    }
    if (lanes < kLanes) std::memcpy(to, last, 2 * lanes);
  });
}

}  // namespace rw::cpu::HWY_NAMESPACE
