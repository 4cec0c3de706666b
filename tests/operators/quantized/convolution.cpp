#include "tests/operators/quantized/network.h"

namespace quench::testing {
namespace {

/// `stated` replaces the geometry's own attributes.
void add_conv(Network &n, const Named &x, const Named &w, const ref::Geometry &geometry, const ref::Parameters &y,
              const std::string &stated = "") {
    const Array bias = n.random.array(Type::s32, {w.values.shape[0]}, -4000, 4000);
    const std::string op = "QLinearConv" + (stated.empty() ? attributes(geometry) : stated);
    n.expect(n.node(op, {x.text(), w.text(), n.parameters(y), n.constant(bias)}), conv_result(x, w, bias, geometry, y));
}

/// Runs of a type's least and greatest values, which make pairs of products overflow 16 bits.
Array extremes(Type type, const Extents &shape, size_t by_axis) {
    const int least = type == Type::u8 ? 0 : -128;
    return ref::generate(type, shape, [&](const Extents &i) { return i[by_axis] % 3 == 0 ? least : least + 255; });
}

} // namespace

TEST_CASE("QLinearConv with odd shapes, groups, asymmetric pads and per-channel parameters") {
    check_everywhere([](Network &n) {
        add_conv(n, n.input(u8(0.02, 117), {2, 3, 5, 5}), n.weights(n.per_channel(Type::s8, {5}, 0), {5, 3, 3, 3}),
                 {.pads = {1, 1, 1, 1}}, u8(0.1, 121));
        add_conv(n, n.input(s8(0.02, -37), {1, 5, 8, 7}), n.weights(s8(0.01, 0), {19, 5, 3, 2}),
                 {{0, 1, 2, 3}, {2, 1}, {1, 2}}, s8(0.1, 127));
        const Named x = n.input(u8(0.02, 255), {1, 6, 7, 9});
        add_conv(n, x, n.weights(n.per_channel(Type::u8, {9}, 40), {9, 2, 3, 3}), {.pads = {1, 0, 0, 1}, .group = 3},
                 u8(0.2, 100));
        add_conv(n, x, n.weights(n.per_channel(Type::s8, {12}, 0), {12, 1, 3, 3}), {.strides = {2, 2}, .group = 6},
                 s8(0.1, -3));
    });
}

TEST_CASE("convolutions do not saturate pairs of extreme products") {
    check_everywhere([](Network &n) {
        const Named x = n.input(u8(0.01, 0), extremes(Type::u8, {1, 16, 7, 6}, 2));
        for (const auto &[group, side] : {std::pair<int64_t, int64_t>{1, 3}, {1, 1}, {16, 3}}) {
            const Named w = n.weights(s8(0.01, 0), extremes(Type::s8, {16, 16 / group, side, side}, 0));
            const ref::Geometry geometry{.pads = Extents(4, side / 2), .group = group};
            n.expect(n.node("ConvInteger" + attributes(geometry), {x.name, w.name}),
                     ref::as_type(Type::s32, conv_sums(x, w, geometry)));
        }
    });
}

TEST_CASE("QLinearConv with free extents down to 1 and SAME padding") {
    const auto build = [](Network &n) {
        const int64_t height = n.size, width = 2 * n.size - 1;
        const Named x = n.input(u8(0.02, 105), {n.size % 3 + 1, 3, height, width}, "N,3,H,W");
        add_conv(n, x, n.weights(s8(0.01, 0), {8, 3, 3, 3}), {{height % 2, 1, 1, 1}, {2, 2}}, u8(0.1, 121),
                 R"(<auto_pad = "SAME_UPPER", strides = [2, 2]>)");
        add_conv(n, x, n.weights(s8(0.01, 0), {3, 1, 2, 4}), {.pads = {1, 2, 0, 1}, .group = 3}, u8(0.05, 121),
                 R"(<auto_pad = "SAME_LOWER", group = 3>)");
    };
    check_everywhere(build, {1, 2, 7, 12});
}

TEST_CASE("QLinearConv with every operand and parameter given at run time") {
    const auto build = [](Network &n) {
        const Named x = n.run_time_operand(s8(0.01 * double(n.size), int(20 * n.size)), {1, 3, 6, 6});
        const Named w = n.run_time_operand(n.per_channel(Type::u8, {4}, 30), {4, 3, 3, 3});
        const ref::Parameters y = s8(0.08 * double(n.size), int(-n.size));
        const Array bias = ref::as_type(Type::s32, n.noise(Type::s16, {4}));
        n.expect(n.node("QLinearConv <pads = [1, 1, 1, 1]>",
                        {x.text(), w.text(), n.input(y.scale), n.input(y.zero), n.input(bias)}),
                 conv_result(x, w, bias, {.pads = {1, 1, 1, 1}}, y));
    };
    check_everywhere(build, {1, 2});
}

TEST_CASE("convolutions over one and three axes, channels last, and with unusual zero points") {
    check_on_host([](Network &n) {
        add_conv(n, n.input(s8(0.02, 5), {1, 3, 21}), n.weights(n.per_channel(Type::s8, {4}, 0), {4, 3, 7}),
                 {.pads = {1, 1}}, s8(0.1, 0));
        add_conv(n, n.input(u8(0.02, 5), {1, 2, 5, 6, 4}), n.weights(s8(0.01, 0), {4, 2, 3, 2, 3}),
                 {Extents(6, 1), {1, 2, 1}}, u8(0.3, 128));
        // The zero point can be subtracted from these weights beforehand.
        const Named x = n.input(u8(0.02, 0), {1, 2, 6, 8});
        const Named narrow = n.weights(u8(0.01, 90), n.random.array(Type::u8, {3, 2, 1, 1}, 0, 217));
        n.expect(n.node("ConvInteger", {x.name, narrow.name, "\"\"", narrow.zero_name}),
                 ref::as_type(Type::s32, conv_sums(x, narrow, {})));
        // SAME padding skips input where the stride is above the kernel's size.
        add_conv(n, x, narrow, {{0, -1, 0, 0}, {4, 4}}, u8(0.05, 128),
                 R"(<auto_pad = "SAME_UPPER", strides = [4, 4]>)");

        const Named w = n.weights(s8(0.01, 0), {9, 2, 3, 3});
        const Named interleaved = n.input(x, ref::transposed(x.values, {0, 2, 3, 1}));
        n.expect(n.node("com.microsoft.QLinearConv <channels_last = 1>",
                        {interleaved.text(), w.text(), n.parameters(u8(0.2, 128))}),
                 ref::transposed(conv_result(x, w, scalar(Type::s32, 0), {}, u8(0.2, 128)), {0, 2, 3, 1}));
    });
}

TEST_CASE("a Pad before a QLinearConv fills with its own value, and may be an output too") {
    check_on_host([](Network &n) {
        const Named x = n.input(s8(0.02, -41), {1, 3, 5, 5}), w = n.weights(s8(0.01, 0), {4, 3, 3, 3});
        const std::string pads = n.constant(Array::of(Type::s64, {8}, std::vector{0, 0, 1, 0, 0, 0, 0, 2}));
        for (const double fill : {-41, 0}) {
            Named padded = x;
            padded.name = n.node("Pad", {x.name, pads, fill == 0 ? "\"\"" : x.zero_name});
            padded.values = ref::generate(Type::s8, {1, 3, 6, 7}, [&](const Extents &i) {
                return i[2] < 1 || i[3] >= 5 ? fill : ref::at(x.values, {0, i[1], i[2] - 1, i[3]});
            });
            add_conv(n, padded, w, {}, s8(0.1, 3));
            if (fill == 0) n.expect(padded.name, padded.values);
        }
    });
}

TEST_CASE("a convolution's sum is exact beyond int32") {
    check_on_host([](Network &n) {
        const Named x = n.input(u8(0.02, 128), {1, 3, 4, 4}), w = n.weights(s8(0.01, 0), {2, 3, 3, 3});
        const Array bias = Array::of(Type::s32, {2}, std::vector{INT32_MAX, INT32_MIN});
        n.expect(n.node("QLinearConv", {x.text(), w.text(), n.parameters(u8(4000, 128)), n.constant(bias)}),
                 conv_result(x, w, bias, {}, u8(4000, 128)));
        add_conv(n, n.input(u8(0.01, 0), n.random.array(Type::u8, {1, 8000, 3, 3}, 250, 255)),
                 n.weights(u8(0.01, 255), n.random.array(Type::u8, {2, 4000, 3, 3}, 0, 5)), {.group = 2},
                 u8(1000, 255));
    });
}

TEST_CASE("float Conv and ConvTranspose") {
    const auto build = [](Network &n) {
        // Sums of a few dozen products of numbers below 1.
        constexpr double tolerance = 1e-5;
        const Array x = n.noise(Type::f32, {1, 4, n.size, 5}), bias = n.random.array(Type::f32, {6});
        const std::string x_name = n.input(x, "1,4,H,5"), bias_name = n.constant(bias);
        const auto biased = [&](const Array &y) {
            return ref::as_type(Type::f32, ref::plus(y, along_first_axis(bias, 3)));
        };

        const Array w = n.random.array(Type::f32, {6, 4, 3, 3});
        const ref::Geometry geometry{{1, 0, 1, 2}, {1, 2}};
        n.expect(n.node("Conv" + attributes(geometry), {x_name, n.constant(w), bias_name}),
                 biased(ref::convolve(x, w, geometry)), tolerance);

        const Array spread = n.random.array(Type::f32, {4, 3, 3, 2});
        const ref::Geometry upward{{1, 4, 0, 1}, {2, 3}, {1, 2}, 2};
        n.expect(n.node("ConvTranspose" + attributes(upward, "output_padding = [1, 2]"),
                        {x_name, n.constant(spread), bias_name}),
                 biased(ref::convolve_transposed(x, spread, upward, {1, 2})), tolerance);
    };
    check_everywhere(build, {1, 6});
}

TEST_CASE("float64 Conv, dense, grouped and depthwise") {
    const auto build = [](Network &n) {
        const Array x = n.noise(Type::f64, {1, 18, n.size, 5});
        const std::string x_name = n.input(x, "1,18,H,5");
        for (const int64_t groups : {1, 3, 18}) {
            const Array w = n.random.array(Type::f64, {18, 18 / groups, 3, 3});
            const ref::Geometry geometry{{1, 0, 1, 2}, {1, 2}, {1, 1}, groups};
            n.expect(n.node("Conv" + attributes(geometry), {x_name, n.constant(w)}),
                     ref::as_type(Type::f64, ref::convolve(x, w, geometry)), 1e-13);
        }
    };
    check_everywhere(build, {1, 6});
}

} // namespace quench::testing
