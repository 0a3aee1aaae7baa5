#include <thread>

#include "tests/runtime/models.h"

namespace rw {
namespace {

constexpr const char* kShiftDefinition =
    "op my.Shift(x, by, times = 2) = Add(CumSum(x, 0), Mul(by, times))";

/// Computes my.Shift from its own copy of `by`, for up to `kLongest` elements.
template <int64_t kLongest>
class ShiftKernel final : public Kernel {
 public:
  static inline int bindings = 0;

  static std::unique_ptr<Kernel> bind(NodeInfo& node) {
    if (!node.input(1).is_constant) return nullptr;
    ++bindings;
    auto kernel = std::make_unique<ShiftKernel>();
    kernel->shift_ = *node.constant(1).as<float>() * static_cast<float>(*node.number("times"));
    node.release_constant(1);
    return kernel;
  }
  std::optional<KernelPlan> plan(const KernelCall& call) const override {
    if (call.input(0).count() > kLongest) return std::nullopt;
    return KernelPlan{.scratch_bytes = sizeof(float), .flops = 7};
  }
  void run(const KernelCall& call) const override {
    float& total = *new (call.scratch) float(shift_);
    for (int64_t i = 0; i < call.output().count(); ++i) {
      call.output().as<float>()[i] = total += call.input(0).as<float>()[i];
    }
  }

 private:
  float shift_ = 0;
};

struct ShiftModel : Draft {
  explicit ShiftModel(const Tensor& by) : Draft(kShiftDefinition) {
    out((*this)("my.Shift", {in("x", {named("n")}), graph.add_constant(by)}));
  }
  CompileOptions options() const {
    const uint64_t fingerprint = model.ops.find("my.Shift")->body->fingerprint;
    return {.kernels = {{.op = "my.Shift",
                         .name = "short",
                         .bind = ShiftKernel<2>::bind,
                         .fingerprint = fingerprint},
                        {.op = "my.Shift",
                         .name = "long",
                         .bind = ShiftKernel<3>::bind,
                         .fingerprint = fingerprint}}};
  }
};

NamedTensors ones_of(int64_t count) { return {{"x", f32({count}, Numbers(count, 1))}}; }

}  // namespace

TEST_CASE("sizes that a kernel declines go to the next kernel, and then to the body") {
  const ShiftModel g(f32({}, {5}));
  ShiftKernel<3>::bindings = 0;
  Session session = g.session(g.options());
  CHECK(kernels_used(session, ones_of(2)) == "short");
  CHECK(ShiftKernel<3>::bindings == 0);
  CHECK(kernels_used(session, ones_of(3)) == "long");
  CHECK(kernels_used(session, ones_of(4)).starts_with("plain"));
  CHECK(session.run(ones_of(4))[0].tensor == f32({4}, {11, 12, 13, 14}));
  CHECK(session.run(ones_of(2))[0].tensor == f32({2}, {11, 12}));
}

TEST_CASE("parallel sessions share the fallbacks that they prepare") {
  const ShiftModel g(f32({}, {5}));
  const CompiledModel model(g.model.clone(), g.options());
  std::array<double, 4> last{};
  {
    std::array<std::jthread, 4> threads;
    for (size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::jthread([&, i] {
        Session session(model);
        session.run(ones_of(3));
        session.run(ones_of(0));
        last[i] = session.run(ones_of(4))[0].tensor.number(3);
      });
    }
  }
  CHECK(last == std::array<double, 4>{14, 14, 14, 14});
}

TEST_CASE("a released constant is not kept in memory") {
  const Tensor by = Tensor::deferred(DType::F32, {}, [] { return f32({}, {5}); });
  const ShiftModel g(by);
  CHECK(g.session(g.options()).run(ones_of(1))[0].tensor == f32({1}, {11}));
  CHECK(by.is_deferred());
}

TEST_CASE("a kernel for another body is passed over with a notice") {
  const ShiftModel g(f32({}, {5}));
  CompileOptions options = g.options();
  for (KernelDef& kernel : options.kernels) ++kernel.fingerprint;
  const CompiledModel model(g.model.clone(), options);
  REQUIRE(model.notices().size() == 1);
  CHECK(mentions(model.notices()[0], "my.Shift is defined differently"));
  Session session(model);
  CHECK(kernels_used(session, ones_of(1)).starts_with("plain"));
}

TEST_CASE("a kernel is offered an op's added operand only if it asks for it") {
  Draft g(R"(op my.Shift(x, by?) replaces "0" adding by = Add(CumSum(Add(x, x), 0), by))");
  g.out(g("my.Shift", {g.in("x", {named("n")}), g.graph.add_constant(f32({}, {5}))}));
  CompileOptions options{
      .kernels = {{.op = "my.Shift",
                   .name = "short",
                   .bind = ShiftKernel<2>::bind,
                   .fingerprint = g.model.ops.find("my.Shift")->body->fingerprint}}};
  Session unaware = g.session(options);
  CHECK(kernels_used(unaware, ones_of(2)) != "short");
  options.kernels[0].additions = {"by"};
  Session aware = g.session(options);
  CHECK(kernels_used(aware, ones_of(2)) == "short");
}

TEST_CASE("a saved model's own definition of a shipped op wins over the built-in kernel") {
  Draft g;
  lang::define_ops(g.model.ops, "op rw.Swish(x, alpha = 1.0) = Neg(x)", "old.json");
  g.out(g("rw.Swish", {g.in("x", {1})}));
  const CompiledModel model(g.model.clone());
  CHECK(model.notices().size() == 1);
  CHECK(Session(model).run(ones_of(1))[0].tensor == f32({1}, {-1}));
}

TEST_CASE("the reference device takes no registered kernel") {
  const ShiftModel g(f32({}, {5}));
  CompileOptions options = g.options();
  options.device = Device::Reference;
  Session session = g.session(options);
  CHECK(kernels_used(session, ones_of(2)) == "plain plain");
}

TEST_CASE("a kernel built for another version of the interface is refused") {
  const ShiftModel g(f32({}, {5}));
  CompileOptions options = g.options();
  options.kernels[0].api_version = kKernelApiVersion + 1;
  CHECK(mentions(error_of([&] { g.session(options); }), "of the kernel interface"));
}

TEST_CASE("the profile counts per run, and the trace escapes names") {
  const Profile profile{{{"Add", "Add 'a\"b'", "fast", "[2]", 1, 0.002, 4e6},
                         {"Add", "Add 'c'", "fast", "[2]", 2, 0.002, 4e6}},
                        2};
  CHECK(mentions(profile_table(profile), "Add    fast          1       2.000  100.0%       2.0"));
  CHECK(mentions(chrome_trace(profile), R"("node": "Add 'a\"b'")"));
  CHECK(mentions(chrome_trace(profile), R"("ts": 1000000.000, "dur": 2000.000)"));
}

}  // namespace rw
