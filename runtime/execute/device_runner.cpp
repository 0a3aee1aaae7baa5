#include "runtime/execute/device_runner.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "engine/base/error.h"
#include "engine/base/interrupt.h"
#include "runtime/compile/kernel_choices.h"
#include "runtime/compile/memory_plan.h"

namespace rw::runtime {
namespace {

double clock_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

size_t bytes_in(const Slot& slot) { return byte_count(slot.dtype, slot.sizes); }

const BoundKernel* device_kernel_of(const Step& step) {
  return step.choices && step.choices->at(0)->is_on_device ? step.choices->at(0) : nullptr;
}

}  // namespace

DeviceRunner::DeviceRunner(CompileContext& context, Executor& executor)
    : model_(*context.device),
      executor_(executor),
      arena_([this](size_t bytes) { return model_.backend().allocate(bytes); }) {}

void DeviceRunner::begin_sizes() {
  stage_ = Stage::NewSizes;
  arena_.clear();
}

void DeviceRunner::run_model(Frame& frame, NamedTensors& outputs) try {
  if (!queue_) queue_ = model_.backend().open_queue();
  executor_.carry.device = {&model_.backend(), queue_.get()};
  frame_ = &frame;
  executor_.outputs_ = &outputs;
  if (stage_ == Stage::NewSizes) run_prologue();
  if (executor_.profile) stage_ = Stage::Stepwise;
  if (stage_ == Stage::Recorded) arena_.lift_guards();
  upload_inputs();
  if (stage_ == Stage::Recordable) {
    queue_->record([&] { run_steps(); });
    arena_.lift_guards();
    stage_ = Stage::Recorded;
  }
  if (stage_ == Stage::Recorded) {
    queue_->replay();
  } else {
    needed_host_ = false;
    run_steps();
    // Carried values change their places, which a recording would not follow.
    stage_ = needed_host_ || !executor_.carry.is_empty() ? Stage::Stepwise : Stage::Recordable;
  }
  deliver_outputs();
} catch (const std::runtime_error& error) {
  throw Error(error.what());
}

/// What later steps read of its results goes to the device now, so that each run finds the arena
/// as the first did.
void DeviceRunner::run_prologue() {
  const Schedule& schedule = *frame_->schedule;
  executor_.run_steps(*frame_, 0, schedule.prologue);
  places_.resize(schedule.slots.size());
  is_fixed_.assign(schedule.slots.size(), false);
  for (size_t slot = 0; slot < places_.size(); ++slot) {
    places_[slot] = {};
    is_fixed_[slot] = static_cast<bool>(schedule.slots[slot].constant);
  }
  const std::span<const Step> steps = schedule.steps;
  for (const Step& step : steps.first(schedule.prologue)) {
    for (const SlotId slot : step.outputs) is_fixed_[slot] = true;
  }
  for (const Step& step : steps.subspan(schedule.prologue)) {
    const BoundKernel* kernel = device_kernel_of(step);
    for (size_t place = 0; kernel && place < step.inputs.size(); ++place) {
      const SlotId slot = step.inputs[place];
      if (slot != kNoSlot && is_fixed_[slot] && !kernel->unread[place] &&
          !is_host_operand(step.node->op, place)) {
        to_device(slot);
      }
    }
  }
  stage_ = Stage::Stepwise;
}

/// A recording reads them where they were when it was made.
void DeviceRunner::upload_inputs() {
  const std::vector<SlotId>& inputs = frame_->schedule->inputs;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const SlotId slot = inputs[index];
    if (slot == kNoSlot) continue;
    if (stage_ != Stage::Recorded) places_[slot] = {};
    if (executor_.carry.has_input(index)) {
      locate_carried(index);
      continue;
    }
    if (!is_computable(frame_->slots[slot].dtype)) continue;
    if (stage_ != Stage::Recorded) allocate(slot);
    upload(slot);
  }
}

void DeviceRunner::locate_carried(size_t input) {
  const Whereabouts where = executor_.carry.whereabouts(input);
  places_[frame_->schedule->inputs[input]] =
      where.is_on_device ? Place{where.data, Arena::kNoBlock, false} : Place{};
}

