#include "runtime/compile/image_layouts.h"

#include <numeric>

#include "runtime/compile/kernel_choices.h"
#include "runtime/interface/layout_user.h"

namespace rw::runtime {
namespace {

/// Sets of values that must share a layout, and whether each may be channels-last.
class LayoutSets {
 public:
  explicit LayoutSets(size_t count) : parents_(count), pinned_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  void pin(int value) { pinned_[root(value)] = true; }
  bool is_free(int value) { return !pinned_[root(value)]; }
  void join(int a, int b) {
    if (!is_free(a)) pin(b);
    parents_[root(a)] = root(b);
  }

 private:
  int root(int value) {
    while (parents_[value] != value) value = parents_[value] = parents_[parents_[value]];
    return value;
  }

  std::vector<int> parents_;
  std::vector<bool> pinned_;
};

LayoutUser* layout_user(const Step& step) {
  return step.choices ? dynamic_cast<LayoutUser*>(step.choices->at(0)->kernel.get()) : nullptr;
}

bool takes_image(const LayoutUser* user, size_t slot) {
  return user && slot < 32 && (user->image_inputs >> slot & 1);
}

}  // namespace

void choose_layouts(const Schedule& schedule) {
  LayoutSets sets(schedule.slots.size());
  std::vector<bool> made_as_image(schedule.slots.size());
  for (const Step& step : schedule.steps) {
    const auto* user = layout_user(step);
    if (user && user->image_output) made_as_image[step.outputs[0]] = true;
    for (size_t slot = 0; slot < step.inputs.size(); ++slot) {
      const int value = step.inputs[slot];
      if (value == kNoSlot) continue;
      if (!takes_image(user, slot) || !made_as_image[value]) sets.pin(value);
      if (takes_image(user, slot) && user->one_layout) sets.join(value, step.outputs[0]);
    }
  }
  for (const int value : schedule.outputs) sets.pin(value);

  for (const Step& step : schedule.steps) {
    auto* user = layout_user(step);
    if (!user) continue;
    user->channels_last_output = user->image_output && sets.is_free(step.outputs[0]);
    for (size_t slot = 0; slot < step.inputs.size(); ++slot) {
      if (takes_image(user, slot) && sets.is_free(step.inputs[slot])) {
        user->channels_last_inputs |= 1U << slot;
      }
    }
  }
}

}  // namespace rw::runtime
