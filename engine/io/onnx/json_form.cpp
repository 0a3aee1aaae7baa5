// Reads ONNX that was saved as JSON.

#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>
#include <onnx/onnx_pb.h>

#include <array>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/shared/formats.h"

namespace rw::io {
namespace {

namespace protobuf = google::protobuf;

/// JSON names its fields, so one that our schema lacks would be lost.
struct NewerField {
  const char* message;
  const char* name;
  int number;
  const char* repeated_message;  ///< Null for a string.
};

constexpr const char* kEntryMessage = ".onnx.StringStringEntryProto";
constexpr std::array kNewerFields{
    NewerField{"NodeProto", "overload", 8, nullptr},
    NewerField{"NodeProto", "metadata_props", 9, kEntryMessage},
    NewerField{"ValueInfoProto", "metadata_props", 4, kEntryMessage},
    NewerField{"GraphProto", "metadata_props", 16, kEntryMessage},
    NewerField{"TensorProto", "metadata_props", 16, kEntryMessage},
    NewerField{"FunctionProto", "attribute_proto", 11, ".onnx.AttributeProto"},
    NewerField{"FunctionProto", "value_info", 12, ".onnx.ValueInfoProto"},
    NewerField{"FunctionProto", "overload", 13, nullptr},
    NewerField{"FunctionProto", "metadata_props", 14, kEntryMessage},
};

void add_newer_fields(protobuf::DescriptorProto& message) {
  using Field = protobuf::FieldDescriptorProto;
  for (const NewerField& newer : kNewerFields) {
    const auto same = [&](const Field& known) { return known.number() == newer.number; };
    if (message.name() != newer.message) continue;
    if (std::any_of(message.field().begin(), message.field().end(), same)) continue;
    Field& field = *message.add_field();
    field.set_name(newer.name);
    field.set_number(newer.number);
    field.set_label(newer.repeated_message ? Field::LABEL_REPEATED : Field::LABEL_OPTIONAL);
    field.set_type(newer.repeated_message ? Field::TYPE_MESSAGE : Field::TYPE_STRING);
    if (newer.repeated_message) field.set_type_name(newer.repeated_message);
  }
}

}  // namespace

std::string onnx_from_json(std::string_view text) {
  protobuf::FileDescriptorProto schema;
  onnx::ModelProto::descriptor()->file()->CopyTo(&schema);
  for (protobuf::DescriptorProto& message : *schema.mutable_message_type())
    add_newer_fields(message);
  protobuf::DescriptorPool pool;
  pool.BuildFile(schema);
  const std::unique_ptr<protobuf::util::TypeResolver> resolver(
      protobuf::util::NewTypeResolverForDescriptorPool("onnx", &pool));
  protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  std::string binary;
  const auto status = protobuf::util::JsonToBinaryString(
      resolver.get(), "onnx/onnx.ModelProto", {text.data(), text.size()}, &binary, options);
  if (!status.ok()) {
    constexpr size_t kLongestMessage = 300;
    fail("this is ONNX's JSON form, but not a valid one: {}",
         printable(std::string(status.message()).substr(0, kLongestMessage)));
  }
  return binary;
}

}  // namespace rw::io
