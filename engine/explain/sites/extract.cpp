#include "engine/explain/sites/extract.h"

#include <cmath>
#include <map>
#include <ranges>
#include <set>

#include "engine/base/text.h"
#include "engine/explain/history.h"
#include "engine/explain/places.h"
#include "engine/explain/rule_text.h"
#include "engine/lang/load/definitions.h"
#include "engine/lang/syntax/format.h"

namespace rw::explain {
namespace {

/// Why a rule cannot build the node again, if it cannot.
std::string_view obstacle_in(const Node& node, const OpSet& ops) {
  if (ops.is_unknown(node)) return "its op is unknown; give the .rw file that defines it";
  if (!node.subgraphs().empty()) return "it holds a graph";
  const auto is_typed = [](const Value* value) {
    return !value || (value->type.shape && value->type.dtype != DType::Undefined);
  };
  return std::ranges::all_of(node.inputs(), is_typed)
             ? ""
             : "the type or the rank of an input is not known";
}

/// In the order in which they run, so the root comes last.
std::vector<const Node*> region_above(const Place& root, int depth,
                                      const std::set<const Node*>& leaves, const OpSet& ops) {
  std::map<const Node*, int> depths{{root.node, 0}};
  std::vector<const Node*> region{root.node};
  const std::vector<Node*> nodes = root.graph->sorted_nodes();
  for (const Node* node : std::views::reverse(nodes)) {
    const Value& result = *node->output();
    int nearest = INT32_MAX;
    for (const Use use : result.uses()) {
      const auto reader = depths.find(use.node);
      nearest = reader == depths.end() || nearest < 0 ? -1 : std::min(nearest, reader->second);
    }
    // A shape is better matched by what it holds than by how it is computed.
    if (nearest < 0 || nearest >= depth || result.is_output() || result.elements ||
        node->outputs().size() > 1 || leaves.contains(node) || !obstacle_in(*node, ops).empty())
      continue;
    depths[node] = nearest + 1;
    region.insert(region.begin(), node);
  }
  return region;
}

class SkeletonWriter {
 public:
  SkeletonWriter(std::vector<const Node*> region, const OpSet& ops)
      : region_(std::move(region)), ops_(ops) {}

  std::string write() {
    if (reads_sizes()) declarations_ = "input sized: u8[n]\n";
    for (const Node* node : region_) add_node(*node);
    const Node& root = *region_.back();
    const std::string kind = root.op.str().substr(root.op.str().rfind('.') + 1),
                      op = unused_op_name("my.Fused" + kind);
    const std::string call = fmt::format("{}({})", op, join(parameters_, ", "));
    return fmt::format(
        "// Cut from {}. Loosen the pattern, or rewrite to an op that has a kernel.\n\n{}"
        "op {} {{\n{}output {}\n}}\n\nrule fuse_{} {{\n{}rewrite {}\n\n"
        "test \"as in the model\" {{\n{}{}output {}\nexpect count({}) == 1\n}}\n}}\n",
        spell_string(printable(name_of(root)).substr(0, 200)), definitions_, call, lets_, results_,
        identifier(kind), matches_, call, declarations_, lets_, results_, op);
  }

 private:
  /// A value as a pattern has it, and as an expression does.
  struct Spelling {
    std::string matched, built;
  };

  std::string unused_op_name(std::string name) const {
    while (ops_.find(name)) name += "Again";
    return name;
  }

  static std::string identifier(const std::string& text) {
    std::string name;
    for (size_t i = 0; i < text.size(); ++i) {
      const auto letter = static_cast<unsigned char>(text[i]);
      if (i > 0 && std::isupper(letter) && std::islower(static_cast<unsigned char>(text[i - 1])))
        name += '_';
      name += std::isalnum(letter) ? static_cast<char>(std::tolower(letter)) : '_';
    }
    return name;
  }

  std::string new_name(const std::string& stem) {
    const int number = ++name_counts_[stem];
    return number == 1 ? stem : stem + std::to_string(number);
  }

  /// A number takes the type of a tensor beside it, and else must say its own.
  static Spelling literal(const Value& constant, const Node& reader) {
    const Tensor& tensor = constant.tensor;
    const std::string numbers = spell_contents(tensor);
    const std::string text = tensor.rank() == 0 || numbers[0] == '['
                                 ? numbers
                                 : "[" + join(std::vector(tensor.count(), numbers), ", ") + "]";
    const bool is_told = std::ranges::any_of(reader.inputs(), [&](const Value* other) {
      return other && !other->is_constant && other->type.dtype == tensor.dtype();
    });
    const bool is_plain = standard_ops().find(reader.op) &&
                          (is_told || (tensor.dtype() == DType::I64 && tensor.rank() == 1));
    return {text,
            is_plain ? text : fmt::format("constant({}, {})", text, dtype_name(tensor.dtype()))};
  }

  /// Whether the region reads or gives sizes that are known only at run time.
  bool reads_sizes() const {
    const auto is_size = [](const Value* value) {
      return value && value->elements && !value->is_constant;
    };
    return std::ranges::any_of(region_, [&](const Node* node) {
      return is_size(node->output()) || std::ranges::any_of(node->inputs(), is_size);
    });
  }

