#include "engine/lang/load/op_definition.h"

#include <algorithm>

#include "engine/lang/analysis.h"
#include "engine/lang/eval/builtins.h"
#include "engine/lang/eval/conversion.h"
#include "engine/lang/eval/interpreter.h"
#include "engine/lang/eval/op_call.h"
#include "engine/lang/load/fingerprint.h"

namespace rw::lang {
namespace {

Datum default_of(const Parameter& parameter, Interpreter& interpreter, size_t frame_size) {
  if (parameter.default_value->kind == Expr::Kind::Literal) return parameter.default_value->literal;
  Frame locals(frame_size);
  return interpreter.evaluate(*parameter.default_value, locals);
}

/// Such a result stands for as many as it has items.
bool is_list_of_tensors(const Datum& result) {
  return result.list() && !result.list()->empty() &&
         std::ranges::all_of(*result.list(), &Datum::value);
}

}  // namespace

std::vector<Value*> DefinedBody::expand(Builder& builder, std::span<Value* const> inputs,
                                        const Attributes& attributes) const {
  const bool extension = definition->kind == Definition::Kind::Attr;
  const Schema* schema = extension ? nullptr : builder.ops().find(definition->name);
  Interpreter interpreter(builder);
  Frame frame;
  try {
    for (const Parameter& parameter : definition->parameters) {
      if (parameter.default_value) {
        std::string name = parameter.name;
        if (extension)
          name =
              definition->name + (&parameter == &definition->parameters.back() ? "" : "." + name);
        const Attribute* given = attributes.find(name);
        frame.push_back(
            given ? from_attribute(*given, find_attribute_spec(builder.ops(), schema, name))
                  : default_of(parameter, interpreter, definition->variables.size()));
      } else if (parameter.arity == Formal::Arity::Variadic) {
        frame.push_back(list_of(std::exchange(inputs, {})));
      } else {
        frame.emplace_back(inputs.empty() ? nullptr : inputs[0]);
        inputs = inputs.subspan(inputs.empty() ? 0 : 1);
      }
    }
    frame.resize(definition->variables.size());
    const Datum outcome = interpreter.run_body(*definition, frame, 1);
    const bool several = definition->clauses.back().values.size() > 1;
    std::vector<Value*> results;
    for (const Datum& result : several ? outcome.to_list() : Datum::List{outcome}) {
      if (result.is_none()) break;
      if (is_list_of_tensors(result)) {
        for (const Datum& item : *result.list()) results.push_back(item.value());
        continue;
      }
      results.push_back(result.value() ? result.value()
                                       : build_literal(builder, result, natural_dtype(result)));
    }
    if (results.empty()) fail("the body of {} gives no result", definition->name);
    return results;
  } catch (const EvaluationError& error) {
    fail("{} (in the body of {}, at {})", error.what(), definition->name, error.span.location());
  }
}

AttributeSpec spec_of(const Parameter& parameter, std::string name, size_t frame_size) {
  Graph scratch;
  Builder builder(scratch, standard_ops());
  Interpreter interpreter(builder);
  const Datum value = default_of(parameter, interpreter, frame_size);
  AttributeSpec spec{.name = std::move(name), .is_dtype = value.as<DType>() != nullptr};
  if (value.is_none()) return spec;
  spec.default_value = to_attribute(value, nullptr);
  // `scale = 1` may well be given 0.5, so only a float or a string fixes the kind.
  if (value.as<double>() || value.text() || spec.is_dtype) spec.kind = kind_of(*spec.default_value);
  return spec;
}

std::string_view target_of(const Schema& schema) {
  if (!schema.body) return {};
  return static_cast<const DefinedBody&>(*schema.body).definition->target;
}

bool asks_about_constants(const OpSet& ops, const Node& node) {
  bool asks = false;
  const auto search = [&](const Body& body) {
    const Definition& definition = *static_cast<const DefinedBody&>(body).definition;
    for (const Definition* part : closure_of(definition, ops, false)) {
      for_each_expr(*part, [&](const Expr& expr) {
        asks |= expr.builtin && expr.builtin->asks_about_constant;
      });
    }
  };
  if (const auto& body = ops.find(node.op)->body) search(*body);
  for (const Extension* extension : ops.extensions_on(node)) search(*extension->body);
  return asks;
}

Schema schema_of(const Definition& op) {
  Schema schema{.name = op.name, .is_foreign = op.is_foreign};
  for (const Parameter& parameter : op.parameters) {
    if (parameter.default_value) {
      schema.attributes.push_back({.name = parameter.name});
    } else {
      schema.inputs.push_back({parameter.name, parameter.arity});
    }
  }
  const bool lists_results = op.kind == Definition::Kind::Op && !op.clauses.empty();
  for (size_t i = 0; i < (lists_results ? op.clauses.back().values.size() : 1); ++i) {
    schema.outputs.push_back(
        {fmt::format("output{}", i), i == 0 ? Formal::Arity::Required : Formal::Arity::Optional});
  }
  return schema;
}

Extension extension_of(const Definition& attr) {
  Extension extension{.name = attr.name};
  for (const Expr& host : attr.hosts) extension.ops.emplace_back(host.text);
  for (const Parameter& parameter : attr.parameters) {
    if (parameter.default_value)
      extension.parameters.push_back({.name = attr.name + "." + parameter.name});
  }
  return extension;
}

}  // namespace rw::lang
