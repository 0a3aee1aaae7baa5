#include "engine/io/paddle/block_builder.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/io/shared/scope.h"
#include "engine/ops/builder.h"
#include "engine/ops/infer.h"
#include "engine/ops/validate.h"

namespace rw::io::paddle {
namespace {

using Values = std::vector<Value*>;

/// What a variable stands for. Null is for what has no contents: scratch, and spare results.
struct Binding {
  Values items;
  bool is_list = false;
};

/// A body must give what the file declares. Where only the file knows a size, later bodies get it.
void settle_type(Value& value, const Type& declared) {
  Type& type = value.type;
  if (!type.shape) type.shape = declared.shape;
  // Paddle has both [] and [1] for a scalar, and does not always declare the one that it gives.
  const auto is_scalar = [](const Type& t) { return t.rank() == 0 || t.shape == Shape{1}; };
  bool agrees = declared.dtype == DType::Undefined || declared.dtype == type.dtype;
  agrees &=
      !declared.shape || declared.rank() == type.rank() || (is_scalar(type) && is_scalar(declared));
  for (int axis = 0; agrees && axis < declared.rank() && axis < type.rank(); ++axis) {
    Dim& size = (*type.shape)[axis];
    const Dim stated = (*declared.shape)[axis];
    if (stated.is_constant() && !size.is_constant()) size = stated;
    agrees = !stated.is_constant() || size == stated;
  }
  if (!agrees)
    fail("its body gives {}, but the file says {}", to_string(type), to_string(declared));
}

void collect_operands(const Block& block, std::unordered_set<int64_t>& read) {
  for (const Operation& operation : block.operations) {
    read.insert(operation.operands.begin(), operation.operands.end());
    for (const Block& inner : operation.blocks) collect_operands(inner, read);
  }
}

class BlockBuilder {
 public:
  /// `captures` are those of the node that will hold the block; its blocks share them.
  BlockBuilder(const Block& block, Import& import, BlockBuilder* outer, Values* captures)
      : block_(block), import_(import), outer_(outer), captures_(captures) {
    int depth = 0;
    for (const BlockBuilder* holder = outer; holder; holder = holder->outer_) ++depth;
    if (depth > kMaxSubgraphDepth) fail("blocks nest more than {} deep", kMaxSubgraphDepth);
    collect_operands(block, read_);
  }

  /// A Loop's body has two inputs before those of the block.
  Graph build(bool is_loop) {
    if (is_loop) {
      graph_.add_input("", {DType::I64, Shape()});
      graph_.add_input("", {DType::Bool, Shape()});
    }
    for (const Variable& argument : block_.arguments) {
      if (!is_loop || argument.is_list) fail("only a loop has arguments, which are tensors");
      bind(argument, {graph_.add_input("", argument.types[0])});
    }
    for (const Operation& operation : block_.operations) add(operation);
    if (graph_.outputs().empty()) fail("{} gives no output", outer_ ? "a block" : "the program");
    return without_unread();
  }

 private:
  void add(const Operation& operation) {
    const std::string& op = operation.name;
    const std::string name = fmt::format("{}{}.{}", operation.layer, short_name(operation),
                                         op == "p" ? 0 : import_.operations_seen++);
    const uint32_t first_node = graph_.node_id_limit();
    try {
      if (op == "p" || op == "1.data") {
        add_source(operation);
      } else if (op == "scratch") {
        bind_results(operation, {nullptr});
      } else if (op == "1.fetch" || op == "2.yield") {
        add_outputs(operation);
      } else if (op == "0.combine") {
        bind_results(operation, tensors(operation.operands));
      } else if (op == "0.split" || op == "0.slice") {
        take_from_list(operation);
      } else if (op == "1.if" || op == "1.while") {
        add_control_flow(operation);
      } else {
        add_computation(operation, name);
      }
    } catch (const Error& error) {
      import_.missing.raise();
      fail("op '{}': {}", printable(name), error.what());
    }
    for (uint32_t id = first_node; id < graph_.node_id_limit(); ++id) {
      Node& node = graph_.node_at(id);
      node.name = id + 1 == graph_.node_id_limit() ? name : name + "~" + node.op.str();
    }
  }

  static const std::string& name_in(const Operation& operation) {
    const auto* name = operation.attributes.get_if<std::string>("name");
    if (!name || name->empty()) fail("it has no name");
    return *name;
  }

  void claim_name(const std::string& name) {
    if (outer_) fail("it stands inside a branch or a loop");
    if (!port_names_.insert(name).second) fail("the name '{}' is given twice", printable(name));
  }

