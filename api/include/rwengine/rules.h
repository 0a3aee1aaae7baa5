#pragma once

// Loading `.rw` rules, and applying them to a model.

#include <stdexcept>

#include "rwengine/model.h"

#pragma GCC visibility push(default)
namespace rwengine {

/// The rewritten model gives other results. The message names the first guilty rewrite.
class VerificationError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// As the options of `rwengine apply` with these names.
struct ApplyOptions {
  std::string target{};
  Dims dims{};
  std::vector<std::string> only{}, skip{};
  /// Throws a VerificationError if the results change.
  bool verify = false;
  /// The lossy packs to use, such as "int8".
  std::vector<std::string> lossy{};
};

struct Applied {
  Model model;
  /// How often each rule in use fired, by name.
  std::map<std::string, int64_t> hits;
  /// Of fusions that narrowly missed a site, and of ops that stand in their way.
  std::vector<std::string> warnings;
  /// Under `lossy`, each output's relative error on made-up inputs.
  std::map<std::string, double> errors{};
};

/// As the options of `rwengine grad` with these names.
struct GradOptions {
  /// The named constants become inputs, with their values as defaults.
  bool weights_as_inputs = false;
  /// The shipped rules fuse the forward pass first.
  bool fuse = true;
};

struct Differentiated {
  /// It has an input `y.grad` for each float output `y`, and an output `a.grad` for each of `wrt`.
  Model model;
  /// With each `*` filled in.
  std::vector<std::string> wrt;
  /// Of names on which no output depends.
  std::vector<std::string> warnings;
};

/// Checked rules and the ops that they define. They never change; copies share everything.
class Rules {
 public:
  /// No rules, and only the standard and shipped ops.
  Rules();
  Rules(const Rules&) = default;
  Rules& operator=(const Rules&) = default;

  static Rules shipped();
  /// A `.rw` file, or a folder of them.
  static Rules load(const std::filesystem::path& path);
  /// Its imports are relative to the working directory.
  static Rules parse(const std::string& text);
  /// As if both had been loaded together.
  Rules operator+(const Rules& other) const;

  [[nodiscard]] Applied apply(const Model& model, const ApplyOptions& options = {}) const;
  /// Adds the backward pass for the inputs and constants `wrt`. The derivatives of these rules go
  /// before the shipped ones. Throws for an op on the path that has none.
  [[nodiscard]] Differentiated grad(const Model& model, const std::vector<std::string>& wrt,
                                    const GradOptions& options = {}) const;

 private:
  friend struct detail::Access;
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace rwengine
#pragma GCC visibility pop
