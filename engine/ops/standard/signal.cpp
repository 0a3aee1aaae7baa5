// Fourier transforms. The last axis of a signal holds its real part, and perhaps an imaginary one.

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

void infer_fourier(Inference& in) {
  if (!in.shape(0, 2)) return;
  Shape shape = *in.shape(0);
  const bool inverse = in.integer("inverse") != 0, onesided = in.integer("onesided") != 0;
  const std::optional<Ints> given = in.has(2) ? in.integers(2) : Ints{-2};
  if (given && given->size() == 1) {
    const size_t axis = checked_axis(given->front(), shape.size());
    if (axis + 1 == shape.size()) fail("'axis' cannot be that of the real and imaginary parts");
    const Dim implied = inverse && onesided ? 2 * (shape[axis] - 1) : shape[axis];
    const Dim length = in.has(1) ? in.size(1) : implied;
    shape[axis] = onesided && !inverse ? floor_div(length, 2) + 1 : length;
  } else if (in.has(1) || onesided) {
    shape = unknown_shape(shape.size());
  }
  shape.back() = inverse && onesided ? 1 : 2;
  in.set_shape(std::move(shape));
}

void infer_short_time_fourier(Inference& in) {
  const Shape* signal = in.shape(0, 2, 3);
  if (!signal) return;
  Dim frame = (*signal)[1];
  if (in.has(2)) frame = in.shape(2, 1, 1) ? in.shape(2)->front() : Dim::unknown();
  if (in.has(3)) frame = in.size(3);
  const Dim step = in.size(1);
  if (step.bounds().high < 1) fail("'frame_step' must be at least 1");
  const Dim bins = in.integer("onesided") != 0 ? floor_div(frame, 2) + 1 : frame;
  in.set_shape({signal->front(), floor_div((*signal)[1] - frame, step) + 1, bins, 2});
}

constexpr StandardOps kSignalOps[] = {
    {"DFT@17 (input: T=float, dft_length?: index, axis?: i64 of input; inverse: int = 0, "
     "onesided: int = 0) -> output: T",
     infer_fourier},
    {"STFT@17 (signal: T=float, frame_step: I=index, window?: T, frame_length?: I; "
     "onesided: int = 1) -> output: T",
     infer_short_time_fourier},
};

}  // namespace

OpFamily signal_family() { return kSignalOps; }

}  // namespace rw
