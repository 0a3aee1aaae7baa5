#include "runtime/compile/kernel_choices.h"

#include <algorithm>

#include "runtime/compile/compiler.h"
#include "runtime/compile/constants.h"
#include "runtime/compile/node_view.h"
#include "runtime/compile/tile_kernels.h"

namespace rw::runtime {
namespace {

bool has_type_and_rank(const Value* value) {
  return !value || (value->type.dtype != DType::Undefined && value->type.shape);
}

/// Kernels are told their results' sizes, so those must follow from what is known before they run.
bool can_size_results(const CompileContext& context, const Node& node) {
  if (!std::ranges::all_of(node.inputs(), has_type_and_rank) ||
      !std::ranges::all_of(node.outputs(), has_type_and_rank)) {
    return false;
  }
  const auto is_operand_dim = [&](Dim dim) {
    return std::ranges::any_of(node.inputs(), [&](const Value* input) {
      return input && std::ranges::count(*input->type.shape, dim) > 0;
    });
  };
  const auto is_known = [&](Dim dim) {
    return context.follows_from_inputs(dim) || is_operand_dim(dim);
  };
  for (const Value* result : node.outputs()) {
    for (const Dim dim : *result->type.shape) {
      if (!is_known(dim) && !std::ranges::all_of(dim.symbols(), is_known)) return false;
    }
  }
  return true;
}

}  // namespace

std::shared_ptr<const KernelChoices> KernelChoices::bind(CompileContext& context, const Node& node,
                                                         bool allows_device) {
  if (!context.backends.register_host_kernels) return nullptr;
  auto choices = std::make_shared<KernelChoices>(context, node, allows_device);
  return choices->first_ ? choices : nullptr;
}

KernelChoices::KernelChoices(CompileContext& context, const Node& node, bool allows_device)
    : context_(context), node_(node), candidates_(context.kernels_for(node)) {
  if (!can_size_results(context, node)) return;
  for (const Value* input : node.inputs()) {
    if (!input) continue;
    for (const Dim dim : *input->type.shape)
      is_data_dependent_ |= !context.follows_from_inputs(dim);
    note_symbols(*input);
  }
  for (const Value* result : node.outputs()) note_symbols(*result);
  if (context.device) {
    const auto on_device = std::ranges::stable_partition(
        candidates_, [](const KernelDef* kernel) { return kernel->device == "cpu"; });
    if (allows_device) bind_on_device(on_device);
    candidates_.erase(on_device.begin(), on_device.end());
  }
  first_ = at(0);
}

void KernelChoices::note_symbols(const Value& value) {
  for (const Dim dim : *value.type.shape) {
    for (const Dim symbol : dim.symbols()) {
      const auto found = context_.input_symbols.find(*symbol.symbol_name());
      if (found != context_.input_symbols.end() && std::ranges::count(symbols_, found->second) == 0)
        symbols_.push_back(found->second);
    }
  }
}

void KernelChoices::bind_on_device(std::span<const KernelDef* const> candidates) {
  std::vector<bool> constants;
  for (const Value* input : node_.inputs()) constants.push_back(input && input->is_constant);
  for (const KernelDef* candidate : candidates) {
    bind_registered(*candidate);
    if (!bound_.empty()) break;
  }
  if (!bound_.empty()) {
    std::string notice = context_.device->backend().notice_for(NodeView(context_, node_));
    if (!notice.empty()) context_.add_notice(std::move(notice));
  } else if (auto kernel = bind_device_tiles(context_, node_)) {
    bound_.emplace_back(new BoundKernel{std::move(kernel), "nvrtc_tiles", constants});
  } else {
    return;
  }
  bound_[0]->is_on_device = true;
  bound_[0]->unread = std::exchange(bound_[0]->released, constants);
}

const BoundKernel* KernelChoices::at(size_t rank) const {
  if (rank == 0 && first_) return first_;
  const std::lock_guard lock(context_.mutex);
  while (bound_.size() <= rank && tried_ <= candidates_.size()) {
    tried_ < candidates_.size() ? bind_registered(*candidates_[tried_]) : bind_tiles();
    ++tried_;
  }
  return rank < bound_.size() ? bound_[rank].get() : nullptr;
}

void KernelChoices::bind_tiles() const {
  std::unique_ptr<Kernel> kernel = bind_host_tiles(context_, node_);
  if (!kernel) return;
  std::vector<bool> released;
  for (const Value* input : node_.inputs()) released.push_back(input && input->is_constant);
  bound_.emplace_back(new BoundKernel{std::move(kernel), "tiles", std::move(released)});
}

void KernelChoices::bind_registered(const KernelDef& candidate) const {
  auto bound = std::make_unique<BoundKernel>(BoundKernel{.name = candidate.name.c_str()});
  {
    NodeView view(context_, node_);
    bound->kernel = candidate.bind(view);
    bound->released = view.released();
  }
  if (!bound->kernel) return;
  for (size_t slot = 0; slot < node_.inputs().size(); ++slot) {
    if (bound->released[slot]) evict(node_.input(slot)->tensor);
  }
  bound_.push_back(std::move(bound));
}

const Schedule& KernelChoices::body(const Node& origin) const {
  const std::lock_guard lock(context_.mutex);
  if (!body_) body_ = compile_body(context_, node_, origin);
  return *body_;
}

std::optional<int64_t> evaluate_result_dim(
    const Node& node, Dim dim,
    absl::FunctionRef<std::optional<int64_t>(const std::string&)> input_symbol,
    absl::FunctionRef<int64_t(size_t slot, size_t axis)> operand_size) {
  if (const std::optional<int64_t> size = dim.evaluate(input_symbol)) return size;
  const auto find_operand_dim =
      [&](absl::FunctionRef<bool(Dim)> matches) -> std::optional<int64_t> {
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      if (!node.input(slot)) continue;
      const Shape& shape = *node.input(slot)->type.shape;
      const auto found = std::ranges::find_if(shape, matches);
      if (found != shape.end()) return operand_size(slot, found - shape.begin());
    }
    return std::nullopt;
  };
  if (const auto size = find_operand_dim([&](Dim other) { return other == dim; })) return size;
  return dim.evaluate([&](const std::string& name) {
    const std::optional<int64_t> size = input_symbol(name);
    return size ? size : find_operand_dim([&](Dim other) {
      return other.symbol_name() && *other.symbol_name() == name;
    });
  });
}

}  // namespace rw::runtime
