#include "cli/lsp/symbols.h"

#include <filesystem>

#include "engine/base/refusable.h"
#include "engine/base/text.h"
#include "engine/base/text_file.h"
#include "engine/explain/catalogue.h"
#include "engine/lang/load/definitions.h"
#include "engine/lang/load/op_definition.h"
#include "engine/lang/syntax/parser.h"

namespace rw::cli::lsp {
namespace {

using lang::Definition;

bool is_name_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) || letter == '_';
}
bool is_name(std::string_view token) {
  return is_name_letter(token[0]) && !std::isdigit(static_cast<unsigned char>(token[0]));
}

std::shared_ptr<const lang::Module> parse_leniently(lang::Source source) {
  lang::Diagnostics ignored;
  return lang::parse(std::move(source), ignored);
}

Symbol symbol_of(const Definition& item) {
  const bool is_helper =
      item.kind == Definition::Kind::Pattern || item.kind == Definition::Kind::Function;
  const bool has_signature =
      item.kind != Definition::Kind::Rule && item.kind != Definition::Kind::Grad;
  const std::string_view text = item.span.source->text;
  const std::string word(text.substr(item.span.begin, item.name_span.begin - item.span.begin));
  return {is_helper || !has_signature ? Symbol::Kind::Function : Symbol::Kind::Op, item.name,
          word + (has_signature ? explain::signature_text(item) : item.name), item.doc,
          item.name_span};
}

std::string attribute_text(const AttributeSpec& spec) {
  if (spec.default_value && !spec.is_dtype)
    return spec.name + " = " + to_string(*spec.default_value);
  return spec.name + (spec.required         ? " = (required)"
                      : spec.derive_default ? " = (from the inputs)"
                                            : " = none");
}

Symbol symbol_of(const Schema& schema) {
  const auto formal_text = [](const Formal& formal) {
    return formal.name + std::string(lang::spelling_of(formal.arity));
  };
  const auto* body = static_cast<const lang::DefinedBody*>(schema.body.get());
  if (schema.is_fused())
    return symbol_of(body->definition->written_as ? *body->definition->written_as
                                                  : *body->definition);
  std::vector<std::string> parameters;
  std::ranges::transform(schema.inputs, std::back_inserter(parameters), formal_text);
  std::ranges::transform(schema.attributes, std::back_inserter(parameters), attribute_text);
  const std::string& name = schema.name.str();
  return {
      Symbol::Kind::Op, name,
      fmt::format("{}({}) -> {}", name, join(parameters, ", "),
                  join(schema.outputs, ", ", formal_text)),
      fmt::format("A standard op since opset {}.{} https://onnx.ai/onnx/operators/onnx__{}.html",
                  schema.since_opset, schema.commutative ? " Its inputs match in any order." : "",
                  name),
      body ? body->definition->name_span : lang::Span()};
}

}  // namespace

SymbolIndex::SymbolIndex(const std::string& path, const Buffers& buffers) {
  add_module(parse_leniently({path, buffers.at(path)}), buffers);
  tokens_ = lang::tokenize(modules_[0]->source);
  for (const Schema* schema : lang::shipped_ops().schemas()) {
    globals_.push_back(symbol_of(*schema));
    std::vector<Symbol> named;
    for (const AttributeSpec& spec : schema->attributes)
      named.push_back({Symbol::Kind::Parameter, spec.name, attribute_text(spec),
                       spec.choices.empty() ? "" : "One of " + join(spec.choices, ", ")});
    for (const Formal& input : schema->inputs) {
      if (input.arity == Formal::Arity::Optional)
        named.push_back(
            {Symbol::Kind::Parameter, input.name, input.name + "?", "An optional input"});
    }
    parameters_.try_emplace(schema->name.str(), std::move(named));
  }
  for (const auto& extension : lang::shipped_ops().extensions())
    globals_.push_back(
        symbol_of(*static_cast<const lang::DefinedBody&>(*extension->body).definition));
  std::ranges::move(language_words(), std::back_inserter(globals_));
}