  /// The test has a small number for each symbol; or `n`, where numbers would be folded before the
  /// rule saw them.
  std::string size_of(Dim dim) const {
    const Dim each = reads_sizes() ? Dim::symbol("n") : Dim(2);
    const std::string text = to_string(dim.substitute([&](Dim) { return each; }));
    return text.find("floor") == std::string::npos ? text : "n";
  }

  /// Whether the region looks up indices that it computes, which a random input would overrun.
  bool computes_indices() const {
    return std::ranges::any_of(region_, [&](const Node* node) {
      return node->op.is_any(
                 {"Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND"}) &&
             std::ranges::count(region_, node->input(1)->producer()) > 0;
    });
  }

  void declare(const std::string& name, const Value& value) {
    const auto listed = [&](const auto& dims) {
      return join(dims, ", ", [&](Dim dim) { return size_of(dim); });
    };
    const std::string dtype(dtype_name(value.type.dtype)), shape = listed(*value.type.shape);
    if (value.elements && !value.is_constant) {
      const std::string sizes = fmt::format("Reshape([{}], [{}])", listed(*value.elements), shape);
      declarations_ += fmt::format(
          "let {} = {}\n", name,
          value.type.dtype == DType::I64 ? sizes : fmt::format("Cast({}, to = {})", sizes, dtype));
      return;
    }
    if (!value.is_constant && is_integer(value.type.dtype) && computes_indices()) {
      declarations_ +=
          fmt::format("input any_{0}: {1}[{2}]\nlet {0} = Mul(any_{0}, 0)\n", name, dtype, shape);
      return;
    }
    declarations_ +=
        fmt::format("{} {}: {}[{}]{}\n", value.is_constant ? "const" : "input", name, dtype, shape,
                    value.elements ? " = [" + listed(*value.elements) + "]" : "");
  }

  Spelling operand(const Value* value, const Node& reader) {
    constexpr int64_t kMostListed = 8;
    if (!value) return {"none", "none"};
    if (const auto known = spellings_.find(value); known != spellings_.end()) return known->second;
    const Tensor& tensor = value->tensor;
    const bool is_short = tensor.rank() <= 1 && tensor.count() >= 1 &&
                          tensor.count() <= (is_float(tensor.dtype()) ? 1 : kMostListed);
    if (value->is_constant && is_short && is_computable(tensor.dtype()) &&
        !std::isnan(tensor.number(0)) &&
        (!parameters_.empty() || &reader != region_.back() || value != reader.inputs().back()))
      return literal(*value, reader);
    const std::string name = parameters_.emplace_back(new_name(value->is_constant ? "w"
                                                               : value->elements  ? "sizes"
                                                                                  : "x"));
    declare(name, *value);
    spellings_[value] = {name, name};
    return {value->is_constant ? "const " + name : name, name};
  }

  void add_definition(const Body* body, const Body* shipped) {
    if (body && !shipped && definitions_.find(body->source) == std::string::npos)
      definitions_ += body->source + "\n\n";
  }

  void add_node(const Node& node) {
    constexpr size_t kLongestInlined = 60;
    const Schema* shipped = lang::shipped_ops().find(node.op);
    add_definition(ops_.find(node.op)->body.get(), shipped ? shipped->body.get() : nullptr);
    for (const Extension* extension : ops_.extensions_on(node))
      add_definition(extension->body.get(), lang::shipped_ops().find_extension(extension->name)
                                                ? extension->body.get()
                                                : nullptr);
    std::vector<std::string> matched, built;
    for (const Value* input : node.inputs()) {
      Spelling spelling = operand(input, node);
      matched.push_back(std::move(spelling.matched));
      built.push_back(std::move(spelling.built));
    }
    const Spelling call{spell_call(ops_, node, matched), spell_call(ops_, node, built)};
    const bool is_root = &node == region_.back();
    if (!is_root && node.output()->uses().size() == 1 && call.matched.size() <= kLongestInlined) {
      spellings_[node.output()] = call;
    } else if (is_root && node.outputs().size() == 1) {
      matches_ += "match " + call.matched + "\n";
      results_ = call.built;
    } else {
      results_ =
          join(node.outputs(), ", ", [&](const Value*) { return new_name(is_root ? "_y" : "t"); });
      spellings_[node.output()] = {results_, results_};
      matches_ += fmt::format("match {} = {}\n", results_, call.matched);
      lets_ += fmt::format("let {} = {}\n", results_, call.built);
    }
  }

  std::vector<const Node*> region_;
  const OpSet& ops_;
  std::map<const Value*, Spelling> spellings_;
  std::map<std::string, int> name_counts_;
  std::vector<std::string> parameters_;
  std::string definitions_, matches_, lets_, declarations_, results_;
};

}  // namespace

std::string extract_rule(Model model, const std::string& at, int depth,
                         const std::vector<std::string>& leaves, const Evaluator& evaluator) {
  const Place root = find_node(model, at);
  std::set<const Node*> left_out;
  for (const std::string& name : leaves) left_out.insert(find_node(model, name).node);
  const std::string described = describe(*root.node);
  prepare_for_matching(model, evaluator);
  if (root.node->is_removed())
    fail("no rule sees {}: it is folded, merged with its like, or not needed", described);
  if (const std::string_view why = obstacle_in(*root.node, model.ops); !why.empty())
    fail("{} cannot be made a rule: {}", described, why);
  return lang::format_source(
      {"<extracted>",
       SkeletonWriter(region_above(root, depth, left_out, model.ops), model.ops).write()});
}

}  // namespace rw::explain
