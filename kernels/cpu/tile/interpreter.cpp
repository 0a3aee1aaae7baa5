#include "kernels/cpu/tile/interpreter.h"

#include <algorithm>

#include "kernels/cpu/tile/block_ops.h"
#include "kernels/cpu/tile/read_ahead.h"

namespace rw::cpu {
namespace {

/// A few registers of this many floats, and the lines being fetched, fit the first-level cache.
constexpr int64_t kTileFloats = 768;
/// Smaller tensors are likely in the cache already.
constexpr int64_t kStreamedElements = 1 << 18;

/// Either whole rows, or part of one row, so that a tile of a dense operand is contiguous.
struct TileShape {
  TileShape(const Extents& extents, bool reduces)
      : width(extents.sizes[extents.rank - 1]),
        columns(reduces ? width : std::min(width, kTileFloats)),
        rows(std::max<int64_t>(kTileFloats / columns, 1)) {}
  int64_t register_floats() const { return round_up(rows * columns, 16); }

  int64_t width, columns, rows;
};

}  // namespace

/// One thread's registers.
class TileInterpreter::Worker {
 public:
  Worker(const TileInterpreter& owner, const Extents& extents, Scratch& scratch)
      : owner_(owner),
        extents_(extents),
        shape_(extents, owner.reduces_),
        registers_(scratch.take(owner.register_count_ * shape_.register_floats())),
        values_(scratch.take<TileValue>(std::ssize(owner.program_.instructions))) {}

  /// The elements [begin, end), in row-major order. Where rows are not split, these are whole rows.
  void run(int64_t begin, int64_t end, std::span<const TileOperand> inputs,
           std::span<const TileOperand> outputs) {
    const int64_t plane_rows = extents_.sizes[extents_.rank - 2];
    const bool is_streamed = extents_.count() >= kStreamedElements;
    for (place_ = begin; place_ < end; place_ += rows_ * columns_) {
      const int64_t row = place_ / shape_.width, column = place_ - row * shape_.width;
      columns_ = std::min({shape_.columns, shape_.width - column, end - place_});
      rows_ =
          shape_.rows == 1
              ? 1
              : std::min({shape_.rows, plane_rows - row % plane_rows, (end - place_) / columns_});
      if (is_streamed) plan_read_ahead(inputs, outputs);
      run_tile(inputs, outputs);
    }
  }

 private:
  std::byte* address_in(const TileOperand& operand) const {
    return operand.data + (extents_.offset(place_, operand.strides) - operand.first_element) *
                              element_bytes(operand.element);
  }

  void plan_read_ahead(std::span<const TileOperand> inputs, std::span<const TileOperand> outputs) {
    read_ahead_.start_tile(std::max<int64_t>(owner_.computing_count_, 1));
    const int last = extents_.rank - 1;
    for (const std::span<const TileOperand> operands : {inputs, outputs}) {
      for (const TileOperand& operand : operands) {
        const bool repeats = operand.strides[last - 1] == 0 && extents_.sizes[last - 1] > 1;
        if (operand.strides[last] == 0 || repeats) continue;
        read_ahead_.add_stream(address_in(operand),
                               rows_ * columns_ * element_bytes(operand.element));
      }
    }
  }

  TileValue load(const TileOperand& input, float* spare) const {
    const int64_t columns = input.strides[extents_.rank - 1] != 0 ? columns_ : 1;
    const int64_t rows = input.strides[extents_.rank - 2] != 0 ? rows_ : 1;
    const std::byte* start = address_in(input);
    if (input.element == TileElement::F32)
      return TileValue::dense(reinterpret_cast<const float*>(start), rows, columns);
    widen_tile_elements(input.element, start, spare, rows * columns);
    return TileValue::dense(spare, rows, columns);
  }

