#include "runtime/execute/executor.h"

#include <chrono>
#include <cstring>

#include "engine/base/interrupt.h"
#include "engine/base/text.h"
#include "runtime/interface/op_call.h"

namespace rw::runtime {
namespace {

/// An error that already names its node.
class StepError : public Error {
 public:
  using Error::Error;
};

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void set_type(Slot& slot, DType dtype, std::span<const int64_t> sizes) {
  slot.dtype = dtype;
  slot.sizes.assign(sizes.begin(), sizes.end());
}

bool has_room_for(const Tensor& tensor, const Slot& slot) {
  return tensor && tensor.dtype() == slot.dtype && tensor.count() == element_count(slot.sizes);
}

/// The caller of a model can take only tensors.
void check_model_outputs(const StepSite& site) {
  for (size_t place = 0; place < site.step.outputs.size(); ++place) {
    if (site.frame.schedule->slots[site.step.outputs[place]].model_output >= 0 &&
        !site.output(place).is_tensor()) {
      fail("result {} is an output of the model, and is no tensor", place);
    }
  }
}

}  // namespace

/// A plain kernel's call, whose memory is the session's.
class Executor::PlainCall final : public OpCall {
 public:
  PlainCall(Executor& executor, const StepSite& site)
      : OpCall(executor.input_views(site), site.step.node->attributes, site.step.outputs.size(),
               &executor.context_.workers.pool()),
        executor_(executor),
        site_(site) {}

  void output_view(IntSpan sizes) override {
    const Slot& from = *site_.input(0);
    Slot& to = site_.output(0);
    set_type(to, from.dtype, sizes);
    to.data = from.data;
    executor_.arena_.retain(to.block = from.block);
    is_view = true;
    ++results;
  }

  bool is_view = false;
  size_t results = 0;

 private:
  std::byte* allocate_output(size_t index, DType dtype, IntSpan sizes,
                             uint32_t overwritable) override {
    if (dtype == DType::String) fail("strings are not supported");
    set_type(site_.output(index), dtype, sizes);
    executor_.place_result(site_, index, executor_.result_hook ? 0 : overwritable);
    ++results;
    return site_.output(index).data;
  }

  std::byte* allocate_scratch(size_t bytes) override {
    return executor_.arena_.data(executor_.scratch_.emplace_back(executor_.arena_.allocate(bytes)));
  }

