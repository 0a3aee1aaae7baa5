#include "runtime/compile/memory_plan.h"
#include "engine/ops/op_set.h"

#include <algorithm>

namespace rw::runtime {
namespace {

/// By slot: whether it outlives every step. Constants do, and so do results of the prologue that
/// later runs read again.
std::vector<bool> permanent_slots(const Program& program) {
  std::vector<bool> from_prologue(program.slots.size()), permanent(program.slots.size());
  const auto keep = [&](SlotId slot) {
    if (slot != kNoSlot && from_prologue[slot]) permanent[slot] = true;
  };
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    if (i >= program.prologue) std::ranges::for_each(step.inputs, keep);
    for (const SlotId slot : step.outputs) from_prologue[slot] = i < program.prologue;
  }
  std::ranges::for_each(program.outputs, keep);
  for (size_t slot = 0; slot < program.slots.size(); ++slot) {
    if (program.slots[slot].constant) permanent[slot] = true;
  }
  return permanent;
}

}  // namespace

bool is_view_step(const Step& step) {
  return step.kind == Step::Kind::Plain && has_trait(step.node->op, Trait::View);
}

void hoist_prologue(Program& program) {
  std::vector<bool> fixed(program.slots.size());
  const auto is_fixed = [&](SlotId slot) {
    return slot == kNoSlot || fixed[slot] || program.slots[slot].constant;
  };
  for (const Step& step : program.steps) {
    if (!step.is_repeatable || !std::ranges::all_of(step.inputs, is_fixed)) continue;
    for (const SlotId slot : step.outputs) fixed[slot] = true;
    ++program.prologue;
  }
  if (program.prologue == 0) return;
  std::ranges::stable_partition(program.steps,
                                [&](const Step& step) { return fixed[step.outputs[0]]; });
}

void plan_lifetimes(Program& program) {
  std::vector<bool> live = permanent_slots(program);
  // Walking backwards, the first sight of a slot is its last use.
  const auto ends_here = [&](SlotId slot) {
    if (slot == kNoSlot || live[slot]) return false;
    live[slot] = true;
    return true;
  };
  for (const SlotId slot : program.outputs) {
    if (ends_here(slot)) program.final_releases.push_back(slot);
  }
  for (size_t i = program.steps.size(); i-- > 0;) {
    Step& step = program.steps[i];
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
  for (std::vector<SlotId>* parameters : {&program.inputs, &program.captures}) {
    for (SlotId& slot : *parameters) {
      if (slot != kNoSlot && !live[slot]) slot = kNoSlot;
    }
  }
}

void place_model_outputs(Program& program) {
  for (size_t index = 0; index < program.outputs.size(); ++index) {
    program.slots[program.outputs[index]].model_output = static_cast<int32_t>(index);
  }
  for (size_t i = program.steps.size(); i-- > 0;) {
    const Step& step = program.steps[i];
    if (i < program.prologue) {
      for (const SlotId slot : step.outputs) program.slots[slot].model_output = -1;
    } else if (is_view_step(step) && program.slots[step.inputs[0]].model_output < 0) {
      program.slots[step.inputs[0]].model_output = program.slots[step.outputs[0]].model_output;
    }
  }
}

}  // namespace rw::runtime
