// Reads our JSON graph format.

#include <map>
#include <unordered_map>

#include "engine/base/progress.h"
#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/io/files/weight_files.h"
#include "engine/io/json/attribute.h"
#include "engine/io/json/carried.h"
#include "engine/io/json/tensor.h"
#include "engine/io/onnx/node_notes.h"
#include "engine/io/shared/formats.h"
#include "engine/io/shared/saved_bodies.h"
#include "engine/io/shared/scope.h"
#include "engine/lang/load/definitions.h"
#include "engine/ops/filled_dims.h"
#include "engine/ops/infer.h"
#include "engine/ops/input_dims.h"

namespace rw::io {
namespace {

bool is_onnx_json(Json root) {
  const std::optional<Json> graph = root.is_object() ? root.find("graph") : std::nullopt;
  return graph && graph->is_object() && !root.find("nodes") &&
         (graph->find("node") || graph->find("output"));
}

bool is_paddle_json(Json root) {
  return root.is_object() && !root.find("nodes") &&
         (root.find("base_code") || root.find("program"));
}

/// Other tools call their files model.json too.
void refuse_foreign_json(Json root) {
  if (!root.is_object()) root.expected("a graph, which is an object");
  if (root.find("outputs") && root.find("inputs")) return;
  static const std::map<std::string_view, std::string_view> kTelltaleKeys{
      {"modelTopology", "a TensorFlow.js model"},
      {"weightsManifest", "a TensorFlow.js model"},
      {"architectures", "a Hugging Face config, which has no graph"},
      {"model_type", "a Hugging Face config, which has no graph"},
      {"transformers_version", "a Hugging Face config, which has no graph"},
      {"weight_map", "a Hugging Face index of weights, which has no graph"},
      {"added_tokens", "a Hugging Face tokenizer"},
      {"class_name", "a Keras model"},
      {"learner", "an XGBoost model"},
      {"arg_nodes", "an MXNet or TVM graph"},
      {"blocks", "a Paddle program in a form that paddle.jit.save does not write"},
      {"oblivious_trees", "a CatBoost model"}};
  for (const Json::Member member : root.members()) {
    if (const auto found = kTelltaleKeys.find(member.key); found != kTelltaleKeys.end()) {
      fail("this is {}; expected an rwengine graph, or an export of the model to ONNX",
           found->second);
    }
  }
}

/// `input` is the name of a model's input, and empty for any other value.
Type read_json_type(Json json, std::string_view input = "") {
  Type type;
  if (const std::optional<Json> dtype = json.find("dtype")) type.dtype = read_dtype(*dtype);
  const std::optional<Json> dims = json.find("shape");
  if (!dims) return type;
  Shape& shape = type.shape.emplace();
  for (const Json dim : dims->items()) {
    if (shape.size() == kMaxRank) fail("rank {} is above the limit of {}", dims->size(), kMaxRank);
    const bool unnamed = dim.is_string() ? dim.text().empty() || dim.text().starts_with('?')
                                         : dim.is_null() || dim.integer() == -1;
    if (unnamed) {
      shape.push_back(input.empty() ? Dim::unknown() : unnamed_dim(input, shape.size()));
    } else if (dim.is_string()) {
      shape.push_back(Dim::symbol(std::string(dim.text())));
    } else if (dim.integer() >= 0) {
      shape.emplace_back(dim.integer());
    } else {
      dim.expected("a size, a name or null");
    }
  }
  return type;
}

/// Runs `work`, and puts "`what` 'name'" before its errors.
void about(Json json, std::string_view what, std::string_view name,
           absl::FunctionRef<void()> work) {
  json.within([&] { return fmt::format("{} '{}'", what, printable(name)); }, work);
}

void about_node(Json json, absl::FunctionRef<void()> work) {
  const auto subject = [&] {
    const std::optional<Json> op = json.is_object() ? json.find("op") : std::nullopt;
    return op && op->is_string() ? "node " + printable(op->text()) : "a node";
  };
  json.within(subject, work);
}

class JsonGraphReader {
 public:
  JsonGraphReader(Model& model, const std::filesystem::path& path) : model_(model), files_(path) {}

