// The extension module, its errors, and the arrays that cross to and from it.

#include <cxxabi.h>
#include <unistd.h>

#include <atomic>

#include "engine/base/error.h"
#include "python/native/binding.h"

namespace rw::python {
namespace {

/// Python's exception is set already.
struct Signalled {};

void translate(const std::exception_ptr& problem, void* error_class) {
  try {
    std::rethrow_exception(problem);
  } catch (const Signalled&) {  // NOLINT(bugprone-empty-catch)
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_Format(static_cast<PyObject*>(error_class), "%s", error.what());
  }
}

thread_local PyThreadState* thread_state = nullptr;
/// The threads that run a job, and neither hold the GIL nor wait for it.
std::atomic<int> working_threads = 0;

void release_gil() {
  ++working_threads;
  thread_state = PyEval_SaveThread();
}

/// Static objects are destroyed next, so a daemon thread gets a while to reach `take_gil`.
void await_working_threads() {
  for (int waited_ms = 0; working_threads > 0 && waited_ms < 3000; ++waited_ms) usleep(1000);
}

/// At exit Python ends a daemon thread that asks for the GIL by unwinding its stack, which C++
/// does not survive. So that thread waits here for the process to end.
void take_gil() {
  --working_threads;
  try {
    PyEval_RestoreThread(thread_state);
  } catch (const abi::__forced_unwind&) {
    for (;;) pause();
  }
}

/// Runs Python's signal handlers, and throws if one has raised an exception.
void poll_signals() {
  take_gil();
  const bool raised = PyErr_CheckSignals() != 0;
  release_gil();
  if (raised) throw Signalled();
}

}  // namespace

LongJob::LongJob() : interruptible_(poll_signals) { release_gil(); }

LongJob::~LongJob() { take_gil(); }

NamedTensors borrow(const GivenTensors& given) {
  NamedTensors tensors;
  for (const auto& [name, code, sizes, bytes] : given) {
    const auto dtype = static_cast<DType>(code);
    if (byte_count(dtype, sizes) != bytes.size()) fail("an array's size does not fit its shape");
    tensors.push_back(
        {name, Tensor::view(dtype, sizes, std::as_bytes(std::span(bytes.data(), bytes.size())),
                            nullptr)});
  }
  return tensors;
}

ReturnedTensors hand_over(const NamedTensors& tensors) {
  ReturnedTensors arrays;
  for (const auto& [name, tensor] : tensors) {
    auto* kept = new Tensor(tensor);
    const nb::capsule owner(kept, [](void* given) noexcept { delete static_cast<Tensor*>(given); });
    arrays.push_back({name,
                      static_cast<int>(tensor.dtype()),
                      tensor.sizes(),
                      {kept->mutable_bytes(), {kept->byte_size()}, owner}});
  }
  return arrays;
}

}  // namespace rw::python

NB_MODULE(_core, module) {
  using namespace rw::python;
  // A daemon thread or a global may hold our objects until the process ends.
  nb::set_leak_warnings(false);
  Py_AtExit(await_working_threads);
  PyObject* error_class = PyErr_NewExceptionWithDoc(
      "rwengine.Error", "Bad input. The message says what is wrong, and where.", nullptr, nullptr);
  module.attr("Error") = nb::handle(error_class);
  module.attr("version") = RWENGINE_VERSION;
  nb::register_exception_translator(translate, error_class);
  bind_rules(module);
  bind_models(module);
  bind_sessions(module);
}
