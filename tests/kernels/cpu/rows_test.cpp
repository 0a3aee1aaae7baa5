#include "kernels/cpu/rows.h"

#include "tests/kernels/cpu/support.h"

namespace rw::cpu {

TEST_CASE("norms of a sum of dense, broadcast and gathered 16-bit rows") {
  for (const int64_t width : {3, 37, 2101}) {
    for (const bool centered : {false, true}) {
      Floats x = random_floats(6 * width);
      for (float& value : x) value += 30;
      const Floats skip = random_floats(3 * width);
      const Floats gamma = random_floats(width);
      const Floats beta = random_floats(width);
      Floats table = random_floats(4 * width);
      std::vector<uint16_t> halves(table.size());
      simd().narrow(Element::F16, table.data(), halves.data(), 4 * width);
      simd().widen(Element::F16, halves.data(), table.data(), 4 * width);
      const int64_t indices[] = {1, -1};
      const RowSource terms[] = {{x.data(), {3 * width, width}},
                                 {skip.data(), {0, width}},
                                 {halves.data(), {1, 0}, Element::F16, indices, 4}};
      Doubles sums;
      Doubles want;
      for (int64_t row = 0; row < 6; ++row) {
        double mean = 0;
        double variance = 0;
        for (int64_t i = 0; i < width; ++i) {
          sums.push_back(x[row * width + i] + skip[row % 3 * width + i] +
                         table[(row < 3 ? 1 : 3) * width + i]);
          if (centered) mean += sums.back() / width;
        }
        const double* sum = &sums[row * width];
        for (int64_t i = 0; i < width; ++i) variance += std::pow(sum[i] - mean, 2) / width;
        for (int64_t i = 0; i < width; ++i) {
          want.push_back((sum[i] - mean) / std::sqrt(variance + 0.25) * gamma[i] + beta[i]);
        }
      }
      on_each_target([&](ThreadPool& pool) {
        Floats y = poisoned(6 * width);
        Floats sum = y;
        run(Norm{{2, {2, 3}},
                 width,
                 terms,
                 gamma.data(),
                 beta.data(),
                 0.25F,
                 centered,
                 y.data(),
                 sum.data()},
            pool);
        check_close(sum, sums, 0);
        check_close(y, want, 1e-5);
      });
    }
  }
}

TEST_CASE("softmax, with a row of -inf and a row with a NaN") {
  constexpr int64_t kWidth = 45;
  Floats x = random_floats(4 * kWidth, 60);
  x[3] = -INFINITY;
  std::fill_n(&x[kWidth], kWidth, -INFINITY);
  x[2 * kWidth + 20] = NAN;
  Doubles want;
  for (int64_t i = 0; i < 4 * kWidth; ++i) {
    double sum = 0;
    for (int64_t j = 0; j < kWidth; ++j) sum += std::exp(double{x[i / kWidth * kWidth + j]});
    want.push_back(std::exp(double{x[i]}) / sum);
  }
  on_each_target([&](ThreadPool& pool) {
    Floats y = poisoned(4 * kWidth);
    softmax_rows(x.data(), y.data(), 4, kWidth, pool);
    check_close(y, want, 2e-7);
  });
}

TEST_CASE("means of rows and of columns") {
  constexpr int64_t kRows = 259;
  constexpr int64_t kWidth = 263;
  const Floats x = random_floats(2 * kRows * kWidth);
  Doubles of_rows(2 * kRows);
  Doubles of_columns(2 * kWidth);
  for (int64_t i = 0; i < std::ssize(x); ++i) {
    of_rows[i / kWidth] += double{x[i]} / kWidth;
    of_columns[i / kWidth / kRows * kWidth + i % kWidth] += double{x[i]} / kRows;
  }
  on_each_target([&](ThreadPool& pool) {
    Floats y = poisoned(2 * kRows);
    mean_rows(x.data(), y.data(), 2 * kRows, kWidth, pool);
    check_close(y, of_rows, 2e-7);
    y = poisoned(2 * kWidth);
    mean_columns(x.data(), y.data(), 2, kRows, kWidth, pool);
    check_close(y, of_columns, 2e-7);
  });
}

}  // namespace rw::cpu
