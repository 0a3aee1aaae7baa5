#include "engine/io/paddle/parameters.h"

#include <cstring>

#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/io/files/paths.h"
#include "engine/io/files/weight_files.h"
#include "engine/io/onnx/wire.h"

namespace rw::io::paddle {
namespace {

constexpr std::string_view kUseOneExport =
    "use the .json and .pdiparams files of one call of paddle.jit.save";

/// Paddle's TensorDesc message.
Type decode_descriptor(std::string_view message) {
  static const std::map<uint64_t, DType> kCodes{
      {0, DType::Bool}, {1, DType::I16}, {2, DType::I32}, {3, DType::I64}, {4, DType::F16},
      {5, DType::F32},  {6, DType::F64}, {20, DType::U8}, {21, DType::I8}, {22, DType::BF16}};
  Type type{DType::Undefined, Shape()};
  wire::for_each_field(message, [&](const wire::Field& field) {
    if (!field.is_integer || type.shape->size() > kMaxRank) fail("it is damaged");
    if (field.number == 1 && kCodes.contains(field.integer)) type.dtype = kCodes.at(field.integer);
    if (field.number == 2) type.shape->emplace_back(static_cast<int64_t>(field.integer));
  });
  return type;
}

class RecordReader {
 public:
  explicit RecordReader(const MappedFile& file) : file_(file) {}

  size_t bytes_left() const { return file_.bytes().size() - offset_; }

  Tensor next(const std::string& name, const Type& declared) {
    name_ = printable(name);
    const auto version = number<uint32_t>();
    const auto sequence_levels = number<uint64_t>();
    if (version != 0 || sequence_levels != 0 || number<uint32_t>() != 0) refuse_record();
    const std::string_view descriptor = take(number<uint32_t>());
    const auto type = refusing_bad_input([&] { return decode_descriptor(descriptor); });
    if (!type) refuse_record();
    if (type->dtype == DType::Undefined)
      fail("parameter '{}' has an element type that cannot be read", name_);
    if (*type != declared) {
      fail("it does not match the program: parameter '{}' is {} there, but {} here; {}", name_,
           to_string(declared), to_string(*type), kUseOneExport);
    }
    const size_t start = offset_;
    const Sizes sizes = *type->sizes();
    take(byte_count(type->dtype, sizes));
    return file_.tensor_at(start, type->dtype, sizes);
  }

 private:
  std::string_view take(size_t size) {
    if (size > bytes_left()) {
      fail(
          "it is too short: its {} bytes end before parameter '{}' does. If it was cut short, "
          "copy it again; otherwise {}",
          file_.bytes().size(), name_, kUseOneExport);
    }
    return file_.bytes().substr(std::exchange(offset_, offset_ + size), size);
  }

  template <class Number>
  Number number() {
    Number value = 0;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  [[noreturn]] void refuse_record() const {
    if (file_.bytes().starts_with('\x80'))
      fail("it is a pickle, as paddle.save writes for training; {}", kUseOneExport);
    fail(
        "it is damaged, or no Paddle parameter file: there is no record for '{}' before byte {}; "
        "{}",
        name_, offset_, kUseOneExport);
  }

  const MappedFile& file_;
  size_t offset_ = 0;
  std::string name_;
};

void collect_parameters(const Block& block, ParameterTypes& declared) {
  for (const Operation& operation : block.operations) {
    for (const Block& inner : operation.blocks) collect_parameters(inner, declared);
    if (operation.name != "p") continue;
    const std::string& name = *operation.attributes.get_if<std::string>("name");
    if (operation.results[0].is_list) fail("parameter '{}' is no tensor", printable(name));
    declared[name] = operation.results[0].types[0];
  }
}

}  // namespace

Parameters decode_parameters(const MappedFile& file, const ParameterTypes& declared) {
  RecordReader records(file);
  Parameters parameters;
  for (const auto& [name, type] : declared) parameters[name] = records.next(name, type);
  if (records.bytes_left() > 0) {
    fail("it does not match the program: {} bytes are left after its {}; {}", records.bytes_left(),
         counted(std::ssize(declared), "parameter"), kUseOneExport);
  }
  return parameters;
}

Parameters read_parameters(const Block& program, const std::filesystem::path& program_path) {
  ParameterTypes declared;
  collect_parameters(program, declared);
  if (declared.empty()) return {};

  const std::string name = program_path.stem().string() + ".pdiparams";
  std::error_code unseen;
  if (!exists(folder_of(program_path) / name, unseen) &&
      !exists(weakly_canonical(program_path, unseen).parent_path() / name, unseen)) {
    fail(
        "its parameter file '{}' is missing; put the .pdiparams file that paddle.jit.save wrote "
        "beside it, under that name",
        printable(name));
  }
  WeightSources sources(program_path);
  const MappedFile& file = sources.open(name);
  Parameters parameters;
  naming_file(name, [&] { parameters = decode_parameters(file, declared); });
  return parameters;
}

}  // namespace rw::io::paddle
