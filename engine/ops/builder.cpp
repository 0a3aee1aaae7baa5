#include "engine/ops/builder.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/graph/dim_polynomial.h"
#include "engine/ops/infer.h"

namespace rw {
namespace {

bool is_large(const Tensor& tensor) { return tensor.byte_size() > ConstantPool::kMostBytes; }

/// 0, and the symbolic dims of these values, each once.
std::vector<Dim> dims_shown_by(std::initializer_list<const std::vector<Value*>*> groups) {
  std::vector<Dim> shown{Dim(0)};
  for (const std::vector<Value*>* sources : groups) {
    for (const Value* source : *sources) {
      if (!source->type.shape) continue;
      for (const Dim dim : *source->type.shape) {
        if (!dim.is_constant() && std::ranges::count(shown, dim) == 0) shown.push_back(dim);
      }
    }
  }
  return shown;
}

/// Two of `shown` whose difference is `dim`, but for a constant, if a term of `dim` has a symbol
/// that is not shown itself: `past` is `(past + seq) - seq`.
std::optional<std::pair<Dim, Dim>> as_difference(Dim dim, const std::vector<Dim>& shown) {
  const auto is_hidden = [&](const DimAtom* atom) {
    return atom->kind == DimAtom::Kind::Symbol && std::ranges::count(shown, dim_of_atom(atom)) == 0;
  };
  if (std::ranges::none_of(terms_of(dim), [&](const DimTerm& term) {
        return std::ranges::any_of(term.factors, is_hidden);
      }))
    return std::nullopt;
  for (const Dim whole : shown) {
    for (const Dim part : shown) {
      if ((dim - (whole - part)).is_constant()) return std::pair(whole, part);
    }
  }
  return std::nullopt;
}

}  // namespace

Value* Builder::constant(Tensor tensor) {
  Value* known = pool_.find(tensor);
  return known ? known : graph_.add_constant(std::move(tensor));
}

std::vector<Value*> Builder::call(OpName op, std::span<Value* const> inputs, Attributes attributes,
                                  size_t result_count) {
  const uint32_t values_before = graph_.value_id_limit();
  Node& node = *graph_.add_node(op, inputs, std::move(attributes), result_count);
  std::vector<Value*> earlier;
  std::vector<Tensor> tensors;
  try {
    infer_node(ops_, node);
    if (evaluator_) earlier = derived_.find(graph_, node);
    if (evaluator_ && earlier.empty()) tensors = compute(node, FoldBudget::Requested);
  } catch (const Error&) {
    graph_.remove_node(node);
    throw;
  }
  if (earlier.empty() && tensors.empty()) return {node.outputs().begin(), node.outputs().end()};
  if (std::ranges::any_of(tensors, is_large)) {
    std::vector<Value*> constants = add_folded(node, std::move(tensors));
    graph_.remove_node(node);
    return constants;
  }
  graph_.truncate(node.id(), values_before);
  for (Tensor& tensor : tensors) earlier.push_back(constant(std::move(tensor)));
  return earlier;
}

Value* Builder::call(OpName op, std::initializer_list<Value*> inputs, Attributes attributes) {
  return call(op, inputs, std::move(attributes), 1)[0];
}

std::vector<Value*> Builder::fold(const Node& node, FoldBudget budget) {
  if (!evaluator_) return {};
  if (std::vector<Value*> earlier = derived_.find(graph_, node); !earlier.empty()) return earlier;
  return add_folded(node, compute(node, budget));
}

void Builder::settle_constants(uint32_t first_value) {
  held_.settle([&](const Tensor& tensor) {
    for (uint32_t id = first_value; id < graph_.value_id_limit(); ++id) {
      const Value& value = graph_.value_at(id);
      if (value.is_read() && value.tensor.shares_bytes_with(tensor)) return true;
    }
    return false;
  });
}

bool Builder::may_fold(const Node& node) const {
  return std::ranges::all_of(node.inputs(), [&](const Value* input) {
    return !input || input->is_constant ||
           (input->id() < unfolded_.size() && unfolded_[input->id()]);
  });
}

std::vector<Tensor> Builder::compute(const Node& node, FoldBudget budget) {
  std::vector<Tensor> results = fold_node(ops_, *evaluator_, node, budget,
                                          budget == FoldBudget::Requested ? &held_ : nullptr);
  if (!results.empty() || !may_fold(node)) return results;
  if (std::ranges::any_of(node.inputs(), [](Value* input) { return input && !input->is_constant; }))
    results = fold_expression(ops_, *evaluator_, node, budget);
  if (!results.empty()) return results;
  unfolded_.resize(std::max<size_t>(unfolded_.size(), graph_.value_id_limit()));
  for (const Value* result : node.outputs()) unfolded_[result->id()] = true;
  return {};
}

std::vector<Value*> Builder::add_folded(const Node& node, std::vector<Tensor> results) {
  if (std::ranges::any_of(results, is_large)) return derived_.add(graph_, node, std::move(results));
  std::vector<Value*> constants;
  constants.reserve(results.size());
  for (Tensor& result : results) constants.push_back(constant(std::move(result)));
  return constants;
}

Value* Builder::read_dim(Dim dim) {
  const std::vector<Value*>& offered = offered_;
  for (const std::vector<Value*>* sources : {&graph_.inputs(), &graph_.captures(), &offered}) {
    for (Value* source : *sources) {
      if (!source->type.shape) continue;
      const Shape& shape = *source->type.shape;
      const int64_t axis = std::ranges::find(shape, dim) - shape.begin();
      if (axis < std::ssize(shape))
        return call("Shape", {source}, {{"start", axis}, {"end", axis + 1}});
    }
  }
  return nullptr;
}

Value* Builder::compute_atom(const DimAtom& atom) {
  if (Value* shown = read_dim(dim_of_atom(&atom))) return shown;
  if (atom.kind == DimAtom::Kind::Symbol) fail("no input's shape gives the dim {}", atom.name);
  Value* left = compute_dim(atom.left);
  Value* right = compute_dim(atom.right);
  if (atom.kind == DimAtom::Kind::FloorDiv) {
    // Div rounds toward zero, so a remainder that may be negative is taken off first.
    const bool positive = atom.left.bounds().low >= 0 && atom.right.bounds().low >= 0;
    return call("Div", {positive ? left : call("Sub", {left, call("Mod", {left, right})}), right});
  }
  return call(atom.kind == DimAtom::Kind::Min ? "Min" : "Max", {left, right});
}

Value* Builder::compute_dim(Dim dim) {
  if (dim.is_constant()) return constant(Tensor::list({dim.value()}));
  if (Value* shown = read_dim(dim)) return shown;
  const std::vector<Dim> readable =
      dims_shown_by({&graph_.inputs(), &graph_.captures(), &offered_});
  if (const auto ends = as_difference(dim, readable)) {
    const auto [whole, part] = *ends;
    const Dim rest = dim - (whole - part);
    Value* difference = compute_dim(whole);
    if (part != Dim(0)) difference = call("Sub", {difference, compute_dim(part)});
    return rest == Dim(0) ? difference : call("Add", {difference, compute_dim(rest)});
  }
  Value* sum = nullptr;
  for (const DimTerm& term : terms_of(dim)) {
    Value* part =
        term.coefficient != 1 || term.factors.empty() ? compute_dim(term.coefficient) : nullptr;
    for (const DimAtom* atom : term.factors) {
      Value* factor = compute_atom(*atom);
      part = part ? call("Mul", {part, factor}) : factor;
    }
    sum = sum ? call("Add", {sum, part}) : part;
  }
  return sum;
}

Value* Builder::dims(std::span<const Dim> dims, const Sizes& sizes) {
  if (std::ranges::all_of(dims, &Dim::is_constant))
    return constant(known_elements(DType::I64, sizes, dims));
  const auto shaped = [&](Value* flat) {
    if (sizes.size() == 1) return flat;
    if (sizes.empty()) return call("Squeeze", {flat});
    return call("Reshape", {flat, constant(Tensor::list(sizes))});
  };
  for (Value* input : graph_.inputs()) {
    if (dims.size() > 1 && input->type.shape && std::ranges::equal(*input->type.shape, dims)) {
      return shaped(call("Shape", {input}));
    }
  }
  std::vector<Value*> parts;
  for (auto next = dims.begin(); next != dims.end();) {
    const auto run_end = std::find_if_not(next, dims.end(), std::mem_fn(&Dim::is_constant));
    if (run_end == next) {
      parts.push_back(compute_dim(*next++));
    } else {
      parts.push_back(constant(known_elements(DType::I64, {run_end - next}, {next, run_end})));
      next = run_end;
    }
  }
  return shaped(parts.size() == 1 ? parts[0] : call("Concat", parts, {{"axis", int64_t{0}}}, 1)[0]);
}

}  // namespace rw
