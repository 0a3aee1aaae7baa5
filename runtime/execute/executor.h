#pragma once

// Runs a schedule on the host.

#include <map>
#include <span>
#include <vector>

#include "runtime/compile/context.h"
#include "runtime/execute/carry.h"
#include "runtime/execute/frame.h"
#include "runtime/execute/profile.h"
#include "runtime/execute/result_hook.h"
#include "runtime/execute/sequence_store.h"

namespace rw::runtime {

/// One step of one frame.
struct StepSite {
  Frame& frame;
  const Step& step;
  size_t index;

  /// Null if absent.
  Slot* input(size_t place) const {
    return place < step.inputs.size() && step.inputs[place] != kNoSlot
               ? &frame.slots[step.inputs[place]]
               : nullptr;
  }
  /// These two throw unless the input is of that kind.
  const Slot& tensor(size_t place) const;
  const Slot& sequence(size_t place) const;
  Slot& output(size_t place) const { return frame.slots[step.outputs[place]]; }
  StepState& state() const;
};

/// Runs schedules for one session.
class Executor {
 public:
  Executor(CompileContext& context, Carry carried) : carry(std::move(carried)), context_(context) {}

  /// Starts afresh for inputs of new sizes; `symbols` are numbered as in the context.
  void begin_sizes(std::span<const int64_t> symbols);
  /// Runs a model's schedule, whose input slots are set. `outputs` has a place for each output that
  /// is not carried.
  void run_model(Frame& frame, NamedTensors& outputs);

  /// Empty unless the sizes of the model's inputs settle it.
  std::optional<int64_t> evaluate(Dim dim) const;
  Arena& arena() { return arena_; }
  const Arena& arena() const { return arena_; }
  SequenceStore& sequences() { return sequences_; }
  void allocate(Slot& slot, DType dtype, std::span<const int64_t> sizes);
  /// Makes `to` a further holder of what `from` holds.
  void share(const Slot& from, Slot& to);
  /// Runs a subgraph or a body, whose inputs are set, and lets `take` share its outputs.
  void run_nested(Frame& frame, absl::FunctionRef<void(size_t, const Slot&)> take);

  Carry carry;
  Profile* profile = nullptr;
  ResultHook result_hook;
  /// The branches whose assumptions this run's inputs break, and how.
  std::map<const Graph*, std::string> barred_branches;

 private:
  friend class DeviceRunner;
  class PlainCall;
  /// What a step did, for the profile. Steps that only run others have no kernel.
  struct Work {
    const char* kernel = nullptr;
    double flops = 0;
  };

  void run_steps(Frame& frame, size_t begin, size_t end);
  Work run_step(const StepSite& site);
  void record(const StepSite& site, Work work, double start);
  Work run_sizes(const StepSite& site);
  Work run_plain(const StepSite& site);
  Work run_tuned(const StepSite& site);
  bool is_planned(const StepSite& site) const;
  void choose_kernel(const StepSite& site, StepState& state);
  bool size_results(const StepSite& site) const;
  KernelCall kernel_call(const StepSite& site);
  void run_body(const StepSite& site);

  std::span<const TensorView> input_views(const StepSite& site);
  std::optional<int64_t> input_symbol(const std::string& name) const;
  /// Gives a result, whose type and sizes are set, its memory.
  void place_result(const StepSite& site, size_t place, uint32_t overwritable);
  /// The tensor for an output that is not carried, with room for what the slot holds.
  Tensor& output_tensor(size_t index, const Slot& slot);
  void deliver_outputs(const Frame& frame);

  CompileContext& context_;
  Arena arena_;
  SequenceStore sequences_{arena_};
  std::vector<int64_t> symbols_;
  /// It counts the sets of input sizes. Each symbol has the one in which it last changed.
  uint64_t epoch_ = 0;
  std::vector<uint64_t> symbol_epochs_;
  bool prologue_has_run_ = false;
  NamedTensors* outputs_ = nullptr;
  std::vector<TensorView> input_views_, output_views_;
  std::vector<Arena::BlockId> scratch_;
};

/// If, Loop, Scan and SequenceMap.
void run_control_flow(Executor& executor, const StepSite& site);

/// The other ops on sequences and optionals.
void run_sequence_op(Executor& executor, const StepSite& site);

}  // namespace rw::runtime