CacheRoom* DeviceRunner::prepare_carried(const Step& step, const KernelPlan* plan) {
  const std::vector<SlotId>& inputs = frame_->schedule->inputs;
  CacheRoom* cache = nullptr;
  // A cache that lies on the host may still grow there.
  if (plan || executor_.carry.has_cache_on_device(step))
    cache = executor_.carry.prepare(step, plan, true);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (executor_.carry.is_grown_by(step, index)) locate_carried(index);
  }
  return cache;
}

void DeviceRunner::run_steps() {
  const Schedule& schedule = *frame_->schedule;
  for (size_t index = schedule.prologue; index < schedule.steps.size(); ++index) {
    allow_interrupt();
    run_step({*frame_, schedule.steps[index], index});
    for (const SlotId slot : schedule.steps[index].releases) release(slot);
  }
}

void DeviceRunner::run_step(const StepSite& site) {
  try {
    if (run_view(site) || run_kernel(site)) return;
  } catch (const Error&) {
    throw;
  } catch (const std::runtime_error& error) {
    fail("{}: {}", describe(*site.step.origin), error.what());
  }
  run_on_host(site);
}

/// The plain kernel gives the sizes, and reads no element of its first input.
bool DeviceRunner::run_view(const StepSite& site) {
  const Step& step = site.step;
  if (!is_view_step(step)) return false;
  for (const SlotId slot : std::span(step.inputs).subspan(1)) to_host(slot);
  const Place place = places_[step.inputs[0]];
  // Without a copy on the device, the view would need an upload in each run.
  if (!place.device) return false;
  executor_.run_steps(*frame_, site.index, site.index + 1);
  places_[step.outputs[0]] = place;
  arena_.retain(place.block);
  return true;
}

bool DeviceRunner::run_kernel(const StepSite& site) {
  const Step& step = site.step;
  const BoundKernel* bound = device_kernel_of(step);
  const std::optional<KernelPlan> plan = bound ? plan_kernel(site, *bound) : std::nullopt;
  CacheRoom* cache = prepare_carried(step, plan ? &*plan : nullptr);
  if (!plan) return false;
  for (size_t place = 0; place < step.inputs.size(); ++place) {
    if (!bound->unread[place] && !is_host_operand(step.node->op, place))
      to_device(step.inputs[place]);
  }
  for (size_t place = 0; place < step.outputs.size(); ++place) {
    site.output(place).block = Arena::kNoBlock;
    site.output(place).data = nullptr;
    places_[step.outputs[place]] = {.is_on_host = false};
    if (cache && place > 0) {
      places_[step.outputs[place]].device =
          places_[step.inputs[plan->cache_inputs[place - 1]]].device;
    } else if (place == 0 || step.node->output(place)->is_read()) {
      place_result(step.outputs[place]);
    }
  }
  const Arena::BlockId scratch = arena_.allocate(plan->scratch_bytes);
  KernelCall call = kernel_call(site, *bound, true);
  call.scratch = arena_.data(scratch);
  call.cache = cache;
  const double start = executor_.profile ? clock_seconds() : 0;
  bound->kernel->run(call);
  if (executor_.profile) {
    queue_->wait();
    executor_.record(site, {plan->name ? plan->name : bound->name, plan->flops}, start);
  }
  arena_.release(scratch);
  for (const SlotId slot : step.releases) executor_.arena().release(frame_->slots[slot].block);
  return true;
}

std::optional<KernelPlan> DeviceRunner::plan_kernel(const StepSite& site,
                                                    const BoundKernel& bound) {
  if (!executor_.size_results(site)) return std::nullopt;
  for (size_t place = 0; place < site.step.inputs.size(); ++place) {
    if (is_host_operand(site.step.node->op, place)) to_host(site.step.inputs[place]);
  }
  return bound.kernel->plan(kernel_call(site, bound, false));
}

KernelCall DeviceRunner::kernel_call(const StepSite& site, const BoundKernel& bound,
                                     bool with_data) {
  const Step& step = site.step;
  const auto view = [&](SlotId slot, bool is_given) {
    TensorView result = frame_->slots[slot].view();
    result.data = is_given ? places_[slot].device : nullptr;
    return result;
  };
  inputs_.clear();
  outputs_.clear();
  for (size_t place = 0; place < step.inputs.size(); ++place) {
    inputs_.push_back(!site.input(place) ? TensorView{}
                      : is_host_operand(step.node->op, place)
                          ? site.input(place)->view()
                          : view(step.inputs[place], with_data && !bound.unread[place]));
  }
  for (size_t place = 0; place < step.outputs.size(); ++place) {
    const bool is_given = place == 0 || step.node->output(place)->is_read();
    outputs_.push_back(is_given ? view(step.outputs[place], with_data) : TensorView{});
  }
  return {inputs_, outputs_, nullptr, &executor_.context_.workers, queue_->stream()};
}

