// Windows, Fourier transforms and the mel scale. The last axis of a signal holds its real part,
// and perhaps an imaginary one.

#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {
namespace {

using Complex = std::complex<double>;

/// `a0 - a1 cos(t) + a2 cos(2 t)` over one period.
void cosine_window(OpCall& call, double a0, double a1, double a2) {
  const auto size = call.scalar<int64_t>(0);
  auto* out =
      call.write<double>(0, call.dtype_attribute("output_datatype", DType::F32), Dims{size});
  const auto period = static_cast<double>(call.flag("periodic", true) ? size : size - 1);
  for (int64_t i = 0; i < size; ++i) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
    out[i] = a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle);
  }
}

void hamming_window(OpCall& call) {
  const auto coefficient = [&](std::string_view name, double fallback) {
    return call.attributes().find(name) ? call.float_attribute(name, 0) : fallback;
  };
  cosine_window(call, coefficient("alpha", 25.0 / 46), coefficient("beta", 21.0 / 46), 0);
}

/// `exp(-2 pi i numerator / denominator)`.
Complex unit_root(int64_t numerator, int64_t denominator) {
  return std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(numerator % denominator) /
                             static_cast<double>(denominator));
}

/// The forward transform of one length, in O(n log n). A length that is no power of two becomes a
/// convolution with a chirp, as in Bluestein's algorithm.
class Fourier {
 public:
  Fourier(OpCall& call, int64_t length)
      : length_(length),
        padded_(padded_length(length)),
        work_(call.scratch<Complex>(padded_)),
        roots_(call.scratch<Complex>(padded_ / 2)) {
    for (int64_t i = 0; i < padded_ / 2; ++i) roots_[i] = unit_root(i, padded_);
    if (padded_ == length) return;
    chirp_ = call.scratch<Complex>(length);
    filter_ = call.scratch_filled(padded_, Complex());
    for (int64_t i = 0; i < length; ++i) {
      chirp_[i] = unit_root(i * i, 2 * length);
      filter_[i] = filter_[(padded_ - i) % padded_] = std::conj(chirp_[i]);
    }
    butterflies(filter_);
  }

  /// The spectrum of the signal `sample(0)`, `sample(1)`, ..., valid until the next call.
  const Complex* transform(absl::FunctionRef<Complex(int64_t)> sample) {
    for (int64_t i = 0; i < length_; ++i) work_[i] = chirp_ ? sample(i) * chirp_[i] : sample(i);
    std::fill(work_ + length_, work_ + padded_, Complex());
    butterflies(work_);
    if (!chirp_) return work_;
    // The inverse transform is the conjugate of the conjugate's.
    for (int64_t i = 0; i < padded_; ++i) work_[i] = std::conj(work_[i] * filter_[i]);
    butterflies(work_);
    for (int64_t i = 0; i < length_; ++i) {
      work_[i] = std::conj(work_[i]) * chirp_[i] / static_cast<double>(padded_);
    }
    return work_;
  }

 private:
  static int64_t padded_length(int64_t length) {
    const auto count = static_cast<uint64_t>(length);
    return static_cast<int64_t>(std::has_single_bit(count) ? count : std::bit_ceil(2 * count - 1));
  }

  void butterflies(Complex* x) const {
    for (int64_t i = 1, reversed = 0; i < padded_; ++i) {
      int64_t bit = padded_ / 2;
      for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
      reversed ^= bit;
      if (i < reversed) std::swap(x[i], x[reversed]);
    }
    for (int64_t half = 1, step = padded_ / 2; half < padded_; half *= 2, step /= 2) {
      for (Complex* part = x; part < x + padded_; part += 2 * half) {
        for (int64_t i = 0; i < half; ++i) {
          const Complex odd = part[half + i] * roots_[i * step];
          part[half + i] = part[i] - odd;
          part[i] += odd;
        }
      }
    }
  }

  int64_t length_, padded_;
  Complex *work_, *roots_, *chirp_ = nullptr, *filter_ = nullptr;
};

/// The first input, as complex numbers.
struct Signal {
  Signal(OpCall& call, int64_t parts) : numbers(call.read<double>(0)), parts(parts) {
    if (parts != 1 && parts != 2) fail("the signal's last size must be 1 or 2, not {}", parts);
  }
  Complex operator[](int64_t i) const {
    return {numbers[i * parts], parts == 2 ? numbers[i * parts + 1] : 0};
  }

  const double* numbers;
  int64_t parts;
};

int64_t positive_extent(int64_t number, std::string_view what) {
  if (checked_extent(number, what) < 1) fail("{} must be at least 1, not {}", what, number);
  return number;
}

