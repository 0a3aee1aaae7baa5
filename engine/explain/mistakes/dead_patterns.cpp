// Works out which element types and ranks the parts of a pattern admit, and where none is left.

#include <map>
#include "engine/base/refusable.h"
#include "engine/base/scoped.h"
#include "engine/explain/mistakes/mistakes.h"
#include "engine/lang/eval/interpreter.h"

namespace rw::explain {
namespace {

struct Admitted {
  DTypeSet dtypes = kAnyDType;
  /// -1 for any.
  int64_t rank = -1;
};

/// The value of an expression that reads no name.
std::optional<lang::Datum> constant_value(const lang::Expr& expr, const lang::Definition& within,
                                          const OpSet& ops) {
  if (!expr.slots.empty()) return std::nullopt;
  Graph scratch;
  Builder builder(scratch, ops);
  lang::Frame frame(within.variables.size());
  const auto value =
      refusing_bad_input([&] { return lang::Interpreter(builder).evaluate(expr, frame); });
  return value && !value->value() ? std::optional(*value) : std::nullopt;
}

class PatternSurvey {
 public:
  PatternSurvey(const lang::Definition& definition, const OpSet& ops, Warnings& warnings)
      : definition_(definition),
        ops_(ops),
        warnings_(warnings),
        names_(definition.variables.size()) {}

  void run() {
    for (const lang::Clause& clause : definition_.clauses) {
      if (clause.kind == lang::Clause::Kind::Match) survey(*clause.pattern, {});
      if (clause.kind != lang::Clause::Kind::Where) continue;
      const std::optional<lang::Datum> truth = constant_value(clause.values[0], definition_, ops_);
      if (truth && truth->as<bool>() && !truth->to_bool())
        report(clause.values[0].span, "this guard is always false");
      check_guard(clause.values[0]);
    }
  }

 private:
  using Pattern = lang::Pattern;

  Admitted report(lang::Span span, const std::string& why) {
    warnings_.push_back({lang::Severity::Warning, span, "this can never match: " + why});
    return {};
  }

  Admitted meet(Admitted a, Admitted b, lang::Span span, const std::string& what) {
    if ((a.dtypes & b.dtypes) == 0) return report(span, "no element type suits " + what);
    if (std::min(a.rank, b.rank) >= 0 && a.rank != b.rank)
      return report(span,
                    fmt::format("a rank of both {} and {} is needed for {}", a.rank, b.rank, what));
    return {a.dtypes & b.dtypes, std::max(a.rank, b.rank)};
  }

  void check_guard(const lang::Expr& guard) {
    if (guard.kind != lang::Expr::Kind::Binary) return;
    if (guard.op == lang::Operator::And)
      return check_guard(guard.children[0]), check_guard(guard.children[1]);
    const lang::Expr& field = guard.children[0];
    const lang::Datum& wanted = guard.children[1].literal;
    if (guard.op != lang::Operator::Equal || field.kind != lang::Expr::Kind::Field ||
        field.children[0].kind != lang::Expr::Kind::Name)
      return;
    Admitted asked;
    if (field.text == "dtype" && wanted.as<DType>()) asked.dtypes = dtype_bit(wanted.to_dtype());
    if (field.text == "rank" && wanted.as<lang::Datum::Integer>()) asked.rank = wanted.to_integer();
    Admitted& known = names_[field.children[0].slot];
    known = meet(known, asked, guard.span, "this guard and the rest of the rule");
  }

  static Admitted admitted_by(std::span<const Pattern> types) {
    Admitted all{0};
    for (const Pattern& type : types) {
      const lang::Datum& dtype = type.dtype().written->literal;
      all.dtypes |= dtype.as<DType>() ? dtype_bit(dtype.to_dtype()) : kAnyDType;
      const bool has_rank = type.shape().written->kind == lang::Expr::Kind::List &&
                            std::ranges::none_of(type.shape().parts, &Pattern::is_run);
      if (types.size() == 1 && has_rank) all.rank = std::ssize(type.shape().written->children);
    }
    return all;
  }

