#include "engine/rewrite/match/matcher.h"

#include <algorithm>

#include "engine/base/scoped.h"
#include "engine/lang/analysis.h"
#include "engine/lang/eval/conversion.h"

namespace rw::rewrite {
namespace {

constexpr int64_t kMaxMatchSteps = 2'000'000;
/// A recursive pattern stops here, and takes the shorter chain.
constexpr int kMaxMatchDepth = 1500;

bool fits(const lang::Datum& wanted, const lang::Datum& found) {
  const int axis_rank =
      std::max(found.axis_rank(), wanted.value() && !found.value() ? wanted.axis_rank() : 0);
  const Value *a = wanted.value(), *b = found.value();
  if (a && b)
    return a == b || (axis_rank > 0 && lang::has_contents(*a) &&
                      lang::holds(*b, lang::contents_of(*a), axis_rank));
  if (a || b) return lang::holds(a ? *a : *b, a ? found : wanted, axis_rank);
  if (const Tensor* tensor = std::get_if<Tensor>(found.attribute());
      tensor && !wanted.attribute()) {
    Graph scratch;
    return lang::holds(*scratch.add_constant(*tensor), wanted);
  }
  if (found.list() && !found.list()->empty() &&
      (wanted.as<double>() || wanted.as<lang::Datum::Integer>()))
    return std::ranges::all_of(*found.list(), [&](auto& item) { return fits(wanted, item); });
  return compare_equal(wanted, found) == true;
}

std::string with_contents(const lang::Datum& datum) {
  const Value* value = datum.value();
  const bool small = value && lang::has_contents(*value) &&
                     element_count(*value->type.sizes()) <= kMaxKnownElements;
  return to_string(small ? lang::contents_of(*value) : datum);
}

/// ", with x = ..., n = ..." for the names in a guard.
std::string values_read(const lang::Expr& guard, lang::Frame& frame) {
  std::string text;
  std::vector<int> left = guard.slots;
  lang::for_each_expr(guard, [&](const lang::Expr& part) {
    if (part.kind != lang::Expr::Kind::Name || std::erase(left, part.slot) == 0) return;
    text += fmt::format(", {}{} = {}", text.empty() ? "with " : "", part.text,
                        with_contents(lang::cell(frame, part.slot)));
  });
  return text;
}

}  // namespace

bool is_matched(const Node* node, std::span<const MatchedNode> nodes) {
  return std::ranges::find(nodes, node, &MatchedNode::node) != nodes.end();
}

const Node* outside_reader(const Value& value, std::span<const MatchedNode> nodes,
                           uint32_t node_limit) {
  for (const Use use : value.uses()) {
    if (use.node->id() < node_limit && !is_matched(use.node, nodes)) return use.node;
  }
  return nullptr;
}

bool Matcher::match_rule(const lang::Definition& rule, Node& root, Frame& frame, Next accept) {
  steps_ = 0;
  node_limit_ = interpreter_.builder().graph().node_id_limit();
  nodes_.clear();
  postponed_.clear();
  interpreter_.restart();
  const Datum result = root.output();
  return match_lines(rule, {result, true}, frame,
                     [&] { return !nodes_.empty() && finish(0) && accept(); });
}

bool Matcher::matches(const Pattern& pattern, Value& value, Frame& frame) {
  return match(pattern, {&value, true}, frame, [&] { return finish(0); });
}

bool Matcher::refuse(Miss::Cause cause, lang::Span span, absl::FunctionRef<std::string()> reason,
                     const Node* node) {
  const int matched = static_cast<int>(nodes_.size());
  const int parts = depth_ + (cause >= Miss::Cause::Guard ? static_cast<int>(cause) : 0);
  if (miss_ && std::pair(matched, parts) > std::pair(miss_->matched_nodes, miss_->matched_parts)) {
    if (!node && !nodes_.empty())
      node = (cause >= Miss::Cause::Guard ? nodes_.front() : nodes_.back()).node;
    *miss_ = {cause, span, reason(), node, matched, parts};
    for (const MatchedNode& part : nodes_) miss_->nodes.push_back(part.node);
  }
  return false;
}

void Matcher::spend_step(const Pattern& pattern) {
  if (++steps_ <= kMaxMatchSteps) return;
  throw lang::BudgetError(pattern.span,
                          fmt::format("matching takes more than {} steps", kMaxMatchSteps));
}

bool Matcher::match(const Pattern& pattern, Subject subject, Frame& frame, Next next) {
  spend_step(pattern);
  if (depth_ >= kMaxMatchDepth) return false;
  const Scoped deeper(depth_, depth_ + 1);
  return traced(pattern, subject.datum, frame, [&] {
    if (pattern.kind == Pattern::Kind::Optional)
      return match_optional(pattern, subject, frame, next);
    if (subject.is_operand && subject.datum.is_none() &&
        pattern.kind != Pattern::Kind::Alternatives && pattern.kind != Pattern::Kind::Computed) {
      return refuse(Miss::Cause::Input, pattern.span,
                    [] { return std::string("expected an input, found none"); });
    }
    return match_form(pattern, subject, frame, next);
  });
}

bool Matcher::match_form(const Pattern& pattern, Subject subject, Frame& frame, Next next) {
  using enum Pattern::Kind;
  switch (pattern.kind) {
    case Computed: return match_computed(pattern, subject, frame, next);
    case Name: return match_name(pattern, subject, frame, next);
    case List: return match_list(pattern, subject, frame, next);
    case Op: return match_op(pattern, subject, frame, next);
    case Call: return match_call(pattern, subject, frame, next);
    case Alternatives:
      return std::ranges::any_of(
          pattern.parts, [&](const Pattern& part) { return match(part, subject, frame, next); });
    case Bind:
      return match(pattern.label(), subject, frame,
                   [&] { return match(pattern.inner(), subject, frame, next); });
    case Typed:
      return match(pattern.inner(), subject, frame, [&] {
        return std::ranges::any_of(pattern.parts, [&](const Pattern& type) {
          return traced(type, subject.datum, frame,
                        [&] { return match_type(type, subject.datum, frame, next); });
        });
      });
    case Shared: {
      const bool outer = shared_;
      const Scoped inside(shared_, true);
      return match(pattern.inner(), subject, frame, [&] {
        const Scoped outside(shared_, outer);
        return next();
      });
    }
    case Const: {
      const auto is_constant = [](const Datum& datum) {
        return datum.value() && datum.value()->is_constant;
      };
      const Datum& found = subject.datum;
      if (found.list() ? std::ranges::all_of(*found.list(), is_constant) : is_constant(found))
        return match(pattern.inner(), subject, frame, next);
      return refuse(Miss::Cause::Constant, pattern.span,
                    [&] { return "expected a constant, found " + to_string(found); });
    }
    default: return next();
  }
}

bool Matcher::match_name(const Pattern& name, Subject subject, Frame& frame, Next next) {
  Datum& cell = lang::cell(frame, name.slot);
  if (!cell.is_bound()) {
    const Scoped bound(cell, subject.datum);
    return next();
  }
  if (fits(cell, subject.datum)) return next();
  return refuse(subject.is_operand ? Miss::Cause::Binding : Miss::Cause::Type, name.span, [&] {
    return fmt::format("'{}' is already {}, found {}", name.name, to_string(cell),
                       to_string(subject.datum));
  });
}

bool Matcher::match_optional(const Pattern& optional, Subject subject, Frame& frame, Next next) {
  if (!subject.datum.is_none()) return match(optional.inner(), subject, frame, next);
  const Pattern& core = optional.inner().core();
  return core.kind == Pattern::Kind::Name ? match_name(core, subject, frame, next) : next();
}

bool Matcher::match_type(const Pattern& type, const Datum& subject, Frame& frame, Next next) {
  if (subject.list()) return match_type_of_all(type, *subject.list(), frame, next);
  const Pattern &dtype = type.dtype(), &shape = type.shape();
  const Type* found = subject.value() ? &subject.value()->type : nullptr;
  const auto mismatch = [&] {
    return fmt::format("expected {}, found {}", type.span.text(), to_string(subject));
  };
  const bool any_dtype = dtype.kind == Pattern::Kind::Wildcard,
             any_shape = shape.kind == Pattern::Kind::Wildcard;
  if (!found || (!any_dtype && found->dtype == DType::Undefined) || (!any_shape && !found->shape) ||
      (dtype.kind == Pattern::Kind::Computed &&
       dtype.written->literal.to_dtype() != found->dtype) ||
      (!any_shape && std::ranges::none_of(shape.parts, &Pattern::is_run) &&
       std::ssize(shape.written->children) != found->rank())) {
    return refuse(Miss::Cause::Type, type.span, mismatch);
  }
  const auto then_shape = [&] {
    if (any_shape) return next();
    const Datum::List dims(found->shape->begin(), found->shape->end());
    if (shape.kind == Pattern::Kind::Computed)
      return match_computed(shape, {Datum(dims)}, frame, next);
    return match_items(shape.parts, dims, frame, next) ||
           refuse(Miss::Cause::Type, type.span, mismatch);
  };
  return dtype.kind == Pattern::Kind::Name ? match(dtype, {found->dtype}, frame, then_shape)
                                           : then_shape();
}

bool Matcher::match_type_of_all(const Pattern& type, std::span<const Datum> values, Frame& frame,
                                Next next) {
  if (values.empty()) return next();
  const Scoped deeper(depth_, depth_ + 1);
  return depth_ < kMaxMatchDepth && match_type(type, values[0], frame, [&] {
           return match_type_of_all(type, values.subspan(1), frame, next);
         });
}

bool Matcher::match_list(const Pattern& list, Subject subject, Frame& frame, Next next) {
  const Value* value = subject.datum.value();
  const bool readable = value && lang::has_contents(*value) &&
                        element_count(*value->type.sizes()) <= kMaxMatchSteps / 4;
  const Datum found =
      readable ? lang::contents_of(*value, subject.datum.axis_rank()) : subject.datum;
  if (found.list() && match_items(list.parts, *found.list(), frame, next)) return true;
  return refuse(value ? Miss::Cause::Constant : Miss::Cause::Attribute, list.span, [&] {
    return fmt::format("expected {}, found {}", list.span.text(), to_string(found));
  });
}

bool Matcher::match_items(std::span<const Pattern> patterns, std::span<const Datum> items,
                          Frame& frame, Next next) {
  if (patterns.empty()) return items.empty() && next();
  const Pattern& first = patterns[0];
  const std::span<const Pattern> rest = patterns.subspan(1);
  if (!first.is_run()) {
    return !items.empty() && match(first, {items[0]}, frame, [&] {
      return match_items(rest, items.subspan(1), frame, next);
    });
  }
  const bool more_open = std::ranges::any_of(rest, &Pattern::is_run);
  if (!more_open && items.size() < rest.size()) return false;
  for (size_t count = more_open ? 0 : items.size() - rest.size(); count <= items.size(); ++count) {
    spend_step(first);
    const auto then_rest = [&] { return match_items(rest, items.subspan(count), frame, next); };
    if (first.kind == Pattern::Kind::Rest
            ? then_rest()
            : match(first.inner(), {lang::list_of(items.first(count))}, frame, then_rest))
      return true;
    if (!more_open) break;
  }
  return false;
}

bool Matcher::match_computed(const Pattern& pattern, Subject subject, Frame& frame, Next next) {
  const Expr& expr = *pattern.written;
  const Postponed check{&expr, &frame, subject.datum};
  if (std::ranges::all_of(expr.slots,
                          [&](int slot) { return lang::cell(frame, slot).is_bound(); })) {
    return holds_now(check) && next();
  }
  return postpone(check, next);
}

bool Matcher::postpone(const Postponed& check, Next next) {
  postponed_.push_back(check);
  const bool accepted = next();
  postponed_.pop_back();
  return accepted;
}

bool Matcher::holds_now(const Postponed& check) {
  const Expr& expr = *check.expr;
  Frame& frame = *check.frame;
  if (check.subject && !expr.computed) return gives_same_dims(expr, *check.subject->value(), frame);
  try {
    if (check.subject) {
      const Datum& found = *check.subject;
      if (found.value() && !lang::has_contents(*found.value()) && found.value()->producer())
        watch(*found.value());
      const Datum wanted =
          expr.kind == Expr::Kind::Literal ? expr.literal : interpreter_.evaluate(expr, frame);
      return fits(wanted, found) ||
             refuse(found.value() ? Miss::Cause::Constant : Miss::Cause::Attribute, expr.span, [&] {
               return fmt::format("expected {}, found {}", to_string(wanted), with_contents(found));
             });
    }
    const std::optional<bool> truth = interpreter_.decide(expr, frame);
    return truth == true ||
           refuse(Miss::Cause::Guard, truth ? expr.span : interpreter_.open_comparison()->span,
                  [&] {
                    return (truth ? "this is false" : "this can be neither proved nor refuted") +
                           values_read(expr, frame);
                  });
  } catch (const lang::EvaluationError& error) {
    return refuse(Miss::Cause::Evaluation, error.span, [&] { return std::string(error.what()); });
  }
}

bool Matcher::finish(size_t first_postponed) {
  return std::all_of(postponed_.begin() + static_cast<ptrdiff_t>(first_postponed), postponed_.end(),
                     [&](const Postponed& check) { return holds_now(check); });
}

}  // namespace rw::rewrite
