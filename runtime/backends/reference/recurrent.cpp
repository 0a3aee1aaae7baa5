// RNN, GRU and LSTM, with the activations that need no parameters.

#include <cmath>

#include "engine/base/text.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/backends/reference/product.h"

namespace rw::reference {
namespace {

/// Each cell's value is its number of gates.
enum class Cell : uint8_t { Rnn = 1, Gru = 3, Lstm = 4 };

struct GateActivation {
  double operator()(double x) const { return function(std::clamp(x, -clip, clip)); }
  double (*function)(double);
  double clip;
};

GateActivation gate_activation(const OpCall& call, size_t place, std::string_view name) {
  if (const auto* names = call.attributes().get_if<Strings>("activations")) {
    if (place < names->size()) name = (*names)[place];
  }
  const double clip = std::abs(call.float_attribute("clip", INFINITY));
  if (name == "Tanh") return {[](double x) { return std::tanh(x); }, clip};
  if (name == "Sigmoid") return {[](double x) { return 1 / (1 + std::exp(-x)); }, clip};
  if (name == "Relu") return {[](double x) { return larger(x, 0.0); }, clip};
  fail("the activation '{}' is not supported", printable(name));
}

/// One direction's weights, and the step that they make on one sequence's state.
class CellStep {
 public:
  CellStep(OpCall& call, Cell cell, int64_t direction)
      : call_(call),
        cell_(cell),
        in_(call.input(1).sizes[2]),
        size_(call.input(2).sizes[2]),
        all_(size_ * static_cast<int>(cell)),
        w_(transposed(call, call.read<double>(1) + direction * all_ * in_, all_, in_)),
        r_(transposed(call, call.read<double>(2) + direction * all_ * size_, all_, size_)),
        bias_(optional_row(3, direction, 2 * all_)),
        peepholes_(optional_row(7, direction, 3 * size_)),
        from_x_(call.scratch<double>(3 * all_)),
        from_h_(from_x_ + all_) {
    const size_t count = cell == Cell::Rnn ? 1 : cell == Cell::Gru ? 2 : 3;
    for (size_t i = 0; i < count; ++i) {
      act_[i] =
          gate_activation(call, direction * count + i, i == 0 && count > 1 ? "Sigmoid" : "Tanh");
    }
  }

  void advance(const double* x, double* h, double* c) const {
    std::copy_n(bias_, 2 * all_, from_x_);
    multiply_add<double>(call_, 1, all_, in_, {x, in_}, {w_, all_}, {from_x_, all_});
    multiply_add<double>(call_, 1, all_, size_, {h, size_}, {r_, all_}, {from_h_, all_});
    if (cell_ == Cell::Gru) return advance_gru(h);
    if (cell_ == Cell::Lstm) return advance_lstm(h, c);
    for (int64_t i = 0; i < size_; ++i) h[i] = act_[0](gate(0, i));
  }

 private:
  const double* optional_row(size_t slot, int64_t direction, int64_t width) const {
    if (!call_.has(slot)) return call_.scratch_filled(width, 0.0);
    call_.require_sizes(slot, Dims{call_.input(1).sizes[0], width});
    return call_.read<double>(slot) + direction * width;
  }

  double gate(int number, int64_t i) const {
    return from_x_[number * size_ + i] + from_h_[number * size_ + i];
  }

  void advance_gru(double* h) const {
    double *recalled = from_h_ + 2 * size_, *reset = from_h_ + all_;
    if (call_.flag("linear_before_reset")) {
      for (int64_t i = 0; i < size_; ++i) recalled[i] *= act_[0](gate(1, i));
    } else {
      for (int64_t i = 0; i < size_; ++i) reset[i] = h[i] * act_[0](gate(1, i));
      std::copy_n(bias_ + all_ + 2 * size_, size_, recalled);
      multiply_add<double>(call_, 1, size_, size_, {reset, size_}, {r_ + 2 * size_, all_},
                           {recalled, size_});
    }
    for (int64_t i = 0; i < size_; ++i) {
      const double kept = act_[0](gate(0, i));
      h[i] = (1 - kept) * act_[1](gate(2, i)) + kept * h[i];
    }
  }

