#include "verify/model/sample_inputs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/text.h"
#include "engine/ops/filled_dims.h"
#include "engine/ops/infer.h"
#include "engine/ops/input_dims.h"

namespace rw {
namespace {

void check_dim_names(const Graph& graph, const SizesByName& given) {
  std::set<std::string> known;
  for (const Value* input : graph.inputs()) {
    for (const Dim dim : input->type.shape.value_or(Shape())) {
      for (const Dim symbol : dim.symbols()) {
        if (!symbol.is_opaque()) known.insert(*symbol.symbol_name());
      }
    }
  }
  const std::vector<std::string> names(known.begin(), known.end());
  for (const auto& [name, size] : given) {
    if (known.contains(name)) continue;
    fail("no input has a dim '{}'{}\nThe dims are: {}", printable(name),
         printable(suggestion(name, names)),
         names.empty() ? "all fixed" : printable(join(names, ", ")));
  }
}

/// The elements of one input.
class ElementSampler {
 public:
  ElementSampler(const Value& input, const InputUse& use, const SizesByName& sizes,
                 const SampleOptions& options)
      : use_(use),
        options_(options),
        dtype_(input.type.dtype),
        seed_(options.seed ^ stable_hash(input.name)),
        random_(seed_) {
    for (const auto& [dim, offset] : use.tables) {
      if (const std::optional<int64_t> size = size_in(sizes, dim))
        limit_ = std::clamp<int64_t>(*size - offset, 1, limit_.value_or(INT64_MAX));
    }
  }

  void fill(Tensor& tensor) {
    count_ = tensor.count();
    row_ = tensor.rank() == 0 ? 1 : tensor.sizes().back();
    for (int64_t i = 0; i < count_; ++i) tensor.set_number(i, element(i));
  }

 private:
  bool is_wild() const { return options_.spread > 0 && use_.takes_negatives; }

  bool is_hidden(int64_t index) {
    const int64_t along = index - (count_ - row_);
    switch (options_.padding) {
      case Padding::None: return false;
      case Padding::Right: return along >= row_ - row_ / 2;
      case Padding::Left: return along >= 0 && along < row_ / 2;
      case Padding::Whole: return along >= 0;
      case Padding::Scattered: return random_.below(3) == 0;
    }
    return false;
  }

  double number() {
    // One flag, such as a merged decoder's, takes its two values in turn.
    if (dtype_ == DType::Bool)
      return static_cast<double>((count_ == 1 ? seed_ : random_.next()) % 2);
    if (options_.spread > 0 && !use_.thresholds.empty() && random_.below(2) == 0) {
      const double threshold = use_.thresholds[random_.below(std::ssize(use_.thresholds))];
      return threshold + static_cast<double>(random_.below(3) - 1) * (1 + std::abs(threshold) / 4);
    }
    if (is_float(dtype_)) return random_.normal() * std::max(options_.spread, 1.0);
    const int64_t values = dtype_bits(dtype_) == 8 ? 256 : 32;
    return static_cast<double>(random_.below(values) - (is_signed(dtype_) ? values / 2 : 0));
  }

  double element(int64_t index) {
    using enum InputUse::Role;
    switch (use_.role) {
      case Mask: return is_hidden(index) ? 0 : is_wild() ? number() : 1;
      case Bias: return is_hidden(index) ? use_.fill : number();
      case Positive: return options_.spread > 1 ? number() : std::abs(number());
      case Count: return static_cast<double>(1 + random_.below(3));
      case Index: {
        const int64_t place = random_.below(limit_.value_or(2));
        return static_cast<double>(is_wild() && random_.below(4) == 0 ? -1 - place : place);
      }
      case Number: break;
    }
    return number();
  }

  const InputUse& use_;
  const SampleOptions& options_;
  DType dtype_;
  uint64_t seed_;
  Random random_;
  std::optional<int64_t> limit_;
  int64_t count_ = 0, row_ = 1;
};

}  // namespace

std::optional<int64_t> size_in(const SizesByName& sizes, Dim dim) {
  return dim.evaluate([&](const std::string& name) {
    const auto found = sizes.find(name);
    return found == sizes.end() ? std::nullopt : std::optional(found->second);
  });
}

InputSampler::InputSampler(const Model& model) : model_(model.clone()) {
  assume_by_name(model_.graph);
  infer_model(model_);
  for (const Value* input : model_.graph.inputs())
    uses_.push_back(find_input_use(model_.ops, *input));
}

/// A decoder's mask covers its cache and its new tokens, though exporters give it a dim of its own.
int64_t InputSampler::attended_length(const SizesByName& sizes, int64_t fallback) const {
  std::optional<int64_t> tokens, cached;
  for (size_t place = 0; place < uses_.size(); ++place) {
    const Type& type = model_.graph.inputs()[place]->type;
    if (uses_[place].hides() || type.rank() < 2) continue;
    if (type.rank() < 4 && !tokens) tokens = size_in(sizes, (*type.shape)[1]);
    if (type.rank() == 4 && !cached) cached = size_in(sizes, (*type.shape)[2]);
  }
  return tokens ? *tokens + cached.value_or(0) : fallback;
}

SizesByName InputSampler::sizes(const SampleOptions& options) const {
  const std::vector<Value*>& inputs = model_.graph.inputs();
  check_dim_names(model_.graph, options.dims);
  SizesByName sizes = options.dims;
  for (const Value* input : inputs) {
    for (int axis = 0; input->tensor && axis < input->type.rank(); ++axis) {
      const std::string* name = (*input->type.shape)[axis].symbol_name();
      if (name && axis < input->tensor.rank()) sizes.emplace(*name, input->tensor.sizes()[axis]);
    }
  }
  int64_t length = options.length;
  for (const bool of_masks : {false, true}) {
    for (size_t place = 0; place < inputs.size(); ++place) {
      const Type& type = inputs[place]->type;
      for (int axis = 0; uses_[place].hides() == of_masks && axis < type.rank(); ++axis) {
        for (const Dim symbol : (*type.shape)[axis].symbols()) {
          const bool is_batch = axis == 0 && type.rank() > 1;
          const Bounds bounds = symbol.bounds();
          const int64_t wanted = of_masks && !is_batch ? attended_length(sizes, options.length)
                                 : options.empties && !symbol.is_opaque() && bounds.low == 0 ? 0
                                 : is_batch ? options.batch
                                            : length;
          const int64_t size = std::max(bounds.low, std::min(wanted, bounds.high));
          if (sizes.emplace(*symbol.symbol_name(), size).second && !is_batch)
            length += options.stagger;
        }
      }
    }
  }
  return sizes;
}

NamedTensors InputSampler::sample(const SampleOptions& options) const {
  const SizesByName chosen = sizes(options);
  NamedTensors inputs;
  for (size_t place = 0; place < uses_.size(); ++place) {
    const Value& input = *model_.graph.inputs()[place];
    if (input.tensor) continue;
    if (!is_computable(input.type.dtype) || !input.type.shape) {
      fail("cannot make up the input '{}' of type {}", printable(input.name),
           printable(to_string(declared_type(input))));
    }
    Sizes shape;
    for (const Dim dim : *input.type.shape) shape.push_back(size_in(chosen, dim).value_or(-1));
    Tensor tensor = Tensor::allocate(input.type.dtype, shape);
    ElementSampler(input, uses_[place], chosen, options).fill(tensor);
    inputs.push_back({input.name, std::move(tensor)});
  }
  return inputs;
}

}  // namespace rw
