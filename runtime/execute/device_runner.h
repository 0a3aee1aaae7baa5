#pragma once

// Runs a schedule on a device.

#include "runtime/execute/executor.h"

namespace rw::runtime {

/// Runs a model's schedule on a device, for one session. The executor runs the prologue, and each
/// step that has no device kernel; values cross over when the other side first needs them. A run
/// that needed nothing of the host is recorded at the next one, and then replayed.
class DeviceRunner {
 public:
  DeviceRunner(CompileContext& context, Executor& executor);

  /// Follows the executor's `begin_sizes`.
  void begin_sizes();
  /// As the executor's.
  void run_model(Frame& frame, NamedTensors& outputs);
  size_t arena_bytes() const { return arena_.used_bytes(); }

 private:
  /// Where a slot's value is. It may be on both sides.
  struct Place {
    std::byte* device = nullptr;
    Arena::BlockId block = Arena::kNoBlock;
    bool is_on_host = true;
  };
  enum class Stage : uint8_t { NewSizes, Stepwise, Recordable, Recorded };

  void run_prologue();
  void upload_inputs();
  void locate_carried(size_t input);
  CacheRoom* prepare_carried(const Step& step, const KernelPlan* plan);
  void run_steps();
  void run_step(const StepSite& site);
  bool run_view(const StepSite& site);
  bool run_kernel(const StepSite& site);
  std::optional<KernelPlan> plan_kernel(const StepSite& site, const BoundKernel& bound);
  KernelCall kernel_call(const StepSite& site, const BoundKernel& bound, bool with_data);
  void run_on_host(const StepSite& site);
  void deliver_outputs();

  void allocate(SlotId slot);
  void place_result(SlotId slot);
  void upload(SlotId slot);
  void to_device(SlotId slot);
  void to_host(SlotId slot);
  void release(SlotId slot);
  /// While profiling, waits for the work and adds an event for it.
  void transfer(const char* name, SlotId slot, absl::FunctionRef<void()> work);

  DeviceModel& model_;
  Executor& executor_;
  Arena arena_;
  std::unique_ptr<DeviceQueue> queue_;
  Frame* frame_ = nullptr;
  Stage stage_ = Stage::NewSizes;
  bool needed_host_ = false;
  /// By slot.
  std::vector<Place> places_;
  /// By slot: whether its value follows from constants and sizes.
  std::vector<bool> is_fixed_;
  std::vector<TensorView> inputs_, outputs_;
};

}  // namespace rw::runtime
