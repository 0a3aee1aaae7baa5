#pragma once

// Names the files that people mistake for models.

#include <string_view>

namespace rw::io {

constexpr std::string_view kLfsPointer =
    "a Git LFS pointer, not the file that it stands for; fetch that with `git lfs pull`";

bool is_lfs_pointer(std::string_view bytes);

/// Throws, saying what the file is, if its first bytes show a kind that is no model of ours.
void refuse_foreign_model(std::string_view bytes);
/// Throws, saying what to do, for Paddle's parameters and for its old program format.
void refuse_other_paddle_file(std::string_view bytes, std::string_view extension);

}  // namespace rw::io
