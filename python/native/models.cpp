// Models: loading, saving and looking at them. None is ever changed, so threads may share one.

#include "engine/explain/report.h"
#include "engine/io/dot.h"
#include "engine/io/files/mapped_file.h"
#include "engine/io/listing.h"
#include "engine/io/model_file.h"
#include "engine/ops/dim_survey.h"
#include "engine/ops/infer.h"
#include "engine/ops/input_dims.h"
#include "engine/passes/prune.h"
#include "engine/rewrite/apply/target.h"
#include "python/native/binding.h"
#include "verify/model/sample_inputs.h"

namespace rw::python {
namespace {

/// A name, an element type, the dims (a name where one is not fixed), and whether it has a default.
using Port = std::tuple<std::string, std::string, std::optional<std::vector<std::string>>, bool>;

Port port_of(const Value& value, const Type& type) {
  std::optional<std::vector<std::string>> dims;
  if (type.shape) {
    dims.emplace();
    for (const Dim dim : *type.shape) dims->push_back(to_string(dim));
  }
  return {value.name, std::string(dtype_name(type.dtype)), dims,
          value.kind() == Value::Kind::Input && value.tensor};
}

Model as_suggested(const Model& model) {
  Model copy = model.clone();
  infer_as_suggested(copy);
  return copy;
}

std::vector<Port> input_ports(const Model& model) {
  std::vector<Port> ports;
  for (const Value* input : model.graph.inputs())
    ports.push_back(port_of(*input, declared_type(*input)));
  return ports;
}

std::vector<Port> output_ports(const Model& model) {
  std::vector<Port> ports;
  const Model inferred = as_suggested(model);
  for (const GraphOutput& output : inferred.graph.outputs())
    ports.push_back(port_of(*output.value, output_type(output)));
  return ports;
}

/// A model, and the files that its weights stay mapped from.
using Loaded = std::pair<Model, std::vector<std::filesystem::path>>;

Loaded from_file(const std::filesystem::path& path, const lang::Program* program) {
  io::MappingLog log;
  Model model = program ? load_model(path, program->ops) : load_model(path);
  return {std::move(model), log.mapped};
}

Loaded from_pieces(const std::vector<nb::bytes>& pieces, const std::filesystem::path& folder) {
  size_t size = 0;
  for (const nb::bytes& piece : pieces) size += piece.size();
  std::string bytes;
  bytes.reserve(size);
  for (const nb::bytes& piece : pieces) bytes.append(piece.c_str(), piece.size());
  const LongJob job;
  io::MappingLog log;
  Model model = parse_onnx(std::move(bytes), folder);
  return {std::move(model), log.mapped};
}

std::optional<nb::bytes> to_bytes(const Model& model) {
  const std::optional<std::string> bytes = [&] {
    const LongJob job;
    return serialise_onnx(model);
  }();
  return bytes ? std::optional(nb::bytes(bytes->data(), bytes->size())) : std::nullopt;
}

Model with_ops(const Model& model, const lang::Program& program) {
  Model copy = model.clone();
  rewrite::add_ops_for_target(copy, program, "");
  infer_model(copy);
  return copy;
}

std::pair<Model, std::map<std::string, std::string>> pruned(const Model& model) {
  Model copy = model.clone();
  std::map<std::string, std::string> reasons;
  for (const passes::PruneOutcome& outcome : passes::prune_model(copy))
    reasons[outcome.name] = outcome.reason;
  return {std::move(copy), reasons};
}

ReturnedTensors made_up_inputs(const Model& model, const std::map<std::string, int64_t>& dims,
                               uint64_t seed) {
  const NamedTensors inputs = [&] {
    const LongJob job;
    return verify::sample_inputs(model, {.dims = dims, .seed = seed});
  }();
  return hand_over(inputs);
}

}  // namespace

void bind_models(nb::module_& module) {
  const nb::call_guard<LongJob> long_job;
  nb::class_<Model>(module, "Model")
      .def_static("load", from_file, nb::arg("path"), nb::arg("program").none(), long_job)
      .def_static("from_pieces", from_pieces)
      .def("save", save_model, long_job)
      .def("to_bytes", to_bytes)
      .def("inputs", input_ports)
      .def("outputs", output_ports, long_job)
      .def("ops", [](const Model& model) { return explain::count_ops(model.graph); })
      .def("assumptions", [](const Model& model) { return describe_assumptions(model.graph); })
      .def(
          "listing", [](const Model& model) { return list_nodes(as_suggested(model)); }, long_job)
      .def(
          "draw",
          [](const Model& model, const std::filesystem::path& path) {
            save_drawing(as_suggested(model).graph, path);
          },
          long_job)
      .def("with_ops", with_ops, long_job)
      .def("prune", pruned, long_job)
      .def("sample_inputs", made_up_inputs);
}

}  // namespace rw::python