  void add_source(const Operation& operation) {
    const std::string& name = name_in(operation);
    if (operation.results.size() != 1 || operation.results[0].is_list) fail("expected one tensor");
    const Variable& result = operation.results[0];
    if (operation.name == "p")
      return bind(result, {graph_.add_constant(import_.parameters.at(name), name)});
    claim_name(name);
    Type type = result.types[0];
    if (type.dtype == DType::Undefined) fail("the type of '{}' cannot be read", printable(name));
    for (int axis = 0; axis < type.rank(); ++axis) {
      Dim& dim = (*type.shape)[axis];
      if (!dim.is_constant()) dim = Dim::symbol(fmt::format("{}[{}]", name, axis));
    }
    bind(result, {graph_.add_input(name, std::move(type))});
  }

  void add_outputs(const Operation& operation) {
    const bool is_fetch = operation.name == "1.fetch";
    if (is_fetch) claim_name(name_in(operation));
    if (is_fetch ? operation.operands.size() != 1 : !outer_) fail("it is out of place");
    for (Value* value : tensors(operation.operands)) {
      if (!value->producer() || value->is_output()) value = builder_.call("Identity", {value});
      if (is_fetch) value->name = name_in(operation);
      graph_.add_output(value);
    }
  }

  void take_from_list(const Operation& operation) {
    if (operation.operands.size() != 1) fail("expected one list");
    Values items = find(operation.operands[0]).items;
    if (const auto* index = operation.attributes.get_if<int64_t>("index")) {
      if (*index < 0 || *index >= std::ssize(items)) fail("the list has no item {}", *index);
      items = {items[*index]};
    }
    bind_results(operation, items);
  }

  void add_control_flow(const Operation& operation) {
    const bool is_loop = operation.name == "1.while";
    if (operation.blocks.size() != (is_loop ? 1 : 2)) fail("it has the wrong number of blocks");
    Values inputs = tensors(operation.operands), captures;
    if (is_loop) inputs.insert(inputs.begin(), nullptr);
    Attributes attributes;
    for (const Block& block : operation.blocks) {
      const char* role = is_loop ? "body" : attributes.empty() ? "then_branch" : "else_branch";
      BlockBuilder inner(block, import_, this, &captures);
      attributes.set(role, std::make_shared<Graph>(inner.build(is_loop)));
    }
    if (!import_.missing.empty()) return bind_placeholders(operation);
    Node& node = *graph_.add_node(is_loop ? "Loop" : "If", inputs, std::move(attributes),
                                  std::max<size_t>(operation.results.size(), 1));
    graph_.set_captures(node, captures);
    infer_node(import_.ops, node);
    for (size_t i = 0; i < operation.results.size(); ++i) {
      if (operation.results[i].is_list) fail("a list cannot leave a branch or a loop");
      if (!node.output(i)->type.shape) node.output(i)->type = operation.results[i].types[0];
    }
    bind_results(operation, {node.outputs().begin(), node.outputs().end()});
  }

  void add_computation(const Operation& operation, const std::string& name) {
    std::vector<Binding> operands;
    std::vector<bool> lists;
    bool follows_placeholder = false;
    for (const int64_t id : operation.operands) {
      operands.push_back(id == kAbsent ? Binding{{nullptr}} : find(id));
      lists.push_back(operands.back().is_list);
      for (const Value* item : operands.back().items)
        follows_placeholder |= placeholders_.contains(item);
    }
    const Schema* schema = import_.ops.find(defined_name(short_name(operation)));
    if (!schema || !schema->body) {
      import_.missing.add_unknown(operation, lists);
      return bind_placeholders(operation);
    }
    const auto built = refusing_bad_input([&] { call_body(*schema, operation, operands); });
    if (built) return;
    // The body may have needed the contents of that operand.
    if (!follows_placeholder)
      import_.missing.add_uncovered(operation, name, built.refusal().reason);
    bind_placeholders(operation);
  }

  /// The items of lists go to a variadic parameter, after the other operands. Where there is none,
  /// a list stands for the vector of its items.
  Values arrange_operands(const Schema& schema, const std::vector<Binding>& operands) {
    const bool is_variadic =
        !schema.inputs.empty() && schema.inputs.back().arity == Formal::Arity::Variadic;
    Values inputs, listed;
    for (const auto& [items, is_list] : operands) {
      if (!is_list) {
        inputs.push_back(items[0]);
      } else if (is_variadic) {
        listed.insert(listed.end(), items.begin(), items.end());
      } else {
        inputs.push_back(expand(*import_.ops.find("paddle.Combine"), items, {}, 1)[0]);
      }
    }
    inputs.insert(inputs.end(), listed.begin(), listed.end());
    return inputs;
  }

