#pragma once

#include "engine/lang/datum.h"
#include "engine/ops/builder.h"

// Between what rules compute with and what graphs hold.
namespace rw::lang {

/// `axis_rank` marks the integers as axes.
Datum from_attribute(const Attribute& attribute, const AttributeSpec* spec, int axis_rank = 0);
/// Throws if the datum does not fit the attribute. `spec` may be null.
Attribute to_attribute(const Datum& datum, const AttributeSpec* spec);

/// A number or nested list: of a constant, or of a small integer tensor whose contents are
/// inferred.
Datum contents_of(const Value& value, int axis_rank = 0);
bool has_contents(const Value& value);

/// Whether the value is known to hold `literal`: floats to the rounding of their type, integers
/// exactly. A number stands for any shape filled with it.
bool holds(const Value& value, const Datum& literal, int axis_rank = 0);

/// i64 for whole numbers, bool for truth values, else f32.
DType natural_dtype(const Datum& literal);
/// A number or nested list as a constant. Symbolic dims become the computation that yields them.
Value* build_literal(Builder& builder, const Datum& literal, DType dtype);

}  // namespace rw::lang
