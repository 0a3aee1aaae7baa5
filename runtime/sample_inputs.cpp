#include "runtime/sample_inputs.h"

#include <algorithm>
#include <cctype>
#include <deque>
#include <set>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/ops/expand.h"
#include "runtime/random.h"

namespace rw {
namespace {

using SizesByName = std::map<std::string, int64_t>;

bool is_named_like(const Value& input, std::string_view word) {
  const auto lower = [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); };
  return !std::ranges::search(input.name, word, {}, lower).empty();
}

bool is_mask(const Value& input) { return is_named_like(input, "mask"); }

std::optional<int64_t> size_in(const SizesByName& sizes, Dim dim) {
  return dim.evaluate([&](const std::string& name) {
    const auto found = sizes.find(name);
    return found == sizes.end() ? std::nullopt : std::optional(found->second);
  });
}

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

/// A decoder's mask covers its cache and its new tokens, though exporters give it a dim of its own.
int64_t attended_length(const Graph& graph, const SizesByName& sizes, int64_t fallback) {
  std::optional<int64_t> tokens, cached;
  for (const Value* input : graph.inputs()) {
    const int rank = input->type.rank();
    if (is_mask(*input) || rank < 2) continue;
    if (rank < 4 && !tokens) tokens = size_in(sizes, (*input->type.shape)[1]);
    if (rank == 4 && !cached) cached = size_in(sizes, (*input->type.shape)[2]);
  }
  return tokens ? *tokens + cached.value_or(0) : fallback;
}

SizesByName choose_sizes(const Model& model, const SampleOptions& options) {
  check_dim_names(model.graph, options.dims);
  SizesByName sizes = options.dims;
  for (const Value* input : model.graph.inputs()) {
    for (int axis = 0; input->tensor && axis < input->type.rank(); ++axis) {
      const std::string* name = (*input->type.shape)[axis].symbol_name();
      if (name && axis < input->tensor.rank()) sizes.emplace(*name, input->tensor.sizes()[axis]);
    }
  }
  for (const bool of_masks : {false, true}) {
    for (const Value* input : model.graph.inputs()) {
      for (int axis = 0; is_mask(*input) == of_masks && axis < input->type.rank(); ++axis) {
        const int64_t wanted = axis == 0 && input->type.rank() > 1 ? options.batch
                               : of_masks ? attended_length(model.graph, sizes, options.length)
                                          : options.length;
        for (const Dim symbol : (*input->type.shape)[axis].symbols()) {
          const auto assumed = model.assumptions.find(*symbol.symbol_name());
          const Bounds bounds =
              assumed == model.assumptions.end() ? symbol.bounds() : assumed->second;
          sizes.emplace(*symbol.symbol_name(), std::max(bounds.low, std::min(wanted, bounds.high)));
        }
      }
    }
  }
  return sizes;
}

/// Follows an integer input to the tables that it indexes, also inside bodies and subgraphs.
class IndexLimit {
 public:
  IndexLimit(const OpSet& ops, const SizesByName& sizes) : ops_(ops), sizes_(sizes) {}

  /// The size of the smallest such table, if there is one.
  std::optional<int64_t> find(const Value& input) {
    reach(input, 0);
    while (!pending_.empty()) {
      const auto [value, offset] = pending_.back();
      pending_.pop_back();
      for (const Use& use : value->uses()) visit(*use.node, use.slot, offset);
    }
    return limit_;
  }

 private:
  /// `offset` is what has been added to the input on the way.
  void reach(const Value& value, int64_t offset) {
    if (is_integer(value.type.dtype) && seen_.insert(&value).second)
      pending_.emplace_back(&value, offset);
  }

  void note_table(const Value& table, int64_t axis, int64_t offset) {
    const int rank = table.type.rank();
    if (axis < -rank || axis >= rank) return;
    const std::optional<int64_t> size = size_in(sizes_, (*table.type.shape)[(axis + rank) % rank]);
    if (size) limit_ = std::clamp<int64_t>(*size - offset, 1, limit_.value_or(INT64_MAX));
  }

