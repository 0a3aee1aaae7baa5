#pragma once

// A call is a node decoded once, by operand name, for every device: the slots of its operands, and
// its settings. Its `decode` gives nothing for a node that no kernel should take.

#include <initializer_list>

#include "runtime/interface/kernel.h"

namespace rw::calls {

/// Registers a kernel that is bound to the decoded call, for each of `ops`. A call with an
/// `activation` computes `rw.activation`.
template <class Call>
void add_decoded(KernelRegistry& registry, std::initializer_list<const char*> ops, const char* name,
                 std::unique_ptr<Kernel> (*bind)(NodeInfo&, const Call&),
                 const char* device = "cpu", const std::vector<std::string>& additions = {}) {
  const auto bind_decoded = [bind](NodeInfo& node) -> std::unique_ptr<Kernel> {
    const std::optional<Call> call = Call::decode(node);
    return call ? bind(node, *call) : nullptr;
  };
  KernelDef kernel{.name = name, .bind = bind_decoded, .device = device, .additions = additions};
  if constexpr (requires { &Call::activation; }) kernel.extensions.push_back({"rw.activation"});
  for (const char* op : ops) {
    kernel.op = op;
    registry.add(kernel);
  }
}

inline bool is_set(const NodeInfo& node, std::string_view flag) { return node.number(flag) == 1; }

inline float float_of(const NodeInfo& node, std::string_view name, float fallback = 0) {
  return static_cast<float>(node.number(name).value_or(fallback));
}

}  // namespace rw::calls
