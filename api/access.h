#pragma once

#include "engine/lang/load/program.h"
#include "engine/ops/model.h"
#include "runtime/interface/kernel.h"
#include "rwengine/kernel.h"

// What the public handles hold, and the conversions between them and the engine's types.
namespace rwengine {

struct Tensor::State {
  rw::Tensor tensor;
};

struct Model::State {
  rw::Model model;
};

struct Rules::State {
  rw::lang::Program program;
};

namespace detail {

struct Access {
  static const rw::Tensor& inside(const Tensor& tensor) { return tensor.state_->tensor; }
  static const rw::Model& inside(const Model& model) { return model.state_->model; }
  static const rw::lang::Program& inside(const Rules& rules) { return rules.state_->program; }

  /// Users may write to a tensor, so its bytes must not be a model's or a mapped file's.
  static Tensor wrap(rw::Tensor owned) {
    Tensor tensor;
    tensor.state_ = std::make_shared<Tensor::State>(Tensor::State{std::move(owned)});
    return tensor;
  }
  static Model wrap(rw::Model inner) {
    Model model;
    model.state_ = std::make_shared<const Model::State>(Model::State{std::move(inner)});
    return model;
  }
  static Rules wrap(rw::lang::Program program) {
    Rules rules;
    rules.state_ = std::make_shared<const Rules::State>(Rules::State{std::move(program)});
    return rules;
  }
};

Tensors copy_of(const rw::NamedTensors& tensors);
/// Throws for a kernel whose op is not defined.
rw::KernelDef definition_of(const Kernel& kernel);

}  // namespace detail
}  // namespace rwengine
