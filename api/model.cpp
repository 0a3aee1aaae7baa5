// The public Model, over the engine's.

#include "api/access.h"
#include "engine/explain/report.h"
#include "engine/io/listing.h"
#include "engine/io/model_file.h"
#include "engine/ops/dim_survey.h"
#include "engine/ops/input_dims.h"
#include "verify/model/sample_inputs.h"

namespace rwengine {
namespace {

Port port_of(const rw::Value& value, const rw::Type& type) {
  Port port{value.name, static_cast<DType>(type.dtype), {}, to_string(type)};
  port.has_default = value.kind() == rw::Value::Kind::Input && value.tensor;
  if (!type.shape) return port;
  Shape& shape = port.shape.emplace();
  for (const rw::Dim dim : *type.shape) shape.push_back(dim.is_constant() ? dim.value() : -1);
  return port;
}

rw::Model as_suggested(const rw::Model& model) {
  rw::Model copy = model.clone();
  rw::infer_as_suggested(copy);
  return copy;
}

}  // namespace

Model Model::load(const std::filesystem::path& path) {
  return detail::Access::wrap(rw::load_model(path));
}

Model Model::load(const std::filesystem::path& path, const Rules& rules) {
  return detail::Access::wrap(rw::load_model(path, detail::Access::inside(rules).ops));
}

void Model::save(const std::filesystem::path& path) const { rw::save_model(state_->model, path); }

std::vector<Port> Model::inputs() const {
  std::vector<Port> ports;
  for (const rw::Value* input : state_->model.graph.inputs())
    ports.push_back(port_of(*input, rw::declared_type(*input)));
  return ports;
}

std::vector<Port> Model::outputs() const {
  std::vector<Port> ports;
  const rw::Model model = as_suggested(state_->model);
  for (const rw::GraphOutput& output : model.graph.outputs())
    ports.push_back(port_of(*output.value, rw::output_type(output)));
  return ports;
}

int64_t Model::count(const std::string& op) const {
  return rw::explain::count_ops(state_->model.graph)[op];
}

std::string Model::listing() const { return rw::list_nodes(as_suggested(state_->model)); }

Tensors Model::sample_inputs(const Dims& dims, uint64_t seed) const {
  return detail::copy_of(rw::verify::sample_inputs(state_->model, {.dims = dims, .seed = seed}));
}

}  // namespace rwengine
