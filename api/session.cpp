// The public CompiledModel and Session, over the runtime's.

#include "rwengine/session.h"

#include <algorithm>

#include "api/access.h"
#include "api/jobs/run_options.h"
#include "engine/base/error.h"
#include "engine/base/text.h"
#include "runtime/session.h"

namespace rwengine {
namespace {

rw::CompileOptions inner_options(const CompileOptions& options) {
  const char* device = options.device == Device::Cuda  ? "cuda"
                       : options.device == Device::Cpu ? "cpu"
                                                       : "reference";
  const char* precision = options.precision == Precision::F32    ? "f32"
                          : options.precision == Precision::BF16 ? "bf16"
                                                                 : "tf32";
  rw::CompileOptions inner = rw::jobs::compile_options(
      {.device = device, .precision = precision, .threads = options.threads});
  for (const Kernel& kernel : options.kernels)
    inner.kernels.push_back(detail::definition_of(kernel));
  return inner;
}

}  // namespace

struct CompiledModel::State {
  rw::CompiledModel model;
  /// With no tensors.
  rw::NamedTensors outputs;
};

CompiledModel::CompiledModel(const Model& model, const CompileOptions& options) {
  const rw::Model& inner = detail::Access::inside(model);
  State state{rw::CompiledModel(inner.clone(), inner_options(options))};
  for (const rw::GraphOutput& output : inner.graph.outputs())
    state.outputs.push_back({output.value->name});
  state_ = std::make_shared<const State>(std::move(state));
}

const std::vector<std::string>& CompiledModel::notices() const { return state_->model.notices(); }

/// The lists are kept between runs, so that filling them allocates nothing.
struct Session::State {
  rw::Session session;
  rw::NamedTensors inputs, outputs;

  void take_inputs(const Tensors& given) {
    inputs.resize(given.size());
    auto input = inputs.begin();
    for (const auto& [name, tensor] : given) {
      input->name = name;
      input->tensor = detail::Access::inside(tensor);
      if (!input++->tensor) rw::fail("the input '{}' holds no tensor", rw::printable(name));
    }
  }

  void take_outputs(const Tensors& given) {
    for (auto output = outputs.begin(); output != outputs.end(); ++output) {
      const auto found = given.find(output->name);
      output->tensor = detail::Access::inside(found == given.end() ? Tensor() : found->second);
      const auto shares_memory = [&](const rw::NamedTensor& earlier) {
        return earlier.tensor.shares_bytes_with(output->tensor);
      };
      if (std::any_of(outputs.begin(), output, shares_memory)) output->tensor = {};
    }
  }

  void give_outputs(Tensors& results) const {
    for (const auto& [name, tensor] : outputs) {
      Tensor& result = results[name];
      if (!tensor.shares_bytes_with(detail::Access::inside(result)) ||
          tensor.sizes() != result.shape())
        result = detail::Access::wrap(tensor);
    }
  }
};

Session::Session(const CompiledModel& model) : Session(model, {}) {}
Session::Session(const CompiledModel& model, const Carry& carry)
    : state_(new State{rw::Session(model.state_->model, carry), {}, model.state_->outputs}) {
  std::erase_if(state_->outputs, [&](const auto& output) { return carry.contains(output.name); });
}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Tensors Session::run(const Tensors& inputs) {
  Tensors outputs;
  run(inputs, outputs);
  return outputs;
}

void Session::run(const Tensors& inputs, Tensors& outputs) {
  state_->take_inputs(inputs);
  state_->take_outputs(outputs);
  state_->session.run(state_->inputs, state_->outputs);
  state_->give_outputs(outputs);
}

void Session::reset() { state_->session.reset(); }

}  // namespace rwengine
