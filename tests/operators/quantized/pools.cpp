#include "tests/operators/quantized/network.h"

#include <cmath>
#include <numeric>

namespace quench::testing {

TEST_CASE("quantized pools and MaxPool with free extents") {
    const auto build = [](Network &n) {
        const ref::Parameters y = s8(0.0197, 35);
        const Named x = n.input(s8(0.0213, 40), {1, 19, n.size, n.size + 1}, "1,19,H,W");
        const ref::Geometry geometry{{1, 1, 1, 1}, {2, 2}};
        const std::string window = attributes(geometry, "kernel_shape = [2, 3], ceil_mode = 1");
        n.expect(n.node("com.microsoft.QLinearAveragePool" + window, {x.text(), n.parameters(y)}),
                 ref::average_pool(x, {2, 3}, geometry, true, ref::Count::inside, y));
        n.expect(n.node("MaxPool" + window, {x.name}), ref::max_pool(x.values, {2, 3}, geometry, true));
        n.expect(n.node("com.microsoft.QLinearGlobalAveragePool", {x.text(), n.parameters(y)}),
                 ref::global_average_pool(x, y));
    };
    check_everywhere(build, {1, 4, 7});
}

TEST_CASE("QLinearAveragePool counts pads, takes channels last, and turns global") {
    const auto build = [](Network &n) {
        // Equal scales put a quarter of the means on ties, where the two formulas differ.
        const ref::Parameters y = u8(0.1, 33);
        const Named x = n.input(u8(0.1, 40), {2, 21, n.size, n.size}, "2,21,S,S");
        const std::string op = "com.microsoft.QLinearAveragePool";
        n.expect(n.node(op + "<kernel_shape = [2, 2]>", {x.text(), n.parameters(y)}),
                 ref::average_pool(x, {2, 2}, {}, false, ref::Count::inside, y));
        const ref::Geometry geometry{{1, 1, 0, 0}, {2, 2}};
        n.expect(n.node(op + attributes(geometry, "kernel_shape = [3, 3], ceil_mode = 1, count_include_pad = 1"),
                        {x.text(), n.parameters(y)}),
                 ref::average_pool(x, {3, 3}, geometry, true, ref::Count::kernel, y));

        const Named last = n.input(x, ref::transposed(x.values, {0, 2, 3, 1}), "2,S,S,21");
        n.expect(n.node(op + "<kernel_shape = [1, 2], channels_last = 1>", {last.text(), n.parameters(y)}),
                 ref::transposed(ref::average_pool(x, {1, 2}, {}, false, ref::Count::inside, y), {0, 2, 3, 1}));
        n.expect(n.node("com.microsoft.QLinearGlobalAveragePool <channels_last = 1>", {last.text(), n.parameters(y)}),
                 ref::transposed(ref::global_average_pool(x, y), {0, 2, 3, 1}));
    };
    check_on_host(build, {2, 5});
}

TEST_CASE("float pools with dilation") {
    check_on_host([](Network &n) {
        // Sums of up to 42 numbers below 1.
        constexpr double tolerance = 1e-6;
        const Array x = n.noise(Type::f32, {2, 3, 7, 6});
        const std::string name = n.input(x);
        const ref::Geometry geometry{{1, 0, 1, 1}, {2, 2}, {2, 1}};
        const auto window = [&](const std::string &more) {
            return attributes(geometry, "kernel_shape = [2, 2], ceil_mode = 1" + more);
        };
        const auto mean = [](const std::vector<double> &v, int64_t count) {
            return std::accumulate(v.begin(), v.end(), 0.0) / double(count);
        };
        const auto norm = [](const std::vector<double> &v, int64_t) {
            return std::sqrt(std::inner_product(v.begin(), v.end(), v.begin(), 0.0));
        };
        n.expect(n.node("MaxPool" + window(""), {name}), ref::max_pool(x, {2, 2}, geometry, true));
        n.expect(n.node("AveragePool" + window(", count_include_pad = 1"), {name}),
                 ref::pool(Type::f32, x, {2, 2}, geometry, true, ref::Count::inside_pads, mean), tolerance);
        n.expect(n.node("LpPool" + window(""), {name}),
                 ref::pool(Type::f32, x, {2, 2}, geometry, true, ref::Count::inside, norm), tolerance);
        n.expect(n.node("GlobalMaxPool", {name}), ref::max_pool(x, {7, 6}, {}));
        n.expect(n.node("GlobalAveragePool", {name}),
                 ref::pool(Type::f32, x, {7, 6}, {}, false, ref::Count::inside, mean), tolerance);
    });
}

TEST_CASE("MaxPool gives the index of each first maximum, in both storage orders") {
    check_on_host([](Network &n) {
        const std::string x = n.input(ref::reshaped(floats({1, 5, 2, 5, 0, 7, 9, 1, 1, 1, 1, 1}), {1, 2, 2, 3}));
        n.node("MaxPool <kernel_shape = [2, 2]>", {x}, 2);
        n.node("MaxPool <kernel_shape = [2, 2], storage_order = 1>", {x}, 2);
        n.expect("t0_1", Array::of(Type::s64, {1, 2, 1, 2}, std::vector{1, 5, 6, 7}));
        n.expect("t1_1", Array::of(Type::s64, {1, 2, 1, 2}, std::vector{2, 5, 6, 8}));
    });
}

} // namespace quench::testing