  Executor& executor_;
  const StepSite& site_;
};

const Slot& StepSite::tensor(size_t place) const {
  const Slot* slot = input(place);
  if (!slot || !slot->is_tensor()) fail("input {} must be a tensor", place);
  return *slot;
}

const Slot& StepSite::sequence(size_t place) const {
  const Slot* slot = input(place);
  if (!slot || !slot->is_sequence()) fail("input {} must be a sequence", place);
  return *slot;
}

StepState& StepSite::state() const {
  std::unique_ptr<StepState>& state = frame.states[index];
  if (!state) state = std::make_unique<StepState>();
  return *state;
}

void Executor::begin_sizes(std::span<const int64_t> symbols) {
  ++epoch_;
  symbols_.resize(symbols.size(), -1);
  symbol_epochs_.resize(symbols.size());
  for (size_t i = 0; i < symbols.size(); ++i) {
    if (std::exchange(symbols_[i], symbols[i]) != symbols[i]) symbol_epochs_[i] = epoch_;
  }
  prologue_has_run_ = false;
  arena_.clear();
  sequences_.clear();
  scratch_.clear();
}

void Executor::run_model(Frame& frame, NamedTensors& outputs) {
  const Schedule& schedule = *frame.schedule;
  outputs_ = &outputs;
  run_steps(frame, prologue_has_run_ ? schedule.prologue : 0, schedule.steps.size());
  prologue_has_run_ = true;
  deliver_outputs(frame);
  for (const SlotId slot : schedule.final_releases) arena_.release(frame.slots[slot].block);
}

Tensor& Executor::output_tensor(size_t index, const Slot& slot) {
  Tensor& tensor = (*outputs_)[carry.returned_place(index)].tensor;
  if (!has_room_for(tensor, slot)) tensor = Tensor::allocate(slot.dtype, slot.sizes);
  return tensor;
}

void Executor::deliver_outputs(const Frame& frame) {
  for (size_t index = 0; index < frame.schedule->outputs.size(); ++index) {
    const Slot& slot = frame.slots[frame.schedule->outputs[index]];
    if (slot.dtype == DType::String) fail("outputs of strings are not supported");
    if (carry.has_output(index)) {
      carry.take(index, slot, {slot.data});
      continue;
    }
    Tensor& tensor = output_tensor(index, slot);
    if (tensor.sizes() != slot.sizes) tensor = tensor.reshaped(slot.sizes);
    if (tensor.bytes() != slot.data)
      std::memcpy(tensor.mutable_bytes(), slot.data, tensor.byte_size());
  }
}

void Executor::run_nested(Frame& frame, absl::FunctionRef<void(size_t, const Slot&)> take) {
  const Schedule& schedule = *frame.schedule;
  run_steps(frame, 0, schedule.steps.size());
  for (size_t i = 0; i < schedule.outputs.size(); ++i) take(i, frame.slots[schedule.outputs[i]]);
  for (const SlotId slot : schedule.final_releases) arena_.release(frame.slots[slot].block);
}

void Executor::run_steps(Frame& frame, size_t begin, size_t end) {
  for (size_t index = begin; index < end; ++index) {
    const StepSite site{frame, frame.schedule->steps[index], index};
    allow_interrupt();
    const double start = profile ? seconds_now() : 0;
    try {
      const Work work = run_step(site);
      if (profile && work.kernel) record(site, work, start);
    } catch (const StepError&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      const Step& step = site.step;
      const std::string inner =
          step.node == step.origin ? "" : ", in its " + printable(step.node->op.str());
      throw StepError(fmt::format("{}{}: {}", describe(*step.origin), inner, error.what()));
    }
    for (const SlotId slot : site.step.releases) arena_.release(frame.slots[slot].block);
  }
}

Executor::Work Executor::run_step(const StepSite& site) {
  switch (site.step.kind) {
    case Step::Kind::Sizes: return run_sizes(site);
    case Step::Kind::Plain: return run_plain(site);
    case Step::Kind::Tuned: return run_tuned(site);
    case Step::Kind::Sequence: run_sequence_op(*this, site); break;
    default: run_control_flow(*this, site);
  }
  check_model_outputs(site);
  return {site.step.kind == Step::Kind::Sequence ? "sequence" : nullptr};
}

void Executor::record(const StepSite& site, Work work, double start) {
  const double duration = seconds_now() - start;
  const std::string shapes = join(site.step.inputs, " ", [&](SlotId slot) {
    return slot == kNoSlot ? "-" : to_string(site.frame.slots[slot].view().sizes);
  });
  profile->events.push_back({site.step.node->op.str(), describe(*site.step.origin), work.kernel,
                             shapes, start, duration, work.flops});
}

Executor::Work Executor::run_sizes(const StepSite& site) {
  const Value& known = *site.step.known;
  int64_t numbers[kMaxKnownElements];
  int64_t count = 0;
  for (const Dim element : *known.elements) {
    const auto number = evaluate(element);
    if (!number) fail("cannot compute {} at these sizes", printable(to_string(element)));
    numbers[count++] = *number;
  }
  Dims sizes;
  for (const Dim dim : *known.type.shape) sizes.push_back(dim.value());
  allocate(site.output(0), known.type.dtype, sizes);
  convert(DType::I64, numbers, known.type.dtype, site.output(0).data, count);
  return {"sizes"};
}

Executor::Work Executor::run_plain(const StepSite& site) {
  PlainCall call(*this, site);
  call.run(site.step.plain);
  if (call.results < site.step.outputs.size())
    fail("it gives only {}", counted(call.results, "result"));
  for (size_t i = 0; result_hook && !call.is_view && i < site.step.outputs.size(); ++i)
    result_hook(*site.step.node, call.inputs(), site.output(i).view());
  for (; !scratch_.empty(); scratch_.pop_back()) arena_.release(scratch_.back());
  return {call.is_view ? "view" : "plain", call.flops};
}

std::span<const TensorView> Executor::input_views(const StepSite& site) {
  input_views_.clear();
  for (size_t place = 0; place < site.step.inputs.size(); ++place) {
    input_views_.push_back(site.input(place) ? site.tensor(place).view() : TensorView{});
  }
  return input_views_;
}

std::optional<int64_t> Executor::input_symbol(const std::string& name) const {
  const auto found = context_.input_symbols.find(name);
  return found == context_.input_symbols.end() ? std::nullopt
                                               : std::optional(symbols_[found->second]);
}

std::optional<int64_t> Executor::evaluate(Dim dim) const {
  return dim.evaluate([&](const std::string& name) { return input_symbol(name); });
}

void Executor::allocate(Slot& slot, DType dtype, std::span<const int64_t> sizes) {
  set_type(slot, dtype, sizes);
  slot.block = arena_.allocate(byte_count(dtype, sizes));
  slot.data = arena_.data(slot.block);
}

void Executor::share(const Slot& from, Slot& to) {
  to = from;
  arena_.retain(to.block);
}

void Executor::place_result(const StepSite& site, size_t place, uint32_t overwritable) {
  Slot& slot = site.output(place);
  if (const int32_t index = site.frame.schedule->slots[site.step.outputs[place]].model_output;
      index >= 0) {
    slot.block = Arena::kNoBlock;
    slot.data = carry.has_output(index) ? carry.place(index, slot, false)
                                        : output_tensor(index, slot).mutable_bytes();
    return;
  }
  for (uint32_t left = overwritable & site.step.dying_inputs; left != 0; left &= left - 1) {
    const Slot& input = *site.input(std::countr_zero(left));
    if (input.dtype != slot.dtype || !arena_.has_one_holder(input.block) ||
        input.view().count() != element_count(slot.sizes)) {
      continue;
    }
    arena_.retain(slot.block = input.block);
    slot.data = input.data;
    return;
  }
  slot.block = arena_.allocate(byte_count(slot.dtype, slot.sizes));
  slot.data = arena_.data(slot.block);
}

}  // namespace rw::runtime
