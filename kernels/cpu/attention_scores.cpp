#include "kernels/cpu/attention_scores.h"

#include <cstring>

namespace rw::cpu {
namespace {

/// Whether every query of the tile surely sees every key of it.
bool sees_all_keys(const Attention& a, const ScoreTile& tile) {
  if (a.first_seen(tile.first_query + tile.queries - 1) > tile.first_key ||
      a.end_seen(tile.first_query) < tile.first_key + tile.keys)
    return false;
  return !a.keep ||
         (a.keep.row_stride == 0 && !a.keep.broadcasts_columns &&
          !std::memchr(a.keep.row(tile.batch, tile.head, 0) + tile.first_key, 0, tile.keys));
}

void add_to_scores(const Heads<const float>& term, const ScoreTile& tile) {
  const int64_t step = term.broadcasts_columns ? 0 : 1;
  for (int64_t row = 0; row < tile.queries; ++row) {
    const float* terms = term.row(tile.batch, tile.head, tile.first_query + row);
    simd().binary(BinaryOp::Add, tile.row(row), 1, terms + tile.first_key * step, step,
                  tile.row(row), tile.keys);
  }
}

void round_scores(Element element, const ScoreTile& tile) {
  constexpr int64_t kPiece = 256;
  uint16_t halves[kPiece];
  for (int64_t row = 0; row < tile.queries && element != Element::F32; ++row) {
    for (int64_t key = 0; key < tile.keys; key += kPiece) {
      const int64_t count = std::min(kPiece, tile.keys - key);
      simd().narrow(element, tile.row(row) + key, halves, count);
      simd().widen(element, halves, tile.row(row) + key, count);
    }
  }
}

}  // namespace

void hide_keys(const Attention& a, const ScoreTile& tile, float fill, bool replace) {
  if (sees_all_keys(a, tile)) return;
  const Simd& table = simd();
  const auto hide = [&](float* first, int64_t count) {
    if (replace) {
      std::fill_n(first, count, fill);
    } else if (count > 0) {
      table.binary(BinaryOp::Add, first, 1, &fill, 0, first, count);
    }
  };
  for (int64_t row = 0; row < tile.queries; ++row) {
    float* scores = tile.row(row);
    const int64_t query = tile.first_query + row;
    const int64_t begin = std::clamp<int64_t>(a.first_seen(query) - tile.first_key, 0, tile.keys);
    int64_t end = std::clamp(a.end_seen(query) - tile.first_key, begin, tile.keys);
    const uint8_t* keep = a.keep ? a.keep.row(tile.batch, tile.head, query) : nullptr;
    if (keep && a.keep.broadcasts_columns && !*keep) end = begin;
    if (keep && !a.keep.broadcasts_columns)
      table.hide(keep + tile.first_key + begin, fill, replace, scores + begin, end - begin);
    hide(scores, begin);
    hide(scores + end, tile.keys - end);
  }
}

SoftmaxStep mask_scores(const Attention& a, const ScoreTile& tile) {
  SoftmaxStep step{
      .rows = tile.queries, .keys = tile.keys, .scores = tile.scores, .score_stride = tile.stride};
  if (a.bias) add_to_scores(a.bias, tile);
  hide_keys(a, tile, a.fill, a.replace);
  if (a.keep || a.hides_by_place() || a.bias) round_scores(a.score_element, tile);
  if (!a.mask) return step;
  if (a.score_element != Element::F32 || a.mask.broadcasts_columns) {
    add_to_scores(a.mask, tile);
    round_scores(a.score_element, tile);
    return step;
  }
  const float* mask = a.mask.row(tile.batch, tile.head, tile.first_query) + tile.first_key;
  // Text without padding has one row of zeros for all queries.
  if (a.mask.row_stride != 0 || simd().max_magnitude(mask, tile.keys) != 0) {
    step.mask = mask;
    step.mask_stride = a.mask.row_stride;
  }
  return step;
}

}  // namespace rw::cpu
