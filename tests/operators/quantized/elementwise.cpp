#include "tests/operators/quantized/network.h"

#include <cfloat>
#include <cmath>

namespace quench::testing {
namespace {

/// All 256 values, along the one axis of `shape` that is not 1.
Array every_byte(Type type, const Extents &shape) {
    return ref::reshaped(
        ref::generate(type, {256}, [&](const Extents &i) { return i[0] - (type == Type::s8 ? 128 : 0); }), shape);
}

std::string qlinear(Network &n, const std::string &op, const std::string &operands, const ref::Parameters &y) {
    return n.node("com.microsoft.QLinear" + op, {operands, n.parameters(y)});
}

Array converted(const ref::Operand &x, const ref::Parameters &y) { return ref::quantize(ref::dequantize(x), y); }

} // namespace

TEST_CASE("QuantizeLinear and DequantizeLinear on ties, infinities and NaN") {
    check_everywhere([](Network &n) {
        std::vector<double> values = {NAN, INFINITY, -INFINITY, 3e9, -3e9, -0.0, FLT_MIN};
        for (int half_steps = -600; half_steps <= 600; half_steps++) values.push_back(half_steps * 0.05F);
        const Array x = floats(values);
        const std::string name = n.input(x);
        const ref::Parameters wide{scalar(0.0005F), scalar(Type::s16, -700)};
        for (const ref::Parameters &y : {u8(0.1, 131), s8(0.1, -128), wide}) {
            n.expect(n.node("QuantizeLinear", {name, n.parameters(y)}), ref::quantize(x, y));
        }
        const Named q = n.input(s8(0.3, 127), every_byte(Type::s8, {256}));
        n.expect(n.node("DequantizeLinear", {q.text()}), ref::dequantize(q));
    });
}

TEST_CASE("QuantizeLinear and DequantizeLinear per axis, in blocks, in 4 bits and without zero points") {
    check_on_host([](Network &n) {
        const Array x = n.noise(Type::f32, {4, 4, 4});
        const std::string name = n.input(x);
        const ref::Parameters list = n.per_channel(Type::s8, {4}, 30);
        n.expect(n.node("QuantizeLinear <axis = -1>", {name, n.parameters(list)}), ref::quantize(x, list));
        const ref::Parameters first{along_first_axis(list.scale, 3), along_first_axis(list.zero, 3)};
        const std::string q = n.node("QuantizeLinear <axis = -3>", {name, n.parameters(list)});
        n.expect(n.node("DequantizeLinear <axis = -3>", {q, n.parameters(list)}),
                 ref::dequantize({first, ref::quantize(x, first)}));

        const std::string scale = n.constant(floats({0.1}));
        n.expect(n.node("QuantizeLinear", {name, scale}), ref::quantize(x, u8(0.1, 0)));
        n.expect(n.node("QuantizeLinear <output_dtype = 3>", {name, scale, "\"\""}), ref::quantize(x, s8(0.1, 0)));
        n.expect(n.node("QuantizeLinear <output_dtype = 22>", {name, scale}), ref::quantize(x, s8(0.1, 0), 4));
        n.expect(n.node("QuantizeLinear", {name, scale, n.node("Constant <value = uint4 {3}>", {})}),
                 ref::quantize(x, u8(0.1, 3), 4));

        // Rank 1 has no axis 1, which is the default.
        const Named vector = n.input({floats({0.02}), Array::of(Type::u16, {1}, std::vector{40000})}, {37});
        n.expect(n.node("com.microsoft.DequantizeLinear", {vector.text()}), ref::dequantize(vector));

        const Named w = n.input({n.random.array(Type::f32, {3, 5}), n.random.array(Type::s8, {3, 5})}, {37, 5});
        const auto repeated = [](const Array &p) {
            return ref::generate(p.type, {37, 5}, [&](const Extents &i) { return ref::at(p, {i[0] / 16, i[1]}); });
        };
        n.expect(n.node("DequantizeLinear <axis = 0, block_size = 16>", {w.text()}),
                 ref::dequantize({{repeated(w.scale), repeated(w.zero)}, w.values}));
    });
}

TEST_CASE("DynamicQuantizeLinear on mixed, one-sided, zero, huge and NaN data") {
    const auto build = [](Network &n) {
        const std::vector<Array> data = {n.random.array(Type::f32, {41}),        n.random.array(Type::f32, {19}, 2, 3),
                                         n.random.array(Type::f32, {1}, -3, -2), floats({0, 0, 0}),
                                         floats({FLT_MAX, -FLT_MAX, 1e38}),      floats({NAN, 1, -2, NAN})};
        const ref::Operand y = ref::quantize_dynamically(data[n.size]);
        n.node("DynamicQuantizeLinear", {n.input(data[n.size], "N")}, 3);
        n.expect("t0", y.values);
        n.expect("t0_1", y.scale);
        n.expect("t0_2", y.zero);
    };
    check_everywhere(build, {0, 1, 2, 3, 4, 5});
}

TEST_CASE("QLinearAdd, QLinearMul, QLinearLeakyRelu and QLinearSigmoid on every byte") {
    check_everywhere([](Network &n) {
        const Named a = n.input(u8(0.3, 77), every_byte(Type::u8, {256}));
        const Named b = n.input(u8(0.7, 200), every_byte(Type::u8, {256, 1}));
        n.expect(qlinear(n, "Add", a.text() + ", " + b.text(), u8(0.6, 131)), ref::add(a, b, u8(0.6, 131)));
        const Named c = n.input(s8(0.1, -7), every_byte(Type::s8, {256, 1}));
        const Named d = n.input(s8(0.3, 12), every_byte(Type::s8, {256}));
        // The operand that is broadcast along the innermost axis goes second.
        n.expect(qlinear(n, "Add", c.text() + ", " + d.text(), s8(0.2, 7)), ref::add(d, c, s8(0.2, 7)));
        n.expect(qlinear(n, "Mul", c.text() + ", " + d.text(), s8(0.9, -5)), ref::mul(c, d, s8(0.9, -5)));
        n.expect(qlinear(n, "LeakyRelu <alpha = 0.1>", d.text(), s8(0.2, -90)), ref::leaky_relu(d, 0.1F, s8(0.2, -90)));
        n.expect(qlinear(n, "Sigmoid", a.text(), u8(1. / 256, 0)), ref::sigmoid(a, u8(1. / 256, 0)));
    });
}

TEST_CASE("QLinearAdd and QLinearMul with run-time and extreme parameters, and a free broadcast") {
    const auto build = [](Network &n) {
        const Named a = n.run_time_operand(u8(0.1 * double(n.size), 3), {2, 1, 5, 1});
        const Named b = n.run_time_operand(u8(0.3, 250), {3, 1, 6});
        n.expect(qlinear(n, "Add", b.text() + ", " + a.text(), u8(0.6, 131)), ref::add(b, a, u8(0.6, 131)));
        n.expect(qlinear(n, "Mul", a.text() + ", " + b.text(), u8(1e-12, 9)), ref::mul(a, b, u8(1e-12, 9)));

        const Named c = n.input(u8(0.1, 77), {256, n.size}, "256,W"), d = n.input(u8(0.3, 200), {256, 7});
        n.expect(qlinear(n, "Add", c.text() + ", " + d.text(), u8(0.2, 131)),
                 n.size == 1 ? ref::add(d, c, u8(0.2, 131)) : ref::add(c, d, u8(0.2, 131)));
    };
    check_on_host(build, {1, 7});
}

TEST_CASE("QLinearConcat and QLinearWhere convert only what differs") {
    const auto build = [](Network &n) {
        const ref::Parameters y = s8(0.02, 5);
        const Named same = n.input(y, {n.size, 4}, "N,4"), other = n.input(s8(0.013, -19), {n.size, 3}, "N,3");
        const Array changed = converted(other, y);
        const std::string concat = "com.microsoft.QLinearConcat <axis = -1>";
        n.expect(n.node(concat, {n.parameters(y), other.text(), same.text(), other.text()}),
                 ref::generate(Type::s8, {n.size, 10}, [&](const Extents &i) {
                     return i[1] < 3 || i[1] >= 7 ? ref::at(changed, {i[0], i[1] % 7})
                                                  : ref::at(same.values, {i[0], i[1] - 3});
                 }));
        n.expect(n.node(concat, {n.parameters(y), same.text()}), same.values);

        const Array mask = n.noise(Type::boolean, {2, 1, 4});
        const Named row = n.weights(s8(0.05, 90), {4});
        const Array fallback = converted(row, y);
        n.expect(qlinear(n, "Where", n.input(mask) + ", " + same.text() + ", " + row.text(), y),
                 ref::generate(Type::s8, {2, n.size, 4}, [&](const Extents &i) {
                     return ref::at(ref::at(mask, i) != 0 ? same.values : fallback, i);
                 }));
    };
    check_on_host(build, {1, 6});
}

TEST_CASE("QLinearSoftmax over a free length, along an axis and over flattened axes") {
    const auto build = [](Network &n) {
        const Named x = n.input(s8(0.05, 0), {3, n.size, 2}, "3,L,2");
        // A row of length 1 has a probability of 1, which saturates.
        const ref::Parameters y = s8(1. / 256, -128);
        n.expect(qlinear(n, "Softmax <axis = -2, opset = 13>", x.text(), y),
                 ref::transposed(ref::softmax({x, ref::transposed(x.values, {0, 2, 1})}, 256, y), {0, 2, 1}));
        const ref::Parameters whole = s8(1. / 255, -128);
        n.expect(
            qlinear(n, "Softmax <axis = 1, opset = 12>", x.text(), whole),
            ref::reshaped(ref::softmax({x, ref::reshaped(x.values, {3, 2 * n.size})}, 255, whole), x.values.shape));
    };
    check_everywhere(build, {1, 5, 70});
}

TEST_CASE("QLinearSoftmax rounds as float64 does at ties, and beside them") {
    const auto build = [](Network &n) {
        // Equal terms give a tie wherever their sum is exact, and miss it by a last bit elsewhere.
        const Array level = ref::generate(Type::u8, {2, n.size}, [](const Extents &) { return 77.0; });
        const Named x = n.input(u8(0.05, 0), level, "2,L"), steep = n.input(u8(2, 0), {300, n.size}, "300,L");
        for (const float steps : {105.0F, 315.0F, 1 / 0.0039F, 0x1p50F}) {
            const ref::Parameters y = u8(1 / steps, 3);
            for (const Named &input : {x, steep})
                n.expect(qlinear(n, "Softmax <opset = 13>", input.text(), y), ref::softmax(input, steps, y));
        }
    };
    check_everywhere(build, {2, 6, 10, 14, 18, 30, 42, 70, 90});
}

} // namespace quench::testing