  void run_tile(std::span<const TileOperand> inputs, std::span<const TileOperand> outputs) {
    const tile::Program& program = owner_.program_;
    const auto last = static_cast<tile::ValueId>(program.instructions.size() - 1);
    const bool ends_in_place = program.outputs[0] == last && outputs[0].element == TileElement::F32;
    for (tile::ValueId id = 0; id <= last; ++id) {
      const tile::Instruction& instruction = program.instructions[id];
      float* out = registers_ + owner_.registers_[id] * shape_.register_floats();
      if (instruction.op == tile::Op::Input) {
        values_[id] = load(inputs[instruction.input], out);
      } else if (instruction.op == tile::Op::Literal) {
        values_[id] = TileValue::dense(&instruction.literal, 1, 1);
      } else {
        TileValue operands[3];
        const int count = tile::operand_count(instruction.op);
        for (int i = 0; i < count; ++i) operands[i] = values_[instruction.operands[i]];
        read_ahead_.fetch_share();
        if (id == last && ends_in_place) out = reinterpret_cast<float*>(address_in(outputs[0]));
        values_[id] = compute_tile(instruction.op, std::span(operands, count), out);
      }
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const TileValue& value = values_[program.outputs[i]];
      std::byte* target = address_in(outputs[i]);
      if (target == reinterpret_cast<const std::byte*>(value.data)) continue;
      narrow_tile_elements(outputs[i].element, value.data, target, value.count());
    }
  }

  const TileInterpreter& owner_;
  const Extents& extents_;
  TileShape shape_;
  float* registers_;
  TileValue* values_;
  ReadAhead read_ahead_;
  int64_t place_ = 0, rows_ = 0, columns_ = 0;
};

TileInterpreter::TileInterpreter(tile::Program program) : program_(std::move(program)) {
  const auto count = static_cast<tile::ValueId>(program_.instructions.size());
  const auto operands_of = [&](tile::ValueId id) {
    const tile::Instruction& instruction = program_.instructions[id];
    return std::span(instruction.operands).first(tile::operand_count(instruction.op));
  };
  std::vector<tile::ValueId> last_reader(count);
  for (tile::ValueId id = 0; id < count; ++id) {
    for (const tile::ValueId operand : operands_of(id)) last_reader[operand] = id;
    computing_count_ += operands_of(id).empty() ? 0 : 1;
    reduces_ |= tile::is_reduction(program_.instructions[id].op);
  }
  for (const tile::ValueId output : program_.outputs) last_reader[output] = count;
  std::vector<int> spare;
  for (tile::ValueId id = 0; id < count; ++id) {
    if (spare.empty()) spare.push_back(register_count_++);
    registers_.push_back(spare.back());
    spare.pop_back();
    for (const tile::ValueId operand : operands_of(id)) {
      if (last_reader[operand] != id) continue;
      spare.push_back(registers_[operand]);
      last_reader[operand] = count;
    }
  }
}

size_t TileInterpreter::scratch_bytes(const Extents& extents, int threads) const {
  Scratch counter;
  const Worker layout(*this, extents, counter);
  return counter.used() * threads;
}

void TileInterpreter::run(const Extents& extents, int64_t first_row, int64_t end_row,
                          std::span<const TileOperand> inputs, std::span<const TileOperand> outputs,
                          std::byte* scratch, ThreadPool& pool) const {
  const TileShape shape(extents, reduces_);
  const int64_t begin = first_row * shape.width, end = end_row * shape.width;
  const int64_t tile = shape.rows * shape.columns;
  const int64_t wanted = std::max((end - begin) / (4 * pool.size()), kElementGrain);
  const int64_t share = round_up(wanted, tile);
  const size_t worker_bytes = scratch_bytes(extents, 1);
  pool.run(ceil_div(end - begin, share), [&](int64_t task, int worker) {
    Scratch memory(scratch + worker * worker_bytes);
    const int64_t start = begin + task * share;
    Worker(*this, extents, memory).run(start, std::min(start + share, end), inputs, outputs);
  });
}

}  // namespace rw::cpu
