// Writes an ONNX model, in the opset that it came in where possible.

#include <onnx/onnx_pb.h>

#include <set>

#include "engine/base/error.h"
#include "engine/base/scoped.h"
#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/io/files/weight_files.h"
#include "engine/io/onnx/assumption_notes.h"
#include "engine/io/onnx/functions.h"
#include "engine/io/onnx/graph_writer.h"
#include "engine/io/onnx/splice.h"
#include "engine/io/onnx/wire.h"
#include "engine/io/shared/formats.h"
#include "engine/io/shared/layout.h"
#include "engine/io/shared/saved_bodies.h"
#include "engine/lang/load/op_definition.h"
#include "engine/ops/body_memo.h"
#include "engine/ops/expand.h"
#include "engine/passes/opsets/downgrade.h"
#include "engine/passes/opsets/opset_history.h"
#include "engine/passes/opsets/upgrade.h"

namespace rw::io {
namespace {

/// Older models are written in this opset, unless one of their nodes has no form there.
constexpr int64_t kOldestWrittenOpset = 11;

/// Another runtime has kernels for these, so a body only serves our own.
bool is_runtime_op(const Schema& schema) {
  return schema.is_foreign || !lang::target_of(schema).empty() ||
         schema.name.str().starts_with("com.microsoft.");
}

/// The node, or one in its place that has only the results that a file lists.
Node& without_unsaved_results(const OpSet& ops, Graph& graph, Node& node) {
  const size_t count = Layout::saved_results(ops, node).size();
  if (count == node.outputs().size()) return node;
  Node& shorter = *graph.add_node(node.op, node.inputs(), node.attributes, count);
  graph.set_captures(shorter, node.captures());
  shorter.name = node.name;
  shorter.notes = node.notes;
  shorter.extra = node.extra;
  shorter.position = node.position;
  for (Value* result : shorter.outputs()) {
    Value& old = *node.output(result->index());
    copy_facts(old, *result);
    result->name = old.name;
    result->declared = old.declared;
    result->extra = old.extra;
    graph.redirect_uses(old, *result);
    for (size_t i = 0; old.is_output(); ++i) {
      if (graph.outputs()[i].value == &old) graph.set_output(i, result);
    }
  }
  graph.remove_node(node);
  return shorter;
}

/// ONNX Runtime takes no subgraph that gives an outer value, or one value twice.
void give_outputs_own_values(Graph& graph) {
  std::set<const Value*> seen;
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    Value* value = graph.outputs()[i].value;
    if (value->kind() != Value::Kind::Capture && seen.insert(value).second) continue;
    Value* copy = graph.add_node("Identity", {&value, 1})->output();
    copy->type = value->type;
    graph.set_output(i, copy);
  }
}

/// ONNX cannot infer the types of other tools' ops, and its checker needs them to call a function.
void declare_results(const Node& node) {
  for (Value* result : node.outputs()) {
    if (!result->declared && !result->is_output() && result->type.dtype != DType::Undefined)
      result->declared = std::make_shared<Type>(Type{result->type.dtype});
  }
}

/// One try at writing a model in one opset.
class OnnxExport {
 public:
  OnnxExport(const Model& model, int64_t opset) : model_(model), opset_(opset), needed_(opset) {
    Graph graph = model.graph.clone();
    lower(graph);
    if (needed_ > opset_) return;
    if (!proto_.ParseFromString(model.extra)) fail("the model's carried ONNX fields are damaged");
    GraphWriter writer(&large_);
    writer.write(Layout(model.ops, graph), *proto_.mutable_graph());
    domains_.merge(writer.domains());
    write_header();
  }

  /// If this is above the opset that was tried, there is no result.
  int64_t needed_opset() const { return needed_; }
  /// The node that needs it.
  const std::string& needy_node() const { return needy_node_; }
  std::string bytes() const {
    std::string serialised;
    if (proto_.ByteSizeLong() > kMaxOnnxBytes || !proto_.SerializeToString(&serialised)) {
      fail("the graph alone is larger than the 2 GiB that an ONNX file holds");
    }
    return serialised;
  }
  const std::vector<Tensor>& large_tensors() const { return large_; }

