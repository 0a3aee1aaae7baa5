#pragma once

// Chooses a node's kernel.

#include <optional>

#include "runtime/compile/context.h"
#include "runtime/compile/schedule.h"

namespace rw::runtime {

struct BoundKernel {
  std::unique_ptr<Kernel> kernel;
  const char* name;
  /// By input slot: the constants that it does not read.
  std::vector<bool> released;
  /// Such a kernel reads no constant on the host, and on the device none of the `unread` ones.
  bool is_on_device = false;
  std::vector<bool> unread;
};

/// The registered kernels that take one node, its tile program, and then its body. All but the
/// first are prepared only once a session needs them, so that weights are not packed for kernels
/// that never run.
class KernelChoices {
 public:
  /// Null if no kernel takes the node. Only the first can be a device's, and only if allowed.
  static std::shared_ptr<const KernelChoices> bind(CompileContext& context, const Node& node,
                                                   bool allows_device = false);
  KernelChoices(CompileContext& context, const Node& node, bool allows_device);

  /// Null past the last.
  const BoundKernel* at(size_t rank) const;
  const Schedule& body(const Node& origin) const;
  /// Whether the node's sizes can change while those of the model's inputs do not.
  bool is_data_dependent() const { return is_data_dependent_; }
  /// The numbers of the input symbols that those sizes depend on.
  std::span<const size_t> symbols() const { return symbols_; }

 private:
  void note_symbols(const Value& value);
  void bind_registered(const KernelDef& candidate) const;
  void bind_tiles() const;
  void bind_on_device(std::span<const KernelDef* const> candidates);

  CompileContext& context_;
  const Node& node_;
  bool is_data_dependent_ = false;
  std::vector<size_t> symbols_;
  const BoundKernel* first_ = nullptr;
  std::vector<const KernelDef*> candidates_;
  mutable size_t tried_ = 0;
  mutable std::vector<std::unique_ptr<BoundKernel>> bound_;
  mutable std::optional<Schedule> body_;
};

/// A dim of the node's results, given a way to look up the symbols of the model's inputs and the
/// sizes of the node's own. Empty if those do not settle it.
std::optional<int64_t> evaluate_result_dim(
    const Node& node, Dim dim,
    absl::FunctionRef<std::optional<int64_t>(const std::string&)> input_symbol,
    absl::FunctionRef<int64_t(size_t slot, size_t axis)> operand_size);

}  // namespace rw::runtime
