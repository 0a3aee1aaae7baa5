#include "engine/ops/body_memo.h"

namespace rw {
namespace {

std::vector<uint64_t> body_fingerprints(const OpSet& ops, const Node& node) {
  std::vector<uint64_t> fingerprints;
  if (const auto& body = ops.find(node.op)->body) fingerprints.push_back(body->fingerprint);
  for (const Extension* extension : ops.extensions_on(node))
    fingerprints.push_back(extension->body->fingerprint);
  return fingerprints;
}

bool same_facts(const std::optional<Value>& seen, const Value* input) {
  if (!seen || !input) return !seen && !input;
  if (seen->type != input->type || seen->elements != input->elements) return false;
  return seen->is_constant == input->is_constant &&
         (!seen->tensor || seen->tensor == input->tensor);
}

}  // namespace

BodyKey::BodyKey(const OpSet& ops, const Node& node)
    : op_(node.op),
      results_(node.outputs().size()),
      fingerprints_(body_fingerprints(ops, node)),
      attributes_(node.attributes) {
  for (const Value* input : node.inputs()) {
    std::optional<Value>& seen = inputs_.emplace_back();
    if (input) copy_facts(*input, seen.emplace());
    if (input && seen->tensor.count() > kSteeringElements) seen->tensor = Tensor();
  }
}

bool BodyKey::fits(const OpSet& ops, const Node& node) const {
  return op_ == node.op && results_ == node.outputs().size() && attributes_ == node.attributes &&
         std::ranges::equal(inputs_, node.inputs(), same_facts) &&
         fingerprints_ == body_fingerprints(ops, node);
}

}  // namespace rw
