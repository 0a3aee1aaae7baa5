// Loads a model, applies the shipped rules and one of its own, and runs its own kernel.

#include <rwengine/rwengine.h>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace {

/// For other element types, the op's body runs.
rwengine::KernelFunction bind_squared_relu(const rwengine::KernelNode& node) {
  if (node.input(0).dtype != rwengine::DType::F32) return nullptr;
  std::cout << "our kernel takes a node\n";
  return [](const rwengine::KernelCall& call) {
    const float* x = call.input(0).as<float>();
    const rwengine::TensorView y = call.output(0);
    std::transform(x, x + y.count(), y.as<float>(),
                   [](float value) { return value < 0 ? 0 : value * value; });
  };
}

bool are_close(const rwengine::Tensor& found, const rwengine::Tensor& expected) {
  return std::ranges::equal(found.values<float>(), expected.values<float>(), [](float a, float b) {
    return std::abs(a - b) <= 1e-4 * (1 + std::abs(b));
  });
}

bool fuse_and_run(const char* rules_path, const char* model_path) {
  const rwengine::Rules rules = rwengine::Rules::shipped() + rwengine::Rules::load(rules_path);
  const rwengine::Model original = rwengine::Model::load(model_path);
  const rwengine::Model fused = rules.apply(original).model;
  std::cout << fused.listing();

  const rwengine::Kernel kernel{
      .op = "my.SquaredRelu", .defined_in = rules, .bind = bind_squared_relu};
  const rwengine::CompiledModel compiled(fused, {.kernels = {kernel}});
  const rwengine::Tensors inputs = original.sample_inputs();
  const rwengine::Tensors outputs = rwengine::Session(compiled).run(inputs);

  const rwengine::CompiledModel reference(original, {.device = rwengine::Device::Reference});
  bool all_agree = true;
  for (const auto& [name, expected] : rwengine::Session(reference).run(inputs)) {
    const bool agrees = are_close(outputs.at(name), expected);
    std::cout << name << (agrees ? " agrees with" : " differs from") << " the original's\n";
    all_agree &= agrees;
  }
  return all_agree;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: consumer RULES MODEL\n";
    return 2;
  }
  try {
    return fuse_and_run(argv[1], argv[2]) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 2;
  }
}