void discrete_fourier(OpCall& call) {
  const TensorView& x = call.input(0, 2);
  const Signal signal(call, x.size(-1));
  const int axis = checked_axis(call.scalar_or<int64_t>(2, -2), x.rank());
  if (axis == x.rank() - 1) fail("'axis' cannot be that of the real and imaginary parts");
  const bool inverse = call.flag("inverse"), onesided = call.flag("onesided");
  const bool to_real = inverse && onesided;
  const Lanes lanes(x.sizes.first(x.rank() - 1), axis);
  const int64_t length = positive_extent(
      call.scalar_or<int64_t>(1, to_real ? 2 * (lanes.length - 1) : lanes.length), "the length");
  Dims sizes(x.sizes);
  const int64_t kept = sizes[axis] = onesided && !inverse ? length / 2 + 1 : length;
  const int64_t parts = sizes.back() = to_real ? 1 : 2;
  auto* out = call.write<double>(0, x.dtype, sizes);
  Fourier fourier(call, length);
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    const Complex* spectrum = fourier.transform([&](int64_t i) {
      // The second half of a real signal's spectrum mirrors the first, conjugated.
      const bool mirrored = to_real && i > length / 2;
      const int64_t from = mirrored ? length - i : i;
      const Complex given =
          from < lanes.length ? signal[lanes.start(lane) + from * lanes.inner] : 0;
      return inverse != mirrored ? std::conj(given) : given;
    });
    for (int64_t i = 0; i < kept; ++i) {
      const Complex bin =
          inverse ? std::conj(spectrum[i]) / static_cast<double>(length) : spectrum[i];
      double* to = out + (lanes.start(lane, kept) + i * lanes.inner) * parts;
      to[0] = bin.real();
      if (parts == 2) to[1] = bin.imag();
    }
  }
}

void short_time_fourier(OpCall& call) {
  const TensorView& x = call.input(0, 2);
  if (x.rank() > 3) fail("the signal needs rank 3, found shape {}", to_string(x.sizes));
  const Signal signal(call, x.rank() == 3 ? x.sizes[2] : 1);
  const int64_t batch = x.sizes[0], samples = x.sizes[1];
  const int64_t step = positive_extent(call.scalar<int64_t>(1), "'frame_step'");
  const int64_t length =
      positive_extent(call.scalar_or<int64_t>(3, call.has(2) ? call.input(2).count() : samples),
                      "the frame length");
  if (length > samples) fail("a frame of {} does not fit a signal of {}", length, samples);
  if (call.has(2)) call.require_sizes(2, Dims{length});
  const double* window = call.has(2) ? call.read<double>(2) : nullptr;
  const int64_t frames = (samples - length) / step + 1;
  const int64_t bins = call.flag("onesided", true) ? length / 2 + 1 : length;
  auto* out = call.write<double>(0, x.dtype, Dims{batch, frames, bins, 2});
  Fourier fourier(call, length);
  for (int64_t frame = 0; frame < batch * frames; ++frame) {
    const int64_t start = frame / frames * samples + frame % frames * step;
    const Complex* spectrum =
        fourier.transform([&](int64_t i) { return signal[start + i] * (window ? window[i] : 1); });
    for (const Complex bin : std::span(spectrum, bins)) {
      *out++ = bin.real();
      *out++ = bin.imag();
    }
  }
}

/// Triangles whose corners lie on whole bins, evenly spaced on the mel scale.
void mel_weight_matrix(OpCall& call) {
  const int64_t bands = checked_extent(call.scalar<int64_t>(0), "'num_mel_bins'");
  const int64_t length = positive_extent(call.scalar<int64_t>(1), "'dft_length'");
  const int64_t rate = positive_extent(call.scalar<int64_t>(2), "'sample_rate'");
  const int64_t bins = length / 2 + 1;
  const Dims sizes{bins, bands};
  auto* out = call.write<double>(0, call.dtype_attribute("output_datatype", DType::F32), sizes);
  std::fill_n(out, element_count(sizes), 0.0);
  constexpr double kKneeHertz = 700;
  const double lowest = call.scalar<double>(3), highest = call.scalar<double>(4);
  const double low = std::log1p(lowest / kKneeHertz), high = std::log1p(highest / kKneeHertz);
  const auto corner = [&](int64_t i) {
    const double share = static_cast<double>(i) / static_cast<double>(bands + 2);
    const double hertz = i == 0 ? lowest : kKneeHertz * std::expm1(low + (high - low) * share);
    const double bin = static_cast<double>(length + 1) * hertz / static_cast<double>(rate);
    if (!(bin >= 0 && bin < static_cast<double>(bins + 1))) {
      fail("the edges {} and {} Hz do not fit a sample rate of {}", lowest, highest, rate);
    }
    return static_cast<int64_t>(bin);
  };
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t left = corner(band), peak = corner(band + 1), right = corner(band + 2);
    for (int64_t bin = left; bin <= right && bin < bins; ++bin) {
      const int64_t foot = bin < peak ? left : right;
      out[bin * bands + band] =
          bin == peak
              ? 1
              : std::abs(static_cast<double>(bin - foot) / static_cast<double>(peak - foot));
    }
  }
}

}  // namespace

OpEntries signal_ops() {
  return {
      {"BlackmanWindow", [](OpCall& call) { cosine_window(call, 0.42, 0.5, 0.08); }},
      {"DFT", discrete_fourier},
      {"HammingWindow", hamming_window},
      {"HannWindow", [](OpCall& call) { cosine_window(call, 0.5, 0.5, 0); }},
      {"MelWeightMatrix", mel_weight_matrix},
      {"STFT", short_time_fourier},
  };
}

}  // namespace rw::reference
