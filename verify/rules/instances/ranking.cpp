#include "verify/rules/instances/ranking.h"

#include "engine/base/text.h"
#include "verify/rules/instances/test_block.h"

namespace rw::verify {

int64_t bulk_of(const Instance& instance, const OpSet& ops) {
  auto bulk = static_cast<int64_t>(to_test_block(instance, ops).size() +
                                   40 * instance.graph.node_count() + 5000 * instance.sizes.size());
  for (const Value* input : instance.graph.inputs())
    bulk += input->type.dtype == DType::F32 ? 0 : input->type.dtype == DType::I32 ? 4 : 8;
  for (const NamedTensor& input : instance.inputs) bulk += 2 * input.tensor.count();
  // A test would fold such a node before the rule saw it.
  for (const Node* node : instance.graph.sorted_nodes())
    bulk += std::ranges::all_of(node->inputs(),
                                [](const Value* input) { return !input || input->is_constant; })
                ? 100'000
                : 0;
  return bulk;
}

std::string character_of(const Instance& instance) {
  std::string text;
  for (const Node* node : instance.graph.sorted_nodes()) {
    text += node->op.str();
    for (const auto& [name, value] : node->attributes) text += name;
    for (const Value* input : node->inputs()) {
      if (input && !input->producer())
        text += fmt::format("{}{}", dtype_name(input->type.dtype), input->type.rank());
    }
  }
  return text;
}

std::vector<const Instance*> most_varied(const std::vector<Instance>& instances, int64_t count) {
  std::map<std::string, int> op_counts, type_counts;
  std::vector<std::tuple<int, int, const Instance*>> ranked;
  for (const Instance& instance : instances) {
    const std::string ops =
        join(instance.graph.sorted_nodes(), "", [](const Node* node) { return node->op.str(); });
    const std::string dtype(dtype_name(instance.graph.outputs()[0].value->type.dtype));
    const int same_ops = op_counts[ops]++, same_type = type_counts[dtype]++;
    ranked.emplace_back(std::min(same_ops, same_type), same_ops + same_type, &instance);
  }
  std::ranges::sort(ranked);
  std::vector<const Instance*> chosen;
  for (const auto& entry : std::span(ranked).first(std::min(count, std::ssize(ranked))))
    chosen.push_back(std::get<2>(entry));
  return chosen;
}

}  // namespace rw::verify
