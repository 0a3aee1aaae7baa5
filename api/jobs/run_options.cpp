#include "api/jobs/run_options.h"

#include <algorithm>

#include "engine/base/error.h"
#include "engine/base/text.h"

namespace rw::jobs {
namespace {

void check_choice(const char* option, const std::string& word,
                  const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, word) == 0)
    fail("the {} is one of {}; found '{}'", option, join(choices, ", "), printable(word));
}

}  // namespace

CompileOptions compile_options(const RunOptions& options) {
  const auto& [device, precision, matmul, threads] = options;
  check_choice("device", device, {"cpu", "cuda", "reference"});
  check_choice("precision", precision, {"f32", "bf16", "tf32"});
  check_choice("matmul", matmul, {"packed", "openblas"});
  if (threads < 0) fail("the number of threads cannot be {}", threads);
  if (precision == "tf32" && device != "cuda") fail("the precision tf32 needs the device cuda");
  if (precision == "bf16" && device == "cuda")
    fail("the precision bf16 is for the CPU; on CUDA, use tf32 or a bf16 model");
  return {.device = device == "cuda"  ? Device::Cuda
                    : device == "cpu" ? Device::Cpu
                                      : Device::Reference,
          .threads = threads,
          .precision = precision == "bf16" ? Precision::BF16 : Precision::F32,
          .matmul = matmul == "openblas" ? MatMulChoice::Blas : MatMulChoice::Packed,
          .cuda = {.tf32 = precision == "tf32"}};
}

}  // namespace rw::jobs
