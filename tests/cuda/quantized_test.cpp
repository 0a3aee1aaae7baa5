#include "tests/cuda/device_trial.h"
#include "tests/runtime/levels.h"

namespace rw {

TEST_CASE("4-bit and 8-bit weights are unpacked on the device") {
  for (const DType dtype : kDeviceFloats) {
    for (const int64_t rows : {1, 3, 6}) {
      DeviceTrial t(dtype);
      const auto levels = [&](const Sizes& sizes, DType type = DType::U8) {
        return t.fixed(random_levels(type, sizes));
      };
      const auto scales = [&](const Sizes& sizes, double size) {
        return t.fixed(noise(sizes, dtype, size));
      };
      Value *x = t.given({1, rows, 300}), *w = levels({6, 10, 16}), *bias = t.fixed({6});
      const Attributes blocks{{"block_size", int64_t{32}}};
      Attributes gate = blocks, rounding = blocks;
      gate.set("gated", int64_t{1});
      gate.set("activation", std::string("Gelu"));
      rounding.set("accuracy_level", int64_t{4});
      t.result("rw.WeightOnlyLinear",
               {x, w, scales({6, 10}, 0.01), nullptr, bias, t.given({1, rows, 6})}, blocks);
      t.result("rw.WeightOnlyLinear", {x, w, scales({6, 10}, 0.005), levels({6, 5}), bias}, gate);
      t.result("rw.WeightOnlyLinear", {x, w, scales({6, 10}, 0.01), scales({6, 10}, 3)}, rounding);
      t.result("rw.WeightOnlyLinear",
               {t.given({rows, 13}), levels({13, 5}, DType::I8), scales({5}, 0.002),
                levels({5}, DType::I8)},
               {{"activation", std::string("Relu")}});
      t.result("rw.WeightOnlyLinear",
               {t.given({rows, 19}), levels({19, 17}, DType::I8), scales({17}, 0.002)});
      t.expect("cuda_weight_only_linear");
    }
  }
}

TEST_CASE("an integer layer between device kernels runs on the CPU") {
  DeviceTrial t;
  const Node* rows = t.node("DynamicQuantizeLinear", {t("Relu", {t.given({3, 20})})}, {}, 3);
  t.result("Tanh",
           {t("rw.QuantizedLinear", {rows->output(0), t.fixed(random_levels(DType::I8, {20, 5})),
                                     t.fixed(f32({}, {0.01})), nullptr, nullptr, nullptr,
                                     rows->output(1), rows->output(2)})});
  t.expect("cuda_elementwise int8_linear quantize");
}

}  // namespace rw
