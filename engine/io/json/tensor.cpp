#include "engine/io/json/tensor.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "engine/base/text.h"
#include "engine/io/shared/base64.h"
#include "engine/io/shared/formats.h"

namespace rw::io {
namespace {

/// The elements of nested lists, and the shape that the nesting shows.
struct NestedData {
  Sizes sizes;
  std::vector<Json> elements;

  explicit NestedData(Json data) {
    for (Json first = data; first.is_array(); first = *first.items()) {
      sizes.push_back(static_cast<int64_t>(first.size()));
      if (first.size() == 0) break;
    }
    collect(data, 0);
  }

  void collect(Json data, size_t axis) {
    if (axis == sizes.size()) return elements.push_back(data);
    if (!data.is_array() || static_cast<int64_t>(data.size()) != sizes[axis]) {
      data.reject(
          fmt::format("expected a list of {}, like the first", counted(sizes[axis], "item")));
    }
    for (const Json item : data.items()) collect(item, axis + 1);
  }
};

void set_element(Tensor& tensor, int64_t index, Json element) {
  const DType dtype = tensor.dtype();
  bool fits = true;
  if (is_float(dtype)) {
    tensor.set_number(index, element.number());
    fits = std::isfinite(tensor.number(index)) == std::isfinite(element.number());
  } else if (dtype == DType::U64) {
    tensor.mutable_data<uint64_t>()[index] = element.unsigned_integer();
  } else {
    tensor.set_integer(index, element.integer());
    fits = tensor.integer(index) == element.integer();
  }
  if (!fits) element.expected(fmt::format("a value that {} can hold", dtype_name(dtype)));
}

Tensor tensor_of(DType dtype, Sizes sizes, const std::vector<Json>& elements) {
  if (dtype == DType::String) {
    std::vector<std::string> texts;
    texts.reserve(elements.size());
    for (const Json element : elements) texts.push_back(read_text(element));
    return string_tensor(std::move(sizes),
                         std::vector<std::string_view>(texts.begin(), texts.end()));
  }
  if (!is_computable(dtype)) fail("{} elements are given as \"bytes\"", dtype_name(dtype));
  if (element_count(sizes) != std::ssize(elements)) {
    fail("shape {} needs {}, found {}", to_string(std::span(sizes)),
         counted(element_count(sizes), "value"), elements.size());
  }
  Tensor tensor = Tensor::allocate(dtype, std::move(sizes));
  for (int64_t i = 0; i < tensor.count(); ++i) set_element(tensor, i, elements[i]);
  return tensor;
}

Tensor read_bare_tensor(Json json) {
  const NestedData data(json);
  const auto all_are = [&](Json::Kind kind) {
    return std::ranges::all_of(data.elements, [&](Json element) { return element.kind() == kind; });
  };
  const DType dtype = all_are(Json::Kind::Integer) ? DType::I64
                      : all_are(Json::Kind::Bool)  ? DType::Bool
                                                   : DType::F64;
  return tensor_of(dtype, data.sizes, data.elements);
}

/// False for a NaN with a sign or a payload, and for a bool above 1.
bool survives_as_numbers(const Tensor& tensor) {
  if (!is_computable(tensor.dtype())) return false;
  if (is_integer(tensor.dtype())) return true;
  const std::string_view bytes = bytes_of(tensor);
  if (tensor.dtype() == DType::Bool) return bytes.find_first_not_of({"\0\1", 2}) == bytes.npos;
  const Tensor plain = Tensor::scalar(tensor.dtype(), NAN);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const size_t width = plain.byte_size();
    if (std::isnan(tensor.number(i)) && bytes.substr(i * width, width) != bytes_of(plain))
      return false;
  }
  return true;
}

void put_element(std::string& out, const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::F64) return put_number(out, tensor.number(index));
  if (is_float(dtype)) return put_number(out, static_cast<float>(tensor.number(index)));
  if (dtype == DType::Bool) {
    out += tensor.integer(index) ? "true" : "false";
  } else if (dtype == DType::U64) {
    out += std::to_string(tensor.data<uint64_t>()[index]);
  } else {
    put_integer(out, tensor.integer(index));
  }
}

