#include "tests/operators/cases.h"

#include <cmath>
#include <numeric>

namespace quench::testing {
namespace {

/// Sums of at most a few hundred float32 terms of about 1, in any order.
constexpr double rounding = 2e-5;

using Row = std::vector<double>;

/// The elements of `x` that differ from `at` only along `axis`.
Row row_through(const Values &x, At at, int axis) {
    Row row;
    for (at[axis] = 0; at[axis] < x.shape[axis]; at[axis]++) row.push_back(x(at));
    return row;
}

double sum_of(const Row &row, const std::function<double(double)> &term = std::identity()) {
    return std::transform_reduce(row.begin(), row.end(), 0.0, std::plus(), term);
}
double mean_of(const Row &row) { return sum_of(row) / double(row.size()); }
double square(double v) { return v * v; }
double exponential(double v) { return std::exp(v); }

double standardized(double value, const Row &row) {
    const double mean = mean_of(row),
                 variance = sum_of(row, [&](double v) { return square(v - mean); }) / double(row.size());
    return (value - mean) / std::sqrt(variance + 0.01);
}

TEST_CASE("reductions along free axes of any size") {
    Values x;
    Cases cases("float[A,B,C] x");
    const auto add = [&](const std::string &call, int axis, const std::function<double(const Row &)> &f,
                         Type type = Type::f32) {
        cases.add(
            call,
            [&x, axis, f, type] {
                At shape = x.shape;
                shape[axis] = 1;
                return tabulate(shape, [&](const At &at) { return f(row_through(x, at, axis)); }, type);
            },
            type == Type::f32 ? rounding : 0);
    };
    const auto along = [&](std::string_view name, int axis) {
        return fmt::format("{}(x, {})", name, cases.ints({axis}));
    };
    add(along("ReduceMean", -1), 2, mean_of);
    add(along("ReduceMax", 1), 1, [](const Row &row) { return std::ranges::max(row); });
    add(along("ReduceL2", 0), 0, [](const Row &row) { return std::sqrt(sum_of(row, square)); });
    add(along("ReduceLogSumExp", 2), 2, [](const Row &row) { return std::log(sum_of(row, exponential)); });
    add(
        "ArgMax<axis=2>(x)", 2, [](const Row &row) { return double(std::ranges::max_element(row) - row.begin()); },
        Type::s64);
    add(
        "ArgMin<axis=1, select_last_index=1>(x)", 1,
        [](const Row &row) { return double(row.rend() - std::min_element(row.rbegin(), row.rend()) - 1); }, Type::s64);
    cases.add("ReduceSum<keepdims=0>(x)", [&] { return Values{Type::f32, {}, {sum_of(x.elements)}}; });
    cases.add(fmt::format("CumSum<exclusive=1, reverse=1>(x, {})", cases.constant(scalar(Type::s64, 1))), [&] {
        return tabulate(x.shape, [&](const At &at) {
            const Row row = row_through(x, at, 1);
            return sum_of({row.begin() + at[1] + 1, row.end()});
        });
    });
    cases.add(R"(Einsum<equation="abc,adc->bad">(x, x))", [&] {
        return tabulate({x.shape[1], x.shape[0], x.shape[1]}, [&](const At &at) {
            const Row left = row_through(x, {at[1], at[0], 0}, 2), right = row_through(x, {at[1], at[2], 0}, 2);
            return std::inner_product(left.begin(), left.end(), right.begin(), 0.0);
        });
    });

    Random random(3);
    for (int trial = 0; trial < 12; trial++) {
        const At shape =
            trial == 0 ? At{1, 1, 1} : At{random.integer(1, 3), random.integer(1, 9), random.integer(1, 40)};
        // Small whole numbers make ties, and sums that are exact.
        x = tabulate(shape, [&](const At &) { return double(random.integer(-4, 4)); });
        cases.check({x});
    }
}

TEST_CASE("normalizations along free axes of any size") {
    Values x;
    Cases cases("float[N,6,L] x");
    const auto add = [&](const std::string &call, int axis,
                         const std::function<double(double, const Row &, int64_t)> &f) {
        cases.add(
            call,
            [&x, axis, f] {
                return tabulate(x.shape, [&](const At &at) { return f(x(at), row_through(x, at, axis), at[1]); });
            },
            rounding);
    };
    const std::string ramp = cases.floats({1, 2, 3, 4, 5, 6}), two = cases.floats({2});
    add("Softmax(x)", 2, [](double v, const Row &row, int64_t) { return std::exp(v) / sum_of(row, exponential); });
    add("LogSoftmax<axis=1>(x)", 1,
        [](double v, const Row &row, int64_t) { return v - std::log(sum_of(row, exponential)); });
    add(fmt::format("LayerNormalization<epsilon=0.01>(x, {0}, {0})", two), 2,
        [](double v, const Row &row, int64_t) { return 2 * standardized(v, row) + 2; });
    add(fmt::format("com.microsoft.SkipLayerNormalization<epsilon=0.04>(x, x, {})", two), 2,
        [](double v, const Row &row, int64_t) { return 2 * standardized(v, row); });
    add(fmt::format("InstanceNormalization<epsilon=0.01>(x, {0}, {0})", ramp), 2,
        [](double v, const Row &row, int64_t c) { return (standardized(v, row) + 1) * double(c + 1); });
    add(fmt::format("BatchNormalization(x, {0}, {0}, {0}, {0})", ramp), 1, [](double v, const Row &, int64_t c) {
        const auto p = double(c + 1);
        return (v - p) / std::sqrt(p + 1e-5) * p + p;
    });
    add("LRN<size=4, alpha=2.0>(x)", 1, [](double v, const Row &row, int64_t c) {
        const Row window(row.begin() + std::max<int64_t>(c - 1, 0), row.begin() + std::min<int64_t>(c + 3, 6));
        return v / std::pow(1 + sum_of(window, square) / 2, 0.75);
    });

    Random random(4);
    for (const At &shape : {At{1, 6, 1}, {2, 6, 7}, {3, 6, 50}}) {
        x = values_of(random.array(Type::f32, shape, -3, 3));
        cases.check({x});
    }
}

TEST_CASE("before opset 13 Softmax takes all the axes from its axis on, and large values do not overflow") {
    Cases cases("float[1,2,2] x", 11);
    cases.add("Softmax(x)", [] { return Values{Type::f32, {1, 2, 2}, {0.5, 0, 0, 0.5}}; }, rounding);
    cases.check({{Type::f32, {1, 2, 2}, {1e4, -1e4, -HUGE_VAL, 1e4}}});
}

} // namespace
} // namespace quench::testing
