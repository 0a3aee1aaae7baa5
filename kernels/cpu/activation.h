#pragma once

#include <cstdint>

namespace rw::cpu {

struct Activation {
  enum class Kind : uint8_t {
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

  Kind kind = Kind::None;
  float alpha = 0, beta = 0;

  explicit operator bool() const { return kind != Kind::None; }
};

}  // namespace rw::cpu
