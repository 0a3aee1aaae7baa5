#pragma once

#include "engine/graph/attribute.h"

namespace rw {

/// The attributes, with that `rw.activation` and parameters that no kernel would assume.
inline Attributes activated(const std::string& name, Attributes attributes = {}) {
  attributes.set("rw.activation", name);
  attributes.set("rw.activation.alpha", 0.25F);
  attributes.set("rw.activation.beta", 0.75F);
  return attributes;
}

}  // namespace rw
