// Products with 2:4 panels in their compressed form: each kept weight picks its own input out of
// four, with one shuffle. That reads about half of the bytes that dense weights take.

namespace rw::cpu::HWY_NAMESPACE {

using Places = hn::Vec<decltype(kInts)>;

/// Each lane takes the one of four inputs that its lowest two bits name.
HWY_INLINE Vector pick(const float* four, Places places) {
#if HWY_TARGET == HWY_AVX3
  return Vector{_mm512_permutevar_ps(hn::LoadDup128(kFloats, four).raw, places.raw)};
#elif HWY_TARGET == HWY_AVX2
  return Vector{_mm256_permutevar_ps(hn::LoadDup128(kFloats, four).raw, places.raw)};
#else
  return hn::GatherIndex(kFloats, four, hn::And(places, hn::Set(kInts, 3)));
#endif
}

/// One vector of the columns of four rows.
struct SparseGroup {
  Vector values[2];
  Places places[2];

  HWY_INLINE SparseGroup(const std::byte* panel, int64_t group, int vector) {
    const auto* block = reinterpret_cast<const float*>(panel) +
                        (group >> 2) * kSparseBlockVectors * kPanelWidth + vector * kLanes;
    const float* pair = block + (1 + 2 * (group & 3)) * kPanelWidth;
    values[0] = load(pair);
    values[1] = load(pair + kPanelWidth);
    // Starting up to three bytes late brings this group's byte to the bottom of each lane.

    const auto* start = reinterpret_cast<const uint8_t*>(block) + (group & 3);
#if HWY_TARGET == HWY_SCALAR
    places[0] = hn::Set(kInts, *start);
#else
    places[0] = hn::BitCast(kInts, hn::LoadU(hn::Repartition<uint8_t, Floats>(), start));
#endif
    places[1] = hn::ShiftRight<2>(places[0]);
  }

  /// The dense weights of one of its rows.
  HWY_INLINE Vector row(int index) const {
    const auto holds = [&](int which) HWY_ATTR {
      const Places place = hn::And(places[which], hn::Set(kInts, 3));
      return hn::RebindMask(kFloats, hn::Eq(place, hn::Set(kInts, index)));
    };
    return hn::IfThenElse(holds(0), values[0], hn::IfThenElseZero(holds(1), values[1]));
  }
};

template <int kRows>
HWY_INLINE void add_sparse_group(const std::byte* panel, int64_t group,
                                 const float* const (&x)[kRows],
                                 Vector (&sums)[kRows][kPanelVectors]) {
#pragma GCC unroll 4
  for (int v = 0; v < kPanelVectors; ++v) {
    const SparseGroup weights(panel, group, v);
#pragma GCC unroll 8
    for (int i = 0; i < 2 * kRows; ++i) {
      Vector& sum = sums[i % kRows][v];
      sum = hn::MulAdd(pick(x[i % kRows] + 4 * group, weights.places[i / kRows]),
                       weights.values[i / kRows], sum);
    }
  }
}

/// Like `tile`, where `b` is a sparse panel.
template <int kRows>
void sparse_tile(const Block& block, int64_t first, Prefetcher& shared) {
  const float* rows[kRows];
  Vector sums[kRows][kPanelVectors];
  start_tile(block, first, rows, sums);
  const auto* panel = reinterpret_cast<const std::byte*>(block.b);
  Prefetcher prefetcher = shared;
  for (int64_t group = 0, end = block.depth / 4; group < end; ++group) {
    prefetcher.advance();
    add_sparse_group(panel, group, rows, sums);
  }
  shared = prefetcher;
  store_tile(block, first, sums);
}

void multiply_sparse(const Block& block) {
  static constexpr TileFunction kByHeight[] = {sparse_tile<1>, sparse_tile<2>, sparse_tile<3>,
                                               sparse_tile<4>};
  run_tiles(block, {kByHeight, kPanelWidth}, block.depth / 4);
}

}  // namespace rw::cpu::HWY_NAMESPACE
