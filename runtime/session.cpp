#include "runtime/session.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/graph/walk.h"
#include "engine/ops/dim_survey.h"
#include "engine/ops/infer.h"
#include "runtime/backends/cpu/register.h"
#include "runtime/backends/reference/evaluator.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/compile/compiler.h"
#include "runtime/compile/constants.h"
#include "runtime/cuda_plugin.h"
#include "runtime/execute/device_runner.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/input_check.h"

namespace rw {

using runtime::CompileContext;
using runtime::Frame;
using runtime::Schedule;

namespace {

Backends backends_for(const CompileOptions& options) {
  if (options.device == Device::Reference)
    return {reference_evaluator(), reference::find_plain_kernel};
  return {reference_evaluator(), reference::find_plain_kernel, register_cpu_kernels, bind_cpu_tiles,
          options.device == Device::Cuda ? runtime::open_cuda(options.cuda) : nullptr};
}

/// Those with assumptions of their own, each after the branches inside it.
std::vector<Graph*> find_assuming_branches(const Graph& graph) {
  std::vector<Graph*> branches;
  for_each_node(graph, [&](const Node& node) {
    for (Graph* branch : node.subgraphs()) {
      if (!branch->assumptions.empty()) branches.push_back(branch);
    }
  });
  std::ranges::reverse(branches);
  return branches;
}

}  // namespace

struct CompiledModel::State {
  State(Model source, const CompileOptions& options)
      : model(std::move(source)),
        context(model.ops, options, backends_for(options)),
        assumption_check(model.graph) {
    infer_as_suggested(model);
    context.input_symbols = runtime::number_input_symbols(model.graph);
    schedule = compile_model_graph(context, model.graph);
    notices = context.notices;
    assuming_branches = find_assuming_branches(model.graph);
  }

  Model model;
  mutable CompileContext context;
  runtime::AssumptionCheck assumption_check;
  std::vector<Graph*> assuming_branches;
  Schedule schedule;
  std::vector<std::string> notices;
};

CompiledModel::CompiledModel(Model model, const CompileOptions& options)
    : state_(std::make_shared<State>(std::move(model), options)) {}

const std::vector<std::string>& CompiledModel::notices() const { return state_->notices; }

namespace {

/// What stands in for a branch that cannot run, and that may not even compile for these sizes.
Graph branch_without_nodes(const Graph& branch) {
  Graph blank;
  for (const GraphOutput& output : branch.outputs()) {
    const DType dtype = output.value->type.dtype;
    blank.add_output(
        blank.add_constant(Tensor::zeros(is_computable(dtype) ? dtype : DType::F32, {0})));
  }
  return blank;
}

/// A model is compiled for the sizes that its graph suggests. For any others, it is compiled again
/// with just those.
struct Specialization {
  Specialization(const Model& general, std::span<const TensorView> inputs)
      : model(general.clone()) {
    runtime::forget_folded(model.graph);
    for (size_t i = 0; i < inputs.size(); ++i) {
      model.graph.inputs()[i]->type = {inputs[i].dtype,
                                       Shape(inputs[i].sizes.begin(), inputs[i].sizes.end())};
      model.graph.inputs()[i]->declared = nullptr;
    }
  }

  Model model;
  Schedule schedule;
};

}  // namespace

struct Session::State {
  State(std::shared_ptr<const CompiledModel::State> of,
        const std::map<std::string, std::string>& carry)
      : compiled(std::move(of)),
        executor(compiled->context, {compiled->model.graph, carry}),
        general(compiled->schedule) {
    if (compiled->context.device) device.emplace(compiled->context, executor);
  }

  std::optional<std::string> find_breach(const Graph& graph) const {
    return compiled->assumption_check.find_breach(graph.assumptions, inputs);
  }

  void specialize(const std::string& surprise) {
    Model& model = special.emplace(compiled->model, inputs).model;
    for (Graph* branch : find_assuming_branches(model.graph)) {
      const std::optional<std::string> breach = find_breach(*branch);
      if (!breach) continue;
      executor.barred_branches[branch] = *breach;
      *branch = branch_without_nodes(*branch);
    }
    try {
      infer_model(model);
    } catch (const Error& error) {
      fail("{}\n{}", surprise, error.what());
    }
    special->schedule = compile_model_graph(compiled->context, model.graph);
    special_frame.emplace(special->schedule);
  }

