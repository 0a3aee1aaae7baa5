// Keeps a model loaded, so that the benchmark can time it in turn with its peers.
//
//   bench_driver limits THREADS
//   bench_driver MODEL THREADS f32|bf16
//
// A model then takes commands on standard input, and answers each with one line of JSON:
//   feed INPUTS OUTPUTS    runs once on the tensors in one file, and saves the results to another
//   time RUNS              runs on those inputs again, and gives each run's seconds

#include <fmt/format.h>

#include <chrono>
#include <fstream>
#include <iomanip>
#include <iostream>

#include "bench/limits.h"
#include "engine/io/model_file.h"
#include "engine/io/tensor_file.h"
#include "kernels/cpu/simd.h"
#include "runtime/session.h"

namespace rw::bench {
namespace {

int64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  int64_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

class LoadedModel {
 public:
  LoadedModel(const std::string& path, const CompileOptions& options)
      : session_(CompiledModel(load_model(path), options)) {}

  void feed(const std::string& input_path, const std::string& output_path) {
    inputs_ = load_tensors(input_path);
    outputs_.clear();
    Profile profile;
    session_.set_profile(&profile);
    session_.run(inputs_, outputs_);
    session_.set_profile(nullptr);
    double flops = 0;
    for (const ProfileEvent& event : profile.events) flops += event.flops;
    size_t activations = session_.arena_bytes();
    for (const NamedTensor& output : outputs_) activations += output.tensor.byte_size();
    const int64_t peak = peak_resident_bytes();
    save_tensors(outputs_, output_path);
    fmt::print("{{\"flops\": {}, \"activation_bytes\": {}, \"peak_bytes\": {}}}\n", flops,
               activations, peak);
  }

  void time(int runs) {
    std::string list;
    for (int run = 0; run < runs; ++run) {
      const auto start = std::chrono::steady_clock::now();
      session_.run(inputs_, outputs_);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      list += fmt::format("{}{}", run ? ", " : "", taken.count());
    }
    fmt::print("[{}]\n", list);
  }

 private:
  Session session_;
  NamedTensors inputs_, outputs_;
};

void serve(LoadedModel model) {
  for (std::string command; std::cin >> command; std::fflush(stdout)) {
    if (command == "feed") {
      std::string inputs;
      std::string outputs;
      std::cin >> std::quoted(inputs) >> std::quoted(outputs);
      model.feed(inputs, outputs);
    } else {
      int runs = 0;
      std::cin >> runs;
      model.time(runs);
    }
  }
}

void print_limits(int threads) {
  fmt::print("{{\"flops\": {}, \"bandwidth\": {}, \"simd\": \"{}\", \"bf16_dot\": {}}}\n",
             peak_flops_per_second(threads), peak_read_bytes_per_second(threads), cpu::simd().name,
             cpu::simd().has_bf16_dot);
}

}  // namespace
}  // namespace rw::bench

int main(int argc, char** argv) try {
  const std::vector<std::string> args(argv + 1, argv + argc);
  const int threads = std::stoi(args.at(1));
  if (args[0] == "limits") {
    rw::bench::print_limits(threads);
    return 0;
  }
  const rw::Precision precision = args.at(2) == "bf16" ? rw::Precision::BF16 : rw::Precision::F32;
  rw::bench::serve({args[0], {.threads = threads, .precision = precision}});
} catch (const std::exception& error) {
  fmt::print(stderr, "bench_driver: {}\n", error.what());
  return 2;
}
