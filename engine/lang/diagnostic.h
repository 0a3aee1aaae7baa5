#pragma once

// What is wrong at a place in a `.rw` file, as data. Whoever shows it renders it.

#include <memory>
#include <span>
#include <vector>

#include "engine/base/error.h"
#include "engine/lang/source.h"

namespace rw::lang {

enum class Severity : uint8_t { Error, Failure, Warning, Note };

struct Diagnostic {
  struct Related {
    Span span;
    std::string message;
  };

  Severity severity;
  Span span;
  std::string message;
  std::vector<Related> related;
  /// The name that was probably meant, if any.
  std::string suggestion;
};

/// "file:line:column: severity: message" and an excerpt, and the same for each related place.
std::string render(const Diagnostic& diagnostic);

/// Errors in `.rw` text. It holds their sources, so it may outlive the files.
class DiagnosticError : public Error {
 public:
  explicit DiagnosticError(std::vector<Diagnostic> diagnostics, bool is_cut_short = false);
  DiagnosticError(Span span, std::string message)
      : DiagnosticError({{Severity::Error, span, std::move(message)}}) {}

  const std::vector<Diagnostic>& diagnostics() const { return diagnostics_; }
  /// All of them, rendered.
  const char* what() const noexcept override;

 private:
  std::vector<Diagnostic> diagnostics_;
  std::vector<std::shared_ptr<const Source>> sources_;
  bool is_cut_short_;
  mutable std::string text_;
};

/// Collects errors, so that one run shows several. Their sources must stay until `raise`.
class Diagnostics {
 public:
  void error(Span span, std::string message, std::vector<Diagnostic::Related> related = {});
  /// For a name that is not among the `known`; it suggests the nearest.
  void misspelt(Span span, std::string message, std::string_view name,
                const std::vector<std::string>& known);
  void add(Diagnostic diagnostic);
  size_t count() const { return count_; }
  /// Further errors are only counted.
  bool is_full() const { return errors_.size() >= 20; }
  /// Throws a DiagnosticError, if there are any.
  void raise() const;

 private:
  std::vector<Diagnostic> errors_;
  size_t count_ = 0;
};

}  // namespace rw::lang
