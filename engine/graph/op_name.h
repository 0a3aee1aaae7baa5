#pragma once

// Op names that compare as integers.

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

namespace rw {

/// An op's interned name: "Add", or "domain.Name" outside ONNX's default domain.
class OpName {
 public:
  OpName(std::string_view text = "");
  OpName(const char* text) : OpName(std::string_view(text)) {}
  OpName(const std::string& text) : OpName(std::string_view(text)) {}

  const std::string& str() const { return entry_->text; }
  /// Small and dense, for tables. Differs between runs.
  uint32_t index() const { return entry_->index; }

  bool operator==(OpName other) const { return entry_ == other.entry_; }
  bool operator==(const char* text) const { return str() == std::string_view(text); }
  bool is_any(std::initializer_list<std::string_view> names) const {
    return std::ranges::find(names, str()) != names.end();
  }

 private:
  struct Entry {
    std::string text;
    uint32_t index;
  };
  const Entry* entry_;
};

}  // namespace rw
