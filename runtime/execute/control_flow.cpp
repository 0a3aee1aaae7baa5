// If, Loop, Scan and SequenceMap.

#include <cstring>

#include "runtime/execute/executor.h"
#include "runtime/execute/slot_access.h"
#include "runtime/interface/op_call.h"

namespace rw::runtime {
namespace {

/// The frame of one of the step's subgraphs, with its captures set for one run.
Frame& enter_subgraph(Executor& executor, const StepSite& site, size_t which) {
  std::vector<Frame>& children = site.state().children;
  while (children.size() < site.step.bodies.size())
    children.emplace_back(site.step.bodies[children.size()]);
  Frame& frame = children[which];
  const size_t first = site.step.node->inputs().size();
  for (size_t index = 0; index < frame.schedule->captures.size(); ++index) {
    const SlotId slot = frame.schedule->captures[index];
    if (slot != kNoSlot) executor.share(*site.input(first + index), frame.slots[slot]);
  }
  return frame;
}

/// Null if the subgraph does not read it.
Slot* subgraph_input(Frame& frame, size_t place) {
  const SlotId slot = frame.schedule->inputs[place];
  return slot == kNoSlot ? nullptr : &frame.slots[slot];
}

/// Between iterations the state lies in the node's first results.
class Iterations {
 public:
  /// The state starts at `first_input` of both the node and the body.
  Iterations(Executor& executor, const StepSite& site, size_t first_input, size_t carried)
      : executor_(executor),
        site_(site),
        body_(**site.step.node->attributes.get_if<Subgraph>("body")),
        first_input_(first_input),
        carried_(carried) {
    for (size_t i = 0; i < carried; ++i) {
      if (!site.input(first_input + i)) fail("input {} is missing", first_input + i);
      executor.share(*site.input(first_input + i), site.output(i));
    }
  }

  const Graph& body() const { return body_; }

  /// Hands the state to the body.
  Frame& enter() const {
    Frame& frame = enter_subgraph(executor_, site_, 0);
    for (size_t i = 0; i < carried_; ++i) {
      if (Slot* inside = subgraph_input(frame, first_input_ + i))
        executor_.share(site_.output(i), *inside);
      executor_.arena().release(site_.output(i).block);
    }
    return frame;
  }

  /// Takes what the body gave for the node's result `index`, in the iteration `trip`.
  void take(size_t index, const Slot& part, int64_t trip) const {
    if (index < carried_) return executor_.share(part, site_.output(index));
    if (!part.is_tensor()) fail("result {} is stacked, so its parts must be tensors", index);
    // Parts are stacked along a first axis, in a block that doubles when it is full.
    Slot& stack = site_.output(index);
    const size_t bytes = byte_count(part.dtype, part.sizes);
    if (trip > 0 && !same_sizes(IntSpan(stack.sizes).subspan(1), part.sizes)) {
      fail("result {} changes its shape to {} between iterations", index,
           to_string(part.view().sizes));
    }
    if ((trip & (trip - 1)) == 0) {
      const Arena::BlockId full = stack.block;
      executor_.allocate(stack, part.dtype,
                         Dims{std::max<int64_t>(2 * trip, 1)}.append(part.sizes));
      if (trip > 0) {
        std::memcpy(stack.data, executor_.arena().data(full), trip * bytes);
        executor_.arena().release(full);
      }
    }
    stack.sizes[0] = trip + 1;
    std::memcpy(stack.data + trip * bytes, part.data, bytes);
  }

  /// Gives the stacked results of no iterations, whose parts are the body's last outputs.
  void stack_nothing() const {
    const size_t count = site_.step.outputs.size();
    for (size_t index = carried_; index < count; ++index) {
      const Type part = output_type(body_.outputs()[body_.outputs().size() - count + index]);
      if (part.dtype == DType::Undefined)
        fail("result {} has no element type, as the body never ran and declares none", index);
      Dims sizes{0};
      for (int axis = 0; axis < part.rank(); ++axis) {
        sizes.push_back(executor_.evaluate((*part.shape)[axis]).value_or(0));
      }
      executor_.allocate(site_.output(index), part.dtype, sizes);
    }
  }

