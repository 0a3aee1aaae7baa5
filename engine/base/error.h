#pragma once

// The one error type that users see.

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace rw {

/// Bad input or usage. The message is complete and meant for the user.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace rw
