#include "tests/operators/cases.h"

#include <cmath>
#include <numbers>

namespace quench::testing {
namespace {

/// A few float32 roundings, and the error of the vectorized exp, log, tanh and erf.
constexpr double rounding = 4e-6;

TEST_CASE("functions of one element match libm, and pass NaN on") {
    Values x;
    Cases cases("float[N] x", 29);
    const auto add = [&](const std::string &call, const std::function<double(double)> &f) {
        cases.add(
            call,
            [&x, f] { return tabulate(x.shape, [&](const At &at) { return std::isnan(x(at)) ? NAN : f(x(at)); }); },
            rounding);
    };
    const auto sigmoid = [](double v) { return 1 / (1 + std::exp(-v)); };
    const auto softplus = [](double v) { return std::log1p(std::exp(v)); };
    add("Relu(x)", [](double v) { return std::max(v, 0.0); });
    add("LeakyRelu<alpha=0.25>(x)", [](double v) { return v < 0 ? v / 4 : v; });
    add(fmt::format("Clip(x, {}, {})", cases.constant(scalar(-1)), cases.constant(scalar(2))),
        [](double v) { return std::clamp(v, -1.0, 2.0); });
    add("Sigmoid(x)", sigmoid);
    add("HardSwish(x)", [](double v) { return v * std::clamp(v + 3, 0.0, 6.0) / 6; });
    add("Elu<alpha=2.0>(x)", [](double v) { return v < 0 ? 2 * std::expm1(v) : v; });
    add("Softplus(x)", softplus);
    add("Mish(x)", [=](double v) { return v * std::tanh(softplus(v)); });
    add("Gelu(x)", [](double v) { return v * std::erfc(-v / std::numbers::sqrt2) / 2; });
    add("com.microsoft.FastGelu(x, x)", [](double v) {
        return v * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (2 * v + 0.044715 * std::pow(2 * v, 3))));
    });
    add("com.microsoft.QuickGelu(x)", [=](double v) { return v * sigmoid(1.702 * v); });
    add("Expm1(x)", [](double v) { return std::expm1(v); });
    add("Log1p(x)", [](double v) { return std::log1p(v); });
    add("Round(x)", [](double v) { return std::nearbyint(v); });
    add("Sign(x)", [](double v) { return v == 0 ? 0 : std::copysign(1, v); });
    add(fmt::format("Max(x, {})", cases.floats({1})), [](double v) { return std::max(v, 1.0); });
    for (const float exponent : {3.0F, -2.0F, 0.5F, 0.75F, 1.5F}) {
        add(fmt::format("Pow(x, {})", cases.floats({exponent})), [=](double v) { return std::pow(v, exponent); });
    }

    x = {Type::f32, {10}, {NAN, 0, 0.5, 1.5, 2.5, -0.5, 1e-6, -1, 200, -200}};
    cases.check({x});
    Random random(1);
    for (const int64_t size : {1, 67}) {
        x = values_of(random.array(Type::f32, {size}, -6, 6));
        cases.check({x});
    }
}

TEST_CASE("integer arithmetic rounds as ONNX says, and survives a divisor of 0") {
    const Values a = tabulate({15, 1}, [](const At &at) { return double(at[0] - 7); }, Type::s32);
    const Values b = {Type::s32, {8}, {-3, -1, 0, 1, 2, 5, 31, 32}};
    Cases cases("int32[15,1] a, int32[8] b", 28);
    const auto add = [&](const std::string &call, const std::function<double(double, double)> &f,
                         Type type = Type::s32) {
        cases.add(call, [&a, &b, f, type] {
            return tabulate({15, 8}, [&](const At &at) { return f(a({at[0], 0}), b({at[1]})); }, type);
        });
    };
    add("Div(a, b)", [](double p, double q) { return q == 0 ? 0 : std::trunc(p / q); });
    add("Mod(a, b)", [](double p, double q) { return q == 0 ? 0 : p - std::floor(p / q) * q; });
    add("Mod<fmod=1>(a, b)", [](double p, double q) { return q == 0 ? 0 : std::fmod(p, q); });
    add(R"(BitShift<direction="RIGHT">(a, b))",
        [](double p, double q) { return std::floor(p / std::exp2(q < 0 ? 40 : q)); });
    add("GreaterOrEqual(a, b)", [](double p, double q) { return p >= q; }, Type::boolean);
    cases.define("less = Less(a, b)");
    add("Where(less, a, b)", [](double p, double q) { return std::min(p, q); });
    cases.check({a, b});
}

TEST_CASE("a cast from float saturates") {
    Cases cases("float[6] x", 26);
    cases.add("Cast<to=3>(x)", [] { return Values{Type::s8, {6}, {0, 127, -128, -1, 1, 0}}; });
    cases.add("Cast<to=9>(x)", [] { return Values{Type::boolean, {6}, {1, 1, 1, 1, 1, 0}}; });
    cases.define("size = Abs(x) bits = BitCast<to=6>(size)");
    cases.add(fmt::format("Gather(bits, {})", cases.ints({4})), [] { return Values{Type::s32, {1}, {0x3F800000}}; });
    cases.check({{Type::f32, {6}, {NAN, 1e20, -300, -1.9, 1, 0}}});
}

TEST_CASE("NaN and infinity survive conversions between float types") {
    Cases cases("float16[4] x, double[4] y");
    cases.define("narrow = Cast<to=1>(y)");
    for (const std::string name : {"x", "narrow"}) {
        cases.add("IsNaN(" + name + ")", [] { return Values{Type::boolean, {4}, {0, 1, 0, 0}}; });
        cases.add("IsInf(" + name + ")", [] { return Values{Type::boolean, {4}, {0, 0, 1, 1}}; });
    }
    cases.check({{Type::f16, {4}, {1, NAN, HUGE_VAL, -HUGE_VAL}}, {Type::f64, {4}, {1, NAN, 1e300, -HUGE_VAL}}});
}

TEST_CASE("free extents broadcast when either is 1, and are refused when they differ otherwise") {
    Values a, b;
    Cases cases("float[M,3] a, float[N,1] b");
    cases.add("Sub(a, b)", [&] {
        return tabulate({std::max(a.shape[0], b.shape[0]), 3},
                        [&](const At &at) { return a({at[0] % a.shape[0], at[1]}) - b({at[0] % b.shape[0], 0}); });
    });
    Random random(2);
    const auto draw = [&](int64_t m, int64_t n) {
        a = values_of(random.array(Type::f32, {m, 3}));
        b = values_of(random.array(Type::f32, {n, 1}));
        return std::vector{a, b};
    };
    for (const auto &[m, n] : {std::pair{1, 1}, {1, 5}, {5, 1}, {5, 5}}) cases.check(draw(m, n));
    CHECK(cases.refusal(draw(2, 3)) == doctest::Contains("dimension"));
}

} // namespace
} // namespace quench::testing
