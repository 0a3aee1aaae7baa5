#include "verify/rules/instances/instance.h"

#include <set>

#include "engine/base/error.h"
#include "engine/ops/filled_dims.h"
#include "engine/ops/fold.h"
#include "engine/ops/infer.h"

namespace rw::verify {
namespace {

/// The same numbers, repeated or cut off, so that a constant filled with one stays so.
Tensor refitted(const Tensor& tensor, DType dtype, const Sizes& sizes) {
  if (tensor.dtype() == dtype && tensor.sizes() == sizes) return tensor;
  Tensor fitted = Tensor::allocate(dtype, sizes);
  const double limit = is_float(dtype) ? dtype_max(dtype) : 1e9;
  for (int64_t i = 0; i < fitted.count(); ++i) {
    const double number = tensor.number(i % tensor.count());
    if (!is_float(tensor.dtype()) && !is_float(dtype)) {
      fitted.set_integer(i, tensor.integer(i % tensor.count()));
    } else if (is_float(dtype)) {
      fitted.set_number(i, std::isfinite(number) ? std::clamp(number, -limit, limit) : number);
    } else {
      fitted.set_integer(i,
                         std::isnan(number) ? 0 : std::llround(std::clamp(number, -limit, limit)));
    }
  }
  return fitted;
}

Tensor data_for(const Type& type, const Sizes& sizes, const Tensor& old, bool is_constant,
                Sampler& sampler) {
  // A constant that has become an input may have been infinite.
  if (old && !is_constant && !is_finite(old)) return data_for(type, sizes, {}, false, sampler);
  if (old && old.dtype() == type.dtype && old.sizes() == sizes) return old;
  if (!is_computable(type.dtype) || element_count(sizes) > kMaxLeafElements) fail("no data");
  return old.count() > 0 ? refitted(old, type.dtype, sizes)
                         : sampler.values(type.dtype, sizes, is_constant);
}

std::vector<Node*> live_nodes(const InstanceDraft& draft) {
  std::vector<Node*> nodes = draft.graph.sorted_nodes();
  std::vector<bool> live(draft.graph.node_id_limit());
  const auto mark = [&](const Value* value) {
    if (value && value->producer()) live[value->producer()->id()] = true;
  };
  std::ranges::for_each(draft.outputs, mark);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (live[(*node)->id()]) std::ranges::for_each((*node)->inputs(), mark);
  }
  std::erase_if(nodes, [&](const Node* node) { return !live[node->id()]; });
  return nodes;
}

class DraftCopier {
 public:
  DraftCopier(const InstanceDraft& draft, Sampler& sampler)
      : draft_(draft), sampler_(sampler), copies_(draft.graph.value_id_limit()) {}

  Graph copy() {
    for (const Node* node : live_nodes(draft_)) {
      std::vector<Value*> inputs;
      for (const Value* input : node->inputs()) inputs.push_back(copy_of(input));
      Node* copy = graph_.add_node(node->op, inputs, node->attributes, node->outputs().size());
      copy->name = node->name;
      copy->notes = node->notes;
      if (sampler_.words.reads_names && (node->name.empty() || sampler_.chance(0.1)))
        give_name(*copy);
      for (const Value* result : node->outputs())
        copies_[result->id()] = copy->output(result->index());
    }
    for (const Value* output : draft_.outputs) {
      Value* copy = output->producer() ? copies_[output->id()] : nullptr;
      if (!copy || copy->is_output()) continue;
      copy->name = fmt::format("output.{}", graph_.outputs().size());
      graph_.add_output(copy);
    }
    if (graph_.outputs().empty()) fail("no node");
    return std::move(graph_);
  }

  /// For each input of the copy, the data that it had.
  std::vector<Tensor> input_data;

 private:
  /// From the rule's strings, so that one confined to some layers fires.
  void give_name(Node& node) {
    const std::vector<std::string>& words = sampler_.words.strings;
    node.name = sampler_.pick(words) + (sampler_.chance(0.5) ? sampler_.pick(words) : "");
    NodeNotes notes;
    for (const std::string& key : words) notes.metadata.emplace_back(key, sampler_.pick(words));
    node.notes = std::make_shared<const NodeNotes>(std::move(notes));
  }

  Value* copy_of(const Value* value) {
    if (!value) return nullptr;
    Value*& copy = copies_[value->id()];
    if (copy) return copy;
    const std::string stem = !value->name.empty() ? value->name : value->is_constant ? "c" : "x";
    std::string name = stem;
    for (int number = 2; !names_.insert(name).second; ++number)
      name = stem + std::to_string(number);
    if (value->is_constant) {
      const Sizes sizes = draft_.sizes_of(value->type);
      return copy = graph_.add_constant(data_for(value->type, sizes, value->tensor, true, sampler_),
                                        name);
    }
    input_data.push_back(value->tensor);
    return copy = graph_.add_input(name, value->type);
  }

  const InstanceDraft& draft_;
  Sampler& sampler_;
  Graph graph_;
  std::vector<Value*> copies_;
  std::set<std::string> names_;
};

}  // namespace

InstanceDraft::InstanceDraft(const Instance& instance)
    : graph(instance.graph.clone()), sizes(instance.sizes) {
  for (const GraphOutput& output : graph.outputs()) outputs.push_back(output.value);
  for (size_t i = 0; i < instance.inputs.size(); ++i)
    graph.inputs()[i]->tensor = instance.inputs[i].tensor;
}

Value* InstanceDraft::add_leaf(const Type& type, bool is_constant, Tensor data, std::string name) {
  if (is_constant && data) return graph.add_constant(std::move(data), std::move(name));
  Value* leaf = graph.add_input(std::move(name), type);
  leaf->is_constant = is_constant;
  leaf->tensor = std::move(data);
  return leaf;
}

std::vector<Value*> InstanceDraft::leaves() const {
  std::vector<Value*> found;
  for (uint32_t id = 0; id < graph.value_id_limit(); ++id) {
    Value& value = graph.value_at(id);
    if (!value.producer() && !value.uses().empty()) found.push_back(&value);
  }
  return found;
}

int64_t InstanceDraft::size_of(Dim dim) const {
  const auto size = [&](const std::string& name) -> std::optional<int64_t> {
    const auto found = sizes.find(name);
    return found == sizes.end() ? 2 : found->second;
  };
  return dim.evaluate(size).value_or(2);
}

Sizes InstanceDraft::sizes_of(const Type& type) const {
  Sizes all;
  for (const Dim dim : type.shape.value_or(Shape())) all.push_back(size_of(dim));
  return all;
}

Instance finish(const InstanceDraft& draft, Model& shell, Sampler& sampler) {
  DraftCopier copier(draft, sampler);
  shell.graph = copier.copy();
  assume_by_name(shell);
  InstanceDraft sized;
  for (const auto& [name, bounds] : infer_model(shell))
    sized.sizes[name] = std::clamp(draft.size_of(Dim::symbol(name)), bounds.low, bounds.high);
  Instance instance{std::move(shell.graph), sized.sizes};
  for (const Value* input : instance.graph.inputs()) {
    if (std::ranges::count(*input->type.shape, Dim(0)) > 0) fail("an input is always empty");
    const Tensor& old = copier.input_data[instance.inputs.size()];
    instance.inputs.push_back(
        {input->name, data_for(input->type, sized.sizes_of(input->type), old, false, sampler)});
  }
  return instance;
}

}  // namespace rw::verify
