#include "kernels/cpu/attention.h"

#include <algorithm>

#include "kernels/cpu/attention_worker.h"
#include "kernels/cpu/sizes.h"

namespace rw::cpu {
namespace {

/// Below this many multiply-adds, a second thread costs more than it gives.
constexpr int64_t kAttentionThreadWork = 1 << 15;

/// For a single query, the heads that share their keys can be the rows of one block, which reads
/// each key once.
Attention with_groups_as_rows(Attention a) {
  if (a.queries != 1) return a;
  const int64_t group = a.heads / a.kv_heads;
  const auto regroup = [&](auto&... tensors) {
    ((tensors.row_stride = tensors.head_stride, tensors.head_stride *= group), ...);
  };
  regroup(a.q, a.cos, a.sin, a.bias, a.mask, a.keep, a.y);
  a.heads = a.kv_heads;
  a.queries = group;
  a.causal = a.causal && a.last_place < a.keys() - 1;
  a.streams = true;
  return a;
}

/// Few blocks cannot keep all threads busy, so a long cache is shared out too. The parts do not
/// depend on the number of threads, and so neither does the rounding.
int64_t key_parts(const Attention& a) {
  constexpr int64_t kPartKeys = 256, kMostParts = 32;
  if (AttentionWorker::packs(a) || a.queries > AttentionWorker::block_rows(a)) return 1;
  const int64_t seen = a.behind < 0 ? a.keys() : std::min(a.keys(), a.behind + 1);
  return std::clamp<int64_t>(seen / kPartKeys, 1, kMostParts);
}

struct AttentionMemory {
  /// For the joined keys and values where they are needed and are no results.
  float *keys = nullptr, *values = nullptr;
  size_t worker_bytes = 0;
  std::byte* workers = nullptr;
  float* partial_sums = nullptr;

  AttentionMemory(const Attention& a, int threads, Scratch& scratch) {
    const int64_t rows = a.batch * a.kv_heads * std::max(a.joined_rows, a.keys());
    if ((a.past_keys || a.rotary_width) && !a.has_joined_k) keys = scratch.take(rows * a.key_size);
    if (a.past_keys && !a.has_joined_v) values = scratch.take(rows * a.value_size);
    worker_bytes = AttentionWorker::scratch_bytes(a);
    workers = scratch.take<std::byte>(threads * static_cast<int64_t>(worker_bytes));
    if (key_parts(a) > 1)
      partial_sums =
          scratch.take(a.batch * a.heads * key_parts(a) * AttentionWorker::partial_floats(a));
  }
};

/// Writes one head's past rows and then its new ones, which are rotated if they are keys.
void join_head(const Attention& a, bool keys, int64_t batch, int64_t head, float* joined) {
  const int64_t size = keys ? a.key_size : a.value_size;
  const Heads<const float>& past = keys ? a.past_k : a.past_v;
  joined += (batch * a.kv_heads + head) * a.cache_rows() * size;
  for (int64_t row = 0; a.room == 0 && row < a.past_keys; ++row)
    std::copy_n(past.row(batch, head, row), size, joined + row * size);
  joined += a.past_keys * size;
  for (int64_t row = 0; row < a.new_keys; ++row, joined += size) {
    if (keys) {
      copy_rotated(a, a.k, batch, head, row, joined);
    } else {
      std::copy_n(a.v.row(batch, head, row), size, joined);
    }
  }
  std::fill_n(joined, std::max<int64_t>(a.joined_rows - a.keys(), 0) * size, 0);
}

Heads<const float> joined_heads(const Attention& a, const float* data, int64_t size) {
  return {data, a.kv_heads * a.cache_rows() * size, a.cache_rows() * size, size};
}

}  // namespace

size_t scratch_bytes(const Attention& attention, int threads) {
  Scratch scratch;
  const AttentionMemory layout(with_groups_as_rows(attention), threads, scratch);
  return scratch.used();
}

void run(const Attention& attention, std::byte* scratch, ThreadPool& pool) {
  const Attention a = with_groups_as_rows(attention);
  Scratch layout(scratch);
  const AttentionMemory memory(a, pool.size(), layout);
  ThreadPool serial(1);
  const int64_t work = a.batch * a.heads * a.queries * a.keys() * (a.key_size + a.value_size);
  ThreadPool& threads = work < kAttentionThreadWork ? serial : pool;

  float* keys = a.joined_k ? a.joined_k : memory.keys;
  float* values = a.joined_v ? a.joined_v : memory.values;
  if (keys || values) {
    (a.room > 0 && a.new_keys == 1 ? serial : threads)
        .run(a.batch * a.kv_heads, [&](int64_t index, int) {
          if (keys) join_head(attention, true, index / a.kv_heads, index % a.kv_heads, keys);
          if (values) join_head(attention, false, index / a.kv_heads, index % a.kv_heads, values);
        });
  }
  const Heads<const float> k = keys ? joined_heads(a, keys, a.key_size) : a.k;
  const Heads<const float> v = values ? joined_heads(a, values, a.value_size) : a.v;

  const auto worker_memory = [&](int worker) {
    return memory.workers + worker * memory.worker_bytes;
  };
  for (int worker = 0; worker < threads.size(); ++worker) {
    AttentionWorker::reset(worker_memory(worker));
  }
  if (const int64_t parts = key_parts(a); parts > 1) {
    const int64_t floats = AttentionWorker::partial_floats(a);
    threads.run(a.batch * a.heads * parts, [&](int64_t index, int worker) {
      const int64_t head = index / parts;
      AttentionWorker(a, k, v, worker_memory(worker))
          .attend_to_part(head / a.heads, head % a.heads, index % parts, parts,
                          memory.partial_sums + index * floats);
    });
    for (int64_t head = 0; head < a.batch * a.heads; ++head) {
      AttentionWorker(a, k, v, worker_memory(0))
          .merge_parts(head / a.heads, head % a.heads, parts,
                       memory.partial_sums + head * parts * floats);
    }
    return;
  }
  const int64_t blocks = ceil_div(a.queries, AttentionWorker::block_rows(a));
  threads.run(a.batch * a.heads * blocks, [&](int64_t index, int worker) {
    const int64_t block = index % blocks;
    const int64_t head = index / blocks;
    AttentionWorker(a, k, v, worker_memory(worker))
        .attend(head / a.heads, head % a.heads, a.queries * block / blocks,
                a.queries * (block + 1) / blocks);
  });
}

}  // namespace rw::cpu
