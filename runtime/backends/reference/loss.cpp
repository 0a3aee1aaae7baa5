// Classification losses.

#include "runtime/backends/reference/op_table.h"
#include "runtime/backends/reference/softmax.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {
namespace {

void output_likelihood_loss(OpCall& call, const double* log_chances) {
  const TensorView& x = call.input(0, 2);
  const Lanes lanes(x.sizes, 1);
  const Dims sizes = Dims{x.sizes[0]}.append(x.sizes.subspan(2));
  call.require_sizes(1, sizes);
  if (call.has(2)) call.require_sizes(2, Dims{lanes.length});
  const double* weights = call.has(2) ? call.read<double>(2) : nullptr;
  const auto* ignored = call.attributes().get_if<int64_t>("ignore_index");
  const IntSpan labels = call.integers(1);
  const std::string_view how = call.choice("reduction", {"mean", "sum", "none"});
  double* losses =
      how == "none" ? call.write<double>(0, x.dtype, sizes) : call.scratch<double>(sizes);
  double total = 0, total_weight = 0;
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    losses[lane] = 0;
    if (ignored && labels[lane] == *ignored) continue;
    const int64_t label = checked_index(labels[lane], lanes.length);
    const double weight = weights ? weights[label] : 1;
    total += losses[lane] = -weight * log_chances[lanes.start(lane) + label * lanes.inner];
    total_weight += weight;
  }
  if (how != "none")
    *call.write<double>(0, x.dtype, {}) = how == "mean" ? total / total_weight : total;
}

void softmax_cross_entropy(OpCall& call) {
  const TensorView& x = call.input(0, 2);
  const Lanes lanes(x.sizes, 1);
  const auto* scores = call.read<double>(0);
  auto* log_chances = call.write<double>(1, x.dtype, x.sizes);
  for (int64_t lane = 0; lane < lanes.count() && lanes.length > 0; ++lane) {
    const int64_t start = lanes.start(lane);
    softmax_lane(scores + start, log_chances + start, lanes.length, lanes.inner, true);
  }
  output_likelihood_loss(call, log_chances);
}

}  // namespace

OpEntries loss_ops() {
  return {{"NegativeLogLikelihoodLoss",
           [](OpCall& call) { output_likelihood_loss(call, call.read<double>(0)); }},
          {"SoftmaxCrossEntropyLoss", softmax_cross_entropy}};
}

}  // namespace rw::reference
