#include "engine/lang/diagnostic.h"

#include <algorithm>
#include <map>

#include "engine/base/text.h"

namespace rw::lang {

std::string render(const Diagnostic& diagnostic) {
  static constexpr std::string_view kLabels[]{"error", "failed", "warning", "note"};
  const auto& [severity, span, message, related, meant] = diagnostic;
  std::string text =
      fmt::format("{}: {}: {}{}\n{}", span.location(), kLabels[static_cast<int>(severity)], message,
                  did_you_mean(meant), span.excerpt());
  for (const Diagnostic::Related& note : related)
    text += "\n" + render({Severity::Note, note.span, note.message});
  return text;
}

DiagnosticError::DiagnosticError(std::vector<Diagnostic> diagnostics, bool is_cut_short)
    : Error(""), diagnostics_(std::move(diagnostics)), is_cut_short_(is_cut_short) {
  std::map<const Source*, const Source*> copies;
  const auto hold = [&](Span& span) {
    const Source*& copy = copies[span.source];
    if (!copy) copy = sources_.emplace_back(std::make_shared<Source>(*span.source)).get();
    span.source = copy;
  };
  for (Diagnostic& diagnostic : diagnostics_) {
    hold(diagnostic.span);
    for (Diagnostic::Related& note : diagnostic.related) hold(note.span);
  }
}

const char* DiagnosticError::what() const noexcept {
  if (text_.empty())
    text_ = join(diagnostics_, "\n", render) + (is_cut_short_ ? "\nstopped: too many errors" : "");
  return text_.c_str();
}

void Diagnostics::error(Span span, std::string message, std::vector<Diagnostic::Related> related) {
  add({Severity::Error, span, std::move(message), std::move(related)});
}

void Diagnostics::misspelt(Span span, std::string message, std::string_view name,
                           const std::vector<std::string>& known) {
  add({Severity::Error, span, std::move(message), {}, is_full() ? "" : nearest_name(name, known)});
}

void Diagnostics::add(Diagnostic diagnostic) {
  ++count_;
  const auto is_same = [&](const Diagnostic& other) {
    return other.span.source == diagnostic.span.source &&
           other.span.begin == diagnostic.span.begin && other.message == diagnostic.message;
  };
  if (!is_full() && std::ranges::none_of(errors_, is_same))
    errors_.push_back(std::move(diagnostic));
}

void Diagnostics::raise() const {
  if (!errors_.empty()) throw DiagnosticError(errors_, is_full());
}

}  // namespace rw::lang
