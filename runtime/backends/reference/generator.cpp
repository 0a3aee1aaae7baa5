// Ops that make up their results: constants, ranges and random numbers.

#include <atomic>
#include <cmath>
#include <cstring>

#include "engine/base/random.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"
#include "runtime/interface/strided.h"

namespace rw::reference {
namespace {

void constant(OpCall& call) {
  const Attributes& attributes = call.attributes();
  const auto give = [&](DType dtype, IntSpan sizes, const void* data) {
    convert(dtype, data, dtype, call.output(0, dtype, sizes), element_count(sizes));
  };
  if (const auto* tensor = attributes.get_if<Tensor>("value")) {
    give(tensor->dtype(), tensor->sizes(), tensor->bytes());
  } else if (const auto* number = attributes.get_if<float>("value_float")) {
    give(DType::F32, {}, number);
  } else if (const auto* numbers = attributes.get_if<Floats>("value_floats")) {
    give(DType::F32, Dims{std::ssize(*numbers)}, numbers->data());
  } else if (const auto* integer = attributes.get_if<int64_t>("value_int")) {
    give(DType::I64, {}, integer);
  } else if (const auto* integers = attributes.get_if<Ints>("value_ints")) {
    give(DType::I64, Dims{std::ssize(*integers)}, integers->data());
  } else {
    fail("only dense numeric constants are supported");
  }
}

void constant_of_shape(OpCall& call) {
  const IntSpan sizes = call.integers(0);
  const auto* value = call.attributes().get_if<Tensor>("value");
  if (value && value->count() != 1) fail("'value' needs one element");
  const DType dtype = value ? value->dtype() : DType::F32;
  const float zero = 0;
  const void* element = value ? static_cast<const void*>(value->bytes()) : &zero;
  fill_elements(element_size(dtype), element, call.output(0, dtype, sizes), element_count(sizes));
}

template <class T>
void range_of(OpCall& call) {
  const T start = call.scalar<T>(0), limit = call.scalar<T>(1), delta = call.scalar<T>(2);
  if (delta == 0) fail("the step is 0");
  const long double steps = std::is_integral_v<T>
                                ? (static_cast<long double>(limit) - start) / delta
                                : static_cast<double>(wrapping_sub(limit, start)) / delta;
  if (!(steps <= kMaxTensorBytes)) fail("the range is too long");
  const int64_t count = steps > 0 ? static_cast<int64_t>(std::ceil(steps)) : 0;
  T* out = call.write<T>(0, call.input(0).dtype, Dims{count});
  for (int64_t i = 0; i < count; ++i) {
    out[i] = wrapping_add(start, wrapping_mul(static_cast<T>(i), delta));
  }
}

void range(OpCall& call) {
  is_float(call.input(0).dtype) ? range_of<double>(call) : range_of<int64_t>(call);
}

void eye_like(OpCall& call) {
  const TensorView& x = call.input(0, 2);
  const int64_t shift = call.int_attribute("k", 0), columns = x.size(-1);
  auto* out = call.write<float>(0, call.dtype_attribute("dtype", x.dtype), x.sizes);
  for (int64_t i = 0; i < x.count(); ++i) out[i] = i % columns - i / columns == shift ? 1 : 0;
}

void one_hot(OpCall& call) {
  const TensorView &indices = call.input(0), &values = call.input(2);
  call.require_sizes(2, Dims{2});
  const auto depth = call.scalar<int64_t>(1);
  const int axis = call.axis_attribute(-1, indices.rank() + 1);
  Dims sizes(indices.sizes.first(axis));
  sizes.push_back(depth);
  sizes.append(indices.sizes.subspan(axis));
  const size_t width = element_size(values.dtype);
  std::byte* out = call.output(0, values.dtype, sizes);
  fill_elements(width, values.data, out, element_count(sizes));
  const Lanes lanes(sizes, axis);
  const auto* hot = call.read<int64_t>(0);
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    if (hot[lane] < -depth || hot[lane] >= depth) continue;
    const int64_t place = lanes.start(lane) + checked_index(hot[lane], depth) * lanes.inner;
    std::memcpy(out + place * width, bytes_of(values) + width, width);
  }
}

/// With a `seed` every call gives the same numbers; without one, every call gives new ones.
Random random_source(const OpCall& call) {
  static std::atomic<uint64_t> unseeded_calls = 0;
  if (!call.attributes().find("seed")) return Random((uint64_t{1} << 32) + unseeded_calls++);
  return Random(std::bit_cast<uint32_t>(call.float_attribute("seed", 0)));
}

/// The `Like` ops take their shape and default type from an input.
std::span<double> random_result(OpCall& call) {
  const bool like = call.has(0);
  const IntSpan sizes = like ? call.input(0).sizes : call.ints_attribute("shape");
  const DType dtype = call.dtype_attribute("dtype", like ? call.input(0).dtype : DType::F32);
  return {call.write<double>(0, dtype, sizes), static_cast<size_t>(element_count(sizes))};
}

void random_uniform(OpCall& call) {
  Random random = random_source(call);
  const double low = call.float_attribute("low", 0), high = call.float_attribute("high", 1);
  for (double& number : random_result(call)) number = low + (high - low) * random.uniform();
}

void random_normal(OpCall& call) {
  Random random = random_source(call);
  const double mean = call.float_attribute("mean", 0), scale = call.float_attribute("scale", 1);
  for (double& number : random_result(call)) number = mean + scale * random.normal();
}

void bernoulli(OpCall& call) {
  Random random = random_source(call);
  const auto* chance = call.read<double>(0);
  for (double& number : random_result(call)) number = random.uniform() < *chance++ ? 1 : 0;
}

/// Each row holds the logarithms of its classes' weights.
void multinomial(OpCall& call) {
  const TensorView& x = call.input(0, 2);
  const int64_t rows = x.sizes[0], classes = x.sizes[1];
  const int64_t samples = checked_extent(call.int_attribute("sample_size", 1), "'sample_size'");
  call.require_sizes(0, Dims{rows, classes});
  if (classes == 0) fail("there is no class to draw");
  Random random = random_source(call);
  const auto* logits = call.read<double>(0);
  auto* out =
      call.write<int64_t>(0, call.dtype_attribute("dtype", DType::I32), Dims{rows, samples});
  auto* running = call.scratch<double>(classes);
  for (int64_t row = 0; row < rows; ++row, logits += classes) {
    const double highest = *std::max_element(logits, logits + classes);
    double total = 0;
    for (int64_t i = 0; i < classes; ++i) running[i] = total += std::exp(logits[i] - highest);
    for (int64_t i = 0; i < samples; ++i) {
      *out++ = std::upper_bound(running, running + classes - 1, random.uniform() * total) - running;
    }
  }
}

void dropout(OpCall& call) {
  const TensorView& x = call.input(0);
  const double ratio = call.scalar_or<int64_t>(2, 0) != 0 ? call.scalar_or(1, 0.5) : 0;
  if (ratio == 0) {
    call.output_view(x.sizes);
    if (call.output_count() > 1) std::memset(call.output(1, DType::Bool, x.sizes), 1, x.count());
    return;
  }
  Random random = random_source(call);
  const auto* in = call.read<double>(0);
  auto* out = call.write<double>(0, x.dtype, x.sizes);
  std::byte* mask = call.output(1, DType::Bool, x.sizes);
  for (int64_t i = 0; i < x.count(); ++i) {
    const bool keeps = random.uniform() >= ratio;
    mask[i] = static_cast<std::byte>(keeps);
    out[i] = keeps ? in[i] / (1 - ratio) : 0;
  }
}

}  // namespace

OpEntries generator_ops() {
  return {
      {"Bernoulli", bernoulli},
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"Dropout", dropout},
      {"EyeLike", eye_like},
      {"Multinomial", multinomial},
      {"OneHot", one_hot},
      {"RandomNormal", random_normal},
      {"RandomNormalLike", random_normal},
      {"RandomUniform", random_uniform},
      {"RandomUniformLike", random_uniform},
      {"Range", range},
  };
}

}  // namespace rw::reference
