#include "tests/cuda/device_trial.h"
#include "tests/cuda/emulated/controls.h"
#include "tests/runtime/decoder.h"

namespace rw {

TEST_CASE("a carried cache stays on the device") {
  Decoding decoding(false, on_cuda());
  decoding.start(60);
  decoding.step(1);
  for (const int64_t tokens : {1, 66, 1}) {
    const long before = emulation::controls().uploaded_bytes;
    decoding.step(tokens);
    CHECK(emulation::controls().uploaded_bytes - before == 8 * (2 * tokens + 1));  // the ids alone
    CHECK(
        mentions(error_of([&] { decoding.session.run(decoding.inputs(1, 99)); }), "out of range"));
  }
}

TEST_CASE("a cache whose op runs on the host grows there, between device kernels") {
  Decoding decoding(true, on_cuda());
  for (const int64_t tokens : {3, 1, 1}) decoding.step(tokens);
}

TEST_CASE("other state stays on the device too") {
  Draft g;
  Value* doubled = g("Add", {g.in("x", {2}), g.in("step", {2})});
  doubled->name = "next";
  g.out(doubled);
  g.out(g("Relu", {doubled}));
  Session session(CompiledModel(g.model.clone(), on_cuda()), {{"next", "x"}});
  session.run({{"x", f32({2}, {0, 0})}, {"step", f32({2}, {1, 2})}});
  for (const double count : {2, 3, 4, 5}) {
    const long before = emulation::controls().uploaded_bytes;
    CHECK(session.run({{"step", f32({2}, {1, 2})}})[0].tensor.numbers() ==
          Numbers{count, 2 * count});
    CHECK(emulation::controls().uploaded_bytes - before == 8);
  }
}

}  // namespace rw
