// The emulation has no clock, but it counts what would take time: accesses, products and waits.

#include "tests/cuda/device_trial.h"
#include "tests/cuda/emulated/controls.h"

namespace rw {
namespace {

/// Of the trial's two runs, which it checks.
emulation::Controls counts_of(DeviceTrial& t) {
  const FreshControls controls;
  t.check();
  return emulation::controls();
}

long narrow_accesses(const emulation::Controls& counts) {
  return counts.accesses[1] + counts.accesses[2] + counts.accesses[4];
}

/// Of 16 queries on four tiles of keys, of which a mask hides those after the first `seen`.
emulation::Controls attention_counts(DType dtype, int64_t seen, double fill, bool is_added) {
  DeviceTrial t(dtype);
  Numbers numbers(256, is_added ? fill : 0);
  std::fill_n(numbers.begin(), seen, is_added ? 0 : 1);
  Value* mask = t.given(make(is_added ? dtype : DType::Bool, {256}, numbers));
  Value* kv = t.given({1, 256, 8});
  t.result(
      "rw.Attention",
      {t.given({1, 16, 8}), kv, kv, nullptr, is_added ? nullptr : mask, is_added ? mask : nullptr},
      {{"fill", static_cast<float>(fill)}, {"replace", 1}});
  return counts_of(t);
}

}  // namespace

TEST_CASE("16-bit norms, rotary and maps move 16 bytes at once") {
  for (const DType dtype : {DType::F16, DType::BF16}) {
    DeviceTrial t(dtype);
    Value *x = t.given({3, 48}), *row = t.fixed({48});
    t.result("rw.AddLayerNorm", {x, x, row, row}, {}, 2);
    t.result("rw.Rotary", {x, row, row});
    t.result("Add", {x, row}, activated("Gelu"));
    t.result("Erf", {x});
    const emulation::Controls counts = counts_of(t);
    CHECK(counts.accesses[16] > 0);
    CHECK(counts.accesses[8] + narrow_accesses(counts) == 0);
  }
}

TEST_CASE("attention reads its masks a pack at a time") {
  for (const bool is_added : {false, true}) {
    const emulation::Controls counts = attention_counts(DType::F16, 256, -1, is_added);
    CHECK(counts.accesses[1] + counts.accesses[2] == 0);
    CHECK(counts.accesses[is_added ? 16 : 8] > 0);
  }
  CHECK(attention_counts(DType::F32, 256, -1, false).accesses[1] == 0);
}

TEST_CASE("attention skips what a mask hides, as far as its fill allows") {
  const auto products = [](int64_t seen, double fill, bool is_added) {
    return attention_counts(DType::F16, seen, fill, is_added).fragment_products;
  };
  const long tile = products(256, -1, true) / 4;
  CHECK(products(64, -INFINITY, true) == tile);
  CHECK(products(65, -INFINITY, true) == 2 * tile);
  CHECK(products(64, -65504, false) == tile);
  // A score might make up for an added fill, so only the product with the values goes.
  CHECK(products(64, -65504, true) == tile + 3 * tile / 2);
  CHECK(products(64, -5, false) == 4 * tile);
  // Where nothing is seen, all keys weigh the same.
  CHECK(products(0, -65504, false) == 4 * tile);

  const auto reads = [](int64_t seen, double fill) {
    return attention_counts(DType::F32, seen, fill, true).accesses[16];
  };
  CHECK(reads(64, -3e38) < reads(64, -1e4));
  CHECK(reads(64, -1e4) < reads(64, -5));
}

TEST_CASE("16-bit products of odd sizes reach cuBLASLt with rows of 16 bytes") {
  DeviceTrial t(DType::F16);
  add_odd_products(t);
  CHECK(counts_of(t).misaligned_products == 0);
  DeviceTrial small(DType::F16);
  small.result("MatMul", {small.given({2, 17}), small.given({17, 19})});
  CHECK(counts_of(small).misaligned_products > 0);
}

TEST_CASE("constant weights are padded once, and only that form goes up") {
  DeviceTrial t(DType::F16);
  t.result("rw.Linear", {t.given({1, 16}), t.fixed({16, 21})});
  const FreshControls controls;
  t.session(on_cuda()).run(t.inputs);
  CHECK(controls->uploaded_bytes == 2 * (16 + 16 * 24));
  CHECK(controls->queued_kernels == 2);  // the product, and the copy that drops three columns
}

TEST_CASE("a run waits once, unless its inputs pass the staging memory") {
  constexpr int64_t kQuarter = 1 << 18;
  for (const auto& [size, waits] : {std::pair{kQuarter, 1}, {2 * kQuarter, 2}, {5 * kQuarter, 4}}) {
    DeviceTrial t;
    for (const double number : {1, 2, 3})
      t.result("Gather", {t.given(f32({size}, Numbers(size, number))), t.list({0, -1})});
    Session device = t.session(on_cuda());
    device.run(t.inputs);
    const FreshControls controls;
    CHECK(device.run(t.inputs)[1].tensor.numbers() == Numbers{2, 2});
    CHECK(controls->waits == waits);
  }
}

}  // namespace rw
