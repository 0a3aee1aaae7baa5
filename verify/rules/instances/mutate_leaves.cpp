#include "engine/base/error.h"
#include "verify/rules/instances/mutator.h"

namespace rw::verify {

bool is_steering(const Value& leaf) {
  return leaf.is_constant && leaf.type.dtype == DType::I64 && leaf.type.rank() <= 1 &&
         std::ranges::all_of(leaf.uses(), [](Use use) {
           const Value* data = use.node->input(0);
           return use.slot > 0 && data && data->type.dtype != DType::I64;
         });
}

void Mutator::retype_all() {
  const DType from = leaf_->type.dtype, to = shrinking_ ? sampler_.one_of({DType::F32, DType::I32})
                                                        : sampler_.any_dtype(kAnyDType);
  for (Value* leaf : leaves_) {
    if (leaf->type.dtype == from && !is_steering(*leaf)) leaf->type.dtype = to;
  }
  for (Node* node : nodes_) {
    if (node->attributes.get_or<int64_t>("to", 0) == static_cast<int64_t>(from) &&
        sampler_.chance(0.7))
      node->attributes.set("to", static_cast<int64_t>(to));
  }
}

void Mutator::retype_one() { leaf_->type.dtype = sampler_.any_dtype(kAnyDType); }

void Mutator::resize_all() {
  if (leaf_->type.rank() < 1) return;
  const Dim from = sampler_.pick(*leaf_->type.shape);
  const int64_t size = draft_.size_of(from);
  resize(from, shrinking_
                   ? sampler_.one_of<int64_t>({1, 2, 3, size, (size + 1) / 2, size - size / 8})
               : sampler_.chance(0.3) ? 1
                                      : sampler_.size());
}

void Mutator::lengthen() {
  if (leaf_->type.rank() < 1 || is_steering(*leaf_)) return;
  std::vector<int64_t> bounds;
  for (const Value* leaf : leaves_) {
    add_ends_of(leaf->type.dtype, bounds);
    for (int64_t i = 0; is_steering(*leaf) && i < leaf->tensor.count(); ++i)
      bounds.push_back(std::abs(leaf->tensor.integer(i) % INT32_MAX));
  }
  for (const Node* node : nodes_) add_ends_of(node->output()->type.dtype, bounds);
  const int64_t to = sampler_.long_size(bounds);
  lengthen_to(to, sampler_.between(1, leaf_->type.rank()), 4 * sampler_.longest);
}

void Mutator::stretch(const Stretch& stretch) {
  leaf_ = leaves_[stretch.leaf];
  for (Value* leaf : leaves_) {
    if (!is_steering(*leaf)) continue;
    Ints numbers = leaf->tensor.integers();
    for (int64_t& number : numbers) number = std::min(number, stretch.bound);
    leaf->tensor = Tensor::from_integers(DType::I64, leaf->tensor.sizes(), numbers);
  }
  const int64_t to = stretch.bound + 1 + sampler_.one_of<int64_t>({0, stretch.bound / 2});
  lengthen_to(to, stretch.axis_from_end, to);
}

void Mutator::lengthen_to(int64_t to, int64_t from_end, int64_t most) {
  const Dim from = leaf_->type.shape->end()[-from_end];
  if (from.symbol_name()) return void(draft_.sizes[*from.symbol_name()] = to);
  const bool is_one_axis = sampler_.chance(0.6);
  if (!is_one_axis) resize(from, to);
  for (Value* leaf : leaves_) {
    if (is_steering(*leaf)) continue;
    Shape& shape = *leaf->type.shape;
    if (is_one_axis && from_end <= std::ssize(shape) && shape.end()[-from_end] == from)
      shape.end()[-from_end] = to;
    if (!leaf->is_constant && std::ranges::count(shape, Dim(to)) > 0) leaf->tensor = Tensor();
    for (Dim& dim : shape) {
      if (dim != to && draft_.size_of(dim) * to > most) dim = 1;
    }
    if (element_count(draft_.sizes_of(leaf->type)) > 4 * sampler_.longest) fail("too large");
  }
}

void Mutator::widen() {
  for (Value* leaf : leaves_) {
    if (leaf->is_constant || leaf->type.rank() < 3 || leaf->uses()[0].slot > 0) continue;
    for (Dim& dim : std::span(*leaf->type.shape).subspan(2))
      dim = dim + sampler_.between(1, leaf->type.rank() > 4 ? 2 : 4);
    leaf->tensor = Tensor();
  }
}

void Mutator::symbolize() {
  if (leaf_->type.rank() < 1 || leaf_->is_constant) return;
  Dim& dim = (*leaf_->type.shape)[sampler_.below(leaf_->type.rank())];
  const std::string name = fmt::format("n{}", sampler_.below(4));
  draft_.sizes[name] = sampler_.chance(0.5) ? draft_.size_of(dim) : sampler_.size();
  if (sampler_.chance(0.3))
    dim = Dim::symbol(name);
  else
    replace_dim(dim, Dim::symbol(name));
}

void Mutator::resize_symbol() {
  for (auto& [name, size] : draft_.sizes) {
    if (sampler_.chance(0.6))
      size =
          shrinking_ ? sampler_.one_of<int64_t>({1, 2, size - size / 8}) : sampler_.between(0, 5);
  }
}

void Mutator::reshape_one() {
  if (is_steering(*leaf_)) return;
  Shape& shape = *leaf_->type.shape;
  const int64_t style = sampler_.below(shrinking_ ? 3 : 8);
  if (style < 3 && !shape.empty()) {
    Dim& dim = shape[sampler_.below(std::ssize(shape))];
    if (style == 0)
      shape.erase(shape.begin() + (&dim - shape.data()));
    else
      dim = style == 1 ? 1 : sampler_.size();
  } else if (style == 3) {
    shape.insert(shape.begin() + sampler_.between(0, std::ssize(shape)),
                 sampler_.chance(0.6) ? 1 : sampler_.size());
  } else if (style == 4) {
    sampler_.shuffle(shape);
  } else if (const Type& like = leaf_->uses()[0].node->output()->type; like.shape && !shrinking_) {
    const Sizes sizes = draft_.sizes_of(like);
    shape = sampler_.broadcastable(std::ranges::any_of(*like.shape, &Dim::is_opaque)
                                       ? Shape(sizes.begin(), sizes.end())
                                       : *like.shape);
  }
  if (!shrinking_ && sampler_.chance(leaf_->is_constant ? 0.4 : 1)) leaf_->tensor = Tensor();
}

void Mutator::change_rank() {
  const int rank = leaf_->type.rank();
  const int64_t axis = sampler_.chance(0.6) ? 0 : sampler_.between(0, rank), size = sampler_.size();
  const bool drop = shrinking_ || sampler_.chance(0.5);
  for (Value* leaf : leaves_) {
    if (leaf->type.rank() != rank || is_steering(*leaf) ||
        (leaf->is_constant && sampler_.chance(0.6)))
      continue;
    Shape& shape = *leaf->type.shape;
    if (!drop) shape.insert(shape.begin() + axis, size);
    if (drop && axis < rank) shape.erase(shape.begin() + axis);
  }
}

void Mutator::redraw_values() {
  pick_constant();
  leaf_->tensor = Tensor();
}

void Mutator::nudge_values() {
  pick_constant();
  if (leaf_->tensor.count() == 0) return;
  std::vector<double> numbers = leaf_->tensor.numbers();
  const bool real = is_float(leaf_->tensor.dtype());
  const int64_t one = sampler_.chance(0.5) ? -1 : sampler_.below(std::ssize(numbers)),
                style = sampler_.below(5);
  const double special = sampler_.special(),
               factor = sampler_.one_of({0.5, 0.99, 0.999, 1.0005, 1.003, 1.02, 2.0});
  const double step =
      sampler_.one_of({1, -1, node_->output()->type.rank(), -node_->output()->type.rank()});
  if (style == 4) sampler_.shuffle(numbers);
  for (int64_t i = 0; i < std::ssize(numbers) && style < 4; ++i) {
    double& number = numbers[i];
    if (one < 0 || one == i)
      number = style == 0 ? -number : style == 1 ? special : real ? number * factor : number + step;
  }
  set_numbers(*leaf_, numbers);
}

void Mutator::round_values() {
  if (!leaf_->tensor || is_steering(*leaf_)) return;
  std::vector<double> numbers = leaf_->tensor.numbers();
  const double grid = sampler_.one_of({1, 1, 4, 100}), share = sampler_.one_of({0.3, 1.0});
  const bool counts = sampler_.chance(0.4);
  for (double& number : numbers) {
    if (sampler_.chance(share))
      number =
          counts ? static_cast<double>(sampler_.between(-2, 3)) : std::round(number * grid) / grid;
  }
  set_numbers(*leaf_, numbers);
}

void Mutator::toggle_constant() {
  if (!leaf_->type.sizes() || (leaf_->is_constant && is_steering(*leaf_) && sampler_.chance(0.7)))
    return;
  leaf_->is_constant = !leaf_->is_constant;
}

void Mutator::make_input() { leaf_->is_constant = is_steering(*leaf_); }

void Mutator::pick_constant() {
  for (int attempt = 0; attempt < 4 && !leaf_->is_constant; ++attempt)
    leaf_ = sampler_.pick(leaves_);
}

void Mutator::resize(Dim from, int64_t to) {
  replace_dim(from, to);
  if (!from.is_constant() || sampler_.chance(0.3)) return;
  for (Value* leaf : leaves_) {
    if (!is_steering(*leaf) || type_of(leaf->tensor) != leaf->type) continue;
    Ints numbers = leaf->tensor.integers();
    std::ranges::replace(numbers, from.value(), to);
    leaf->tensor = Tensor::from_integers(DType::I64, leaf->tensor.sizes(), numbers);
  }
}

void Mutator::replace_dim(Dim from, Dim to) {
  for (Value* leaf : leaves_) {
    if (!is_steering(*leaf) && (to.is_constant() || !leaf->is_constant))
      std::ranges::replace(*leaf->type.shape, from, to);
  }
}

void Mutator::set_numbers(Value& leaf, std::span<const double> numbers) {
  if (!leaf.is_constant &&
      !std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }))
    return;
  leaf.tensor = Tensor::from_numbers(DType::F64, leaf.tensor.sizes(), numbers);
}

}  // namespace rw::verify
