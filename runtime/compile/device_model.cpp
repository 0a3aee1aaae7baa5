#include "runtime/compile/device_model.h"

#include "runtime/compile/constants.h"
#include "runtime/compile/tile_body.h"

namespace rw::runtime {

std::byte* DeviceModel::resident(const Tensor& constant) {
  const std::lock_guard lock(mutex_);
  for (const Weights& known : weights_) {
    if (known.source.shares_bytes_with(constant)) return static_cast<std::byte*>(known.copy.get());
  }
  weights_.push_back(
      {constant, backend_->upload(constant.resolved().bytes(), constant.byte_size())});
  evict(constant);
  return static_cast<std::byte*>(weights_.back().copy.get());
}

std::unique_ptr<Kernel> DeviceModel::bind_tiles(const OpSet& ops, const Node& node) {
  std::optional<TileBody> body = lower_to_tiles(ops, node);
  if (!body) return nullptr;
  const auto placed = [&](const TileSource& source) -> DeviceTiles::Source {
    if (!source.constant) return {source.slot};
    return {0, source.dtype, source.constant.sizes(), resident(source.constant)};
  };
  DeviceTiles tiles{std::move(body->program)};
  for (const TileSource& source : body->sources) tiles.sources.push_back(placed(source));
  if (body->product) tiles.factors = {placed(body->product->x), placed(body->product->w)};
  for (const TileBody::Result& result : body->results)
    tiles.results.push_back({result.index, result.lacks_last_axis});
  return backend_->bind_tiles(std::move(tiles));
}

bool is_host_operand(OpName op, size_t slot) {
  return slot > 0 && (op == "Reshape" || op == "Squeeze" || op == "Unsqueeze" || op == "Slice" ||
                      op == "Split" || op == "Expand" || op == "Tile" || op == "CumSum" ||
                      op.str().starts_with("Reduce"));
}

}  // namespace rw::runtime
