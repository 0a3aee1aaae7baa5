// The executor's dealings with registered kernels.

#include <algorithm>

#include "runtime/compile/kernel_choices.h"
#include "runtime/execute/executor.h"

namespace rw::runtime {
namespace {

bool is_given_to_kernel(const Node& node, size_t result) {
  return result == 0 || node.output(result)->is_read();
}

}  // namespace

Executor::Work Executor::run_tuned(const StepSite& site) {
  const Step& step = site.step;
  StepState& state = site.state();
  if (!is_planned(site)) choose_kernel(site, state);
  CacheRoom* cache = carry.prepare(step, state.kernel ? &state.plan : nullptr, false);
  if (!state.kernel) {
    if (step.plain) return run_plain(site);
    run_body(site);
    return {};
  }
  for (size_t place = 0; place < step.outputs.size(); ++place) {
    site.output(place).block = Arena::kNoBlock;
    if (!is_given_to_kernel(*step.node, place) || (cache && place > 0)) continue;
    place_result(site, place, place == 0 ? state.plan.overwritable_inputs : 0);
  }
  KernelCall call = kernel_call(site);
  const Arena::BlockId scratch = arena_.allocate(state.plan.scratch_bytes);
  call.scratch = arena_.data(scratch);
  call.cache = cache;
  state.kernel->kernel->run(call);
  arena_.release(scratch);
  return {state.plan.name ? state.plan.name : state.kernel->name, state.plan.flops};
}

/// So while a cache grows, only the steps that see its length are planned again.
bool Executor::is_planned(const StepSite& site) const {
  const uint64_t planned = site.state().epoch;
  const KernelChoices& choices = *site.step.choices;
  const auto is_older = [&](size_t symbol) { return symbol_epochs_[symbol] <= planned; };
  return planned > 0 && !choices.is_data_dependent() &&
         (planned == epoch_ ||
          (site.state().kernel && std::ranges::all_of(choices.symbols(), is_older)));
}

KernelCall Executor::kernel_call(const StepSite& site) {
  output_views_.clear();
  for (size_t place = 0; place < site.step.outputs.size(); ++place) {
    const bool given = is_given_to_kernel(*site.step.node, place);
    output_views_.push_back(given ? site.output(place).view() : TensorView{});
  }
  return {input_views(site), output_views_, nullptr, &context_.workers};
}

/// False if the inputs are not as inference said, or if the results would be invalid or all empty.
/// The plain kernels then say what is wrong, or do the little that there is to do.
bool Executor::size_results(const StepSite& site) const {
  const Node& node = *site.step.node;
  const auto size_of = [&](Dim dim) {
    if (dim.is_constant()) return dim.value();
    return evaluate_result_dim(
               node, dim, [&](const std::string& name) { return input_symbol(name); },
               [&](size_t place, size_t axis) { return site.input(place)->sizes[axis]; })
        .value_or(-1);
  };
  for (size_t place = 0; place < node.inputs().size(); ++place) {
    const Slot* slot = site.input(place);
    if (!slot) continue;
    const Type& type = node.input(place)->type;
    if (slot->dtype != type.dtype || !std::ranges::equal(*type.shape, slot->sizes, {}, size_of))
      return false;
  }
  bool has_elements = false;
  for (const Value* result : node.outputs()) {
    Slot& slot = site.output(result->index());
    slot.dtype = result->type.dtype;
    slot.sizes.resize(result->type.shape->size());
    std::ranges::transform(*result->type.shape, slot.sizes.begin(), size_of);
    if (std::ranges::any_of(slot.sizes, [](int64_t size) { return size < 0; })) return false;
    has_elements |= is_given_to_kernel(node, result->index()) && element_count(slot.sizes) > 0;
  }
  return has_elements;
}

void Executor::choose_kernel(const StepSite& site, StepState& state) {
  state.kernel = nullptr;
  state.epoch = 0;
  if (size_results(site)) {
    const KernelCall call = kernel_call(site);
    for (size_t rank = 0; (state.kernel = site.step.choices->at(rank)) != nullptr; ++rank) {
      if (state.kernel->is_on_device) continue;
      const std::optional<KernelPlan> plan = state.kernel->kernel->plan(call);
      if (!plan) continue;
      state.plan = *plan;
      break;
    }
  }
  state.epoch = epoch_;
  // A body has its own slots for constants. Anything else may read one that the first choice
  // packed.
  if (!state.kernel && !site.step.plain) return;
  for (size_t place = 0; place < site.step.inputs.size(); ++place) {
    Slot* slot = site.input(place);
    if (!slot || slot->data || (state.kernel && state.kernel->released[place])) continue;
    const Tensor& constant = site.frame.schedule->slots[site.step.inputs[place]].constant;
    slot->data = const_cast<std::byte*>(constant.bytes());
  }
}

void Executor::run_body(const StepSite& site) {
  std::vector<Frame>& children = site.state().children;
  if (children.empty()) children.emplace_back(site.step.choices->body(*site.step.origin));
  Frame& body = children[0];
  auto parameter = body.schedule->inputs.begin();
  for (size_t place = 0; place < site.step.inputs.size(); ++place) {
    if (!site.input(place)) continue;
    if (const SlotId slot = *parameter++; slot != kNoSlot)
      share(*site.input(place), body.slots[slot]);
  }
  run_nested(body, [&](size_t place, const Slot& result) { share(result, site.output(place)); });
}

}  // namespace rw::runtime
