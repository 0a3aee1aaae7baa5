// Times each fused kernel beside its op's body, and prints a table for compare.py.
// Usage: cuda_benchmark [--tiny PLUGIN] [MODEL INPUTS OUTPUTS]
// With a model, it prints the seconds of that model's runs instead, for gpu.py.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>

#include "engine/base/random.h"
#include "engine/base/text.h"
#include "engine/io/model_file.h"
#include "engine/io/tensor_file.h"
#include "engine/lang/load/definitions.h"
#include "engine/lang/load/program.h"
#include "engine/ops/builder.h"
#include "engine/ops/expand.h"
#include "runtime/session.h"

namespace rw {
namespace {

constexpr DType kTimedType = DType::F16;

struct TimedCase {
  const char* name;
  const char* op;
  /// The inputs, of which the `constants` have a bit each. No sizes is an absent one.
  std::vector<Sizes> inputs;
  unsigned constants = 0;
  Attributes attributes;
  size_t results = 1;
};

std::vector<TimedCase> timed_cases(int64_t length, int64_t width) {
  const int64_t heads = width / 128, rows = 4 * length;
  const Sizes wide{2, heads, length, 128}, narrow{2, heads, length, 64}, x{rows, width};
  const Attributes plain{{"heads", heads}, {"kv_heads", heads}, {"scale", 0.1F}};
  Attributes causal = plain;
  causal.set("causal", int64_t{1});
  const Sizes token{2, heads, 1, 128}, cache{2, heads, 4 * length, 128};
  const Attributes relu{{"rw.activation", std::string("Relu")}};
  const Attributes gelu{{"rw.activation", std::string("GeluTanh")}};
  return {{"copy", "Concat", {x}, 0, {{"axis", int64_t{0}}}},
          {"attention", "rw.Attention", {narrow, narrow, narrow}, 0, plain},
          {"causal_attention", "rw.Attention", {wide, wide, wide}, 0, causal},
          {"masked_attention",
           "rw.Attention",
           {narrow, narrow, narrow, {2, 1, length, length}},
           0,
           plain},
          {"padded_attention",
           "rw.Attention",
           {narrow, narrow, narrow, {}, {2, 1, 1, length}},
           0,
           plain},
          {"decoding", "rw.Attention", {token, cache, cache}, 0, causal},
          {"cached_decoding",
           "rw.Attention",
           {token, token, token, {}, {}, {}, {}, {}, cache, cache},
           0,
           causal,
           3},
          {"add_layer_norm", "rw.AddLayerNorm", {x, x, {width}, {width}}, 0b1100},
          {"add_rms_norm", "rw.AddRmsNorm", {x, x, {width}}, 0b100, {}, 2},
          {"rotary", "rw.Rotary", {{4, heads, length, 128}, {length, 128}, {length, 128}}},
          {"add_relu", "Add", {x, x}, 0, relu},
          {"user_op", "my.Blend", {x, x}},
          {"linear", "rw.Linear", {x, {width, width}}, 0b10},
          {"odd_linear", "rw.Linear", {x, {width, width + 1}}, 0b10},
          {"linear_gelu", "rw.Linear", {x, {width, width}, {width}}, 0b110, gelu},
          {"gated_linear", "rw.GatedLinear", {x, {width, 2 * width}}, 0b10, {{"alpha", 1.0F}}},
          {"sparse_linear", "rw.SparseLinear", {x, {width / 2, width}, {width / 4, width}}, 0b110}};
}

/// The second of two sequences is half as long as the first.
Tensor padding_mask(const Sizes& sizes) {
  Tensor keep = Tensor::allocate(DType::Bool, sizes);
  for (int64_t i = 0; i < keep.count(); ++i) keep.set_number(i, 4 * i < 3 * keep.count() ? 1 : 0);
  return keep;
}

Tensor timed_tensor(const TimedCase& timed, size_t slot) {
  if (std::string_view(timed.op) == "rw.Attention" && slot == 4)
    return padding_mask(timed.inputs[slot]);
  const bool is_positions = std::string_view(timed.op) == "rw.SparseLinear" && slot == 2;
  Tensor tensor = Tensor::allocate(is_positions ? DType::U8 : kTimedType, timed.inputs[slot]);
  Random random(slot);
  for (int64_t i = 0; i < tensor.count(); ++i)
    tensor.set_number(i, is_positions ? 0b1000 : 0.1 * random.normal());
  return tensor;
}

/// The body of the model's one node, with the same inputs and outputs.
Model unfused(const Model& fused) {
  const Node& node = *fused.graph.sorted_nodes().at(0);
  if (!fused.ops.has_own_body(node)) return fused.clone();
  const Graph body = expand_node(fused.ops, node);
  Model model{.ops = fused.ops};
  std::map<const Value*, Value*> copies;
  const auto copy_of = [&](const Value* value) -> Value* {
    if (!value || copies[value]) return copies[value];
    return copies[value] = value->is_constant ? model.graph.add_constant(value->tensor)
                                              : model.graph.add_input("", value->type);
  };
  for (const Value* input : body.inputs()) copy_of(input);
  for (const Node* step : body.sorted_nodes()) {
    std::vector<Value*> operands;
    for (const Value* input : step->inputs()) operands.push_back(copy_of(input));
    const Node* added =
        model.graph.add_node(step->op, operands, step->attributes, step->outputs().size());
    for (const Value* result : step->outputs()) copies[result] = added->output(result->index());
  }
  for (const Value* result : node.outputs())
    model.graph.add_output(copy_of(body.outputs()[result->index()].value));
  return model;
}

double median_of(int runs, absl::FunctionRef<double()> measure) {
  std::vector<double> seconds(runs);
  std::ranges::generate(seconds, measure);
  std::ranges::sort(seconds);
  return seconds[runs / 2];
}

double seconds_to_run(Session& session, const NamedTensors& inputs, NamedTensors& outputs) {
  const auto start = std::chrono::steady_clock::now();
  session.run(inputs, outputs);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

struct Timing {
  /// The sum over kernels, each of which is waited for.
  double seconds = 0;
  /// A whole run, from host memory to host memory.
  double with_transfers = 0;
  size_t bytes = 0;
  std::string kernel;
};

Timing time_model(Model model, const std::vector<Tensor>& tensors, const CompileOptions& options,
                  int runs) {
  Timing timing;
  NamedTensors inputs, outputs;
  for (Value* input : model.graph.inputs()) {
    input->name = "x" + std::to_string(inputs.size());
    inputs.push_back({input->name, tensors.at(inputs.size())});
  }
  for (const GraphOutput& output : model.graph.outputs())
    output.value->name = "y" + std::to_string(output.value->id());
  Session session{CompiledModel(std::move(model), options)};
  session.run(inputs, outputs);
  for (const NamedTensors* side : {&inputs, &outputs}) {
    for (const NamedTensor& named : *side) timing.bytes += named.tensor.byte_size();
  }
  timing.with_transfers = median_of(runs, [&] { return seconds_to_run(session, inputs, outputs); });
  timing.seconds = median_of(runs, [&] {
    Profile profile;
    session.set_profile(&profile);
    session.run(inputs, outputs);
    double total = 0;
    for (const ProfileEvent& event : profile.events) {
      if (event.op == "(transfer)") continue;
      total += event.duration;
      timing.kernel = event.kernel;
    }
    return total;
  });
  return timing;
}

void print_timings(const TimedCase& timed, const OpSet& ops, const CompileOptions& options,
                   int runs) {
  Model fused{.ops = ops};
  std::vector<Tensor> given;
  std::vector<Value*> operands;
  for (size_t slot = 0; slot < timed.inputs.size(); ++slot) {
    if (timed.inputs[slot].empty()) {
      operands.push_back(nullptr);
      continue;
    }
    const Tensor tensor = timed_tensor(timed, slot);
    const bool is_constant = (timed.constants >> slot & 1) != 0;
    operands.push_back(is_constant ? fused.graph.add_constant(tensor)
                                   : fused.graph.add_input("", type_of(tensor)));
    if (!is_constant) given.push_back(tensor);
  }
  for (Value* result :
       Builder(fused.graph, fused.ops).call(timed.op, operands, timed.attributes, timed.results)) {
    fused.graph.add_output(result);
  }
  const Timing whole = time_model(fused.clone(), given, options, runs);
  const Timing parts = time_model(unfused(fused), given, options, runs);
  const auto shape = [](const Sizes& sizes) { return to_string(std::span<const int64_t>(sizes)); };
  fmt::print("{}\t{}\t{}\t{:.6g}\t{:.6g}\t{:.6g}\t[{}]\n", timed.name, whole.kernel, whole.bytes,
             whole.seconds, parts.seconds, whole.with_transfers, join(timed.inputs, ", ", shape));
}

/// Saves the first run's outputs, and prints the median seconds of the later runs. Each input
/// `past.N` is carried from the output `present.N`, and the mask grows with that cache.
void print_model_timing(std::span<char*> paths, const CompileOptions& options, int runs) {
  NamedTensors inputs = load_tensors(paths[1]), outputs;
  const auto is_past = [](const NamedTensor& input) { return input.name.starts_with("past."); };
  std::map<std::string, std::string> carry;
  for (const NamedTensor& input : inputs) {
    if (is_past(input)) carry["present" + input.name.substr(4)] = input.name;
  }
  Session session(CompiledModel(load_model(paths[0]), options), carry);
  session.run(inputs, outputs);
  save_tensors(outputs, paths[2]);
  std::erase_if(inputs, is_past);
  const auto run = [&] {
    for (auto& [name, tensor] : inputs) {
      if (carry.empty() || name != "attention_mask") continue;
      tensor = Tensor::allocate(tensor.dtype(), {tensor.sizes()[0], tensor.sizes()[1] + 1});
      for (int64_t i = 0; i < tensor.count(); ++i) tensor.set_number(i, 1);
    }
    return seconds_to_run(session, inputs, outputs);
  };
  fmt::print("{:.6g}\n", median_of(runs, run));
}

}  // namespace
}  // namespace rw

int main(int count, char** arguments) try {
  using namespace rw;
  const bool is_tiny = count >= 3 && std::string_view(arguments[1]) == "--tiny";
  const CompileOptions options{.device = Device::Cuda,
                               .cuda = {.plugin = is_tiny ? arguments[2] : ""}};
  const int runs = is_tiny ? 1 : 21;
  const std::span<char*> paths = std::span(arguments, count).subspan(is_tiny ? 3 : 1);
  if (paths.size() == 3) {
    print_model_timing(paths, options, runs);
    return 0;
  }
  if (!paths.empty())
    throw std::runtime_error("usage: cuda_benchmark [--tiny PLUGIN] [MODEL INPUTS OUTPUTS]");
  OpSet ops = lang::shipped_ops();
  ops.merge(lang::load_program_text(
                {"blend.rw", "op my.Blend(x, y) = Mul(Tanh(Add(Mul(x, y), x)), Sigmoid(y))"})
                .ops);
  fmt::print("case\tkernel\tbytes\tfused\tunfused\twith_transfers\tshapes\n");
  for (const TimedCase& timed : is_tiny ? timed_cases(2, 128) : timed_cases(2048, 4096))
    print_timings(timed, ops, options, runs);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 2;
}
