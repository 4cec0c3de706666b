// The structure of graphs: order, dead nodes, functions and subgraphs, and the list of problems.
#include "tests/importer/imports.h"

namespace quench::testing {
namespace {

const std::string header = R"(<ir_version: 10, opset_import: ["" : 21, "local" : 1]>)";
const std::string function_header = R"(<domain: "local", opset_import: ["" : 21, "local" : 1]>)";

} // namespace

TEST_CASE("nodes may come in any order, but not in a cycle") {
    CHECK(constant_output(
              imported("g () => (y) { y = Add(a, b) b = Neg(c) a = Mul(c, c) c = Constant <value_int = 3> () }")) ==
          std::vector<double>{6});
    CHECK(rejection("g (float x) => (y) { y = Neg(a) [loop] a = Add(x, a) }") ==
          Contains("cycle through node 'loop' (Add)"));
    CHECK(rejection("g (float x) => (y) { y = Neg(x) y = Abs(x) }") == Contains("'y' is defined twice"));
    CHECK(rejection("g (float x) => (y) { y = Add(x, z) }") == Contains("node 'y' (Add): tensor 'z' is not defined"));
}

TEST_CASE("dead nodes are ignored, unused inputs stay, and initialized inputs are constants") {
    const Graph graph = imported("g (float x, int64[3] unused, float w) => (y, x) { y = Add(x, w) z = Unheard(x) }",
                                 {{"w", scalar(1.0F)}});
    REQUIRE(graph.inputs.size() == 2);
    CHECK(graph.inputs[1].name == "unused");
    CHECK(graph.outputs.at(1).tensor == graph.inputs[0].tensor);
}

TEST_CASE("a local function takes attributes from each call, or its defaults") {
    const Graph graph = imported(header + R"(g () => (a, b) {
            x = Constant <value_float = -8.0> ()
            a = local.Leak <slope = 0.25> (x)
            b = local.Leak(x)
        })" + function_header + "Leak <slope: float = 0.5> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }");
    CHECK(constant_output(graph, 0) == std::vector<double>{-2});
    CHECK(constant_output(graph, 1) == std::vector<double>{-4});

    const std::string caller = header + "g (float x) => (y) { [call] y = local.F(x) }" + function_header;
    CHECK(rejection(caller + "F (x) => (y) { y = local.F(x) }") == Contains("a function calls itself"));
    CHECK(rejection(caller + "F (x) => (y) { [inner] y = Unheard(x) }") ==
          Contains("node 'call' (F), in its node 'inner' (Unheard)"));
}

TEST_CASE("functions that would expand past the limit are refused") {
    std::string text =
        header + "g (float x) => (y) { y = local.F20(x) }" + function_header + "F0 (x) => (y) { y = Neg(x) }";
    for (int i = 1; i <= 20; i++) {
        text += function_header + fmt::format("F{0} (x) => (y) {{ t = local.F{1}(x) y = local.F{1}(t) }}", i, i - 1);
    }
    CHECK(rejection(text) == Contains("more than 1000000 nodes"));
}

TEST_CASE("an operator without a lowering is expanded from ONNX's definition") {
    const Graph graph = imported(R"(g () => (y) {
        x = Constant <value = float[2,2] {1, 2, 3, 4}> ()
        target = Constant <value_ints = [1, 0]> ()
        y = NegativeLogLikelihoodLoss(x, target)
    })");
    CHECK(constant_output(graph) == std::vector{-2.5});
}

TEST_CASE("a subgraph sees the names around it") {
    const Graph graph = imported(R"(g () => (y) {
        y = If(yes) <then_branch = t () => (r) { r = Neg(late) }, else_branch = e () => (r) { r = Abs(late) }>
        late = Constant <value_int = 4> ()
    })",
                                 {{"yes", scalar(Type::boolean, 1)}});
    CHECK(constant_output(graph) == std::vector<double>{-4});
}

TEST_CASE("one refusal lists every offending node, also behind a failure and in subgraphs") {
    const doctest::String message = rejection(R"(g (float[2,3] x, int32[2,3] i, bool c) => (d, e, f, h) {
        [product] a = MatMul(x, x)
        [innocent] b = Relu(a)
        [custom] d = my.domain.Special(b)
        [mixed] e = Add(x, i)
        [misspelled] f = Softmax <axes = 1> (x)
        h = If(c) <then_branch = t () => (r) { [first] r = Unheard(x) }, else_branch = e () => (r) { [second] r = Unseen(x) }>
    })");
    CHECK(message == Contains("6 problems"));
    CHECK(message == Contains("node 'product' (MatMul): shapes [2, 3] and [2, 3] cannot be multiplied"));
    CHECK(message == Contains("node 'custom' (Special): the operator, of domain 'my.domain', is not supported"));
    CHECK(message == Contains("node 'mixed' (Add): input 'B' is int32, expected float32 like input 'A'"));
    CHECK(message == Contains("node 'misspelled' (Softmax): Unrecognized attribute: axes"));
    CHECK(message == Contains("node 'first' (Unheard): ONNX has no such operator in opset 21"));
    CHECK(message == Contains("node 'second' (Unseen)"));
}

TEST_CASE("nodes are checked against their schemas and the limits") {
    CHECK(rejection("g (float x) => (y) { y = Add(x) }") == Contains("it has 1 inputs, expected at least 2"));
    CHECK(rejection("g (int8 x) => (y) { y = Sqrt(x) }") == Contains("input 'X' is int8, expected"));
    CHECK(rejection(R"(<ir_version: 10, opset_import: ["" : 999]> g (float x) => (x) {})") == Contains("opset 999"));
    CHECK(rejection("g (float[1,1,1,1,1,1,1,1,1,1,1] x) => (x) {}") == Contains("rank is 11, the limit is 10"));
    CHECK(rejection("g (float[70000,1] a, float[70000] b) => (y) { y = Add(a, b) }") == Contains("2147483647"));
}

} // namespace quench::testing
