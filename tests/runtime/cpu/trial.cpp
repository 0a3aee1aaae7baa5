#include "tests/runtime/cpu/trial.h"

#include <cmath>

#include "engine/base/text.h"
#include "engine/lang/load/definitions.h"

namespace rw {

Trial::Trial(DType dtype)
    : tolerance(dtype == DType::F32 ? 2e-5 : 8 * dtype_epsilon(dtype)),
      dtype_(dtype),
      model_{.ops = lang::shipped_ops()},
      builder_(model_.graph, model_.ops) {}

Tensor Trial::random(DType dtype, const Sizes& sizes) {
  std::vector<double> numbers(element_count(sizes));
  for (double& number : numbers) {
    seed_ = seed_ * 6364136223846793005U + 1442695040888963407U;
    number = static_cast<double>(seed_ >> 40) / 0x1p23 - 1;
    if (dtype == DType::Bool) number = number > -0.5;
  }
  return Tensor::from_numbers(dtype, sizes, numbers);
}

Value* Trial::input(const Tensor& tensor) {
  inputs_.push_back({"x" + std::to_string(inputs_.size()), tensor});
  return model_.graph.add_input(inputs_.back().name, type_of(tensor));
}

Trial& Trial::output(OpName op, std::initializer_list<Value*> inputs, Attributes attributes,
                     size_t results) {
  for (Value* result : builder_.call(op, inputs, std::move(attributes), results)) {
    result->name = "y" + std::to_string(model_.graph.outputs().size());
    model_.graph.add_output(result);
  }
  return *this;
}

std::set<std::string> Trial::compare(const CompileOptions& options) const {
  Session tuned(CompiledModel(model_.clone(), options));
  Profile profile;
  tuned.set_profile(&profile);
  const NamedTensors got = tuned.run(inputs_);
  const NamedTensors want =
      Session(CompiledModel(model_.clone(), {.device = Device::Reference})).run(inputs_);
  for (size_t output = 0; output < want.size(); ++output) {
    REQUIRE(got[output].tensor.sizes() == want[output].tensor.sizes());
    const std::vector<double> a = got[output].tensor.numbers();
    const std::vector<double> b = want[output].tensor.numbers();
    size_t i = 0;
    while (i < a.size() && (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i])) ||
                            std::abs(a[i] - b[i]) < tolerance * (1 + std::abs(b[i])))) {
      ++i;
    }
    CHECK_MESSAGE(i == a.size(), "element ", i, " of output ", output, " is ", a[i], ", not ",
                  b[i]);
  }
  std::set<std::string> kernels;
  for (const ProfileEvent& event : profile.events) kernels.insert(event.kernel);
  return kernels;
}

void Trial::expect(const std::string& kernel) const {
  const std::set<std::string> kernels = compare({.threads = 2});
  const std::string ran = join(std::vector(kernels.begin(), kernels.end()), ", ");
  CHECK_MESSAGE(ran == kernel, doctest::String(ran.c_str()));
  compare({.threads = 1, .matmul = MatMulChoice::Blas});
}

}  // namespace rw
