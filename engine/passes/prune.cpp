#include "engine/passes/prune.h"

#include <array>

#include "engine/ops/sparsity.h"
#include "engine/ops/use_walk.h"

namespace rw::passes {
namespace {

/// How the model reads a matrix.
struct MatrixRoles {
  /// Per axis, whether some layer sums along it.
  std::array<bool, 2> reduced{};
  /// A reader that is no such layer, in words.
  std::string other;
  /// The values that stand for the matrix inside If and Loop bodies.
  std::vector<Value*> captures;
};

/// The axis of its weights along which a fully connected layer sums.
std::optional<int> reduction_axis(Use use) {
  const Node& node = *use.node;
  if (use.slot != 1) return std::nullopt;
  if (node.op == "MatMul") return 0;
  if (node.op == "Gemm") return node.attributes.get_or<int64_t>("transB", 0) != 0;
  return std::nullopt;
}

/// Looks through the copies, casts and transposes that exporters put between weights and layers.
MatrixRoles find_roles(const OpSet& ops, const Value& matrix) {
  MatrixRoles roles;
  UseWalk walk(ops);
  std::vector<std::pair<const Value*, bool>> pending{{&matrix, false}};
  while (!pending.empty()) {
    const Value& value = *pending.back().first;
    const bool transposed = pending.back().second;
    pending.pop_back();
    if (value.is_output()) roles.other = "an output";
    const auto follow = [&](Value& same) {
      pending.emplace_back(&same, transposed);
      if (same.kind() == Value::Kind::Capture && same.tensor.shares_bytes_with(matrix.tensor))
        roles.captures.push_back(&same);
    };
    walk.step(value, follow, [&](Use use) {
      const Node& reader = *use.node;
      if (const std::optional<int> axis = reduction_axis(use)) {
        roles.reduced[(*axis == 1) != transposed] = true;
      } else if (reader.op == "Identity" || reader.op == "Cast") {
        pending.emplace_back(reader.output(), transposed);
      } else if (reader.op == "Transpose") {
        const bool swaps = reader.attributes.get_or<Ints>("perm", {1, 0}) != Ints{0, 1};
        pending.emplace_back(reader.output(), transposed != swaps);
      } else if (!has_trait(reader.op, Trait::ReadsShape)) {
        roles.other = "read by " + describe(walk.origin(reader));
      }
    });
  }
  return roles;
}

/// Prunes `matrix`, or says why not.
std::string prune_matrix(Value& matrix, const MatrixRoles& roles) {
  if (!roles.other.empty()) return "it is also " + roles.other;
  if (roles.reduced[0] && roles.reduced[1]) return "layers sum along both of its axes";
  const Sizes sizes = matrix.tensor.sizes();
  if (sizes[roles.reduced[1]] % kSparseGroup != 0)
    return "its reduction axis is not a multiple of 4";
  // Groups along the last axis are neighbours in memory, as in a single column.
  const Tensor grouped =
      roles.reduced[1] ? matrix.tensor.reshaped({matrix.tensor.count(), 1}) : matrix.tensor;
  if (is_sparse(grouped)) return "it is 2:4 already";
  matrix.tensor = pruned(grouped).reshaped(sizes);
  for (Value* capture : roles.captures) capture->tensor = matrix.tensor;
  return "";
}

}  // namespace

std::vector<PruneOutcome> prune_model(Model& model) {
  std::vector<PruneOutcome> outcomes;
  std::vector<Graph*> graphs{&model.graph};
  for (size_t next = 0; next < graphs.size(); ++next) {
    for (Value* constant : graphs[next]->constants()) {
      if (!has_row_groups(constant->tensor, 1)) continue;
      const MatrixRoles roles = find_roles(model.ops, *constant);
      if (roles.reduced[0] || roles.reduced[1])
        outcomes.push_back({constant->name, constant->type, prune_matrix(*constant, roles)});
    }
    for (const Node* node : graphs[next]->sorted_nodes()) {
      for (Graph* body : node->subgraphs()) graphs.push_back(body);
    }
  }
  return outcomes;
}

}  // namespace rw::passes
