#include "engine/io/tensor_file.h"

#include <cmath>
#include <numeric>

#include "engine/io/files/mapped_file.h"
#include "tests/engine/io/scratch.h"

using namespace rw;
using namespace rw::testing;
using doctest::Contains;

namespace {

/// NumPy 2 and the safetensors package wrote the files there.
const std::filesystem::path kTensorFixtures = "tests/engine/io/files";

Tensor counting_tensor(DType dtype) {
  std::vector<double> numbers(24);
  std::iota(numbers.begin(), numbers.end(), 0);
  return Tensor::from_numbers(dtype, {2, 3, 4}, numbers);
}

}  // namespace

TEST_CASE("arrays are read in either order and byte order, compressed or not") {
  for (const char* name : {"savez.npz", "compressed.npz"}) {
    const NamedTensors tensors = load_tensors(kTensorFixtures / name);
    REQUIRE(tensors.size() == 7);
    for (size_t i = 0; i < 4; ++i) CHECK(tensors[i].tensor == counting_tensor(DType::F32));
    CHECK(tensors[4].name == "scalar");
    CHECK(tensors[4].tensor == Tensor::scalar(DType::I64, -7));
    CHECK(tensors[5].tensor.integers() == Ints{1, 0});
    CHECK(tensors[6].tensor == Tensor::zeros(DType::F16, {0, 3}));
  }
  for (const char* name : {"plain.npy", "plain.safetensors"}) {
    const NamedTensors tensors = load_tensors(kTensorFixtures / name);
    CHECK(tensors.at(0).name == "plain");
    CHECK(tensors.at(0).tensor == counting_tensor(DType::F32));
  }
}

TEST_CASE("each format gives back what was saved, in its order") {
  const Scratch scratch;
  const NamedTensors tensors{{"odd", Tensor::scalar(DType::Bool, 1)},
                             {"a/é b", counting_tensor(DType::F16)},
                             {"wide", Tensor::list({INT64_MIN, INT64_MAX})},
                             {"none", Tensor::zeros(DType::U8, {0})},
                             {"far", Tensor::scalar(DType::F64, -INFINITY)}};
  for (const char* name : {"t.npz", "t.safetensors", "t.JSON"}) {
    CAPTURE(name);
    save_tensors(tensors, scratch / name);
    const NamedTensors back = load_tensors(scratch / name);
    REQUIRE(back.size() == tensors.size());
    for (size_t i = 0; i < back.size(); ++i) {
      CHECK(back[i].name == tensors[i].name);
      CHECK(back[i].tensor == tensors[i].tensor);
    }
    save_tensors({}, scratch / name);
    CHECK(load_tensors(scratch / name).empty());
  }
}

TEST_CASE("bf16 goes into .npz as f32") {
  const Scratch scratch;
  save_tensors({{"y", counting_tensor(DType::BF16)}}, scratch / "y.npz");
  CHECK(load_tensors(scratch / "y.npz").at(0).tensor == counting_tensor(DType::F32));
}

TEST_CASE("bare JSON lists are tensors") {
  const Scratch scratch;
  const NamedTensors tensors = load_tensors(
      scratch.write("t.json", R"({"ids": [[1, 2], [3, 4]], "x": [1, 0.5], "on": true})"));
  CHECK(tensors.at(0).tensor == Tensor::list({1, 2, 3, 4}).reshaped({2, 2}));
  CHECK(tensors.at(1).tensor == Tensor::from_numbers(DType::F64, {2}, std::vector{1.0, 0.5}));
  CHECK(tensors.at(2).tensor == Tensor::scalar(DType::Bool, 1));
}

TEST_CASE("a bad tensor file is refused with its cause") {
  const Scratch scratch;
  const auto refusal = [&](const std::string& name, std::string_view bytes) {
    return Text{error_of([&] { load_tensors(scratch.write(name, bytes)); })};
  };
  const auto fixture = [](const char* name) {
    return std::string(io::MappedFile(kTensorFixtures / name).bytes());
  };
  CHECK(refusal("t.npz", fixture("objects.npz")) ==
        Contains("array 'ragged': it holds Python objects"));
  CHECK(refusal("t.json", R"({"x": [[1, 2], [3]]})") ==
        Contains("t.json:1:16: tensor 'x': expected a list of 2 items"));
  CHECK(refusal("t.json", R"({"x": 1, "x": 2})") == Contains("'x' is given twice"));
  CHECK(refusal("t.csv", "1,2") == Contains("expected tensors"));
  for (const char* name : {"savez.npz", "plain.npy", "plain.safetensors"}) {
    const std::string whole = fixture(name);
    for (size_t size = 0; size < whole.size(); size += 5)
      CHECK(refusal(name, whole.substr(0, size)) == Contains(name));
  }
}
