// Free dimensions, and --dim, --shape and --bind.
#include "tests/importer/imports.h"

namespace quench::testing {
namespace {

const std::string sum = "g (float[N,3] a, float[N,3] b) => (float[7,7] y) { y = Add(a, b) }";

} // namespace

TEST_CASE("each unnamed extent is a free dimension of its own") {
    const Graph graph = imported("g (float[-1,3,?,?] x, float[N,N] z) => (x) {}");
    std::vector<std::string> names;
    std::ranges::transform(graph.free_dims, std::back_inserter(names), &FreeDim::name);
    CHECK(names == std::vector<std::string>{"x_0", "x_2", "x_3", "N"});
    CHECK(graph.free_dims[0].symbol.typical() == 1);
    CHECK(graph.free_dims[1].symbol.typical() == 224);
    CHECK(graph.free_dims[1].symbol.lower_bound() == 1);
}

TEST_CASE("options set extents, and declared output shapes are not trusted") {
    CHECK(output_shape(imported(sum)) == "[N, 3]");
    CHECK(output_shape(imported(sum, {}, {.dims = {{"N", {5, 5}}}})) == "[5, 3]");
    CHECK(imported(sum, {}, {.dims = {{"N", {2, 9}}}}).free_dims.at(0).symbol.upper_bound() == 9);
    CHECK(output_shape(imported(sum, {}, {.shapes = {{"a", {4, 1}}}})) == "[4, 3]");
    const Graph bound = imported(sum, {}, {.bindings = {{"a", Array::zeros(Type::f32, {2, 3})}}});
    REQUIRE(bound.inputs.size() == 1);
    CHECK(text_of(bound.inputs[0].tensor.shape()) == "[2, 3]");
}

TEST_CASE("options that do not fit the model are refused") {
    CHECK(rejection(sum, {}, {.dims = {{"batch", {1, 1}}}}) ==
          "--dim names 'batch', but the model's free dimensions are 'N'");
    CHECK(rejection(sum, {}, {.shapes = {{"x", {1}}}}) == "--shape names 'x', but the model's inputs are 'a', 'b'");
    CHECK(rejection(sum, {}, {.dims = {{"N", {4, 2}}}}) == Contains("the range 4..2"));
    CHECK(rejection(sum, {}, {.shapes = {{"a", {1}}}}) == Contains("has rank 1, expected 2"));
    CHECK(rejection(sum, {}, {.dims = {{"N", {1, 2}}}, .shapes = {{"a", {4, 3}}}}) == Contains("makes 'N' 4"));
    CHECK(rejection(sum, {}, {.bindings = {{"a", Array::zeros(Type::u8, {2, 3})}}}) ==
          Contains("is uint8, expected float32"));
    CHECK(rejection("g (float[] x) => (x) {}") == Contains("input 'x': the model does not give its rank"));
}

TEST_CASE("NeedsBinding names every input that decides an axis") {
    const std::string text = R"(g (float[2,3] x, int64[1] first, int64[1] second) => (a, b) {
        negated = Neg(first)
        a = Unsqueeze(x, negated)
        b = Unsqueeze(x, second)
    })";
    std::vector<std::string> inputs;
    try {
        imported(text);
    } catch (const NeedsBinding &need) {
        inputs = need.inputs;
    }
    CHECK(inputs == std::vector<std::string>{"first", "second"});
    const Array one = Array::of(Type::s64, {1}, std::vector{1});
    CHECK(output_shape(imported(text, {}, {.bindings = {{"first", one}, {"second", one}}})) == "[2, 3, 1]");
}

} // namespace quench::testing
