// Matrix products.

#include <algorithm>
#include <array>

#include "engine/base/text.h"
#include "engine/ops/standard/families.h"

namespace rw {
namespace {

void infer_product_of(Inference& in, size_t left, size_t right) {
  if (!in.shape(left, 1) || !in.shape(right, 1)) return;
  const std::span<const Dim> a = *in.shape(left), b = *in.shape(right);
  same_size(a.back(), b[b.size() == 1 ? 0 : b.size() - 2], "the inner sizes");
  const auto batch = [](std::span<const Dim> dims) {
    return dims.first(std::max<size_t>(dims.size(), 2) - 2);
  };
  Shape shape = in.broadcast(batch(a), batch(b));
  shape.reserve(shape.size() + 2);
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  in.set_shape(std::move(shape));
}

void infer_matmul(Inference& in) { infer_product_of(in, 0, 1); }

void infer_gemm(Inference& in) {
  const auto oriented = [&](size_t slot, std::string_view transposed) {
    Shape shape = in.shape(slot, 2, 2) ? *in.shape(slot) : unknown_shape(2);
    if (in.integer(transposed) != 0) std::swap(shape[0], shape[1]);
    return shape;
  };
  const Shape a = oriented(0, "transA"), b = oriented(1, "transB");
  same_size(a[1], b[0], "the inner sizes");
  Shape shape{a[0], b[1]};
  if (in.shape(2)) check_broadcasts_to(*in.shape(2), shape, "'C'");
  in.set_shape(std::move(shape));
}

void infer_grouped_matmul(Inference& in) {
  const auto shape = [&](size_t slot, size_t rank) {
    return in.shape(slot, rank, rank) ? *in.shape(slot) : unknown_shape(rank);
  };
  const Shape rows = shape(0, 2), selections = shape(2, 2);
  Shape weights = shape(1, 3);
  if (in.integer("transB") != 0) std::swap(weights[1], weights[2]);
  same_size(rows[1], weights[1], "the inner sizes");
  if (const Shape* bias = in.shape(3, 2, 2)) {
    same_size(bias->front(), weights[0], "the groups of the bias and of the weights");
    same_size(bias->back(), weights[2], "the columns of the bias and of the weights");
  }
  in.set_shape({same_size(rows[0], selections[0], "the rows of the input and of the indices"),
                selections[1], weights[2]});
}

void infer_determinant(Inference& in) {
  const Shape* input = in.shape(0, 2);
  if (!input) return;
  same_size(input->back(), input->end()[-2], "the sides of the matrix");
  in.set_shape({input->begin(), input->end() - 2});
}

/// The sizes of an Einsum's labels. An ellipsis is the label '.'.
class EinsumLabels {
 public:
  explicit EinsumLabels(const Inference& in) : in_(in) {}

  void bind(std::string_view term, std::span<const Dim> dims) {
    const size_t dot = term.find('.');
    const bool spread = dot != std::string_view::npos;
    const size_t named = term.size() - (spread ? 1 : 0);
    if (spread ? dims.size() < named || term.rfind('.') != dot : dims.size() != named) {
      fail("the labels '{}' do not fit rank {}", term, dims.size());
    }
    for (const char label : term) {
      const size_t count = label == '.' ? dims.size() - (term.size() - 1 - dot) : 1;
      sizes_[label] = in_.broadcast(sizes_[label], dims.first(count));
      ++uses_[label];
      dims = dims.subspan(count);
    }
  }

  /// The ellipsis, then the labels that occur once, in alphabetical order.
  std::string implied_result() const {
    std::string term = ".";
    for (char label = 'A'; label <= 'z'; ++label) {
      if (uses_[label] == 1) term += label;
    }
    return term;
  }

  Shape shape_of(std::string_view term) const {
    Shape shape;
    for (const char label : term) {
      if (label != '.' && uses_[label] == 0) fail("no input has the label '{}'", label);
      shape.insert(shape.end(), sizes_[label].begin(), sizes_[label].end());
    }
    return shape;
  }

 private:
  const Inference& in_;
  std::array<Shape, 128> sizes_;
  std::array<int, 128> uses_{};
};

/// The inputs' terms, and the result's if the equation has one.
std::pair<Strings, std::optional<std::string>> einsum_terms(std::string_view equation) {
  Strings inputs(1);
  std::optional<std::string> result;
  for (std::string_view rest = equation; !rest.empty();) {
    std::string& term = result ? *result : inputs.back();
    const char next = rest[0];
    const size_t length = rest.starts_with("...") ? 3 : rest.starts_with("->") ? 2 : 1;
    if (length == 3 || ('a' <= next && next <= 'z') || ('A' <= next && next <= 'Z')) {
      term += next;
    } else if (length == 2 && !result) {
      result.emplace();
    } else if (next == ',' && !result) {
      inputs.emplace_back();
    } else if (next != ' ') {
      fail("the equation '{}' is malformed", printable(equation));
    }
    rest.remove_prefix(length);
  }
  return {std::move(inputs), std::move(result)};
}

void infer_einsum(Inference& in) {
  const auto [terms, result] = einsum_terms(in.text("equation"));
  if (terms.size() != in.node.inputs().size()) {
    fail("the equation is for {}", counted(std::ssize(terms), "input"));
  }
  EinsumLabels labels(in);
  for (size_t slot = 0; slot < terms.size(); ++slot) {
    if (!in.shape(slot)) return;
    labels.bind(terms[slot], *in.shape(slot));
  }
  in.set_shape(labels.shape_of(result ? *result : labels.implied_result()));
}

constexpr StandardOps kMatrixOps[] = {
    {"MatMul@1 (A: T=wide, B: T) -> Y: T", infer_matmul},
    {"Gemm@1 (A: T=wide, B: T, C?: T; alpha: float = 1, beta: float = 1, transA: int = 0, "
     "transB: int = 0) -> Y: T",
     infer_gemm},
    {"GroupedMatMul@29 (input: T=float, weights: T, group_indices: index, bias?: T; "
     "transB: int = 0) -> output: T",
     infer_grouped_matmul},
    {"MatMulInteger@10 (A: T=byte, B: U=byte, a_zero_point?: T, b_zero_point?: U) -> Y: i32",
     infer_matmul},
    {"QLinearMatMul@10 (a: T=byte|float8, a_scale: S=f32|f16|bf16, a_zero_point: T, "
     "b: U=byte|float8, b_scale: S, b_zero_point: U, y_scale: S, y_zero_point: V=byte|float8) "
     "-> y: V",
     [](Inference& in) { infer_product_of(in, 0, 3); }},
    {"Einsum@12 (Inputs...: T=number; equation: string!) -> Output: T", infer_einsum},
    {"Det@11 (X: T=float) -> Y: T", infer_determinant},
};

}  // namespace

OpFamily matrix_family() { return kMatrixOps; }

}  // namespace rw
