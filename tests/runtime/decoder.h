#pragma once

// Models with state, and a way to step through them with that state carried and passed by hand.

#include <map>

#include "tests/runtime/models.h"

namespace rw {

/// Attention with a cache, between lookups that fail for an id past 9: `ids` before it, and `late`
/// after it. GroupQueryAttention also takes `lengths` and a mask that is as long as the cache.
inline void draft_decoder(Draft& g, bool is_grouped_op) {
  const Dim batch = named("batch");
  Value* ids = g.in("ids", {batch, named("seq")}, DType::I64);
  Value *past_k = g.in("past_k", {batch, 2, named("past"), 16}),
        *past_v = g.in("past_v", {batch, 2, named("past"), 16});
  Value* qkv = g("Gather", {g.weights({10, 128}), ids});
  const auto grouped = [&] {
    Value* mask = g.in("mask", {batch, named("total")}, DType::I32);
    Value* total = g("Cast", {g.size(mask, 1)}, {{"to", int64_t{6}}});
    return g.node("com.microsoft.GroupQueryAttention",
                  {qkv, nullptr, nullptr, past_k, past_v, g.in("last", {batch}, DType::I32), total},
                  {{"num_heads", int64_t{4}}, {"kv_num_heads", int64_t{2}}}, 3);
  };
  const Node* attention = is_grouped_op ? grouped()
                                        : g.node("rw.Attention",
                                                 {qkv, nullptr, nullptr, nullptr, nullptr, nullptr,
                                                  nullptr, nullptr, past_k, past_v},
                                                 {{"heads", int64_t{4}},
                                                  {"kv_heads", int64_t{2}},
                                                  {"causal", int64_t{1}},
                                                  {"merged", int64_t{1}}},
                                                 3);
  attention->output(1)->name = "k";
  g.out(attention->output(1));
  g.out(g("Gather", {attention->output(0), g.in("late", {1}, DType::I64)}, {{"axis", int64_t{2}}}));
  attention->output(2)->name = "v";
  g.out(attention->output(2));
}

/// Runs a session that carries its cache beside one that is handed it, and compares them.
class Decoding {
 public:
  Decoding(bool is_grouped_op, const CompileOptions& options)
      : is_grouped_op_(is_grouped_op),
        session(compiled(options), {{"k", "past_k"}, {"v", "past_v"}}),
        plain_(compiled({.device = Device::Reference})) {
    start(0);
  }

  /// The next step is given a cache of this length.
  void start(int64_t rows) {
    cache_ = {{"past_k", noise({2, 2, rows, 16})},
              {"past_v", noise({2, 2, rows, 16}, DType::F32, 2)}};
    is_given_ = true;
  }

  /// Under GroupQueryAttention, the second sequence is `shorter` by so many tokens.
  NamedTensors inputs(int64_t tokens, double late = 5, int64_t shorter = 0) const {
    const int64_t total = cache_[0].tensor.sizes()[2] + tokens;
    NamedTensors given{{"ids", make(DType::I64, {2, tokens},
                                    Numbers(2 * tokens, static_cast<double>(total % 10)))},
                       {"late", make(DType::I64, {1}, {late})}};
    if (is_given_) given.insert(given.end(), cache_.begin(), cache_.end());
    if (!is_grouped_op_) return given;
    given.push_back({"mask", Tensor::zeros(DType::I32, {2, total})});
    given.push_back({"last", Tensor::from_integers(DType::I32, {2},
                                                   std::array{total - 1, total - 1 - shorter})});
    return given;
  }

  void step(int64_t tokens) {
    const NamedTensors found = session.run(inputs(tokens));
    is_given_ = true;
    const NamedTensors wanted = plain_.run(inputs(tokens));
    is_given_ = false;
    REQUIRE(found.size() == 1);
    CHECK(found[0].name == wanted[1].name);
    CHECK(is_close(found[0].tensor, wanted[1].tensor));
    cache_[0].tensor = wanted[0].tensor;
    cache_[1].tensor = wanted[2].tensor;
  }

 private:
  CompiledModel compiled(const CompileOptions& options) const {
    Draft g;
    draft_decoder(g, is_grouped_op_);
    return CompiledModel(g.model.clone(), options);
  }

  bool is_grouped_op_, is_given_ = true;
  NamedTensors cache_;

 public:
  Session session;

 private:
  Session plain_;
};

}  // namespace rw
