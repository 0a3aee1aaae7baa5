#pragma once

// The files beside a model that hold its weights.

#include <absl/functional/function_ref.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/base/progress.h"
#include "engine/io/files/atomic_file.h"
#include "engine/io/files/mapped_file.h"

struct XXH3_state_s;

namespace rw::io {

/// Opens the files that a model names, each once.
class WeightSources {
 public:
  explicit WeightSources(std::filesystem::path model) : model_(std::move(model)) {}

  /// Throws unless `location`, with links resolved, lies in the model's folder or in the folder
  /// that the model file links into.
  const MappedFile& open(const std::string& location);

 private:
  std::filesystem::path model_;
  std::map<std::string, MappedFile> files_;
};

/// Runs `work`, and lists the files that any WeightSources opened on this thread meanwhile.
std::vector<std::filesystem::path> weights_opened_by(absl::FunctionRef<void()> work);

/// The weights beside a model that is being saved: `STEM.HASH.EXTENSION`. As the name follows from
/// the contents, they never replace other weights that an earlier model file needs.
class WeightSink {
 public:
  explicit WeightSink(const std::filesystem::path& model);

  void write(std::string_view bytes);
  uint64_t size() const { return file_.size(); }
  /// Ends the writing, and gives the file's name.
  std::string finish();
  AtomicFile& file() { return file_; }

 private:
  std::string stem_, extension_;
  AtomicFile file_;
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> hash_;
};

/// Commits the weights, if any, and then the model. Then removes the weights that we wrote for the
/// file that it replaced, unless another file in the folder mentions them. Writers take turns at
/// this, so that none removes weights that another is about to rely on.
void commit_model(AtomicFile& model, WeightSink* weights);

/// Hands the tensor's bytes to `write`, and keeps none of them in memory afterwards.
void stream_tensor(const Tensor& tensor, Progress& progress,
                   absl::FunctionRef<void(std::string_view)> write);

}  // namespace rw::io
