#pragma once

// Where "this does not apply" is an ordinary answer, it is a value with its reason. An Error that
// is thrown is for the user to see.

#include <string>
#include <type_traits>
#include <variant>

#include "engine/base/error.h"

namespace rw {

struct Refusal {
  std::string reason;
};

template <class T = std::monostate>
class [[nodiscard]] Refusable {
 public:
  Refusable(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Refusable(Refusal refusal) : state_(std::in_place_index<1>, std::move(refusal)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Refusal& refusal() const { return std::get<1>(state_); }

 private:
  std::variant<T, Refusal> state_;
};

/// For work on input that is allowed to be invalid, such as a node that may never run, or a graph
/// that was made up: what would be the user's error is the reason. Any other exception passes.
template <class Work>
auto refusing_bad_input(const Work& work) {
  using Result = std::invoke_result_t<Work>;
  if constexpr (std::is_void_v<Result>) {
    return refusing_bad_input([&] { return work(), std::monostate(); });
  } else {
    try {
      return Refusable<Result>(work());
    } catch (const Error& error) {
      return Refusable<Result>(Refusal{error.what()});
    }
  }
}

}  // namespace rw
