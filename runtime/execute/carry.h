#pragma once

// The outputs that a session keeps, as the inputs of its next run.

#include <map>
#include <string>

#include "runtime/execute/frame.h"
#include "runtime/execute/held_value.h"

namespace rw::runtime {

/// Each carried value has two places: a run reads one and writes the other, so a run that fails
/// changes nothing. A cache that only one kernel reads, and that it gives back longer, keeps one
/// place with room to spare, and the kernel appends to that.
class Carry final : private CacheRoom {
 public:
  /// `inputs_by_output` has names. Throws for one that the graph lacks, or for types that differ.
  Carry(const Graph& graph, const std::map<std::string, std::string>& inputs_by_output);

  bool is_empty() const { return links_.empty(); }
  bool has_input(size_t input) const { return link_of_input_[input] >= 0; }
  bool has_output(size_t output) const { return link_of_output_[output] >= 0; }
  /// Of an output that is not carried, among those.
  size_t returned_place(size_t output) const { return returned_places_[output]; }

  /// Forgets the values.
  void reset();

  // One run, in this order.

  /// For an input that the caller has left out. Absent if there is no value for it.
  TensorView supply(size_t input);
  /// The frame's inputs are set. `is_new` says that its schedule is not that of the last run.
  void begin(Frame& frame, bool is_new);
  /// Where a carried input is now.
  Whereabouts whereabouts(size_t input) const;
  bool is_grown_by(const Step& step, size_t input) const {
    return has_input(input) && links_[link_of_input_[input]].grower == &step;
  }
  bool has_cache_on_device(const Step& step) const;
  /// Before a tuned step, with the plan of its kernel or with none. If this gives a room, it has
  /// placed the second and third results. If not, the step's inputs are dense.
  CacheRoom* prepare(const Step& step, const KernelPlan* plan, bool on_device);
  /// Memory into which to compute a carried output.
  std::byte* place(size_t output, const Slot& slot, bool on_device);
  /// Takes that output as the run has left it.
  void take(size_t output, const Slot& slot, const Whereabouts& from);
  void commit();
  /// In place of the rest, after a failure.
  void roll_back();

  DeviceAccess device;

 private:
  struct Link {
    size_t input, output;
    HeldValue now, next;
    bool has_value = false;
    /// The only step that reads the input, if nothing reads the output that it gives.
    const Step* grower = nullptr;
    /// In this run: whether the input is `now`, and the value to which the grower has appended.
    bool is_supplied = false;
    HeldValue* grown = nullptr;
  };
  struct Overwritten {
    void* place;
    size_t bytes;
  };

  void preserve(void* place, size_t bytes) override;
  void find_growers();
  void flatten(Link& link);
  void grow(std::span<Link* const> links, bool on_device);
  Slot& input_slot(const Link& link) const {
    return frame_->slots[frame_->schedule->inputs[link.input]];
  }
  Slot& output_slot(const Link& link) const {
    return frame_->slots[frame_->schedule->outputs[link.output]];
  }

  std::vector<Link> links_;
  /// -1 for none.
  std::vector<int> link_of_input_, link_of_output_;
  std::vector<size_t> returned_places_;
  Frame* frame_ = nullptr;
  /// What this run's kernels have written over, with the earlier bytes one after another.
  std::vector<Overwritten> overwritten_;
  std::vector<std::byte> earlier_bytes_;
};

}  // namespace rw::runtime
