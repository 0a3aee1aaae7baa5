#include <random>

#include "tests/engine/ops/sketch.h"

namespace rw {
namespace {

/// Nodes that pass their schema, but whose shapes, contents and attributes are arbitrary.
class ArbitraryNodes {
 public:
  Node& add(Sketch& g, const Schema& schema) {
    std::vector<Value*> inputs;
    std::vector<DType> groups(8);
    rank_ = below(6);
    for (const Formal& formal : schema.inputs) {
      DType& dtype = groups[formal.type_group];
      if (formal.type_group == 0 || dtype == DType::Undefined) dtype = dtype_in(formal.dtypes);
      const bool absent = formal.arity == Formal::Arity::Optional && below(2) == 0;
      const size_t copies = formal.arity == Formal::Arity::Variadic ? 1 + below(3) : 1;
      for (size_t i = 0; i < copies; ++i) inputs.push_back(absent ? nullptr : operand(g, dtype));
    }
    Attributes attributes;
    for (const AttributeSpec& spec : schema.attributes) {
      if (spec.required || below(3) == 0) attributes.set(spec.name, attribute(spec));
    }
    const bool open = schema.outputs.back().arity == Formal::Arity::Variadic;
    return *g.graph.add_node(schema.name, inputs, attributes,
                             open ? 1 + below(3) : schema.outputs.size());
  }

 private:
  size_t below(size_t limit) { return random_() % limit; }

  int64_t integer() {
    static const Ints kOdd{INT64_MIN, INT64_MIN + 1, INT64_MAX, INT32_MAX, -5, -2, 64, 1 << 20};
    return below(8) == 0 ? kOdd[below(kOdd.size())] : static_cast<int64_t>(below(5)) - 1;
  }

  Ints integers(size_t count) {
    Ints all(count);
    for (int64_t& item : all) item = integer();
    return all;
  }

  DType dtype_in(DTypeSet allowed) {
    for (const DType usual : {DType::I64, DType::F32, DType::I32, DType::Bool, DType::U8}) {
      if ((allowed & dtype_bit(usual)) != 0 && below(4) != 0) return usual;
    }
    return static_cast<DType>(std::countr_zero(allowed));
  }

  Value* operand(Sketch& g, DType dtype) {
    if (below(16) == 0) return g.graph.add_input("", {dtype, std::nullopt});
    const size_t rank = below(2) == 0 ? rank_ : below(3);
    if (is_computable(dtype) && below(2) == 0) {
      Sizes sizes(rank);
      for (int64_t& size : sizes) size = static_cast<int64_t>(below(rank == 1 ? 5 : 3));
      return g.graph.add_constant(
          Tensor::from_integers(dtype, sizes, integers(element_count(sizes))));
    }
    const Shape choices{0, 1, 1, 2, 2, 4, INT64_MAX, named("n"), named("n"), Dim::unknown()};
    Shape shape(rank);
    for (Dim& dim : shape) dim = choices[below(choices.size())];
    return g.input(shape, dtype);
  }

  Attribute attribute(const AttributeSpec& spec) {
    if (!spec.choices.empty()) return spec.choices[below(spec.choices.size())];
    switch (*spec.kind) {
      case AttributeKind::Int: return integer();
      case AttributeKind::Float: return static_cast<float>(integer());
      case AttributeKind::Ints: return integers(below(5));
      case AttributeKind::Tensor: return Tensor::list(integers(below(3)));
      case AttributeKind::Graph: return std::make_shared<Graph>();
      case AttributeKind::String: {
        const Strings pieces{"a", "b", "...", ",", "->", ".", "\xff"};
        std::string text;
        for (size_t count = below(6); count > 0; --count) text += pieces[below(pieces.size())];
        return text;
      }
      default: return Floats();
    }
  }

  std::mt19937_64 random_;
  size_t rank_ = 0;
};

bool has_coherent_facts(const Value* value) {
  if (!value->elements) return true;
  return value->type.sizes() && element_count(*value->type.sizes()) == std::ssize(*value->elements);
}

TEST_CASE("any node gets coherent facts, or an error that names it") {
  ArbitraryNodes nodes;
  for (const Schema* schema : standard_ops().schemas()) {
    CAPTURE(schema->name.str());
    for (int round = 0; round < 100; ++round) {
      Sketch g;
      Node& node = nodes.add(g, *schema);
      try {
        infer_node(g.model.ops, node);
        for (const Value* result : node.outputs()) REQUIRE(has_coherent_facts(result));
      } catch (const Error& error) {
        REQUIRE(std::string_view(error.what()).starts_with(schema->name.str()));
      }
    }
  }
}

}  // namespace
}  // namespace rw
