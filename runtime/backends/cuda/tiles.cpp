#include "runtime/backends/cuda/tiles.h"

#include <algorithm>
#include <utility>

#include "kernels/cuda/tile_source.h"
#include "runtime/backends/cuda/linear.h"

namespace rw::cuda {
namespace {

size_t tile_input_count(const Tiles& tiles) {
  return tiles.sources.size() + (tiles.factors.empty() ? 0 : 1);
}

/// For each reduction, a bit for each input that its operand varies with along a row.
std::vector<uint32_t> reduced_inputs(const tile::Program& program) {
  std::vector<uint32_t> of_values, of_reductions;
  for (const tile::Instruction& instruction : program.instructions) {
    uint32_t inputs = instruction.op == tile::Op::Input ? 1U << instruction.input : 0;
    for (int i = 0; i < tile::operand_count(instruction.op); ++i)
      inputs |= of_values[instruction.operands[i]];
    if (tile::is_reduction(instruction.op)) of_reductions.push_back(std::exchange(inputs, 0));
    of_values.push_back(inputs);
  }
  return of_reductions;
}

class TileKernel final : public DeviceKernel {
 public:
  TileKernel(Tiles tiles, TileModule& module)
      : tiles_(std::move(tiles)), module_(module), reduced_(reduced_inputs(tiles_.program)) {}

 private:
  TensorView multiply(const KernelCall& call, SizeList& sizes, Launcher& launcher) const {
    const TensorView x = tiles_.factors[0].in(call);
    Product product = describe_product(x, tiles_.factors[1].in(call), false, launcher);
    if (!launcher.require(x.rank() <= kMaxAxes)) return {};
    sizes.append(x.sizes)[x.rank() - 1] = product.columns;
    product.y.data = launcher.take_scratch(product_of(sizes) * size_of(product.element));
    start_product(product, launcher);
    return {x.dtype, sizes, product.y.data};
  }

  /// The sizes to which all inputs broadcast, on kMaxAxes axes.
  static std::array<int64_t, kMaxAxes> domain_of(std::span<const TensorView> inputs) {
    std::array<int64_t, kMaxAxes> domain;
    domain.fill(1);
    for (const TensorView& input : inputs) {
      for (int back = 1; back <= std::min(input.rank(), kMaxAxes); ++back) {
        if (input.size(-back) != 1) domain[kMaxAxes - back] = input.size(-back);
      }
    }
    return domain;
  }

  void walk(const KernelCall& call, Launcher& launcher) const override {
    TensorView inputs[kMaxTileOperands];
    size_t count = 0;
    for (const Tiles::Source& source : tiles_.sources) inputs[count++] = source.in(call);
    SizeList product_sizes;
    if (!tiles_.factors.empty()) inputs[count++] = multiply(call, product_sizes, launcher);
    const std::array<int64_t, kMaxAxes> domain = domain_of({inputs, count});
    int64_t places = 1;
    for (const int64_t size : domain) {
      if (!launcher.require(size > 0 && size <= INT32_MAX / places)) return;
      places *= size;
    }

    TileArguments arguments{launcher.extents(domain)};
    uint32_t whole_rows = 0;
    for (size_t i = 0; i < count; ++i) {
      arguments.operands[i] = launcher.operand(inputs[i], domain);
      if (arguments.operands[i].strides[kMaxAxes - 1] != 0) whole_rows |= 1U << i;
    }
    // A sum over a broadcast row would count its one element many times.
    for (const uint32_t reduced : reduced_)
      launcher.require(domain.back() == 1 || (reduced & whole_rows) != 0);
    for (const Tiles::Result& result : tiles_.results) {
      arguments.operands[count++] = launcher.operand(
          call.output(result.index), SizeSpan(domain).first(kMaxAxes - result.lacks_last_axis));
    }
    if (launcher.stream()) module_.run(arguments, static_cast<int>(count), *launcher.stream());
  }

  Tiles tiles_;
  TileModule& module_;
  std::vector<uint32_t> reduced_;
};

}  // namespace

std::unique_ptr<Kernel> TileBinder::bind(Tiles tiles) {
  const size_t inputs = tile_input_count(tiles);
  if (inputs == 0 || inputs + tiles.results.size() > kMaxTileOperands) return nullptr;
  const std::string source = tile_source(tiles.program, static_cast<int>(inputs));
  TileModule& module =
      modules_.try_emplace(source, source, has_reductions(tiles.program), capability_)
          .first->second;
  return std::make_unique<TileKernel>(std::move(tiles), module);
}

}  // namespace rw::cuda
