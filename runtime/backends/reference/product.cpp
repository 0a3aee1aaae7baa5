#include "runtime/backends/reference/product.h"

#include "runtime/interface/strided.h"

namespace rw::reference {
namespace {

/// `c += a b` for one row of `a`. Four rows of `b` at a time keep `c` from being the bottleneck.
template <class T>
void add_scaled_rows(const T* a, int64_t k, const T* __restrict b, int64_t stride, T* __restrict c,
                     int64_t n) {
  int64_t i = 0;
  for (; i + 4 <= k; i += 4, b += 4 * stride) {
    const T a0 = a[i], a1 = a[i + 1], a2 = a[i + 2], a3 = a[i + 3];
    for (int64_t j = 0; j < n; ++j) {
      c[j] += (a0 * b[j] + a1 * b[stride + j]) + (a2 * b[2 * stride + j] + a3 * b[3 * stride + j]);
    }
  }
  for (; i < k; ++i, b += stride) {
    const T scale = a[i];
    for (int64_t j = 0; j < n; ++j) c[j] += scale * b[j];
  }
}

IntSpan batch_sizes(IntSpan sizes) { return sizes.first(std::max<size_t>(sizes.size(), 2) - 2); }

}  // namespace

template <class T>
void multiply_add(const OpCall& call, int64_t m, int64_t n, int64_t k, MatrixRef<const T> a,
                  MatrixRef<const T> b, MatrixRef<T> c) {
  // A block of `b` stays in the first-level cache while a band of rows passes over it.
  constexpr int64_t kBand = 64, kDepth = 16, kWidth = 512;
  const int64_t bands = (m + kBand - 1) / kBand, strips = (n + kWidth - 1) / kWidth;
  const int64_t cost = std::min(m, kBand) * std::min(n, kWidth) * k / 4;
  call.parallel(bands * strips, cost, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin; block < end; ++block) {
      const int64_t top = block % bands * kBand, left = block / bands * kWidth;
      for (int64_t deep = 0; deep < k; deep += kDepth) {
        for (int64_t row = top; row < std::min(top + kBand, m); ++row) {
          add_scaled_rows(a.data + row * a.stride + deep, std::min(kDepth, k - deep),
                          b.data + deep * b.stride + left, b.stride, c.data + row * c.stride + left,
                          std::min(kWidth, n - left));
        }
      }
    }
  });
}

Dims matmul_sizes(IntSpan a, IntSpan b) {
  if (a.empty() || b.empty() || a.back() != b[b.size() == 1 ? 0 : b.size() - 2]) {
    fail("cannot multiply {} by {}", to_string(a), to_string(b));
  }
  Dims sizes = broadcast_sizes(batch_sizes(a), batch_sizes(b));
  if (a.size() > 1) sizes.push_back(a[a.size() - 2]);
  if (b.size() > 1) sizes.push_back(b.back());
  return sizes;
}

template <class T>
void matmul(OpCall& call, const T* a, IntSpan a_sizes, const T* b, IntSpan b_sizes, T* out) {
  const int64_t count = element_count(matmul_sizes(a_sizes, b_sizes));
  const int64_t k = a_sizes.back(), n = b_sizes.size() > 1 ? b_sizes.back() : 1;
  std::fill_n(out, count, T{0});
  call.flops += 2.0 * static_cast<double>(count) * static_cast<double>(k);
  if (count == 0) return;
  if (b_sizes.size() <= 2) return multiply_add<T>(call, count / n, n, k, {a, k}, {b, n}, {out, n});
  const int64_t m = a_sizes.size() > 1 ? a_sizes[a_sizes.size() - 2] : 1;
  const Dims batch = broadcast_sizes(batch_sizes(a_sizes), batch_sizes(b_sizes));
  const RowWalk walk(batch, {broadcast_strides(batch_sizes(a_sizes), batch),
                             broadcast_strides(batch_sizes(b_sizes), batch)});
  call.parallel(walk.count(), m * n * k / 4, [&](int64_t begin, int64_t end) {
    walk.visit(begin, end, [&](int64_t place, const RowWalk::Offsets& at, int64_t length) {
      for (int64_t i = 0; i < length; ++i) {
        multiply_add<T>(call, m, n, k, {a + (at[0] + i * walk.step(0)) * m * k, k},
                        {b + (at[1] + i * walk.step(1)) * k * n, n},
                        {out + (place + i) * m * n, n});
      }
    });
  });
}

template <class T>
const T* transposed(OpCall& call, const T* matrix, int64_t rows, int64_t columns) {
  const Dims sizes{rows, columns};
  T* turned = call.scratch<T>(sizes);
  copy_transposed(call, sizeof(T), sizes, Dims{1, 0}, matrix, turned);
  return turned;
}

template void multiply_add(const OpCall&, int64_t, int64_t, int64_t, MatrixRef<const float>,
                           MatrixRef<const float>, MatrixRef<float>);
template void multiply_add(const OpCall&, int64_t, int64_t, int64_t, MatrixRef<const double>,
                           MatrixRef<const double>, MatrixRef<double>);
template void multiply_add(const OpCall&, int64_t, int64_t, int64_t, MatrixRef<const uint64_t>,
                           MatrixRef<const uint64_t>, MatrixRef<uint64_t>);
template void matmul(OpCall&, const float*, IntSpan, const float*, IntSpan, float*);
template void matmul(OpCall&, const double*, IntSpan, const double*, IntSpan, double*);
template void matmul(OpCall&, const uint64_t*, IntSpan, const uint64_t*, IntSpan, uint64_t*);
template const float* transposed(OpCall&, const float*, int64_t, int64_t);
template const double* transposed(OpCall&, const double*, int64_t, int64_t);

}  // namespace rw::reference
