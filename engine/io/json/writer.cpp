// Writes our JSON graph format, and its weights file.

#include <algorithm>
#include <unordered_set>

#include "engine/io/files/weight_files.h"
#include "engine/io/json/attribute.h"
#include "engine/io/json/carried.h"
#include "engine/io/json/tensor.h"
#include "engine/io/onnx/node_notes.h"
#include "engine/io/shared/formats.h"
#include "engine/io/shared/layout.h"
#include "engine/io/shared/saved_bodies.h"
#include "engine/io/shared/scope.h"
#include "engine/ops/input_dims.h"

namespace rw::io {
namespace {

/// A tensor with more elements goes to the weights file.
constexpr int64_t kMaxInlineElements = 64;

void put_type(JsonList& object, const Type& type) {
  if (type.dtype != DType::Undefined) put_name(object.key("dtype"), dtype_name(type.dtype));
  if (!type.shape) return;
  put_list(object.key("shape"), *type.shape, [](std::string& out, Dim dim) {
    if (dim.is_constant()) return put_integer(out, dim.value());
    if (const std::string* name = saved_dim_name(dim)) return put_name(out, *name);
    out += "null";
  });
}

class JsonGraphWriter {
 public:
  explicit JsonGraphWriter(const Model& model) : model_(model) {
    weight_keys_.claim("__metadata__");  // reserved by safetensors
    JsonList root(text_, '{', 2);
    put_header(root);
    put_graph(root, Layout(model.ops, model.graph), 4);
    put_bodies(root);
    root.close();
    text_ += '\n';
  }

  void save(const std::filesystem::path& path) const {
    std::optional<WeightSink> sink;
    std::string quoted_name;
    if (!weights_.empty()) {
      sink.emplace(path);
      write_safetensors(weights_, [&](std::string_view bytes) { sink->write(bytes); });
      put_name(quoted_name, sink->finish());
    }
    AtomicFile file(path);
    const std::string_view text = text_;
    size_t start = 0;
    for (const size_t gap : file_name_gaps_) {
      file.write(text.substr(start, gap - start));
      file.write(quoted_name);
      start = gap;
    }
    file.write(text.substr(start));
    commit_model(file, sink ? &*sink : nullptr);
  }

 private:
  /// An object with `put(object, key, value)` for each entry; nothing if there is none.
  template <class Entries, class Put>
  static void put_section(JsonList& root, std::string_view key, int indent, const Entries& entries,
                          Put put) {
    if (entries.empty()) return;
    JsonList section(root.key(key), '{', indent);
    for (const auto& [name, value] : entries) put(section.key(name), value);
    section.close();
  }

  void put_header(JsonList& root) const {
    root.key("version") += '1';
    put_section(root, "opsets", 0, model_.opsets, put_integer);
    put_carried(root, Carrier::Model, model_.extra);
    put_section(root, "metadata", 4, model_.metadata, put_text);
    put_assumptions(root, model_.graph);
  }

  static void put_assumptions(JsonList& object, const Graph& graph) {
    put_section(object, "assumptions", 0, saved_assumptions(graph),
                [](std::string& out, const DimGroup& group) {
                  JsonList range(out, '{');
                  put_integer(range.key("min"), group.bounds.low);
                  if (group.bounds.high != INT64_MAX)
                    put_integer(range.key("max"), group.bounds.high);
                  if (!group.symbols.empty()) put_list(range.key("dims"), group.symbols, put_name);
                  range.close();
                });
  }

  void put_bodies(JsonList& root) const {
    put_section(root, "bodies", 4, used_bodies(model_),
                [](std::string& out, std::string_view source) {
                  JsonList lines(out, '[', 6);
                  for (size_t start = 0; start <= source.size();) {
                    const size_t end = std::min(source.find('\n', start), source.size());
                    put_text(lines.item(), source.substr(start, end - start));
                    start = end + 1;
                  }
                  lines.close();
                });
  }

  /// `indent` is that of the lines inside its sections.
  void put_graph(JsonList& object, const Layout& layout, int indent) {
    const Graph& graph = layout.graph();
    if (!graph.name.empty()) put_text(object.key("name"), graph.name);
    if (!graph.extra.empty()) {
      JsonList about(object.key("about"), '{');
      put_carried(about, Carrier::Graph, graph.extra);
      about.close();
    }
    JsonList inputs(object.key("inputs"), '[', graph.inputs().size() > 1 ? indent : 0);
    for (const Value* input : graph.inputs()) put_input(inputs.item(), layout, *input);
    inputs.close();
    put_list(object.key("outputs"), graph.outputs(),
             [&](std::string& out, const GraphOutput& output) {
               put_name(out, layout.name(output.value));
             });
    JsonList constants(object.key("constants"), '{', indent);
    for (const Value* constant : layout.constants()) {
      const std::string_view name = layout.name(constant);
      put_tensor(constants.key(name), constant->tensor, name, constant->extra);
    }
    constants.close();
    JsonList nodes(object.key("nodes"), '[', indent);
    for (const Node* node : layout.nodes()) put_node(nodes.item(), layout, *node, indent);
    nodes.close();
    put_values(object, layout, indent);
  }

