#pragma once

#include "tests/property/graph_maker.h"

// The layer moves that other moves build on.
namespace rw {

/// A constant that broadcasts with `x`, and may raise its rank.
Value* constant_operand(GraphMaker& g, const Value* x);
/// `x`, whose width is a constant, times weights.
Value* projection(GraphMaker& g, Value* x, int64_t columns);

Value* arithmetic_move(GraphMaker& g, Value* x);
Value* activation_move(GraphMaker& g, Value* x);
Value* rotary_move(GraphMaker& g, Value* x);
Value* attention_move(GraphMaker& g, Value* x);

}  // namespace rw
