#include "tests/runtime/cpu/trial.h"

namespace rw {

TEST_CASE("Conv with each kind of padding, in groups, and in one dimension") {
  for (const DType dtype : kFloatTypes) {
    Trial t(dtype);
    Value* x = t.input({2, 4, 9, 8});
    for (const char* padding : {"SAME_UPPER", "SAME_LOWER", "VALID"}) {
      t.output("Conv", {x, t.constant({5, 4, 2, 3})},
               {{"auto_pad", padding}, {"strides", Ints{1, 2}}});
    }
    t.output(
        "Conv", {x, t.constant({6, 2, 3, 2}), t.constant({6})},
        activated("Relu", {{"group", 2}, {"pads", Ints{0, 1, 2, 3}}, {"dilations", Ints{2, 1}}}));
    t.output("Conv", {t.input({2, 3, 21}), t.constant({4, 3, 5})}, {{"pads", Ints{2, 1}}});
    t.output("rw.ConvAdd", {x, t.constant({3, 4, 1, 1}), nullptr, t.input({2, 3, 9, 8})},
             activated("Tanh"));
    t.expect("direct_conv");
  }
}

TEST_CASE("a residual that broadcasts leaves rw.ConvAdd to its body") {
  Trial t;
  t.output("rw.ConvAdd",
           {t.input({1, 2, 3, 3}), t.constant({4, 2, 3, 3}), nullptr, t.input({1, 4, 3, 3})});
  t.output("rw.ConvAdd",
           {t.input({1, 2, 3, 3}), t.constant({4, 2, 1, 1}), nullptr, t.input({4, 1, 1})});
  t.expect("arithmetic, direct_conv");
}

TEST_CASE("GroupNorm under its three names, alone and between convolutions") {
  for (const DType dtype : kFloatTypes) {
    Trial t(dtype);
    t.output("rw.GroupNorm", {t.input({2, 6, 7})}, {{"num_groups", 2}});
    t.output("InstanceNormalization", {t.input({2, 3, 4, 5}), t.input({3}), t.input({3})},
             activated("Relu"));
    t.output("GroupNormalization", {t.input({2, 4, 9}), t.constant({4}), t.constant({4})},
             {{"num_groups", 2}});
    Value* image = t.node("Conv", {t.input({2, 3, 9, 8}), t.constant({6, 3, 1, 1})});
    Value* normal = t.node("rw.GroupNorm", {image, t.constant({6}), t.constant({6})},
                           activated("Swish", {{"num_groups", 3}}));
    t.output("Conv", {normal, t.constant({2, 6, 1, 1})});
    t.expect("direct_conv, group_norm");
  }
}

TEST_CASE("pools, with windows that reach past the padding") {
  Trial t;
  Value* x = t.input({2, 5, 8, 7});
  Attributes window{{"kernel_shape", Ints{3, 2}},
                    {"strides", Ints{2, 2}},
                    {"pads", Ints{1, 0, 1, 0}},
                    {"ceil_mode", 1}};
  t.output("MaxPool", {x}, window).output("AveragePool", {x}, window);
  window.set("count_include_pad", 1);
  t.output("AveragePool", {x}, window);
  t.output("MaxPool", {t.input({1, 2, 9})}, {{"kernel_shape", Ints{2}}, {"dilations", Ints{3}}});
  t.output("GlobalAveragePool", {x});
  t.expect("mean, pool");
}

TEST_CASE("images pass between kernels in either layout, whichever of them is also read outside") {
  const Attributes same{{"pads", Ints{1, 1, 1, 1}}};
  for (size_t exposed = 0; exposed <= 8; ++exposed) {
    INFO("exposed ", exposed);
    Trial t;
    std::vector<Value*> v;
    v.push_back(t.node("Conv", {t.input({2, 3, 11, 10}), t.constant({32, 3, 1, 1})}));
    v.push_back(
        t.node("MaxPool", {v[0]}, {{"kernel_shape", Ints{3, 3}}, {"pads", Ints{1, 1, 1, 1}}}));
    v.push_back(t.node("rw.ConvAdd", {v[1], t.constant({32, 32, 3, 3}), nullptr, v[0]}, same));
    v.push_back(t.node("Tanh", {v[2]}));
    v.push_back(t.node("Mul", {v[3], t.node("GlobalAveragePool", {v[3]})}));
    v.push_back(t.node("Add", {t.node("Sub", {t.constant({10}), v[4]}), v[1]}));
    v.push_back(t.node("Conv", {v[5], t.constant({32, 1, 3, 3})},
                       {{"group", 32}, {"pads", Ints{1, 1, 1, 1}}}));
    v.push_back(t.node("rw.ConvAdd", {v[3], t.constant({32, 32, 1, 1}), nullptr, v[6]}));
    t.output("ReduceMean",
             {t.node("Mul", {v[7], t.constant({11, 10})}), t.constant(Tensor::list({3, 2}))});
    if (exposed < v.size()) t.output("Neg", {v[exposed]});
    t.tolerance = 1e-4;
    const std::set<std::string> kernels = t.compare();
    CHECK((kernels.contains("winograd_2x2") && kernels.contains("depthwise_conv")));
  }
}

}  // namespace rw
