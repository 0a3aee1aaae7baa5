// The public Rules, over a loaded program and the apply job.

#include "api/access.h"
#include "api/jobs/apply_job.h"
#include "api/jobs/grad_job.h"
#include "engine/base/text.h"
#include "engine/lang/load/definitions.h"

namespace rwengine {

Rules::Rules() {
  static const auto none = std::make_shared<const State>(State{{.ops = rw::lang::shipped_ops()}});
  state_ = none;
}

Rules Rules::shipped() {
  static const Rules rules = detail::Access::wrap(rw::lang::load_shipped_program());
  return rules;
}

Rules Rules::load(const std::filesystem::path& path) {
  return detail::Access::wrap(rw::lang::load_program({path.string()}));
}

Rules Rules::parse(const std::string& text) {
  return detail::Access::wrap(rw::lang::load_program_text({"<rules>", text}));
}

Rules Rules::operator+(const Rules& other) const {
  return detail::Access::wrap(rw::lang::combine(state_->program, other.state_->program));
}

Applied Rules::apply(const Model& model, const ApplyOptions& options) const {
  rw::Model rewritten = detail::Access::inside(model).clone();
  const rw::jobs::ApplyJob job{.target = options.target,
                               .dims = options.dims,
                               .lossy = options.lossy,
                               .only = options.only,
                               .skip = options.skip,
                               .verifies = options.verify};
  rw::jobs::ApplyOutcome outcome = rw::jobs::run_job(job, state_->program, rewritten);
  if (!outcome.failures.empty()) throw VerificationError(rw::join(outcome.failures, "\n"));
  return {detail::Access::wrap(std::move(rewritten)), std::move(outcome.hits),
          std::move(outcome.warnings), std::move(outcome.errors)};
}

Differentiated Rules::grad(const Model& model, const std::vector<std::string>& wrt,
                           const GradOptions& options) const {
  rw::Model both = detail::Access::inside(model).clone();
  rw::jobs::GradOutcome outcome = rw::jobs::run_job(
      rw::jobs::GradJob{wrt, options.weights_as_inputs, options.fuse}, state_->program, both);
  return {detail::Access::wrap(std::move(both)), std::move(outcome.wrt),
          std::move(outcome.warnings)};
}

}  // namespace rwengine
