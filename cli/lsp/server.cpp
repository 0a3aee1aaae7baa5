#include "cli/lsp/server.h"

#include <strings.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/lsp/positions.h"
#include "cli/lsp/symbols.h"
#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/explain/warnings.h"
#include "engine/io/files/atomic_file.h"
#include "engine/lang/load/built_in_files.h"
#include "engine/lang/syntax/format.h"
#include "runtime/backends/reference/evaluator.h"

namespace rw::cli::lsp {
namespace {

using Json = nlohmann::json;

constexpr size_t kLongestMessage = 64 << 20;
constexpr int kParseError = -32700, kMethodNotFound = -32601, kRequestFailed = -32803;

std::optional<std::string> read_message(std::istream& in) {
  constexpr std::string_view kLength = "Content-Length:";
  std::optional<size_t> length;
  for (std::string line; std::getline(in, line);) {
    if (strncasecmp(line.c_str(), kLength.data(), kLength.size()) == 0)
      length = std::strtoull(&line[kLength.size()], nullptr, 10);
    if (!length || (line != "\r" && !line.empty())) continue;
    if (*length > kLongestMessage)
      fail("a message from the editor is longer than {} MiB", kLongestMessage >> 20);
    std::string body(*length, ' ');
    if (in.read(body.data(), std::ssize(body))) return body;
  }
  return std::nullopt;
}

Json range_of(const lang::Span& span) {
  const auto place = [&](size_t offset) {
    const Position at = position_at(span.source->text, offset);
    return Json{{"line", at.line}, {"character", at.character}};
  };
  return {{"start", place(span.begin)}, {"end", place(span.end)}};
}

/// An editor can open only files, so a built-in one is copied to the user's cache.
std::string file_of(const lang::Source& source) {
  if (!lang::is_built_in(source.name)) return source.name;
  const char *cache = std::getenv("XDG_CACHE_HOME"), *home = std::getenv("HOME");
  if (!cache && !home) fail("set HOME or XDG_CACHE_HOME to open a shipped file");
  const std::string folder = (cache ? cache : std::string(home) + "/.cache") + "/rwengine/rules";
  // All of them, so that its imports are there too.
  for (const lang::BuiltInFile& file : lang::built_in_files()) {
    const std::filesystem::path path = folder + "/" + file.name;
    create_directories(path.parent_path());
    if (!exists(path) || read_text_file(path) != file.text) io::write_file(path, file.text);
  }
  return folder + source.name.substr(lang::kBuiltInFolder.size());
}

Json markdown_of(const Symbol& symbol) {
  return {{"kind", "markdown"},
          {"value", fmt::format("````rw\n{}\n````\n\n{}", symbol.signature, symbol.doc)}};
}

class Server {
 public:
  explicit Server(std::ostream& out) : out_(out) {}

  /// False after `exit`.
  bool handle(const std::string& body) {
    const Json message = Json::parse(body, nullptr, false);
    if (!message.is_object()) return refuse(nullptr, kParseError, "this is no JSON object"), true;
    const auto method = message.find("method"), id = message.find("id"),
               parameters = message.find("params");
    if (method == message.end()) return true;
    try {
      const Json none = Json::object();
      std::optional<Json> result =
          dispatch(method->get<std::string>(), parameters == message.end() ? none : *parameters);
      if (id != message.end() && id->is_primitive())
        result ? send({{"id", *id}, {"result", std::move(*result)}})
               : refuse(*id, kMethodNotFound, "this server has no such method");
    } catch (const std::exception& problem) {
      if (id != message.end() && id->is_primitive()) refuse(*id, kRequestFailed, problem.what());
    }
    return *method != "exit";
  }

  bool is_shut_down = false;

 private:
  void send(Json message) {
    message["jsonrpc"] = "2.0";
    const std::string body = message.dump(-1, ' ', false, Json::error_handler_t::replace);
    out_ << "Content-Length: " << body.size() << "\r\n\r\n" << body << std::flush;
  }

  void refuse(const Json& id, int code, const std::string& why) {
    send({{"id", id}, {"error", {{"code", code}, {"message", why}}}});
  }

  std::optional<Json> dispatch(const std::string& method, const Json& parameters) {
    if (method == "initialize") {
      return Json::parse(R"({"serverInfo": {"name": "rwengine"}, "capabilities": {
          "textDocumentSync": {"openClose": true, "change": 1, "save": true},
          "hoverProvider": true, "definitionProvider": true, "documentFormattingProvider": true,
          "completionProvider": {"triggerCharacters": ["."]}}})");
    }
    if (method == "shutdown") return is_shut_down = true, Json();
    constexpr std::string_view kPrefix = "textDocument/";
    if (!method.starts_with(kPrefix)) return std::nullopt;
    const std::string action = method.substr(kPrefix.size()),
                      uri = parameters.at("textDocument").at("uri"), path = path_of(uri);
    if (action.starts_with("did")) return track(action, uri, parameters), Json();
    if (action != "formatting" && action != "hover" && action != "definition" &&
        action != "completion")
      return std::nullopt;
    if (!buffers_.contains(path)) return Json();
    if (action == "formatting") return format({path, buffers_[path]});
    const size_t offset = offset_in(buffers_[path], parameters.at("position"));
    const SymbolIndex index(path, buffers_);
    if (action == "completion") return complete(index, offset);
    const std::optional<Symbol> symbol = index.symbol_at(offset);
    if (!symbol || symbol->signature.empty()) return Json();
    if (action == "hover")
      return Json{{"contents", markdown_of(*symbol)}, {"range", range_of(index.name_at(offset))}};
    return symbol->place.source ? location_of(symbol->place) : Json();
  }

