#include "engine/lang/syntax/snapshot.h"

#include <cstring>

namespace rw::lang {
namespace {

enum class LiteralTag : uint8_t { Unbound, None, Truth, Integer, Real, Type, Text };

LiteralTag tag_of(const Datum& datum) {
  return !datum.is_bound()            ? LiteralTag::Unbound
         : datum.is_none()            ? LiteralTag::None
         : datum.as<bool>()           ? LiteralTag::Truth
         : datum.as<Datum::Integer>() ? LiteralTag::Integer
         : datum.as<double>()         ? LiteralTag::Real
         : datum.as<DType>()          ? LiteralTag::Type
                                      : LiteralTag::Text;
}

/// One walk of the tree serves both ways: it appends each part to `written`, or fills it from
/// `unread`. Structs are taken apart whole, so that a new field fails to compile until it is
/// placed.
template <bool kReads>
class Transfer {
 public:
  const Source* source = nullptr;
  std::string written;
  const char* unread = nullptr;

  void all(auto&... parts) { (one(parts), ...); }

 private:
  void bytes(void* place, size_t count) {
    if constexpr (kReads) {
      std::memcpy(place, std::exchange(unread, unread + count), count);
    } else {
      written.append(static_cast<const char*>(place), count);
    }
  }

  template <class T>
    requires std::is_arithmetic_v<T> || std::is_enum_v<T>
  void one(T& scalar) {
    bytes(&scalar, sizeof scalar);
  }

  template <class T>
  T passed(T value) {
    one(value);
    return value;
  }

  void one(std::string& text) {
    text.resize(passed(static_cast<uint32_t>(text.size())));
    bytes(text.data(), text.size());
  }

  template <class Sequence>
    requires requires(Sequence items) { items.emplace_back(); }
  void one(Sequence& items) {
    items.resize(passed(static_cast<uint32_t>(items.size())));
    for (auto& item : items) one(item);
  }

  template <class T>
  void one(std::optional<T>& item) {
    if (passed(item.has_value())) one(item ? *item : item.emplace());
  }

  void one(Span& span) {
    if (passed(span.source != nullptr)) span.source = source;
    all(span.begin, span.end);
  }

  void one(Datum& literal) {
    const auto carried = [&]<class T>(const T* held) { return passed(held ? *held : T()); };
    switch (passed(tag_of(literal))) {
      case LiteralTag::Unbound: return;
      case LiteralTag::None: literal = Datum::None{}; return;
      case LiteralTag::Truth: literal = Datum(carried(literal.as<bool>())); return;
      case LiteralTag::Integer:
        literal = passed<int64_t>(kReads ? 0 : literal.to_integer());
        return;
      case LiteralTag::Real: literal = carried(literal.as<double>()); return;
      case LiteralTag::Type: literal = carried(literal.as<DType>()); return;
      case LiteralTag::Text: literal = carried(literal.text()); return;
    }
  }

  void one(Expr& expr) {
    auto& [kind, span, children, text, literal, op, slot, computed, optional_node, slots, ops,
           callee, builtin] = expr;
    all(kind, span, children, text, literal, op);
  }

  void one(Clause& clause) {
    auto& [kind, span, targets, values, bound, pattern, receivers] = clause;
    all(kind, span, targets, values, bound);
  }

  void one(Parameter& parameter) {
    auto& [span, name, arity, default_value, is_given] = parameter;
    all(span, name, arity, default_value);
  }

  void one(Placement& placement) {
    auto& [side, whole, name] = placement;
    all(side, whole, name);
  }

  void one(Predecessor& predecessor) {
    auto& [version, additions] = predecessor;
    all(version, additions);
  }

  void one(Definition& definition) {
    auto& [kind, name, span, name_span, doc, parameters, clauses, hosts, tests, predecessors,
           placement, rank, target, pack, fragility, is_foreign, variables, written_as] =
        definition;
    all(kind, name, span, name_span, doc, parameters, clauses, hosts, tests, predecessors,
        placement, rank.phase, rank.priority, target, pack, fragility, is_foreign);
  }

  void one(Module& module) {
    auto& [own_source, target, pack, import_paths, imports, definitions] = module;
    auto& [name, base, opset, skipped_rules] = target;
    all(name, base, opset, skipped_rules, pack, import_paths, definitions);
  }
};

}  // namespace

std::string snapshot_of(Module& module) {
  Transfer<false> writer{.source = &module.source};
  writer.all(module);
  return std::move(writer.written);
}

std::shared_ptr<Module> restore(Source source, std::string_view snapshot) {
  auto module = std::make_shared<Module>();
  module->source = std::move(source);
  Transfer<true>{.source = &module->source, .unread = snapshot.data()}.all(*module);
  return module;
}

}  // namespace rw::lang
