// Arithmetic, comparisons, casts and activations. Other functions of floats become tile programs.

#include <algorithm>

#include "kernels/cuda/map.h"
#include "runtime/backends/cuda/binding.h"

namespace rw::cuda {
namespace {

struct MapSpelling {
  const char* op;
  Map::Op computes;
  bool swaps = false;
};

constexpr MapSpelling kMapSpellings[] = {{"Add", Map::Sum},
                                         {"And", Map::Mul},
                                         {"Cast", Map::Sum},
                                         {"Div", Map::Div},
                                         {"Equal", Map::Equal},
                                         {"Greater", Map::Less, true},
                                         {"GreaterOrEqual", Map::LessOrEqual, true},
                                         {"Less", Map::Less},
                                         {"LessOrEqual", Map::LessOrEqual},
                                         {"Max", Map::Max},
                                         {"Min", Map::Min},
                                         {"Mul", Map::Mul},
                                         {"Not", Map::Not},
                                         {"Or", Map::Max},
                                         {"Sub", Map::Sub},
                                         {"Where", Map::Select},
                                         {"Xor", Map::Unequal}};

std::unique_ptr<Kernel> map_kernel(const MapSpelling& spelling, Activation activation) {
  return kernel_of([=](const KernelCall& call, Launcher& launcher) {
    const SizeSpan sizes = call.output().sizes;
    Map map{spelling.computes, activation, launcher.extents(sizes)};
    for (size_t slot = 0; slot < call.inputs.size(); ++slot)
      map.operands[slot] = launcher.operand(call.input(slot), sizes);
    if (spelling.swaps) std::swap(map.operands[Map::A], map.operands[Map::B]);
    map.operands[Map::Y] = launcher.operand(call.output());
    launcher.start(map);
  });
}

std::unique_ptr<Kernel> bind_map(NodeInfo& node, const calls::Elementwise& call) {
  const MapSpelling& spelling = *std::ranges::find(kMapSpellings, node.op(), &MapSpelling::op);
  const bool folds = spelling.computes == Map::Max || spelling.computes == Map::Min;
  if (!has_device_types(node) || (folds && node.input_count() != 2)) return nullptr;
  const bool needs_floats =
      spelling.computes == Map::Div || call.activation.kind != Activation::None;
  return needs_floats && !computes_floats(node) ? nullptr : map_kernel(spelling, call.activation);
}

std::unique_ptr<Kernel> bind_activation(NodeInfo& node, const calls::Activate& call) {
  return computes_floats(node) ? map_kernel({"", Map::Sum}, call.function) : nullptr;
}

}  // namespace

void add_elementwise_kernels(KernelRegistry& registry) {
  for (const MapSpelling& spelling : kMapSpellings)
    add_kernel(registry, {spelling.op}, "cuda_elementwise", bind_map);
  add_kernel(registry, calls::kActivationOps, "cuda_elementwise", bind_activation);
}

}  // namespace rw::cuda
