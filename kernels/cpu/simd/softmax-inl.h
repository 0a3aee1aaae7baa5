// The steps of attention between its products. Its rows are short, so each takes many at once.

namespace rw::cpu::HWY_NAMESPACE {

void scale_rows(const float* x, int64_t x_stride, const float* factors, int64_t factor_step,
                float* y, int64_t y_stride, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, x += x_stride, y += y_stride) {
    const Vector factor = splat(factors[row * factor_step]);
    each_vector(columns, [=](int64_t i, int64_t lanes) HWY_ATTR {
      store(hn::Mul(load(x + i, lanes), factor), y + i, lanes);
    });
  }
}

/// Lane i of the result joins all lanes of `rows[i]`. That takes a third of the steps that the rows
/// would take one by one.
template <class Join>
HWY_INLINE Vector join_lanes(Vector (&rows)[kLanes], [[maybe_unused]] const Join& join) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (int count = kLanes / 2; count > 0; count /= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < count; ++i) {
      rows[i] = join(hn::ConcatEven(kFloats, rows[2 * i + 1], rows[2 * i]),
                     hn::ConcatOdd(kFloats, rows[2 * i + 1], rows[2 * i]));
    }
  }
#endif
  return rows[0];
}

/// Calls `body(first, count)` for fours of rows, whose chains of steps overlap, then for the rest.
template <class Body>
HWY_INLINE void by_fours(int64_t rows, const Body& body) {
  const int64_t whole = kLanes >= 4 ? rows / 4 * 4 : 0;
  if constexpr (kLanes >= 4) {
    for (int64_t row = 0; row < whole; row += 4) body(row, std::integral_constant<int, 4>());
  }
  for (int64_t row = whole; row < rows; ++row) body(row, std::integral_constant<int, 1>());
}

/// Adds the mask, and leaves each row's maximum in some lane.
template <int kRows>
HWY_INLINE void mask_rows(const SoftmaxStep& step, int64_t first, Vector* maxima) {
  const Vector lowest = splat(-INFINITY);
  float* scores = step.scores + first * step.score_stride;
  const float* mask = step.mask ? step.mask + first * step.mask_stride : nullptr;
  Vector best[kRows];
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) best[r] = lowest;
  each_vector(step.keys, [&](int64_t i, int64_t lanes) HWY_ATTR {
#pragma GCC unroll 4
    for (int r = 0; r < kRows; ++r) {
      float* place = scores + r * step.score_stride + i;
      Vector score = load(place, lanes);
      if (mask)
        store(score = hn::Add(score, load(mask + r * step.mask_stride + i, lanes)), place, lanes);
      best[r] = hn::Max(first_lanes(score, lanes, lowest), best[r]);
    }
  });
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) maxima[r] = best[r];
}

/// The exponential takes fewer steps than `exp_negative`. Its error grows with the gap to the
/// maximum, to 4e-6 where the result vanishes, which no sum of weights shows.
template <int kRows>
HWY_INLINE void weigh_rows(const SoftmaxStep& step, int64_t first, const float* shifts,
                           Vector* sums) {
  float* scores = step.scores + first * step.score_stride;
  Vector shift[kRows], sum[kRows];
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) {
    shift[r] = splat(shifts[r]);
    sum[r] = zero();
  }
  each_vector(
      step.keys, [&](int64_t i, int64_t lanes) HWY_ATTR __attribute__((always_inline)) {
        Vector weights[kRows];
#pragma GCC unroll 4
        for (int r = 0; r < kRows; ++r) {
          const Vector gap = hn::Sub(load(scores + r * step.score_stride + i, lanes), shift[r]);
          weights[r] = at_least(hn::Mul(gap, splat(1.44269504F)), splat(-127));
        }
        powers_of_two(weights);
#pragma GCC unroll 4
        for (int r = 0; r < kRows; ++r) {
          store(weights[r], scores + r * step.score_stride + i, lanes);
          sum[r] = hn::Add(sum[r], first_lanes(weights[r], lanes, zero()));
        }
      });
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) sums[r] = sum[r];
}

void softmax_step(const SoftmaxStep& given) {
  const SoftmaxStep step = given;  // no store can change a copy
  for (int64_t top = 0; top < step.rows; top += kLanes) {
    const int64_t rows = std::min(kLanes, step.rows - top);
    Vector parts[kLanes];
    for (int64_t row = rows; row < kLanes; ++row) parts[row] = zero();
    by_fours(rows, [&](int64_t row, auto count)
                       HWY_ATTR { mask_rows<count>(step, top + row, parts + row); });
    const Vector earlier = load(step.maxima + top, rows);
    const Vector found =
        join_lanes(parts, [](Vector a, Vector b) HWY_ATTR { return hn::Max(a, b); });
    const auto has_grown = hn::Gt(found, earlier);
    const Vector largest = hn::IfThenElse(has_grown, found, earlier);
    const Vector decay = exp_negative(hn::IfThenElseZero(has_grown, hn::Sub(earlier, largest)));
    store(largest, step.maxima + top, rows);

    float shifts[kLanes], decays[kLanes];
    store(hn::IfThenZeroElse(hn::Eq(largest, splat(-INFINITY)), largest), shifts);
    by_fours(rows, [&](int64_t row, auto count)
                       HWY_ATTR { weigh_rows<count>(step, top + row, shifts + row, parts + row); });
    const Vector sums =
        join_lanes(parts, [](Vector a, Vector b) HWY_ATTR { return hn::Add(a, b); });
    store(hn::MulAdd(load(step.sums + top, rows), decay, sums), step.sums + top, rows);
    if (!step.totals) continue;
    store(decay, decays);
    float* totals = step.totals + top * step.total_stride;
    scale_rows(totals, step.total_stride, decays, 1, totals, step.total_stride, rows,
               step.total_columns);
  }
}

}  // namespace rw::cpu::HWY_NAMESPACE
