// Between floats and levels: the epilogue of a product, and quantization by itself.

/// Adding this leaves a small number's nearest integer, ties to even, in the low bits.
constexpr float kRounder = 12582912;
constexpr int32_t kRounderBits = 0x4b400000;

/// An i8 is handled as the u8 that is 128 more.
class ByteCodec {
 public:
  explicit ByteCodec(const Levels& levels)
      : flip_(Ints{} + (levels.storage == Storage::I8 ? 128 : 0)),
        zero_(Ints{} + static_cast<int32_t>(levels.zero) + flip_),
        unshift_(zero_ - kRounderBits),
        scale_(splat(levels.scale)),
        inverse_(splat(1 / levels.scale)),
        low_(to_floats(-zero_)),
        high_(low_ + 255) {
    pin(unshift_);
  }

  Floats read(const uint8_t* from) const { return read_steps(from) * scale_; }
  Floats rounded(Floats x) const { return nearest(x * inverse_) * scale_; }
  void write(Floats x, uint8_t* to) const { write_steps(x * inverse_, to); }
  void write_exactly(Floats x, uint8_t* to) const { write_steps(x / scale_, to); }

  /// The nearest level, less the zero point, to a number that is in steps already.
  Floats nearest(Floats steps) const { return shifted(steps) - kRounder; }
  Floats read_steps(const uint8_t* from) const {
    return to_floats((Lanes::load_bytes(from) ^ flip_) - zero_);
  }
  void write_four(const Floats (&steps)[4], uint8_t* to) const {
    Ints levels[4];
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) levels[i] = Ints(shifted(steps[i])) + unshift_;
    store(Lanes::narrow(levels) ^ Ints(Bits(flip_) * 0x01010101), to);
  }
  /// Narrows the levels that are written to those of numbers from `low` to `high`.
  void clip(float low, float high) {
    high_ = clamp(high * inverse_, low_, high_);
    low_ = clamp(low * inverse_, low_, high_);
  }

 private:
  /// A NaN becomes the lowest level.
  Floats shifted(Floats steps) const {
    return Lanes::min(Lanes::max(steps, low_), high_) + kRounder;
  }
  void write_steps(Floats steps, uint8_t* to) const {
    Lanes::store_bytes((Ints(shifted(steps)) + unshift_) ^ flip_, to);
  }

  Ints flip_, zero_, unshift_;
  Floats scale_, inverse_, low_, high_;
};

/// The flags only spare the common tiles the tests for parts that they lack.
template <bool kHasRareParts, bool kHasResidual, bool kWritesBytes>
void finish_with(const TileFinish& given) {
  const TileFinish tile = given;  // a store of bytes could change the original
  const ByteCodec rounding(tile.rounding), residual(tile.residual_levels), result(tile.y_levels);
  const Floats low = splat(tile.low), high = splat(tile.high);
  const bool clips = tile.low > -INFINITY || tile.high < INFINITY;
  for (int64_t row = 0; row < tile.rows; ++row) {
    const auto* sums = static_cast<const int32_t*>(tile.sums) + row * tile.sums_stride;
    for (int64_t i = 0; i < tile.columns; i += kLanes) {
      const int64_t place = row * tile.y_stride + i;
      Floats x = load<Floats>(sums + i);
      if (tile.offsets) x = to_floats(add_words(Ints(x), load<Ints>(tile.offsets + i)));
      if (tile.scales) x *= load<Floats>(tile.scales + i);
      if (kHasRareParts && tile.row_scales) x *= tile.row_scales[row];
      if (tile.bias) x += load<Floats>(tile.bias + i);
      if (kHasRareParts && tile.gate) x *= load<Floats>(tile.gate + row * kSumColumns + i);
      if (kHasResidual && tile.rounding.is_quantized()) x = rounding.rounded(x);
      if (kHasResidual && tile.residual) {
        const int64_t at = row * tile.residual_stride + i;
        x += tile.residual_levels.is_quantized()
                 ? residual.read(static_cast<const uint8_t*>(tile.residual) + at)
                 : load<Floats>(static_cast<const float*>(tile.residual) + at);
      }
      if (clips) x = clamp(x, low, high);
      if constexpr (kWritesBytes) {
        result.write(x, static_cast<uint8_t*>(tile.y) + place);
      } else {
        store(x, static_cast<float*>(tile.y) + place);
      }
    }
  }
}

/// From bytes to bytes, as in most layers of a calibrated model, where this takes as long as the
/// products do. All factors are merged beforehand, and stay in registers.
template <bool kHasResidual>
void requantize(const TileFinish& given) {
  const TileFinish tile = given;
  const ByteCodec rounding(tile.rounding), residual(tile.residual_levels);
  ByteCodec result(tile.y_levels);
  result.clip(tile.low, tile.high);
  const float to_steps = 1 / (kHasResidual ? tile.rounding : tile.y_levels).scale;
  const Floats own_factor = splat(tile.rounding.scale / tile.y_levels.scale),
               residual_factor = splat(tile.residual_levels.scale / tile.y_levels.scale);
  for (int64_t first = 0; first < tile.columns; first += 4 * kLanes) {
    Ints offsets[4];
    Floats scales[4], bias[4];
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      const int64_t i = first + v * kLanes;
      offsets[v] = load<Ints>(tile.offsets + i);
      scales[v] = load<Floats>(tile.scales + i) * to_steps;
      bias[v] = tile.bias ? load<Floats>(tile.bias + i) * to_steps : Floats{};
    }
    const auto* sums = static_cast<const int32_t*>(tile.sums) + first;
    auto* y = static_cast<uint8_t*>(tile.y) + first;
    for (int64_t row = 0; row < tile.rows; ++row, sums += tile.sums_stride, y += tile.y_stride) {
      Floats steps[4];
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v) {
        steps[v] =
            to_floats(add_words(load<Ints>(sums + v * kLanes), offsets[v])) * scales[v] + bias[v];
        if constexpr (kHasResidual) {
          const auto* from = static_cast<const uint8_t*>(tile.residual) +
                             row * tile.residual_stride + first + v * kLanes;
          steps[v] =
              rounding.nearest(steps[v]) * own_factor + residual.read_steps(from) * residual_factor;
        }
      }
      result.write_four(steps, y);
    }
  }
}

