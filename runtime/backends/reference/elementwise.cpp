#include "runtime/backends/reference/elementwise.h"

#include "runtime/interface/strided.h"

namespace rw::reference {
namespace {

constexpr int64_t kElementBlock = 512;

Row row_for(const Rows& rows, DType wide) {
  switch (wide) {
    case DType::F32: return rows.f32;
    case DType::F64: return rows.f64;
    case DType::I64: return rows.i64;
    default: return rows.u64;
  }
}

/// Serves blocks of an operand as contiguous wide elements, in place where it can.
class BlockReader {
 public:
  BlockReader(const TensorView& view, int64_t step, DType wide)
      : view_(view), width_(view ? element_size(view.dtype) : 0), step_(step), wide_(wide) {}

  const void* read(int64_t row_offset, int64_t done, int64_t length) {
    if (!view_) return nullptr;
    const std::byte* source = bytes_of(view_) + (row_offset + done * step_) * width_;
    if (step_ != 0) {
      if (view_.dtype == wide_) return source;
      convert(view_.dtype, source, wide_, block_, length);
    } else if (source != repeated_ || length > repeats_) {
      convert(view_.dtype, source, wide_, block_, 1);
      fill_elements(element_size(wide_), block_, block_, length);
      repeated_ = source;
      repeats_ = length;
    }
    return block_;
  }

 private:
  alignas(64) std::byte block_[kElementBlock * 8];
  const TensorView& view_;
  size_t width_;
  int64_t step_;
  DType wide_;
  const std::byte* repeated_ = nullptr;
  int64_t repeats_ = 0;
};

}  // namespace

void map_elements(const OpCall& call, const Rows& rows, DType wide, const TensorView& a,
                  const TensorView& b, const TensorView& out, Coefficients coefficients) {
  const Row row = row_for(rows, wide);
  if (!row) fail("elements of type {} are not supported", dtype_name(a.dtype));
  const RowWalk walk(
      out.sizes, {broadcast_strides(a.sizes, out.sizes), broadcast_strides(b.sizes, out.sizes)});
  const size_t width = element_size(out.dtype);
  call.parallel(walk.count(), 1, [&](int64_t begin, int64_t end) {
    BlockReader left(a, walk.step(0), wide), right(b, walk.step(1), wide);
    alignas(64) std::byte block[kElementBlock * 8];
    walk.visit(begin, end, [&](int64_t place, const RowWalk::Offsets& at, int64_t length) {
      for (int64_t done = 0; done < length; done += kElementBlock) {
        const int64_t part = std::min(kElementBlock, length - done);
        std::byte* target = out.as<std::byte>() + (place + done) * width;
        row(left.read(at[0], done, part), right.read(at[1], done, part),
            out.dtype == wide ? target : block, part, coefficients);
        if (out.dtype != wide) convert(wide, block, out.dtype, target, part);
      }
    });
  });
}

}  // namespace rw::reference
