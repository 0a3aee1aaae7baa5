// Matrix products, and Einsum as a sequence of them.

#include <cmath>
#include <numeric>

#include "engine/base/text.h"
#include "runtime/backends/reference/op_table.h"
#include "runtime/backends/reference/product.h"
#include "runtime/interface/strided.h"

namespace rw::reference {
namespace {

void mat_mul(OpCall& call) {
  const TensorView &a = call.input(0), &b = call.input(1);
  const Dims sizes = matmul_sizes(a.sizes, b.sizes);
  with_product_type(a.dtype, [&]<class T>(T) {
    matmul(call, call.read<T>(0), a.sizes, call.read<T>(1), b.sizes,
           call.write<T>(0, a.dtype, sizes));
  });
}

/// A matrix input of Gemm, turned if `attribute` says so.
template <class T>
const T* gemm_operand(OpCall& call, size_t slot, std::string_view attribute, Dims& sizes) {
  sizes = call.input(slot).sizes;
  if (sizes.size() != 2) fail("input {} needs rank 2, found shape {}", slot, to_string(sizes));
  if (!call.flag(attribute)) return call.read<T>(slot);
  std::swap(sizes[0], sizes[1]);
  return transposed(call, call.read<T>(slot), sizes[1], sizes[0]);
}

void gemm(OpCall& call) {
  const DType dtype = call.input(0).dtype;
  with_float(is_float(dtype) ? dtype : DType::F64, [&]<class T>(T) {
    Dims a_sizes, b_sizes;
    const T* a = gemm_operand<T>(call, 0, "transA", a_sizes);
    const T* b = gemm_operand<T>(call, 1, "transB", b_sizes);
    const Dims sizes = matmul_sizes(a_sizes, b_sizes);
    T* out = call.write<T>(0, dtype, sizes);
    matmul(call, a, a_sizes, b, b_sizes, out);
    const T alpha = call.float_attribute("alpha", 1), beta = call.float_attribute("beta", 1);
    const T* c = call.has(2) && beta != 0 ? call.read_expanded<T>(2, sizes) : nullptr;
    for (int64_t i = 0; i < sizes[0] * sizes[1]; ++i)
      out[i] = alpha * out[i] + (c ? beta * c[i] : 0);
  });
}

/// The rows that chose a group are multiplied by its weights together.
template <class T>
void grouped_product(OpCall& call) {
  const TensorView &x = call.input(0, 2), &w = call.input(1, 3);
  const bool turned = call.flag("transB");
  const int64_t m = x.sizes[0], k = x.sizes[1], groups = w.sizes[0], n = w.sizes[turned ? 1 : 2];
  const int64_t selections = call.input(2, 2).sizes[1];
  call.require_sizes(0, Dims{m, k});
  call.require_sizes(1, turned ? Dims{groups, n, k} : Dims{groups, k, n});
  call.require_sizes(2, Dims{m, selections});
  if (call.has(3)) call.require_sizes(3, Dims{groups, n});
  const IntSpan chosen = call.integers(2);
  const int64_t count = std::ssize(chosen);
  for (const int64_t group : chosen) {
    if (group < 0 || group >= groups) fail("group {} is out of range for {}", group, groups);
  }
  const std::span order(call.scratch<int64_t>(count), count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int64_t i) { return std::pair(chosen[i], i); });

