#include "engine/lang/load/linker.h"

#include <algorithm>
#include <cctype>

#include "engine/lang/analysis.h"
#include "engine/lang/check/fuse.h"
#include "engine/lang/check/resolver.h"
#include "engine/lang/eval/interpreter.h"
#include "engine/lang/load/fingerprint.h"
#include "engine/lang/load/rule_order.h"
#include "engine/lang/load/saved_definition.h"

namespace rw::lang {
namespace {

class ModuleLinker {
 public:
  ModuleLinker(std::shared_ptr<Module> module, FileScope& scope, Authority authority,
               Diagnostics& diagnostics)
      : module_(std::move(module)),
        scope_(scope),
        authority_(authority),
        diagnostics_(diagnostics) {}

  void run() {
    const size_t errors = diagnostics_.count();
    const auto clean = [&] { return diagnostics_.count() == errors; };
    std::vector<Definition*> written;
    for (Definition& definition : module_->definitions) written.push_back(&definition);
    earlier_ops_ = scope_.ops;
    for (Definition* definition : written) declare(*definition);
    for (Definition* definition : written) check(*definition, scope_, diagnostics_);
    if (!clean()) return;
    for (Definition* definition : written) check_root(*definition);
    rank_rules(*module_, diagnostics_);
    for (Entry& entry : entries_) complete(entry);
    if (!clean()) return;
    settle_versions();
    for (Entry& entry : entries_) {
      seal(*entry.body, scope_.ops);
      if (entry.schema && entry.body->random) entry.schema->random = true;
    }
    for (const auto& [later, earlier] : repeated_helpers_) require_same(*later, *earlier);
  }

 private:
  using Kind = Definition::Kind;

  /// An op or extension attribute of this file.
  struct Entry {
    Definition* definition;
    std::shared_ptr<DefinedBody> body;
    std::shared_ptr<const Body> earlier;
    std::shared_ptr<Schema> schema;
    std::shared_ptr<Extension> extension;
  };

  void declare(Definition& definition) {
    if (definition.kind == Kind::Rule || definition.kind == Kind::Test ||
        definition.kind == Kind::Grad)
      return;
    const size_t dot = definition.name.rfind('.');
    const bool capital = std::isupper(static_cast<unsigned char>(definition.name[dot + 1]));
    const auto complain = [&](const std::string& message) {
      diagnostics_.error(definition.name_span, message);
    };
    if (definition.kind == Kind::Pattern || definition.kind == Kind::Function) {
      if (capital || dot != std::string::npos)
        complain("the name of a pattern or function is lower case, with no dot");
      if (definition.kind == Kind::Pattern) scope_.unchecked[&definition] = &definition;
      const auto [entry, fresh] = scope_.helpers.try_emplace(definition.name, &definition);
      if (!fresh)
        repeated_helpers_.emplace_back(&definition, std::exchange(entry->second, &definition));
    } else if (definition.kind == Kind::Attr) {
      if (dot == std::string::npos)
        return complain("an attribute's name has a namespace, as in 'my.scale'");
      declare_extension(definition);
    } else {
      const Schema* known = scope_.ops.find(definition.name);
      const bool is_standard = known && !known->is_fused();
      const bool may_be_bare =
          is_standard ? !definition.is_foreign && (known->body || authority_ == Authority::Shipped)
                      : definition.is_foreign;
      if (!capital || (dot == std::string::npos && !may_be_bare))
        return complain("an op's name has a namespace and is capitalised, as in 'my.Linear'");
      Entry& entry = add_entry(definition, known ? known->body : nullptr);
      entry.body->is_default = definition.is_foreign && authority_ == Authority::Shipped;
      entry.schema = std::make_shared<Schema>(is_standard ? *known : schema_of(definition));
      entry.schema->body = entry.body;
      scope_.ops.put(entry.schema);
    }
  }

  Entry& add_entry(Definition& definition, std::shared_ptr<const Body> earlier) {
    return entries_.emplace_back(
        Entry{&definition, std::make_shared<DefinedBody>(module_, definition), std::move(earlier)});
  }

  void declare_extension(Definition& attr) {
    const auto is_input = [](const Parameter& parameter) { return !parameter.default_value; };
    if (std::ranges::count_if(attr.parameters, is_input) != 1) {
      return diagnostics_.error(
          attr.name_span,
          "an attribute takes one input, the op's result, and any parameters with defaults");
    }
    for (const Expr& host : attr.hosts) {
      if (host.text.find('.') == std::string::npos)
        Resolver(attr, scope_, diagnostics_).check_op(host.text, host.span, true);
    }
    const Extension* known = scope_.ops.find_extension(attr.name);
    Entry& entry = add_entry(attr, known ? known->body : nullptr);
    entry.extension = std::make_shared<Extension>(extension_of(attr));
    entry.extension->body = entry.body;
    scope_.ops.put(entry.extension);
    // The body reads the attribute's own value under the last part of its name.
    attr.parameters.push_back(
        {attr.name_span, attr.name.substr(attr.name.rfind('.') + 1), Formal::Arity::Required,
         Expr{.kind = Expr::Kind::Literal, .span = attr.name_span, .literal = Datum::None{}}});
  }