  /// What the matched value may be, given what its `context` asks for.
  Admitted survey(const Pattern& pattern, Admitted context) {
    using enum Pattern::Kind;
    switch (pattern.kind) {
      case Name: {
        const Admitted both = meet(names_[pattern.slot], context, pattern.span,
                                   fmt::format("all the places of '{}'", pattern.name));
        return is_certain_ ? names_[pattern.slot] = both : both;
      }
      case Typed:
        return survey(pattern.inner(), meet(admitted_by(pattern.parts), context, pattern.span,
                                            "both this type and its place"));
      case Const:
        if (is_plain_node(pattern.inner()))
          return report(pattern.span, "the result of a node is no constant");
        [[fallthrough]];
      case Shared: return survey(pattern.inner(), context);
      case Bind: return survey(pattern.inner(), survey(pattern.label(), context));
      case Op:
        if (is_plain_node(pattern) && pattern.ops.size() == 1) return survey_node(pattern, context);
        [[fallthrough]];
      default: {
        const Scoped open(is_certain_, false);
        for (const auto* parts : {&pattern.parts, &pattern.wrapped}) {
          for (const Pattern& part : *parts) survey(part, {});
        }
        return context;
      }
    }
  }

  static bool is_plain_node(const Pattern& pattern) {
    return pattern.kind == Pattern::Kind::Op && !pattern.is_optional_node &&
           !pattern.is_shape_formula;
  }

  std::optional<lang::Datum> literal_of(const Pattern& call, std::string_view keyword) const {
    const Pattern* named = call.keyword(keyword);
    if (!named || named->inner().kind != Pattern::Kind::Computed) return std::nullopt;
    return constant_value(*named->inner().written, definition_, ops_);
  }

  Admitted survey_node(const Pattern& call, Admitted context) {
    const Schema* schema = ops_.find(call.ops[0]);
    const std::string& op = call.ops[0].str();
    if (op == "Constant")
      return report(call.span, "a Constant node has become a constant by then; write 'const c'");
    Admitted result = meet({schema ? schema->outputs[0].dtypes : kAnyDType}, context, call.span,
                           "the result of this " + op + " and its place");
    if (const auto to = op == "Cast" ? literal_of(call, "to") : std::nullopt; to && to->as<DType>())
      result = meet(result, {dtype_bit(to->to_dtype())}, call.span, "this Cast and its place");
    if (const auto perm = op == "Transpose" ? literal_of(call, "perm") : std::nullopt;
        perm && perm->list())
      result = meet(result, {kAnyDType, std::ssize(*perm->list())}, call.span, "this Transpose");
    std::map<int, DTypeSet> groups;
    if (schema && schema->outputs[0].type_group > 0)
      groups[schema->outputs[0].type_group] = result.dtypes;
    const bool keeps_rank = op == "Transpose" || op == "Softmax" || op == "Concat" ||
                            (call.parts.size() == 1 && schema && schema->inputs.size() == 1 &&
                             has_trait(op, Trait::Elementwise));
    bool is_placed = schema != nullptr;
    for (size_t slot = 0; slot < call.parts.size(); ++slot) {
      is_placed &= call.parts[slot].kind != Pattern::Kind::Spread;
      const Formal* formal = is_placed ? schema->input_at(slot) : nullptr;
      Admitted wanted{formal ? formal->dtypes : kAnyDType, keeps_rank                 ? result.rank
                                                           : op == "Gemm" && slot < 2 ? 2
                                                                                      : -1};
      DTypeSet* tied = formal && formal->type_group > 0
                           ? &groups.try_emplace(formal->type_group, kAnyDType).first->second
                           : nullptr;
      if (tied) wanted.dtypes &= *tied;
      const Admitted found = survey(call.parts[slot], wanted);
      if (tied) *tied = found.dtypes;
      if (keeps_rank) result.rank = found.rank;
      if (slot == 0 && formal) check_axis(call, *schema, found.rank);
    }
    if (schema && schema->outputs[0].type_group > 0)
      result.dtypes = groups[schema->outputs[0].type_group];
    return result;
  }

  void check_axis(const Pattern& call, const Schema& schema, int64_t rank) {
    const AttributeSpec* spec = schema.find_attribute("axis");
    const auto axis = spec && spec->axis_of == AxisOf::FirstInput && rank >= 0
                          ? literal_of(call, "axis")
                          : std::nullopt;
    if (!axis || !axis->as<lang::Datum::Integer>() || has_trait(schema.name, Trait::Quantizes) ||
        schema.name == "Flatten")
      return;
    if (axis->to_integer() >= rank || axis->to_integer() < -rank)
      report(call.span,
             fmt::format("a tensor of rank {} has no axis {}", rank, axis->to_integer()));
  }

  const lang::Definition& definition_;
  const OpSet& ops_;
  Warnings& warnings_;
  std::vector<Admitted> names_;
  /// Every match has the part at hand, so what it says of a name holds everywhere.
  bool is_certain_ = true;
};

}  // namespace

void find_dead_patterns(const lang::Definition& definition, const OpSet& ops, Warnings& warnings) {
  PatternSurvey(definition, ops, warnings).run();
}

}  // namespace rw::explain
