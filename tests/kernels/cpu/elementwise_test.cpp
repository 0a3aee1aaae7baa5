#include "kernels/cpu/elementwise.h"

#include <algorithm>

#include "engine/graph/dtype.h"
#include "kernels/cpu/movement.h"
#include "tests/kernels/cpu/support.h"

namespace rw::cpu {

TEST_CASE("activations are accurate everywhere, and keep NaN and infinities") {
  Floats x = {0, 1e-30F, -1e-6F, 87, -87.5F, 89, -104, 1e9F, -1e9F, INFINITY, -INFINITY, NAN};
  for (int i = -1500; i <= 1500; ++i) x.push_back(static_cast<float>(i) / 101);
  for (int kind = 0; kind <= static_cast<int>(Activation::Kind::Mish); ++kind) {
    INFO("kind ", kind);
    const Activation activation{static_cast<Activation::Kind>(kind), 0.25F, 0.75F};
    Doubles want;
    for (const float value : x) want.push_back(slow_activation(activation, value));
    on_each_target([&](ThreadPool& pool) {
      Floats y = poisoned(std::ssize(x));
      activate(activation, x.data(), y.data(), std::ssize(x), pool);
      check_close(y, want, 3e-7);
    });
  }
}

TEST_CASE("arithmetic broadcasts either operand along any axis") {
  const Extents extents{4, {3, 1, 131, 67}};
  const Floats a = random_floats(extents.count());
  Floats b = random_floats(extents.count());
  for (float& value : b) value += 2;
  const Strides layouts[] = {{131 * 67, 0, 67, 1}, {0, 0, 0, 1}, {131, 0, 1, 0}, {}};
  for (int i = 0; i < 16; ++i) {
    Binary binary{static_cast<BinaryOp>((i + i / 4) % 4),
                  extents,
                  {a.data(), layouts[i / 4]},
                  {b.data(), layouts[i % 4]},
                  i % 3 ? kRelu : Activation{}};
    Doubles want;
    for (int64_t j = 0; j < extents.count(); ++j) {
      const double p = a[extents.offset(j, binary.a.strides)];
      const double q = b[extents.offset(j, binary.b.strides)];
      const double results[] = {p + q, p - q, p * q, p / q};
      want.push_back(slow_activation(binary.activation, results[static_cast<int>(binary.op)]));
    }
    on_each_target([&](ThreadPool& pool) {
      Floats y = poisoned(extents.count());
      binary.y = y.data();
      run(binary, pool);
      check_close(y, want, 1e-7);
    });
  }
}

TEST_CASE("16-bit conversions round to nearest even, and keep special values") {
  Floats x = random_floats(1001, 7e4F);
  x.insert(x.end(), {INFINITY, -INFINITY, NAN, -3.4e38F, 3e-8F, 1e-6F, 2049, 2051, 257, 259});
  for (const Element element : {Element::F16, Element::BF16}) {
    Doubles want;
    for (const float value : x) {
      want.push_back(element == Element::F16 ? static_cast<float>(static_cast<Half>(value))
                                             : static_cast<float>(BFloat16(value)));
    }
    on_each_target([&](ThreadPool& pool) {
      std::vector<uint16_t> halves(x.size());
      Floats y = poisoned(std::ssize(x));
      narrow(element, x.data(), halves.data(), std::ssize(x), pool);
      widen(element, halves.data(), y.data(), std::ssize(x), pool);
      check_close(y, want, 0);
    });
  }
}

TEST_CASE("every order of four axes") {
  const int64_t sizes[] = {3, 70, 1, 83};
  const int64_t strides[] = {70 * 83, 83, 83, 1};
  const Floats x = random_floats(3 * 70 * 83);
  int order[] = {0, 1, 2, 3};
  do {
    Extents extents{4};
    Strided<const float> from{x.data()};
    for (int axis = 0; axis < 4; ++axis) {
      extents.sizes[axis] = sizes[order[axis]];
      from.strides[axis] = strides[order[axis]];
    }
    Doubles want;
    for (int64_t i = 0; i < extents.count(); ++i)
      want.push_back(x[extents.offset(i, from.strides)]);
    on_each_target([&](ThreadPool& pool) {
      Floats y = poisoned(extents.count());
      permute(extents, from, y.data(), pool);
      check_close(y, want, 0);
    });
  } while (std::next_permutation(order, order + 4));
}

TEST_CASE("planes of bytes become pixels") {
  for (const int64_t planes : {1, 3, 5}) {
    constexpr int64_t kImages = 2, kPixels = 331;
    std::vector<uint8_t> x(kImages * planes * kPixels), want(x.size());
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t image = i / kPixels / planes, plane = i / kPixels % planes;
      want[(image * kPixels + i % kPixels) * planes + plane] = x[i] = static_cast<uint8_t>(i * 7);
    }
    on_each_target([&](ThreadPool& pool) {
      std::vector<uint8_t> y(x.size());
      transpose_each(x.data(), y.data(), kImages, planes, kPixels, pool);
      CHECK(y == want);
    });
  }
}

}  // namespace rw::cpu
