#include "tests/operators/quantized/network.h"

#include <cmath>

namespace quench::testing {
namespace {

std::string dq(Network &n, const Named &x, const std::string &attributes = "") {
    return n.node("DequantizeLinear" + attributes, {x.text()});
}

std::string q(Network &n, const std::string &x, const ref::Parameters &y) {
    return n.node("QuantizeLinear", {x, n.parameters(y)});
}

Array clamped(const Array &x, double low, double high) {
    return ref::generate(x.type, x.shape, [&](const Extents &i) { return std::clamp(ref::at(x, i), low, high); });
}

Named bias_of(Network &n, const Array &scale, const Array &values) {
    return n.weights({scale, Array::zeros(Type::s32, scale.shape)}, values);
}

/// A float bias in steps of `scale`.
Array bias_steps(const Array &bias, const Array &scale) { return ref::quantize(bias, {scale, scalar(Type::s32, 0)}); }

} // namespace

TEST_CASE("a QDQ Conv is QLinearConv, whatever its bias and fan-out") {
    check_on_host([](Network &n) {
        const Named x = n.input(s8(0.025, -4), {1, 3, 6, 6}),
                    w = n.weights(n.per_channel(Type::s8, {5}, 0), {5, 3, 3, 3});
        const std::string operands = dq(n, x) + ", " + dq(n, w, "<axis = 0>");
        const Array scale = ref::float_product(x.scale, w.scale), steps = n.random.array(Type::s32, {5}, -4000, 4000);
        const ref::Parameters y = s8(0.125, 6);

        const std::string conv = n.node("Conv", {operands, dq(n, bias_of(n, scale, steps), "<axis = 0>")});
        const Array result = conv_result(x, w, steps, {}, y);
        n.expect(q(n, conv, y), result);
        n.expect(q(n, n.node("Relu", {conv}), y), clamped(result, 6, 127));
        n.expect(q(n, n.node("Clip", {conv, n.constant(scalar(-2.0F)), n.constant(scalar(4.0F))}), y),
                 clamped(result, 6 - 16, 6 + 32));
        n.expect(q(n, n.node("MaxPool <kernel_shape = [2, 2]>", {conv}), y), ref::max_pool(result, {2, 2}, {}));

        const Array real = n.random.array(Type::f32, {5});
        n.expect(q(n, n.node("Conv", {operands, n.constant(real)}), y),
                 conv_result(x, w, bias_steps(real, scale), {}, y));
        const Array rescaled = ref::combine(Type::s32, steps, scale,
                                            [](double b, double p) { return std::nearbyint(b * double(0.003F) / p); });
        n.expect(q(n, n.node("Conv", {operands, dq(n, bias_of(n, scalar(0.003F), steps))}), y),
                 conv_result(x, w, rescaled, {}, y));
    });
}

TEST_CASE("a QDQ Conv with a bias at and beyond the limits of int32, and with weights quantized in the graph") {
    check_on_host([](Network &n) {
        const Named x = n.input(u8(0.02, 128), {1, 3, 6, 6});
        const Named w = n.weights({floats({1e-7, 1e-7}), Array::zeros(Type::s8, {2})}, {2, 3, 3, 3});
        const std::string operands = dq(n, x) + ", " + dq(n, w, "<axis = 0>");
        const Array limits = Array::of(Type::s32, {2}, std::vector{INT32_MAX, INT32_MIN});
        const ref::Parameters y = u8(0.125, 128);
        const Named bias = bias_of(n, ref::float_product(x.scale, w.scale), limits);
        n.expect(q(n, n.node("Conv", {operands, dq(n, bias, "<axis = 0>")}), y), conv_result(x, w, limits, {}, y));
        n.expect(q(n, n.node("Conv", {operands, n.constant(floats({10, -12}))}), y),
                 ref::generate(Type::u8, {1, 2, 4, 4}, [](const Extents &i) { return i[1] == 0 ? 208 : 32; }));

        const Array real = n.random.array(Type::f32, {3, 1, 3, 3});
        const ref::Parameters of_w = s8(0.015, 0);
        const std::string snapped = n.node("DequantizeLinear", {q(n, n.constant(real), of_w), n.parameters(of_w)});
        n.expect(q(n, n.node("Conv <group = 3>", {dq(n, x), snapped}), y),
                 conv_result(x, {of_w, ref::quantize(real, of_w)}, scalar(Type::s32, 0), {.group = 3}, y));
    });
}

TEST_CASE("QDQ matrix products, with shared weights, a bias that is added, and alpha and beta") {
    check_on_host([](Network &n) {
        const Named a = n.input(u8(0.03, 110), {4, 9}), b = n.weights(n.per_channel(Type::s8, {9}, 0), {9, 9});
        const std::string left = dq(n, a), right = dq(n, b), matmul = n.node("MatMul", {left, right});
        const Array sums = matmul_sums(a, b), scale = ref::float_product(a.scale, b.scale);
        const ref::Parameters y = u8(0.1, 121);
        n.expect(q(n, matmul, y), matmul_result(a, b, y));
        n.expect(matmul, ref::float_product(sums, scale));
        const Array bias = n.random.array(Type::f32, {9});
        n.expect(q(n, n.node("Add", {n.constant(bias), matmul}), y),
                 ref::requantize(ref::plus(sums, bias_steps(bias, scale)), scale, y));
        n.expect(n.node("Gather", {right, n.input(scalar(Type::s64, 7))}),
                 ref::generate(Type::f32, {9},
                               [w = ref::dequantize(b)](const Extents &i) { return ref::at(w, {7, i[0]}); }));
        n.expect(q(n, n.node("Gemm <transB = 1>", {left, n.node("Transpose", {right})}), y), matmul_result(a, b, y));

        // Float sums of nine products below 10.
        constexpr double tolerance = 1e-4;
        const Array real = ref::matmul(ref::dequantize(a), ref::dequantize(b));
        n.expect(n.node("Gemm <alpha = 0.5, beta = 2.5>", {left, right, n.constant(bias)}),
                 ref::combine(Type::f32, real, bias, [](double sum, double c) { return sum / 2 + 2.5 * c; }),
                 tolerance);
        // These scales run along the summed axis, which has as many elements as there are columns.
        const ref::Operand by_row{{along_first_axis(b.scale, 2), along_first_axis(b.zero, 2)}, b.values};
        n.expect(n.node("MatMul", {left, dq(n, b, "<axis = 0>")}),
                 ref::as_type(Type::f32, ref::matmul(ref::dequantize(a), ref::dequantize(by_row))), tolerance);
    });
}

TEST_CASE("QDQ element-wise operators, softmax and pools follow their QLinear formulas") {
    check_on_host([](Network &n) {
        // With these scales half of all sums are ties, which the float operators would round otherwise.
        const Named a = n.input(s8(0.25, 2), {1, 3, 8, 8}), b = n.input(s8(0.25, -4), {1, 3, 8, 8});
        const std::string x = dq(n, a), sum = n.node("Add", {x, dq(n, b)});
        const ref::Parameters y = s8(0.5, 7), probability = s8(1. / 256, -128);
        n.expect(q(n, sum, y), ref::add(a, b, y));
        n.expect(q(n, n.node("Relu", {sum}), s8(0.5, -128)), ref::add(a, b, s8(0.5, -128)));
        n.expect(q(n, n.node("Relu", {sum}), y),
                 ref::quantize(clamped(ref::plus(ref::dequantize(a), ref::dequantize(b)), 0, INFINITY), y));
        n.expect(q(n, n.node("Mul", {x, x}), y), ref::mul(a, a, y));
        n.expect(q(n, n.node("Sigmoid", {x}), probability), ref::sigmoid(a, probability));
        n.expect(q(n, n.node("Softmax", {x}), probability), ref::softmax(a, 256, probability));
        n.expect(q(n, n.node("GlobalAveragePool", {x}), y), ref::global_average_pool(a, y));
        const ref::Geometry geometry{{1, 1, 1, 1}, {2, 2}};
        const std::string window = attributes(geometry, "kernel_shape = [3, 3], ceil_mode = 1, count_include_pad = 1");
        n.expect(q(n, n.node("AveragePool" + window, {x}), y),
                 ref::average_pool(a, {3, 3}, geometry, true, ref::Count::inside_pads, y));
    });
}

TEST_CASE("QDQ around operators that move elements, and two pairs in a row") {
    check_on_host([](Network &n) {
        const Named a = n.input(u8(0.05, 3), {1, 2, 4, 5});
        const std::string x = dq(n, a);
        const ref::Parameters y = s8(0.08, -100), coarse = u8(0.9, 120);
        const Array real = ref::dequantize(a), requantized = ref::quantize(real, y);
        n.expect(q(n, n.node("MaxPool <kernel_shape = [2, 2]>", {x}), y), ref::max_pool(requantized, {2, 2}, {}));
        n.expect(q(n, n.node("Concat <axis = 0>", {x, x}), y),
                 ref::generate(Type::s8, {2, 2, 4, 5}, [&](const Extents &i) { return ref::at(requantized, i); }));
        n.expect(q(n, n.node("Resize", {x, "\"\"", n.constant(floats({1, 1, 1, 2}))}), a),
                 ref::generate(Type::u8, {1, 2, 4, 10},
                               [&](const Extents &i) { return ref::at(a.values, {0, i[1], i[2], i[3] / 2}); }));
        n.expect(q(n, n.node("DequantizeLinear", {q(n, x, coarse), n.parameters(coarse)}), y),
                 ref::quantize(ref::dequantize({coarse, ref::quantize(real, coarse)}), y));
    });
}

TEST_CASE("QDQ patterns with no quantized operator compute in float") {
    check_on_host([](Network &n) {
        // With scales that are powers of two, float sums are exact in any order.
        const Named x = n.input(u8(1. / 64, 115), {1, 4, 4, 5});
        const Named w = n.weights({floats({0.125, 0.25, 0.125, 0.5}), Array::zeros(Type::s8, {4})}, {4, 4, 3, 3});
        const ref::Operand by_output{{along_first_axis(w.scale, 3), scalar(Type::s8, 0)}, w.values};
        const ref::Geometry geometry{{1, 1, 1, 1}, {2, 2}};
        const Array spread = ref::convolve_transposed(ref::dequantize(x), ref::dequantize(by_output), geometry, {0, 0});
        n.expect(q(n, n.node("ConvTranspose" + attributes(geometry), {dq(n, x), dq(n, w)}), u8(2, 121)),
                 ref::quantize(spread, u8(2, 121)));

        const ref::Parameters wide{scalar(1.0F / 1024), scalar(Type::s16, -700)};
        const Named a = n.input(wide, n.random.array(Type::s16, {4, 10}, -3000, 3000)),
                    b = n.weights(s8(1. / 64, 0), {10, 6});
        n.expect(q(n, n.node("MatMul", {dq(n, a), dq(n, b)}), wide),
                 ref::quantize(ref::matmul(ref::dequantize(a), ref::dequantize(b)), wide));

        const Named pair = n.input(s8(0.5, -3), Array::of(Type::s8, {2}, std::vector{-20, 60}));
        n.expect(q(n, n.node(R"(Resize <mode = "linear">)", {dq(n, pair), "\"\"", n.constant(floats({2}))}), pair),
                 Array::of(Type::s8, {4}, std::vector{-20, 0, 40, 60}));
    });
}

TEST_CASE("a QDQ Gemm takes its weights and parameters from Constant nodes, past a Cast that changes nothing") {
    check_on_host([](Network &n) {
        const Named a = n.input(u8(0.25, 126), {9, 2});
        const ref::Operand w{s8(0.5, 0), Array::of(Type::s8, {2, 2}, std::vector{1, 0, -1, 1})};
        const std::string scale = n.node("Constant <value_float = 0.5>", {});
        const std::string left =
            n.node("DequantizeLinear", {n.node("Cast <to = 2>", {a.name}), a.scale_name, a.zero_name});
        const std::string right =
            n.node("DequantizeLinear", {n.node("Constant <value = int8[2,2] {1, 0, -1, 1}>", {}), scale});
        n.expect(q(n, n.node("Gemm", {left, right}), u8(0.25, 119)), matmul_result(a, w, u8(0.25, 119)));
    });
}

} // namespace quench::testing
