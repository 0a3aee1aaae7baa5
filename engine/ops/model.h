#pragma once

// A graph with its ops and its file's metadata.

#include <map>
#include <string>
#include <vector>

#include "engine/graph/graph.h"
#include "engine/ops/op_set.h"

namespace rw {

/// The opset whose form every known op has in memory, in rules and in JSON.
constexpr int kCanonicalOpset = 23;

struct Model {
  Graph graph;
  /// The standard and shipped ops, and the definitions that the file carried.
  OpSet ops;
  /// The versions that ONNX export writes, by domain; "ai.onnx" is the default domain.
  std::map<std::string, int64_t> opsets{{"ai.onnx", kCanonicalOpset}};
  std::vector<std::pair<std::string, std::string>> metadata;
  /// Serialised ONNX fields that are only carried.
  std::string extra;

  Model clone() const { return {graph.clone(), ops, opsets, metadata, extra}; }
};

}  // namespace rw
