#include "kernels/cuda/stream.h"
#include "runtime/backends/cuda/driver.h"
#include "tests/cuda/device_trial.h"
#include "tests/cuda/emulated/controls.h"

namespace rw {
namespace {

std::string refusal_of(const CompileOptions& options) {
  return error_of([&] { Draft().session(options); });
}

class DeviceCopy final : public Kernel {
  std::optional<KernelPlan> plan(const KernelCall&) const override { return KernelPlan{}; }
  void run(const KernelCall& call) const override {
    CHECK(cudaMemcpyAsync(call.output().data, call.input(0).data,
                          call.output().count() * sizeof(float), cudaMemcpyDeviceToDevice,
                          static_cast<cuda::Stream*>(call.stream)->handle) == cudaSuccess);
  }
};

}  // namespace

TEST_CASE("what is missing is named") {
  CHECK(mentions(refusal_of({.device = Device::Cuda, .cuda = {.plugin = "absent.so"}}),
                 "plug-in is missing"));
  CHECK(mentions(refusal_of({.device = Device::Cuda, .cuda = {.plugin = "CMakeLists.txt"}}),
                 "cannot load the CUDA plug-in"));
  const FreshControls controls;
  controls->capability = 75;
  CHECK(mentions(refusal_of(on_cuda()), "compute capability 7.5"));
  controls->device_count = 0;
  CHECK(mentions(refusal_of(on_cuda()), "device is missing"));
  controls->driver_version = 11080;
  CHECK(mentions(refusal_of(on_cuda()), "driver is too old: it has CUDA 11.8"));
  controls->driver_version = 0;
  CHECK(mentions(refusal_of(on_cuda()), "driver is missing"));
}

TEST_CASE("a driver must be as new as the toolkit only where it compiles PTX") {
  constexpr int kCompiled[] = {86, 100, 120};
  for (const int capability : {86, 89, 103, 121})
    CHECK_NOTHROW(cuda::require_code(13000, 13020, kCompiled, capability));
  for (const int capability : {80, 90, 110})
    CHECK_NOTHROW(cuda::require_code(13020, 13020, kCompiled, capability));
  CHECK_THROWS(cuda::require_code(13000, 13020, kCompiled, 80));
  CHECK_THROWS_WITH(cuda::require_code(13000, 13020, kCompiled, 110),
                    "the NVIDIA driver is too old: it has CUDA 13.0, and the plug-in needs 13.2 to "
                    "compile its PTX for this device. Update the driver, or build with "
                    "-DRWENGINE_CUDA_ARCHITECTURES=110");
}

TEST_CASE("weights go up once, and repeated sizes replay a graph") {
  Draft g;
  Value* x = g.in("x", {named("rows"), 16});
  g.out(g("Relu", {g("Reshape", {g("MatMul", {x, g.weights({16, 16})}),
                                 g.concat({g.size(x, 0), g.list({4, 4})})})}));
  const FreshControls controls;
  const CompiledModel model(g.model.clone(), on_cuda());
  Session first(model), second(model), reference = g.session({.device = Device::Reference});
  const auto run = [&](Session& session, int64_t rows, double scale) {
    const NamedTensors inputs{{"x", noise({rows, 16}, DType::F32, scale)}};
    CHECK(all_close(session.run(inputs), reference.run(inputs)));
  };
  run(first, 1, 1);
  run(second, 1, 1);
  CHECK(controls->uploaded_bytes == (16 * 16 + 2 * 16) * sizeof(float));
  CHECK(controls->graph_launches == 0);
  run(first, 1, 2);
  const emulation::Controls recorded = emulation::controls();
  run(first, 1, 3);
  CHECK(controls->graph_launches == 2);
  CHECK(controls->queued_kernels == recorded.queued_kernels);
  run(first, 5, 1);
  CHECK(controls->graph_launches == 2);
  run(first, 5, 2);
  CHECK(controls->graph_launches == 3);
  CHECK(controls->allocations == recorded.allocations);
}

TEST_CASE("a host program that has chosen another device keeps it") {
  const FreshControls controls;
  controls->device_count = 2;
  controls->current_device = 1;
  Draft g;
  g.out(g("Relu", {g("MatMul", {g.in("x", {2, 16}), g.weights({16, 16})})}));
  Session device = g.session(on_cuda()), reference = g.session({.device = Device::Reference});
  const NamedTensors inputs{{"x", noise({2, 16})}};
  for (int run = 0; run < 3; ++run) CHECK(all_close(device.run(inputs), reference.run(inputs)));
  CHECK(controls->graph_launches > 0);
  CHECK(controls->current_device == 1);
}

TEST_CASE("NVRTC rounds a user's product before it is added") {
  const FreshControls controls;
  controls->capability = 990;
  controls->loaded_fma = true;
  Draft g("op my.Line(x, y) = Add(Mul(x, y), x)");
  Value* x = g.in("x", {4});
  g.out(g("my.Line", {x, x}));
  g.session(on_cuda()).run({{"x", noise({4})}});
  CHECK_FALSE(controls->loaded_fma);
}

#ifdef RWENGINE_CUSPARSELT
TEST_CASE("2:4 layers run wherever cuSPARSELt is missing or refuses") {
  for (const int variant : {0, 1, 2}) {
    const FreshControls controls;
    controls->lacks_sparse_library = variant == 0;
    controls->sparse_refuses_device = variant == 1;
    controls->most_sparse_rows = 8;
    DeviceTrial t(DType::F16);
    t.result("rw.SparseLinear", {t.given({24, 32}), t.fixed({16, 16}),
                                 t.fixed(make(DType::U8, {8, 16}, Numbers(128, 4)))});
    t.expect(variant < 2 ? "cublaslt_linear" : "sparse_linear");
    CHECK(CompiledModel(t.model.clone(), on_cuda()).notices().size() == (variant < 2 ? 1 : 0));
  }
}
#endif

TEST_CASE("bounds that are data are read in each run, and never replayed") {
  Draft g;
  g.out(g("Relu", {g("CumSum", {g.in("x", {3, 3}), g.in("axis", {}, DType::I64)})}));
  const FreshControls controls;
  Session device = g.session(on_cuda()), reference = g.session({.device = Device::Reference});
  for (const double axis : {0, 0, 1}) {
    const NamedTensors inputs{{"x", noise({3, 3})}, {"axis", Tensor::scalar(DType::I64, axis)}};
    CHECK(all_close(device.run(inputs), reference.run(inputs)));
  }
  CHECK(controls->graph_launches == 0);
}

TEST_CASE("a user's device kernel comes first, and only on the device") {
  Draft g("op my.Same(x) = Neg(Neg(x))");
  g.out(g("my.Same", {g.in("x", {4})}));
  CompileOptions options = on_cuda();
  options.kernels.push_back(
      {.op = "my.Same",
       .name = "mine",
       .bind = [](NodeInfo&) -> std::unique_ptr<Kernel> { return std::make_unique<DeviceCopy>(); },
       .fingerprint = g.model.ops.find("my.Same")->body->fingerprint,
       .device = "cuda"});
  const NamedTensors inputs{{"x", noise({4})}};
  Session device = g.session(options);
  CHECK(kernels_used(device, inputs) == "upload mine download");
  CHECK(all_close(device.run(inputs), inputs));
  options.device = Device::Cpu;
  Session host = g.session(options);
  CHECK(kernels_used(host, inputs) == "tiles");
}

TEST_CASE("TF32 is a choice") {
  Draft g;
  g.out(g("MatMul", {g.in("x", {1, 1}), g.graph.add_constant(f32({1, 1}, {1}))}));
  CompileOptions options = on_cuda();
  const double fine = 1 + 0x1p-15;
  CHECK(g.session(options).run({{"x", f32({1, 1}, {fine})}})[0].tensor.number(0) == fine);
  options.cuda.tf32 = true;
  CHECK(g.session(options).run({{"x", f32({1, 1}, {fine})}})[0].tensor.number(0) == 1);
}

TEST_CASE("a product does without an epilogue that cuBLASLt lacks") {
  const FreshControls controls;
  controls->lacks_epilogues = true;
  DeviceTrial t;
  t.result("rw.Linear", {t.given({3, 5}), t.fixed({5, 7}), t.fixed({7}), t.given({3, 7})},
           activated("GeluTanh"));
  t.expect("cublaslt_linear");
}

TEST_CASE("NVRTC compiles for sm_90, and to PTX for a device that it does not know") {
  const FreshControls controls;
  for (const int capability : {90, 990}) {
    controls->capability = capability;
    DeviceTrial t;
    t.result("Erf", {t.given(Sizes{5})});
    t.expect("nvrtc_tiles");
  }
}

}  // namespace rw
