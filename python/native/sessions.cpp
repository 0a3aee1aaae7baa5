// Compiled models and their sessions. The package sees to it that calls of one session take turns.

#include "api/jobs/given_inputs.h"
#include "api/jobs/run_options.h"
#include "python/native/binding.h"
#include "runtime/session.h"

namespace rw::python {
namespace {

auto run_session(Session& session, const Model& model, const GivenTensors& given, bool profiles) {
  NamedTensors inputs = borrow(given), outputs;
  Profile profile;
  {
    const LongJob job;
    jobs::adopt_input_types(model.graph, inputs);
    session.set_profile(profiles ? &profile : nullptr);
    session.run(inputs, outputs);
  }
  std::vector<std::tuple<std::string, std::string, std::string, double, double>> events;
  for (const ProfileEvent& event : profile.events)
    events.emplace_back(event.op, event.node, event.kernel, event.duration, event.flops);
  return std::pair(hand_over(outputs), events);
}

CompiledModel compile(const Model& model, const std::string& device, int threads,
                      const std::string& precision, const std::string& matmul) {
  return CompiledModel(model.clone(), jobs::compile_options({device, precision, matmul, threads}));
}

}  // namespace

void bind_sessions(nb::module_& module) {
  nb::class_<CompiledModel>(module, "CompiledModel", nb::is_weak_referenceable())
      .def_static("compile", compile, nb::call_guard<LongJob>())
      .def("notices", &CompiledModel::notices);
  nb::class_<Session>(module, "Session")
      .def(nb::init<const CompiledModel&, const std::map<std::string, std::string>&>())
      .def("run", run_session)
      .def("reset", &Session::reset);
}

}  // namespace rw::python
