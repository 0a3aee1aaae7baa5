#include "tests/engine/io/scratch.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "engine/base/error.h"
#include "engine/io/files/mapped_file.h"
#include "engine/lang/load/definitions.h"
#include "engine/ops/infer.h"

namespace rw::testing {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "rwengine-io-XXXXXX";
  REQUIRE(mkdtemp(pattern.data()) != nullptr);
  folder_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  remove_all(folder_, ignored);
}

std::filesystem::path Scratch::write(const std::string& name, std::string_view bytes) const {
  create_directories((folder_ / name).parent_path());
  remove(folder_ / name);  // a loaded model may still map it
  std::ofstream(folder_ / name, std::ios::binary) << bytes;
  return folder_ / name;
}

std::string Scratch::read(const std::string& name) const {
  return std::string(io::MappedFile(folder_ / name).bytes());
}

std::vector<std::string> Scratch::names() const {
  std::vector<std::string> found;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    found.push_back(entry.path().filename());
  }
  std::ranges::sort(found);
  return found;
}

std::string Scratch::saved(const Model& model, const std::string& name) const {
  save_model(model, folder_ / name);
  return read(name);
}

std::string Scratch::refusal(std::string_view bytes, const std::string& name) const {
  std::string message = error_of([&] { load(bytes, name); });
  const std::string folder = folder_.string() + "/";
  for (size_t at = 0; (at = message.find(folder)) != std::string::npos;)
    message.erase(at, folder.size());
  return message;
}

std::string error_of(absl::FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& problem) {
    return problem.what();
  }
  return "no error";
}

Model model_with_weights(int64_t count, float fill) {
  Model model{.ops = lang::shipped_ops()};
  Tensor weights = Tensor::allocate(DType::F32, {count});
  std::fill_n(weights.mutable_data<float>(), count, fill);
  Value* x = model.graph.add_input("x", {DType::F32, Shape{count}});
  Value* y =
      model.graph.add_node("Add", std::vector{x, model.graph.add_constant(weights, "w")})->output();
  y->name = "y";
  model.graph.add_output(y);
  infer_model(model);
  return model;
}

}  // namespace rw::testing