  void put_input(std::string& out, const Layout& layout, const Value& input) {
    JsonList object(out, '{');
    put_name(object.key("name"), layout.name(&input));
    put_type(object, declared_type(input));
    if (input.tensor) put_tensor(object.key("default"), input.tensor, layout.name(&input));
    const bool has_onnx = put_carried(object, Carrier::Value, input.extra);
    // An empty "onnx" tells the reader that no type was forgotten.
    if (input.type.dtype == DType::Undefined && !has_onnx) object.key("onnx") += "\"\"";
    object.close();
  }

  /// What the file said of results and outputs.
  static void put_values(JsonList& object, const Layout& layout, int indent) {
    std::optional<JsonList> values;
    const auto put = [&](const Value* value, const Type& type, const std::string& extra) {
      if ((type == Type() && extra.empty()) || layout.name(value).empty()) return;
      if (!values) values.emplace(object.key("values"), '{', indent);
      JsonList notes(values->key(layout.name(value)), '{');
      put_type(notes, type);
      put_carried(notes, Carrier::Value, extra);
      notes.close();
    };
    for (const Node* node : layout.nodes()) {
      for (const Value* result : layout.results(*node)) {
        if (!result->is_output())
          put(result, result->declared ? *result->declared : Type(), result->extra);
      }
    }
    std::unordered_set<const Value*> seen;
    for (const auto& [value, declared, extra] : layout.graph().outputs()) {
      if (seen.insert(value).second) put(value, declared, extra);
    }
    if (values) values->close();
  }

  void put_node(std::string& out, const Layout& layout, const Node& node, int indent) {
    const auto put_value = [&](std::string& text, const Value* value) {
      put_name(text, layout.name(value));
    };
    JsonList object(out, '{');
    put_name(object.key("op"), node.op.str());
    put_list(object.key("inputs"), node.inputs(), put_value);
    put_list(object.key("outputs"), layout.results(node), put_value);
    if (!node.attributes.empty()) put_attributes(object.key("attrs"), layout, node, indent);
    if (!node.name.empty()) put_text(object.key("name"), node.name);
    put_carried(object, Carrier::Node, carried_fields(node));
    object.close();
  }

  void put_attributes(std::string& out, const Layout& layout, const Node& node, int indent) {
    JsonList attributes(out, '{');
    for (const auto& [name, value] : node.attributes) {
      attributes.key(name);
      if (const auto* tensor = std::get_if<Tensor>(&value)) {
        put_tensor(out, *tensor, name);
      } else if (const auto* subgraph = std::get_if<Subgraph>(&value)) {
        JsonList object(out, '{', indent + 2);
        put_assumptions(object, **subgraph);
        put_graph(object, Layout(layout, node, **subgraph), indent + 4);
        object.close();
      } else {
        put_attribute(out, value, find_attribute_spec(model_.ops, node.op, name));
      }
    }
    attributes.close();
  }

  void put_tensor(std::string& out, const Tensor& tensor, std::string_view name,
                  std::string_view extra = "") {
    JsonList object(out, '{');
    put_tensor_type(object, tensor);
    if (tensor.count() <= kMaxInlineElements || tensor.dtype() == DType::String) {
      put_tensor_data(object, tensor);
    } else {
      // The name follows from all the weights, so it is filled in at the end.
      file_name_gaps_.push_back(object.key("file").size());
      const std::string_view key = weight_keys_.invent(std::string(name));
      if (key != name) put_name(object.key("key"), key);
      weights_.push_back({std::string(key), as_safetensor(tensor)});
    }
    put_carried(object, Carrier::Value, extra);
    object.close();
  }

  const Model& model_;
  std::string text_;
  std::vector<size_t> file_name_gaps_;
  NamedTensors weights_;
  UniqueNames weight_keys_;
};

}  // namespace

void write_json_model(const Model& model, const std::filesystem::path& path) {
  JsonGraphWriter(model).save(path);
}

}  // namespace rw::io
