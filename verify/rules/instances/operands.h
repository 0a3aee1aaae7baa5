#pragma once

#include <optional>
#include <span>

#include "verify/rules/instances/instance.h"

// Guesses at the inputs and attributes that make a node well formed. Inference has the last word.
namespace rw::verify {

/// What a value should be like.
struct TypeHint {
  Type type;
  /// Set where the op needs particular numbers, such as axes.
  Tensor contents;
  bool is_constant = false;
  /// The rule demands this shape.
  bool is_exact = false;
};

/// A node whose inputs are being chosen.
struct Site {
  const Schema& schema;
  /// Null where not yet chosen.
  std::vector<Value*> inputs;
  Attributes attributes;
  size_t result_count = 1;
  /// What its result should be like; either part may be unknown.
  Type result;
};

TypeHint suggest_input(const Site& site, size_t slot, const InstanceDraft& draft, Sampler& sampler);
std::optional<Attribute> suggest_attribute(const Site& site, const AttributeSpec& spec,
                                           const InstanceDraft& draft, Sampler& sampler);
/// A name that the body of a fused op or extension attribute tests for, or one from the rule.
std::string suggest_word(const Body* body, Sampler& sampler);

/// A new input or constant with data.
Value* add_hinted_leaf(const TypeHint& hint, std::string name, InstanceDraft& draft,
                       Sampler& sampler);

}  // namespace rw::verify
