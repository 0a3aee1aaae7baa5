#include "engine/io/onnx/node_notes.h"

#include "engine/io/onnx/wire.h"

namespace rw::io {
namespace {

constexpr int kNodeDocField = 6, kNodeMetadataField = 9;

}  // namespace

void set_carried_fields(Node& node, std::string_view fields) {
  NodeNotes notes;
  wire::for_each_field(fields, [&](const wire::Field& field) {
    if (field.is_delimited && field.number == kNodeDocField)
      notes.doc = field.payload;
    else if (field.is_delimited && field.number == kNodeMetadataField)
      notes.metadata.emplace_back(wire::payload(field.payload, 1), wire::payload(field.payload, 2));
    else
      node.extra += field.whole;
  });
  if (notes.doc || !notes.metadata.empty())
    node.notes = std::make_shared<const NodeNotes>(std::move(notes));
}

std::string carried_fields(const Node& node) {
  std::string fields = node.extra;
  if (!node.notes) return fields;
  if (node.notes->doc) fields += wire::delimited(kNodeDocField, *node.notes->doc);
  for (const auto& [key, value] : node.notes->metadata)
    fields +=
        wire::delimited(kNodeMetadataField, wire::delimited(1, key) + wire::delimited(2, value));
  return fields;
}

}  // namespace rw::io
