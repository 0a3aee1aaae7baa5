// 2:4 sparsity of a float matrix: in each column, at most two of every four rows are non-zero.
#pragma once

#include "engine/graph/tensor.h"

namespace rw {

constexpr int64_t kSparseGroup = 4;

/// Whether `matrix` is a float matrix whose rows fall into groups of `group`.
bool has_row_groups(const Tensor& matrix, int64_t group = kSparseGroup);
/// Whether it also has at most `kept` non-zeros in each group of each column.
bool is_sparse(const Tensor& matrix, int64_t kept = 2, int64_t group = kSparseGroup);

// These three keep the two largest magnitudes of each group, and the earlier of equal ones.
// They throw unless `has_row_groups(matrix)`. Large results are deferred.

/// `matrix` with the other two cleared.
Tensor pruned(const Tensor& matrix);
/// The kept elements, `[K / 2, N]`, as rw.SparseLinear takes them.
Tensor sparse_values(const Tensor& matrix);
/// Their places, `u8[K / 4, N]`: the first in bits 0-1, the second in bits 2-3.
Tensor sparse_positions(const Tensor& matrix);

}  // namespace rw
