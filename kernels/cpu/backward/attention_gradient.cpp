// Shares attention's backward pass among threads.

#include "kernels/cpu/backward/attention_gradient.h"

#include <numeric>

#include "kernels/cpu/backward/attention_gradient_worker.h"

namespace rw::cpu {
namespace {

/// A task is a key head, with the blocks of all the query heads that it serves. Where there are too
/// few for the threads, each is cut into parts with sums of their own, which are added at the end.
class AttentionGradientRun {
 public:
  AttentionGradientRun(const AttentionGradient& gradient, int threads, Scratch& scratch)
      : gradient_(gradient),
        a_(gradient.forward),
        key_heads_(a_.batch * a_.kv_heads),
        block_rows_(Worker::block_rows(a_)),
        blocks_(ceil_div(a_.queries, block_rows_)),
        group_(a_.heads / a_.kv_heads),
        sum_floats_(Worker::sum_floats(a_)) {
    const bool heads_suffice = key_heads_ % threads == 0 || key_heads_ >= 4 * threads;
    parts_ =
        heads_suffice ? 1 : std::min(threads / std::gcd(key_heads_, threads), blocks_ * group_);
    Scratch counted;
    const Worker layout(gradient, counted);
    worker_bytes_ = static_cast<int64_t>(counted.used());
    workers_ = scratch.take<std::byte>(threads * worker_bytes_);
    sums_ = scratch.take((parts_ > 1 ? key_heads_ * parts_ : threads) * sum_floats_);
  }

  void run(ThreadPool& pool) const {
    pool.run(key_heads_ * parts_, [&](int64_t task, int thread) { run_part(task, thread); });
    if (parts_ > 1) pool.run(key_heads_, [&](int64_t key_head, int) { merge_parts(key_head); });
  }

 private:
  using Worker = AttentionGradientWorker;

  void run_part(int64_t task, int thread) const {
    const int64_t batch = task / parts_ / a_.kv_heads, kv_head = task / parts_ % a_.kv_heads;
    float* sums = sums_ + (parts_ > 1 ? task : thread) * sum_floats_;
    Scratch memory(workers_ + thread * worker_bytes_);
    Worker worker(gradient_, memory);
    worker.start_head(batch, kv_head, sums);
    // Taking turns evens out the work under a causal mask.
    for (int64_t block = task % parts_; block < blocks_ * group_; block += parts_) {
      const int64_t first = block % blocks_ * block_rows_;
      worker.run_block(kv_head * group_ + block / blocks_, first,
                       std::min(first + block_rows_, a_.queries));
    }
    if (parts_ == 1) Worker::write_head(gradient_, batch, kv_head, sums);
  }

  void merge_parts(int64_t key_head) const {
    float* sums = sums_ + key_head * parts_ * sum_floats_;
    for (int64_t part = 1; part < parts_; ++part)
      simd().binary(BinaryOp::Add, sums, 1, sums + part * sum_floats_, 1, sums, sum_floats_);
    Worker::write_head(gradient_, key_head / a_.kv_heads, key_head % a_.kv_heads, sums);
  }

  const AttentionGradient& gradient_;
  const Attention& a_;
  int64_t key_heads_, block_rows_, blocks_, group_, sum_floats_, parts_, worker_bytes_;
  std::byte* workers_;
  float* sums_;
};

}  // namespace

size_t scratch_bytes(const AttentionGradient& gradient, int threads) {
  Scratch scratch;
  const AttentionGradientRun layout(gradient, threads, scratch);
  return scratch.used();
}

void run(const AttentionGradient& gradient, std::byte* scratch, ThreadPool& pool) {
  Scratch memory(scratch);
  AttentionGradientRun(gradient, pool.size(), memory).run(pool);
}

}  // namespace rw::cpu
