#pragma once

// Compiling a model, and running it.

#include "rwengine/kernel.h"

#pragma GCC visibility push(default)
namespace rwengine {

/// Of f32 matrix products: BF16 is for the CPU, and TF32 for CUDA.
enum class Precision : uint8_t { F32, BF16, TF32 };

struct CompileOptions {
  Device device = Device::Cpu;
  /// 0 takes all the CPUs that the process may use.
  int threads = 0;
  Precision precision = Precision::F32;
  std::vector<Kernel> kernels{};
};

/// A model bound to kernels, with its weights packed. It never changes; copies share everything.
class CompiledModel {
 public:
  /// Throws, by name, for an op that cannot run.
  explicit CompiledModel(const Model& model, const CompileOptions& options = {});
  CompiledModel(const CompiledModel&) = default;
  CompiledModel& operator=(const CompiledModel&) = default;

  /// What the user should hear of, such as a kernel that was passed over.
  const std::vector<std::string>& notices() const;

 private:
  friend class Session;
  struct State;
  std::shared_ptr<const State> state_;
};

/// By the name of an output, that of an input.
using Carry = std::map<std::string, std::string>;

/// The memory in which a model runs. One thread uses a session at a time; sessions of one model
/// run in parallel.
class Session {
 public:
  explicit Session(const CompiledModel& model);
  /// A carried output is not returned. It is kept, and is its input in a later run that leaves that
  /// out. So give the input in the first run, and after `reset`.
  Session(const CompiledModel& model, const Carry& carry);
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// After an error, the session stays usable, and carries what it did before.
  Tensors run(const Tensors& inputs);
  /// The same, but it overwrites the tensors in `outputs` where they fit, so that steady runs
  /// allocate nothing. Entries under other names stay.
  void run(const Tensors& inputs, Tensors& outputs);
  /// Forgets what it carries.
  void reset();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rwengine
#pragma GCC visibility pop
