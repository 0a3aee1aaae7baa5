#include "engine/io/tensor_file.h"

#include <unordered_set>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/files/atomic_file.h"
#include "engine/io/files/foreign_file.h"
#include "engine/io/files/paths.h"
#include "engine/io/shared/formats.h"

namespace rw {
namespace {

NamedTensors read_tensors(const io::MappedFile& file, const std::filesystem::path& path,
                          io::UnreadTensors* unread) {
  const std::string_view bytes = file.bytes();
  const std::string extension = io::extension_of(path);
  if (bytes.empty()) fail("the file is empty");
  if (io::is_lfs_pointer(bytes)) fail("this is {}", io::kLfsPointer);
  // np.save and np.savez write their own format into an open file of any name.
  if (bytes.starts_with("\x93NUMPY")) return {{path.stem().string(), io::read_npy(file)}};
  if (extension == ".safetensors") return io::read_safetensors(file, unread);
  if (extension == ".npz" || extension == ".npy" || bytes.starts_with("PK"))
    return io::read_npz(file);
  if (extension == ".json") return io::read_json_tensors(file, path);
  fail("expected tensors, which are in an .npz, .npy, .safetensors or .json file");
}

}  // namespace

NamedTensors load_tensors(const std::filesystem::path& path, io::UnreadTensors* unread) {
  const io::MappedFile file(path);
  NamedTensors tensors;
  io::naming_file(path, [&] {
    tensors = read_tensors(file, path, unread);
    std::unordered_set<std::string_view> names;
    for (const NamedTensor& named : tensors) {
      if (!names.insert(named.name).second) fail("'{}' is given twice", printable(named.name));
    }
  });
  return tensors;
}

void check_tensor_destination(const std::filesystem::path& path) {
  const std::string extension = io::extension_of(path);
  if (extension != ".npz" && extension != ".safetensors" && extension != ".json") {
    fail("cannot write {}: a tensor file's name ends in .npz, .safetensors or .json",
         printable(path.string()));
  }
  io::check_writable(path);
}

void save_tensors(const NamedTensors& tensors, const std::filesystem::path& path) {
  check_tensor_destination(path);
  // A graph may list one value as an output twice.
  NamedTensors distinct;
  std::unordered_set<std::string_view> names;
  for (const NamedTensor& named : tensors) {
    if (names.insert(named.name).second) distinct.push_back(named);
  }
  io::naming_file(path, [&] {
    const std::string extension = io::extension_of(path);
    io::AtomicFile file(path);
    if (extension == ".safetensors") {
      io::write_safetensors(distinct, [&](std::string_view bytes) { file.write(bytes); });
    } else {
      file.write(extension == ".npz" ? io::npz_bytes(distinct) : io::json_tensors_text(distinct));
    }
    file.commit();
  });
}

}  // namespace rw
