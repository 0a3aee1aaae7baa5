// Reading each panel format, and the product of a few rows with a panel straight from memory.

namespace rw::cpu::HWY_NAMESPACE {

/// How many rows a format stores together.
template <PanelFormat kFormat>
constexpr int kGroupRows = kFormat == PanelFormat::Sparse ? 4
                           : kFormat == PanelFormat::BF16 ? 2
                                                          : 1;

/// The rows of one group, in the columns of one vector.
template <PanelFormat kFormat>
HWY_INLINE void decode(const Panel& panel, int64_t group, int vector, Vector* rows) {
  const auto* floats = reinterpret_cast<const float*>(panel.values) + vector * kLanes;
  if constexpr (kFormat == PanelFormat::F32) {
    rows[0] = load(floats + group * kPanelWidth);
  } else if constexpr (kFormat == PanelFormat::F16) {
    rows[0] = load_f16(panel.values + 2 * (group * kPanelWidth + vector * kLanes));
  } else if constexpr (kFormat == PanelFormat::BF16) {
    const Vector pairs = load(floats + group * kPanelWidth);
    rows[0] = low_bf16(pairs);
    rows[1] = high_bf16(pairs);
  } else {
    const SparseGroup weights(panel.values, group, vector);
#pragma GCC unroll 4
    for (int row = 0; row < 4; ++row) rows[row] = weights.row(row);
  }
}

template <PanelFormat kFormat>
void expand_as(const Panel panel, int64_t depth, float* out) {
  constexpr int kGroup = kGroupRows<kFormat>;
  for (int64_t group = 0; group * kGroup < depth; ++group, out += kGroup * kPanelWidth) {
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v) {
      Vector rows[kGroup];
      decode<kFormat>(panel, group, v, rows);
#pragma GCC unroll 4
      for (int k = 0; k < kGroup; ++k) store(rows[k], out + k * kPanelWidth + v * kLanes);
    }
  }
}

void expand(const Panel& panel, int64_t depth, float* out) {
  switch (panel.format) {
    case PanelFormat::F32: return expand_as<PanelFormat::F32>(panel, depth, out);
    case PanelFormat::F16: return expand_as<PanelFormat::F16>(panel, depth, out);
    case PanelFormat::BF16: return expand_as<PanelFormat::BF16>(panel, depth, out);
    case PanelFormat::Sparse: return expand_as<PanelFormat::Sparse>(panel, depth, out);
  }
}

/// A Xeon's core draws a quarter more from memory when it reads several distant places in turn.
/// AMD's do best with one stream that is fetched ahead, and a narrow panel is too small to cut.
int64_t stream_count() {
#if HWY_TARGET == HWY_AVX3
  if (__builtin_cpu_is("intel")) return 8;
#endif
  return 1;
}

/// Panels follow each other, so this runs on into the next one.
template <PanelFormat kFormat>
HWY_INLINE void fetch_ahead(const Panel& panel, int64_t group) {
  constexpr int64_t kDistance = 8192;
  constexpr int64_t kGroupBytes =
      kPanelWidth * (kFormat == PanelFormat::Sparse ? kSparseBlockVectors
                     : kFormat == PanelFormat::F16  ? 2
                                                    : 4);
  const uintptr_t start = reinterpret_cast<uintptr_t>(panel.values) + group * kGroupBytes;
#pragma GCC unroll 16
  for (int64_t byte = 0; byte < kGroupBytes; byte += 64)
    __builtin_prefetch(reinterpret_cast<const void*>(start + kDistance + byte), 0, 2);
}

template <PanelFormat kFormat, int kRows>
void few_rows(const Block& block, const Panel panel, float* out) {
  constexpr int kGroup = kGroupRows<kFormat>;
  const float* x[kRows];
  Vector sums[kRows][kPanelVectors];
  start_tile(block, 0, x, sums);
  const int64_t groups = block.depth / kGroup;
  const int64_t length = ceil_div(groups, stream_count());
  for (int64_t start = 0; start < length; ++start) {
    for (int64_t group = start; group < groups; group += length) {
      if (length == groups) fetch_ahead<kFormat>(panel, group);
      if constexpr (kFormat == PanelFormat::Sparse) {
        add_sparse_group(panel.values, group, x, sums);
        continue;
      }
#pragma GCC unroll 4
      for (int v = 0; v < kPanelVectors; ++v) {
        Vector weights[kGroup];
        decode<kFormat>(panel, group, v, weights);
#pragma GCC unroll 16
        for (int i = 0; i < kGroup * kRows; ++i) {
          const int k = i / kRows;
          const int r = i % kRows;
          sums[r][v] = hn::MulAdd(splat(x[r][group * kGroup + k]), weights[k], sums[r][v]);
        }
      }
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kRows * kPanelVectors; ++i) {
    store(sums[i / kPanelVectors][i % kPanelVectors], out + i * kLanes);
  }
}

using FewRowsFunction = void (*)(const Block&, Panel, float*);

template <PanelFormat kFormat>
constexpr FewRowsFunction kFewRowsFunctions[kFewRows] = {
    few_rows<kFormat, 1>, few_rows<kFormat, 2>, few_rows<kFormat, 3>, few_rows<kFormat, 4>};

void multiply_few(const Block& block, const Panel& panel) {
  static constexpr const FewRowsFunction* kByFormat[] = {
      kFewRowsFunctions<PanelFormat::F32>, kFewRowsFunctions<PanelFormat::F16>,
      kFewRowsFunctions<PanelFormat::BF16>, kFewRowsFunctions<PanelFormat::Sparse>};
  HWY_ALIGN float sums[kFewRows * kPanelWidth];
  kByFormat[static_cast<int>(panel.format)][block.rows - 1](block, panel, sums);
  finish(block, sums, kPanelWidth);
}

}  // namespace rw::cpu::HWY_NAMESPACE
