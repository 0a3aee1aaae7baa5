// Plain kernels check their own inputs, since inference cannot know every size. Under the
// sanitizers, this finds any that reads or writes astray.

#include "runtime/backends/reference/evaluator.h"
#include "tests/runtime/models.h"

namespace rw {
namespace {

/// Calls that are nearly right: shapes are variations of one, and most numbers are small.
class CallMaker {
 public:
  explicit CallMaker(uint64_t seed) : random_(seed), base_(random_.below(5)) {
    for (int64_t& size : base_) size = some_size();
  }

  bool chance(int percent) { return random_.below(100) < percent; }

  Tensor input(const Formal& formal) {
    DType dtype = DType::F32;
    while (!(formal.dtypes & dtype_bit(dtype)) || !is_computable(dtype)) {
      dtype = static_cast<DType>(random_.below(kDTypeCount));
      if (chance(1)) return {};
    }
    Sizes sizes = base_;
    if (chance(is_float(dtype) ? 25 : 70)) sizes = chance(30) ? Sizes() : Sizes{list_length()};
    if (!sizes.empty() && chance(25)) sizes[random_.below(std::ssize(sizes))] = some_size();
    if (!sizes.empty() && chance(10)) sizes.erase(sizes.begin());
    Tensor tensor = Tensor::allocate(dtype, sizes);
    for (int64_t i = 0; i < tensor.count(); ++i) {
      is_float(dtype) ? tensor.set_number(i, some_real()) : tensor.set_integer(i, some_integer());
    }
    return tensor;
  }

  std::optional<Attribute> attribute(const AttributeSpec& spec) {
    if (!spec.required && chance(60)) return std::nullopt;
    if (!spec.choices.empty()) return spec.choices[random_.below(std::ssize(spec.choices))];
    if (spec.kind == AttributeKind::Int)
      return spec.is_dtype ? random_.below(kDTypeCount) : some_integer();
    if (spec.kind == AttributeKind::Float) return static_cast<float>(some_real());
    if (spec.kind == AttributeKind::String) {
      std::string text;
      while (chance(85)) text += std::array{"i", "j", "k", ",", "...", "->"}[random_.below(6)];
      return text;
    }
    if (spec.kind != AttributeKind::Ints) return std::nullopt;
    Ints items(list_length());
    for (int64_t& item : items) item = some_integer();
    return items;
  }

 private:
  int64_t some_size() { return chance(8) ? 0 : 1 + random_.below(4); }
  int64_t list_length() {
    const int64_t rank = std::ssize(base_), spatial = std::max<int64_t>(rank - 2, 0);
    return std::array{int64_t{1}, rank, 2 * rank, spatial, spatial, 2 * spatial}[random_.below(6)];
  }
  int64_t some_integer() {
    if (chance(3)) return chance(50) ? INT64_MIN : INT64_MAX;
    return chance(75) ? 1 + random_.below(2) : random_.below(9) - 4;
  }
  double some_real() {
    return chance(4) ? std::array<double, 4>{NAN, INFINITY, -1e30, 0}[random_.below(4)]
                     : 1 + random_.normal();
  }

  Random random_;
  Sizes base_;
};

bool gives_results(const Schema& schema, uint64_t seed) {
  CallMaker maker(seed);
  std::vector<Tensor> inputs;
  for (const Formal& formal : schema.inputs) {
    do {
      const bool is_absent = formal.arity == Formal::Arity::Optional && maker.chance(55);
      inputs.push_back(is_absent ? Tensor() : maker.input(formal));
    } while (formal.arity == Formal::Arity::Variadic && maker.chance(50));
  }
  Attributes attributes;
  for (const AttributeSpec& spec : schema.attributes) {
    if (const auto value = maker.attribute(spec)) attributes.set(spec.name, *value);
  }
  try {
    const size_t count = maker.chance(50) ? 1 : schema.outputs.size();
    return !reference_evaluator().evaluate(schema.name, inputs, attributes, count).empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

TEST_CASE("any call of a plain kernel gives results or an Error") {
  constexpr int kCallsPerOp = 300;
  int calls = 0, answered = 0;
  for (const Schema* schema : standard_ops().schemas()) {
    if (!reference_evaluator().supports(schema->name)) continue;
    for (int seed = 0; seed < kCallsPerOp; ++seed, ++calls) {
      INFO(schema->name.str() << ", seed " << seed);
      answered += gives_results(*schema, seed) ? 1 : 0;
    }
  }
  CHECK(answered > calls / 3);
  CHECK(answered < calls);
}

}  // namespace rw
