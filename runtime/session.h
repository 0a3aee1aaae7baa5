#pragma once

// The runtime's front door: compile once, and run in sessions.

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/ops/model.h"
#include "runtime/compile/options.h"
#include "runtime/execute/profile.h"
#include "runtime/execute/result_hook.h"

namespace rw {

/// A model bound to kernels, with its weights packed. Immutable; copies share everything.
class CompiledModel {
 public:
  /// Infers the model. Throws an Error for an invalid one, and names any op that cannot run.
  explicit CompiledModel(Model model, const CompileOptions& options = {});

  /// What the user should hear of, such as a kernel passed over since its op's body differs.
  const std::vector<std::string>& notices() const;

 private:
  friend class Session;
  struct State;
  std::shared_ptr<const State> state_;
};

/// The memory in which a model runs. One thread uses a session at a time; sessions of one model
/// run in parallel.
class Session {
 public:
  /// `carry` maps outputs to inputs. Such an output is kept and not returned, and is that input in
  /// a later run that leaves the input out.
  explicit Session(const CompiledModel& model,
                   const std::map<std::string, std::string>& carry = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  /// The model's outputs, in its order. Throws an Error that says what was expected of a wrong
  /// input, or that names the node that failed; the session and what it carries stay as they were.
  NamedTensors run(const NamedTensors& inputs);
  /// The same, but it overwrites the tensors that an earlier call left in `outputs` where they
  /// fit, so that a run at unchanged sizes allocates nothing.
  void run(const NamedTensors& inputs, NamedTensors& outputs);

  /// Forgets what it carries.
  void reset();

  /// Later runs add an event for each kernel to `profile`, until it is set to null.
  void set_profile(Profile* profile);
  void set_result_hook(ResultHook hook);
  /// The most arena memory that a run has used.
  size_t arena_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rw
