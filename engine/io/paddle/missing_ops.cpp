#include "engine/io/paddle/missing_ops.h"

#include <algorithm>
#include <cctype>

#include "engine/base/text.h"

namespace rw::io::paddle {

std::string defined_name(std::string_view op) {
  std::string name = "paddle.";
  bool starts_word = true;
  for (const unsigned char letter : op) {
    if (std::isalnum(letter))
      name += static_cast<char>(starts_word ? std::toupper(letter) : letter);
    starts_word = !std::isalnum(letter);
  }
  return name;
}

void MissingOps::add_unknown(const Operation& operation, const std::vector<bool>& lists) {
  std::vector<std::string> parameters;
  for (size_t slot = 0; slot < lists.size(); ++slot) {
    if (lists[slot]) continue;
    parameters.push_back(
        fmt::format("x{}{}", slot, operation.operands[slot] == kAbsent ? "?" : ""));
  }
  if (parameters.size() < lists.size()) parameters.emplace_back("xs...");
  for (const auto& entry : operation.attributes)
    parameters.push_back(printable(entry.first) + " = none");
  declarations_.try_emplace(
      printable(short_name(operation)),
      fmt::format("foreign op {}({}) = ...", defined_name(short_name(operation)),
                  join(parameters, ", ")));
}

void MissingOps::add_uncovered(const Operation& operation, const std::string& node,
                               const std::string& why) {
  reasons_.try_emplace(printable(short_name(operation)),
                       fmt::format("at '{}': {}", printable(node), why));
}

void MissingOps::raise() const {
  if (empty()) return;
  std::vector<std::string> lines;
  if (!declarations_.empty()) {
    lines.push_back(
        fmt::format("it has {}: {}", counted(std::ssize(declarations_), "unknown Paddle op"),
                    join(declarations_, ", ", [](auto& entry) { return entry.first; })));
  }
  for (const auto& [op, why] : reasons_)
    lines.push_back(fmt::format("this use of Paddle's {} is not covered, {}", op, why));
  lines.emplace_back(
      "To add or change an op, write its body in a .rw file, as in rules/foreign/paddle/, and give "
      "that file with the model.");
  for (const auto& entry : declarations_) lines.push_back("  " + entry.second);
  throw Error(join(lines, "\n"));
}

}  // namespace rw::io::paddle
