#pragma once

// The state of compiling one model.

#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "kernels/cpu/thread_pool.h"
#include "runtime/compile/device_model.h"
#include "runtime/compile/options.h"
#include "runtime/interface/backends.h"

namespace rw::runtime {

class PoolWorkers final : public Workers {
 public:
  explicit PoolWorkers(int threads) : pool_(threads) {}
  int count() const override { return pool_.size(); }
  void parallel_for(int64_t tasks, absl::FunctionRef<void(int64_t, int)> task) override {
    pool_.run(tasks, task);
  }
  cpu::ThreadPool& pool() override { return pool_; }

 private:
  cpu::ThreadPool pool_;
};

/// What all schedules of one model share. Fallbacks are compiled when a session first needs them,
/// so whatever compiles holds `mutex`.
class CompileContext final : public KernelRegistry {
 public:
  CompileContext(OpSet model_ops, const CompileOptions& compile_options, Backends given);

  void add(KernelDef kernel) override;
  /// Those whose op, extension attributes and fingerprints fit the node, in order.
  std::vector<const KernelDef*> kernels_for(const Node& node);
  std::shared_ptr<const void> shared_form(const Tensor& constant, std::string_view form,
                                          absl::FunctionRef<std::shared_ptr<const void>()> make);
  /// Unless it is there already.
  void add_notice(std::string notice);
  /// Whether the sizes of the model's inputs settle it.
  bool follows_from_inputs(Dim dim) const;

  const OpSet ops;
  const CompileOptions options;
  /// Its device has gone to `device`.
  Backends backends;
  PoolWorkers workers;
  /// Null unless the model runs on a device with its own memory.
  std::unique_ptr<DeviceModel> device;
  /// Numbers the symbols that are whole dims of the model's inputs.
  std::unordered_map<std::string, size_t> input_symbols;
  std::vector<std::string> notices;
  std::recursive_mutex mutex;

 private:
  struct SharedForm {
    Tensor constant;
    std::string form;
    std::shared_ptr<const void> made;
  };

  bool computes_body(const KernelDef& kernel, const std::string& name, const Body& body,
                     uint64_t expected);

  std::unordered_map<std::string, std::vector<KernelDef>> kernels_;
  std::vector<SharedForm> forms_;
};

}  // namespace rw::runtime
