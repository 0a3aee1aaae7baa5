#include "verify/model/sample_inputs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/text.h"
#include "engine/ops/filled_dims.h"
#include "engine/ops/infer.h"
#include "engine/ops/inference.h"
#include "engine/ops/input_dims.h"

namespace rw::verify {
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

bool is_flag(const Value* input) {
  return input->type.dtype == DType::Bool && input->type.shape && product(*input->type.shape) == 1;
}

/// The elements of one input.
class ElementSampler {
 public:
  ElementSampler(const Value& input, const InputUse& use, const SizesByName& sizes,
                 const SampleOptions& options)
      : use_(use),
        options_(options),
        dtype_(input.type.dtype),
        random_(options.seed ^ stable_hash(input.name)) {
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
  bool is_wild() const { return options_.spread >= 1 && use_.takes_negatives; }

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
    if (dtype_ == DType::Bool) return static_cast<double>(random_.below(2));
    if (const std::optional<double> near = near_threshold()) return *near;
    const double spread = options_.spread > 0 ? options_.spread : 1;
    if (is_float(dtype_)) return random_.normal() * spread;
    const int64_t values = dtype_bits(dtype_) == 8 ? 256 : 32 * std::llround(std::ceil(spread));
    return static_cast<double>(random_.below(values) - (is_signed(dtype_) ? values / 2 : 0));
  }

  std::optional<double> near_threshold() {
    if (options_.spread < 1 || use_.thresholds.empty() || random_.below(2) == 0) return {};
    // Above, below and at each in turn, so that even a short input has them.
    const double threshold = use_.thresholds[(options_.seed + nears_ / 3) % use_.thresholds.size()];
    return threshold + std::array{1, -1, 0}[nears_++ % 3] * (1 + std::abs(threshold) / 4);
  }

  double element(int64_t index) {
    using enum InputUse::Role;
    switch (use_.role) {
      case Mask: return is_hidden(index) ? 0 : is_wild() ? number() : 1;
      case Bias: return is_hidden(index) ? use_.fill : number();
      case Positive: return options_.spread > 1 ? number() : std::abs(number());
      case Count: return static_cast<double>(1 + random_.below(3));
      case Index: {
        const int64_t limit = limit_.value_or(2), place = random_.below(limit);
        const std::optional<double> near = near_threshold();
        if (near && *near >= 0 && *near < static_cast<double>(limit)) return *near;
        // The widest set tries negative ones anyway, and is dropped if the model refuses them.
        const bool is_negative = (is_wild() || options_.spread > 100) && random_.below(4) == 0;
        return static_cast<double>(is_negative ? -1 - place : place);
      }
      case Number: break;
    }
    return number();
  }

  const InputUse& use_;
  const SampleOptions& options_;
  DType dtype_;
  Random random_;
  std::optional<int64_t> limit_;
  size_t nears_ = 0;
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
  assume_by_name(model_);
  const auto note_width = [&](Dim symbol, Dim size) {
    const bool is_width = std::ranges::any_of(model_.graph.inputs(), [&](const Value* input) {
      return input->type.rank() > 2 && input->type.shape->back() == symbol;
    });
    if (is_width && symbol.symbol_name() && size.is_constant() && size.value() > 1)
      widths_.emplace(*symbol.symbol_name(), size.value());
  };
  watch_meetings([&](Dim a, Dim b) { a.is_constant() ? note_width(b, a) : note_width(a, b); },
                 [&] { infer_model(model_); });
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
  sizes.insert(widths_.begin(), widths_.end());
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

bool InputSampler::has_flags() const { return std::ranges::any_of(model_.graph.inputs(), is_flag); }

NamedTensors InputSampler::sample(const SampleOptions& options) const {
  const SizesByName chosen = sizes(options);
  NamedTensors inputs;
  int flags = 0;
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
    if (is_flag(&input))
      tensor.set_integer(0, static_cast<int64_t>(options.seed >> flags++ % 3 & 1));
    inputs.push_back({input.name, std::move(tensor)});
  }
  return inputs;
}

}  // namespace rw::verify
