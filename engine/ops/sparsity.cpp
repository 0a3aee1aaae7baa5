#include "engine/ops/sparsity.h"

#include <algorithm>
#include <array>

#include "engine/base/error.h"

namespace rw {
namespace {

constexpr size_t kSmallMatrixBytes = 256 << 10;

/// Calls `body` with the elements as unsigned integers. Without their sign bits, those are
/// ordered as the magnitudes are, so one loop serves every float type of a width.
template <class Body>
auto with_bits(const Tensor& matrix, Body body) {
  const Tensor ready = matrix.resolved();
  switch (dtype_bits(ready.dtype())) {
    case 16: return body(ready.data<uint16_t>());
    case 32: return body(ready.data<uint32_t>());
    default: return body(ready.data<uint64_t>());
  }
}

template <class Bits>
Bits magnitude(Bits bits) {
  return static_cast<Bits>(bits << 1U);
}

/// The rows of the two largest magnitudes in a group, in rising order.
template <class Bits>
std::array<int64_t, 2> largest_two(const Bits* group, int64_t stride) {
  std::array<int64_t, 3> rows{};
  size_t found = 0;
  for (int64_t row = 0; row < kSparseGroup; ++row) {
    const Bits own = magnitude(group[row * stride]);
    int ahead = 0;
    for (int64_t other = 0; other < kSparseGroup; ++other) {
      const Bits rival = magnitude(group[other * stride]);
      ahead += other < row ? rival >= own : rival > own;
    }
    rows[found] = row;
    found += ahead < 2;
  }
  return {rows[0], rows[1]};
}

enum class SparsePart : uint8_t { Dense, Values, Positions };

template <class Bits>
void write_part(SparsePart part, const Bits* bits, const Sizes& sizes, Tensor& result) {
  const int64_t columns = sizes[1];
  auto* const elements = result.mutable_data<Bits>();
  auto* const positions = result.mutable_data<uint8_t>();
  for (int64_t group = 0; group < sizes[0] / kSparseGroup; ++group) {
    for (int64_t column = 0; column < columns; ++column) {
      const Bits* from = bits + group * kSparseGroup * columns + column;
      const std::array<int64_t, 2> rows = largest_two(from, columns);
      if (part == SparsePart::Positions) {
        positions[group * columns + column] = static_cast<uint8_t>(rows[0] + rows[1] * 4);
        continue;
      }
      for (int64_t i = 0; i < 2; ++i) {
        const int64_t to =
            part == SparsePart::Dense ? group * kSparseGroup + rows[i] : group * 2 + i;
        elements[to * columns + column] = from[rows[i] * columns];
      }
    }
  }
}

Tensor sparse_part(const Tensor& matrix, SparsePart part, int64_t rows_per_group) {
  if (!has_row_groups(matrix)) {
    fail("expected a float matrix with a multiple of 4 rows, found {}{}",
         dtype_name(matrix.dtype()), to_string(std::span<const int64_t>(matrix.sizes())));
  }
  const DType dtype = part == SparsePart::Positions ? DType::U8 : matrix.dtype();
  const Sizes sizes{matrix.sizes()[0] / kSparseGroup * rows_per_group, matrix.sizes()[1]};
  const auto compute = [=] {
    Tensor result = Tensor::zeros(dtype, sizes);
    with_bits(matrix, [&](const auto* bits) { write_part(part, bits, matrix.sizes(), result); });
    return result;
  };
  return matrix.byte_size() > kSmallMatrixBytes ? Tensor::deferred(dtype, sizes, compute)
                                                : compute();
}

}  // namespace

bool has_row_groups(const Tensor& matrix, int64_t group) {
  return is_float(matrix.dtype()) && matrix.rank() == 2 && matrix.count() > 0 && group > 0 &&
         matrix.sizes()[0] % group == 0;
}

bool is_sparse(const Tensor& matrix, int64_t kept, int64_t group) {
  if (!has_row_groups(matrix, group)) return false;
  const int64_t rows = matrix.sizes()[0], columns = matrix.sizes()[1];
  // Most matrices are dense in their first rows, and need not be copied whole.
  if (const std::span<const std::byte> stored = matrix.misaligned_bytes(); !stored.empty()) {
    Tensor top = Tensor::allocate(matrix.dtype(), {group, columns});
    std::copy_n(stored.begin(), top.byte_size(), top.mutable_bytes());
    if (!is_sparse(top, kept, group)) return false;
  }
  return with_bits(matrix, [&](const auto* bits) {
    for (int64_t first = 0; first < rows; first += group) {
      for (int64_t column = 0; column < columns; ++column) {
        int64_t found = 0;
        for (int64_t row = first; row < first + group; ++row)
          found += magnitude(bits[row * columns + column]) != 0;
        if (found > kept) return false;
      }
    }
    return true;
  });
}

Tensor pruned(const Tensor& matrix) { return sparse_part(matrix, SparsePart::Dense, kSparseGroup); }

Tensor sparse_values(const Tensor& matrix) { return sparse_part(matrix, SparsePart::Values, 2); }

Tensor sparse_positions(const Tensor& matrix) {
  return sparse_part(matrix, SparsePart::Positions, 1);
}

}  // namespace rw