  void check_root(const Definition& definition) {
    if (definition.kind != Kind::Rule && definition.kind != Kind::Fuse &&
        definition.kind != Kind::Grad)
      return;
    const Pattern& root = *root_clause(definition).pattern;
    if (top_ops(root).ops.empty())
      diagnostics_.error(root.span, "the last 'match' line is the root, and must match an op");
  }

  void complete(Entry& entry) {
    if (entry.definition->kind == Kind::Fuse)
      entry.body->definition = &split_fuse(*entry.definition, *module_, diagnostics_);
    if (entry.schema && !entry.schema->is_fused()) return;
    std::vector<AttributeSpec>& specs =
        entry.schema ? entry.schema->attributes : entry.extension->parameters;
    auto spec = specs.begin();
    for (const Parameter& parameter : entry.definition->parameters) {
      if (!parameter.default_value || spec == specs.end()) continue;
      try {
        *spec = spec_of(parameter, spec->name, entry.definition->variables.size());
      } catch (const Error& error) {
        diagnostics_.error(parameter.default_value->span, error.what());
      }
      ++spec;
    }
    for (const Predecessor& predecessor : entry.definition->predecessors) {
      entry.body->replaces.push_back(predecessor.version);
      for (const Expr& name : predecessor.additions) mark_added(entry, name, specs);
    }
  }

  void mark_added(Entry& entry, const Expr& name, std::vector<AttributeSpec>& specs) {
    const std::string prefix = entry.extension ? entry.extension->name + "." : "";
    const auto spec = std::ranges::find(specs, prefix + name.text, &AttributeSpec::name);
    if (spec != specs.end()) return void(spec->is_added = true);
    // Saved nodes give their inputs by position, so only those at the end can be new.
    for (size_t slot = entry.schema ? entry.schema->inputs.size() : 0; slot-- > 0;) {
      Formal& input = entry.schema->inputs[slot];
      if (input.arity != Formal::Arity::Optional) break;
      input.is_added = true;
      if (input.name == name.text) return;
    }
    diagnostics_.error(name.span,
                       "what an op gains is an attribute, or an optional input at the end");
  }

  /// An older form of a known definition yields to it.
  void settle_versions() {
    bool redefines = false;
    for (const auto& [definition, body, earlier, schema, extension] : entries_) {
      body->version = version_of(*body->definition);
      if (!earlier || earlier->version == body->version || earlier->supersedes(*body)) continue;
      redefines = true;
      if (authority_ == Authority::Saved || body->supersedes(*earlier) || earlier->is_default)
        continue;
      report_duplicate(
          *definition, *static_cast<const DefinedBody&>(*earlier).definition,
          fmt::format(R"(; to extend or correct it, write: replaces "{}")", earlier->version));
    }
    // A graph that has its own meaning for one op keeps it in the ops that call that one.
    if (redefines && authority_ == Authority::Saved) return;
    for (const Entry& entry : entries_) {
      const Body* earlier = entry.earlier.get();
      if (earlier && (earlier->supersedes(*entry.body) ||
                      (earlier->is_default && earlier->version == entry.body->version)))
        scope_.ops.take(entry.definition->name, earlier_ops_);
    }
  }

  void require_same(const Definition& later, const Definition& earlier) {
    if (fingerprint_of(later, scope_.ops) != fingerprint_of(earlier, scope_.ops))
      report_duplicate(later, earlier);
  }

  void report_duplicate(const Definition& later, const Definition& earlier,
                        const std::string& advice = "") {
    diagnostics_.error(later.name_span,
                       fmt::format("'{}' is already defined, and differently", later.name),
                       {{earlier.name_span, "the other definition" + advice}});
  }

  std::shared_ptr<Module> module_;
  FileScope& scope_;
  Authority authority_;
  Diagnostics& diagnostics_;
  OpSet earlier_ops_;
  std::vector<Entry> entries_;
  std::vector<std::pair<const Definition*, const Definition*>> repeated_helpers_;
};

}  // namespace

void link_module(const std::shared_ptr<Module>& module, FileScope& scope, Authority authority,
                 Diagnostics& diagnostics) {
  ModuleLinker(module, scope, authority, diagnostics).run();
}

}  // namespace rw::lang
