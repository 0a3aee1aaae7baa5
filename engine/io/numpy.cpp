// Reads and writes `.npy` and `.npz`.

#include <zip.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <deque>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/shared/formats.h"

namespace rw::io {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

using NumpyType = std::pair<DType, std::string_view>;
constexpr std::array<NumpyType, 14> kNumpyTypes{{
    {DType::F16, "f2"},
    {DType::F32, "f4"},
    {DType::F64, "f8"},
    {DType::I8, "i1"},
    {DType::I16, "i2"},
    {DType::I32, "i4"},
    {DType::I64, "i8"},
    {DType::U8, "u1"},
    {DType::U16, "u2"},
    {DType::U32, "u4"},
    {DType::U64, "u8"},
    {DType::Bool, "b1"},
    {DType::C64, "c8"},
    {DType::C128, "c16"},
}};

/// The header is a Python dict with three keys. This is the text from one's value on.
std::string_view header_value(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = colon == header.npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (start == header.npos) fail("the array's header has no '{}'", key);
  return header.substr(start);
}

Sizes header_shape(std::string_view header) {
  std::string_view rest = header_value(header, "shape");
  if (!rest.starts_with('(') || rest.find(')') == rest.npos) fail("the array's shape is damaged");
  rest = rest.substr(1, rest.find(')') - 1);
  Sizes sizes;
  // Python 2 wrote an L after each size.
  for (size_t start = 0; (start = rest.find_first_not_of(" ,L", start)) != rest.npos;) {
    const auto [end, problem] =
        std::from_chars(&rest[start], rest.data() + rest.size(), sizes.emplace_back());
    if (problem != std::errc()) fail("the array's shape is damaged");
    start = end - rest.data();
  }
  return sizes;
}

DType header_dtype(std::string_view description) {
  const std::string_view code =
      description.substr(std::min(description.find_first_not_of("<>|="), description.size()));
  const auto* type = std::ranges::find(kNumpyTypes, code, &NumpyType::second);
  if (type != kNumpyTypes.end()) return type->first;
  if (code.starts_with('O'))
    fail("it holds Python objects, as a ragged list or a dict gives; expected an array of numbers");
  if (code == "V2")
    fail("NumPy does not record its element type; give bf16 as f32, or in safetensors");
  fail("the element type '{}' is not supported; expected numbers or bools", printable(description));
}

Tensor with_swapped_bytes(const Tensor& tensor) {
  const bool complex = tensor.dtype() == DType::C64 || tensor.dtype() == DType::C128;
  const size_t width = dtype_bits(tensor.dtype()) / (complex ? 16 : 8);
  Tensor swapped = tensor_from_bytes(tensor.dtype(), tensor.sizes(), bytes_of(tensor));
  std::byte* bytes = swapped.mutable_bytes();
  for (size_t i = 0; i < swapped.byte_size(); i += width)
    std::reverse(bytes + i, bytes + i + width);
  return swapped;
}

Tensor from_fortran_order(const Tensor& stored) {
  const Sizes& sizes = stored.sizes();
  const size_t width = dtype_bits(stored.dtype()) / 8;
  Tensor tensor = Tensor::allocate(stored.dtype(), sizes);
  Sizes index(sizes.size()), strides(sizes.size(), 1);
  for (size_t axis = 1; axis < sizes.size(); ++axis)
    strides[axis] = strides[axis - 1] * sizes[axis - 1];
  const std::byte* from = stored.bytes();
  std::byte* to = tensor.mutable_bytes();
  for (int64_t i = 0, source = 0; i < tensor.count(); ++i) {
    std::memcpy(to + i * width, from + source * width, width);
    for (size_t axis = sizes.size(); axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < sizes[axis]) break;
      source -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return tensor;
}

std::string npy_bytes(const std::string& name, Tensor tensor) {
  if (tensor.dtype() == DType::BF16)
    tensor = Tensor::from_numbers(DType::F32, tensor.sizes(), tensor.numbers());
  const auto* type = std::ranges::find(kNumpyTypes, tensor.dtype(), &NumpyType::first);
  if (type == kNumpyTypes.end()) {
    fail("'{}' is {}, which NumPy lacks; use .json", printable(name), dtype_name(tensor.dtype()));
  }
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  dtype_bits(tensor.dtype()) > 8 ? '<' : '|', type->second,
                  join(tensor.sizes(), " ", [](int64_t size) { return fmt::format("{},", size); }));
  constexpr size_t kPreambleBytes = 10, kAlignment = 64;
  header.append(-(kPreambleBytes + header.size() + 1) % kAlignment, ' ') += '\n';
  std::string bytes(kNpyMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  return bytes.append(header).append(bytes_of(tensor.resolved()));
}

using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using ZipArchive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

/// An archive in memory. The source outlives it, so that what was written can be read.
struct MemoryZip {
  ZipSource source;
  ZipArchive archive{nullptr, zip_discard};

  MemoryZip(std::string_view bytes, int flags)
      : source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free) {
    if (!source) throw std::bad_alloc();
    archive.reset(zip_open_from_source(source.get(), flags, nullptr));
    if (!archive) fail("this is not an .npz archive, or it is damaged or cut short");
    zip_source_keep(source.get());
  }

  void check(bool succeeded) const {
    if (!succeeded) fail("{}", zip_strerror(archive.get()));
  }
};

/// Grows with what really comes, since the size that an archive states may be false.
std::string unzipped(const MemoryZip& zip, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(
      zip_fopen_index(zip.archive.get(), index, 0), zip_fclose);
  zip.check(member != nullptr);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (const zip_int64_t count = zip_fread(member.get(), block.data(), block.size())) {
    if (count < 0) fail("{}", zip_file_strerror(member.get()));
    if (bytes.empty() && !std::string_view(block.data(), count).starts_with(kNpyMagic)) break;
    bytes.append(block.data(), count);
  }
  return bytes;
}

}  // namespace