  void read(Json root) {
    if (const std::optional<Json> version = root.find("version");
        version && version->integer() != 1) {
      version->reject(
          fmt::format("this graph has format version {}, and this release reads version 1",
                      version->integer()));
    }
    root.allow_keys({"version", "opsets", "assumptions", "bodies", "name", "about", "inputs",
                     "outputs", "constants", "nodes", "values"},
                    carried_keys(Carrier::Model));
    model_.ops = lang::shipped_ops();
    model_.extra = read_carried(root, Carrier::Model);
    each_member(root, "opsets", "opset", [&](const std::string& domain, Json version) {
      if (version.integer() < 1 && (domain.empty() || domain == "ai.onnx"))
        version.expected("a version");
      model_.opsets[domain.empty() ? "ai.onnx" : domain] = version.integer();
    });
    each_member(root, "metadata", "metadata", [&](const std::string& key, Json value) {
      model_.metadata.emplace_back(key, read_text(value));
    });
    each_member(root, "bodies", "body", [&](const std::string& name, Json lines) {
      restore_body(model_.ops, name,
                   lines.is_string() ? read_text(lines) : join(lines.items(), "\n", read_text));
    });
    Scope scope(model_.graph);
    read_graph(root, scope);
  }

 private:
  static void each_member(Json object, std::string_view key, std::string_view what,
                          absl::FunctionRef<void(const std::string&, Json)> read) {
    const std::optional<Json> section = object.find(key);
    if (!section) return;
    for (const Json::Member member : section->members()) {
      about(member.value, what, member.key, [&] { read(std::string(member.key), member.value); });
    }
  }

  void read_graph(Json json, Scope& scope) {
    Graph& graph = scope.graph();
    const Json nodes = json.at("nodes"), outputs = json.at("outputs");
    scope.reserve(nodes.size());
    if (const std::optional<Json> name = json.find("name")) graph.name = read_text(*name);
    if (const std::optional<Json> notes = json.find("about")) {
      notes->allow_keys({}, carried_keys(Carrier::Graph));
      graph.extra = read_carried(*notes, Carrier::Graph);
    }
    if (const std::optional<Json> inputs = json.find("inputs")) {
      for (const Json input : inputs->items()) read_input(input, scope);
    }
    if (const std::optional<Json> constants = json.find("constants")) {
      for (const Json::Member member : constants->members()) {
        about(member.value, "constant", member.key, [&] {
          Value* constant = graph.add_constant(read_tensor(member.value, member.key));
          constant->name = member.key;
          constant->extra = read_carried(member.value, Carrier::Value);
          scope.define(member.key, constant);
        });
      }
    }
    // Results are defined first, so that nodes may come in any order.
    Progress progress("reading nodes", 2 * nodes.size());
    for (const Json node : nodes.items()) {
      about_node(node, [&] { declare_node(node, scope); });
      progress.advance();
    }
    uint32_t id = 0;
    for (const Json node : nodes.items()) {
      about_node(node, [&] { connect_node(node, graph.node_at(id++), scope); });
      progress.advance();
    }
    read_outputs_and_values(json, outputs, scope);
    read_assumptions(json, graph);
  }

  static void read_assumptions(Json json, Graph& graph) {
    std::vector<SavedAssumption> saved;
    each_member(json, "assumptions", "dim", [&](const std::string& key, Json entry) {
      entry.allow_keys({"min", "max", "dims"});
      DimGroup& group = saved.emplace_back(SavedAssumption{key}).group;
      if (entry.find("min")) group.bounds.low = entry.at("min").integer();
      if (entry.find("max")) group.bounds.high = entry.at("max").integer();
      if (group.bounds.low < 0 || group.bounds.low > group.bounds.high)
        fail("expected 0 <= min <= max");
      if (const std::optional<Json> dims = entry.find("dims")) {
        for (const Json dim : dims->items()) group.symbols.emplace_back(dim.text());
      }
    });
    restore_assumptions(graph, saved);
  }

