#include "engine/lang/eval/builtins.h"

#include <algorithm>
#include <cmath>

#include "engine/lang/eval/arithmetic_log.h"
#include "engine/lang/eval/conversion.h"
#include "engine/lang/eval/interpreter.h"
#include "engine/lang/eval/operators.h"
#include "engine/ops/fold.h"
#include "engine/ops/infer.h"
#include "engine/ops/sparsity.h"
#include "engine/ops/validate.h"

namespace rw::lang {
namespace {

using Arguments = const Datum::List&;

/// A deferred tensor stays uncomputed.
const Tensor& stored_tensor(const Datum& datum) {
  if (!datum.to_value().is_constant) fail("expected a constant, found {}", to_string(datum));
  return datum.value()->tensor;
}

Tensor constant_of(const Datum& datum) { return stored_tensor(datum).resolved(); }

Datum element_at(const Tensor& tensor, int64_t index) {
  return is_float(tensor.dtype()) ? Datum::rounded(tensor.number(index), tensor.dtype())
                                  : Datum(tensor.integer(index));
}

DType dtype_of(const Datum& datum) {
  return datum.value() ? datum.value()->type.dtype : datum.to_dtype();
}

Datum make_range(Interpreter& interpreter, Arguments arguments) {
  const int64_t first = arguments.size() > 1 ? arguments[0].to_integer() : 0;
  const int64_t stop = arguments[arguments.size() > 1 ? 1 : 0].to_integer();
  const int64_t step = arguments.size() > 2 ? arguments[2].to_integer() : 1;
  if (step == 0) fail("the step of a range cannot be 0");
  Datum::List items;
  for (int64_t i = first; step > 0 ? i < stop : i > stop;) {
    interpreter.charge(1);
    items.emplace_back(i);
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return items;
}

/// Whether some item, or some element of a constant, has this truth value.
bool some_is(const Datum& items, bool truth) {
  if (items.list())
    return std::ranges::any_of(*items.list(), [&](auto& item) { return item.to_bool() == truth; });
  const Tensor tensor = constant_of(items);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if ((tensor.number(i) != 0) == truth) return true;
  }
  return false;
}

Datum extreme(Arguments arguments, bool greatest) {
  const auto pick = [&](const Datum& a, const Datum& b) -> Datum {
    if (!a.as<double>() && !b.as<double>())
      return greatest ? max(a.to_dim(), b.to_dim()) : min(a.to_dim(), b.to_dim());
    return std::isnan(a.to_number()) || (a.to_number() > b.to_number()) == greatest ? a : b;
  };
  if (arguments.size() == 1 && arguments[0].value()) {
    const Tensor tensor = constant_of(arguments[0]);
    if (tensor.count() == 0) fail("the constant is empty");
    Datum best = element_at(tensor, 0);
    for (int64_t i = 1; i < tensor.count(); ++i) best = pick(best, element_at(tensor, i));
    return best;
  }
  const Datum::List& items = arguments.size() == 1 ? arguments[0].to_list() : arguments;
  if (items.empty()) fail("the list is empty");
  Datum best = items[0];
  for (const Datum& item : items) best = pick(best, item);
  return best;
}

Datum fold_list(Operator op, Datum total, const Datum& items) {
  for (const Datum& item : items.to_list()) total = calculate(op, total, item);
  return total;
}

Datum check_sorted(Interpreter& interpreter, Arguments arguments) {
  const Datum::List& items = arguments[0].to_list();
  for (size_t i = 1; i < items.size(); ++i) {
    if (!interpreter.settle(compare(Operator::LessEqual, items[i - 1], items[i])))
      return Datum(false);
  }
  return Datum(true);
}

Datum sort_list(Interpreter& interpreter, Arguments arguments) {
  Datum::List items = arguments[0].to_list();
  std::ranges::stable_sort(items, [&](const Datum& a, const Datum& b) {
    return interpreter.settle(compare(Operator::Less, a, b));
  });
  return items;
}

Datum find_index(Interpreter& interpreter, Arguments arguments) {
  const Datum::List& items = arguments[0].to_list();
  for (int64_t i = 0; i < std::ssize(items); ++i) {
    if (interpreter.settle(compare_equal(items[i], arguments[1]))) return i;
  }
  return Datum::None{};
}

Datum zip_lists(Interpreter&, Arguments arguments) {
  const size_t size = arguments[0].to_list().size();
  Datum::List rows;
  for (size_t i = 0; i < size; ++i) {
    Datum::List row;
    for (const Datum& list : arguments) {
      if (list.to_list().size() != size) fail("the lists differ in length");
      row.push_back((*list.list())[i]);
    }
    rows.emplace_back(std::move(row));
  }
  return rows;
}

/// An empty separator gives the characters.
Datum split_text(Interpreter& interpreter, Arguments arguments) {
  if (!arguments[0].text() || !arguments[1].text()) fail("'split' takes two strings");
  const std::string &text = *arguments[0].text(), &separator = *arguments[1].text();
  interpreter.charge(std::ssize(text));
  Datum::List parts;
  for (size_t start = 0; separator.empty() ? start < text.size() : start <= text.size();) {
    const size_t end =
        separator.empty() ? start + 1 : std::min(text.find(separator, start), text.size());
    parts.emplace_back(text.substr(start, end - start));
    start = end + separator.size();
  }
  return parts;
}

Datum real_result(std::string_view function, Arguments arguments, double number) {
  if (std::isnan(number)) fail("the result is not a number");
  return ArithmeticLog::note(function, arguments[0], arguments.back(), number);
}

/// False for a symbolic dim.
Datum check_number(Interpreter&, Arguments arguments) {
  const auto* integer = arguments[0].as<Datum::Integer>();
  return Datum(integer ? integer->dim.is_constant() : arguments[0].as<double>() != nullptr);
}

Datum absolute(Interpreter&, Arguments arguments) {
  if (arguments[0].as<double>())
    return ArithmeticLog::note("abs", arguments[0], arguments[0],
                               std::abs(arguments[0].to_number()));
  return max(arguments[0].to_dim(), -arguments[0].to_dim());
}

/// The number that fills a constant, or `none`.
Datum fill_of(Interpreter&, Arguments arguments) {
  const Value& value = arguments[0].to_value();
  if (!value.is_constant || !has_contents(value) || value.tensor.count() == 0) return Datum::None{};
  const Tensor tensor = value.tensor.resolved();
  const Datum first = element_at(tensor, 0);
  return holds(value, first) ? first : Datum::None{};
}

Datum check_sparse(Interpreter&, Arguments arguments) {
  return Datum(
      is_sparse(stored_tensor(arguments[0]), arguments[1].to_integer(), arguments[2].to_integer()));
}

template <Tensor (*part)(const Tensor&)>
Datum compress(Interpreter& interpreter, Arguments arguments) {
  return interpreter.builder().constant(part(stored_tensor(arguments[0])));
}

Datum make_constant(Interpreter& interpreter, Arguments arguments) {
  const DType dtype = arguments.size() > 1 ? dtype_of(arguments[1]) : natural_dtype(arguments[0]);
  return build_literal(interpreter.builder(), arguments[0], dtype);
}

/// A constant in a narrower type, and the Cast back, which an op call would fold.
Datum store_narrowly(Interpreter& interpreter, Arguments arguments) {
  Builder& builder = interpreter.builder();
  const auto cast_to = [](DType dtype) { return Attributes{{"to", static_cast<int64_t>(dtype)}}; };
  const DType wide = stored_tensor(arguments[0]).dtype();
  Value* narrow = builder.call("Cast", {arguments[0].value()}, cast_to(arguments[1].to_dtype()));
  Node& node = *builder.graph().add_node("Cast", std::array{narrow}, cast_to(wide));
  infer_node(builder.ops(), node);
  return node.output();
}

Datum count_readers(Interpreter& interpreter, Arguments arguments) {
  const Value& value = arguments[0].to_value();
  if (interpreter.on_readers_counted) interpreter.on_readers_counted(value);
  return std::ssize(value.uses()) + int64_t{value.is_output()};
}

/// The results of the body of the node that gives a value.
Datum inline_body(Interpreter& interpreter, Arguments arguments) {
  const Node* node = arguments[0].to_value().producer();
  const OpSet& ops = interpreter.builder().ops();
  const Schema* schema = node ? ops.find(node->op) : nullptr;
  if (!schema || !schema->body || schema->body->is_opaque) fail("its op has no body");
  if (!ops.extensions_on(*node).empty()) fail("the body would lose an extension attribute");
  check_form(ops, *schema, *node);
  const std::vector<Value*> results =
      schema->body->expand(interpreter.builder(), node->inputs(), node->attributes);
  return list_of(std::span(results).first(std::min(results.size(), node->outputs().size())));
}

/// A result of which only the type is known.
Datum make_opaque(Interpreter& interpreter, Arguments arguments) {
  Type type{arguments[0].to_dtype(), Shape()};
  for (const Datum& size : arguments[1].to_list())
    type.shape->push_back(size.is_none() ? Dim::unknown() : size.to_dim());
  Value* result = interpreter.builder().graph().add_node("rw.Opaque", {})->output();
  result->type = std::move(type);
  return result;
}

/// Gives a test's node a name, and then metadata as keys and values in turn.
Datum name_node(Interpreter&, Arguments arguments) {
  const Datum& first = arguments[0].list() && !arguments[0].list()->empty()
                           ? arguments[0].list()->front()
                           : arguments[0];
  Node* node = first.to_value().producer();
  const auto is_text = [](const Datum& datum) { return datum.text() != nullptr; };
  if (!node || arguments.size() % 2 != 0 ||
      !std::all_of(arguments.begin() + 1, arguments.end(), is_text))
    fail("'named' takes the result of a node, a string, and then pairs of strings");
  node->name = *arguments[1].text();
  NodeNotes notes;
  for (size_t i = 2; i < arguments.size(); i += 2)
    notes.metadata.emplace_back(*arguments[i].text(), *arguments[i + 1].text());
  node->notes = std::make_shared<const NodeNotes>(std::move(notes));
  return arguments[0];
}

Datum raise_error(Interpreter&, Arguments arguments) {
  fail("{}", arguments[0].text() ? *arguments[0].text() : to_string(arguments[0]));
}

constexpr size_t kMany = SIZE_MAX;

constexpr Builtin kBuiltins[]{
    {"known", 1, 1, nullptr},
    {"error", 1, 1, raise_error},
    // Lists
    {"len", 1, 1, [](Interpreter&, Arguments a) { return Datum(std::ssize(a[0].to_list())); }},
    {"range", 1, 3, make_range},
    {"any", 1, 1, [](Interpreter&, Arguments a) { return Datum(some_is(a[0], true)); }},
    {"all", 1, 1, [](Interpreter&, Arguments a) { return Datum(!some_is(a[0], false)); }},
    {"min", 1, kMany, [](Interpreter&, Arguments a) { return extreme(a, false); }},
    {"max", 1, kMany, [](Interpreter&, Arguments a) { return extreme(a, true); }},
    {"sum", 1, 1,
     [](Interpreter&, Arguments a) { return fold_list(Operator::Add, int64_t{0}, a[0]); }},
    {"product", 1, 1,
     [](Interpreter&, Arguments a) { return fold_list(Operator::Multiply, int64_t{1}, a[0]); }},
    {"is_sorted", 1, 1, check_sorted},
    {"sorted", 1, 1, sort_list},
    {"reversed", 1, 1,
     [](Interpreter&, Arguments a) {
       return Datum(Datum::List(a[0].to_list().rbegin(), a[0].to_list().rend()));
     }},
    {"index", 2, 2, find_index},
    {"zip", 2, kMany, zip_lists},
    {"split", 2, 2, split_text},
    // Numbers
    {"is_number", 1, 1, check_number},
    {"abs", 1, 1, absolute},
    {"floor", 1, 1,
     [](Interpreter&, Arguments a) { return Datum(Datum(std::floor(a[0].to_number())).to_dim()); }},
    {"ceil", 1, 1,
     [](Interpreter&, Arguments a) { return Datum(Datum(std::ceil(a[0].to_number())).to_dim()); }},
    {"sqrt", 1, 1,
     [](Interpreter&, Arguments a) { return real_result("sqrt", a, std::sqrt(a[0].to_number())); }},
    {"exp", 1, 1,
     [](Interpreter&, Arguments a) { return real_result("exp", a, std::exp(a[0].to_number())); }},
    {"log", 1, 1,
     [](Interpreter&, Arguments a) { return real_result("log", a, std::log(a[0].to_number())); }},
    {"pow", 2, 2,
     [](Interpreter&, Arguments a) {
       return real_result("pow", a, std::pow(a[0].to_number(), a[1].to_number()));
     }},
    // Element types, given as such or by a tensor
    {"is_float", 1, 1, [](Interpreter&, Arguments a) { return Datum(is_float(dtype_of(a[0]))); }},
    {"is_integer", 1, 1,
     [](Interpreter&, Arguments a) { return Datum(is_integer(dtype_of(a[0]))); }},
    {"is_signed", 1, 1, [](Interpreter&, Arguments a) { return Datum(is_signed(dtype_of(a[0]))); }},
    {"bits", 1, 1,
     [](Interpreter&, Arguments a) { return Datum(int64_t{dtype_bits(dtype_of(a[0]))}); }},
    {"lowest", 1, 1, [](Interpreter&, Arguments a) { return Datum(-dtype_max(dtype_of(a[0]))); }},
    // Tensors
    {"is_const", 1, 1,
     [](Interpreter&, Arguments a) { return Datum(a[0].value() && a[0].value()->is_constant); },
     true},
    {"is_finite", 1, 1,
     [](Interpreter&, Arguments a) { return Datum(is_finite(constant_of(a[0]))); }},
    {"is_filled", 2, 2,
     [](Interpreter&, Arguments a) { return Datum(holds(a[0].to_value(), a[1])); }, true},
    {"fill_of", 1, 1, fill_of, true},
    {"is_sparse", 3, 3, check_sparse},
    {"sparse_values", 1, 1, compress<sparse_values>},
    {"sparse_positions", 1, 1, compress<sparse_positions>},
    {"constant", 1, 2, make_constant},
    {"stored_as", 2, 2, store_narrowly},
    {"readers", 1, 1, count_readers},
    {"inlined", 1, 1, inline_body},
    {"opaque", 2, 2, make_opaque},
    {"named", 2, kMany, name_node},
};

}  // namespace

std::span<const Builtin> builtins() { return kBuiltins; }

Datum call_builtin(const Builtin& builtin, Interpreter& interpreter, const Datum::List& arguments) {
  if (arguments.size() < builtin.least_arguments || arguments.size() > builtin.most_arguments) {
    fail("'{}' cannot take {} arguments", builtin.name, arguments.size());
  }
  const bool walks_lists = std::string_view(builtin.name) != "len";
  for (const Datum& argument : arguments)
    interpreter.charge(walks_lists && argument.list() ? std::ssize(*argument.list()) : 0);
  return builtin.call(interpreter, arguments);
}

}  // namespace rw::lang
