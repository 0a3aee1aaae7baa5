#include "engine/io/onnx/proto_values.h"

#include <onnx/onnx_pb.h>

#include <charconv>
#include <cstring>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/io/onnx/splice.h"
#include "engine/io/onnx/wire.h"
#include "engine/io/shared/scope.h"

namespace rw::io {
namespace {

using onnx::TensorProto;

bool is_known_dtype(int number) { return number > 0 && number < kDTypeCount; }

void require_length(DType dtype, const Sizes& sizes, uint64_t length) {
  if (length != byte_count(dtype, sizes)) {
    fail("{}{} takes {} bytes, found {}", dtype_name(dtype), to_string(std::span(sizes)),
         byte_count(dtype, sizes), length);
  }
}

uint64_t byte_number(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  uint64_t number = 0;
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc() || end != text.data() + text.size()) {
    fail("its external data has the {} '{}'", entry.key(), printable(text));
  }
  return number;
}

Tensor external_tensor(const TensorProto& proto, DType dtype, Sizes sizes, WeightSources& files) {
  std::string location;
  uint64_t offset = 0;
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = byte_number(entry);
    if (entry.key() == "length" && byte_number(entry) != 0) {
      require_length(dtype, sizes, byte_number(entry));
    }
  }
  const MappedFile& file = files.open(location);
  try {
    return file.tensor_at(offset, dtype, std::move(sizes));
  } catch (const Error& problem) {
    fail("in '{}', {}", printable(location), problem.what());
  }
}

std::optional<uint64_t> our_field(const TensorProto& proto, int number) {
  const auto& fields = proto.unknown_fields();
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number && field.type() == field.TYPE_VARINT) return field.varint();
  }
  return std::nullopt;
}

/// Each entry of a typed field holds `width` bytes of the data in its low end.
template <class Repeated>
Tensor typed_tensor(const Repeated& entries, size_t width, DType dtype, Sizes sizes) {
  const size_t needed = byte_count(dtype, sizes) / width;
  if (needed != static_cast<size_t>(entries.size())) {
    fail("{}{} needs {} values, found {}", dtype_name(dtype), to_string(std::span(sizes)), needed,
         entries.size());
  }
  Tensor tensor = Tensor::allocate(dtype, std::move(sizes));
  std::byte* next = tensor.mutable_bytes();
  for (const auto& entry : entries) {
    std::memcpy(next, &entry, width);
    next += width;
  }
  return tensor;
}

/// Unlike the other packed types, these have an entry for each element.
Tensor six_bit_tensor(const TensorProto& proto, DType dtype, Sizes sizes) {
  if (element_count(sizes) != proto.int32_data_size()) {
    fail("{}{} needs {} values, found {}", dtype_name(dtype), to_string(std::span(sizes)),
         element_count(sizes), proto.int32_data_size());
  }
  Tensor tensor = Tensor::zeros(dtype, std::move(sizes));
  auto* bytes = tensor.mutable_data<uint8_t>();
  size_t bit = 0;
  for (const int32_t code : proto.int32_data()) {
    if (code < 0 || code > 63) fail("{} is no code of {}", code, dtype_name(dtype));
    bytes[bit / 8] |= code << bit % 8;
    if (bit % 8 > 2) bytes[bit / 8 + 1] |= code >> (8 - bit % 8);
    bit += 6;
  }
  return tensor;
}

Tensor read_typed_data(const TensorProto& proto, DType dtype, Sizes sizes) {
  const size_t width = (dtype_bits(dtype) + 7) / 8;
  switch (dtype) {
    case DType::F32:
    case DType::C64: return typed_tensor(proto.float_data(), 4, dtype, std::move(sizes));
    case DType::F64:
    case DType::C128: return typed_tensor(proto.double_data(), 8, dtype, std::move(sizes));
    case DType::I64: return typed_tensor(proto.int64_data(), 8, dtype, std::move(sizes));
    case DType::U32:
    case DType::U64: return typed_tensor(proto.uint64_data(), width, dtype, std::move(sizes));
    case DType::F6E2M3:
    case DType::F6E3M2: return six_bit_tensor(proto, dtype, std::move(sizes));
    case DType::String: {
      const std::vector<std::string_view> texts(proto.string_data().begin(),
                                                proto.string_data().end());
      return string_tensor(std::move(sizes), texts);
    }
    default: return typed_tensor(proto.int32_data(), width, dtype, std::move(sizes));
  }
}

/// The row-major place of each stored value.
std::vector<int64_t> sparse_places(const Tensor& indices, int64_t stored, const Sizes& sizes) {
  const Sizes flat{element_count(sizes)};
  const Sizes& limits = indices.rank() == 2 ? sizes : flat;
  if (indices.dtype() != DType::I64 || indices.count() != stored * std::ssize(limits)) {
    fail("{} values of a sparse tensor cannot have the indices {}", stored,
         to_string(type_of(indices)));
  }
  std::vector<int64_t> places(stored);
  const auto* index = indices.data<int64_t>();
  for (int64_t& place : places) {
    for (const int64_t limit : limits) {
      if (*index < 0 || *index >= limit) fail("the sparse index {} is out of range", *index);
      place = place * limit + *index++;
    }
  }
  return places;
}

/// Exporters write these for a dim that they do not know, so two of them need not be equal.
bool is_placeholder(const std::string& name) {
  return name.empty() || name.starts_with('?') || name == "None" || name == "-1" || name == "*";
}

