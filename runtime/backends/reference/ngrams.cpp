// TfIdfVectorizer on integer tokens: counts the n-grams of a pool in each row.

#include "runtime/backends/reference/op_table.h"
#include "runtime/interface/op_call.h"

namespace rw::reference {
namespace {

struct Ngram {
  IntSpan tokens;
  /// Where in a row of the result it is counted.
  int64_t column;
};

bool tokens_before(IntSpan a, IntSpan b) { return std::ranges::lexicographical_compare(a, b); }

/// The pool's n-grams, sorted.
std::span<const Ngram> ngram_pool(OpCall& call) {
  const IntSpan pool = call.ints_attribute("pool_int64s");
  const IntSpan starts = call.ints_attribute("ngram_counts");
  const IntSpan columns = call.ints_attribute("ngram_indexes");
  const std::span ngrams(call.scratch<Ngram>(std::ssize(columns)), columns.size());
  size_t count = 0;
  for (int64_t length = 1; length <= std::ssize(starts); ++length) {
    const int64_t first = starts[length - 1];
    const int64_t end = length < std::ssize(starts) ? starts[length] : std::ssize(pool);
    if (first < 0 || first > end || end > std::ssize(pool) || (end - first) % length != 0) {
      fail("'ngram_counts' does not divide the pool into n-grams");
    }
    for (int64_t place = first; place < end; place += length, ++count) {
      if (count == columns.size() || columns[count] < 0) {
        fail("'ngram_indexes' has no column for n-gram {}", count);
      }
      ngrams[count] = {pool.subspan(place, length), columns[count]};
    }
  }
  std::ranges::sort(ngrams.first(count), tokens_before, &Ngram::tokens);
  return ngrams.first(count);
}

void tf_idf_vectorizer(OpCall& call) {
  const TensorView& x = call.input(0, 1);
  if (x.rank() > 2) fail("the tokens need rank 1 or 2, found shape {}", to_string(x.sizes));
  const std::span<const Ngram> pool = ngram_pool(call);
  if (pool.empty()) fail("'pool_int64s' holds no n-gram");
  const int64_t length = x.size(-1), rows = x.rank() == 2 ? x.sizes[0] : 1;
  const int64_t shortest = std::max<int64_t>(call.int_attribute("min_gram_length"), 1);
  const int64_t longest = std::min(call.int_attribute("max_gram_length"), length);
  const int64_t widest = std::clamp<int64_t>(call.int_attribute("max_skip_count"), 0, length) + 1;
  const int64_t width =
      checked_extent(std::ranges::max(call.ints_attribute("ngram_indexes")), "the column") + 1;
  const std::string_view mode = call.choice("mode", {"TF", "IDF", "TFIDF"});
  const Floats* weights = mode == "TF" ? nullptr : call.attributes().get_if<Floats>("weights");
  if (weights && std::ssize(*weights) < width) fail("'weights' needs {} values", width);
  Dims sizes(x.sizes);
  sizes.back() = width;
  auto* out = call.write<float>(0, DType::F32, sizes);
  const int64_t* tokens = call.integers(0).data();
  auto* sought = call.scratch<int64_t>(length);
  for (int64_t row = 0; row < rows; ++row, tokens += length, out += width) {
    std::fill_n(out, width, 0.F);
    for (int64_t n = shortest; n <= longest; ++n) {
      for (int64_t step = 1; step <= (n == 1 ? 1 : widest); ++step) {
        for (int64_t first = 0; first + (n - 1) * step < length; ++first) {
          for (int64_t i = 0; i < n; ++i) sought[i] = tokens[first + i * step];
          const auto found =
              std::ranges::equal_range(pool, IntSpan(sought, n), tokens_before, &Ngram::tokens);
          if (!found.empty()) ++out[found.front().column];
        }
      }
    }
    for (int64_t i = 0; i < width; ++i) {
      out[i] = (mode == "IDF" ? std::min(out[i], 1.F) : out[i]) * (weights ? (*weights)[i] : 1);
    }
  }
}

}  // namespace

OpEntries ngram_ops() { return {{"TfIdfVectorizer", tf_idf_vectorizer}}; }

}  // namespace rw::reference