void SymbolIndex::add_module(const std::shared_ptr<const lang::Module>& module,
                             const Buffers& buffers) {
  modules_.push_back(module);
  for (const Definition& item : module->definitions) {
    if (item.kind == Definition::Kind::Test) continue;
    const Symbol& symbol = globals_.emplace_back(symbol_of(item));
    for (const lang::Parameter& parameter : item.parameters) {
      if (symbol.kind != Symbol::Kind::Op ||
          (!parameter.default_value && parameter.arity != Formal::Arity::Optional))
        continue;
      parameters_[item.name].push_back(
          {Symbol::Kind::Parameter, parameter.name, symbol.signature, "", parameter.span});
    }
  }
  for (const lang::Expr& literal : module->import_paths) {
    const auto path =
        (std::filesystem::path(module->source.name).parent_path() / *literal.literal.text())
            .lexically_normal();
    const auto has_it = [&](const auto& known) { return known->source.name == path; };
    std::error_code missing;
    const auto open = buffers.find(path.string());
    if (std::ranges::any_of(modules_, has_it) || modules_.size() > lang::kMaxNesting ||
        (open == buffers.end() && !is_regular_file(path, missing)))
      continue;
    const auto text = refusing_bad_input(
        [&] { return open == buffers.end() ? read_text_file(path) : open->second; });
    if (!text) continue;
    const size_t place = modules_.size();
    add_module(parse_leniently({path.string(), *text}), buffers);
    if (module == modules_[0])
      globals_.push_back({Symbol::Kind::Field,
                          std::string(literal.span.text()),
                          "import " + std::string(literal.span.text()),
                          "",
                          {&modules_[place]->source, 0, 0}});
  }
}

size_t SymbolIndex::token_before(size_t offset) const {
  return std::ranges::upper_bound(tokens_, offset, {}, &lang::Span::begin) - tokens_.begin() - 1;
}

lang::Span SymbolIndex::name_at(size_t offset) const {
  const lang::Source& source = modules_[0]->source;
  const std::string& text = source.text;
  const size_t token = token_before(offset);
  if (token < tokens_.size() && offset < tokens_[token].end && tokens_[token].text()[0] == '"')
    return tokens_[token];
  size_t begin = offset, end = offset;
  while (begin > 0 && (is_name_letter(text[begin - 1]) ||
                       (text[begin - 1] == '.' && (begin < 2 || text[begin - 2] != '.'))))
    --begin;
  while (end < text.size() && is_name_letter(text[end])) ++end;
  // The rest of an op's name counts too, but not a field of the name at hand.
  size_t whole = end;
  while (whole < text.size() && (is_name_letter(text[whole]) || text[whole] == '.')) ++whole;
  if (find_global(std::string_view(text).substr(begin, whole - begin))) end = whole;
  return {&source, static_cast<uint32_t>(begin), static_cast<uint32_t>(end)};
}

const Symbol* SymbolIndex::find_global(std::string_view name) const {
  const auto found = std::ranges::find(globals_, name, &Symbol::name);
  return found == globals_.end() ? nullptr : &*found;
}

/// The names of the item or test at the offset, each where it first stands.
std::vector<Symbol> SymbolIndex::locals_at(size_t offset) const {
  const std::string& text = modules_[0]->source.text;
  const auto opens = [&](size_t i) {
    const bool is_test =
        tokens_[i].text() == "test" && i + 1 < tokens_.size() && tokens_[i + 1].text()[0] == '"';
    return is_test || (is_name(tokens_[i].text()) &&
                       (tokens_[i].begin == 0 || text[tokens_[i].begin - 1] == '\n'));
  };
  size_t first = token_before(offset);
  if (first >= tokens_.size()) return {};
  while (first > 0 && !opens(first)) --first;
  std::vector<Symbol> locals;
  for (size_t i = first + 2; i < tokens_.size() && !opens(i); ++i) {
    const std::string_view word = tokens_[i].text(), before = tokens_[i - 1].text(),
                           after = i + 1 < tokens_.size() ? tokens_[i + 1].text() : "";
    const Symbol* global = find_global(word);
    const bool is_keyword_argument = after == "=" && (before == "," || before == "(") &&
                                     !parameters_at(tokens_[i].begin).empty();
    if (!is_name(word) || word == "_" || before == "." || after == "(" || is_keyword_argument ||
        (global && global->kind != Symbol::Kind::Function) ||
        (after == "." && find_global(name_at(tokens_[i].begin).text())) ||
        std::ranges::count(locals, word, &Symbol::name) > 0)
      continue;
    const size_t start = text.rfind('\n', tokens_[i].begin) + 1,
                 indented = text.find_first_not_of(" \t", start);
    locals.push_back({Symbol::Kind::Variable, std::string(word),
                      text.substr(indented, text.find_first_of("\r\n", indented) - indented), "",
                      tokens_[i]});
  }
  return locals;
}