  Values expand(const Schema& schema, const Values& inputs, const Attributes& attributes,
                size_t result_count) {
    Node& node = *graph_.add_node(schema.name, inputs, attributes, result_count);
    check_form(import_.ops, schema, node);
    builder_.withdraw_shapes();
    for (Value* input : inputs) {
      if (input) builder_.offer_shape(input);
    }
    if (!schema.body->is_opaque) {
      graph_.remove_node(node);
      return schema.body->expand(builder_, inputs, attributes);
    }
    infer_node(import_.ops, node);
    return {node.outputs().begin(), node.outputs().end()};
  }

  void call_body(const Schema& schema, const Operation& operation,
                 const std::vector<Binding>& operands) {
    size_t given = 0, needed = 1;
    for (const Variable& result : operation.results) {
      given += result.types.size();
      if (read_.contains(result.id)) needed = std::max(needed, given);
    }
    Values results =
        expand(schema, arrange_operands(schema, operands), operation.attributes, needed);
    if (results.size() < needed)
      fail("its result {} is read, which the body does not give", needed - 1);
    results.resize(given);
    auto next = results.begin();
    for (const Variable& result : operation.results) {
      for (const Type& declared : result.types) {
        Value* value = *next++;
        if (read_.contains(result.id)) settle_type(*value, declared);
      }
    }
    bind_results(operation, results);
  }

  /// They have the declared types, so that the ops after them can be tried too.
  void bind_placeholders(const Operation& operation) {
    for (const Variable& result : operation.results) {
      Values items;
      for (const Type& type : result.types) {
        items.push_back(graph_.add_node("rw.Opaque", {})->output());
        items.back()->type = type;
        placeholders_.insert(items.back());
      }
      bind(result, std::move(items));
    }
  }

  void bind_results(const Operation& operation, const Values& values) {
    auto next = values.begin();
    for (const Variable& result : operation.results) {
      if (std::ssize(result.types) > values.end() - next) fail("it has too many results");
      const auto first = std::exchange(next, next + std::ssize(result.types));
      bind(result, {first, next});
    }
  }

  void bind(const Variable& variable, Values items) {
    if (variable.id == kAbsent) return;
    if (!bindings_.try_emplace(variable.id, Binding{std::move(items), variable.is_list}).second)
      fail("value {} is defined twice", variable.id);
  }

  const Binding& find(int64_t id) {
    if (const auto found = bindings_.find(id); found != bindings_.end()) return found->second;
    if (!outer_) fail("nothing before it defines its operand {}", id);
    Binding binding = outer_->find(id);
    for (Value*& item : binding.items) item = item ? capture(item) : nullptr;
    return bindings_[id] = std::move(binding);
  }

  Value* capture(Value* outer) {
    const auto index = std::ranges::find(*captures_, outer) - captures_->begin();
    if (index == std::ssize(*captures_)) captures_->push_back(outer);
    Value*& inner = captured_[outer];
    if (!inner) copy_facts(*outer, *(inner = graph_.add_capture(static_cast<int>(index))));
    return inner;
  }

  Values tensors(const std::vector<int64_t>& ids) {
    Values values;
    for (const int64_t id : ids) {
      const Binding& binding = find(id);
      if (binding.is_list) fail("its operand {} is a list, where a tensor must be", id);
      if (!binding.items[0]) fail("its operand {} has no contents", id);
      values.push_back(binding.items[0]);
    }
    return values;
  }

  /// Bodies read many operands only for their contents, such as axes and bounds.
  Graph without_unread() {
    for (uint32_t id = graph_.node_id_limit(); id-- > 0;) {
      Node& node = graph_.node_at(id);
      if (!node.is_removed() && std::ranges::none_of(node.outputs(), &Value::is_read))
        graph_.remove_node(node);
    }
    Graph kept;
    const Values outputs = copy_into(kept, graph_, [&](const Value& source) {
      Value* copy = source.kind() == Value::Kind::Input ? kept.add_input(source.name, source.type)
                                                        : kept.add_capture(source.index());
      copy_facts(source, *copy);
      return copy;
    });
    for (size_t i = 0; i < outputs.size(); ++i) {
      outputs[i]->name = graph_.outputs()[i].value->name;
      kept.add_output(outputs[i]);
    }
    return kept;
  }

  const Block& block_;
  Import& import_;
  BlockBuilder* outer_;
  Values* captures_;
  Graph graph_;
  Builder builder_{graph_, import_.ops};
  std::unordered_map<int64_t, Binding> bindings_;
  std::unordered_map<const Value*, Value*> captured_;
  std::unordered_set<int64_t> read_;
  std::unordered_set<const Value*> placeholders_;
  std::unordered_set<std::string> port_names_;
};

}  // namespace

Graph build_graph(const Block& program, Import& import) {
  return BlockBuilder(program, import, nullptr, nullptr).build(false);
}

}  // namespace rw::io::paddle
