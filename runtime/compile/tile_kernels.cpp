#include "runtime/compile/tile_kernels.h"

#include <algorithm>

#include "engine/ops/infer.h"
#include "runtime/compile/kernel_choices.h"
#include "runtime/compile/tile_body.h"

namespace rw::runtime {
namespace {

/// A body's MatMul on any number of rows, bound to whichever kernel takes MatMul.
struct BoundProduct {
  BoundProduct(CompileContext& context, const TileSource& x, const TileSource& w) {
    const Dim depth = w.constant ? Dim(w.constant.sizes()[0]) : Dim::unknown();
    Value* inputs[] = {graph.add_input("x", {x.dtype, Shape{Dim::unknown(), depth}}),
                       w.constant ? graph.add_constant(w.constant)
                                  : graph.add_input("w", {w.dtype, Shape{depth, Dim::unknown()}})};
    Node& node = *graph.add_node("MatMul", inputs);
    infer_node(context.ops, node);
    choices = KernelChoices::bind(context, node);
  }

  Graph graph;
  std::shared_ptr<const KernelChoices> choices;
};

}  // namespace

std::unique_ptr<Kernel> bind_host_tiles(CompileContext& context, const Node& node) {
  const auto body = lower_to_tiles(context.ops, context.backends.evaluator, node);
  // A view, or a MatMul alone, gains nothing here.
  const auto computes = [](const tile::Instruction& step) {
    return tile::operand_count(step.op) > 0;
  };
  if (!body || std::ranges::none_of(body->program.instructions, computes)) return nullptr;
  std::shared_ptr<const Kernel> product;
  const TileSource* packed = nullptr;
  if (!body->factors.empty()) {
    const auto bound = std::make_shared<BoundProduct>(context, body->factors[0], body->factors[1]);
    if (!bound->choices) return nullptr;
    product = {bound, bound->choices->at(0)->kernel.get()};
    if (bound->choices->at(0)->released[1]) packed = &body->factors[1];
  }
  const auto in_memory = [&](const TileSource& source) -> std::shared_ptr<const void> {
    if (&source == packed) return nullptr;
    return {std::make_shared<Tensor>(source.constant), source.constant.bytes()};
  };
  return context.backends.bind_host_tiles(body->placed(in_memory), std::move(product));
}

std::unique_ptr<Kernel> bind_device_tiles(CompileContext& context, const Node& node) {
  const auto body = lower_to_tiles(context.ops, context.backends.evaluator, node);
  if (!body) return nullptr;
  // The device model owns its copies.
  return context.device->backend().bind_tiles(body->placed([&](const TileSource& source) {
    return std::shared_ptr<const void>(std::shared_ptr<void>(),
                                       context.device->resident(source.constant));
  }));
}

}  // namespace rw::runtime
