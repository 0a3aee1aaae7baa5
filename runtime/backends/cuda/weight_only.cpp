// Layers of floats with 4-bit or 8-bit weights.

#include "kernels/cuda/weight_only.h"

#include "kernels/cuda/map.h"
#include "runtime/backends/cuda/binding.h"
#include "runtime/calls/quantized.h"

namespace rw::cuda {
namespace {

template <class T>
DeviceMemory uploaded(const std::vector<T>& items) {
  return items.empty() ? nullptr : copy_to_device(items.data(), items.size() * sizeof(T));
}

class WeightOnlyKernel final : public DeviceKernel {
 public:
  WeightOnlyKernel(NodeInfo& node, const calls::WeightOnly& call) : call_(call) {
    const calls::HostLevels host = call.read(node);
    const LevelMatrix& m = host.matrix;
    const int64_t run = 32 / m.levels.bits, words = divide_up(m.depth, run);
    std::vector<unsigned> levels(m.columns * words);
    std::vector<float> scales, zeros;
    for (int64_t column = 0; column < m.columns; ++column) {
      for (int64_t row = 0; row < m.depth; ++row) {
        const unsigned level = m.levels[m.level_strides.at(row, column)];
        levels[column * words + row / run] |= level << row % run * m.levels.bits;
      }
      for (int64_t block = 0; block * m.block_size < m.depth; ++block) {
        scales.push_back(m.scales[m.scale_strides.at(block, column)]);
        if (m.real_zeros || m.zeros.data) zeros.push_back(m.zero(block, column));
      }
    }
    levels_ = uploaded(levels);
    scales_ = uploaded(scales);
    zeros_ = uploaded(zeros);
    for (const size_t slot : {call.w, call.scales, call.zeros}) node.release_constant(slot);
  }

 private:
  void walk(const KernelCall& call, Launcher& launcher) const override {
    const LevelMatrix& m = call_.layout;
    const TensorView x = call.input(call_.x), bias = call.input(call_.bias),
                     residual = call.input(call_.residual), y = call.output();
    const Element element = *element_of(y.dtype);
    const int64_t rows = x.count() / m.depth, width = m.columns / (call_.gated ? 2 : 1);
    if (!launcher.require(rows > 0 && x.size(-1) == m.depth && y.count() == rows * width &&
                          std::max(x.count(), rows * m.columns) <= INT32_MAX))
      return;
    const WeightOnlyProduct product{
        .element = element,
        .rows = static_cast<int>(rows),
        .depth = static_cast<int>(m.depth),
        .columns = static_cast<int>(m.columns),
        .bits = m.levels.bits,
        .block_size = static_cast<int>(m.block_size),
        .levels = static_cast<const unsigned*>(levels_.get()),
        .scales = static_cast<const float*>(scales_.get()),
        .zeros = static_cast<const float*>(zeros_.get()),
        .default_zero = static_cast<float>(m.default_zero),
        .rounds_rows = call_.rounding_block > 0,
        .x = x.data,
        .y = call_.gated ? launcher.take_scratch(rows * m.columns * size_of(element)) : y.data};
    launcher.plan.flops = 2.0 * static_cast<double>(x.count()) * static_cast<double>(m.columns);
    void* scratch = launcher.take_scratch(scratch_bytes(product));

    const int64_t both[] = {rows, m.columns}, one[] = {rows, width};
    const TensorView sums = call_.gated ? TensorView{y.dtype, both, product.y} : y;
    const Map terms{Map::Sum,
                    call_.gated ? Activation{} : call_.function,
                    launcher.extents(sums.sizes),
                    {launcher.operand(sums), launcher.operand(bias, sums.sizes),
                     launcher.operand(residual, sums.sizes), launcher.operand(sums)}};
    if (launcher.stream()) cuda::run(product, scratch, *launcher.stream());
    if (bias || residual || terms.activation) launcher.start(terms);
    if (!call_.gated) return;
    launcher.start(Map{Map::GatedMul,
                       call_.function,
                       launcher.extents(one),
                       {{sums.data, element, {m.columns, 1}},
                        {advanced(sums.data, element, width), element, {m.columns, 1}},
                        {},
                        {y.data, element, {width, 1}}}});
  }

  calls::WeightOnly call_;
  DeviceMemory levels_, scales_, zeros_;
};

std::unique_ptr<Kernel> bind_weight_only(NodeInfo& node, const calls::WeightOnly& call) {
  const LevelMatrix& m = call.layout;
  const bool fits = is_device_float(node.output().dtype) && m.depth * m.columns <= INT32_MAX &&
                    m.block_size <= INT32_MAX;
  return fits ? std::make_unique<WeightOnlyKernel>(node, call) : nullptr;
}

}  // namespace

void add_weight_only_kernels(KernelRegistry& registry) {
  add_kernel(registry, {"rw.WeightOnlyLinear", "com.microsoft.MatMulNBits"},
             "cuda_weight_only_linear", bind_weight_only);
}

}  // namespace rw::cuda
