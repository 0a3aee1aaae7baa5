#include "engine/io/onnx/splice.h"

#include <optional>

#include "engine/base/error.h"
#include "engine/io/onnx/wire.h"

namespace rw::io {
namespace {

enum class Message : uint8_t { Model, Function, Graph, Node, Attribute, Tensor };

/// The fields that lead to tensors.
std::optional<Message> nested_message(Message outer, int field) {
  using enum Message;
  if (outer == Model && field == 7) return Graph;
  if (outer == Model && field == 25) return Function;
  if (outer == Function && field == 7) return Node;
  if (outer == Graph && field == 1) return Node;
  if (outer == Graph && field == 5) return Tensor;
  if (outer == Node && field == 5) return Attribute;
  if (outer == Attribute && field == 5) return Tensor;
  if (outer == Attribute && field == 6) return Graph;
  return std::nullopt;
}

/// Copies a model, and lets `edit` replace the fields of its tensors.
class TensorEditor {
 public:
  using Edit = absl::FunctionRef<Piece(const wire::Field&)>;

  using Filter = absl::FunctionRef<bool(std::string_view)>;

  /// A message for which `may_need_edit` is false is copied without a look.
  TensorEditor(Edit edit, Filter may_need_edit) : edit_(edit), may_need_edit_(may_need_edit) {}

  std::vector<Piece> copy_model(std::string_view model) {
    copy(model, Message::Model, 0);
    return std::move(pieces_);
  }

 private:
  void copy(std::string_view message, Message kind, int depth) {
    constexpr int kMaxDepth = 100;  // as in protobuf
    if (depth > kMaxDepth) fail("messages are nested deeper than the limit of {}", kMaxDepth);
    wire::for_each_field(message, [&](const wire::Field& field) {
      const std::optional<Message> inner = nested_message(kind, field.number);
      if (kind == Message::Tensor) {
        append(edit_(field));
      } else if (inner && field.is_delimited && may_need_edit_(field.payload)) {
        const size_t place = pieces_.size();
        pieces_.resize(place + 2);
        const uint64_t start = size_;
        copy(field.payload, *inner, depth + 1);
        pieces_[place].bytes = wire::header(field.number, size_ - start);
        size_ += pieces_[place].bytes.size();
      } else {
        pieces_.back().bytes += field.whole;
        size_ += field.whole.size();
      }
    });
  }

  void append(Piece piece) {
    size_ += piece.bytes.size() + piece.tensor.byte_size();
    pieces_.back().bytes += piece.bytes;
    if (!piece.tensor) return;
    pieces_.back().tensor = std::move(piece.tensor);
    pieces_.emplace_back();
  }

  Edit edit_;
  Filter may_need_edit_;
  std::vector<Piece> pieces_{1};
  uint64_t size_ = 0;
};

}  // namespace

std::string skim_model(std::string_view file) {
  constexpr int kRawDataField = 9;
  const auto edit = [&](const wire::Field& field) -> Piece {
    if (field.number != kRawDataField || field.payload.size() <= kSmallTensorBytes) {
      return {std::string(field.whole)};
    }
    return {wire::integer(kRawOffsetField, field.payload.data() - file.data()) +
            wire::integer(kRawLengthField, field.payload.size())};
  };
  const auto is_large = [](std::string_view message) { return message.size() > kSmallTensorBytes; };
  const std::vector<Piece> pieces = TensorEditor(edit, is_large).copy_model(file);
  size_t size = 0;
  for (const Piece& piece : pieces) size += piece.bytes.size();
  std::string skimmed;
  skimmed.reserve(size);
  for (const Piece& piece : pieces) skimmed += piece.bytes;
  return skimmed;
}

std::vector<Piece> splice_tensors(std::string_view model, absl::FunctionRef<Piece(size_t)> data) {
  const auto edit = [&](const wire::Field& field) {
    return field.number == kTensorIndexField ? data(field.integer)
                                             : Piece{std::string(field.whole)};
  };
  std::string tag = wire::integer(kTensorIndexField, 0);
  tag.pop_back();
  const auto has_tag = [&](std::string_view message) { return message.find(tag) != message.npos; };
  return TensorEditor(edit, has_tag).copy_model(model);
}

}  // namespace rw::io