 private:
  void lower(Graph& graph) {
    for (Node* node : graph.sorted_nodes()) {
      const Schema* schema = model_.ops.find(node->op);
      const bool extended = schema && !model_.ops.extensions_on(*node).empty();
      if (schema && schema->is_foreign) declare_results(*node);
      if (extended || (schema && schema->is_fused() && !is_runtime_op(*schema))) {
        Node& call = without_unsaved_results(model_.ops, graph, *node);
        call_function(graph, call, function_for(call));
        continue;
      }
      for (Graph* subgraph : node->subgraphs()) {
        lower(*subgraph);
        give_outputs_own_values(*subgraph);
      }
      if (schema && !schema->is_fused()) lower_standard(graph, *node, *schema);
    }
  }

  void lower_standard(Graph& graph, Node& node, const Schema& schema) {
    const int64_t first = passes::first_usable_opset(schema);
    if (first <= opset_) return need(passes::downgrade_node(graph, node, schema, opset_), node);
    Node& call = without_unsaved_results(model_.ops, graph, node);
    if (!schema.body) return need(first, call);
    Refusable<Graph> body = try_expand_node(model_.ops, call);
    body ? call_function(graph, call, function_from(call, std::move(*body))) : need(first, call);
  }

  void need(int64_t opset, const Node& node) {
    if (opset <= needed_) return;
    needed_ = opset;
    needy_node_ = describe(node);
  }

  struct Function {
    std::string name, original;
    bool has_foreign_ops;
  };

  /// Like nodes share one expansion, unless their body needs to read their weights.
  Function function_for(const Node& node) {
    const Function* known = depth_ == 0 ? recent_functions_.find(model_.ops, node) : nullptr;
    // Equal attributes may yet differ, in the sign of a zero.
    if (known && known->original == GraphWriter(nullptr).node_without_values(node)) return *known;
    // Inside a function, its caller has chosen what is hidden.
    if (depth_ > 0 || lang::asks_about_constants(model_.ops, node))
      return function_from(node, expand_node(model_.ops, node));
    Refusable<Function> general = refusing_bad_input(
        [&] { return function_from(node, expand_node(model_.ops, node, LargeConstants::Hidden)); });
    if (!general) return function_from(node, expand_node(model_.ops, node));
    recent_functions_.add(model_.ops, node, *general);
    return *general;
  }

  Function function_from(const Node& node, Graph body) {
    constexpr int kMaxBodyDepth = 32;
    const Scoped deeper(depth_, depth_ + 1);
    if (depth_ > kMaxBodyDepth) fail("the bodies under {} nest too deep", describe(node));
    lower(body);
    onnx::FunctionProto function;
    GraphWriter writer(nullptr);
    writer.write(Layout(model_.ops, body), function);
    const std::string original = GraphWriter(nullptr).node_without_values(node);
    auto [known, is_new] = function_names_.try_emplace(original + function.SerializeAsString());
    if (is_new) known->second = add_function(node, original, function, writer.domains());
    return {known->second, original,
            std::ranges::any_of(writer.domains(), [](const std::string& domain) {
              return domain != "ai.onnx" && domain != "rw";
            })};
  }

  static void call_function(Graph& graph, Node& node, const Function& function) {
    if (function.has_foreign_ops) declare_results(node);
    std::vector<Value*> present(node.inputs().begin(), node.inputs().end());
    std::erase(present, nullptr);
    graph.set_inputs(node, present);
    node.op = function.name;
    node.attributes = {};
    for (Value* result : node.outputs()) {
      if (result->name.empty() && !result->is_read()) result->name = "unused";
    }
  }