void put_elements(std::string& out, const Tensor& tensor) {
  JsonList list(out, '[');
  for (int64_t i = 0; i < tensor.count(); ++i) put_element(list.item(), tensor, i);
  list.close();
}

}  // namespace

DType read_dtype(Json json) {
  if (const std::optional<DType> dtype = parse_dtype(json.text())) return *dtype;
  static const std::map<std::string_view, std::string_view> kOtherNames{
      {"float", "f32"},  {"float32", "f32"}, {"double", "f64"},   {"float64", "f64"},
      {"half", "f16"},   {"float16", "f16"}, {"int8", "i8"},      {"int16", "i16"},
      {"int32", "i32"},  {"int64", "i64"},   {"uint8", "u8"},     {"uint16", "u16"},
      {"uint32", "u32"}, {"uint64", "u64"},  {"bfloat16", "bf16"}};
  const auto other = kOtherNames.find(json.text());
  json.expected(other != kOtherNames.end()
                    ? fmt::format("an element type (here \"{}\")", other->second)
                    : R"(an element type, such as "f32", "i64" or "bool")");
}

Sizes read_sizes(Json json) {
  Sizes sizes;
  for (const Json size : json.items()) sizes.push_back(size.integer());
  return sizes;
}

Tensor read_inline_tensor(Json json) {
  const DType dtype = read_dtype(json.at("dtype"));
  if (const std::optional<Json> bytes = json.find("bytes")) {
    if (json.find("data")) json.reject(R"(expected "data" or "bytes", not both)");
    return tensor_from_bytes(dtype, read_sizes(json.at("shape")), from_base64(bytes->text()));
  }
  const NestedData data(json.at("data"));
  const std::optional<Json> shape = json.find("shape");
  const Sizes sizes = shape ? read_sizes(*shape) : data.sizes;
  if (data.sizes.size() > 1 && !data.elements.empty() && data.sizes != sizes) {
    fail("the shape is {}, but the data is nested as {}", to_string(std::span(sizes)),
         to_string(std::span(data.sizes)));
  }
  return tensor_of(dtype, sizes, data.elements);
}

void put_tensor_type(JsonList& object, const Tensor& tensor) {
  put_name(object.key("dtype"), dtype_name(tensor.dtype()));
  put_list(object.key("shape"), tensor.sizes(), put_integer);
}

void put_tensor_data(JsonList& object, const Tensor& tensor) {
  const Tensor ready = tensor.resolved();
  if (ready.dtype() == DType::String)
    return put_list(object.key("data"), strings_of(ready), put_text);
  if (survives_as_numbers(ready)) return put_elements(object.key("data"), ready);
  put_name(object.key("bytes"), to_base64(bytes_of(ready)));
}

NamedTensors read_json_tensors(const MappedFile& file, const std::filesystem::path& path) {
  NamedTensors tensors;
  read_json(file.bytes(), printable(path.string()), [&](Json root) {
    if (!root.is_object()) root.expected("an object with a tensor under each name");
    for (const Json::Member member : root.members()) {
      const Json json = member.value;
      json.within(
          [&] { return fmt::format("tensor '{}'", printable(member.key)); },
          [&] {
            if (json.is_object()) json.allow_keys({"dtype", "shape", "data", "bytes"});
            tensors.push_back({std::string(member.key), json.is_object() ? read_inline_tensor(json)
                                                                         : read_bare_tensor(json)});
          });
    }
  });
  return tensors;
}

std::string json_tensors_text(const NamedTensors& tensors) {
  std::string text;
  JsonList all(text, '{', 2);
  for (const auto& [name, tensor] : tensors) {
    JsonList object(all.key(name), '{');
    put_tensor_type(object, tensor);
    // Results are for reading, and the sign of a computed NaN means nothing.
    if (is_computable(tensor.dtype())) {
      put_elements(object.key("data"), tensor.resolved());
    } else {
      put_tensor_data(object, tensor);
    }
    object.close();
  }
  all.close();
  return text + "\n";
}

}  // namespace rw::io