template <bool kWritesBytes>
void finish_to(const TileFinish& tile) {
  if (tile.row_scales || tile.gate) return finish_with<true, true, kWritesBytes>(tile);
  if (tile.residual || tile.rounding.is_quantized())
    return finish_with<false, true, kWritesBytes>(tile);
  finish_with<false, false, kWritesBytes>(tile);
}

inline void finish(const TileFinish& tile) {
  if (tile.y_levels.is_quantized() && tile.y_levels.scale > 0 && tile.offsets && tile.scales &&
      !tile.row_scales && !tile.gate && tile.columns % (4 * kLanes) == 0) {
    if (!tile.residual && !tile.rounding.is_quantized()) return requantize<false>(tile);
    if (tile.residual && tile.residual_levels.is_quantized() && tile.rounding.is_quantized())
      return requantize<true>(tile);
  }
  (tile.y_levels.is_quantized() ? finish_to<true> : finish_to<false>)(tile);
}

inline void quantize(const float* x, const Levels& levels, void* y, int64_t count) {
  const ByteCodec codec(levels);
  auto* to = static_cast<uint8_t*>(y);
  for (; count >= kLanes; count -= kLanes, x += kLanes, to += kLanes)
    codec.write_exactly(load<Floats>(x), to);
  if (count == 0) return;
  Floats rest{};
  uint8_t bytes[kLanes];
  std::memcpy(&rest, x, count * sizeof(float));
  codec.write_exactly(rest, bytes);
  std::memcpy(to, bytes, count);
}

inline void dequantize(const void* x, const Levels& levels, float* y, int64_t count) {
  const ByteCodec codec(levels);
  const auto* from = static_cast<const uint8_t*>(x);
  for (; count >= kLanes; count -= kLanes, from += kLanes, y += kLanes) store(codec.read(from), y);
  if (count == 0) return;
  uint8_t bytes[kLanes] = {};
  std::memcpy(bytes, from, count);
  const Floats rest = codec.read(bytes);
  std::memcpy(y, &rest, count * sizeof(float));
}

inline void widen_range(const float* x, int64_t count, float& low, float& high) {
  Floats lows[2]{splat(low), splat(low)}, highs[2]{splat(high), splat(high)};
  for (; count >= 2 * kLanes; count -= 2 * kLanes) {
#pragma GCC unroll 2
    for (int i = 0; i < 2; ++i, x += kLanes) {
      const Floats value = load<Floats>(x);
      lows[i] = Lanes::min(value, lows[i]);
      highs[i] = Lanes::max(value, highs[i]);
    }
  }
  low = -Lanes::max_lane(-(lows[0] < lows[1] ? lows[0] : lows[1]));
  high = Lanes::max_lane(highs[0] > highs[1] ? highs[0] : highs[1]);
  for (int64_t i = 0; i < count; ++i) {
    low = x[i] < low ? x[i] : low;
    high = x[i] > high ? x[i] : high;
  }
}

/// The bytes at even places, in the low half.
inline uint64_t even_bytes(uint64_t bytes) {
  bytes &= 0x00ff00ff00ff00ff;
  bytes = (bytes | bytes >> 8) & 0x0000ffff0000ffff;
  return (bytes | bytes >> 16) & 0xffffffff;
}

inline void round_row(const float* x, int64_t block_size, const RoundedRows& row) {
  auto* to = reinterpret_cast<uint8_t*>(row.levels);
  float* chunk = row.chunks;
  for (const float* end = x + row.depth; x < end;) {
    Floats largest{}, poison{};
    for (int64_t i = 0; i < block_size; i += kLanes) {
      const auto size = Floats(load<Ints>(x + i) & INT32_MAX);
      largest = Lanes::max(size, largest);
      poison += size * 0;
    }
    const float scale = Lanes::max_lane(largest) / 127;
    const Floats divisor = splat(scale > 0 ? scale : 1);
    const bool is_finite = Lanes::max_lane(-to_floats(poison != 0)) == 0;
    for (int64_t done = 0; done < block_size; done += row.chunk_size, chunk += 2) {
      Ints sums{};
      for (int64_t i = 0; i < row.chunk_size; i += kLanes, x += kLanes, to += kLanes) {
        const Ints levels =
            add_words(Ints(load<Floats>(x) / divisor + kRounder), Ints{} - kRounderBits);
        sums = add_words(sums, levels);
        Lanes::store_bytes(levels & 255, to);
      }
      uint32_t sum = 0;
      for (int i = 0; i < kLanes; ++i) sum += sums[i];
      chunk[0] = is_finite ? scale : NAN;
      chunk[1] = static_cast<float>(static_cast<int32_t>(sum));
    }
  }
  for (int64_t i = 0; i < row.depth; i += 8) {
    const auto bytes = load<uint64_t>(row.levels + i);
    store(even_bytes(bytes) | even_bytes(bytes >> 8) << 32, row.levels + i);
  }
}
