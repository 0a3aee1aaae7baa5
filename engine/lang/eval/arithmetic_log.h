#pragma once

// Records how rules compute real numbers, so that a proof can repeat that without the rounding.

#include <string_view>
#include <vector>

#include "engine/base/scoped.h"
#include "engine/lang/datum.h"

namespace rw::lang {

/// While one exists, it sees the arithmetic of its thread.
class ArithmeticLog {
 public:
  struct Step {
    /// An operator's sign, or a function's name.
    std::string_view operation;
    /// A function of one number has it twice.
    Datum left, right;
    double result;
  };

  /// Gives `result` back.
  static double note(std::string_view operation, const Datum& left, const Datum& right,
                     double result) {
    if (current_) current_->steps.push_back({operation, left, right, result});
    return result;
  }

  std::vector<Step> steps;

 private:
  static inline thread_local ArithmeticLog* current_ = nullptr;
  Scoped<ArithmeticLog*> scope_{current_, this};
};

}  // namespace rw::lang
