#include "tests/cuda/device_trial.h"

#include <set>

namespace rw {

CompileOptions on_cuda() {
  return {.device = Device::Cuda, .threads = 1, .cuda = {.plugin = plugin_under_test()}};
}

std::string computing_kernels(const Profile& profile) {
  std::set<std::string> kernels;
  for (const ProfileEvent& event : profile.events) kernels.insert(event.kernel);
  for (const char* other : {"view", "sizes", "upload", "download"}) kernels.erase(other);
  return join(std::vector(kernels.begin(), kernels.end()), " ");
}

DeviceTrial::DeviceTrial(DType dtype, const std::string& definitions)
    : Draft(definitions),
      tolerance(dtype == DType::F32 ? 2e-5 : 6 * dtype_epsilon(dtype)),
      dtype_(dtype) {}

Tensor DeviceTrial::random(const Sizes& sizes, DType dtype) {
  if (dtype == DType::Undefined) dtype = dtype_;
  Numbers numbers(element_count(sizes));
  for (double& number : numbers) {
    number = std::erf(random_.normal() / std::sqrt(2));
    if (dtype == DType::Bool) number = number > -0.5 ? 1 : 0;
  }
  return make(dtype, sizes, numbers);
}

Value* DeviceTrial::given(const Tensor& tensor) {
  inputs.push_back({"x" + std::to_string(inputs.size()), tensor});
  return graph.add_input(inputs.back().name, type_of(tensor));
}

Value* DeviceTrial::indices(const Sizes& sizes, int64_t size, DType dtype) {
  Numbers numbers = random(sizes, DType::F64).numbers();
  for (double& number : numbers) number = std::floor(number * static_cast<double>(size));
  return given(make(dtype, sizes, numbers));
}

void DeviceTrial::result(OpName op, const std::vector<Value*>& operands,
                         const Attributes& attributes, size_t results) {
  for (Value* value : node(op, operands, attributes, results)->outputs()) out(value);
}

std::string DeviceTrial::check() {
  const NamedTensors wanted = session({.device = Device::Reference, .threads = 1}).run(inputs);
  Session device = session(on_cuda());
  Profile profile;
  for (const bool is_replay : {false, true}) {
    device.set_profile(is_replay ? nullptr : &profile);
    reverse_threads(is_replay);
    const NamedTensors found = device.run(inputs);
    reverse_threads(false);
    for (size_t output = 0; output < wanted.size(); ++output) {
      INFO("output ", output, " in ", dtype_name(dtype_), is_replay ? ", replayed" : "");
      CHECK(is_close(found[output].tensor, wanted[output].tensor, tolerance));
    }
  }
  return computing_kernels(profile);
}

}  // namespace rw
