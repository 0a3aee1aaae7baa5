#pragma once

#include <doctest/doctest.h>

#include <cmath>
#include <string>
#include <vector>

#include "engine/base/random.h"
#include "engine/lang/load/definitions.h"
#include "engine/lang/load/program.h"
#include "runtime/session.h"
#include "tests/engine/ops/sketch.h"
#include "verify/model/sample_inputs.h"

namespace rw {

using Numbers = std::vector<double>;

inline Tensor make(DType dtype, Sizes sizes, const Numbers& numbers) {
  return Tensor::from_numbers(dtype, std::move(sizes), numbers);
}
inline Tensor f32(Sizes sizes, const Numbers& numbers) {
  return make(DType::F32, std::move(sizes), numbers);
}

inline Tensor noise(Sizes sizes, DType dtype = DType::F32, double scale = 1) {
  Random random(element_count(sizes));
  Numbers numbers(element_count(sizes));
  for (double& number : numbers) number = scale * random.normal();
  return make(dtype, std::move(sizes), numbers);
}

/// A model under construction, with the shipped ops and those that `definitions` adds.
struct Draft : Sketch {
  explicit Draft(const std::string& definitions = "") {
    model.ops = lang::shipped_ops();
    if (!definitions.empty())
      model.ops.merge(lang::load_program_text({"test.rw", definitions}).ops);
  }

  Value* in(const std::string& name, Shape shape, DType dtype = DType::F32) {
    return graph.add_input(name, {dtype, std::move(shape)});
  }
  Value* weights(Sizes sizes) {
    return graph.add_constant(noise(std::move(sizes), DType::F32, 0.2));
  }
  void out(Value* value) {
    if (value->name.empty()) value->name = "y" + std::to_string(graph.outputs().size());
    graph.add_output(value);
  }
  Session session(const CompileOptions& options = {.threads = 2}) const {
    return Session(CompiledModel(model.clone(), options));
  }
};

inline std::string error_of(absl::FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline bool mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return true;
  MESSAGE("found: " << text);
  return false;
}

/// The kernel of each step of one run.
inline std::string kernels_used(Session& session, const NamedTensors& inputs) {
  Profile profile;
  session.set_profile(&profile);
  session.run(inputs);
  session.set_profile(nullptr);
  return join(profile.events, " ", [](const ProfileEvent& event) { return event.kernel; });
}

inline bool is_close(const Tensor& found, const Tensor& wanted, double tolerance = 2e-5) {
  if (found.dtype() != wanted.dtype() || found.sizes() != wanted.sizes()) return false;
  for (int64_t i = 0; i < wanted.count(); ++i) {
    const double a = found.number(i), b = wanted.number(i);
    const bool same = std::isfinite(b) ? std::abs(a - b) <= tolerance * (1 + std::abs(b))
                                       : a == b || (std::isnan(a) && std::isnan(b));
    if (same) continue;
    MESSAGE("element " << i << " is " << a << ", not " << b);
    return false;
  }
  return true;
}

inline bool all_close(const NamedTensors& found, const NamedTensors& wanted,
                      double tolerance = 2e-5) {
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (!is_close(found.at(i).tensor, wanted[i].tensor, tolerance)) return false;
  }
  return true;
}

/// One decoder layer with a cache, half in fused ops and half as an exporter writes it.
inline void draft_transformer(Draft& g) {
  const Dim batch = named("batch"), seq = named("seq"), past = named("past");
  Value* ids = g.in("ids", {batch, seq}, DType::I64);
  Value* mask = g.in("attention_mask", {batch, named("total")}, DType::I64);
  Value *past_k = g.in("past_k", {batch, 2, past, 8}),
        *past_v = g.in("past_v", {batch, 2, past, 8});
  Value* x = g("rw.EmbedLayerNorm", {g.weights({16}), nullptr, nullptr, g.weights({50, 16}), ids});
  Value* keep = g("Cast", {g("Unsqueeze", {mask, g.list({1, 2})})}, {{"to", int64_t{9}}});
  Value* qkv = g("rw.Linear", {x, g.weights({16, 48}), g.weights({48})});
  const Node* attention =
      g.node("rw.Attention",
             {qkv, nullptr, nullptr, nullptr, keep, nullptr, nullptr, nullptr, past_k, past_v},
             {{"heads", int64_t{2}}, {"kv_heads", int64_t{2}}, {"causal", int64_t{1}}}, 3);
  Value* shape = g.concat({g.size(x, 0), g.size(x, 1), g.list({16})});
  Value* joined =
      g("Reshape", {g("Transpose", {attention->output(0)}, {{"perm", Ints{0, 2, 1, 3}}}), shape});
  Value* normed = g("rw.AddLayerNorm", {joined, x, g.weights({16})});
  Value* gate = g("Erf", {g("MatMul", {normed, g.weights({16, 16})})});
  g.out(g("Softmax", {g("Mul", {gate, g("CumSum", {normed, g.scalar(1)})})}));
  g.out(attention->output(1));
}

inline void draft_cnn(Draft& g) {
  Value* image = g.in("image", {named("batch"), 3, 12, 12});
  const Attributes same{{"pads", Ints{1, 1, 1, 1}}};
  Value* x = g("Relu", {g("Conv", {image, g.weights({8, 3, 3, 3}), g.weights({8})}, same)});
  x = g("Add", {x, g("Conv", {x, g.weights({8, 8, 3, 3})}, same)});
  x = g("GlobalAveragePool", {g("MaxPool", {x}, {{"kernel_shape", Ints{2, 2}}})});
  g.out(g("Gemm", {g("Flatten", {x}), g.weights({5, 8})}, {{"transB", int64_t{1}}}));
}

}  // namespace rw
