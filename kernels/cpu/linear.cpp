#include "kernels/cpu/linear.h"

#include <algorithm>

#include "kernels/cpu/blas.h"
#include "kernels/cpu/linear_schedule.h"
#include "kernels/cpu/sizes.h"

namespace rw::cpu {
namespace {

/// From this many rows on, writing 2:4 weights out densely costs less than their shuffles.
int64_t expanded_rows(const Simd& table) { return table.lanes >= 16 ? 100 : 40; }

/// One call of the block product: a slab of one panel of the gate's weights or the main ones.
struct Visit {
  const Projection* projection = nullptr;
  int64_t panel = 0;
  Slab slab;
  bool is_first = false, is_last = false;
};

class LinearRun {
 public:
  LinearRun(const Linear& linear, int threads, Scratch& scratch)
      : linear_(linear), schedule_(linear, threads), table_(simd()), threads_(threads) {
    const PackedWeights* packed = linear.weights.packed;
    const auto is_f32 = [](const PackedWeights* weights) {
      return weights && weights->format() == PanelFormat::F32;
    };
    if (linear.step != Step::Fma && !schedule_.streams_weights()) {
      // An odd number of cache lines keeps the rows from evicting each other.
      pair_stride_ = linear.is_rounded ? linear.x_stride
                                       : round_up(ceil_div(linear.weights.depth(), 2), 16) | 16;
      rounds_in_tasks_ = !linear.is_rounded && schedule_.tasks_own_rows();
      if (!linear.is_rounded)
        pairs_ = scratch.take((rounds_in_tasks_ ? threads * schedule_.max_rows() : linear.rows) *
                              pair_stride_);
    } else if (!schedule_.streams_weights() && !linear.use_blas &&
               (!is_f32(packed) || (linear.is_gated() && !is_f32(linear.gate.packed)))) {
      panel_floats_ = round_up(schedule_.max_slab_depth() * schedule_.panel_width(), 16);
    }
    panels_ = scratch.take(threads * panel_floats_);
    if (linear.is_gated())
      gate_floats_ = round_up(schedule_.max_rows() * schedule_.panel_width(), 16);
    gates_ = scratch.take(threads * gate_floats_);
  }

  void run(ThreadPool& pool) const {
    if (pairs_ && !rounds_in_tasks_) {
      pool.run_ranges(linear_.rows, kElementGrain / linear_.weights.depth(),
                      [&](int64_t begin, int64_t end) {
                        round_rows(begin, end, pairs_ + begin * pair_stride_);
                      });
    }
    pool.run(schedule_.task_count(), [&](int64_t index, int worker) { run_task(index, worker); });
  }

 private:
  void round_rows(int64_t begin, int64_t end, float* pairs) const {
    const int64_t depth = linear_.weights.depth();
    for (int64_t row = begin; row < end; ++row, pairs += pair_stride_) {
      if (depth % 2 == 1) pairs[depth / 2] = 0;
      table_.narrow(Element::BF16, linear_.x + row * linear_.x_stride, pairs, depth);
    }
  }

  float* own_pairs(int worker) const {
    return pairs_ + worker * schedule_.max_rows() * pair_stride_;
  }

  int64_t visit_count(const LinearTask& task) const {
    return task.panels * schedule_.slab_count() * (linear_.is_gated() ? 2 : 1);
  }

  Visit visit(const LinearTask& task, int64_t index) const {
    const int64_t round = index / task.panels;
    const int64_t slabs = schedule_.slab_count();
    const bool gate = linear_.is_gated() && round < slabs;
    const int64_t slab = round < slabs ? round : round - slabs;
    return {gate ? &linear_.gate : &linear_.weights, task.first_panel + index % task.panels,
            schedule_.slab(slab), slab == 0, slab == slabs - 1};
  }

  /// The first visit of the task that this thread most likely takes next.
  Visit visit_after(int64_t task_index) const {
    if (task_index + 1 == schedule_.task_count()) return {};
    const LinearTask next = schedule_.task(task_index + 1);
    return next.panels > 0 ? visit(next, 0) : Visit{};
  }

  /// Once a thread has small weights in its cache, it waits for the next task's results instead.
  std::span<const std::byte> results_after(int64_t task_index) const {
    const int64_t tasks = schedule_.task_count();
    if (!schedule_.weights_stay() || task_index % ceil_div(tasks, threads_) == 0 ||
        task_index + 1 == tasks || linear_.y_stride != linear_.weights.columns()) {
      return {};
    }
    const LinearTask next = schedule_.task(task_index + 1);
    const float* rows =
        (linear_.residual ? linear_.residual : linear_.y) + next.first_row * linear_.y_stride;
    return std::as_bytes(std::span(rows, next.rows * linear_.y_stride));
  }