  static size_t offset_in(const std::string& text, const Json& position) {
    return offset_at(text, {position.at("line"), position.at("character")});
  }

  Json location_of(const lang::Span& span) const {
    const auto open = uris_.find(span.source->name);
    return {{"uri", open != uris_.end() ? open->second : uri_of(file_of(*span.source))},
            {"range", range_of(span)}};
  }

  void track(const std::string& action, const std::string& uri, const Json& parameters) {
    const std::string path = path_of(uri);
    if (action == "didOpen") {
      buffers_[path] = parameters.at("textDocument").at("text");
      uris_[path] = uri;
    } else if (action == "didChange") {
      std::string& text = buffers_.at(path);
      for (const Json& change : parameters.at("contentChanges")) {
        const bool is_part = change.contains("range");
        const size_t begin = is_part ? offset_in(text, change["range"].at("start")) : 0,
                     end = is_part ? offset_in(text, change["range"].at("end")) : text.size();
        text.replace(begin, std::max(begin, end) - begin, change.at("text").get<std::string>());
      }
    } else if (action == "didClose") {
      buffers_.erase(path);
      uris_.erase(path);
      publish(uri, Json::array());
    }
    // The buffers that may import this one are checked again too.
    const std::string file = std::filesystem::path(path).filename();
    for (const auto& [other, text] : buffers_) {
      if (other == path || (action != "didOpen" && text.find(file) != std::string::npos) ||
          action == "didSave")
        publish(uris_[other], diagnose(other));
    }
  }

  void publish(const std::string& uri, Json diagnostics) {
    send({{"method", "textDocument/publishDiagnostics"},
          {"params", {{"uri", uri}, {"diagnostics", std::move(diagnostics)}}}});
  }

  Json diagnose(const std::string& path) const {
    const lang::Source whole{path, buffers_.at(path)};
    try {
      const lang::Program program = lang::load_program_edited(path, buffers_);
      return to_json(explain::find_warnings(program, reference_evaluator()), whole);
    } catch (const lang::DiagnosticError& error) {
      return to_json(error.diagnostics(), whole);
    } catch (const Error& error) {
      return to_json({{lang::Severity::Error, {&whole}, error.what()}}, whole);
    }
  }

  /// One in an imported file is shown at the head of this one.
  Json to_json(const std::vector<lang::Diagnostic>& diagnostics, const lang::Source& source) const {
    Json all = Json::array();
    for (const auto& [severity, span, message, related, suggestion] : diagnostics) {
      const bool is_here = span.source->name == source.name;
      Json notes = Json::array();
      const auto add_note = [&](const lang::Span& at, const std::string& text) {
        if (!lang::is_built_in(at.source->name))
          notes.push_back({{"location", location_of(at)}, {"message", text}});
      };
      if (!is_here) add_note(span, message);
      for (const lang::Diagnostic::Related& note : related) add_note(note.span, note.message);
      all.push_back({{"range", range_of(is_here ? span : lang::Span{&source})},
                     {"severity", std::max(1, static_cast<int>(severity))},
                     {"source", "rwengine"},
                     {"message",
                      (is_here ? "" : span.location() + ": ") + message + did_you_mean(suggestion)},
                     {"relatedInformation", std::move(notes)}});
    }
    return all;
  }

  /// A buffer that does not parse is left as it is.
  static Json format(const lang::Source& source) {
    const auto text = refusing_bad_input([&] { return lang::format_source(source); });
    if (!text || *text == source.text) return Json::array();
    return Json::array(
        {{{"range", range_of({&source, 0, static_cast<uint32_t>(source.text.size())})},
          {"newText", *text}}});
  }

  static Json complete(const SymbolIndex& index, size_t offset) {
    lang::Span typed;
    const std::vector<Symbol> symbols = index.candidates_at(offset, typed);
    const Json range = range_of(typed);
    Json items = Json::array();
    for (const Symbol& symbol : symbols) {
      items.push_back(
          {{"label", symbol.name},
           {"kind", symbol.kind},
           {"detail", symbol.signature},
           {"documentation", symbol.doc},
           {"sortText", fmt::format("{:04}", items.size())},
           {"textEdit",
            {{"range", range},
             {"newText", symbol.name + (symbol.kind == Symbol::Kind::Parameter ? " = " : "")}}}});
    }
    return items;
  }

  std::ostream& out_;
  Buffers buffers_;
  /// By path: as the editor spells them.
  std::map<std::string, std::string> uris_;
};

}  // namespace

bool serve(std::istream& in, std::ostream& out) {
  Server server(out);
  while (const std::optional<std::string> body = read_message(in)) {
    if (!server.handle(*body) || !out) break;
  }
  return server.is_shut_down;
}

}  // namespace rw::cli::lsp
