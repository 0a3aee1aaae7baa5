#include "runtime/compile/memory_plan.h"
#include "engine/ops/op_set.h"

#include <algorithm>

namespace rw::runtime {
namespace {

/// By slot: whether it outlives every step. Constants do, and so do results of the prologue that
/// later runs read again.
std::vector<bool> permanent_slots(const Schedule& schedule) {
  std::vector<bool> from_prologue(schedule.slots.size()), permanent(schedule.slots.size());
  const auto keep = [&](SlotId slot) {
    if (slot != kNoSlot && from_prologue[slot]) permanent[slot] = true;
  };
  for (size_t i = 0; i < schedule.steps.size(); ++i) {
    const Step& step = schedule.steps[i];
    if (i >= schedule.prologue) std::ranges::for_each(step.inputs, keep);
    for (const SlotId slot : step.outputs) from_prologue[slot] = i < schedule.prologue;
  }
  std::ranges::for_each(schedule.outputs, keep);
  for (size_t slot = 0; slot < schedule.slots.size(); ++slot) {
    if (schedule.slots[slot].constant) permanent[slot] = true;
  }
  return permanent;
}

}  // namespace

bool is_view_step(const Step& step) {
  return step.kind == Step::Kind::Plain && has_trait(step.node->op, Trait::View);
}

void hoist_prologue(Schedule& schedule) {
  std::vector<bool> fixed(schedule.slots.size());
  const auto is_fixed = [&](SlotId slot) {
    return slot == kNoSlot || fixed[slot] || schedule.slots[slot].constant;
  };
  for (const Step& step : schedule.steps) {
    if (!step.is_repeatable || !std::ranges::all_of(step.inputs, is_fixed)) continue;
    for (const SlotId slot : step.outputs) fixed[slot] = true;
    ++schedule.prologue;
  }
  if (schedule.prologue == 0) return;
  std::ranges::stable_partition(schedule.steps,
                                [&](const Step& step) { return fixed[step.outputs[0]]; });
}

void plan_lifetimes(Schedule& schedule) {
  std::vector<bool> live = permanent_slots(schedule);
  // Walking backwards, the first sight of a slot is its last use.
  const auto ends_here = [&](SlotId slot) {
    if (slot == kNoSlot || live[slot]) return false;
    live[slot] = true;
    return true;
  };
  for (const SlotId slot : schedule.outputs) {
    if (ends_here(slot)) schedule.final_releases.push_back(slot);
  }
  for (size_t i = schedule.steps.size(); i-- > 0;) {
    Step& step = schedule.steps[i];
    for (const SlotId slot : step.outputs) {
      if (ends_here(slot)) step.releases.push_back(slot);
    }
    for (size_t place = 0; place < step.inputs.size(); ++place) {
      const SlotId slot = step.inputs[place];
      if (!ends_here(slot)) continue;
      step.releases.push_back(slot);
      if (place < 32 && std::ranges::count(step.inputs, slot) == 1)
        step.dying_inputs |= 1U << place;
    }
  }
  for (std::vector<SlotId>* parameters : {&schedule.inputs, &schedule.captures}) {
    for (SlotId& slot : *parameters) {
      if (slot != kNoSlot && !live[slot]) slot = kNoSlot;
    }
  }
}

void place_model_outputs(Schedule& schedule) {
  for (size_t index = 0; index < schedule.outputs.size(); ++index) {
    schedule.slots[schedule.outputs[index]].model_output = static_cast<int32_t>(index);
  }
  for (size_t i = schedule.steps.size(); i-- > 0;) {
    const Step& step = schedule.steps[i];
    if (i < schedule.prologue) {
      for (const SlotId slot : step.outputs) schedule.slots[slot].model_output = -1;
    } else if (is_view_step(step) && schedule.slots[step.inputs[0]].model_output < 0) {
      schedule.slots[step.inputs[0]].model_output = schedule.slots[step.outputs[0]].model_output;
    }
  }
}

}  // namespace rw::runtime
