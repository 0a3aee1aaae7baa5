#pragma once

// The activations of rules/ops/activation.rw, for every device. NVRTC compiles this too, so it
// includes nothing.

namespace rw {

struct Activation {
  enum Kind : int {
    None,
    /// To [alpha, beta]; Relu is a case of it.
    Clip,
    LeakyRelu,
    Tanh,
    Sigmoid,
    Sqrt,
    Abs,
    Gelu,
    GeluTanh,
    Swish,
    HardSwish,
    HardSigmoid,
    Mish
  };

  Kind kind = None;
  float alpha = 0, beta = 0;

#ifndef __CUDACC_RTC__
  explicit operator bool() const { return kind != None; }
#endif
};

}  // namespace rw
