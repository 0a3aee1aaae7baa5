#pragma once

// Loading, inspecting and saving a model.

#include <optional>

#include "rwengine/tensor.h"

#pragma GCC visibility push(default)
namespace rwengine {

class Rules;

/// Sizes by the name of an input dim.
using Dims = std::map<std::string, int64_t>;

/// An input or an output of a model.
struct Port {
  std::string name;
  DType dtype = DType::Undefined;
  /// Empty if even the rank is unknown. A dim that is not fixed is -1.
  std::optional<Shape> shape;
  /// As in a rule: "f32[batch, 4]".
  std::string type;
  /// A run may leave this input out.
  bool has_default = false;
};

/// A graph and its weights. It never changes; copies share everything, also between threads.
class Model {
 public:
  Model(const Model&) = default;
  Model& operator=(const Model&) = default;

  /// Reads `.onnx`, or `.json` of ours or Paddle's. Large weights stay mapped from their file.
  static Model load(const std::filesystem::path& path);
  /// The same for a Paddle model that needs ops which `rules` defines.
  static Model load(const std::filesystem::path& path, const Rules& rules);
  /// Writes the format that the extension names, whole or not at all.
  void save(const std::filesystem::path& path) const;

  std::vector<Port> inputs() const;
  std::vector<Port> outputs() const;
  /// How many nodes have this op, such as "MatMul" or "rw.Linear", subgraphs included.
  int64_t count(const std::string& op) const;
  /// One line a node, for people.
  std::string listing() const;
  /// Seeded inputs on which it can run. A leading dim is 1 and any other 8, unless `dims` says.
  Tensors sample_inputs(const Dims& dims = {}, uint64_t seed = 0) const;

 private:
  friend struct detail::Access;
  Model() = default;
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace rwengine
#pragma GCC visibility pop