Tensor read_npy(const MappedFile& file) {
  const std::string_view bytes = file.bytes();
  constexpr size_t kLengthAt = 8, kShortest = 12;
  if (!bytes.starts_with(kNpyMagic) || bytes.size() < kShortest) fail("this is not a NumPy array");
  const size_t length_bytes = bytes[kNpyMagic.size()] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[kLengthAt], length_bytes);
  const std::string_view header = bytes.substr(kLengthAt + length_bytes, length);

  std::string_view description = header_value(header, "descr");
  if (description.starts_with('[')) fail("it holds records; expected an array of numbers");
  description = description.substr(1, description.find(description[0], 1) - 1);
  Tensor tensor = file.tensor_at(kLengthAt + length_bytes + length, header_dtype(description),
                                 header_shape(header))
                      .resolved();
  if (description.starts_with('>')) tensor = with_swapped_bytes(tensor);
  return header_value(header, "fortran_order").starts_with("True") ? from_fortran_order(tensor)
                                                                   : tensor;
}

NamedTensors read_npz(const MappedFile& file) {
  const MemoryZip zip(file.bytes(), ZIP_RDONLY);
  NamedTensors tensors;
  for (zip_int64_t i = 0; i < zip_get_num_entries(zip.archive.get(), 0); ++i) {
    const char* member = zip_get_name(zip.archive.get(), i, 0);
    zip.check(member != nullptr);
    std::string name = member;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(".pkl"))
      fail("this is a PyTorch checkpoint; save the tensors with np.savez");
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    try {
      tensors.push_back({name, read_npy(MappedFile::in_memory(unzipped(zip, i)))});
    } catch (const Error& problem) {
      fail("array '{}': {}", printable(name), problem.what());
    }
  }
  return tensors;
}

std::string npz_bytes(const NamedTensors& tensors) {
  // libzip writes nothing for an empty archive.
  if (tensors.empty()) return std::string("PK\5\6").append(18, '\0');
  std::deque<std::string> arrays;
  MemoryZip zip({}, ZIP_TRUNCATE);
  zip_t* archive = zip.archive.get();
  for (const auto& [name, tensor] : tensors) {
    const std::string& bytes = arrays.emplace_back(npy_bytes(name, tensor));
    zip_source_t* source = zip_source_buffer(archive, bytes.data(), bytes.size(), 0);
    const zip_int64_t index =
        zip_file_add(archive, (name + ".npy").c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(source);
    constexpr zip_uint16_t kFirstDosDate = 0x21;  // so that equal tensors give equal bytes
    zip.check(index >= 0 && zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
              zip_file_set_dostime(archive, index, 0, kFirstDosDate, 0) == 0);
  }
  zip.check(zip_close(archive) == 0);
  static_cast<void>(zip.archive.release());
  arrays.clear();

  zip_stat_t status{};
  if (zip_source_stat(zip.source.get(), &status) < 0 || zip_source_open(zip.source.get()) < 0)
    throw std::bad_alloc();
  std::string bytes(status.size, '\0');
  const zip_int64_t count = zip_source_read(zip.source.get(), bytes.data(), bytes.size());
  zip_source_close(zip.source.get());
  if (count != std::ssize(bytes)) throw std::bad_alloc();
  return bytes;
}

}  // namespace rw::io
