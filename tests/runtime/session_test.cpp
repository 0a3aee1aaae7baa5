#include <thread>

#include "tests/runtime/models.h"

namespace rw {

constexpr Device kPlain = Device::Reference;

TEST_CASE("a wrong input is told what was expected") {
  Draft g;
  g.out(g("Add", {g.in("left", {named("n"), 2}), g.in("right", {named("n"), 1})}));
  Session session = g.session();
  const auto error = [&](const NamedTensors& inputs) {
    return error_of([&] { session.run(inputs); });
  };
  const NamedTensor left{"left", noise({3, 2})}, right{"right", noise({3, 1})};
  CHECK(error({left}) == "missing input 'right': f32[n, 1]");
  CHECK(mentions(error({left, {"rigt", right.tensor}}), "no input 'rigt'; did you mean 'right'?"));
  CHECK(error({left, right, left}) == "input 'left' is given twice");
  CHECK(error({left, {"right", noise({3, 1}, DType::F64)}}) ==
        "input 'right': expected f32[n, 1], found f64[3, 1]");
  CHECK(error({left, {"right", noise({3})}}) == "input 'right': expected f32[n, 1], found f32[3]");
  CHECK(error({left, {"right", noise({3, 2})}}) ==
        "input 'right': expected f32[n, 1], found f32[3, 2]");
  CHECK(mentions(error({left, {"right", noise({4, 1})}}), "found f32[4, 1], but n is 3 in 'left'"));
  CHECK(session.run({right, left})[0].tensor.sizes() == Sizes{3, 2});
}

TEST_CASE("an input with a default is optional, and no constant") {
  Draft g;
  Value *x = g.in("x", {2}), *scale = g.in("scale", {});
  scale->tensor = f32({}, {10});
  g.out(g("Mul", {x, g("Neg", {scale})}));
  Session session = g.session();
  CHECK(session.run({{"x", f32({2}, {1, 2})}})[0].tensor == f32({2}, {-10, -20}));
  CHECK(session.run({{"x", f32({2}, {1, 2})}, {"scale", f32({}, {3})}})[0].tensor ==
        f32({2}, {-3, -6}));
}

TEST_CASE("an empty input runs unless a rewrite assumed otherwise") {
  Draft g;
  Value* x = g.in("x", {named("n"), 2});
  g.out(g("ReduceSum", {g("MatMul", {x, g.weights({2, 3})}), g.list({0})}));
  g.out(g("Min", {g.size(x, 0), g.list({1})}));
  Session session = g.session();
  for (const int64_t n : {2, 0, 3}) {
    const NamedTensors outputs = session.run({{"x", Tensor::zeros(DType::F32, {n, 2})}});
    CHECK(outputs[0].tensor.numbers() == Numbers{0, 0, 0});
    CHECK(outputs[1].tensor.integer(0) == std::min<int64_t>(n, 1));
  }
  g.graph.assumptions.add({{"n"}, {1, 64}});
  CHECK(mentions(error_of([&] {
                   g.session().run({{"x", noise({0, 2})}});
                 }),
                 "n is 0, but the model was rewritten for at least 1"));
  CHECK(mentions(error_of([&] { g.session().run({{"x", noise({65, 2})}}); }), "at most 64"));
}

TEST_CASE("a run quantizes to 4 bits and back") {
  Draft g;
  Value* scale = g.scalar(0.5, DType::F32);
  Value* levels = g("QuantizeLinear", {g.in("x", {3}), scale},
                    {{"output_dtype", static_cast<int64_t>(DType::I4)}});
  g.out(g("DequantizeLinear", {levels, scale}));
  CHECK(g.session().run({{"x", f32({3}, {1.1, -9, 9})}})[0].tensor == f32({3}, {1, -4, 3.5}));
}

TEST_CASE("a failed run names its node and leaves the session usable") {
  Draft g;
  Value* rows =
      g("Gather", {g.graph.add_constant(f32({3}, {5, 6, 7})), g.in("i", {1}, DType::I64)});
  rows->producer()->name = "lookup";
  g.out(g("Neg", {rows}));
  for (const Device device : {Device::Cpu, kPlain}) {
    Session session = g.session({.device = device, .threads = 1});
    CHECK(mentions(error_of([&] {
                     session.run({{"i", Tensor::list({3})}});
                   }),
                   "Gather 'lookup': index 3 is out of range"));
    CHECK(session.run({{"i", Tensor::list({-1})}})[0].tensor == f32({1}, {-7}));
  }
}

TEST_CASE("an op that cannot run is refused by name, unless nothing needs it") {
  Draft g;
  Value* x = g.in("x", {2});
  Value* mystery = g("vendor.Mystery", {x});
  g.out(g("Neg", {x}));
  CHECK(g.session().run({{"x", f32({2}, {1, 2})}})[0].tensor == f32({2}, {-1, -2}));
  g.out(mystery);
  CHECK(mentions(error_of([&] { g.session(); }), "the op 'vendor.Mystery' has no kernel"));
}

TEST_CASE("shapes may depend on the data") {
  Draft g;
  Value* places = g("Cast", {g("NonZero", {g.in("x", {4})})}, {{"to", int64_t{1}}});
  g.out(g("Softmax", {g("Mul", {places, g.scalar(0, DType::F32)})}));
  g.out(g("Shape", {places}));
  Session session = g.session();
  CHECK(session.run({{"x", f32({4}, {0, 1, 0, 1})}})[0].tensor == f32({1, 2}, {0.5, 0.5}));
  CHECK(session.run({{"x", f32({4}, {1, 1, 1, 1})}})[0].tensor ==
        f32({1, 4}, {0.25, 0.25, 0.25, 0.25}));
  CHECK(session.run({{"x", f32({4}, {0, 0, 0, 0})}})[1].tensor == Tensor::list({1, 0}));
}

TEST_CASE("what follows from sizes is computed once for each set of sizes") {
  Draft g;
  Value* x = g.in("x", {named("n")}, DType::I64);
  Value* count = g("Squeeze", {g.size(x, 0)});
  g.out(g("Add", {x, g("Range", {g.scalar(0), count, g.scalar(1)})}));
  Session session = g.session({.device = kPlain});
  CHECK(kernels_used(session, {{"x", Tensor::list({1, 1})}}) == "sizes plain plain");
  CHECK(kernels_used(session, {{"x", Tensor::list({5, 5})}}) == "plain");
  CHECK(session.run({{"x", Tensor::list({7, 7})}})[0].tensor == Tensor::list({7, 8}));
  CHECK(session.run({{"x", Tensor::list({7, 7, 7})}})[0].tensor == Tensor::list({7, 8, 9}));
}

TEST_CASE("random ops give new numbers at each run") {
  Draft g;
  g.out(g("RandomUniform", {}, {{"shape", Ints{4}}}));
  Session session = g.session();
  CHECK(session.run({})[0].tensor.numbers() != session.run({})[0].tensor.numbers());
}

TEST_CASE("a long chain reuses its memory, and reshapes move nothing") {
  Draft g;
  Value* x = g.in("x", {100, 100});
  for (int i = 0; i < 50; ++i)
    x = g("Transpose", {g("Reshape", {g("Neg", {x}), g.list({50, -1})})});
  g.out(x);
  Session session = g.session({.device = kPlain});
  CHECK(mentions(kernels_used(session, {{"x", noise({100, 100})}}), "plain view plain"));
  CHECK(session.arena_bytes() < 2 * 40'000 + 1024);
}

TEST_CASE("a value is not overwritten while a view of it lives") {
  Draft g;
  Value* x = g("Neg", {g.in("x", {2})});
  Value* view = g("Unsqueeze", {x, g.list({0})});
  g.out(g("Add", {g("Abs", {x}), view}));
  for (const Device device : {Device::Cpu, kPlain}) {
    CHECK(g.session({.device = device}).run({{"x", f32({2}, {1, 2})}})[0].tensor ==
          f32({1, 2}, {0, 0}));
  }
}

TEST_CASE("outputs belong to the caller, and may be fed back") {
  Draft g;
  Value* x = g.in("x", {2, 2});
  g.out(g("Transpose", {x}));
  g.out(x);
  g.out(g.floats({4}));
  Session session = g.session();
  NamedTensors outputs = session.run({{"x", f32({2, 2}, {1, 2, 3, 4})}});
  const Tensor first = outputs[0].tensor;
  session.run({{"x", first}}, outputs);
  CHECK(first == f32({2, 2}, {1, 3, 2, 4}));
  CHECK(outputs[0].tensor == f32({2, 2}, {1, 2, 3, 4}));
  CHECK(outputs[1].tensor == first);
  CHECK(outputs[2].tensor == f32({1}, {4}));
}

TEST_CASE("If runs one branch, and Loop carries and stacks values") {
  Draft g;
  Value *x = g.in("x", {2}), *trips = g.in("trips", {}, DType::I64);
  const auto branch = [](OpName op) {
    auto graph = std::make_shared<Graph>();
    Value* captured = graph->add_capture(0);
    graph->add_output(graph->add_node(op, {&captured, 1})->output());
    return graph;
  };
  Value* few = g("Less", {trips, g.scalar(2)});
  Node* choice = g.graph.add_node(
      "If", {&few, 1}, {{"then_branch", branch("Neg")}, {"else_branch", branch("Identity")}});
  g.graph.set_captures(*choice, {&x, 1});

  auto body = std::make_shared<Graph>();
  body->add_input("i", {});
  body->add_output(body->add_input("go", {}));
  Value* terms[] = {body->add_input("sum", {}), body->add_capture(0)};
  body->add_output(body->add_node("Add", terms)->output());
  body->add_output(terms[0]);
  Value* loop_inputs[] = {trips, nullptr, choice->output()};
  Node* loop = g.graph.add_node("Loop", loop_inputs, {{"body", body}}, 2);
  g.graph.set_captures(*loop, {&x, 1});
  g.out(loop->output(0));
  g.out(loop->output(1));

  Session session = g.session();
  const auto run = [&](int count) {
    return session.run({{"x", f32({2}, {1, 2})}, {"trips", Tensor::scalar(DType::I64, count)}});
  };
  CHECK(run(3)[0].tensor == f32({2}, {4, 8}));
  CHECK(run(3)[1].tensor == f32({3, 2}, {1, 2, 2, 4, 3, 6}));
  CHECK(run(0)[0].tensor == f32({2}, {-1, -2}));
  CHECK(run(0)[1].tensor.sizes() == Sizes{0, 2});
  const size_t arena = session.arena_bytes();
  for (int i = 0; i < 20; ++i) run(3);
  CHECK(session.arena_bytes() == arena);
}

TEST_CASE("sessions of one model run in parallel, at changing sizes") {
  Draft g;
  draft_transformer(g);
  const CompiledModel model(g.model.clone(), {.threads = 2});
  Session reference = g.session({.device = kPlain});
  std::vector<NamedTensors> inputs, wanted;
  for (const int64_t past : {0, 1, 5}) {
    inputs.push_back(verify::sample_inputs(
        g.model, {.dims = {{"past", past}, {"seq", 40 - 7 * past}}, .batch = 2}));
    wanted.push_back(reference.run(inputs.back()));
  }
  constexpr size_t kThreads = 4, kRuns = 12;
  std::vector<NamedTensors> found(kThreads * kRuns);
  {
    std::vector<std::jthread> threads;
    threads.reserve(kThreads);
    for (size_t thread = 0; thread < kThreads; ++thread) {
      threads.emplace_back([&, thread] {
        Session session(model);
        for (size_t i = thread; i < found.size(); i += kThreads)
          found[i] = session.run(inputs[i % 3]);
      });
    }
  }
  for (size_t i = 0; i < found.size(); ++i) CHECK(all_close(found[i], wanted[i % 3]));
}

TEST_CASE("the device cuda says what is missing") {
  CHECK(mentions(error_of([] { Draft().session({.device = Device::Cuda}); }), "CUDA plug-in"));
}

}  // namespace rw