/// Of the op whose brackets are open at the offset.
std::vector<Symbol> SymbolIndex::parameters_at(size_t offset) const {
  int depth = 0;
  for (size_t i = offset == 0 ? SIZE_MAX : token_before(offset - 1); i < tokens_.size() && i > 0;
       --i) {
    const std::string_view word = tokens_[i].text();
    if (word == "{" || word == "}") break;
    depth += (word == ")") - (word == "(");
    if (depth >= 0) continue;
    const lang::Span callee =
        name_at(tokens_[i - (i > 1 && tokens_[i - 1].text() == "?" ? 2 : 1)].begin);
    const auto found = parameters_.find(callee.text());
    const Symbol* op = find_global(callee.text());
    const bool is_heading =
        op && op->place.source == callee.source && op->place.begin == callee.begin;
    return found == parameters_.end() || is_heading ? std::vector<Symbol>() : found->second;
  }
  return {};
}

std::optional<Symbol> SymbolIndex::symbol_at(size_t offset) const {
  const lang::Span span = name_at(offset);
  const std::string_view name = span.text(),
                         rest = std::string_view(span.source->text).substr(span.end);
  const std::string_view next = rest.substr(std::min(rest.find_first_not_of(" \t"), rest.size()));
  const Symbol* global = find_global(name);
  if (global && next.starts_with('(')) return *global;
  const size_t dot = name.rfind('.');
  std::vector<Symbol> nearby =
      dot != std::string_view::npos && !global ? field_words() : locals_at(offset);
  if (next.starts_with('=') && !next.starts_with("==")) {
    const std::vector<Symbol> named = parameters_at(offset);
    nearby.insert(nearby.begin(), named.begin(), named.end());
  }
  const auto found = std::ranges::find(nearby, global ? name : name.substr(dot + 1), &Symbol::name);
  return found != nearby.end() ? *found : global ? std::optional(*global) : std::nullopt;
}

std::vector<Symbol> SymbolIndex::candidates_at(size_t offset, lang::Span& span) const {
  span = name_at(offset);
  span.end = static_cast<uint32_t>(offset);
  const size_t token = offset == 0 ? SIZE_MAX : token_before(offset - 1);
  if (token < tokens_.size() && offset <= tokens_[token].end &&
      (tokens_[token].text().starts_with("//") || tokens_[token].text()[0] == '"'))
    return {};
  const std::string domain(span.text().substr(0, span.text().rfind('.') + 1));
  std::vector<Symbol> found = domain.empty() ? parameters_at(offset) : std::vector<Symbol>();
  if (domain.empty())
    std::ranges::copy_if(locals_at(offset), std::back_inserter(found),
                         [&](const Symbol& local) { return local.place.begin != span.begin; });
  std::ranges::copy_if(globals_, std::back_inserter(found), [&](const Symbol& symbol) {
    return symbol.name.starts_with(domain) && symbol.kind != Symbol::Kind::Field &&
           find_global(symbol.name) == &symbol;
  });
  span.begin += domain.size();
  for (Symbol& symbol : found) symbol.name.erase(0, domain.size());
  return found.empty() ? field_words() : found;
}

}  // namespace rw::cli::lsp
