#include "tests/operators/quantized/network.h"

namespace quench::testing {
namespace {

std::string qlinear_matmul(Network &n, const Named &a, const Named &b, const ref::Parameters &y) {
    return n.node("QLinearMatMul", {a.text(), b.text(), n.parameters(y)});
}

void add_matmul(Network &n, const Named &a, const Named &b, const ref::Parameters &y) {
    n.expect(qlinear_matmul(n, a, b, y), matmul_result(a, b, y));
}

void add_matmul_integer(Network &n, const Named &a, const Named &b) {
    n.expect(n.node("MatMulInteger", {a.name, b.name, a.zero_name, b.zero_name}),
             ref::as_type(Type::s32, matmul_sums(a, b)));
}

ref::Operand with_shape(ref::Operand x, const Extents &shape) {
    x.values.shape = shape;
    return x;
}

} // namespace

TEST_CASE("integer matrix products with free rows, batches and per-column parameters") {
    const auto build = [](Network &n) {
        const Named a = n.input(u8(0.03, 131), {2, 1, n.size, 13}, "2,1,M,13");
        add_matmul(n, a, n.weights(n.per_channel(Type::s8, {19}, 0), {13, 19}), u8(0.05, 120));
        add_matmul(n, a, n.weights(n.per_channel(Type::u8, {3, 1, 7}, 28), {3, 13, 7}), u8(0.1, 3));
        add_matmul_integer(n, a, n.input(s8(1, -128), {2, 1, 13, n.size}, "2,1,13,M"));
    };
    check_everywhere(build, {1, 5, 18});
}

TEST_CASE("matrix products do not saturate pairs of extreme products") {
    check_everywhere([](Network &n) {
        const Array columns = ref::generate(Type::s8, {64, 19}, [](const Extents &i) { return i[1] % 2 ? 127 : -128; });
        const Named a = n.input(u8(0.01, 0), n.random.array(Type::u8, {7, 64}, 254, 255));
        add_matmul_integer(n, a, n.weights(s8(0.01, 0), columns));
        add_matmul(n, a, n.input(s8(0.01, 0), columns), u8(1.7, 128));
    });
}

TEST_CASE("MatMulInteger with each pairing of types, and zero points per row and column") {
    check_on_host([](Network &n) {
        add_matmul_integer(n, n.input(u8(1, 140), {3, 13}), n.weights(u8(1, 119), {13, 5}));
        add_matmul_integer(n, n.input(s8(1, -11), {3, 13}), n.weights(u8(1, 128), {13, 5}));
        add_matmul_integer(n, n.input(s8(1, -11), {2, 3, 9}), n.weights(n.per_channel(Type::s8, {9}, 20), {9, 9}));
        Named square = n.input(n.per_channel(Type::u8, {6}, 100), {6, 6});
        square.zero.shape = {6, 1};
        add_matmul_integer(n, square, n.weights(s8(1, 3), {6, 5}));
    });
}

TEST_CASE("QLinearMatMul with vectors, ties, no terms and too many for int32") {
    check_on_host([](Network &n) {
        const ref::Parameters y = u8(0.1, 121);
        const Named row = n.input(u8(0.03, 120), {10}), b = n.weights(s8(0.01, 0), {10, 9});
        n.expect(qlinear_matmul(n, row, b, y), ref::reshaped(matmul_result(with_shape(row, {1, 10}), b, y), {9}));
        const Named a = n.input(u8(0.02, 133), {2, 4, 10}), column = n.weights(s8(0.01, 0), {10});
        n.expect(qlinear_matmul(n, a, column, y),
                 ref::reshaped(matmul_result(a, with_shape(column, {10, 1}), y), {2, 4}));

        const Array identity = ref::generate(Type::s8, {8, 8}, [](const Extents &i) { return i[0] == i[1]; });
        add_matmul(n, n.input(s8(0.25, 2), {8, 8}), n.weights(s8(1, 0), identity), s8(0.5, 7));
        add_matmul(n, n.input(u8(0.1, 9), {3, 0}), n.weights(s8(0.1, 0), {0, 4}), y);
        add_matmul(n, n.input(u8(0.01, 0), n.random.array(Type::u8, {2, 70001}, 250, 255)),
                   n.weights(s8(0.01, 0), n.random.array(Type::s8, {70001, 3}, -128, -126)), u8(1000, 255));
    });
}

TEST_CASE("QGemm with transposes, alpha, each shape of C, and a float output") {
    check_on_host([](Network &n) {
        const Named a = n.input(u8(0.03, 124), {12, 4}), b = n.weights(n.per_channel(Type::s8, {7}, 0), {7, 12});
        const Array sums = ref::matmul(ref::transposed(ref::centered(a), {1, 0}), ref::transposed(b.values, {1, 0}));
        const Array scale = ref::float_product(ref::float_product(scalar(0.75F), a.scale), b.scale);
        const std::string op = "com.microsoft.QGemm <transA = 1, transB = 1, alpha = 0.75>";
        for (const Extents &shape : {Extents{7}, {4, 1}}) {
            const Array c = n.random.array(Type::s32, shape, -4000, 4000);
            n.expect(n.node(op, {a.text(), b.text(), n.constant(c), n.parameters(u8(0.06, 121))}),
                     ref::requantize(ref::plus(sums, c), scale, u8(0.06, 121)));
        }
        n.expect(n.node(op, {a.text(), b.text()}), ref::float_product(sums, scale));
    });
}

TEST_CASE("dynamically quantized matrix products") {
    const auto build = [](Network &n) {
        const Array x = n.noise(Type::f32, {2, n.size, 12}), bias = n.random.array(Type::f32, {7});
        const ref::Operand a = ref::quantize_dynamically(x);
        const Named b = n.weights(n.per_channel(Type::s8, {7}, 0), {12, 7});
        n.expect(n.node("com.microsoft.DynamicQuantizeMatMul", {n.input(x, "2,S,12"), b.text(), n.constant(bias)}),
                 ref::plus(ref::float_product(matmul_sums(a, b), ref::float_product(a.scale, b.scale)), bias));

        // A scale for each row multiplies last, but before the bias.
        const Named rows = n.input({n.random.array(Type::f32, {3, 1}, 0.01, 0.1), scalar(Type::u8, 7)}, {3, 12});
        n.expect(n.node("com.microsoft.MatMulIntegerToFloat", {rows.name, b.name, rows.scale_name, b.scale_name,
                                                               rows.zero_name, b.zero_name, n.constant(bias)}),
                 ref::plus(ref::float_product(ref::float_product(matmul_sums(rows, b), b.scale), rows.scale), bias));
    };
    check_everywhere(build, {1, 9});
}

TEST_CASE("float and int32 MatMul, Gemm and FusedMatMul") {
    const auto build = [](Network &n) {
        // Sums of a dozen products of numbers below 1.
        constexpr double tolerance = 1e-5;
        const Array a = n.noise(Type::f32, {2, n.size, 11}), w = n.random.array(Type::f32, {11, 5});
        const std::string a_name = n.input(a, "2,S,11");
        n.expect(n.node("com.microsoft.FusedMatMul <alpha = 0.125, transB = 1>", {a_name, a_name}),
                 ref::float_product(ref::matmul(a, ref::transposed(a, {0, 2, 1})), scalar(0.125F)), tolerance);
        n.expect(n.node("com.microsoft.FusedMatMul <transBatchA = 1>", {a_name, n.constant(w)}),
                 ref::as_type(Type::f32, ref::matmul(ref::transposed(a, {1, 0, 2}), w)), tolerance);

        const Array b = n.noise(Type::f32, {11, 3}), c = n.random.array(Type::f32, {3, 1});
        const Array sums = ref::matmul(ref::transposed(b, {1, 0}), w);
        n.expect(n.node("Gemm <transA = 1, alpha = 0.5, beta = 2.0>", {n.input(b), n.constant(w), n.constant(c)}),
                 ref::combine(Type::f32, sums, c, [](double sum, double addend) { return sum / 2 + 2 * addend; }),
                 tolerance);

        const Array whole = ref::as_type(Type::s32, n.noise(Type::s8, {4, 4}));
        const std::string whole_name = n.input(whole);
        n.expect(n.node("MatMul", {whole_name, whole_name}), ref::as_type(Type::s32, ref::matmul(whole, whole)));
    };
    check_everywhere(build, {1, 17});
}

TEST_CASE("float64 MatMul keeps the digits that float32 would lose") {
    const auto build = [](Network &n) {
        constexpr double tolerance = 1e-13;
        const Array a = n.noise(Type::f64, {2, n.size, 21}), b = n.noise(Type::f64, {2, 21, 32});
        const Array w = n.random.array(Type::f64, {21, 19});
        const std::string a_name = n.input(a, "2,S,21");
        n.expect(n.node("MatMul", {a_name, n.constant(w)}), ref::as_type(Type::f64, ref::matmul(a, w)), tolerance);
        n.expect(n.node("MatMul", {a_name, n.input(b)}), ref::as_type(Type::f64, ref::matmul(a, b)), tolerance);
    };
    check_everywhere(build, {1, 17});
}

} // namespace quench::testing
