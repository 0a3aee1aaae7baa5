#pragma once

// The sums of products that the float, integer and quantised ops share. `T` is float, double, or
// uint64_t, in which signed integers wrap as they should.

#include "runtime/interface/op_call.h"

namespace rw::reference {

/// A matrix whose rows lie `stride` apart.
template <class T>
struct MatrixRef {
  T* data;
  int64_t stride;
};

/// `c += a b`, for `a: [m, k]` and `b: [k, n]`.
template <class T>
void multiply_add(const OpCall& call, int64_t m, int64_t n, int64_t k, MatrixRef<const T> a,
                  MatrixRef<const T> b, MatrixRef<T> c);

/// The shape of NumPy's `matmul`. Throws when the two do not fit.
Dims matmul_sizes(IntSpan a, IntSpan b);
template <class T>
void matmul(OpCall& call, const T* a, IntSpan a_sizes, const T* b, IntSpan b_sizes, T* out);

/// The matrix `[rows, columns]`, transposed into scratch memory.
template <class T>
const T* transposed(OpCall& call, const T* matrix, int64_t rows, int64_t columns);

/// Calls `body` with a value of the type in which products of `dtype` are summed.
template <class Body>
void with_product_type(DType dtype, const Body& body) {
  is_float(dtype) ? with_float(dtype, body) : body(uint64_t{});
}

}  // namespace rw::reference