  void advance_lstm(double* h, double* c) const {
    const bool coupled = call_.flag("input_forget");
    for (int64_t i = 0; i < size_; ++i) {
      const double let_in = act_[0](gate(0, i) + peepholes_[i] * c[i]);
      const double kept =
          coupled ? 1 - let_in : act_[0](gate(2, i) + peepholes_[2 * size_ + i] * c[i]);
      c[i] = kept * c[i] + let_in * act_[1](gate(3, i));
      h[i] = act_[0](gate(1, i) + peepholes_[size_ + i] * c[i]) * act_[2].function(c[i]);
    }
  }

  OpCall& call_;
  Cell cell_;
  int64_t in_, size_, all_;
  const double *w_, *r_, *bias_, *peepholes_;
  double *from_x_, *from_h_;
  std::array<GateActivation, 3> act_{};
};

/// A result that starts as the input in `slot`, or as zeros.
double* initial_state(OpCall& call, size_t slot, size_t result, IntSpan sizes) {
  auto* state = call.write<double>(result, call.input(0).dtype, sizes);
  std::fill_n(state, element_count(sizes), 0.0);
  if (!call.has(slot)) return state;
  call.require_sizes(slot, sizes);
  std::copy_n(call.read<double>(slot), element_count(sizes), state);
  return state;
}

template <Cell kCell>
void recur(OpCall& call) {
  const TensorView& x = call.input(0, 3);
  const bool batch_first = call.flag("layout");
  const std::string_view way = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t ways = way == "bidirectional" ? 2 : 1, size = call.input(2, 3).sizes[2];
  const int64_t steps = x.sizes[batch_first ? 1 : 0], batch = x.sizes[batch_first ? 0 : 1];
  const int64_t width = x.size(-1);
  call.require_sizes(1, Dims{ways, size * static_cast<int>(kCell), width});
  call.require_sizes(2, Dims{ways, size * static_cast<int>(kCell), size});
  if (call.has(4)) call.require_sizes(4, Dims{batch});
  const IntSpan lengths = call.integers(4);
  const Dims states = batch_first ? Dims{batch, ways, size} : Dims{ways, batch, size};
  const Dims sizes = batch_first ? Dims{batch, steps, ways, size} : Dims{steps, ways, batch, size};
  auto* y = call.write<double>(0, x.dtype, sizes);
  std::fill_n(y, element_count(sizes), 0.0);
  double *h = initial_state(call, 5, 1, states), *c = initial_state(call, 6, 2, states);
  const auto* in = call.read<double>(0);
  if (x.rank() != 3) fail("input 0 needs rank 3, found shape {}", to_string(x.sizes));
  for (int64_t d = 0; d < ways && size > 0; ++d) {
    const CellStep step(call, kCell, d);
    for (int64_t b = 0; b < batch; ++b) {
      const int64_t length = lengths.empty() ? steps : lengths[b];
      if (length < 0 || length > steps) fail("length {} is out of range", length);
      const int64_t state = (batch_first ? b * ways + d : d * batch + b) * size;
      for (int64_t i = 0; i < length; ++i) {
        const int64_t t = d == 1 || way == "reverse" ? length - 1 - i : i;
        step.advance(in + (batch_first ? b * steps + t : t * batch + b) * width, h + state,
                     c + state);
        const int64_t row = batch_first ? (b * steps + t) * ways + d : (t * ways + d) * batch + b;
        std::copy_n(h + state, size, y + row * size);
      }
    }
  }
}

}  // namespace

OpEntries recurrent_ops() {
  return {{"GRU", recur<Cell::Gru>}, {"LSTM", recur<Cell::Lstm>}, {"RNN", recur<Cell::Rnn>}};
}

}  // namespace rw::reference
