#include "api/jobs/run_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "engine/base/text.h"
#include "runtime/interface/convert.h"

namespace rw::jobs {
namespace {

std::string summarize_values(const Tensor& tensor) {
  constexpr int64_t kListed = 8, kBlock = 1024;
  if (!is_computable(tensor.dtype())) return "";
  if (tensor.count() <= kListed) {
    const auto real = [](double number) { return fmt::format("{:.6g}", number); };
    const auto whole = [](int64_t number) { return std::to_string(number); };
    const bool is_real = is_float(tensor.dtype()) || tensor.dtype() == DType::U64;
    return "[" +
           (is_real ? join(tensor.numbers(), ", ", real) : join(tensor.integers(), ", ", whole)) +
           "]";
  }
  double low = INFINITY, high = -INFINITY, sum = 0, block[kBlock];
  int64_t nans = 0;
  for (int64_t done = 0; done < tensor.count(); done += kBlock) {
    const int64_t part = std::min(kBlock, tensor.count() - done);
    convert(tensor.dtype(), tensor.bytes() + done * element_size(tensor.dtype()), DType::F64, block,
            part);
    for (const double number : std::span(block, part)) {
      low = std::min(low, number);
      high = std::max(high, number);
      nans += std::isnan(number) ? 1 : 0;
      sum += std::isnan(number) ? 0 : number;
    }
  }
  if (nans == tensor.count()) return "all NaN";
  return fmt::format("min {:.6g}, max {:.6g}, mean {:.6g}{}", low, high,
                     sum / static_cast<double>(tensor.count() - nans),
                     nans > 0 ? fmt::format(", {} NaN", nans) : "");
}

}  // namespace

TimedRuns time_runs(Session& session, const NamedTensors& inputs, int repeat, Profile* profile) {
  TimedRuns runs;
  for (int run = 0; run < repeat; ++run) {
    session.set_profile(run > 0 || repeat == 1 ? profile : nullptr);
    const auto start = std::chrono::steady_clock::now();
    session.run(inputs, runs.outputs);
    runs.seconds.push_back(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  session.set_profile(nullptr);
  return runs;
}

std::string summarize(const NamedTensors& tensors) {
  std::string text;
  for (const auto& [name, tensor] : tensors) {
    text += fmt::format("{}: {}  {}\n", printable(name), to_string(type_of(tensor)),
                        summarize_values(tensor));
  }
  return text;
}

std::string summarize_times(std::vector<double> seconds) {
  const double first = seconds.at(0);
  if (seconds.size() == 1) return fmt::format("{:.3f} ms for one run", first * 1e3);
  std::ranges::sort(seconds);
  return fmt::format("{:.3f} ms a run (median of {}; fastest {:.3f} ms, first {:.3f} ms)",
                     seconds[(seconds.size() - 1) / 2] * 1e3, seconds.size(), seconds[0] * 1e3,
                     first * 1e3);
}

}  // namespace rw::jobs
