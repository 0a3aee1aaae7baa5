#include "engine/io/files/weight_files.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "engine/base/error.h"
#include "engine/base/scoped.h"
#include "engine/base/text.h"
#include "engine/io/files/folder_lock.h"
#include "engine/io/files/foreign_file.h"
#include "engine/io/files/paths.h"

namespace rw::io {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHashDigits = 16;
/// More than this is not searched for mentions of old weights, which then stay.
constexpr uint64_t kMaxSearchedBytes = uint64_t{1} << 32;

thread_local std::vector<fs::path>* opened_weights = nullptr;

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

fs::path find_weights(const fs::path& model, std::string location) {
  if (location.empty() || location.find('\0') != std::string::npos) {
    fail("'{}' is not the name of a weights file", printable(location));
  }
  std::error_code problem;
  const fs::path home = weakly_canonical(folder_of(model), problem);
  const fs::path linked = weakly_canonical(absolute(model, problem), problem).parent_path();
  if (!exists(home / location, problem)) std::ranges::replace(location, '\\', '/');
  const bool only_linked = !exists(home / location, problem) && exists(linked / location, problem);
  fs::path path = weakly_canonical((only_linked ? linked : home) / location, problem);
  if (problem) fail("cannot read {}: {}", printable(location), problem.message());
  if (!lies_in(path, home) && !lies_in(path, linked)) {
    fail("the weights file '{}' lies outside the model's folder", printable(location));
  }
  return path;
}

/// It needs no escapes in JSON, so that a search for it finds every mention.
std::string weights_stem(const fs::path& model) {
  constexpr size_t kLongest = 128;
  std::string stem = model.stem().string().substr(0, kLongest);
  for (char& letter : stem) {
    if (letter < ' ' || letter > '~' || letter == '"' || letter == '\\') letter = '_';
  }
  return stem;
}

std::string weights_extension(const fs::path& model) {
  return extension_of(model) == ".json" ? ".safetensors" : ".data";
}

bool is_our_weights_name(std::string_view name, const fs::path& model) {
  const std::string stem = weights_stem(model);
  if (!name.starts_with(stem + ".")) return false;
  name.remove_prefix(stem.size() + 1);
  if (name.find_first_not_of("0123456789abcdef") != kHashDigits) return false;
  return name.substr(kHashDigits) == weights_extension(model);
}

/// Also in UTF-16, in which an editor may have saved a copy of a graph.
bool mentions(const fs::path& file, const std::string& name) {
  constexpr size_t kStep = size_t{1} << 24;
  const auto letter = [](char one) { return std::string(1, one); };
  const std::string wide = join(name, std::string_view("\0", 1), letter);
  const MappedFile mapped(file);
  for (size_t start = 0; start < mapped.bytes().size(); start += kStep) {
    const std::string_view part = mapped.bytes().substr(start, kStep + wide.size());
    for (const std::string* text : {&name, &wide}) {
      if (memmem(part.data(), part.size(), text->data(), text->size())) return true;
    }
    drop_mapped_pages(std::as_bytes(std::span(part)));
  }
  return false;
}

/// The weights that only the present `model` file needs. Any doubt keeps them out of the list.
std::vector<fs::path> weights_only_of(const fs::path& model, const fs::path& kept) {
  std::vector<fs::path> weights, others;
  try {
    if (!exists(model)) return {};
    for (const fs::directory_entry& entry : fs::directory_iterator(folder_of(model))) {
      const fs::path name = entry.path().filename();
      if (name == model.filename() || name == kept.filename()) continue;
      if (!is_our_weights_name(name.string(), model)) {
        others.push_back(entry.path());
      } else if (mentions(model, name.string())) {
        weights.push_back(entry.path());
      }
    }
    uint64_t searched = 0;
    for (const fs::path& other : others) {
      if (weights.empty()) break;
      const std::string extension = extension_of(other);
      if (extension == ".safetensors" || extension == ".data" || !is_regular_file(other)) continue;
      searched += file_size(other);
      if (searched > kMaxSearchedBytes) return {};
      std::erase_if(weights, [&](const fs::path& old) { return mentions(other, old.filename()); });
    }
  } catch (const std::runtime_error&) {
    return {};
  }
  return weights;
}

}  // namespace

const MappedFile& WeightSources::open(const std::string& location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  const fs::path path = find_weights(model_, location);
  const MappedFile file(path);
  if (opened_weights) opened_weights->push_back(path);
  if (is_lfs_pointer(file.bytes())) fail("'{}' is {}", printable(location), kLfsPointer);
  return files_.emplace(location, file).first->second;
}

std::vector<fs::path> weights_opened_by(absl::FunctionRef<void()> work) {
  std::vector<fs::path> opened;
  const Scoped listing(opened_weights, &opened);
  work();
  return opened;
}

WeightSink::WeightSink(const fs::path& model)
    : stem_(weights_stem(model)),
      extension_(weights_extension(model)),
      file_(model),
      hash_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!hash_) throw std::bad_alloc();
  XXH3_64bits_reset(hash_.get());
  file_.require_sync();
}

void WeightSink::write(std::string_view bytes) {
  XXH3_64bits_update(hash_.get(), bytes.data(), bytes.size());
  file_.write(bytes);
}

std::string WeightSink::finish() {
  std::string name =
      fmt::format("{}.{:0{}x}{}", stem_, XXH3_64bits_digest(hash_.get()), kHashDigits, extension_);
  file_.rename_to(name);
  return name;
}

void commit_model(AtomicFile& model, WeightSink* weights) {
  // The disk is slow, so it is waited for before the turn and not during it.
  if (weights) weights->file().prepare();
  model.prepare();
  const FolderLock turn(folder_of(model.destination()));
  const std::vector<fs::path> stale =
      turn.is_held()
          ? weights_only_of(model.destination(), weights ? weights->file().destination() : "")
          : std::vector<fs::path>();
  if (weights) {
    commit_together(weights->file(), model);
  } else {
    model.commit();
  }
  std::error_code ignored;
  for (const fs::path& path : stale) remove(path, ignored);
}

void stream_tensor(const Tensor& tensor, Progress& progress,
                   absl::FunctionRef<void(std::string_view)> write) {
  constexpr size_t kStep = size_t{1} << 22;
  const std::span<const std::byte> stored = tensor.misaligned_bytes();
  const Tensor ready = stored.empty() ? tensor.resolved() : Tensor();
  const std::string_view bytes =
      ready ? bytes_of(ready)
            : std::string_view(reinterpret_cast<const char*>(stored.data()), stored.size());
  for (size_t start = 0; start < bytes.size(); start += kStep) {
    const std::string_view part = bytes.substr(start, kStep);
    write(part);
    progress.advance(part.size());
    drop_mapped_pages(std::as_bytes(std::span(part)));
  }
}

}  // namespace rw::io
