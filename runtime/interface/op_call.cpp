#include "runtime/interface/op_call.h"

#include "engine/base/text.h"
#include "kernels/cpu/thread_pool.h"
#include "runtime/interface/strided.h"

namespace rw {

void OpCall::run(void (*kernel)(OpCall&)) {
  kernel(*this);
  for (const WideResult& result : std::span(wide_results_).first(wide_result_count_)) {
    convert(result.wide, result.source, result.dtype, result.target, result.count);
  }
}

const TensorView& OpCall::input(size_t slot, int min_rank) const {
  if (!has(slot)) fail("input {} is missing", slot);
  if (inputs_[slot].rank() < min_rank) {
    fail("input {} needs a rank of at least {}, found shape {}", slot, min_rank,
         to_string(inputs_[slot].sizes));
  }
  return inputs_[slot];
}

void OpCall::require_sizes(size_t slot, IntSpan sizes) const {
  if (same_sizes(input(slot).sizes, sizes)) return;
  fail("input {} needs shape {}, found {}", slot, to_string(sizes), to_string(input(slot).sizes));
}

void OpCall::require_same_type(size_t slot, size_t other) const {
  if (input(slot).dtype == input(other).dtype) return;
  fail("inputs {} and {} need one type, found {} and {}", slot, other,
       dtype_name(input(slot).dtype), dtype_name(input(other).dtype));
}

void OpCall::require_one_element(size_t slot) const {
  if (input(slot).count() == 1) return;
  fail("input {} needs one element, found shape {}", slot, to_string(input(slot).sizes));
}

IntSpan OpCall::integers(size_t slot) {
  return has(slot) ? IntSpan(read<int64_t>(slot), input(slot).count()) : IntSpan();
}

const void* OpCall::read_as(const TensorView& view, DType wide) {
  if (view.dtype == wide) return view.data;
  std::byte* converted = allocate_scratch(byte_count(wide, view.sizes));
  convert(view.dtype, view.data, wide, converted, view.count());
  return converted;
}

const void* OpCall::expand_as(const TensorView& view, DType wide, IntSpan sizes) {
  const Dims strides = broadcast_strides(view.sizes, sizes);
  const void* source = read_as(view, wide);
  if (view.count() == element_count(sizes)) return source;
  std::byte* expanded = allocate_scratch(byte_count(wide, sizes));
  gather_strided(*this, element_size(wide), sizes, source, strides, expanded);
  return expanded;
}

int64_t OpCall::int_attribute(std::string_view name) const {
  const auto* found = attributes_.get_if<int64_t>(name);
  if (!found) fail("the integer attribute '{}' is missing", name);
  return *found;
}

int64_t OpCall::int_attribute(std::string_view name, int64_t fallback) const {
  return attributes_.get_or(name, fallback);
}

bool OpCall::flag(std::string_view name, bool fallback) const {
  return int_attribute(name, fallback) != 0;
}

float OpCall::float_attribute(std::string_view name, float fallback) const {
  if (const auto* whole = attributes_.get_if<int64_t>(name)) return static_cast<float>(*whole);
  return attributes_.get_or(name, fallback);
}

IntSpan OpCall::ints_attribute(std::string_view name) const {
  const auto* found = attributes_.get_if<Ints>(name);
  return found ? IntSpan(*found) : IntSpan();
}

std::string_view OpCall::choice(std::string_view name,
                                std::initializer_list<std::string_view> choices) const {
  const auto* found = attributes_.get_if<std::string>(name);
  if (!found) return *choices.begin();
  if (std::ranges::find(choices, *found) != choices.end()) return *found;
  fail("'{}' is \"{}\"; expected one of {}", name, printable(*found),
       join(choices, ", ", [](std::string_view choice) { return std::string(choice); }));
}

DType OpCall::dtype_attribute(std::string_view name, DType fallback) const {
  const int64_t number = int_attribute(name, 0);
  if (number == 0 && fallback != DType::Undefined) return fallback;
  if (number <= 0 || number >= kDTypeCount) fail("'{}' names no element type", name);
  return static_cast<DType>(number);
}

int OpCall::axis_attribute(int64_t fallback, size_t rank) const {
  return checked_axis(int_attribute("axis", fallback), rank);
}

std::byte* OpCall::output(size_t index, DType dtype, IntSpan sizes) {
  if (index >= output_count_) return allocate_scratch(byte_count(dtype, sizes));
  return allocate_output(index, dtype, sizes, index == 0 ? overwritable_ : 0);
}

void* OpCall::write_as(size_t index, DType dtype, IntSpan sizes, DType wide) {
  std::byte* target = output(index, dtype, sizes);
  if (dtype == wide) return target;
  std::byte* source = allocate_scratch(byte_count(wide, sizes));
  wide_results_.at(wide_result_count_++) = {wide, dtype, source, target, element_count(sizes)};
  return source;
}

void OpCall::parallel(int64_t count, int64_t cost,
                      absl::FunctionRef<void(int64_t, int64_t)> body) const {
  constexpr int64_t kCostWorthAThread = 32768;
  const int64_t grain = std::max<int64_t>(1, kCostWorthAThread / std::max<int64_t>(cost, 1));
  if (pool_ && count >= 2 * grain) return pool_->run_ranges(count, grain, body);
  if (count > 0) body(0, count);
}

}  // namespace rw
