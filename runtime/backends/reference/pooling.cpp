// Pools over sliding windows.

#include <cmath>
#include <cstring>

#include "runtime/backends/reference/op_table.h"
#include "runtime/backends/reference/window.h"

namespace rw::reference {
namespace {

struct Pool {
  explicit Pool(OpCall& call)
      : x(call.input(0, 3)),
        window(Window::sliding(call, x.sizes.subspan(2), call.ints_attribute("kernel_shape"))),
        sizes(Dims(x.sizes.first(2)).append(window.positions)),
        runs(window.runs(call)),
        plane(element_count(window.image)),
        positions(element_count(window.positions)) {}

  /// Each result starts as `start`, and becomes `combine(result, element)` for each element.
  template <class T, class Combine>
  T* fold(OpCall& call, T start, Combine combine) const {
    const T* in = call.read<T>(0);
    T* out = call.write<T>(0, x.dtype, sizes);
    const int64_t step = window.step(), planes = positions > 0 ? sizes[0] * sizes[1] : 0;
    call.parallel(planes, plane, [&](int64_t begin, int64_t end) {
      for (int64_t p = begin; p < end; ++p) {
        std::fill_n(out + p * positions, positions, start);
        for (const Window::Run& run : runs) {
          T* to = out + p * positions + run.position;
          const T* from = in + p * plane + run.element;
          for (int64_t i = 0; i < run.length; ++i) to[i] = combine(to[i], from[i * step]);
        }
      }
    });
    return out;
  }

  const TensorView& x;
  Window window;
  Dims sizes;
  std::span<const Window::Run> runs;
  int64_t plane, positions;
};

int64_t to_column_major(int64_t element, IntSpan image) {
  int64_t turned = 0;
  for (size_t axis = image.size(); axis-- > 0; element /= image[axis]) {
    turned = turned * image[axis] + element % image[axis];
  }
  return turned;
}

template <class T>
void locate_maxima(OpCall& call, const Pool& pool, const T* maxima) {
  const T* in = call.read<T>(0);
  auto* places = call.write<int64_t>(1, DType::I64, pool.sizes);
  const int64_t count = element_count(pool.sizes);
  std::fill_n(places, count, -1);
  const bool column_major = call.flag("storage_order");
  for (int64_t p = 0; p * pool.positions < count; ++p) {
    for (const Window::Run& run : pool.runs) {
      for (int64_t i = 0; i < run.length; ++i) {
        const int64_t to = p * pool.positions + run.position + i;
        const int64_t element = run.element + i * pool.window.step();
        if (places[to] >= 0 || in[p * pool.plane + element] < maxima[to]) continue;
        places[to] =
            p * pool.plane + (column_major ? to_column_major(element, pool.window.image) : element);
      }
    }
  }
}

void max_pool(OpCall& call) {
  const Pool pool(call);
  with_float(is_float(pool.x.dtype) ? pool.x.dtype : DType::F32, [&]<class T>(T) {
    const T* maxima = pool.fold<T>(call, -INFINITY, [](T a, T b) { return larger(a, b); });
    if (call.output_count() > 1) locate_maxima(call, pool, maxima);
  });
}

/// The indices count through the whole result, as MaxPool gives them.
void max_unpool(OpCall& call) {
  const TensorView& x = call.input(0, 3);
  call.require_sizes(1, x.sizes);
  const Window window(call, x.sizes.subspan(2), call.ints_attribute("kernel_shape"));
  Dims sizes(x.sizes.first(2));
  for (size_t axis = 0; axis < window.image.size(); ++axis) {
    sizes.push_back((window.image[axis] - 1) * window.strides[axis] + window.reach(axis) -
                    window.before[axis] - window.after[axis]);
  }
  if (call.has(2)) {
    call.require_sizes(2, Dims{x.rank()});
    sizes = call.integers(2);
  }
  const int64_t count = element_count(sizes);
  const size_t width = element_size(x.dtype);
  std::byte* out = call.output(0, x.dtype, sizes);
  std::memset(out, 0, count * width);
  const std::byte* next = bytes_of(x);
  for (const int64_t index : call.integers(1)) {
    if (index < 0 || index >= count) fail("index {} is out of range for size {}", index, count);
    std::memcpy(out + index * width, next, width);
    next += width;
  }
}

/// For each position, how many taps count towards its average.
const float* averaged_taps(OpCall& call, const Pool& pool) {
  Window counted = pool.window;
  if (call.flag("count_include_pad")) {
    for (size_t axis = 0; axis < counted.image.size(); ++axis) {
      counted.image[axis] += std::exchange(counted.before[axis], 0) + counted.after[axis];
    }
  }
  float* taps = call.scratch_filled(pool.positions, 0.0F);
  for (const Window::Run& run : counted.runs(call)) {
    for (float& count : std::span(taps + run.position, run.length)) ++count;
  }
  return taps;
}

void average_pool(OpCall& call) {
  const Pool pool(call);
  const float* taps = averaged_taps(call, pool);
  with_float(pool.x.dtype, [&]<class T>(T) {
    T* sums = pool.fold<T>(call, 0, [](T a, T b) { return a + b; });
    for (const T* end = sums + element_count(pool.sizes); sums < end; sums += pool.positions) {
      for (int64_t i = 0; i < pool.positions; ++i) sums[i] /= taps[i];
    }
  });
}

void lp_pool(OpCall& call) {
  const Pool pool(call);
  const auto p = static_cast<double>(call.int_attribute("p", 2));
  auto* sums = pool.fold<double>(
      call, 0, [p](double sum, double x) { return sum + std::pow(std::abs(x), p); });
  for (double& sum : std::span(sums, element_count(pool.sizes))) sum = std::pow(sum, 1 / p);
}

void global_lp_pool(OpCall& call) {
  const TensorView& x = call.input(0, 2);
  const Dims sizes = Dims(x.sizes.first(2)).append(Dims::filled(x.rank() - 2, 1));
  const int64_t plane = element_count(x.sizes.subspan(2));
  const auto p = static_cast<double>(call.int_attribute("p", 2));
  const auto* in = call.read<double>(0);
  for (double& norm : std::span(call.write<double>(0, x.dtype, sizes), element_count(sizes))) {
    double sum = 0;
    for (int64_t i = 0; i < plane; ++i) sum += std::pow(std::abs(*in++), p);
    norm = std::pow(sum, 1 / p);
  }
}

}  // namespace

OpEntries pooling_ops() {
  return {{"AveragePool", average_pool},
          {"GlobalLpPool", global_lp_pool},
          {"LpPool", lp_pool},
          {"MaxPool", max_pool},
          {"MaxUnpool", max_unpool}};
}

}  // namespace rw::reference
