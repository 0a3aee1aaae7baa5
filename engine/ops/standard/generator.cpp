// Ops that make a tensor from little or nothing.

#include <cmath>

#include "engine/ops/standard/families.h"

namespace rw {
namespace {

/// Readers turn Constant nodes into constants, so this is for those that a rule builds.
void infer_constant(Inference& in) {
  for (const auto& [name, value] : in.node.attributes) {
    if (const auto* tensor = std::get_if<Tensor>(&value)) in.node.output()->type = type_of(*tensor);
    const auto set_type = [&](DType dtype, Shape shape) {
      in.node.output()->type = {dtype, std::move(shape)};
    };
    if (name == "value_int") set_type(DType::I64, {});
    if (name == "value_float") set_type(DType::F32, {});
    if (name == "value_string") set_type(DType::String, {});
    if (const auto* list = std::get_if<Ints>(&value)) set_type(DType::I64, {std::ssize(*list)});
    if (const auto* list = std::get_if<Floats>(&value)) set_type(DType::F32, {std::ssize(*list)});
    if (const auto* list = std::get_if<Strings>(&value)) {
      set_type(DType::String, {std::ssize(*list)});
    }
  }
}

void infer_constant_of_shape(Inference& in) {
  const Tensor* fill = in.given<Tensor>("value");
  if (fill && fill->count() != 1) fail("'value' must hold one element, not {}", fill->count());
  in.set_dtype(fill ? fill->dtype() : DType::F32);
  in.shape(0, 0, 1);
  std::optional<Elements> shape = in.list(0);
  if (!shape) return;
  for (Dim& size : *shape) {
    if (size.is_opaque() && size.bounds().low < 0) size = Dim::unknown();
  }
  in.set_shape(std::move(*shape));
  if (fill) in.set_elements([&](Position) { return Dim(fill->integer(0)); });
}

/// An operand of Range as an integer: a tracked one, a whole float, or a size cast to a float
/// that does not round it.
std::optional<Dim> whole_range_operand(const Inference& in, size_t slot) {
  if (in.elements(slot)) return in.size(slot);
  if (const auto numbers = in.numbers(slot); numbers && numbers->size() == 1) {
    const double number = numbers->front();
    const bool whole = number == std::floor(number) && std::abs(number) <= 0x1p23;
    return whole ? std::optional<Dim>(static_cast<int64_t>(number)) : std::nullopt;
  }
  const Node* cast = in.node.input(slot)->producer();
  const bool holds_sizes = in.dtype(slot) == DType::F32 || in.dtype(slot) == DType::F64;
  if (!cast || !holds_sizes || (cast->op != "Cast" && cast->op != "CastLike")) {
    return std::nullopt;
  }
  const std::optional<Elements>& source = cast->input(0)->elements;
  if (!source || source->size() != 1) return std::nullopt;
  const Bounds bounds = source->front().bounds();
  const bool exact = bounds.low <= (1 << 23) && bounds.high >= -(1 << 23);
  return exact ? std::optional(source->front()) : std::nullopt;
}

/// Unknown where the precision of the arithmetic decides it.
Dim fractional_range_length(const Inference& in) {
  const auto start = in.numbers(0), limit = in.numbers(1), delta = in.numbers(2);
  for (const auto* operand : {&start, &limit, &delta}) {
    if (!*operand || (*operand)->size() != 1) return Dim::unknown();
  }
  const double span = limit->front() - start->front();
  const double wide = std::ceil(span / delta->front());
  const double narrow = std::ceil(static_cast<float>(span) / static_cast<float>(delta->front()));
  if (!(std::abs(wide) < 0x1p62) || (wide != narrow && in.dtype(0) != DType::F64)) {
    return Dim::unknown();
  }
  return std::max<int64_t>(static_cast<int64_t>(wide), 0);
}

void infer_range(Inference& in) {
  const auto start = whole_range_operand(in, 0), limit = whole_range_operand(in, 1);
  const auto delta = whole_range_operand(in, 2);
  if (delta == Dim(0)) fail("'delta' is 0");
  if (!start || !limit || !delta) return in.set_shape({fractional_range_length(in)});
  Dim length = Dim::unknown();
  if (provably_less_equal(1, *delta)) length = ceil_div(max(*limit - *start, 0), *delta);
  if (provably_less_equal(*delta, -1)) length = ceil_div(max(*start - *limit, 0), -*delta);
  in.set_shape({length});
  in.set_elements([&](Position position) { return *start + *delta * position[0]; });
}

/// The first input's shape, and its element type unless the `dtype` attribute names another.
void infer_like_input(Inference& in) {
  const int64_t* named = in.given<int64_t>("dtype");
  in.set_dtype(named ? static_cast<DType>(*named) : in.dtype(0));
  in.copy_shape(0);
}

void infer_eye_like(Inference& in) {
  in.shape(0, 2, 2);
  infer_like_input(in);
}

void infer_random(Inference& in) {
  const Ints& sizes = *in.given<Ints>("shape");
  in.set_dtype(static_cast<DType>(in.integer("dtype")));
  in.set_shape({sizes.begin(), sizes.end()});
}

void infer_multinomial(Inference& in) {
  in.set_dtype(static_cast<DType>(in.integer("dtype")));
  const Dim batch = in.shape(0, 2, 2) ? in.shape(0)->front() : Dim::unknown();
  in.set_shape({batch, in.integer("sample_size")});
}

void infer_window_function(Inference& in) {
  in.set_dtype(static_cast<DType>(in.integer("output_datatype")));
  in.set_shape({in.size(0)});
}

void infer_mel_weights(Inference& in) {
  in.set_dtype(static_cast<DType>(in.integer("output_datatype")));
  in.set_shape({floor_div(in.size(1), 2) + 1, in.size(0)});
}

constexpr StandardOps kGeneratorOps[] = {
    {"Constant@1 (; value: tensor, sparse_value: opaque, value_int: int, value_ints: ints, "
     "value_float: float, value_floats: floats, value_string: string, value_strings: strings) "
     "-> output: any",
     infer_constant},
    {"ConstantOfShape@9 (input: i64; value: tensor) -> output: any", infer_constant_of_shape},
    {"Range@11 (start: T=float|i16|index, limit: T, delta: T; stash_type: dtype = 1) -> output: T",
     infer_range},
    {"EyeLike@9 (input: number|bool; dtype: dtype, k: int = 0) -> output: number|bool",
     infer_eye_like},
    {"RandomNormal@1 (; shape: ints!, dtype: dtype = 1, mean: float = 0, scale: float = 1, "
     "seed: float) -> output: float random",
     infer_random},
    {"RandomUniform@1 (; shape: ints!, dtype: dtype = 1, low: float = 0, high: float = 1, "
     "seed: float) -> output: float random",
     infer_random},
    {"RandomNormalLike@1 (input: any; dtype: dtype, mean: float = 0, scale: float = 1, "
     "seed: float) -> output: float random",
     infer_like_input},
    {"RandomUniformLike@1 (input: any; dtype: dtype, low: float = 0, high: float = 1, "
     "seed: float) -> output: float random",
     infer_like_input},
    {"Bernoulli@15 (input: float; dtype: dtype, seed: float) -> output: number|bool random",
     infer_like_input},
    {"Multinomial@7 (input: float; dtype: dtype = 6, sample_size: int = 1, seed: float) "
     "-> output: index random",
     infer_multinomial},
    // The defaults are those of opsets 17 to 28: 25/46 and 21/46.
    {"HammingWindow@17 (size: index; output_datatype: dtype = 1, periodic: int = 1, "
     "alpha: float = 0.543478261, beta: float = 0.456521739) -> output: number",
     infer_window_function},
    {"BlackmanWindow@17 HannWindow@17 (size: index; output_datatype: dtype = 1, "
     "periodic: int = 1) -> output: number",
     infer_window_function},
    {"MelWeightMatrix@17 (num_mel_bins: I=index, dft_length: I, sample_rate: I, "
     "lower_edge_hertz: T=float, upper_edge_hertz: T; output_datatype: dtype = 1) "
     "-> output: number",
     infer_mel_weights},
};

}  // namespace

OpFamily generator_family() { return kGeneratorOps; }

}  // namespace rw
