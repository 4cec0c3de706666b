// What quantized nodes are refused for, and the form that they are lowered to.
#include "tests/importer/imports.h"

#include <cmath>

namespace quench::testing {
namespace {

NamedArrays parameters(const NamedArrays &replacements = {}) {
    NamedArrays arrays = replacements;
    arrays.insert({{"s", scalar(0.5F)},
                   {"z", scalar(Type::u8, 3)},
                   {"w", Array::zeros(Type::s8, {32, 4, 3, 3})},
                   {"sw", scalar(0.25F)},
                   {"zw", scalar(Type::s8, 0)}});
    return arrays;
}

std::string conv(const std::string &attributes = "", const std::string &shape = "1,4,8,8") {
    return fmt::format("g (uint8[{}] x) => (y) {{ [conv_3] y = QLinearConv {} (x, s, z, w, sw, zw, s, z) }}", shape,
                       attributes);
}

/// The nodes that a run computes.
std::vector<const Node *> computed_nodes(const Graph &graph) {
    std::vector<const Node *> nodes;
    for (const Node *node : graph.live_nodes()) {
        if (!node->is_constant && !std::holds_alternative<Input>(node->definition)) nodes.push_back(node);
    }
    return nodes;
}

} // namespace

TEST_CASE("a constant scale must be positive and finite") {
    for (const float scale : {0.0F, -0.5F, NAN, INFINITY}) {
        CHECK(rejection(conv(), parameters({{"sw", scalar(scale)}})) ==
              Contains(fmt::format("weight scale is {}, expected a positive, finite number", scale).c_str()));
        CHECK(rejection("g (float[4] x) => (y) { y = QuantizeLinear(x, s) }", {{"s", scalar(scale)}}) ==
              Contains("expected a positive, finite number"));
    }
}

TEST_CASE("a convolution is refused with what was found and what would work") {
    CHECK(rejection(conv(), parameters({{"sw", Random(1).array(Type::f32, {16}, 1, 2)}})) ==
          "node 'conv_3' (QLinearConv): weight scale has 16 values, expected 1 or 32 (one per output channel)");
    CHECK(rejection(conv("", "1,5,8,8"), parameters()) == Contains("the input has 5 channels, expected 4"));
    CHECK(rejection(conv("", "1,4,2,8"), parameters()) == Contains("a window of 3 does not fit axis 2"));
    CHECK(rejection(conv("<strides = [0, 1]>"), parameters()) == Contains("strides is [0, 1], expected values from 1"));
    CHECK(rejection(conv("<pads = [1, 1]>"), parameters()) == Contains("pads has 2 values, expected 4"));
    CHECK(rejection(conv("<group = 3>"), parameters()) == Contains("a multiple of 3 output channels"));
    CHECK(rejection(conv("<kernel_shape = [1, 1]>"), parameters()) == Contains("that of the weights is [3, 3]"));
    CHECK(rejection(conv(R"(<auto_pad = "SAME">)"), parameters()) == Contains("auto_pad is 'SAME'"));
}

TEST_CASE("com.microsoft nodes, which have no schema, are checked too") {
    const auto node = [](const std::string &text) {
        return rejection("g (uint8[1,2,4,4] x, float[4] f) => (y) { y = com.microsoft." + text + " }", parameters());
    };
    CHECK(node("QLinearSigmoid(f, s, z, s, z)") == Contains("input is float32, expected uint8 or int8"));
    CHECK(node("QLinearSigmoid(x, s, zw, s, z)") == Contains("zero point is int8, expected uint8"));
    CHECK(node("QLinearSigmoid(x, f, z, s, z)") == Contains("input scale has 4 values, expected 1"));
    CHECK(node("QLinearAdd(x, s, z)") == Contains("input 3 (counting from 0) is missing"));
    CHECK(node("QLinearSoftmax(x, s, z, s, z)") == Contains("attribute 'opset' is missing"));
    CHECK(node("QLinearConcat <axis = 0> (s, z, x, s)") == Contains("3 for each part"));
    CHECK(node("QLinearAveragePool <kernel_shape = [2, 2], pads = [2, 0, 0, 0]> (x, s, z, s, z)") ==
          Contains("below the window's size of 2"));
}

TEST_CASE("ports report constant parameters per tensor") {
    const Graph graph = imported(R"(g (uint8[4] x) => (y, f) {
        f = DequantizeLinear(x, s, z)
        q = QuantizeLinear(f, sw, zw)
        y = Flatten(q)
    })",
                                 parameters());
    CHECK(graph.inputs.at(0).scale == 0.5F);
    CHECK(graph.inputs.at(0).zero_point == 3);
    CHECK(graph.outputs.at(0).scale == 0.25F);
    CHECK(graph.outputs.at(1).scale == 0);
}

TEST_CASE("a QDQ network computes no float tensor, and each product once") {
    const Graph graph = imported(R"(g (uint8[1,4,8,8] x) => (y) {
        fx = DequantizeLinear(x, s, z)
        fw = DequantizeLinear(w, sw, zw)
        [conv] c = Conv(fx, fw)
        r = Relu(c)
        q1 = QuantizeLinear(r, s, z)
        q2 = QuantizeLinear(r, s, z)
        f1 = DequantizeLinear(q1, s, z)
        f2 = DequantizeLinear(q2, s, z)
        joined = Concat <axis = 1> (f1, f2)
        pooled = MaxPool <kernel_shape = [2, 2]> (joined)
        turned = Transpose(pooled)
        y = QuantizeLinear(turned, sw, z)
    })",
                                 parameters());
    int products = 0;
    for (const Node *node : computed_nodes(graph)) {
        CHECK(node->type == Type::u8);
        const Map *map = std::get_if<Map>(&node->definition);
        if (!map || !map->product) continue;
        products++;
        CHECK(node->origins == std::vector<std::string>{"conv"});
    }
    CHECK(products == 1);
}

TEST_CASE("before opset 13, a QDQ Softmax flattens from axis 1") {
    const Graph graph =
        imported(R"(<ir_version: 6, opset_import: ["" : 11]> g () => (y) {
        f = DequantizeLinear(x, s)
        p = Softmax(f)
        y = QuantizeLinear(p, sy)
    })",
                 {{"x", Array::zeros(Type::u8, {1, 2, 2})}, {"s", scalar(0.5F)}, {"sy", scalar(1.0F / 256)}});
    CHECK(constant_output(graph) == std::vector<double>(4, 64));
}

TEST_CASE("the com.microsoft operators infer shapes of which nothing is fixed") {
    const Graph graph = imported(R"(g (uint8[N,C,H,W] x) => (y) {
        a = com.microsoft.QLinearLeakyRelu(x, s, z, s, z)
        b = com.microsoft.QLinearConcat <axis = 1> (s, z, a, s, z, x, s, z)
        c = com.microsoft.QLinearAveragePool <kernel_shape = [2, 2]> (b, s, z, s, z)
        y = com.microsoft.QLinearGlobalAveragePool(c, s, z, s, z)
    })",
                                 parameters());
    CHECK(output_shape(graph) == "[N, 2*C, 1, 1]");
}

} // namespace quench::testing