  void adopt_new_sizes() {
    const Model& model = compiled->model;
    const std::optional<std::string> surprise =
        runtime::bind_symbols(model.graph, compiled->context.input_symbols, inputs, symbols);
    if (const auto breach = find_breach(model.graph)) fail("{}", *breach);
    has_new_schedule |= special_frame || surprise;
    special_frame.reset();
    special.reset();
    executor.barred_branches.clear();
    if (surprise) {
      specialize(*surprise);
    } else {
      for (const Graph* branch : compiled->assuming_branches) {
        if (const auto breach = find_breach(*branch)) executor.barred_branches[branch] = *breach;
      }
    }
    executor.begin_sizes(symbols);
    if (device) device->begin_sizes();
    input_sizes.resize(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      input_sizes[i].assign(inputs[i].sizes.begin(), inputs[i].sizes.end());
  }

  /// A tensor that is also an input cannot be written.
  void prepare_outputs(const NamedTensors& given, NamedTensors& outputs) const {
    const std::vector<GraphOutput>& wanted = compiled->model.graph.outputs();
    size_t count = 0;
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (executor.carry.has_output(i)) continue;
      auto& [name, tensor] = count < outputs.size() ? outputs[count] : outputs.emplace_back();
      name = wanted[i].value->name;
      for (const NamedTensor& input : given) {
        if (input.tensor.shares_bytes_with(tensor)) tensor = Tensor();
      }
      ++count;
    }
    outputs.resize(count);
  }

  void run(const NamedTensors& given, NamedTensors& outputs) {
    const auto carried = [&](size_t input) { return executor.carry.supply(input); };
    runtime::match_inputs(compiled->model.graph, given, carried, inputs);
    const bool same_sizes =
        std::ranges::equal(inputs, input_sizes, std::ranges::equal, &TensorView::sizes);
    // A run that throws leaves the arena in no known state.
    if (!std::exchange(last_run_ended, false) || !same_sizes) adopt_new_sizes();
    Frame& frame = special_frame ? *special_frame : general;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (frame.schedule->inputs[i] == runtime::kNoSlot) continue;
      runtime::Slot& slot = frame.slots[frame.schedule->inputs[i]];
      slot.dtype = inputs[i].dtype;
      slot.block = runtime::Arena::kNoBlock;
      slot.sizes = input_sizes[i];
      slot.data = inputs[i].as<std::byte>();
    }
    executor.carry.begin(frame, has_new_schedule);
    has_new_schedule = false;
    prepare_outputs(given, outputs);
    device ? device->run_model(frame, outputs) : executor.run_model(frame, outputs);
    executor.carry.commit();
    if (executor.profile) ++executor.profile->runs;
    last_run_ended = true;
  }

  std::shared_ptr<const CompiledModel::State> compiled;
  runtime::Executor executor;
  std::optional<runtime::DeviceRunner> device;
  Frame general;
  std::optional<Specialization> special;
  std::optional<Frame> special_frame;
  std::vector<TensorView> inputs;
  std::vector<Sizes> input_sizes;
  std::vector<int64_t> symbols;
  bool last_run_ended = false, has_new_schedule = true;
};

Session::Session(const CompiledModel& model, const std::map<std::string, std::string>& carry)
    : state_(std::make_unique<State>(model.state_, carry)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

NamedTensors Session::run(const NamedTensors& inputs) {
  NamedTensors outputs;
  run(inputs, outputs);
  return outputs;
}

void Session::run(const NamedTensors& inputs, NamedTensors& outputs) {
  if (&inputs == &outputs) {
    outputs = run(inputs);
    return;
  }
  try {
    state_->run(inputs, outputs);
  } catch (...) {
    state_->executor.carry.roll_back();
    throw;
  }
}

void Session::reset() { state_->executor.carry.reset(); }

void Session::set_profile(Profile* profile) { state_->executor.profile = profile; }

void Session::set_result_hook(ResultHook hook) { state_->executor.result_hook = std::move(hook); }

size_t Session::arena_bytes() const {
  return state_->executor.arena().used_bytes() +
         (state_->device ? state_->device->arena_bytes() : 0);
}

}  // namespace rw