void write_type(const Type& type, onnx::TypeProto::Tensor& proto) {
  if (type.dtype != DType::Undefined) proto.set_elem_type(static_cast<int>(type.dtype));
  if (!type.shape) return;
  onnx::TensorShapeProto& shape = *proto.mutable_shape();
  if (shape.dim_size() != type.rank()) shape.clear_dim();
  for (int axis = 0; axis < type.rank(); ++axis) {
    const Dim dim = (*type.shape)[axis];
    auto& written = axis < shape.dim_size() ? *shape.mutable_dim(axis) : *shape.add_dim();
    if (dim.is_constant()) written.set_dim_value(dim.value());
    if (const std::string* name = saved_dim_name(dim)) written.set_dim_param(*name);
  }
}

Type read_type(const onnx::ValueInfoProto& proto, bool is_model_input) {
  const onnx::TypeProto::Tensor& tensor = proto.type().tensor_type();
  Type type;
  if (is_known_dtype(tensor.elem_type())) type.dtype = static_cast<DType>(tensor.elem_type());
  if (!tensor.has_shape()) return type;
  if (static_cast<size_t>(tensor.shape().dim_size()) > kMaxRank) {
    fail("'{}' has rank {}, above the limit of {}", printable(proto.name()),
         tensor.shape().dim_size(), kMaxRank);
  }
  Shape& shape = type.shape.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    if (dim.has_dim_value() && dim.dim_value() >= 0) {
      shape.emplace_back(dim.dim_value());
    } else if (!is_placeholder(dim.dim_param())) {
      shape.push_back(Dim::symbol(dim.dim_param()));
    } else {
      shape.push_back(is_model_input ? unnamed_dim(proto.name(), shape.size()) : Dim::unknown());
    }
  }
  return type;
}

}  // namespace

Tensor read_tensor(const TensorProto& proto, TensorStores& stores) {
  if (!is_known_dtype(proto.data_type())) fail("the element type {} is unknown", proto.data_type());
  if (proto.has_segment()) fail("a tensor in segments cannot be read");
  const auto dtype = static_cast<DType>(proto.data_type());
  Sizes sizes(proto.dims().begin(), proto.dims().end());
  if (proto.data_location() == TensorProto::EXTERNAL) {
    return external_tensor(proto, dtype, std::move(sizes), stores.external);
  }
  if (const auto offset = our_field(proto, kRawOffsetField)) {
    require_length(dtype, sizes, our_field(proto, kRawLengthField).value_or(0));
    return stores.model.tensor_at(*offset, dtype, std::move(sizes));
  }
  if (!proto.raw_data().empty())
    return tensor_from_bytes(dtype, std::move(sizes), proto.raw_data());
  return read_typed_data(proto, dtype, std::move(sizes));
}

Tensor read_tensor(const onnx::SparseTensorProto& proto, TensorStores& stores) {
  const Tensor values = read_tensor(proto.values(), stores);
  const Sizes sizes(proto.dims().begin(), proto.dims().end());
  const size_t width = dtype_bits(values.dtype()) / 8;
  if (width == 0) fail("a sparse {} tensor cannot be read", dtype_name(values.dtype()));
  const std::vector<int64_t> places =
      values.count() ? sparse_places(read_tensor(proto.indices(), stores), values.count(), sizes)
                     : std::vector<int64_t>();
  return Tensor::deferred(values.dtype(), sizes, [=] {
    Tensor dense = Tensor::zeros(values.dtype(), sizes);
    for (size_t i = 0; i < places.size(); ++i) {
      std::memcpy(dense.mutable_bytes() + places[i] * width, values.bytes() + i * width, width);
    }
    return dense;
  });
}

std::string initializer_extra(const TensorProto& proto) {
  constexpr int kDocField = 12, kFirstNewerField = 15;
  std::string carried;
  wire::for_each_field(proto.SerializeAsString(), [&](const wire::Field& field) {
    const bool newer = field.number >= kFirstNewerField && field.number < kInitializerField;
    if (newer || (field.number == kDocField && !field.payload.empty())) carried += field.whole;
  });
  return carried.empty() ? "" : wire::delimited(kInitializerField, carried);
}

void write_tensor(const Tensor& tensor, TensorProto& proto, std::vector<Tensor>* large) {
  proto.set_data_type(static_cast<int>(tensor.dtype()));
  for (const int64_t size : tensor.sizes()) proto.add_dims(size);
  if (tensor.dtype() == DType::String) {
    for (const std::string_view text : strings_of(tensor)) proto.add_string_data(std::string(text));
  } else if (large && tensor.byte_size() > kSmallTensorBytes) {
    proto.mutable_unknown_fields()->AddVarint(kTensorIndexField, large->size());
    large->push_back(tensor);
  } else {
    proto.set_raw_data(std::string(bytes_of(tensor.resolved())));
  }
}

ValueInfo read_value_info(const onnx::ValueInfoProto& proto, bool is_model_input) {
  ValueInfo info{read_type(proto, is_model_input)};
  onnx::ValueInfoProto rest = proto, plain;
  rest.clear_name();
  if (rest.doc_string().empty()) rest.clear_doc_string();
  // The type is carried too when ours does not say all of it, as for a sequence or a denotation.
  write_value_info(info.type, "", plain);
  if (plain.type().SerializeAsString() == proto.type().SerializeAsString()) rest.clear_type();
  info.extra = rest.SerializeAsString();
  return info;
}

void write_value_info(const Type& type, std::string_view extra, onnx::ValueInfoProto& proto) {
  wire::for_each_field(extra, [&](const wire::Field& field) {
    if (field.number != kInitializerField && !proto.MergeFromString(std::string(field.whole))) {
      fail("the ONNX fields carried with a value are damaged");
    }
  });
  const bool is_tensor = !proto.has_type() || proto.type().has_tensor_type();
  if (is_tensor && (type.dtype != DType::Undefined || type.shape)) {
    write_type(type, *proto.mutable_type()->mutable_tensor_type());
  }
}

}  // namespace rw::io
