#pragma once

// What the files of `rwengine._core` share. The typed package around it gives the results their
// classes, so they cross as tuples.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "engine/base/interrupt.h"
#include "engine/graph/tensor.h"

namespace rw::python {

namespace nb = nanobind;

void bind_models(nb::module_& module);
void bind_rules(nb::module_& module);
void bind_sessions(nb::module_& module);

/// A call guard: other threads run meanwhile, and Ctrl-C stops the work.
class LongJob {
 public:
  LongJob();
  ~LongJob();
  LongJob(const LongJob&) = delete;
  LongJob& operator=(const LongJob&) = delete;

 private:
  InterruptScope interruptible_;
};

/// A name, ONNX's number for the element type, the shape and the bytes.
template <class Bytes>
using FlatTensors = std::vector<std::tuple<std::string, int, Sizes, Bytes>>;
using GivenTensors =
    FlatTensors<nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>>;
using ReturnedTensors = FlatTensors<nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>>;

/// They are valid while `given` is.
NamedTensors borrow(const GivenTensors& given);
/// The arrays own the tensors' memory, which nothing else may share. It needs the GIL.
ReturnedTensors hand_over(const NamedTensors& tensors);

}  // namespace rw::python
