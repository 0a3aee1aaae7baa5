// The vector type of one instruction set, and loads and stores that stop at an array's end.

namespace rw::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr hn::RebindToSigned<Floats> kInts;
constexpr hn::RebindToUnsigned<Floats> kBits;
constexpr hn::Rebind<uint16_t, Floats> kHalves;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

/// A tile's sums fill three quarters of the registers: 6 x 4 of 32, or 6 x 2 of 16.
constexpr int kPanelVectors = kLanes >= 16 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vector zero() { return hn::Zero(kFloats); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, kFloats, to); }

/// Reads `count` elements, at most kLanes; the other lanes are 0.
HWY_INLINE Vector load(const float* from, int64_t count) {
  if (HWY_LIKELY(kLanes == 1 || count == kLanes)) return load(from);
#if HWY_MEM_OPS_MIGHT_FAULT
  float lanes[kLanes] = {};
  std::copy_n(from, count, lanes);
  return load(lanes);
#else
  return hn::MaskedLoad(hn::FirstN(kFloats, count), kFloats, from);
#endif
}

HWY_INLINE void store(Vector value, float* to, int64_t count) {
  if (HWY_LIKELY(kLanes == 1 || count == kLanes)) return store(value, to);
#if HWY_MEM_OPS_MIGHT_FAULT
  float lanes[kLanes];
  store(value, lanes);
  std::copy_n(lanes, count, to);
#else
  hn::BlendedStore(value, hn::FirstN(kFloats, count), kFloats, to);
#endif
}

/// `value` in the first `count` lanes, and `rest` in the others.
HWY_INLINE Vector first_lanes(Vector value, int64_t count, Vector rest) {
  return count == kLanes ? value : hn::IfThenElse(hn::FirstN(kFloats, count), value, rest);
}

/// Calls `body(start, lanes)` for each vector of `count` elements.
template <class Body>
HWY_INLINE void each_vector(int64_t count, const Body& body) {
  int64_t start = 0;
  for (; start + kLanes <= count; start += kLanes) body(start, kLanes);
  if (kLanes > 1 && start < count) body(start, count - start);
}

HWY_INLINE float lane_sum(Vector value) { return hn::GetLane(hn::SumOfLanes(kFloats, value)); }

/// In these two, a NaN stays.
HWY_INLINE Vector at_least(Vector x, Vector low) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::Max(low, x);
#else
  return hn::IfThenElse(hn::Lt(x, low), low, x);
#endif
}

HWY_INLINE Vector clamp(Vector x, Vector low, Vector high) {
  const Vector raised = at_least(x, low);
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::Min(high, raised);
#else
  return hn::IfThenElse(hn::Gt(raised, high), high, raised);
#endif
}

/// The earlier and the later bf16 of each lane's pair.
HWY_INLINE Vector low_bf16(Vector pairs) {
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(hn::BitCast(kBits, pairs)));
}
HWY_INLINE Vector high_bf16(Vector pairs) {
  return hn::BitCast(kFloats, hn::And(hn::BitCast(kBits, pairs), hn::Set(kBits, 0xffff0000U)));
}

// Highway's emulated f16 conversions know neither infinities nor rounding to nearest.
HWY_INLINE Vector load_f16(const void* from) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  float lanes[kLanes];
  std::copy_n(static_cast<const _Float16*>(from), kLanes, lanes);
  return load(lanes);
#else
  const hn::Rebind<hwy::float16_t, Floats> halves;
  return hn::PromoteTo(kFloats, hn::LoadU(halves, static_cast<const hwy::float16_t*>(from)));
#endif
}

HWY_INLINE void store_f16(Vector value, void* to) {
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  float lanes[kLanes];
  store(value, lanes);
  std::copy_n(lanes, kLanes, static_cast<_Float16*>(to));
#else
  const hn::Rebind<hwy::float16_t, Floats> halves;
  hn::StoreU(hn::DemoteTo(halves, value), halves, static_cast<hwy::float16_t*>(to));
#endif
}

HWY_INLINE Vector load_bf16(const void* from) {
  const auto bits = hn::PromoteTo(kBits, hn::LoadU(kHalves, static_cast<const uint16_t*>(from)));
  return hn::BitCast(kFloats, hn::ShiftLeft<16>(bits));
}

HWY_INLINE void store_bf16(Vector value, void* to) {
  const auto bits = hn::BitCast(kBits, value);
  const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kBits, 1));
  const auto rounded = hn::Add(hn::Add(bits, hn::Set(kBits, 0x7fff)), odd);
  const auto quiet = hn::Or(bits, hn::Set(kBits, 0x400000));
  const auto chosen = hn::IfThenElse(hn::RebindMask(kBits, hn::IsNaN(value)), quiet, rounded);
  hn::StoreU(hn::DemoteTo(kHalves, hn::BitCast(kInts, hn::ShiftRight<16>(chosen))), kHalves,
             static_cast<uint16_t*>(to));
}

HWY_INLINE void store_bf16(Vector value, void* to, int64_t count) {
  if (HWY_LIKELY(count == kLanes)) return store_bf16(value, to);
  uint16_t lanes[kLanes];
  store_bf16(value, lanes);
  std::memcpy(to, lanes, 2 * count);
}

}  // namespace rw::cpu::HWY_NAMESPACE