void DeviceRunner::run_on_host(const StepSite& site) {
  needed_host_ = true;
  for (const SlotId slot : site.step.inputs) {
    if (slot != kNoSlot && !is_fixed_[slot]) to_host(slot);
  }
  executor_.run_steps(*frame_, site.index, site.index + 1);
  for (const SlotId slot : site.step.outputs) places_[slot] = {};
}

void DeviceRunner::deliver_outputs() {
  const Schedule& schedule = *frame_->schedule;
  for (size_t index = 0; index < schedule.outputs.size(); ++index) {
    const SlotId id = schedule.outputs[index];
    const Slot& slot = frame_->slots[id];
    if (slot.dtype == DType::String) fail("outputs of strings are not supported");
    if (executor_.carry.has_output(index)) {
      const Place& place = places_[id];
      const bool stays_on_device =
          !place.is_on_host || (place.device && place.block == Arena::kNoBlock);
      executor_.carry.take(index, slot,
                           {stays_on_device ? place.device : slot.data, stays_on_device});
      continue;
    }
    Tensor& tensor = executor_.output_tensor(index, slot);
    if (tensor.sizes() != slot.sizes) tensor = tensor.reshaped(slot.sizes);
    if (tensor.byte_size() == 0) continue;
    if (const std::byte* device = places_[id].device) {
      transfer("download", id,
               [&] { queue_->download(tensor.mutable_bytes(), device, tensor.byte_size()); });
    } else if (tensor.bytes() != slot.data) {
      std::memcpy(tensor.mutable_bytes(), slot.data, tensor.byte_size());
    }
  }
  queue_->wait();
  for (const SlotId slot : schedule.final_releases) {
    executor_.arena().release(std::exchange(frame_->slots[slot].block, Arena::kNoBlock));
    release(slot);
  }
}

void DeviceRunner::allocate(SlotId slot) {
  places_[slot].block = arena_.allocate(bytes_in(frame_->slots[slot]));
  places_[slot].device = arena_.data(places_[slot].block);
}

void DeviceRunner::place_result(SlotId slot) {
  const int32_t output = frame_->schedule->slots[slot].model_output;
  if (output < 0 || !executor_.carry.has_output(output)) return allocate(slot);
  places_[slot].device = executor_.carry.place(output, frame_->slots[slot], true);
}

void DeviceRunner::upload(SlotId slot) {
  const Slot& value = frame_->slots[slot];
  transfer("upload", slot,
           [&] { queue_->upload(places_[slot].device, value.data, bytes_in(value)); });
}

void DeviceRunner::to_device(SlotId slot) {
  if (slot == kNoSlot || places_[slot].device) return;
  if (const Tensor& constant = frame_->schedule->slots[slot].constant) {
    places_[slot].device = model_.resident(constant);
    return;
  }
  allocate(slot);
  upload(slot);
}

void DeviceRunner::to_host(SlotId slot) {
  if (slot == kNoSlot) return;
  Slot& value = frame_->slots[slot];
  const Tensor& constant = frame_->schedule->slots[slot].constant;
  if (constant) value.data = const_cast<std::byte*>(constant.bytes());
  needed_host_ |= !is_fixed_[slot];
  if (std::exchange(places_[slot].is_on_host, true)) return;
  value.block = executor_.arena().allocate(bytes_in(value));
  value.data = executor_.arena().data(value.block);
  transfer("download", slot,
           [&] { queue_->download(value.data, places_[slot].device, bytes_in(value)); });
  queue_->wait();
}

/// The address stays, since a replay uses it again.
void DeviceRunner::release(SlotId slot) {
  arena_.release(std::exchange(places_[slot].block, Arena::kNoBlock));
}

void DeviceRunner::transfer(const char* name, SlotId slot, absl::FunctionRef<void()> work) {
  if (!executor_.profile) return work();
  const double start = clock_seconds();
  work();
  queue_->wait();
  executor_.profile->events.push_back({"(transfer)", "", name,
                                       to_string(frame_->slots[slot].view().sizes), start,
                                       clock_seconds() - start});
}

}  // namespace rw::runtime
