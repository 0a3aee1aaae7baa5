// Ops that run subgraphs.

#include <algorithm>

#include "engine/base/text.h"
#include "engine/ops/infer.h"
#include "engine/ops/input_dims.h"
#include "engine/ops/standard/families.h"

namespace rw {
namespace {

/// A loop's body is inferred several times, so deeper loops assume nothing of their state.
constexpr int kMaxRefinedDepth = 3;

Graph& checked_subgraph(const Inference& in, std::string_view name, size_t inputs, size_t outputs) {
  Graph& body = **in.given<Subgraph>(name);
  if (body.inputs().size() != inputs || body.outputs().size() != outputs) {
    fail("'{}' must have {} and {}, not {} and {}", name, counted(inputs, "input"),
         counted(outputs, "output"), body.inputs().size(), body.outputs().size());
  }
  return body;
}

DType same_dtype(DType a, DType b, std::string_view what) {
  if (a != b && a != DType::Undefined && b != DType::Undefined) {
    fail("{} is both {} and {}", what, dtype_name(a), dtype_name(b));
  }
  return a == DType::Undefined ? b : a;
}

void join_branches(const Value& a, const Value& b, Value& result) {
  result.type.dtype = same_dtype(a.type.dtype, b.type.dtype, "a result");
  if (!a.type.shape || a.type.rank() != b.type.rank()) return;
  Shape& shape = result.type.shape.emplace(a.type.shape->size());
  std::ranges::transform(*a.type.shape, *b.type.shape, shape.begin(), either);
  if (!a.elements || !b.elements || a.type.shape != b.type.shape) return;
  Elements& elements = result.elements.emplace(a.elements->size());
  std::ranges::transform(*a.elements, *b.elements, elements.begin(), either);
}

/// What a branch assumes need not hold outside it, so its results get the outer symbols again.
void copy_result(const Node& node, const Graph& branch, size_t index, Value& result) {
  copy_facts(*branch.outputs()[index].value, result);
  if (branch.assumptions.empty()) return;
  std::map<std::string, Dim> outer;
  for (const Value* captured : node.captures()) collect_symbols(*captured, outer);
  const auto outer_symbol = [&](Dim symbol) {
    if (symbol.is_opaque()) return symbol;
    const auto found = std::ranges::find_if(
        outer, [&](const auto& entry) { return branch.assumptions.apply(entry.second) == symbol; });
    return found == outer.end() ? Dim::unknown() : found->second;
  };
  map_dims(result, [&](Dim dim) { return dim.substitute(outer_symbol); });
}

void infer_if(Inference& in) {
  const size_t count = in.node.outputs().size();
  Graph* first = &checked_subgraph(in, "then_branch", 0, count);
  Graph* second = &checked_subgraph(in, "else_branch", 0, count);
  infer_subgraph(in.scope, in.node, *first);
  infer_subgraph(in.scope, in.node, *second);
  if (const Dim condition = in.size(0); condition.is_constant()) {
    first = second = condition != 0 ? first : second;
  }
  for (size_t i = 0; i < count; ++i) {
    Value a, b;
    copy_result(in.node, *first, i, a);
    copy_result(in.node, *second, i, b);
    join_branches(a, b, *in.node.output(i));
  }
}

/// A value that each iteration hands to the next.
class LoopState {
 public:
  LoopState(const Value& initial, Value& inside, const Value& next, bool refine)
      : inside_(&inside), next_(&next), varies_(std::max(initial.type.rank(), 0)) {
    if (initial.type.dtype != DType::Undefined) inside.type.dtype = initial.type.dtype;
    inside.type.shape = refine ? initial.type.shape : std::nullopt;
  }

  /// Gives up each size that the body changes. True if there was one.
  bool widen() {
    std::optional<Shape>& shape = inside_->type.shape;
    if (!shape) return false;
    if (next_->type.rank() != inside_->type.rank()) {
      shape.reset();
      return true;
    }
    bool widened = false;
    for (size_t axis = 0; axis < shape->size(); ++axis) {
      if (varies_[axis] || (*shape)[axis] == (*next_->type.shape)[axis]) continue;
      (*shape)[axis] = Dim::unknown();
      varies_[axis] = widened = true;
    }
    return widened;
  }

  void give_up() { inside_->type.shape.reset(); }

  Type final_type() const {
    Type type{same_dtype(inside_->type.dtype, next_->type.dtype, "a loop-carried value"),
              inside_->type.shape};
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (varies_[axis]) (*type.shape)[axis] = Dim::unknown();
    }
    return type;
  }

