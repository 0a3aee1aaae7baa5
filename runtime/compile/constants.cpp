#include "runtime/compile/constants.h"

#include <algorithm>
#include <atomic>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "engine/base/error.h"
#include "engine/base/refusable.h"
#include "engine/io/files/mapped_file.h"
#include "engine/ops/fold.h"

namespace rw::runtime {
namespace {

/// Rules leave quantised weights alone. Here their values are all that matters, and as constants
/// they can be packed.
std::vector<Tensor> dequantize_weights(const Evaluator& evaluator, const Node& node,
                                       const std::vector<Tensor>& inputs) {
  const Type& type = node.output()->type;
  if (!type.sizes() || !is_float(type.dtype)) return {};
  const auto dequantize = [&evaluator, inputs, attributes = node.attributes] {
    return evaluator.evaluate("DequantizeLinear", inputs, attributes, 1)[0];
  };
  const size_t work = inputs[0].pending_work() + byte_count(type.dtype, *type.sizes());
  return {Tensor::derived(type.dtype, *type.sizes(), dequantize, work)};
}

/// Small allocations settle in the holes that computed constants leave, so the heap would keep
/// growing by a third of the weights.
void return_freed_heap([[maybe_unused]] size_t bytes) {
#ifdef __GLIBC__
  constexpr size_t kStep = 16 << 20;
  static std::atomic<size_t> freed = 0;
  if (freed.fetch_add(bytes) % kStep + bytes >= kStep) malloc_trim(0);
#endif
}

Tensor evicting_sources(const Tensor& derived, const std::vector<Tensor>& sources) {
  if (!derived.is_deferred() || derived.shares_bytes_with(sources[0])) return derived;
  return Tensor::derived(
      derived.dtype(), derived.sizes(),
      [derived, sources] {
        Tensor computed = derived.resolved();
        std::ranges::for_each(sources, evict);
        return computed;
      },
      derived.pending_work());
}

}  // namespace

bool fold_in_place(const OpSet& ops, const Evaluator& evaluator, const Node& node) {
  std::vector<Tensor> inputs;
  bool all_constant = true;
  for (const Value* input : node.inputs()) all_constant &= !input || input->is_constant;
  if (!all_constant && !node.output()->elements) return false;
  for (const Value* input : node.inputs()) inputs.push_back(input ? input->tensor : Tensor());
  // It may overflow on purpose, or lie in a branch that never runs.
  const auto results = refusing_bad_input([&] {
    return all_constant && node.op.is_any({"DequantizeLinear", "com.microsoft.DequantizeLinear"})
               ? dequantize_weights(evaluator, node, inputs)
               : fold_node(ops, evaluator, node, FoldBudget::Requested);
  });
  if (!results || results->empty()) return false;
  for (Value* result : node.outputs()) {
    const Tensor& tensor = (*results)[result->index()];
    result->tensor = inputs.empty() ? tensor : evicting_sources(tensor, inputs);
    result->type = type_of(tensor);
    result->is_constant = true;
  }
  std::ranges::for_each(inputs, evict);
  return true;
}

void forget_folded(Graph& graph) {
  for (const Node* node : graph.sorted_nodes()) {
    for (Graph* subgraph : node->subgraphs()) forget_folded(*subgraph);
    for (Value* result : node->outputs()) {
      result->tensor = Tensor();
      result->is_constant = false;
    }
  }
}

void evict(const Tensor& constant) {
  constexpr size_t kWorthEvicting = 64 << 10;
  if (constant.byte_size() < kWorthEvicting) return;
  if (constant.is_deferred()) return return_freed_heap(constant.byte_size());
  drop_mapped_pages({constant.bytes(), constant.byte_size()});
}

}  // namespace rw::runtime