  std::string add_function(const Node& node, const std::string& original,
                           onnx::FunctionProto& function, std::set<std::string> domains) {
    const std::string& op = node.op.str();
    std::string name(
        unique_functions_.invent(model_.ops.find(node.op)->is_fused() ? op : "rw." + op));
    function.set_domain(name.substr(0, name.rfind('.')));
    function.set_name(name.substr(name.rfind('.') + 1));
    function.set_doc_string(
        fmt::format("{}({})", op, join(node.attributes, ", ", [](const auto& entry) {
                      return entry.first + " = " + to_string(entry.second);
                    })));
    domains.insert("ai.onnx");
    import_opsets(domains, *function.mutable_opset_import());
    domains_.merge(domains);
    records_.emplace_back(name, call_record(function, original));
    functions_.push_back(std::move(function));
    return name;
  }

  template <class Imports>
  void import_opsets(const std::set<std::string>& domains, Imports& imports) const {
    for (const std::string& domain : domains) {
      const auto given = model_.opsets.find(domain);
      onnx::OperatorSetIdProto& import = *imports.Add();
      import.set_domain(domain == "ai.onnx" ? "" : domain);
      import.set_version(domain == "ai.onnx"            ? opset_
                         : given != model_.opsets.end() ? given->second
                                                        : 1);
    }
  }

  void write_header() {
    constexpr int64_t kIrWithPlainInitializers = 4, kIrWithFunctions = 8;
    const auto own = model_.opsets.find("ai.onnx");
    int64_t ir_version = std::max(proto_.ir_version(), kIrWithPlainInitializers);
    if (!functions_.empty()) ir_version = std::max(ir_version, kIrWithFunctions);
    if (!proto_.has_ir_version() || own == model_.opsets.end() || own->second != opset_ ||
        opset_ >= kCanonicalOpset) {
      ir_version = std::max(ir_version, passes::ir_version_for(opset_));
    }
    proto_.set_ir_version(ir_version);
    domains_.insert("ai.onnx");
    for (const auto& [domain, version] : model_.opsets) domains_.insert(domain);
    import_opsets(domains_, *proto_.mutable_opset_import());
    for (onnx::FunctionProto& function : functions_) *proto_.add_functions() = std::move(function);

    const auto note = [&](std::string_view prefix, const std::string& key,
                          const std::string& value) {
      onnx::StringStringEntryProto& entry = *proto_.add_metadata_props();
      entry.set_key(std::string(prefix) + key);
      entry.set_value(value);
    };
    for (const auto& [key, value] : model_.metadata) note("", key, value);
    for (const auto& [key, value] : assumption_notes(model_.graph)) note("", key, value);
    for (const auto& [name, source] : used_bodies(model_)) note(kBodyKey, name, source);
    for (const auto& [name, record] : records_) note(kCallKey, name, record);
  }