 private:
  Value* inside_;
  const Value* next_;
  std::vector<bool> varies_;
};

/// Infers the body with shapes that hold in every iteration, and sets the results that carry state.
/// The state starts at `first_input` of the node and the body, and `first_output` of the body.
void infer_iterations(Inference& in, Graph& body, size_t count, size_t first_input,
                      size_t first_output) {
  constexpr int kMaxRounds = 4;
  std::vector<LoopState> states;
  for (size_t i = 0; i < count; ++i) {
    states.emplace_back(*in.node.input(first_input + i), *body.inputs()[first_input + i],
                        *body.outputs()[first_output + i].value, in.scope.depth < kMaxRefinedDepth);
  }
  for (int round = 0;; ++round) {
    if (round == kMaxRounds) std::ranges::for_each(states, &LoopState::give_up);
    infer_subgraph(in.scope, in.node, body);
    bool widened = false;
    for (LoopState& state : states) widened |= state.widen();
    if (!widened) break;
  }
  for (size_t i = 0; i < count; ++i) in.node.output(i)->type = states[i].final_type();
}

void set_stacked(Inference& in, size_t result, const Value& part, int64_t axis, Dim count) {
  in.set_dtype(part.type.dtype, result);
  if (!part.type.shape) return;
  Shape shape = *part.type.shape;
  shape.insert(shape.begin() + static_cast<int64_t>(checked_axis(axis, shape.size() + 1)), count);
  in.set_shape(std::move(shape), result);
}

/// Whether the body's condition is true whenever it was true before.
bool never_breaks(const Graph& body) {
  const Value* condition = body.outputs()[0].value;
  if (condition->elements == Elements{1}) return true;
  while (condition->producer() && condition->producer()->op == "Identity") {
    condition = condition->producer()->input(0);
  }
  return condition == body.inputs()[1];
}

void infer_loop(Inference& in) {
  const size_t carried = std::max<size_t>(in.node.inputs().size(), 2) - 2;
  const size_t results = in.node.outputs().size();
  if (results < carried) fail("needs a result for each of {}", counted(carried, "carried value"));
  Graph& body = checked_subgraph(in, "body", carried + 2, results + 1);
  for (const size_t slot : {0, 1}) {
    // Some exporters declare the counter and the condition with shape [1], and get that.
    Type& type = body.inputs()[slot]->type;
    type = {slot == 0 ? DType::I64 : DType::Bool, Shape(type.rank() == 1 ? 1 : 0, 1)};
  }
  infer_iterations(in, body, carried, 2, 1);
  const bool starts = !in.has(1) || in.size(1) == 1;
  const bool counted_loop = in.elements(0) && starts && never_breaks(body);
  const Dim trips = counted_loop ? max(in.size(0), 0) : Dim::unknown();
  for (size_t i = carried; i < results; ++i) {
    set_stacked(in, i, *body.outputs()[i + 1].value, 0, trips);
  }
}

int64_t scanned_axis(const Inference& in, std::string_view name, size_t index, size_t count) {
  const Ints* axes = in.given<Ints>(name);
  if (axes && axes->size() != count) fail("'{}' needs {} entries", name, count);
  return axes ? (*axes)[index] : 0;
}

void infer_scan(Inference& in) {
  const size_t inputs = in.node.inputs().size(), results = in.node.outputs().size();
  const int64_t scanned = in.integer("num_scan_inputs");
  if (scanned < 1 || static_cast<size_t>(scanned) > inputs || inputs - scanned > results) {
    fail("'num_scan_inputs' cannot be {}", scanned);
  }
  const size_t carried = inputs - scanned;
  Graph& body = checked_subgraph(in, "body", inputs, results);
  Dim trips = Dim::unknown();
  for (size_t slot = carried; slot < inputs; ++slot) {
    Type& part = body.inputs()[slot]->type;
    if (in.dtype(slot) != DType::Undefined) part.dtype = in.dtype(slot);
    part.shape = in.node.input(slot)->type.shape;
    if (!part.shape) continue;
    const int64_t given = scanned_axis(in, "scan_input_axes", slot - carried, scanned);
    const auto axis =
        part.shape->begin() + static_cast<int64_t>(checked_axis(given, part.shape->size()));
    trips = same_size(trips, *axis, "the lengths of the scanned inputs");
    part.shape->erase(axis);
  }
  infer_iterations(in, body, carried, 0, 0);
  for (size_t i = carried; i < results; ++i) {
    const int64_t axis = scanned_axis(in, "scan_output_axes", i - carried, results - carried);
    set_stacked(in, i, *body.outputs()[i].value, axis, trips);
  }
}

constexpr StandardOps kControlFlowOps[] = {
    {"If@1 (cond: bool; then_branch: graph!, else_branch: graph!) -> outputs...: any", infer_if},
    {"Loop@1 (M?: i64, cond?: bool, v_initial...: any; body: graph!) "
     "-> v_final_and_scan_outputs...: any",
     infer_loop},
    {"Scan@8 (initial_state_and_scan_inputs...: any; body: graph!, num_scan_inputs: int!, "
     "scan_input_axes: ints, scan_input_directions: ints, scan_output_axes: ints, "
     "scan_output_directions: ints) -> final_state_and_scan_outputs...: any",
     infer_scan},
};

}  // namespace

OpFamily control_flow_family() { return kControlFlowOps; }

}  // namespace rw
