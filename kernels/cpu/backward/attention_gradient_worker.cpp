#include "kernels/cpu/backward/attention_gradient_worker.h"

#include "kernels/cpu/weights.h"

namespace rw::cpu {
namespace {

int64_t padded_keys(const Attention& a) { return round_up(a.keys(), simd().panel_width); }

/// Small tiles follow the diagonal of a short causal mask closely.
bool has_short_diagonal(const Attention& a) {
  return (a.hides_by_place() || a.keep.row_stride || a.mask.row_stride) && a.keys() <= 1024;
}

std::span<const std::byte> bytes_of(const float* start, int64_t count) {
  return std::as_bytes(std::span(start, count));
}

}  // namespace

int64_t AttentionGradientWorker::block_rows(const Attention& a) {
  constexpr int64_t kMostRows = 132;
  return ceil_div(a.queries, ceil_div(a.queries, kMostRows));
}

int64_t AttentionGradientWorker::sum_floats(const Attention& a) {
  return round_up(padded_keys(a) * (a.key_size + a.value_size), 16);
}

AttentionGradientWorker::AttentionGradientWorker(const AttentionGradient& gradient,
                                                 Scratch& scratch)
    : g_(gradient),
      a_(gradient.forward),
      table_(simd()),
      width_(table_.panel_width),
      most_rows_(round_up(block_rows(a_), 16)),
      tile_keys_(std::min<int64_t>(padded_keys(a_), has_short_diagonal(a_) ? 128 : 256)),
      // An odd number of cache lines keeps the rows from evicting each other.
      score_stride_(round_up(tile_keys_, 32) + 16),
      query_stride_(round_up(a_.key_size, width_)) {
  turned_k_ = scratch.take(padded_keys(a_) * a_.key_size);
  turned_v_ = scratch.take(padded_keys(a_) * a_.value_size);
  packed_k_ = scratch.take(a_.keys() * query_stride_);
  for (float** part : {&queries_, &turned_queries_}) *part = scratch.take(most_rows_ * a_.key_size);
  for (float** part : {&dy_, &turned_dy_}) *part = scratch.take(most_rows_ * a_.value_size);
  tiles_ = scratch.take(ceil_div(a_.keys(), tile_keys_) * most_rows_ * (score_stride_ + 2));
  dscores_ = scratch.take(most_rows_ * score_stride_);
  products_ = scratch.take(a_.softcap > 0 ? most_rows_ * score_stride_ : 0);
  dq_ = scratch.take(most_rows_ * query_stride_);
  for (float** part : {&maxima_, &totals_, &means_, &factors_}) *part = scratch.take(most_rows_);
}

void AttentionGradientWorker::start_head(int64_t batch, int64_t kv_head, float* sums) {
  batch_ = batch;
  key_sums_ = sums;
  value_sums_ = sums + padded_keys(a_) * a_.key_size;
  std::fill_n(sums, sum_floats(a_), 0.0F);
  const int64_t keys = a_.keys();
  const float *k = a_.k.row(batch, kv_head, 0), *v = a_.v.row(batch, kv_head, 0);
  for (int64_t key = 0; key < keys; key += width_) {
    const int64_t count = std::min(width_, keys - key);
    load_panel({k + key * a_.k.row_stride, a_.key_size, count, a_.k.row_stride, true},
               turned_k_ + key * a_.key_size);
    load_panel({v + key * a_.v.row_stride, a_.value_size, count, a_.v.row_stride, true},
               turned_v_ + key * a_.value_size);
    for (int64_t column = 0; column < a_.key_size; column += width_) {
      load_panel({k + key * a_.k.row_stride + column, count, std::min(width_, a_.key_size - column),
                  a_.k.row_stride},
                 packed_k_ + column * keys + key * width_);
    }
  }
}

void AttentionGradientWorker::write_head(const AttentionGradient& gradient, int64_t batch,
                                         int64_t kv_head, const float* sums) {
  const Attention& a = gradient.forward;
  const int64_t width = simd().panel_width;
  for (const auto& [out, size] :
       {std::pair(gradient.dk, a.key_size), {gradient.dv, a.value_size}}) {
    for (int64_t key = 0; out && key < a.keys(); key += width) {
      simd().transpose(sums + key * size, width, size, std::min(width, a.keys() - key),
                       out.row(batch, kv_head, key), out.row_stride);
    }
    sums += padded_keys(a) * size;
  }
}

void AttentionGradientWorker::run_block(int64_t head, int64_t first_query, int64_t end_query) {
  head_ = head;
  first_ = first_query;
  rows_ = end_query - first_query;
  load_block();
  const auto [first_tile, end_tile] = needed_tiles();
  for (int64_t index = first_tile; index < end_tile; ++index) weigh(tile(index));
  for (int64_t index = end_tile; index-- > first_tile;) {
    const Tile current = tile(index);
    if (!set_factors(current)) continue;
    differentiate_scores(current);
    if (a_.softcap > 0) differentiate_cap(current);
    if (g_.dv) add_to_sums(turned_dy_, a_.value_size, current.weights, current, value_sums_);
    if (g_.dk) add_to_sums(turned_queries_, a_.key_size, dscores_, current, key_sums_);
    add_to_queries(current);
  }
  for (int64_t row = 0; row < rows_; ++row) {
    table_.binary(BinaryOp::Mul, dq_ + row * query_stride_, 1, &a_.scale, 0,
                  g_.dq.row(batch_, head_, first_ + row), a_.key_size);
  }
}

AttentionGradientWorker::Tile AttentionGradientWorker::tile(int64_t index) const {
  float* weights = tiles_ + index * most_rows_ * (score_stride_ + 2);
  float* shifts = weights + most_rows_ * score_stride_;
  const int64_t first_key = index * tile_keys_;
  return {first_key, std::min(tile_keys_, a_.keys() - first_key), weights, shifts,
          shifts + most_rows_};
}

/// Only -inf is sure to leave a hidden key no weight. Under any other fill, the first pass finds
/// the tiles that have none.
std::pair<int64_t, int64_t> AttentionGradientWorker::needed_tiles() const {
  if (a_.fill != -INFINITY || a_.keys() < a_.queries) return {0, ceil_div(a_.keys(), tile_keys_)};
  return {a_.first_seen(first_) / tile_keys_,
          ceil_div(a_.end_seen(first_ + rows_ - 1), tile_keys_)};
}

void AttentionGradientWorker::load_block() {
  for (int64_t row = 0; row < rows_; ++row) {
    table_.binary(BinaryOp::Mul, a_.q.row(batch_, head_, first_ + row), 1, &a_.scale, 0,
                  queries_ + row * a_.key_size, a_.key_size);
    float* dy = dy_ + row * a_.value_size;
    std::copy_n(g_.dy.row(batch_, head_, first_ + row), a_.value_size, dy);
    table_.dot_rows(dy, g_.y.row(batch_, head_, first_ + row), 0, 1, a_.value_size, means_ + row);
  }
  table_.transpose(queries_, a_.key_size, rows_, a_.key_size, turned_queries_, most_rows_);
  table_.transpose(dy_, a_.value_size, rows_, a_.value_size, turned_dy_, most_rows_);
  std::fill_n(maxima_, rows_, -INFINITY);
  std::fill_n(totals_, rows_, 0.0F);
  std::fill_n(dq_, rows_ * query_stride_, 0.0F);
}

/// The block's `rows` of this size, times the tile's part of transposed keys or values.
void AttentionGradientWorker::multiply_keys(const float* rows, int64_t size, const float* packed,
                                            const Tile& tile, float* out) const {
  Block block{.rows = rows_,
              .columns = width_,
              .depth = size,
              .a = rows,
              .a_stride = size,
              .b_stride = width_,
              .c_stride = score_stride_};
  for (int64_t done = 0; done < tile.keys; done += width_) {
    block.b = packed + (tile.first_key + done) * size;
    block.c = out + done;
    // The first pass goes on to the next keys, and the second to this tile's weights.
    const int64_t share = rows_ * score_stride_ / ceil_div(tile.keys, width_);
    block.upcoming = out == dscores_ ? bytes_of(tile.weights + done / width_ * share, share)
                                     : bytes_of(block.b + width_ * size, width_ * size);
    table_.multiply(block);
  }
}

/// Each becomes `tanh(product / softcap)`.
void AttentionGradientWorker::bend(float* products, int64_t count) const {
  const float inverse = 1 / a_.softcap;
  table_.binary(BinaryOp::Mul, products, 1, &inverse, 0, products, count);
  table_.activate({Activation::Tanh}, products, products, count);
}

ScoreTile AttentionGradientWorker::scores_at(const Tile& tile, float* scores) const {
  return {batch_, head_, first_, rows_, tile.first_key, tile.keys, scores, score_stride_};
}

void AttentionGradientWorker::weigh(const Tile& tile) {
  multiply_keys(queries_, a_.key_size, turned_k_, tile, tile.weights);
  for (int64_t row = 0; row < rows_ && a_.softcap > 0; ++row) {
    float* scores = tile.weights + row * score_stride_;
    bend(scores, tile.keys);
    table_.binary(BinaryOp::Mul, scores, 1, &a_.softcap, 0, scores, tile.keys);
  }
  SoftmaxStep step = mask_scores(a_, scores_at(tile, tile.weights));
  step.maxima = tile.shifts;
  step.sums = tile.sums;
  std::copy_n(maxima_, rows_, step.maxima);
  std::fill_n(step.sums, rows_, 0.0F);
  table_.softmax_step(step);
  for (int64_t row = 0; row < rows_; ++row) {
    const float shift = tile.shifts[row];
    if (shift > maxima_[row] && totals_[row] != 0) totals_[row] *= std::exp(maxima_[row] - shift);
    totals_[row] += tile.sums[row];
    maxima_[row] = shift;
  }
}

/// False if no query gives the tile any weight.
bool AttentionGradientWorker::set_factors(const Tile& tile) {
  bool has_weight = false;
  for (int64_t row = 0; row < rows_; ++row) {
    float& factor = factors_[row];
    // The total is 0 if every score was -inf, and NaN if one was NaN or inf: all weights are NaN.
    if (totals_[row] > 0) {
      const float gap = tile.shifts[row] - maxima_[row];
      factor = (gap == 0 ? 1 : std::exp(gap)) / totals_[row];
      has_weight |= factor * tile.sums[row] > 0;
    } else if (a_.zero_nan) {
      factor = 0;
      std::fill_n(tile.weights + row * score_stride_, tile.keys, 0.0F);
    } else {
      factor = NAN;
      has_weight = true;
    }
  }
  return has_weight;
}

void AttentionGradientWorker::differentiate_scores(const Tile& tile) {
  multiply_keys(dy_, a_.value_size, turned_v_, tile, dscores_);
  for (int64_t row = 0; row < rows_; ++row) {
    float* dscores = dscores_ + row * score_stride_;
    table_.softmax_gradient(tile.weights + row * score_stride_, factors_[row], dscores, means_[row],
                            tile.keys);
  }
  // A score that was replaced has no say, even in a row that is wholly hidden.
  if (a_.replace) hide_keys(a_, scores_at(tile, dscores_), 0, true);
}

/// The cap's slope is `1 - tanh^2`. The weights have lost it, so the products are computed again.
void AttentionGradientWorker::differentiate_cap(const Tile& tile) {
  multiply_keys(queries_, a_.key_size, turned_k_, tile, products_);
  for (int64_t row = 0; row < rows_; ++row) {
    float *bent = products_ + row * score_stride_, *dscores = dscores_ + row * score_stride_;
    bend(bent, tile.keys);
    table_.binary(BinaryOp::Mul, bent, 1, bent, 1, bent, tile.keys);
    table_.binary(BinaryOp::Mul, bent, 1, dscores, 1, bent, tile.keys);
    table_.binary(BinaryOp::Sub, dscores, 1, bent, 1, dscores, tile.keys);
  }
}

void AttentionGradientWorker::add_to_sums(const float* turned, int64_t size, const float* scores,
                                          const Tile& tile, float* sums) const {
  Block block{.rows = size,
              .columns = width_,
              .depth = rows_,
              .a = turned,
              .a_stride = most_rows_,
              .b_stride = score_stride_,
              .c_stride = width_,
              .addend_stride = width_};
  for (int64_t done = round_up(tile.keys, width_); (done -= width_) >= 0;) {
    block.b = scores + done;
    block.addend = block.c = sums + (tile.first_key + done) * size;
    if (block.c != sums) block.upcoming = bytes_of(block.c - width_ * size, width_ * size);
    table_.multiply(block);
  }
}

void AttentionGradientWorker::add_to_queries(const Tile& tile) {
  Block block{.rows = rows_,
              .depth = tile.keys,
              .a = dscores_,
              .a_stride = score_stride_,
              .b_stride = width_,
              .c_stride = query_stride_,
              .addend_stride = query_stride_};
  for (int64_t column = 0; column < a_.key_size; column += width_) {
    block.columns = std::min(width_, round_up(a_.key_size - column, table_.lanes));
    block.b = packed_k_ + column * a_.keys() + tile.first_key * width_;
    block.addend = block.c = dq_ + column;
    if (tile.first_key > 0) {
      block.upcoming = bytes_of(turned_v_ + (tile.first_key - tile_keys_) * a_.value_size,
                                tile_keys_ * a_.value_size);
    }
    table_.multiply(block);
  }
}

}  // namespace rw::cpu
