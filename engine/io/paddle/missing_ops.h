#pragma once

// Gathers the ops of a Paddle program that no body covers, to name them all in one error.

#include <map>
#include <string>

#include "engine/io/paddle/program.h"

namespace rw::io::paddle {

/// The name under which `.rw` defines it: `paddle.BatchNorm` for `batch_norm` and `batch_norm_`.
std::string defined_name(std::string_view op);

class MissingOps {
 public:
  /// `lists` says which of its operands are lists.
  void add_unknown(const Operation& operation, const std::vector<bool>& lists);
  void add_uncovered(const Operation& operation, const std::string& node, const std::string& why);
  bool empty() const { return declarations_.empty() && reasons_.empty(); }
  /// Throws unless it is empty.
  void raise() const;

 private:
  /// By op, for its first node.
  std::map<std::string, std::string> declarations_, reasons_;
};

}  // namespace rw::io::paddle
