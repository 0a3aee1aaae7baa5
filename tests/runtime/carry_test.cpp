#include "tests/runtime/decoder.h"

namespace rw {

TEST_CASE("a carried cache gives what one that is handed back gives, as it outgrows its room") {
  for (const bool is_grouped_op : {false, true}) {
    for (const Device device : {Device::Cpu, Device::Reference}) {
      Decoding decoding(is_grouped_op, {.device = device, .threads = 2});
      for (const int64_t tokens : {3, 1, 1, 60, 1, 1, 1, 1, 1, 1}) decoding.step(tokens);
      decoding.start(600);
      for (const int64_t tokens : {1, 1, 2}) decoding.step(tokens);
    }
  }
}

TEST_CASE("a failed run leaves a carried cache as it was") {
  for (const bool is_grouped_op : {false, true}) {
    Decoding decoding(is_grouped_op, {.threads = 2});
    for (const int64_t tokens : {5, 1, 1}) {
      decoding.step(tokens);
      // The first writes inside the cache, and the second would move it.
      CHECK(mentions(error_of([&] { decoding.session.run(decoding.inputs(1, 99, 3)); }),
                     "out of range"));
      CHECK(mentions(error_of([&] { decoding.session.run(decoding.inputs(200, 99)); }),
                     "out of range"));
    }
    decoding.step(1);
  }
}

TEST_CASE("a session that was reset needs its state again") {
  Decoding decoding(false, {.threads = 1});
  decoding.step(2);
  decoding.session.reset();
  CHECK(mentions(error_of([&] { decoding.session.run(decoding.inputs(1)); }),
                 "missing input 'past_k'"));
  decoding.start(4);
  decoding.step(1);
  decoding.step(1);
}

TEST_CASE("any state can be carried: swapped, passed through, reshaped and growing") {
  Draft g;
  Value *a = g.in("a", {2}), *b = g.in("b", {2}), *log = g.in("log", {named("n")});
  const auto out = [&](const char* name, Value* value) {
    value->name = name;
    g.out(value);
  };
  out("sum", g("Reshape", {g("Add", {a, b}), g.list({2})}));
  out("longer", g("Concat", {log, b}, {{"axis", int64_t{0}}}));
  out("seen", g("ReduceSum", {log}));
  g.out(b);
  const CompiledModel compiled(g.model.clone());
  Session session(compiled, {{"b", "a"}, {"sum", "b"}, {"longer", "log"}});
  NamedTensors inputs{{"a", f32({2}, {0, 0})}, {"b", f32({2}, {1, 10})}, {"log", f32({0}, {})}},
      outputs;
  for (const double fibonacci_sum : {0, 1, 2, 4, 7, 12}) {
    session.run(std::exchange(inputs, {}), outputs);
    REQUIRE(outputs.size() == 1);
    CHECK(outputs[0].tensor.number(0) == 11 * fibonacci_sum);
  }

  const auto fault_of = [&](const std::map<std::string, std::string>& carry) {
    return error_of([&] { const Session refused(compiled, carry); });
  };
  CHECK(mentions(fault_of({{"summ", "a"}}), "did you mean 'sum'"));
  CHECK(mentions(fault_of({{"sum", "seen"}}), "no input 'seen'"));
  CHECK(mentions(fault_of({{"sum", "a"}, {"b", "a"}}), "two outputs"));
}

}  // namespace rw
