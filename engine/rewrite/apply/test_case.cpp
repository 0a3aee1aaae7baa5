#include "engine/rewrite/apply/test_case.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/lang/analysis.h"
#include "engine/lang/eval/conversion.h"
#include "engine/ops/filled_dims.h"
#include "engine/ops/input_dims.h"

namespace rw::rewrite {
namespace {

/// Floats stay away from 0 and integers are small and positive, so that they can divide and index.
Tensor random_constant(DType dtype, Sizes sizes, std::mt19937_64& random, TestCase::Values values) {
  Tensor tensor = Tensor::allocate(dtype, std::move(sizes));
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double magnitude = 0.25 + static_cast<double>(random() % 100'000) * 1.5e-5;
    const uint64_t draw = random() % 6;
    const bool tame = values == TestCase::Values::Tame;
    const uint64_t whole = tame || dtype == DType::Bool ? draw % 2 : 1 + draw % 3;
    tensor.set_number(i, !is_float(dtype)   ? static_cast<double>(whole)
                         : tame || draw % 2 ? magnitude
                                            : -magnitude);
  }
  return tensor;
}

}  // namespace

TestCase::TestCase(const lang::Definition& test, const OpSet& ops, const Evaluator& evaluator,
                   uint64_t seed, Values values)
    : test_(test),
      evaluator_(evaluator),
      random_(seed),
      values_(values),
      model_{.ops = ops},
      frame_(test.variables.size()) {
  Builder builder(model_.graph, model_.ops, &evaluator);
  lang::Interpreter interpreter(builder);
  for (const lang::Clause& clause : test.clauses) {
    try {
      if (clause.kind == lang::Clause::Kind::Let) interpreter.run_let(clause, frame_);
      if (clause.kind == lang::Clause::Kind::Input || clause.kind == lang::Clause::Kind::Const)
        declare(clause, interpreter);
      if (clause.kind != lang::Clause::Kind::Output) continue;
      for (const lang::Expr& expr : clause.values) {
        const lang::Datum result = interpreter.evaluate(expr, frame_);
        for (const lang::Datum& one : result.list() ? *result.list() : lang::Datum::List{result})
          add_output(&one.to_value(), builder);
      }
    } catch (const lang::EvaluationError& error) {
      throw lang::DiagnosticError(error.span, error.what());
    } catch (const lang::BudgetError&) {
      throw;
    } catch (const Error& error) {
      throw lang::DiagnosticError(clause.span, error.what());
    }
  }
  for (size_t slot = 0; slot < frame_.size(); ++slot) {
    Value* value = frame_[slot].value();
    if (value && value->name.empty()) value->name = test.variables[slot].name;
  }
  for (size_t i = 0; i < model_.graph.outputs().size(); ++i) {
    std::string& name = model_.graph.outputs()[i].value->name;
    if (name.empty()) name = fmt::format("output.{}", i);
  }
  assume_by_name(model_);
}

void TestCase::declare(const lang::Clause& clause, lang::Interpreter& interpreter) {
  const lang::Expr &dtype = clause.values[0].children[0], &shape = clause.values[0].children[1];
  lang::for_each_expr(shape, [&](const lang::Expr& part) {
    if (part.kind == lang::Expr::Kind::Name && !frame_[part.slot].is_bound())
      frame_[part.slot] = Dim::symbol(part.text);
  });
  const bool is_input = clause.kind == lang::Clause::Kind::Input;
  const lang::Datum given =
      clause.values.size() > 1 ? interpreter.evaluate(clause.values[1], frame_) : lang::Datum();
  Type type{given.value() ? given.value()->type.dtype : DType::F32};
  if (dtype.kind != lang::Expr::Kind::Wildcard)
    type.dtype = interpreter.evaluate(dtype, frame_).to_dtype();
  if (shape.kind != lang::Expr::Kind::Wildcard) {
    const lang::Datum dims = interpreter.evaluate(shape, frame_);
    type.shape.emplace();
    for (const lang::Datum& dim : dims.to_list()) {
      if (dim.to_dim().bounds().high < 0) fail("a dim cannot be {}", to_string(dim));
      type.shape->push_back(dim.to_dim());
    }
    if (!type.sizes() && (!is_input || given.is_bound())) fail("a constant's dims are numbers");
  }

  Tensor tensor;
  if (given.is_bound()) {
    const Value& value = given.value()
                             ? *given.value()
                             : *lang::build_literal(interpreter.builder(), given, type.dtype);
    if (!value.is_constant || value.type.dtype != type.dtype)
      fail("expected a constant of type {}, found {}", dtype_name(type.dtype), to_string(given));
    tensor = value.tensor;
    if (type.shape && tensor.rank() == 0)
      tensor =
          evaluator_.evaluate("Expand", std::vector{tensor, Tensor::list(*type.sizes())}, {}, 1)[0];
    if (type.shape) tensor = tensor.reshaped(*type.sizes());
    type = type_of(tensor);
  } else if (!is_input) {
    tensor = random_constant(type.dtype, *type.sizes(), random_, values_);
  }
  const lang::Expr& name = clause.targets[0];
  Value* value = is_input ? model_.graph.add_input(name.text, type)
                          : model_.graph.add_constant(tensor, name.text);
  value->tensor = tensor;
  if (name.slot >= 0) frame_[name.slot] = value;
}

void TestCase::add_output(Value* value, Builder& builder) {
  if (!value->producer() || value->is_output())
    value = Builder(model_.graph, builder.ops()).call("Identity", {value});
  model_.graph.add_output(value, value->type);
}

RewriteStats TestCase::rewrite(std::span<const lang::Definition* const> rules,
                               RewriteOptions options) {
  std::vector<Value*> named;
  for (const lang::Datum& datum : frame_) {
    if (datum.value()) named.push_back(datum.value());
  }
  options.followed = named;
  RewriteStats stats = rewrite_model(model_, rules, evaluator_, options);
  std::map<std::string, Dim> symbols;
  for (const Value* input : model_.graph.inputs()) collect_symbols(*input, symbols);
  auto next = named.begin();
  for (lang::Datum& datum : frame_) {
    if (datum.value()) datum = *next++;
    // Inference may have given the symbols other bounds.
    if (!datum.as<lang::Datum::Integer>()) continue;
    datum = datum.to_dim().substitute([&](Dim symbol) {
      const auto found = symbols.find(*symbol.symbol_name());
      return found == symbols.end() ? symbol : found->second;
    });
  }
  return stats;
}

std::optional<lang::Diagnostic> TestCase::check(const lang::Clause& expect,
                                                const RewriteStats& stats) {
  if (expect.values.empty()) {
    const auto fired = std::ranges::find_if(stats.rules, &RuleStats::hits);
    if (fired == stats.rules.end()) return std::nullopt;
    return lang::Diagnostic{lang::Severity::Failure, expect.span,
                            fmt::format("'{}' fired", fired->rule->name)};
  }
  Builder builder(model_.graph, model_.ops, &evaluator_);
  lang::Interpreter interpreter(builder);
  const lang::Expr& expected = expect.values[0];
  if (!expect.pattern) {
    if (interpreter.decide(expected, frame_) == true) return std::nullopt;
    return lang::Diagnostic{lang::Severity::Failure, expected.span, "this does not hold"};
  }
  Miss miss{.span = expected.span, .reason = "this does not match"};
  Matcher matcher(interpreter, nullptr);
  matcher.record_misses(&miss);
  Value& output = *model_.graph.outputs()[0].value;
  Value* copied = output.producer()->op == "Identity" ? output.producer()->input(0) : nullptr;
  const bool keeps_name = copied && (!copied->producer() || copied->is_output());
  if ((keeps_name && matcher.matches(*expect.pattern, *copied, frame_)) ||
      matcher.matches(*expect.pattern, output, frame_))
    return std::nullopt;
  return lang::Diagnostic{lang::Severity::Failure, miss.span, miss.reason};
}

std::vector<lang::Diagnostic> TestCase::unmet_expectations(const RewriteStats& stats) {
  std::vector<lang::Diagnostic> reports;
  for (const lang::Clause& clause : test_.clauses) {
    if (clause.kind != lang::Clause::Kind::Expect) continue;
    try {
      if (std::optional<lang::Diagnostic> report = check(clause, stats))
        reports.push_back(std::move(*report));
    } catch (const lang::EvaluationError& error) {
      reports.push_back(lang::Diagnostic{lang::Severity::Failure, error.span, error.what()});
    }
  }
  return reports;
}

}  // namespace rw::rewrite
