#include "engine/io/dot.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <unordered_map>
#include <unordered_set>

#include "engine/base/error.h"
#include "engine/base/text.h"
#include "engine/graph/walk.h"
#include "engine/io/files/atomic_file.h"
#include "engine/io/files/paths.h"
#include "engine/io/json/spelling.h"
#include "engine/io/listing.h"
#include "engine/io/shared/layout.h"

extern char** environ;

namespace rw {
namespace {

/// One line of a quoted label. Graphviz gives a meaning to backslashes and to HTML entities there.
std::string label_line(std::string_view text) {
  constexpr size_t kLongestLine = 60;
  size_t end = std::min(text.size(), kLongestLine);
  while (end > 0 && end < text.size() && (text[end] & 0xc0) == 0x80) --end;
  const bool valid = io::is_utf8(text.substr(0, end));
  std::string line;
  for (const char letter : printable(text.substr(0, end))) {
    if (letter == '"' || letter == '\\') line += '\\';
    line += !valid && (letter & 0x80) ? '?' : letter;
    if (letter == '&') line += "amp;";
  }
  return line + (end < text.size() ? "...\\n" : "\\n");
}

class DotWriter {
 public:
  std::string finish() const {
    return "digraph {\n"
           "  graph [fontname=Helvetica, fontsize=10, ranksep=0.3, nslimit=4];\n"
           "  node [fontname=Helvetica, fontsize=11, shape=box, style=\"rounded,filled\", "
           "color=\"#8899aa\", fillcolor=\"#f2f5f8\"];\n"
           "  edge [fontname=Helvetica, fontsize=9, color=\"#667788\", fontcolor=\"#556677\"];\n" +
           boxes_ + edges_ + "}\n";
  }

  void add_graph(const Graph& graph) {
    for (const Value* input : graph.inputs()) source_of(*input);
    for (const Node* node : graph.sorted_nodes()) add_node(*node);
    for (const GraphOutput& output : graph.outputs()) add_exit(*output.value);
  }

  void add_node(const Node& node) {
    std::string label = label_line(node.op.str());
    for (const auto& [name, value] : node.attributes) {
      if (kind_of(value) == AttributeKind::Graph) continue;
      label += label_line(describe_attribute(standard_ops(), node.op, name, value));
    }
    for (const Value* input : node.inputs()) {
      if (input && input->is_constant) label += label_line(describe_constant(input->tensor));
    }
    const bool standard = node.op.str().find('.') == std::string::npos;
    const size_t box = add_box(label, standard ? "" : ", fillcolor=\"#ffe2b3\"");
    for (const Value* input : node.inputs()) {
      if (input && !input->is_constant) add_edge(*input, box);
    }
    for (const Value* result : node.outputs()) sources_[result] = box;
    for (const auto& [name, value] : node.attributes) {
      if (const auto* graph = std::get_if<Subgraph>(&value)) add_cluster(node, box, name, **graph);
    }
  }

  void add_exit(const Value& value) { add_edge(value, add_terminal(value)); }

 private:
  size_t add_box(const std::string& label, std::string_view style) {
    boxes_ += fmt::format("  n{} [label=\"{}\"{}];\n", box_count_, label, style);
    return box_count_++;
  }

  size_t add_terminal(const Value& value) {
    return add_box(label_line(value.name), ", shape=ellipse, fillcolor=\"#dcefdc\"");
  }

  size_t source_of(const Value& value) {
    if (!sources_.contains(&value)) sources_[&value] = add_terminal(value);
    return sources_[&value];
  }

  void add_edge(const Value& value, size_t reader) {
    edges_ += fmt::format("  n{} -> n{} [label=\" {}\"];\n", source_of(value), reader,
                          label_line(to_string(value.type)));
  }

  void add_cluster(const Node& holder, size_t box, const std::string& name, const Graph& graph) {
    for (const Value* capture : graph.captures()) {
      if (capture->is_constant || !capture->is_read()) continue;
      const size_t source = source_of(*holder.captures()[capture->index()]);
      sources_[capture] = source;
    }
    boxes_ += fmt::format("  subgraph cluster{} {{\n  label=\"{}\"; style=dashed;\n",
                          cluster_count_++, label_line(name));
    add_graph(graph);
    boxes_ += "  }\n";
    if (!graph.outputs().empty())
      edges_ += fmt::format("  n{} -> n{} [style=dashed];\n", box_count_ - 1, box);
  }

  /// Edges come last, or one that enters a cluster would pull its source in.
  std::string boxes_, edges_;
  size_t box_count_ = 0, cluster_count_ = 0;
  std::unordered_map<const Value*, size_t> sources_;
};

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

}  // namespace

std::string to_dot(const Graph& graph) {
  DotWriter writer;
  writer.add_graph(graph);
  return writer.finish();
}

std::string to_dot(std::span<Node* const> nodes) {
  const std::unordered_set<const Node*> drawn(nodes.begin(), nodes.end());
  DotWriter writer;
  for (const Node* node : nodes) writer.add_node(*node);
  for (const Node* node : nodes) {
    for (const Value* result : node->outputs()) {
      bool leaves = result->is_output();
      for (const Use& use : result->uses()) leaves |= !drawn.contains(use.node);
      if (leaves) writer.add_exit(*result);
    }
  }
  return writer.finish();
}

std::string render_dot(const std::string& dot, const std::string& format) {
  const std::unique_ptr<std::FILE, FileCloser> in(std::tmpfile()), out(std::tmpfile());
  if (!in || !out || std::fputs(dot.c_str(), in.get()) < 0 || std::fseek(in.get(), 0, SEEK_SET)) {
    fail("cannot make a temporary file for Graphviz: {}", std::strerror(errno));
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, fileno(in.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, fileno(out.get()), STDOUT_FILENO);
  std::string program = "dot", option = "-T" + format;
  const std::array<char*, 3> arguments{program.data(), option.data(), nullptr};
  pid_t child = 0;
  const int problem = posix_spawnp(&child, "dot", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (problem) {
    fail("cannot run Graphviz's `dot`: {}; install graphviz, or write a .dot file",
         std::strerror(problem));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status != 0) fail("Graphviz's `dot` could not draw the graph");

  std::rewind(out.get());
  std::string picture;
  std::array<char, 1 << 14> block{};
  while (const size_t count = std::fread(block.data(), 1, block.size(), out.get())) {
    picture.append(block.data(), count);
  }
  return picture;
}

void save_drawing(const Graph& graph, const std::filesystem::path& path) {
  const std::string extension = io::extension_of(path);
  if (extension == ".dot") return io::write_file(path, to_dot(graph));
  if (extension != ".svg" && extension != ".png" && extension != ".pdf") {
    fail("cannot write {}: a drawing's name ends in .svg, .png, .pdf or .dot",
         printable(path.string()));
  }
  io::check_writable(path);
  size_t count = 0;
  for_each_node(graph, [&](const Node&) { ++count; });
  if (count > kMaxDrawnNodes) {
    fail("{} nodes are above the limit of {} for a picture; write a .dot file", count,
         kMaxDrawnNodes);
  }
  io::write_file(path, render_dot(to_dot(graph), extension.substr(1)));
}

}  // namespace rw
