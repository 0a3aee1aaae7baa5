#include "runtime/compile/tile_body.h"

#include <algorithm>
#include <unordered_map>

#include "engine/ops/expand.h"
#include "runtime/compile/constants.h"
#include "runtime/compile/tile_formulas.h"

namespace rw::runtime {
namespace {

/// Stands for the product among the program's inputs, until the sources are counted.
constexpr int32_t kProductInput = -1;

bool is_tiled_type(const Type& type) {
  const DType dtype = type.dtype;
  return type.shape && (dtype == DType::F32 || dtype == DType::F16 || dtype == DType::BF16 ||
                        dtype == DType::Bool);
}

class TileLowering {
 public:
  TileLowering(const OpSet& ops, const Evaluator& evaluator) : ops_(ops), evaluator_(evaluator) {}

  std::optional<TileBody> lower_root(const Node& node) {
    Scope scope;
    for (size_t slot = 0; slot < node.inputs().size(); ++slot) {
      if (const Value* input = node.input(slot)) scope.try_emplace(input, Binding{.slot = slot});
    }
    if (!lower(node, scope)) return std::nullopt;
    for (const Value* result : node.outputs()) {
      if (result->index() > 0 && !result->is_read()) continue;
      const Term term = term_of(*result, scope);
      if (!term) return std::nullopt;
      body_.program.outputs.push_back(term.id);
      body_.results.push_back(
          {static_cast<size_t>(result->index()), scope[result].lacks_last_axis});
    }
    for (tile::Instruction& instruction : body_.program.instructions) {
      if (instruction.input == kProductInput)
        instruction.input = static_cast<int32_t>(body_.sources.size());
    }
    return std::move(body_);
  }

 private:
  /// A value of some graph: an input of the root node, or a term, or both once it is loaded.
  struct Binding {
    std::optional<size_t> slot;
    Term term;
    bool lacks_last_axis = false;
  };
  using Scope = std::unordered_map<const Value*, Binding>;

  static std::optional<TileSource> source_of(const Value& value, Scope& scope) {
    if (value.is_constant) return TileSource{value.type.dtype, value.tensor};
    const std::optional<size_t> slot = scope[&value].slot;
    return slot ? std::optional(TileSource{value.type.dtype, {}, *slot}) : std::nullopt;
  }

  static bool is_number(const Value& value) {
    return value.is_constant && value.tensor.count() == 1 && is_computable(value.type.dtype);
  }

  /// False if a tile program cannot hold the value.
  Term term_of(const Value& value, Scope& scope) {
    if (scope[&value].term) return scope[&value].term;
    tile::Instruction instruction;
    if (is_number(value)) {
      instruction.literal = static_cast<float>(value.tensor.number(0));
    } else if (const auto source = source_of(value, scope); source && is_tiled_type(value.type)) {
      instruction = {.op = tile::Op::Input, .input = static_cast<int32_t>(body_.sources.size())};
      body_.sources.push_back(*source);
    } else {
      return {};
    }
    return scope[&value].term = append_instruction(body_.program, instruction);
  }

  bool lower(const Node& node, Scope& scope) {
    if (ops_.has_own_body(node)) return lower_body(node, scope);
    const auto extra_results = node.outputs().subspan(1);
    if (!is_tiled_type(node.output()->type) || std::ranges::any_of(extra_results, &Value::is_read))
      return false;
    return node.op == "MatMul" ? lower_product(node, scope) : lower_formula(node, scope);
  }

  bool lower_body(const Node& node, Scope& outer) {
    const Graph graph = expand_node(ops_, node);
    Scope inner;
    auto parameter = graph.inputs().begin();
    for (const Value* input : node.inputs()) {
      if (input) inner[*parameter++] = outer[input];
    }
    for (const Node* step : graph.sorted_nodes()) {
      if (!fold_in_place(ops_, evaluator_, *step) && !lower(*step, inner)) return false;
    }
    for (const Value* result : node.outputs()) {
      const Value& given = *graph.outputs()[result->index()].value;
      term_of(given, inner);
      outer[result] = inner[&given];
    }
    return true;
  }

  bool lower_product(const Node& node, Scope& scope) {
    const auto x = source_of(*node.input(0), scope), w = source_of(*node.input(1), scope);
    if (!body_.factors.empty() || !x || !w || node.input(1)->type.rank() != 2) return false;
    body_.factors = {*x, *w};
    scope[node.output()].term =
        append_instruction(body_.program, {.op = tile::Op::Input, .input = kProductInput});
    return true;
  }

  bool lower_formula(const Node& node, Scope& scope) {
    const bool reduces = is_tiled_reduction(node.op);
    std::vector<Term> terms;
    // A value that lost its last axis broadcasts differently, so it mixes only with its like.
    bool has_short = false, has_whole = false;
    for (const Value* input : reduces ? node.inputs().first(1) : node.inputs()) {
      terms.push_back(input ? term_of(*input, scope) : Term());
      if (!input || is_number(*input)) continue;
      if (!terms.back()) return false;
      (scope[input].lacks_last_axis ? has_short : has_whole) = true;
    }
    if (has_short && (has_whole || works_along_rows(node.op))) return false;
    const std::optional<Term> result = apply_formula(node, terms);
    if (!result) return false;
    const bool drops_axis = reduces && node.attributes.get_or<int64_t>("keepdims", 1) == 0;
    scope[node.output()] = {.term = *result, .lacks_last_axis = has_short || drops_axis};
    return true;
  }

  const OpSet& ops_;
  const Evaluator& evaluator_;
  TileBody body_;
};

}  // namespace

Tiles TileBody::placed(
    absl::FunctionRef<std::shared_ptr<const void>(const TileSource&)> place) const {
  const auto placed = [&](const TileSource& source) -> Tiles::Source {
    if (!source.constant) return {source.slot};
    return {0, source.dtype, source.constant.sizes(), place(source)};
  };
  Tiles tiles{.program = program, .results = results};
  std::ranges::transform(sources, std::back_inserter(tiles.sources), placed);
  std::ranges::transform(factors, std::back_inserter(tiles.factors), placed);
  return tiles;
}

std::optional<TileBody> lower_to_tiles(const OpSet& ops, const Evaluator& evaluator,
                                       const Node& node) {
  return TileLowering(ops, evaluator).lower_root(node);
}

}  // namespace rw::runtime