 private:
  Executor& executor_;
  const StepSite& site_;
  const Graph& body_;
  size_t first_input_, carried_;
};

void run_if(Executor& executor, const StepSite& site) {
  const bool holds = single_integer(*site.input(0), "the condition") != 0;
  if (!executor.barred_branches.empty()) {
    const auto barred = executor.barred_branches.find(
        site.step.node->attributes.get_if<Subgraph>(holds ? "then_branch" : "else_branch")->get());
    if (barred != executor.barred_branches.end()) fail("{}", barred->second);
  }
  executor.run_nested(
      enter_subgraph(executor, site, holds ? 0 : 1),
      [&](size_t i, const Slot& result) { executor.share(result, site.output(i)); });
}

void run_loop(Executor& executor, const StepSite& site) {
  const size_t given = site.step.node->inputs().size();
  const bool is_counted = given > 0 && site.input(0), is_conditional = given > 1 && site.input(1);
  const int64_t limit = is_counted ? single_integer(*site.input(0), "the trip count") : INT64_MAX;
  int64_t goes_on = is_conditional ? single_integer(*site.input(1), "the condition") : 1;
  const Iterations loop(executor, site, 2, std::max<size_t>(given, 2) - 2);
  int64_t trip = 0;
  for (; trip < limit && goes_on != 0; ++trip) {
    Frame& frame = loop.enter();
    for (const size_t place : {0, 1}) {
      Slot* inside = subgraph_input(frame, place);
      if (!inside) continue;
      const Type& type = loop.body().inputs()[place]->type;
      executor.allocate(*inside, type.dtype, Dims::filled(type.rank(), 1));
      convert(DType::I64, place == 0 ? &trip : &goes_on, type.dtype, inside->data, 1);
    }
    executor.run_nested(frame, [&](size_t i, const Slot& result) {
      if (i > 0) return loop.take(i - 1, result, trip);
      goes_on = single_integer(result, "the body's condition");
    });
  }
  if (trip == 0) loop.stack_nothing();
}

int64_t scan_setting(const Node& node, std::string_view name, size_t index) {
  const Ints* list = node.attributes.get_if<Ints>(name);
  return list && index < list->size() ? (*list)[index] : 0;
}

/// Moves a stacked result's first axis to `given_axis`, and reverses it if asked.
void arrange_scan_result(Executor& executor, Slot& stack, int64_t given_axis, bool reversed) {
  const int axis = checked_axis(given_axis, stack.sizes.size());
  if (axis == 0 && !reversed) return;
  const Arena::BlockId parts = stack.block;
  const int64_t trips = stack.sizes[0];
  Dims sizes(stack.sizes);
  const size_t bytes = byte_count(stack.dtype, IntSpan(sizes).subspan(1));
  std::rotate(sizes.begin(), sizes.begin() + 1, sizes.begin() + axis + 1);
  executor.allocate(stack, stack.dtype, sizes);
  for (int64_t trip = 0; trip < trips; ++trip) {
    copy_slice({stack, axis, reversed ? trips - 1 - trip : trip, 1},
               executor.arena().data(parts) + trip * bytes, true);
  }
  executor.arena().release(parts);
}

void run_scan(Executor& executor, const StepSite& site) {
  const Node& node = *site.step.node;
  const size_t scanned = *node.attributes.get_if<int64_t>("num_scan_inputs");
  const size_t carried = node.inputs().size() - scanned;
  const auto axis_of = [&](size_t i) {
    return checked_axis(scan_setting(node, "scan_input_axes", i),
                        site.tensor(carried + i).sizes.size());
  };
  const int64_t trips = site.input(carried)->sizes[axis_of(0)];
  const Iterations scan(executor, site, 0, carried);
  for (int64_t trip = 0; trip < trips; ++trip) {
    Frame& frame = scan.enter();
    for (size_t i = 0; i < scanned; ++i) {
      const Slot& whole = *site.input(carried + i);
      const int axis = axis_of(i);
      if (whole.sizes[axis] != trips) fail("the scanned inputs differ in length");
      Slot* part = subgraph_input(frame, carried + i);
      if (!part) continue;
      const IntSpan sizes = whole.sizes;
      executor.allocate(*part, whole.dtype,
                        Dims(sizes.first(axis)).append(sizes.subspan(axis + 1)));
      const bool reversed = scan_setting(node, "scan_input_directions", i) != 0;
      copy_slice({whole, axis, reversed ? trips - 1 - trip : trip, 1}, part->data, false);
    }
    executor.run_nested(frame, [&](size_t i, const Slot& result) { scan.take(i, result, trip); });
  }
  if (trips == 0) scan.stack_nothing();
  for (size_t i = 0; carried + i < site.step.outputs.size(); ++i) {
    arrange_scan_result(executor, site.output(carried + i),
                        scan_setting(node, "scan_output_axes", i),
                        scan_setting(node, "scan_output_directions", i) != 0);
  }
}

/// The body gets one item of each sequence at a time, and any other input whole.
void run_sequence_map(Executor& executor, const StepSite& site) {
  SequenceStore& sequences = executor.sequences();
  const size_t inputs = site.step.node->inputs().size();
  const size_t count = sequences.items(site.sequence(0)).size();
  for (size_t place = 1; place < inputs; ++place) {
    const Slot& input = *site.input(place);
    if (input.is_sequence() && sequences.items(input).size() != count)
      fail("sequences of {} and {} items cannot be paired", count, sequences.items(input).size());
  }
  for (size_t place = 0; place < site.step.outputs.size(); ++place) {
    sequences.start(site.output(place));
  }
  for (size_t item = 0; item < count; ++item) {
    Frame& frame = enter_subgraph(executor, site, 0);
    for (size_t place = 0; place < inputs; ++place) {
      const Slot& input = *site.input(place);
      if (Slot* inside = subgraph_input(frame, place))
        executor.share(input.is_sequence() ? sequences.items(input)[item] : input, *inside);
    }
    executor.run_nested(frame, [&](size_t place, const Slot& result) {
      sequences.insert(site.output(place), item, result);
    });
  }
}

}  // namespace

void run_control_flow(Executor& executor, const StepSite& site) {
  switch (site.step.kind) {
    case Step::Kind::If: return run_if(executor, site);
    case Step::Kind::Loop: return run_loop(executor, site);
    case Step::Kind::Scan: return run_scan(executor, site);
    default: return run_sequence_map(executor, site);
  }
}

}  // namespace rw::runtime
