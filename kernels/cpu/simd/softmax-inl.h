// The steps of attention between its products. Its rows are short, so each takes many at once.

namespace rw::cpu::HWY_NAMESPACE {

/// exp(x) for x <= 0, in fewer steps than `exp_negative`. Its error grows with -x, to 4e-6 where
/// the result vanishes, which no sum of weights shows.
HWY_INLINE Vector softmax_weight(Vector x) {
  Vector weight[]{clamp(hn::Mul(x, splat(1.44269504F)), splat(-127), splat(INFINITY))};
  powers_of_two(weight);
  return weight[0];
}

void scale_rows(const float* x, int64_t x_stride, const float* factors, int64_t factor_step,
                float* y, int64_t y_stride, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, x += x_stride, y += y_stride) {
    const Vector factor = splat(factors[row * factor_step]);
    each_vector(columns, [=](int64_t i, int64_t lanes) HWY_ATTR {
      store(hn::Mul(load(x + i, lanes), factor), y + i, lanes);
    });
  }
}

void softmax_step(const SoftmaxStep& given) {
  const SoftmaxStep step = given;  // no store can change a copy
  const Vector lowest = splat(-INFINITY);
  float shifts[kSoftmaxRows], decays[kSoftmaxRows];
  for (int64_t row = 0; row < step.rows; ++row) {
    float* scores = step.scores + row * step.score_stride;
    const float* mask = step.mask ? step.mask + row * step.mask_stride : nullptr;
    Vector even = splat(step.maxima[row]), odd = lowest;
    each_vector(step.keys, [&](int64_t i, int64_t lanes) HWY_ATTR {
      Vector score = load(scores + i, lanes);
      if (mask) store(score = hn::Add(score, load(mask + i, lanes)), scores + i, lanes);
      even = std::exchange(odd, hn::Max(first_lanes(score, lanes, lowest), even));
    });
    const float largest =
        std::max(step.maxima[row], hn::GetLane(hn::MaxOfLanes(kFloats, hn::Max(even, odd))));
    decays[row] = largest > step.maxima[row] ? step.maxima[row] - largest : 0;
    step.maxima[row] = largest;
    shifts[row] = largest == -INFINITY ? 0 : largest;
  }
  each_vector(step.rows, [&](int64_t i, int64_t lanes) HWY_ATTR {
    store(exp_negative(load(decays + i, lanes)), decays + i, lanes);
  });
  for (int64_t row = 0; row < step.rows; ++row) {
    float* scores = step.scores + row * step.score_stride;
    const Vector shift = splat(shifts[row]);
    Vector sum = zero();
    each_vector(step.keys, [&](int64_t i, int64_t lanes) HWY_ATTR {
      const Vector weight = softmax_weight(hn::Sub(load(scores + i, lanes), shift));
      store(weight, scores + i, lanes);
      sum = hn::Add(sum, first_lanes(weight, lanes, zero()));
    });
    step.sums[row] = step.sums[row] * decays[row] + lane_sum(sum);
  }
  if (step.totals)
    scale_rows(step.totals, step.total_stride, decays, 1, step.totals, step.total_stride, step.rows,
               step.total_columns);
}

}  // namespace rw::cpu::HWY_NAMESPACE