  void run_task(int64_t index, int worker) const {
    const LinearTask task = schedule_.task(index);
    const int64_t count = visit_count(task);
    if (count == 0 || task.rows == 0) return;
    if (rounds_in_tasks_) round_rows(task.first_row, task.first_row + task.rows, own_pairs(worker));
    const std::span<const std::byte> results = results_after(index);
    Visit current = visit(task, 0);
    for (int64_t step = 1; step <= count; ++step) {
      const Visit next = step < count ? visit(task, step) : visit_after(index);
      Block block = describe(task, current, worker);
      if (!results.empty()) {
        block.upcoming =
            results.subspan(results.size() / count * (step - 1), results.size() / count);
      } else if (!schedule_.streams_weights()) {
        block.upcoming = weights_of(next);
      }
      compute(block, current, worker);
      if (linear_.is_gated() && step == count) apply_gate(block, worker);
      current = next;
    }
  }

  /// All of a block but its weights.
  Block describe(const LinearTask& task, const Visit& visit, int worker) const {
    const int64_t width = schedule_.panel_width();
    const int64_t column = visit.panel * width;
    const int64_t corner = task.first_row * linear_.y_stride + column;
    const bool gate = visit.projection == &linear_.gate;
    Block block{.rows = task.rows,
                .columns = std::min(width, linear_.weights.columns() - column),
                .depth = visit.slab.depth,
                .a = linear_.x + visit.slab.start,
                .a_stride = linear_.x_stride,
                .segments = linear_.segments.subspan(visit.slab.first_segment, visit.slab.segments),
                .c = gate ? gates_ + worker * gate_floats_ : linear_.y + corner,
                .c_stride = gate ? width : linear_.y_stride};
    if (pair_stride_) {
      block.depth = ceil_div(block.depth, 2);
      block.a = (rounds_in_tasks_ ? own_pairs(worker)
                 : pairs_         ? pairs_
                                  : linear_.x) +
                visit.slab.start / 2;
      block.a_stride = pair_stride_;
      block.step = linear_.step;
    }
    if (linear_.row_offsets) {
      block.row_offsets = linear_.row_offsets + task.first_row;
    } else if (!rounds_in_tasks_) {
      block.a += task.first_row * block.a_stride;
    }
    block.addend = !visit.is_first    ? block.c
                   : linear_.residual ? linear_.residual + corner
                                      : nullptr;
    block.addend_stride = block.c_stride;
    block.has_distant_results = !gate;
    if (visit.is_last) {
      if (visit.projection->bias) block.bias = visit.projection->bias + column;
      if (gate || !linear_.is_gated()) block.activation = linear_.activation;
    }
    return block;
  }

  static std::span<const std::byte> weights_of(const Visit& visit) {
    const PackedWeights* packed = visit.projection ? visit.projection->packed : nullptr;
    if (!packed) return {};
    return packed->bytes(visit.panel, visit.slab.first_row, visit.slab.segments * visit.slab.depth);
  }

  void compute(Block& block, const Visit& visit, int worker) const {
    float* buffer = panels_ + worker * panel_floats_;
    block.b = buffer;
    block.b_stride = table_.panel_width;
    if (const PackedWeights* packed = visit.projection->packed) {
      const Panel panel = packed->panel(visit.panel, visit.slab.first_row);
      if (schedule_.streams_weights()) return table_.multiply_few(block, panel);
      const bool compressed =
          panel.format == PanelFormat::Sparse && block.rows < expanded_rows(table_);
      if (panel.format == PanelFormat::F32 || pair_stride_ || compressed) {
        block.b = reinterpret_cast<const float*>(panel.values);
      } else {
        table_.expand(panel, block.depth, buffer);
      }
      if (compressed) return table_.multiply_sparse(block);
      return multiply_block(block, linear_.use_blas);
    }
    const Matrix part = visit.projection->plain.part(
        visit.slab.first_row, block.depth, visit.panel * schedule_.panel_width(), block.columns);
    if (linear_.use_blas) {
      block.b = static_cast<const float*>(part.data);
      block.b_stride = part.stride;
      return blas_multiply(block, part.transposed);
    }
    load_panel(part, buffer);
    table_.multiply(block);
  }

  void apply_gate(const Block& block, int worker) const {
    const float* gate = gates_ + worker * gate_floats_;
    for (int64_t row = 0; row < block.rows; ++row, gate += schedule_.panel_width()) {
      float* y = block.c + row * block.c_stride;
      table_.binary(BinaryOp::Mul, gate, 1, y, 1, y, block.columns);
    }
  }

  const Linear& linear_;
  const LinearSchedule schedule_;
  const Simd& table_;
  int threads_;
  /// The input as pairs of bf16, under a bf16 step.
  float* pairs_ = nullptr;
  int64_t pair_stride_ = 0;
  /// Each thread then has only its own task's rows there, which stay in its cache.
  bool rounds_in_tasks_ = false;
  /// For each thread: a slab of weights as f32, and the gate's results.
  float *panels_ = nullptr, *gates_ = nullptr;
  int64_t panel_floats_ = 0, gate_floats_ = 0;
};

}  // namespace

size_t scratch_bytes(const Linear& linear, int threads) {
  Scratch scratch;
  const LinearRun layout(linear, threads, scratch);
  return scratch.used();
}

void run(const Linear& linear, std::byte* scratch, ThreadPool& pool) {
  Scratch memory(scratch);
  LinearRun(linear, pool.size(), memory).run(pool);
}

}  // namespace rw::cpu
