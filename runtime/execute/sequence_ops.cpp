// The ops on sequences and optionals, for those that were not unrolled before the run.

#include "engine/base/text.h"
#include "runtime/execute/executor.h"
#include "runtime/execute/slot_access.h"
#include "runtime/interface/op_call.h"

namespace rw::runtime {
namespace {

/// One execution of such an op.
class SequenceCall {
 public:
  SequenceCall(Executor& executor, const StepSite& site)
      : executor_(executor), store_(executor.sequences()), site_(site), result_(site.output(0)) {}

  void run() {
    const OpName op = site_.step.node->op;
    if (op == "SequenceInsert") return insert();
    if (op == "SequenceErase") return erase();
    if (op == "SequenceAt") return executor_.share(items()[position(1, count() - 1)], result_);
    if (op == "SequenceLength") return give_scalar(DType::I64, count());
    if (op == "SequenceEmpty" || op == "SequenceConstruct") return construct();
    if (op == "SplitToSequence") return split();
    if (op == "ConcatFromSequence") return concatenate();
    if (op == "OptionalHasElement") return give_scalar(DType::Bool, has_element() ? 1 : 0);
    if (op == "OptionalGetElement" && !has_element()) fail("the optional is empty");
    // Identity, Optional and OptionalGetElement pass on what they are given.
    executor_.share(has_element() ? *site_.input(0) : Slot(), result_);
  }

 private:
  std::span<const Slot> items() const { return store_.items(site_.sequence(0)); }
  int64_t count() const { return std::ssize(items()); }
  int64_t setting(std::string_view name, int64_t fallback) const {
    return site_.step.node->attributes.get_or(name, fallback);
  }
  bool has_element() const {
    const Slot* optional = site_.input(0);
    return optional && (optional->is_tensor() || optional->is_sequence());
  }

  /// Counted from the front. It is at most `last`, which it is where the input is absent.
  size_t position(size_t input, int64_t last) const {
    const int64_t given =
        site_.input(input) ? single_integer(*site_.input(input), "the position") : last;
    if (given < -count() || given > last)
      fail("position {} is out of range in a sequence of {}", given, counted(count(), "item"));
    return given < 0 ? given + count() : given;
  }

  void give_scalar(DType dtype, int64_t number) {
    executor_.allocate(result_, dtype, {});
    convert(DType::I64, &number, dtype, result_.data, 1);
  }

  void construct() {
    store_.start(result_);
    for (size_t place = 0; place < site_.step.inputs.size(); ++place) {
      store_.insert(result_, place, site_.tensor(place));
    }
  }

  void insert() {
    const size_t place = position(2, count());
    executor_.share(site_.sequence(0), result_);
    store_.insert(result_, place, site_.tensor(1));
  }

  void erase() {
    const size_t place = position(1, count() - 1);
    executor_.share(site_.sequence(0), result_);
    store_.erase(result_, place);
  }

  bool cuts_evenly() const { return !site_.input(1) || site_.tensor(1).sizes.empty(); }

  /// Of the parts of an axis of this size.
  Ints part_lengths(int64_t size) const {
    const Slot* given = site_.input(1);
    if (cuts_evenly()) {
      const int64_t step = given ? single_integer(*given, "the length") : 1;
      if (step < 1) fail("the length of a part must be positive, not {}", step);
      Ints lengths(size / step, step);
      if (size % step > 0) lengths.push_back(size % step);
      return lengths;
    }
    Ints lengths(given->view().count());
    convert(given->dtype, given->data, DType::I64, lengths.data(), std::ssize(lengths));
    int64_t left = size;
    for (const int64_t length : lengths) left = length < 0 || length > left ? -1 : left - length;
    if (left != 0 || given->sizes.size() != 1)
      fail("an axis of {} cannot be cut into {}", size,
           to_string(std::span<const int64_t>(lengths)));
    return lengths;
  }

  void split() {
    const Slot& whole = site_.tensor(0);
    const int axis = checked_axis(setting("axis", 0), whole.sizes.size());
    // As in ONNX Runtime, a scalar length does not override `keepdims`.
    const bool drops_axis = cuts_evenly() && setting("keepdims", 1) == 0;
    store_.start(result_);
    int64_t start = 0;
    for (const int64_t length : part_lengths(whole.sizes[axis])) {
      if (drops_axis && length != 1) fail("a part of length {} cannot lose its axis", length);
      Sizes sizes = whole.sizes;
      sizes[axis] = length;
      if (drops_axis) sizes.erase(sizes.begin() + axis);
      Slot part;
      executor_.allocate(part, whole.dtype, sizes);
      copy_slice({whole, axis, start, length}, part.data, false);
      store_.insert(result_, store_.items(result_).size(), part);
      executor_.arena().release(part.block);
      start += length;
    }
  }

  void concatenate() {
    if (count() == 0) fail("an empty sequence cannot be joined");
    const bool stacks = setting("new_axis", 0) != 0;
    const Slot& first = items()[0];
    const int axis = checked_axis(setting("axis", 0), first.sizes.size() + (stacks ? 1 : 0));
    const auto length_of = [&](const Slot& item) { return stacks ? 1 : item.sizes[axis]; };
    Sizes sizes = first.sizes;
    int64_t total = 0;
    for (const Slot& item : items()) {
      if (!stacks && item.sizes.size() == sizes.size()) sizes[axis] = item.sizes[axis];
      if (item.sizes != sizes) {
        fail("items of shapes {} and {} cannot be joined along axis {}",
             to_string(first.view().sizes), to_string(item.view().sizes), axis);
      }
      total += checked_extent(length_of(item), "an item's length");
    }
    if (stacks) sizes.insert(sizes.begin() + axis, 1);
    sizes[axis] = total;
    executor_.allocate(result_, first.dtype, sizes);
    int64_t start = 0;
    for (const Slot& item : items()) {
      copy_slice({result_, axis, start, length_of(item)}, item.data, true);
      start += length_of(item);
    }
  }

  Executor& executor_;
  SequenceStore& store_;
  const StepSite& site_;
  Slot& result_;
};

}  // namespace

void run_sequence_op(Executor& executor, const StepSite& site) {
  SequenceCall(executor, site).run();
}

}  // namespace rw::runtime
