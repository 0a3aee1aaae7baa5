#include "verify/rules/instances/test_block.h"

#include <set>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/explain/rule_text.h"

namespace rw::verify {
namespace {

class BlockWriter {
 public:
  BlockWriter(const Instance& instance, const OpSet& ops)
      : instance_(instance), ops_(ops), spellings_(instance.graph.value_id_limit()) {
    for (const auto& [name, size] : instance.sizes) names_.insert(name);
  }

  std::string write() {
    const Graph& graph = instance_.graph;
    for (size_t i = 0; i < graph.inputs().size(); ++i)
      declare("input ", *graph.inputs()[i], instance_.inputs[i].tensor);
    for (const Value* constant : graph.constants()) declare("const ", *constant, constant->tensor);
    for (const Node* node : graph.sorted_nodes()) write_node(*node);
    add_line("output", join(graph.outputs(), ", ", [&](const GraphOutput& output) {
               return spellings_[output.value->id()];
             }));
    add_line("expect", "unchanged");
    const std::string sizes = join(instance_.sizes, ", ", [](const auto& size) {
      return fmt::format("{} = {}", size.first, size.second);
    });
    if (!sizes.empty()) text_ = "    // at " + sizes + "\n" + text_;
    return "  test \"counterexample\" {\n" + text_ + "  }\n";
  }

 private:
  void add_line(std::string_view word, const std::string& rest) {
    text_ += fmt::format("    {} {}\n", word, rest);
  }

  const std::string& name(const Value& value, const std::string& stem) {
    std::string name = stem;
    for (int number = 2; !names_.insert(name).second; ++number)
      name = stem + std::to_string(number);
    return spellings_[value.id()] = name;
  }

  void declare(std::string_view word, const Value& value, const Tensor& data) {
    // A test chooses the size of a symbolic dim, and so the values too.
    constexpr size_t kLongestContents = 2000;
    std::string contents = value.type.sizes() ? " = " + explain::spell_contents(data) : "";
    if (!value.is_constant && contents.size() > kLongestContents) contents.clear();
    add_line(word,
             fmt::format("{}: {}{}", name(value, value.name), to_string(value.type), contents));
  }

  void write_node(const Node& node) {
    constexpr size_t kLongestInlined = 40;
    std::vector<std::string> arguments;
    for (const Value* input : node.inputs())
      arguments.push_back(input ? spellings_[input->id()] : "none");
    std::string call = explain::spell_call(ops_, node, std::move(arguments));
    if (node.notes) {
      call = fmt::format("named({}, {}", call, explain::spell_string(node.name));
      for (const auto& [key, text] : node.notes->metadata)
        call += fmt::format(", {}, {}", explain::spell_string(key), explain::spell_string(text));
      call += ")";
    }
    const Value& result = *node.output();
    const bool once = node.outputs().size() == 1 && result.uses().size() + result.is_output() == 1;
    if (once && (result.is_output() || call.size() <= kLongestInlined)) {
      spellings_[result.id()] = call;
      return;
    }
    add_line("let   ",
             join(node.outputs(), ", ", [&](const Value* value) { return name(*value, "t"); }) +
                 " = " + call);
  }

  const Instance& instance_;
  const OpSet& ops_;
  std::vector<std::string> spellings_;
  std::set<std::string> names_;
  std::string text_;
};

}  // namespace

std::string to_test_block(const Instance& instance, const OpSet& ops) {
  return BlockWriter(instance, ops).write();
}

}  // namespace rw::verify