  void read_input(Json json, Scope& scope) {
    if (!json.is_object())
      json.expected(R"(an input, like {"name": "x", "dtype": "f32", "shape": ["n", 2]})");
    json.allow_keys({"name", "dtype", "shape", "default"}, carried_keys(Carrier::Value));
    const std::string_view name = json.at("name").text();
    if (name.empty()) json.reject("an input needs a name");
    about(json, "input", name, [&] {
      const Type type = read_json_type(json, scope.is_outermost() ? name : "");
      Value* input = scope.graph().add_input(std::string(name), type);
      input->extra = read_carried(json, Carrier::Value);
      if (const std::optional<Json> fallback = json.find("default")) {
        set_default(*input, read_tensor(*fallback, name));
      }
      if (!scope.is_outermost()) {
        input->declared = std::make_shared<Type>(type);
      } else if (input->type.dtype == DType::Undefined && !json.find("onnx")) {
        fail("\"dtype\" is missing");
      }
      scope.define(name, input);
    });
  }

  static void read_outputs_and_values(Json json, Json outputs, Scope& scope) {
    std::unordered_map<std::string_view, std::optional<Json>> output_notes;
    const auto name_of = [](Json output) {
      return (output.is_object() ? output.at("name") : output).text();
    };
    for (const Json output : outputs.items()) {
      if (output.is_object())
        output.allow_keys({"name", "dtype", "shape"}, carried_keys(Carrier::Value));
      output_notes[name_of(output)] = output.is_object() ? std::optional(output) : std::nullopt;
    }
    each_member(json, "values", "value", [&](const std::string& name, Json notes) {
      notes.allow_keys({"dtype", "shape"}, carried_keys(Carrier::Value));
      if (const auto output = output_notes.find(name); output != output_notes.end()) {
        output->second = notes;
      } else if (Value* value = scope.find_local(name); value && value->producer()) {
        value->declared = std::make_shared<Type>(read_json_type(notes));
        value->extra = read_carried(notes, Carrier::Value);
      }
    });
    for (const Json output : outputs.items()) {
      const std::string_view name = name_of(output);
      about(output, "output", name, [&] {
        Value* value = scope.find(name);
        if (!value) fail("nothing defines it{}", scope.suggest(name));
        const std::optional<Json> notes = output_notes[name];
        const Type type = notes ? read_json_type(*notes) : Type();
        if (value->producer() && type != Type()) value->declared = std::make_shared<Type>(type);
        scope.graph().add_output(value, type, notes ? read_carried(*notes, Carrier::Value) : "");
      });
    }
  }

  static void declare_node(Json json, Scope& scope) {
    json.allow_keys({"op", "name", "inputs", "outputs", "attrs"}, carried_keys(Carrier::Node));
    const Json op = json.at("op"), outputs = json.at("outputs");
    if (op.text().empty() || op.text().ends_with('.')) op.expected("an op's name");
    const auto names = outputs.items();
    if (outputs.size() == 0) outputs.reject("it has no outputs");
    Node& node = *scope.graph().add_node(op.text(), {}, {}, outputs.size());
    size_t index = 0;
    for (const Json name : names) {
      Value* result = node.output(index++);
      if (name.is_null() || name.text().empty()) continue;
      result->name = name.text();
      scope.define(name.text(), result);
    }
    if (const std::optional<Json> name = json.find("name")) node.name = read_text(*name);
    if (json.size() > 3 || !json.find("inputs"))
      set_carried_fields(node, read_carried(json, Carrier::Node));
  }

  /// Most nodes read the one before them, which spares a look into a large table.
  static Value* find_input(std::string_view name, const Node& node, Scope& scope) {
    Value* previous = node.id() > 0 ? scope.graph().node_at(node.id() - 1).output() : nullptr;
    return previous && previous->name == name ? previous : scope.find(name);
  }

  void connect_node(Json json, Node& node, Scope& scope) {
    inputs_.clear();
    if (const std::optional<Json> names = json.find("inputs")) {
      for (const Json name : names->items()) {
        const bool absent = name.is_null() || name.text().empty();
        inputs_.push_back(absent ? nullptr : find_input(name.text(), node, scope));
        if (absent || inputs_.back()) continue;
        name.reject(fmt::format("nothing defines its input '{}'{}", printable(name.text()),
                                scope.suggest(name.text())));
      }
    }
    scope.graph().set_inputs(node, inputs_);
    std::vector<Value*> captures;
    each_member(json, "attrs", "attribute", [&](const std::string& name, Json value) {
      if (node.attributes.find(name)) fail("it is given twice");
      if (value.is_null()) return;
      node.attributes.set(name, read_any_attribute(value, node, name, scope, captures));
    });
    if (!captures.empty()) scope.graph().set_captures(node, captures);
  }

