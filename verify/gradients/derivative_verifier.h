#pragma once

// The search for a graph that a `grad` block differentiates wrongly.

#include "verify/rules/verify_rules.h"

namespace rw::verify {

/// Tries each of the program's blocks on instances of its pattern, and on mutations of its tests.
std::vector<RuleVerdict> verify_derivatives(const lang::Program& program,
                                            const VerifyOptions& options);

/// `verify_rules`, and then `verify_derivatives`.
std::vector<RuleVerdict> verify_program(const lang::Program& program, const VerifyOptions& options);

}  // namespace rw::verify
