// A model for each kind of crash, undefined behaviour, hang or runaway memory that has been found. Some fail only under
// the sanitizers.
#include "compiler/program.h"
#include "tests/importer/imports.h"

namespace quench::testing {
namespace {

Program program_of(const std::string &text, const ImportOptions &options = {}) {
    Graph graph = imported(text, {}, options);
    return select_kernels(graph, parse_target("x86-64-vnni"), {});
}

size_t constant_bytes(const Program &program) {
    size_t total = 0;
    for (const auto &constant : program.constants) total += constant->bytes.size();
    return total;
}

} // namespace

TEST_CASE("constants far larger than the model are left to the run") {
    const Program filled = program_of("g () => (y) <int64[2] s = {40000, 40000}> { y = ConstantOfShape(s) }");
    CHECK(constant_bytes(filled) == 0);
    CHECK(filled.calls.size() == 1);
    CHECK(constant_bytes(program_of("g (float[1] x) => (y) <int64[2] p = {0, 2000000000}> { y = Pad(x, p) }")) == 0);
    const Graph pooled = imported(R"(g () => (y) <int64[3] s = {1, 1, 1000000}> {
        x = ConstantOfShape(s)
        y = MaxPool <kernel_shape = [500000]> (x)
    })");
    CHECK(!pooled.outputs[0].tensor.is_constant());
}

TEST_CASE("an empty constant takes no time, whatever its other extents") {
    const Graph graph = imported(R"(g () => (y) <int64[3] s = {1000000000, 1, 0}> {
        x = ConstantOfShape(s)
        y = Concat <axis = 1> (x, x)
    })");
    CHECK(constant_output(graph).empty());
}

TEST_CASE("known indices into a free extent make one requirement") {
    const Graph graph = imported(R"(g (float[N] x) => (y) <int64 a = {0}, int64 b = {300}, int64 step = {1}> {
        i = Range(a, b, step)
        y = Gather(x, i)
    })");
    REQUIRE(graph.requirements.size() == 1);
    CHECK(graph.requirements[0].slack.text() == "N + -300");
}

TEST_CASE("a sum is not cut into more slices than a kernel can add") {
    CHECK(rejection("g (uint8[1,2000000000] a, int8[2000000000,1] b) => (y) <float s = {1}, uint8 z = {0}, "
                    "int8 w = {0}> { y = QLinearMatMul(a, s, z, b, s, w, s, z) }") ==
          Contains("2000000000 terms, the limit is 33817600"));
}

TEST_CASE("loops that would unroll past the limit are refused before they have") {
    CHECK(rejection(R"(g (float x) => (y) <int64 n = {1024}> {
        y = Loop(n, "", x) <body = outer (i, c, a) => (c, b) {
            b = Loop(n, "", a) <body = inner (j, d, p) => (d, q) { q = Sqrt(p) }>
        }>
    })") == Contains("more than 1000000 nodes"));
}

TEST_CASE("the largest typical extents do not overflow the schedule's rules") {
    const Range largest{1, max_elements, max_elements};
    CHECK(program_of("g (float[A,B,C] x) => (y) { t = Transpose(x) y = Neg(t) }",
                     {.dims = {{"A", largest}, {"B", largest}, {"C", largest}}})
              .calls.size() == 1);
}

} // namespace quench::testing
