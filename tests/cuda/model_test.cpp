#include "api/jobs/grad_job.h"
#include "engine/io/model_file.h"
#include "tests/cuda/device_trial.h"
#include "tests/models/shipped.h"
#include "verify/compare.h"

namespace rw {
namespace {

using NamedSizes = std::map<std::string, int64_t>;

/// Each set of sizes runs three times, on new values: stepwise, recorded, and replayed.
void check_on_device(const std::string& path, const std::vector<NamedSizes>& sizes,
                     const std::string& host_ops = "") {
  const Model original = load_model(path);
  Session reference(CompiledModel(original.clone(), {.device = Device::Reference, .threads = 1}));
  Session device(CompiledModel(testing::with_shipped_rules(original), on_cuda()));
  NamedTensors inputs;
  for (const NamedSizes& dims : sizes) {
    for (const uint64_t seed : {0, 1, 2}) {
      inputs = verify::sample_inputs(
          original, {.dims = dims,
                     .seed = seed,
                     .padding = seed > 0 ? verify::Padding::Right : verify::Padding::None});
      reverse_threads(seed == 1);
      CHECK(verify::find_difference(reference.run(inputs), device.run(inputs)).value_or("") == "");
    }
  }
  Profile profile;
  device.set_profile(&profile);
  device.run(inputs);
  std::erase_if(profile.events, [](const ProfileEvent& event) {
    return event.kernel.starts_with("cu") || event.kernel.starts_with("nvrtc") ||
           event.kernel == "view" || event.op == "(transfer)";
  });
  CHECK(join(profile.events, " ", [](const ProfileEvent& event) { return event.op; }) == host_ops);
}

}  // namespace

TEST_CASE("BERT stays on the device") {
  check_on_device("examples/bert/model.json",
                  {{{"batch", 2}, {"seq", 7}}, {{"batch", 1}, {"seq", 1}}});
}

TEST_CASE("GPT-2 stays on the device") {
  check_on_device("tests/models/exports/gpt2_dynamo18_sdpa.onnx", {{{"batch", 2}, {"seq", 7}}});
}

TEST_CASE("Llama stays on the device, from an empty cache on") {
  check_on_device("tests/models/exports/llama_past_dynamo18_eager.onnx",
                  {{{"batch", 2}, {"seq", 5}, {"past_seq", 0}, {"total_seq", 5}},
                   {{"batch", 2}, {"seq", 1}, {"past_seq", 5}, {"total_seq", 6}}});
}

TEST_CASE("ResNet leaves the device only to pool") {
  check_on_device("tests/models/exports/resnet_ts17_none.onnx", {{}}, "MaxPool");
}

TEST_CASE("backward passes give on the device what they give on the reference") {
  for (const char* path :
       {"examples/bert/model.json", "tests/models/exports/llama_past_dynamo18_eager.onnx"}) {
    Model model = load_model(path);
    NamedTensors inputs = verify::sample_inputs(model, {.padding = verify::Padding::Right});
    for (const auto& [name, output] : Session(CompiledModel(model.clone(), {})).run(inputs))
      inputs.push_back({name + ".grad", noise(output.sizes())});
    jobs::run_job(jobs::GradJob{.wrt = {"*.weight"}, .weights_as_inputs = true}, {}, model);
    model = testing::with_shipped_rules(model);
    Session reference(CompiledModel(model.clone(), {.device = Device::Reference, .threads = 1}));
    Session device(CompiledModel(std::move(model), on_cuda()));
    CHECK(verify::find_difference(reference.run(inputs), device.run(inputs)).value_or("") == "");
  }
}

TEST_CASE("an op with no device kernel runs on the CPU, between transfers") {
  DeviceTrial t;
  Value* x = t("Relu", {t.given({3, 8})});
  Value* top = t.node("TopK", {t("Reshape", {x, t.list({4, 6})}), t.list({2})}, {}, 2)->output(0);
  t.out(top);
  t.result("Add", {t("Flatten", {top}), t.fixed({2})});
  t.out(x);
  Session device = t.session(on_cuda());
  CHECK(mentions(kernels_used(device, t.inputs),
                 "upload cuda_elementwise view download plain view upload cuda_elementwise"));
  t.check();
}

TEST_CASE("sizes and types that a kernel declines run on the CPU") {
  DeviceTrial t;
  t.result("Neg", {t.given(t.random({3}, DType::F64))});
  t.result("ReduceSum", {t("Relu", {t.given({2, 3, 4})}), t.list({0, 2})});
  t.result("rw.AddRmsNorm", {t.given({1, 20000}), t.given({1, 20000}), t.fixed({20000})});
  t.result("Relu", {t.given({0, 3})});
  t.out(t.graph.inputs()[0]);
  CHECK(mentions(t.check(), "plain"));
}

}  // namespace rw
