// Sequences, optionals, text and signals. Most of their shapes come from what the file declares.

#include "engine/base/text.h"
#include "engine/ops/sequence_items.h"
#include "engine/ops/standard/families.h"

namespace rw {
namespace {

void infer_scalar(Inference& in) { in.set_shape({}); }

/// The size of part `index` of an axis of `size` that SplitToSequence cuts.
Dim sequence_part_size(const Value* split, Dim size, std::optional<int64_t> index) {
  if (!split) return 1;
  if (!split->elements || !index) return Dim::unknown();
  const Elements& lengths = *split->elements;
  if (split->type.rank() == 0) {
    return *index < 0 ? Dim::unknown() : min(lengths[0], size - lengths[0] * *index);
  }
  const int64_t count = std::ssize(lengths);
  if (*index < -count || *index >= count) fail("position {} is out of range", *index);
  return lengths[*index < 0 ? *index + count : *index];
}

/// Exporters write `split` and `unbind` as SplitToSequence and SequenceAt.
void infer_sequence_at(Inference& in) {
  const Node* cut = in.node.input(0)->producer();
  if (!cut || cut->op != "SplitToSequence" || !cut->input(0)) {
    in.node.output()->type = item_type(*in.node.input(0));
    return;
  }
  const Type& whole = cut->input(0)->type;
  in.set_dtype(whole.dtype);
  if (!whole.shape) return;
  Shape shape = *whole.shape;
  const size_t axis = checked_axis(cut->attributes.get_or<int64_t>("axis", 0), shape.size());
  const Dim index = in.size(1);
  shape[axis] =
      sequence_part_size(cut->input(1), shape[axis],
                         index.is_constant() ? std::optional(index.value()) : std::nullopt);
  if (cut->attributes.get_or<int64_t>("keepdims", 1) == 0) {
    // ONNX ignores `keepdims` beside a length. PyTorch's `unbind` relies on ONNX Runtime, which
    // heeds it beside a scalar.
    const Value* split = cut->input(1);
    if (split && (split->type.rank() != 0 || split->elements != Elements{1})) return;
    shape.erase(shape.begin() + static_cast<int64_t>(axis));
  }
  in.set_shape(std::move(shape));
}

void infer_concat_from_sequence(Inference& in) {
  Type item = item_type(*in.node.input(0));
  in.set_dtype(item.dtype);
  if (!item.shape) return;
  Shape& shape = *item.shape;
  const bool stacks = in.integer("new_axis") != 0;
  const size_t axis = checked_axis(in.integer("axis"), shape.size() + (stacks ? 1 : 0));
  if (stacks) shape.insert(shape.begin() + static_cast<int64_t>(axis), 1);
  shape[axis] = Dim::unknown();
  in.set_shape(std::move(shape));
}

/// The op also takes a tensor, which it passes on.
void infer_optional_element(Inference& in) {
  const Value* contents = in.node.input(0);
  if (const Node* wrap = contents->producer(); wrap && wrap->op == "Optional")
    contents = wrap->input(0);
  if (contents) in.node.output()->type = contents->type;
}

void infer_sequence_map(Inference& in) {
  Graph& body = **in.given<Subgraph>("body");
  const size_t inputs = in.node.inputs().size(), results = in.node.outputs().size();
  if (body.inputs().size() != inputs || body.outputs().size() != results) {
    fail("'body' must have {} and {}, not {} and {}", counted(inputs, "input"),
         counted(results, "output"), body.inputs().size(), body.outputs().size());
  }
  for (size_t slot = 0; slot < inputs; ++slot) {
    const Value& given = *in.node.input(slot);
    const Type type = given.type.dtype == DType::Undefined ? item_type(given) : given.type;
    if (type.dtype != DType::Undefined) body.inputs()[slot]->type = type;
  }
  infer_foreign_subgraphs(in.scope, in.node);
}

void infer_short_time_transform(Inference& in) {
  const Shape* signal = in.shape(0, 2, 3);
  if (!signal) return;
  const Dim frame = in.has(3)           ? in.size(3)
                    : in.shape(2, 1, 1) ? in.shape(2)->front()
                                        : Dim::unknown();
  const Dim frames = floor_div((*signal)[1] - frame, in.size(1)) + 1;
  in.set_shape(
      {signal->front(), frames, in.integer("onesided") != 0 ? floor_div(frame, 2) + 1 : frame, 2});
}

constexpr StandardOps kSequenceOps[] = {
    {"SequenceEmpty@11 (; dtype: dtype) -> output: sequence"},
    {"SequenceConstruct@11 (inputs...: T=any) -> output_sequence: sequence"},
    {"SequenceInsert@11 (input_sequence: any, tensor: any, position?: index) "
     "-> output_sequence: sequence"},
    {"SequenceErase@11 (input_sequence: any, position?: index) -> output_sequence: sequence"},
    {"SequenceAt@11 (input_sequence: any, position: index) -> tensor: any", infer_sequence_at},
    {"SequenceLength@11 (input_sequence: any) -> length: i64", infer_scalar},
    {"SplitToSequence@11 (input: any, split?: index; axis: int of input = 0, keepdims: int = 1) "
     "-> output_sequence: sequence"},
    {"ConcatFromSequence@11 (input_sequence: any; axis: int! of output, new_axis: int = 0) "
     "-> concat_result: any",
     infer_concat_from_sequence},
    {"SequenceMap@17 (input_sequence: any, additional_inputs...: any; body: graph!) "
     "-> out_sequence...: sequence",
     infer_sequence_map},
    {"Optional@15 (input?: any; type: opaque) -> output: sequence"},
    {"OptionalGetElement@15 (input: any) -> output: any", infer_optional_element},
    {"OptionalHasElement@15 (input?: any) -> output: bool", infer_scalar},

    {"StringNormalizer@10 (X: string; case_change_action: {LOWER UPPER NONE} = NONE, "
     "is_case_sensitive: int = 0, locale: string, stopwords: strings) -> Y: string"},
    {"StringSplit@20 (X: string; delimiter: string, maxsplit: int) -> Y: string, Z: i64",
     [](Inference& in) { in.copy_shape(0, 1); }},
    {"TfIdfVectorizer@9 (X: index|string; mode: {TF IDF TFIDF}!, min_gram_length: int!, "
     "max_gram_length: int!, max_skip_count: int!, ngram_counts: ints!, ngram_indexes: ints!, "
     "pool_int64s: ints, pool_strings: strings, weights: floats) -> Y: f32"},

    {"DFT@17 (input: T=float, dft_length?: index, axis?: i64 of input; inverse: int = 0, "
     "onesided: int = 0) -> output: T"},
    {"STFT@17 (signal: T=float, frame_step: I=index, window?: T, frame_length?: I; "
     "onesided: int = 1) -> output: T",
     infer_short_time_transform},
};

}  // namespace

OpFamily sequence_family() { return kSequenceOps; }

}  // namespace rw