  const Model& model_;
  int64_t opset_, needed_;
  std::string needy_node_;
  int depth_ = 0;
  onnx::ModelProto proto_;
  std::vector<Tensor> large_;
  std::set<std::string> domains_;
  std::vector<onnx::FunctionProto> functions_;
  std::vector<std::pair<std::string, std::string>> records_;
  /// By the node and the body that a function stands for.
  std::map<std::string, std::string> function_names_;
  BodyMemo<Function> recent_functions_;
  UniqueNames unique_functions_;
};

struct SerialisedModel {
  std::string bytes;
  std::vector<Tensor> large_tensors;
};

SerialisedModel serialise_in_oldest_opset(const Model& model) {
  const Node* unconverted = nullptr;
  for_each_node(model.graph, [&](const Node& node) {
    const std::string& op = node.op.str();
    if (op.starts_with(passes::kUnconvertedPrefix) &&
        op.rfind('.') < passes::kUnconvertedPrefix.size()) {
      unconverted = &node;
    }
  });
  const auto own = model.opsets.find("ai.onnx");
  int64_t opset = own == model.opsets.end() ? kCanonicalOpset : own->second;
  if (!unconverted) opset = std::max(opset, kOldestWrittenOpset);
  for (;;) {
    const OnnxExport attempt(model, opset);
    if (attempt.needed_opset() == opset) return {attempt.bytes(), attempt.large_tensors()};
    if (unconverted) {
      fail("{} needs opset {}, but {} has no form outside opset {}", attempt.needy_node(),
           attempt.needed_opset(), describe(*unconverted), opset);
    }
    opset = attempt.needed_opset();
  }
}

/// Writes the tensors, and gives for each the fields that say where it is.
std::vector<std::string> write_external_data(std::span<const Tensor> tensors, WeightSink& sink,
                                             Progress& progress) {
  constexpr size_t kPageBytes = 4096;  // ONNX asks for this alignment, so that data can be mapped
  std::vector<uint64_t> offsets;
  for (const Tensor& tensor : tensors) {
    sink.write(std::string((kPageBytes - sink.size() % kPageBytes) % kPageBytes, '\0'));
    offsets.push_back(sink.size());
    stream_tensor(tensor, progress, [&](std::string_view bytes) { sink.write(bytes); });
  }
  const std::string location = sink.finish();
  std::vector<std::string> places;
  for (size_t i = 0; i < tensors.size(); ++i) {
    onnx::TensorProto place;
    const auto add = [&](const char* key, const std::string& value) {
      onnx::StringStringEntryProto& entry = *place.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    };
    add("location", location);
    add("offset", std::to_string(offsets[i]));
    add("length", std::to_string(tensors[i].byte_size()));
    place.set_data_location(onnx::TensorProto::EXTERNAL);
    places.push_back(place.SerializeAsString());
  }
  return places;
}

/// With the large tensors inside.
std::vector<Piece> whole_file(const SerialisedModel& serialised) {
  return splice_tensors(serialised.bytes, [&](size_t index) {
    const Tensor& tensor = serialised.large_tensors.at(index);
    return Piece{wire::header(onnx::TensorProto::kRawDataFieldNumber, tensor.byte_size()), tensor};
  });
}

uint64_t size_of_all(const std::vector<Piece>& pieces) {
  uint64_t size = 0;
  for (const Piece& piece : pieces) size += piece.bytes.size() + piece.tensor.byte_size();
  return size;
}

void write_pieces(const std::vector<Piece>& pieces, Progress& progress,
                  absl::FunctionRef<void(std::string_view)> write) {
  for (const Piece& piece : pieces) {
    write(piece.bytes);
    if (piece.tensor) stream_tensor(piece.tensor, progress, write);
  }
}

}  // namespace

std::optional<std::string> onnx_bytes(const Model& model) {
  const std::vector<Piece> pieces = whole_file(serialise_in_oldest_opset(model));
  const uint64_t size = size_of_all(pieces);
  if (size > kMaxOnnxBytes) return std::nullopt;
  std::string bytes;
  bytes.reserve(size);
  Progress progress("writing weights", size);
  write_pieces(pieces, progress, [&](std::string_view part) { bytes += part; });
  return bytes;
}

void write_onnx(const Model& model, const std::filesystem::path& path, uint64_t most_bytes) {
  const SerialisedModel serialised = serialise_in_oldest_opset(model);
  const std::vector<Tensor>& tensors = serialised.large_tensors;
  std::vector<Piece> pieces = whole_file(serialised);
  const uint64_t size = size_of_all(pieces);

  Progress progress("writing weights", size);
  std::optional<WeightSink> weights;
  if (size > most_bytes) {
    const std::vector<std::string> places =
        write_external_data(tensors, weights.emplace(path), progress);
    pieces =
        splice_tensors(serialised.bytes, [&](size_t index) { return Piece{places.at(index)}; });
  }
  AtomicFile file(path);
  write_pieces(pieces, progress, [&](std::string_view bytes) { file.write(bytes); });
  commit_model(file, weights ? &*weights : nullptr);
}

}  // namespace rw::io