  const T *in = call.read<T>(0), *weights = call.read<T>(1);
  const T* bias = call.has(3) ? call.read<T>(3) : nullptr;
  T* out = call.write<T>(0, x.dtype, Dims{m, selections, n});
  T *rows = call.scratch<T>(Dims{count, k}), *products = call.scratch<T>(Dims{count, n});
  T* upright = turned && count > 0 ? call.scratch<T>(Dims{k, n}) : nullptr;
  for (int64_t first = 0, end = 0; first < count; first = end) {
    const int64_t group = chosen[order[first]];
    for (; end < count && chosen[order[end]] == group; ++end) {
      std::copy_n(in + order[end] / selections * k, k, rows + (end - first) * k);
    }
    const T* matrix = weights + group * k * n;
    if (turned) copy_transposed(call, sizeof(T), Dims{n, k}, Dims{1, 0}, matrix, upright);
    matmul<T>(call, rows, Dims{end - first, k}, turned ? upright : matrix, Dims{k, n}, products);
    for (int64_t i = first; i < end; ++i) {
      for (int64_t j = 0; j < n; ++j) {
        out[order[i] * n + j] = products[(i - first) * n + j] + (bias ? bias[group * n + j] : 0);
      }
    }
  }
}

void grouped_mat_mul(OpCall& call) {
  with_float(call.input(0).dtype, [&]<class T>(T) { grouped_product<T>(call); });
}

void determinant(OpCall& call) {
  const TensorView& x = call.input(0, 2);
  const int64_t n = x.size(-1);
  if (x.size(-2) != n) fail("expected square matrices, found shape {}", to_string(x.sizes));
  const IntSpan sizes = x.sizes.first(x.rank() - 2);
  auto* out = call.write<double>(0, x.dtype, sizes);
  auto* m = call.scratch<double>(x.sizes);
  convert(x.dtype, x.data, DType::F64, m, x.count());
  for (double& product : std::span(out, element_count(sizes))) {
    product = 1;
    for (int64_t i = 0; i < n && product != 0; ++i) {
      int64_t pivot = i;
      for (int64_t row = i; row < n; ++row) {
        if (std::abs(m[row * n + i]) > std::abs(m[pivot * n + i])) pivot = row;
      }
      if (pivot != i) std::swap_ranges(m + i * n, m + (i + 1) * n, m + pivot * n);
      product *= pivot == i ? m[i * n + i] : -m[i * n + i];
      for (int64_t row = i + 1; row < n; ++row) {
        const double factor = m[row * n + i] / m[i * n + i];
        for (int64_t j = i; j < n; ++j) m[row * n + j] -= factor * m[i * n + j];
      }
    }
    m += n * n;
  }
}

/// Labels are numbers below 64: letters in ASCII order, then an ellipsis's axes from its end.
constexpr int kLetterLabels = 52, kLabelCount = 64;
using LabelSet = uint64_t;
using ByLabel = std::array<int64_t, kLabelCount>;

LabelSet label_set(IntSpan labels) {
  LabelSet set = 0;
  for (const int64_t label : labels) set |= LabelSet{1} << label;
  return set;
}

Dims labels_in(LabelSet set) {
  Dims labels;
  for (; set != 0; set &= set - 1) labels.push_back(std::countr_zero(set));
  return labels;
}

Dims parse_einsum_term(std::string_view term, int64_t ellipsis_rank) {
  if (ellipsis_rank > kLabelCount - kLetterLabels) fail("the ellipsis covers too many axes");
  Dims labels;
  for (size_t i = 0; i < term.size(); ++i) {
    const char letter = term[i];
    if (term.substr(i).starts_with("...")) {
      for (int64_t back = ellipsis_rank; back-- > 0;) labels.push_back(kLetterLabels + back);
      i += 2;
    } else if ((letter >= 'A' && letter <= 'Z') || (letter >= 'a' && letter <= 'z')) {
      labels.push_back(letter >= 'a' ? letter - 'a' + 26 : letter - 'A');
    } else if (letter != ' ') {
      fail("cannot read the term \"{}\"", printable(term));
    }
  }
  return labels;
}

struct Equation {
  explicit Equation(OpCall& call);
  Dims sizes_of(IntSpan labels) const {
    Dims found;
    for (const int64_t label : labels) found.push_back(sizes[label]);
    return found;
  }

