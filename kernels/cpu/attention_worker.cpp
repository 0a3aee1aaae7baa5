#include "kernels/cpu/attention_worker.h"

#include <algorithm>
#include <cstring>

#include "kernels/cpu/attention_scores.h"
#include "kernels/cpu/blas.h"
#include "kernels/cpu/weights.h"

namespace rw::cpu {
namespace {

constexpr int64_t kTileKeys = 512;
constexpr int64_t kMaxBlockRows = 48;
/// A score this far below its row's maximum has a weight of exactly 0.
constexpr double kVanishingGap = 110;
/// Keys that are never read are taken to be finite, and to score less than this.
constexpr double kUnreadProductBound = 1e29;

void prefetch_floats(const float* start, int64_t count) {
  for (int64_t i = 0; i < count; i += 16) __builtin_prefetch(start + i, 0, 2);
}

/// The largest of a mask's entries for some keys, or 0 without a mask.
float largest_entry(const Heads<const float>& mask, int64_t batch, int64_t head, int64_t query,
                    int64_t begin, int64_t end) {
  if (!mask) return 0;
  const float* row = mask.row(batch, head, query);
  return mask.broadcasts_columns ? *row : simd().max_value(row + begin, end - begin);
}

}  // namespace

void copy_rotated(const Attention& a, const Heads<const float>& x, int64_t batch, int64_t head,
                  int64_t row, float* out) {
  const float* from = x.row(batch, head, row);
  if (a.rotary_width) {
    simd().rotate(from, a.cos.row(batch, head, row), a.sin.row(batch, head, row), a.interleaved,
                  out, a.rotary_width);
  }
  std::copy(from + a.rotary_width, from + a.key_size, out + a.rotary_width);
}

int64_t AttentionWorker::block_rows(const Attention& a) {
  // Short blocks follow a causal mask's diagonal closely; long ones use each tile of keys more.
  const int64_t span = a.behind < 0 ? a.keys() : std::min(a.keys(), a.behind);
  const bool diagonal = (a.hides_by_place() || a.keep.row_stride) && span <= kTileKeys;
  return std::min<int64_t>(a.queries, diagonal ? 36 : kMaxBlockRows);
}

bool AttentionWorker::packs(const Attention& a) {
  return (a.queries > 2 && !a.streams) || a.value_size % simd().lanes != 0;
}

size_t AttentionWorker::scratch_bytes(const Attention& a) {
  return AttentionWorker(a, a.k, a.v, nullptr).scratch_.used();
}

void AttentionWorker::reset(std::byte* memory) { new (memory) PackedHead{-1, 0}; }

AttentionWorker::AttentionWorker(const Attention& a, const Heads<const float>& k,
                                 const Heads<const float>& v, std::byte* memory)
    : a_(a), k_(k), v_(v), table_(simd()), scratch_(memory) {
  const int64_t width = table_.panel_width;
  const int64_t rows = block_rows(a);
  packs_ = packs(a);
  // An odd number of cache lines keeps the rows from evicting each other.
  score_stride_ = round_up(std::min(kTileKeys, a.keys()), kMaxPanelWidth) + 16;
  total_stride_ = round_up(a.value_size, table_.lanes);
  packed_ = scratch_.take<PackedHead>(1);
  if (packs_) {
    packed_k_ = scratch_.take(round_up(a.keys(), width) * a.key_size);
    packed_v_ = scratch_.take(a.keys() * total_stride_);
  }
  queries_ = scratch_.take(rows * a.key_size);
  scores_ = scratch_.take(rows * score_stride_);
  maxima_ = scratch_.take(rows);
  sums_ = scratch_.take(rows);
  totals_ = scratch_.take(rows * total_stride_);
}

void AttentionWorker::start(int64_t batch, int64_t head, int64_t first_query, int64_t end_query) {
  batch_ = batch;
  head_ = head;
  kv_head_ = head / (a_.heads / a_.kv_heads);
  first_ = first_query;
  rows_ = end_query - first_query;
  if (packs_ && packed_->index != batch * a_.kv_heads + kv_head_) pack_head();
  load_queries();
  ahead_ = rows_ahead();
}

void AttentionWorker::attend_to_part(int64_t batch, int64_t head, int64_t part, int64_t parts,
                                     float* partial) {
  start(batch, head, 0, a_.queries);
  const KeyRange visible = visible_keys();
  const auto edge = [&](int64_t i) {
    const int64_t key = visible.begin + (visible.end - visible.begin) * i / parts;
    return i == parts ? key : key / table_.panel_width * table_.panel_width;
  };
  absorb({edge(part), edge(part + 1)});
  for (int64_t row = 0; row < rows_; ++row) {
    *partial++ = maxima_[row];
    *partial++ = sums_[row];
    partial = std::copy_n(totals_ + row * total_stride_, a_.value_size, partial);
  }
}

void AttentionWorker::merge_parts(int64_t batch, int64_t head, int64_t parts,
                                  const float* partials) {
  start(batch, head, 0, a_.queries);
  for (int64_t row = 0; row < rows_; ++row) {
    const auto of_part = [&](int64_t part) {
      return partials + part * partial_floats(a_) + row * (a_.value_size + 2);
    };
    float largest = -INFINITY, *total = totals_ + row * total_stride_;
    for (int64_t part = 0; part < parts; ++part) largest = std::max(largest, of_part(part)[0]);
    std::fill_n(total, a_.value_size, 0);
    maxima_[row] = largest;
    for (int64_t part = 0; part < parts; ++part) {
      const float* partial = of_part(part);
      const float weight = partial[0] == largest ? 1 : std::exp(partial[0] - largest);
      sums_[row] += weight * partial[1];
      for (int64_t i = 0; i < a_.value_size; ++i) total[i] += weight * partial[2 + i];
    }
  }
  started_ = true;
  finish(visible_keys());
}

void AttentionWorker::attend(int64_t batch, int64_t head, int64_t first_query, int64_t end_query) {
  start(batch, head, first_query, end_query);
  const KeyRange visible = visible_keys();
  absorb(visible);
  finish(visible);
}

void AttentionWorker::finish(KeyRange absorbed) {
  for (const KeyRange hidden : {KeyRange{0, absorbed.begin}, KeyRange{absorbed.end, a_.keys()}}) {
    if (hidden.begin < hidden.end && !vanishes(hidden)) absorb(hidden);
  }
  write_results();
}

/// The last panel of values is no wider than it need be.
int64_t AttentionWorker::value_stride(int64_t column) const {
  return std::min<int64_t>(table_.panel_width, round_up(a_.value_size - column, table_.lanes));
}

void AttentionWorker::pack_head() {
  const int64_t width = table_.panel_width;
  const int64_t keys = a_.keys();
  const Matrix k{k_.row(batch_, kv_head_, 0), a_.key_size, keys, k_.row_stride, true};
  for (int64_t key = 0; key < keys; key += width) {
    load_panel(k.part(0, a_.key_size, key, std::min(width, keys - key)),
               packed_k_ + key * a_.key_size);
  }
  for (int64_t column = 0; column < a_.value_size; column += width) {
    const int64_t columns = std::min(width, a_.value_size - column), stride = value_stride(column);
    float* panel = packed_v_ + column * keys;
    if (columns < stride) std::fill_n(panel, keys * stride, 0.0F);
    const float one = 1;
    table_.scale_rows(v_.row(batch_, kv_head_, 0) + column, v_.row_stride, &one, 0, panel, stride,
                      keys, columns);
  }
  *packed_ = {batch_ * a_.kv_heads + kv_head_, -1};
}

void AttentionWorker::load_queries() {
  const float scale = a_.softcap > 0 ? a_.scale / a_.softcap : a_.scale;
  for (int64_t row = 0; row < rows_ && a_.rotary_width; ++row)
    copy_rotated(a_, a_.q, batch_, head_, first_ + row, queries_ + row * a_.key_size);
  table_.scale_rows(a_.rotary_width ? queries_ : a_.q.row(batch_, head_, first_),
                    a_.rotary_width ? a_.key_size : a_.q.row_stride, &scale, 0, queries_,
                    a_.key_size, rows_, a_.key_size);
  std::fill_n(maxima_, rows_, -INFINITY);
  std::fill_n(sums_, rows_, 0.0F);
}

/// From the first key that some query of the block sees to the last, on the panels' grid.
AttentionWorker::KeyRange AttentionWorker::visible_keys() const {
  const int64_t keys = a_.keys();
  const int64_t width = table_.panel_width;
  if (!packs_) return {a_.first_seen(first_) / width * width, keys};
  KeyRange range{0, keys};
  if (a_.keep && !a_.keep.broadcasts_columns) {
    range = {keys, 0};
    for (int64_t row = 0; row < (a_.keep.row_stride ? rows_ : 1); ++row) {
      const uint8_t* keep = a_.keep.row(batch_, head_, first_ + row);
      if (const void* first = std::memchr(keep, 1, range.begin)) {
        range.begin = static_cast<const uint8_t*>(first) - keep;
      }
      if (const void* last = memrchr(keep + range.end, 1, keys - range.end)) {
        range.end = static_cast<const uint8_t*>(last) - keep + 1;
      }
    }
  }
  range.begin = std::max(range.begin, a_.first_seen(first_));
  range.end = std::min(range.end, a_.end_seen(first_ + rows_ - 1));
  if (range.begin >= range.end) return {0, 0};
  return {range.begin / width * width, std::min(round_up(range.end, table_.lanes), keys)};
}

/// No product of the block with a key is greater. Not finite if a query, key or value is not.
double AttentionWorker::product_bound() const {
  if (!packs_) return kUnreadProductBound;
  if (packed_->key_bound < 0) {
    const int64_t keys = a_.keys();
    const float key_bound =
        table_.max_magnitude(packed_k_, round_up(keys, table_.panel_width) * a_.key_size);
    packed_->key_bound = key_bound + 0 * table_.max_magnitude(packed_v_, keys * total_stride_);
  }
  return double{packed_->key_bound} * static_cast<double>(a_.key_size) *
         table_.max_magnitude(queries_, rows_ * a_.key_size);
}

/// Whether keys that no query of the block sees provably get a weight of 0. They need not: a row
/// may have seen no key at all, and a small `fill` only lowers a score.
bool AttentionWorker::vanishes(KeyRange hidden) const {
  double product = product_bound();
  if (!std::isfinite(product)) return false;
  if (a_.softcap > 0) product = a_.softcap;
  for (int64_t row = 0; row < rows_; ++row) {
    const auto largest = [&](const Heads<const float>& mask) {
      return double{largest_entry(mask, batch_, head_, first_ + row, hidden.begin, hidden.end)};
    };
    const double score = a_.replace ? 0 : product + largest(a_.bias);
    const double mask = largest(a_.mask);
    // Sums of such large terms are rounded by far more than the gap, in 16-bit types most of all.
    const auto raised = [](double term) { return term + std::max(term, -term) / 64; };
    const double bound =
        a_.fill == -INFINITY ? a_.fill : raised(a_.fill) + raised(score) + raised(mask);
    if (!(bound < maxima_[row] - kVanishingGap)) return false;
  }
  return true;
}

void AttentionWorker::absorb(KeyRange keys) {
  const int64_t width = table_.panel_width;
  for (int64_t first = keys.begin, end = 0; first < keys.end; first = end) {
    // A tile that starts inside a panel ends with that panel.
    end = std::min(keys.end, first % width ? round_up(first, width) : first + kTileKeys);
    const int64_t count = end - first;
    compute_scores(first, count);
    for (int64_t row = 0; row < rows_ && a_.softcap > 0; ++row) {
      float* scores = scores_ + row * score_stride_;
      table_.activate({Activation::Tanh}, scores, scores, count);
      table_.binary(BinaryOp::Mul, scores, 1, &a_.softcap, 0, scores, count);
    }
    SoftmaxStep step =
        mask_scores(a_, {batch_, head_, first_, rows_, first, count, scores_, score_stride_});
    step.maxima = maxima_;
    step.sums = sums_;
    step.totals = started_ ? totals_ : nullptr;
    step.total_stride = total_stride_;
    step.total_columns = a_.value_size;
    table_.softmax_step(step);
    add_values(first, count);
    started_ = true;
  }
}

/// This block's results, and its share of what the next head will read.
std::array<DistantRows, 4> AttentionWorker::rows_ahead() const {
  std::array<DistantRows, 4> ahead{
      {{a_.y.row(batch_, head_, first_), a_.y.row_stride, rows_, a_.value_size}}};
  const int64_t head = (head_ + 1) % a_.heads, batch = batch_ + (head == 0);
  if (batch == a_.batch) return ahead;
  ahead[1] = {a_.q.row(batch, head, first_), a_.q.row_stride, rows_, a_.key_size};
  const int64_t group = a_.heads / a_.kv_heads, keys = std::min(rows_, a_.keys() - first_);
  if (head % group != 0 || keys <= 0) return ahead;
  ahead[2] = {k_.row(batch, head / group, first_), k_.row_stride, keys, a_.key_size};
  ahead[3] = {v_.row(batch, head / group, first_), v_.row_stride, keys, a_.value_size};
  return ahead;
}

/// This waits for memory. So all queries meet a few keys while those are in the L1 cache, and the
/// later keys and these keys' values are fetched meanwhile.
void AttentionWorker::stream_scores(int64_t first_key, int64_t count) {
  constexpr int64_t kFewKeys = 8, kKeysAhead = 32;
  for (int64_t done = 0; done < count; done += kFewKeys) {
    const int64_t key = first_key + done, few = std::min(kFewKeys, count - done);
    for (int64_t i = key; i < key + few; ++i) {
      prefetch_floats(k_.row(batch_, kv_head_, std::min(i + kKeysAhead, a_.keys() - 1)),
                      a_.key_size);
      prefetch_floats(v_.row(batch_, kv_head_, i), a_.value_size);
    }
    for (int64_t row = 0; row < rows_; ++row) {
      table_.dot_rows(queries_ + row * a_.key_size, k_.row(batch_, kv_head_, key), k_.row_stride,
                      few, a_.key_size, scores_ + row * score_stride_ + done);
    }
  }
}

void AttentionWorker::compute_scores(int64_t first_key, int64_t count) {
  if (!packs_) return stream_scores(first_key, count);
  const int64_t width = table_.panel_width;
  Block block{.rows = rows_,
              .depth = a_.key_size,
              .a = queries_,
              .a_stride = a_.key_size,
              .b_stride = width,
              .c_stride = score_stride_};
  for (int64_t done = 0; done < count; done += width) {
    const int64_t key = first_key + done;
    block.columns = std::min(width, round_up(count - done, table_.lanes));
    block.b = packed_k_ + key / width * width * a_.key_size + key % width;
    block.c = scores_ + done;
    block.distant = std::span(ahead_).first(started_ || done > 0 ? 0 : 2);
    multiply_block(block, a_.use_blas);
  }
}

void AttentionWorker::add_values(int64_t first_key, int64_t count) {
  const int64_t width = table_.panel_width;
  Block block{.rows = rows_,
              .depth = count,
              .a = scores_,
              .a_stride = score_stride_,
              .c_stride = total_stride_,
              .addend_stride = total_stride_};
  for (int64_t column = 0; column < a_.value_size; column += width) {
    block.columns = value_stride(column);
    block.b_stride = packs_ ? block.columns : v_.row_stride;
    block.b = packs_ ? packed_v_ + column * a_.keys() + first_key * block.b_stride
                     : v_.row(batch_, kv_head_, first_key) + column;
    block.c = totals_ + column;
    block.addend = started_ ? block.c : nullptr;
    block.distant = std::span(ahead_).last(started_ || column > 0 ? 0 : 2);
    multiply_block(block, a_.use_blas);
  }
}

void AttentionWorker::write_results() const {
  float factors[kMaxBlockRows];
  for (int64_t row = 0; row < rows_; ++row) factors[row] = 1 / sums_[row];
  table_.scale_rows(totals_, total_stride_, factors, 1, a_.y.row(batch_, head_, first_),
                    a_.y.row_stride, rows_, a_.value_size);
  for (int64_t row = 0; row < rows_; ++row) {
    // The sum is 0 if every score was -inf, and NaN if one was NaN or inf: all weights are NaN.
    if (!(sums_[row] > 0))
      std::fill_n(a_.y.row(batch_, head_, first_ + row), a_.value_size, a_.zero_nan ? 0 : NAN);
  }
}

}  // namespace rw::cpu
