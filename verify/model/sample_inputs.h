#pragma once

// Makes up inputs that a model accepts.

#include <cstdint>
#include <map>
#include <string>

#include "engine/ops/model.h"
#include "verify/model/input_use.h"

namespace rw::verify {

/// What the masks hide, in their last batch row unless scattered.
enum class Padding : uint8_t { None, Right, Left, Whole, Scattered };

struct SampleOptions {
  /// Sizes by the name of an input dim. A name that no input has is an error.
  std::map<std::string, int64_t> dims;
  uint64_t seed = 0;
  /// For the dims not given: leading ones, and the others. The model's bounds come first.
  int64_t batch = 1, length = 8;
  Padding padding = Padding::None;
  /// Each further dim is this much longer than the one before.
  int64_t stagger = 0;
  /// The dims that may be empty, as a cache's length may, are.
  bool empties = false;
  /// Above 0, numbers are this wide, lie about the constants that they are compared with, and
  /// are negative wherever the graph allows.
  double spread = 0;
};

using SizesByName = std::map<std::string, int64_t>;

/// Makes up seeded inputs that a model can run on, by how it uses each: floats are standard normal,
/// integers that index a table lie within it, and masks hold 0 and 1. Inputs with defaults are
/// left out.
class InputSampler {
 public:
  explicit InputSampler(const Model& model);

  /// Inferred, with one size for each name.
  const Model& model() const { return model_; }
  /// Whether an input is a single bool. Seeds 0 to 7 give three such all their combinations.
  bool has_flags() const;
  SizesByName sizes(const SampleOptions& options) const;
  NamedTensors sample(const SampleOptions& options) const;

 private:
  int64_t attended_length(const SizesByName& sizes, int64_t fallback) const;

  Model model_;
  /// For each input.
  std::vector<InputUse> uses_;
  /// Last axes that a file leaves open, such as the head size of a cache, and the graph does not.
  SizesByName widths_;
};

inline NamedTensors sample_inputs(const Model& model, const SampleOptions& options = {}) {
  return InputSampler(model).sample(options);
}

/// Empty if it has a symbol that `sizes` lacks.
std::optional<int64_t> size_in(const SizesByName& sizes, Dim dim);

}  // namespace rw::verify
