#include "runtime/session.h"

#include <algorithm>

#include "engine/ops/infer.h"
#include "engine/ops/sequences.h"
#include "runtime/compile/compiler.h"
#include "runtime/compile/constants.h"
#include "runtime/device/device_runner.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/input_check.h"

namespace rw {

using runtime::CompileContext;
using runtime::Frame;
using runtime::Program;

struct CompiledModel::State {
  State(Model source, const CompileOptions& options)
      : model(std::move(source)), context(model.ops, options) {
    infer_model(model);
    unroll_sequences(model);
    context.input_symbols = runtime::number_input_symbols(model.graph);
    program = compile_model_graph(context, model.graph);
    notices = context.notices;
  }

  Model model;
  mutable CompileContext context;
  Program program;
  std::vector<std::string> notices;
};

CompiledModel::CompiledModel(Model model, const CompileOptions& options)
    : state_(std::make_shared<State>(std::move(model), options)) {}

const std::vector<std::string>& CompiledModel::notices() const { return state_->notices; }

namespace {

/// Inference takes most input dims to be at least 1, and some to be bounded. For sizes beyond
/// that, the model is compiled again with just those sizes.
struct Specialization {
  Specialization(CompileContext& context, const Model& general,
                 const std::vector<const Tensor*>& inputs)
      : model(general.clone()) {
    runtime::forget_folded(model.graph);
    for (size_t i = 0; i < inputs.size(); ++i) model.graph.inputs()[i]->type = type_of(*inputs[i]);
    infer_model(model);
    program = compile_model_graph(context, model.graph);
  }

  Model model;
  Program program;
};

bool lies_within_inferred_bounds(const Graph& graph, const std::vector<const Tensor*>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Type& type = graph.inputs()[i]->type;
    for (int axis = 0; axis < type.rank(); ++axis) {
      const Bounds bounds = (*type.shape)[axis].bounds();
      const int64_t size = tensors[i]->sizes()[axis];
      if (size < bounds.low || size > bounds.high) return false;
    }
  }
  return true;
}

}  // namespace

struct Session::State {
  explicit State(std::shared_ptr<const CompiledModel::State> of)
      : compiled(std::move(of)), executor(compiled->context), general(compiled->program) {
    if (compiled->context.device) device.emplace(compiled->context, executor);
  }

  void adopt_new_sizes() {
    const Model& model = compiled->model;
    runtime::bind_symbols(model, compiled->context.input_symbols, inputs, symbols);
    special_frame.reset();
    special.reset();
    if (!lies_within_inferred_bounds(model.graph, inputs)) {
      special_frame.emplace(special.emplace(compiled->context, model, inputs).program);
    }
    executor.begin_sizes(symbols);
    if (device) device->begin_sizes();
    input_sizes.resize(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) input_sizes[i] = inputs[i]->sizes();
  }

  /// A tensor that is also an input cannot be written.
  void prepare_outputs(NamedTensors& outputs) const {
    const std::vector<GraphOutput>& wanted = compiled->model.graph.outputs();
    outputs.resize(wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i) {
      outputs[i].name = wanted[i].value->name;
      Tensor& tensor = outputs[i].tensor;
      const auto is_same = [&](const Tensor* input) { return input->shares_bytes_with(tensor); };
      if (tensor && std::ranges::any_of(inputs, is_same)) tensor = Tensor();
    }
  }

  void run(const NamedTensors& given, NamedTensors& outputs) {
    runtime::match_inputs(compiled->model.graph, given, inputs);
    const bool same_sizes = std::ranges::equal(inputs, input_sizes, {}, &Tensor::sizes);
    // A run that throws leaves the arena in no known state.
    if (!std::exchange(last_run_ended, false) || !same_sizes) adopt_new_sizes();
    Frame& frame = special_frame ? *special_frame : general;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (frame.program->inputs[i] == runtime::kNoSlot) continue;
      runtime::Slot& slot = frame.slots[frame.program->inputs[i]];
      slot.dtype = inputs[i]->dtype();
      slot.sizes = inputs[i]->sizes();
      slot.data = const_cast<std::byte*>(inputs[i]->bytes());
    }
    prepare_outputs(outputs);
    device ? device->run_model(frame, outputs) : executor.run_model(frame, outputs);
    if (executor.profile) ++executor.profile->runs;
    last_run_ended = true;
  }

  std::shared_ptr<const CompiledModel::State> compiled;
  runtime::Executor executor;
  std::optional<runtime::DeviceRunner> device;
  Frame general;
  std::optional<Specialization> special;
  std::optional<Frame> special_frame;
  std::vector<const Tensor*> inputs;
  std::vector<Sizes> input_sizes;
  std::vector<int64_t> symbols;
  bool last_run_ended = false;
};

Session::Session(const CompiledModel& model) : state_(std::make_unique<State>(model.state_)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

NamedTensors Session::run(const NamedTensors& inputs) {
  NamedTensors outputs;
  state_->run(inputs, outputs);
  return outputs;
}

void Session::run(const NamedTensors& inputs, NamedTensors& outputs) {
  if (&inputs == &outputs) {
    outputs = run(inputs);
  } else {
    state_->run(inputs, outputs);
  }
}

void Session::set_profile(Profile* profile) { state_->executor.profile = profile; }

size_t Session::arena_bytes() const {
  return state_->executor.arena().used_bytes() +
         (state_->device ? state_->device->arena_bytes() : 0);
}

}  // namespace rw