  Attribute read_any_attribute(Json json, const Node& node, const std::string& name, Scope& scope,
                               std::vector<Value*>& captures) {
    if (json.is_object() && json.find("dtype")) return read_tensor(json, name);
    if (!json.is_object() || !json.find("nodes")) {
      return read_attribute(json, find_attribute_spec(model_.ops, node.op, name));
    }
    json.allow_keys(
        {"assumptions", "name", "about", "inputs", "outputs", "constants", "nodes", "values"});
    auto graph = std::make_shared<Graph>();
    Scope inner(*graph, scope, captures);
    read_graph(json, inner);
    return graph;
  }

  Tensor read_tensor(Json json, std::string_view name) {
    json.allow_keys({"dtype", "shape", "data", "bytes", "file", "key"},
                    carried_keys(Carrier::Value));
    const std::optional<Json> file = json.find("file");
    if (!file) return read_inline_tensor(json);
    if (json.find("data") || json.find("bytes")) fail(R"(expected "file" or "data", not both)");
    const std::string location(file->text());
    const std::string key(json.find("key") ? json.at("key").text() : name);
    const auto& stored = weights_in(location);
    const auto found = stored.find(key);
    if (found == stored.end()) fail("'{}' has no tensor '{}'", printable(location), printable(key));
    const Tensor& tensor = found->second;
    const DType dtype = read_dtype(json.at("dtype"));
    const Sizes sizes = read_sizes(json.at("shape"));
    if (tensor.dtype() == dtype && tensor.sizes() == sizes) return tensor;
    if (is_computable(dtype) || dtype == DType::String || tensor.dtype() != DType::U8) {
      fail("expected {}{}, but '{}' has {}", dtype_name(dtype), to_string(std::span(sizes)),
           printable(location), to_string(type_of(tensor)));
    }
    if (dtype_bits(dtype) > 8) return tensor_from_bytes(dtype, sizes, bytes_of(tensor));
    return Tensor::view(dtype, sizes, {tensor.bytes(), tensor.byte_size()},
                        std::make_shared<Tensor>(tensor));
  }

  const std::unordered_map<std::string, Tensor>& weights_in(const std::string& location) {
    const auto [entry, is_new] = weights_.try_emplace(location);
    if (!is_new) return entry->second;
    const MappedFile& file = files_.open(location);
    try {
      for (NamedTensor& named : read_safetensors(file))
        entry->second[named.name] = std::move(named.tensor);
    } catch (const Error& problem) {
      fail("{}: {}", printable(location), problem.what());
    }
    return entry->second;
  }

  Model& model_;
  WeightSources files_;
  std::map<std::string, std::unordered_map<std::string, Tensor>> weights_;
  std::vector<Value*> inputs_;  ///< Of the node being read; kept to spare allocations.
};

}  // namespace

Model read_json_model(const MappedFile& file, const std::filesystem::path& path,
                      const OpSet& given) {
  Model model;
  bool onnx_form = false, paddle_form = false;
  const std::string name = printable(path.string());
  read_json(file.bytes(), name, [&](Json root) {
    onnx_form = is_onnx_json(root);
    paddle_form = is_paddle_json(root);
    if (onnx_form || paddle_form) return;
    refuse_foreign_json(root);
    JsonGraphReader(model, path).read(root);
  });
  if (paddle_form) return read_paddle(file, path, given);
  if (onnx_form) {
    return read_onnx(MappedFile::in_memory(onnx_from_json(decode_text(file.bytes(), name))), path);
  }
  drop_mapped_pages(std::as_bytes(std::span(file.bytes())));
  if (!refusing_bad_input([&] { infer_model(model); })) {
    // A typed graph may call an op whose body needs what a `test` block takes for granted.
    assume_by_name(model);
    infer_model(model);
  }
  return model;
}

}  // namespace rw::io
