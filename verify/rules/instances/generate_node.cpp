// The generator's steps for one op: its inputs and its attributes.

#include "engine/base/scoped.h"
#include "engine/lang/analysis.h"
#include "engine/lang/eval/conversion.h"
#include "engine/lang/eval/op_call.h"
#include "verify/rules/instances/generator.h"

namespace rw::verify {
namespace {

constexpr int kNodeAttempts = 6;

}  // namespace

Value* Generator::node(const Pattern& call, Scope& scope, const TypeHint& hint,
                       size_t result_count) {
  if (call.is_optional_node && choose(call, scope, Choice::Kind::Presence, 2) == 0)
    return operand(call.parts[0], scope, hint);
  const OpName op = call.ops[choose(call, scope, Choice::Kind::Op, call.ops.size())];
  const Schema* schema = builder_.ops().find(op);
  if (!schema) fail("an unknown op cannot run");
  const Datum* given = from_seed_match(call, scope);
  const Node* model = given && given->value() ? given->value()->producer() : nullptr;
  if (model && model->op != op) model = nullptr;

  if (result_count == 0)
    result_count = model ? model->outputs().size() : op == "Split" ? sampler_.between(1, 3) : 1;
  const size_t required =
      std::ranges::count(schema->outputs, Formal::Arity::Required, &Formal::arity);
  Site site{*schema, {}, {}, std::max(result_count, required), hint.type};
  const std::vector<Place> places = places_of(call, scope, site);
  // Inputs with nodes of their own come first, and the cheap rest is tried until it fits them.
  for (size_t slot = 0; slot < places.size(); ++slot) {
    if (places[slot].pattern && is_structured(*places[slot].pattern, scope))
      fill(places[slot], slot, scope, site);
  }
  for (int attempt = 0;; ++attempt) {
    const size_t mark = bound_.size();
    const Scoped again(retry_, retry_ + attempt);
    try {
      return complete(call, scope, site, places, attempt == 0 ? model : nullptr);
    } catch (const lang::BudgetError&) {
      throw;
    } catch (const Error&) {
      const bool is_fixed =
          std::ranges::count(site.inputs, nullptr) == 0 && schema->attributes.empty();
      if (is_fixed || attempt == kNodeAttempts) throw;
      undo(mark);
    }
  }
}

std::vector<Generator::Place> Generator::places_of(const Pattern& call, Scope& scope, Site& site) {
  std::vector<Place> places;
  const auto add = [&](const Place& place, Value* value) {
    places.push_back(place);
    site.inputs.push_back(value);
  };
  for (const Pattern& argument : call.parts) {
    if (argument.kind != Pattern::Kind::Spread) {
      add({&argument, true}, nullptr);
      continue;
    }
    const Pattern& list = argument.inner();
    if (argument.is_per_item) {
      std::vector<int> listed = argument.written->slots;
      std::erase_if(listed, [&](int slot) { return lang::cell(scope.frame, slot).value(); });
      for (int64_t left = sampler_.one_of({1, 2, 2, 2, 3}); site.schema.input_at(places.size());
           --left) {
        if (left <= 0 && site.schema.input_at(places.size())->arity != Formal::Arity::Required)
          break;
        add({&list, true, false, listed}, nullptr);
      }
      continue;
    }
    Datum known = list.kind == Pattern::Kind::Name ? lang::cell(scope.frame, list.slot) : Datum();
    if (const Datum* given = known.is_bound() ? nullptr : from_seed_match(list, scope))
      known = *given;
    if (known.list()) {
      for (const Datum& item : *known.list()) add({}, item.value());
      continue;
    }
    const int64_t most = std::max<int64_t>(3, std::ssize(site.schema.inputs));
    for (int64_t left = sampler_.between(call.written->children.size() == 1 ? 1 : 0, most);;
         --left) {
      const Formal* formal = site.schema.input_at(places.size());
      if (!formal || (left <= 0 && formal->arity != Formal::Arity::Required)) break;
      add({nullptr, true, list.kind == Pattern::Kind::Const}, nullptr);
    }
  }
  for (const Pattern& argument : call.keywords) {
    if (argument.slot < 0) continue;
    while (std::ssize(places) <= argument.slot) add({}, nullptr);
    places[argument.slot] = {&argument.inner(), true};
  }
  return places;
}

bool Generator::is_structured(const Pattern& pattern, Scope& scope) {
  const auto is_so = [&](const Pattern& part) { return is_structured(part, scope); };
  switch (pattern.kind) {
    case Pattern::Kind::Op: return true;
    case Pattern::Kind::Call: return lang::pattern_depth(pattern, 2) > 0;
    case Pattern::Kind::Name: {
      Datum& cell = lang::cell(scope.frame, pattern.slot);
      const auto pending = pending_.find(&cell);
      if (cell.is_bound() || pending == pending_.end()) return cell.value() != nullptr;
      return pending->second.line ||
             is_structured(*pending->second.pattern, *pending->second.scope);
    }
    case Pattern::Kind::Typed: return is_so(pattern.inner());
    case Pattern::Kind::List: return false;
    default:
      return std::ranges::any_of(pattern.parts, is_so) ||
             std::ranges::any_of(pattern.wrapped, is_so);
  }
}

void Generator::fill(const Place& place, size_t slot, Scope& scope, Site& site) {
  if (!place.is_used || site.inputs[slot]) return;
  if (!site.schema.input_at(slot)) fail("too many inputs");
  TypeHint hint = suggest_input(site, slot, draft_, sampler_);
  hint.is_constant |= place.is_constant;
  const Scoped fresh(seed_match_, place.listed.empty() || slot == 0 ? seed_match_ : nullptr);
  for (const int name : place.listed) lang::cell(scope.frame, name) = {};
  site.inputs[slot] = place.pattern ? operand(*place.pattern, scope, hint)
                                    : add_hinted_leaf(hint, "", draft_, sampler_);
}

void Generator::choose_attributes(const Pattern& call, Scope& scope, Site& site,
                                  const Node* model) {
  const auto set = [&](std::string_view name, const AttributeSpec* spec, const Datum& datum) {
    if (!datum.is_none()) site.attributes.set(name, lang::to_attribute(datum, spec));
  };
  for (const AttributeSpec& spec : site.schema.attributes) {
    const Pattern* pattern = call.keyword(spec.name);
    if (!pattern && !call.is_open) continue;
    const Attribute* modelled = model ? model->attributes.find(spec.name) : nullptr;
    std::optional<Attribute> value = modelled ? *modelled : spec.default_value;
    const double share = spec.name == "perm" ? 0.9 : pattern ? 0.7 : 0.35;
    if (!modelled && (spec.required || (!model && sampler_.chance(share))))
      value = suggest_attribute(site, spec, draft_, sampler_);
    Datum datum = value ? lang::from_attribute(*value, &spec) : Datum::None{};
    if (pattern) datum = fit(pattern->inner(), scope, datum);
    // A number in a pattern stands for a list that is filled with it.
    if (spec.kind == AttributeKind::Ints && datum.as<Datum::Integer>()) {
      const std::optional<Attribute> like = suggest_attribute(site, spec, draft_, sampler_);
      datum = Datum::List(std::get<Ints>(*like).size(), datum);
    }
    set(spec.name, &spec, datum);
    const Attribute* chosen = site.attributes.find(spec.name);
    if (chosen && *chosen == spec.default_value && sampler_.chance(0.7))
      site.attributes.erase(spec.name);
  }
  for (const Pattern& argument : call.keywords) {
    if (argument.name.find('.') == std::string::npos) continue;
    const Extension* extension = builder_.ops().find_extension(argument.name);
    const Datum suggested = extension ? Datum(suggest_word(extension->body.get(), sampler_))
                                      : Datum(sampler_.special());
    set(argument.name, lang::find_attribute_spec(builder_.ops(), &site.schema, argument.name),
        fit(argument.inner(), scope, suggested));
  }
}

Value* Generator::complete(const Pattern& call, Scope& scope, Site site,
                           std::span<const Place> places, const Node* model) {
  spend();
  const auto is_given = [&](size_t slot) {
    return places[slot].pattern && places[slot].pattern->kind == Pattern::Kind::Computed;
  };
  if (!places.empty() && !is_given(0)) fill(places[0], 0, scope, site);
  choose_attributes(call, scope, site, model);
  for (const bool given : {site.schema.name == "Slice", site.schema.name != "Slice"}) {
    for (size_t slot = 0; slot < places.size(); ++slot) {
      if (is_given(slot) == given && (slot > 0 || given)) fill(places[slot], slot, scope, site);
    }
  }
  std::vector<Value*> inputs = site.inputs;
  while (!inputs.empty() && !inputs.back()) inputs.pop_back();
  if (site.schema.name == "Split" && inputs.size() == 1)
    site.attributes.set("num_outputs", static_cast<int64_t>(site.result_count));
  if (site.schema.commutative && sampler_.chance(0.3)) sampler_.shuffle(inputs);
  return builder_.call(site.schema.name, inputs, site.attributes, site.result_count)[0];
}

}  // namespace rw::verify