  void visit(const Node& node, size_t slot, int64_t offset) {
    const OpName op = node.op;
    if (slot >= node.inputs().size()) {
      for (const Graph* body : node.subgraphs()) {
        for (const Value* capture : body->captures()) {
          if (capture->index() + node.inputs().size() == slot) reach(*capture, offset);
        }
      }
    } else if (ops_.has_own_body(node)) {
      const auto absent = std::ranges::count(node.inputs().first(slot), nullptr);
      bodies_.push_back(expand_node(ops_, node));
      reach(*bodies_.back().inputs()[slot - absent], offset);
    } else if (slot == 1 && (op == "Gather" || op == "GatherElements" || op == "ScatterElements")) {
      note_table(*node.input(0), node.attributes.get_or<int64_t>("axis", 0), offset);
    } else if (slot == 1 && (op == "GatherND" || op == "ScatterND")) {
      for (int axis = 0; axis < node.input(0)->type.rank(); ++axis)
        note_table(*node.input(0), axis, offset);
    } else if (slot == 1 &&
               (op == "NegativeLogLikelihoodLoss" || op == "SoftmaxCrossEntropyLoss")) {
      note_table(*node.input(0), 1, offset);
    } else if (slot == 3 && op == "RotaryEmbedding") {
      note_table(*node.input(1), 0, offset);
    } else if (op == "Add" && node.input(1 - slot)->is_constant &&
               node.input(1 - slot)->tensor.count() == 1) {
      reach(*node.output(),
            offset + std::clamp<int64_t>(node.input(1 - slot)->tensor.integer(0), 0, INT32_MAX));
    } else if (op != "Shape" && op != "Size") {
      for (const Value* result : node.outputs()) reach(*result, offset);
    }
  }

  const OpSet& ops_;
  const SizesByName& sizes_;
  std::deque<Graph> bodies_;
  std::vector<std::pair<const Value*, int64_t>> pending_;
  std::set<const Value*> seen_;
  std::optional<int64_t> limit_;
};

Tensor sample_tensor(const Model& model, const Value& input, const SizesByName& sizes,
                     const SampleOptions& options) {
  const DType dtype = input.type.dtype;
  if (!is_computable(dtype) || !input.type.shape) {
    fail("cannot make up the input '{}' of type {}", printable(input.name),
         printable(to_string(input.type)));
  }
  Sizes shape;
  for (const Dim dim : *input.type.shape) shape.push_back(size_in(sizes, dim).value_or(-1));
  Tensor tensor = Tensor::allocate(dtype, shape);
  const int64_t count = tensor.count(), row = shape.empty() ? 1 : shape.back();
  Random random(options.seed ^ stable_hash(input.name));
  const auto fill = [&](FunctionRef<double(int64_t)> element) {
    for (int64_t i = 0; i < count; ++i) tensor.set_number(i, element(i));
    return tensor;
  };
  if (is_mask(input))
    return fill([&](int64_t i) { return options.padded && i >= count - row / 2 ? 0.0 : 1.0; });
  if (is_float(dtype)) return fill([&](int64_t) { return random.normal(); });
  const std::optional<int64_t> limit =
      dtype == DType::Bool ? 2 : IndexLimit(model.ops, sizes).find(input);
  const bool counts_up = is_named_like(input, "position");
  return fill([&](int64_t i) {
    if (counts_up) return static_cast<double>(i % row % limit.value_or(row));
    // Small and not zero suits a count, a divisor or an exponent.
    return static_cast<double>(limit ? random.below(*limit) : 1 + random.below(3));
  });
}

}  // namespace

NamedTensors sample_inputs(const Model& model, const SampleOptions& options) {
  const SizesByName sizes = choose_sizes(model, options);
  NamedTensors inputs;
  for (const Value* input : model.graph.inputs()) {
    if (!input->tensor)
      inputs.push_back({input->name, sample_tensor(model, *input, sizes, options)});
  }
  return inputs;
}

}  // namespace rw
