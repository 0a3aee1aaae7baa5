#pragma once

#include <absl/functional/function_ref.h>

#include <doctest/doctest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "engine/io/listing.h"
#include "engine/io/model_file.h"

namespace rw::testing {

/// A folder that lives as long as the test.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  ~Scratch();

  std::filesystem::path operator/(const std::string& name) const { return folder_ / name; }
  std::filesystem::path write(const std::string& name, std::string_view bytes) const;
  std::string read(const std::string& name) const;
  /// Sorted.
  std::vector<std::string> names() const;

  Model load(std::string_view bytes, const std::string& name = "in.json") const {
    return load_model(write(name, bytes));
  }
  /// The bytes that `save_model` gives.
  std::string saved(const Model& model, const std::string& name = "out.json") const;
  /// The message with which the file is refused, without the folder.
  std::string refusal(std::string_view bytes, const std::string& name = "in.json") const;

 private:
  std::filesystem::path folder_;
};

/// The message of the Error that `work` throws, or "no error".
std::string error_of(absl::FunctionRef<void()> work);

/// Prints both texts when a check fails.
struct Text {
  std::string text;
  bool operator==(const doctest::Contains& part) const { return part.checkWith(text.c_str()); }
};
inline doctest::String toString(const Text& text) { return text.text.c_str(); }

/// `y = x + w`, for `count` weights that all have the value `fill`.
Model model_with_weights(int64_t count, float fill);

}  // namespace rw::testing