  Dims* inputs;
  Dims output;
  ByLabel sizes;
};

Equation::Equation(OpCall& call) : inputs(call.scratch<Dims>(std::ssize(call.inputs()))) {
  const auto* given = call.attributes().get_if<std::string>("equation");
  if (!given) fail("the attribute 'equation' is missing");
  const std::string_view text = *given;
  const size_t arrow = text.find("->");
  std::string_view terms = text.substr(0, arrow);
  if (std::ranges::count(terms, ',') + 1 != std::ssize(call.inputs())) {
    fail("\"{}\" does not have a term for each input", printable(text));
  }
  sizes.fill(1);
  LabelSet seen = 0, repeated = 0;
  for (size_t slot = 0; slot < call.inputs().size(); ++slot) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const IntSpan shape = call.input(slot).sizes;
    const int64_t unnamed = std::ssize(shape) - std::ssize(parse_einsum_term(term, 0));
    const Dims& labels = *new (inputs + slot) Dims(parse_einsum_term(term, unnamed));
    if (labels.size() != shape.size())
      fail("\"{}\" does not fit {}", printable(term), to_string(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      sizes[labels[axis]] = broadcast_sizes(Dims{sizes[labels[axis]]}, Dims{shape[axis]})[0];
      repeated |= seen & LabelSet{1} << labels[axis];
      seen |= LabelSet{1} << labels[axis];
    }
  }
  const bool implicit = arrow == std::string_view::npos;
  output = parse_einsum_term(implicit ? "..." : text.substr(arrow + 2),
                             std::popcount(seen >> kLetterLabels));
  if (implicit) output.append(labels_in(seen & ~repeated & ((LabelSet{1} << kLetterLabels) - 1)));
  if ((label_set(output) & ~seen) != 0 || std::popcount(label_set(output)) != std::ssize(output)) {
    fail("the result of \"{}\" has a repeated or unknown letter", printable(text));
  }
}

/// A tensor addressed by label. Repeated labels add their strides, which gives the diagonal.
template <class T>
struct Labelled {
  Labelled(const T* items, IntSpan labels, IntSpan sizes) : data(items), set(label_set(labels)) {
    const Dims dense = broadcast_strides(sizes, sizes);
    for (size_t axis = 0; axis < labels.size(); ++axis) strides[labels[axis]] += dense[axis];
  }
  /// Writes it densely, with its axes in the order of `labels`.
  T* arrange(OpCall& call, const Equation& equation, IntSpan labels, T* target = nullptr) const {
    Dims steps;
    for (const int64_t label : labels) steps.push_back(strides[label]);
    const Dims sizes = equation.sizes_of(labels);
    if (!target) target = call.scratch<T>(sizes);
    gather_strided(call, sizeof(T), sizes, data, steps, target);
    return target;
  }

  const T* data;
  LabelSet set;
  ByLabel strides{};
};

/// The product of `a` and `b`, summed over the labels that are not `needed` later.
template <class T>
Labelled<T> contract(OpCall& call, const Equation& equation, const Labelled<T>& a,
                     const Labelled<T>& b, LabelSet needed) {
  const Dims batch = labels_in(a.set & b.set & needed),
             summed = labels_in((a.set | b.set) & ~needed);
  const Dims rows = labels_in(a.set & ~b.set & needed),
             columns = labels_in(b.set & ~a.set & needed);
  const auto count = [&](IntSpan labels) { return element_count(equation.sizes_of(labels)); };
  const Dims labels = Dims(batch).append(rows).append(columns), sizes = equation.sizes_of(labels);
  T* product = call.scratch<T>(sizes);
  matmul<T>(call, a.arrange(call, equation, Dims(batch).append(rows).append(summed)),
            Dims{count(batch), count(rows), count(summed)},
            b.arrange(call, equation, Dims(batch).append(summed).append(columns)),
            Dims{count(batch), count(summed), count(columns)}, product);
  return {product, labels, sizes};
}

void einsum(OpCall& call) {
  const Equation equation(call);
  const size_t count = call.inputs().size();
  with_product_type(call.input(0).dtype, [&]<class T>(T) {
    const T one = 1;
    Labelled<T> total(&one, {}, {});
    for (size_t slot = 0; slot < count; ++slot) {
      LabelSet needed = label_set(equation.output);
      for (size_t later = slot + 1; later < count; ++later)
        needed |= label_set(equation.inputs[later]);
      const Labelled<T> next(call.read<T>(slot), equation.inputs[slot], call.input(slot).sizes);
      total = slot == 0 && (next.set & ~needed) == 0
                  ? next
                  : contract(call, equation, total, next, needed);
    }
    total.arrange(call, equation, equation.output,
                  call.write<T>(0, call.input(0).dtype, equation.sizes_of(equation.output)));
  });
}

}  // namespace

OpEntries matrix_ops() {
  return {{"Det", determinant},
          {"Einsum", einsum},
          {"Gemm", gemm},
          {"GroupedMatMul", grouped_mat_mul},
          {"MatMul", mat_mul}};
}

}  // namespace rw::reference
