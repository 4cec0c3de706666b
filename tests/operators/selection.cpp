#include "tests/operators/cases.h"

#include <numeric>

namespace quench::testing {
namespace {

/// The positions in [0, count) by falling score; of equals the first comes first.
At ranking(int64_t count, const std::function<double(int64_t)> &score) {
    At order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), score);
    return order;
}

TEST_CASE("TopK, NonZero and Compress give extents that depend on the data") {
    Values x, k;
    Cases cases("float[N,2] x, int64[1] k");
    const auto best = [&](const At &at, double sign) {
        return ranking(x.shape[0], [&](int64_t i) { return sign * x({i, at[1]}); })[at[0]];
    };
    cases.define(
        "greatest, places = TopK<axis=0>(x, k) all = Shape<end=1>(x) least, order = TopK<axis=0, largest=0>(x, all)");
    cases.add("Identity(greatest)",
              [&] { return tabulate({int64_t(k({0})), 2}, [&](const At &at) { return x({best(at, 1), at[1]}); }); });
    cases.add("Identity(places)", [&] {
        return tabulate({int64_t(k({0})), 2}, [&](const At &at) { return double(best(at, 1)); }, Type::s64);
    });
    cases.add("Identity(order)",
              [&] { return tabulate(x.shape, [&](const At &at) { return double(best(at, -1)); }, Type::s64); });
    const auto nonzero = [&] {
        std::vector<At> found;
        for (int64_t i = 0; i < std::ssize(x.elements); i++) {
            if (x.elements[i] != 0) found.push_back({i / 2, i % 2});
        }
        return found;
    };
    cases.add("NonZero(x)", [&] {
        const std::vector<At> found = nonzero();
        return tabulate({2, std::ssize(found)}, [&](const At &at) { return double(found[at[1]][at[0]]); }, Type::s64);
    });
    cases.define(
        fmt::format("flat = Reshape(x, {}) keep = Cast<to=9>(flat) kept = Compress(x, keep)", cases.ints({-1})));
    cases.add(fmt::format("Pad(kept, {})", cases.ints({0, 1})), [&] {
        const std::vector<At> found = nonzero();
        return tabulate({std::ssize(found) + 1},
                        [&](const At &at) { return at[0] < std::ssize(found) ? x(found[at[0]]) : 0; });
    });
    cases.add("ReduceSum(kept)",
              [&] { return Values{Type::f32, {1}, {std::reduce(x.elements.begin(), x.elements.end())}}; });

    Random random(7);
    for (int64_t trial = 0; trial < 30; trial++) {
        x = tabulate({1 + trial, 2}, [&](const At &) { return double(random.integer(-trial % 4, trial % 4)); });
        k = {Type::s64, {1}, {double(random.integer(0, 1 + trial))}};
        cases.check({x, k});
    }
    for (const double bad : {-1.0, 31.0, 0x1p32}) CHECK(cases.refusal({x, {Type::s64, {1}, {bad}}}) != "not refused");
}

TEST_CASE("TopK orders long rows of any type alike, whether it takes few elements or most") {
    for (const Type type : {Type::f32, Type::f64, Type::s64}) {
        Values x, k;
        Cases cases(fmt::format("{}[2,N] x, int64[1] k", spelling_of(type)));
        for (const int largest : {0, 1}) {
            cases.define(fmt::format("values{0}, places{0} = TopK<largest={0}>(x, k)", largest));
            cases.add(fmt::format("Identity(places{})", largest), [&, largest] {
                const auto order = [&](int64_t row) {
                    return ranking(x.shape[1], [&](int64_t i) {
                        return (largest == 1 ? 1 : -1) * (std::isnan(x({row, i})) ? INFINITY : x({row, i}));
                    });
                };
                const std::array rows = {order(0), order(1)};
                return tabulate(
                    {2, int64_t(k({0}))}, [&](const At &at) { return double(rows[at[0]][at[1]]); }, Type::s64);
            });
        }
        Random random(9);
        const auto element = [&](const At &) {
            const double whole = std::ldexp(double(random.integer(-300, 300)), int(random.integer(0, 40)));
            const std::array choices = {-0.0, 0.0, double(NAN), whole / 1024, whole};
            return type == Type::s64 ? whole : choices[std::min<int64_t>(random.integer(0, 9), 4)];
        };
        for (int trial = 0; trial < 20; trial++) {
            x = tabulate({2, random.integer(32, 600)}, element, type);
            k = {Type::s64, {1}, {double(random.integer(1, x.shape[1] / (1 + trial % 8)))}};
            cases.check({x, k});
        }
    }
}

/// Whether two boxes with whole coordinates share over half of the cells that they cover.
bool mostly_overlap(const Values &boxes, int64_t image, int64_t a, int64_t b) {
    const auto covers = [&](int64_t box, int y, int x) {
        const auto between = [&](int v, int axis) {
            return (boxes({image, box, axis}) <= v) != (boxes({image, box, axis + 2}) <= v);
        };
        return between(y, 0) && between(x, 1);
    };
    int both = 0, either = 0;
    for (int cell = 0; cell < 36; cell++) {
        both += covers(a, cell / 6, cell % 6) && covers(b, cell / 6, cell % 6) ? 1 : 0;
        either += covers(a, cell / 6, cell % 6) || covers(b, cell / 6, cell % 6) ? 1 : 0;
    }
    return 2 * both > either;
}

Values suppressed(const Values &boxes, const Values &scores, size_t limit, double least_score) {
    Values result = {Type::s64, {0, 3}, {}};
    for (int64_t row = 0; row < scores.shape[0] * scores.shape[1]; row++) {
        const int64_t image = row / scores.shape[1], label = row % scores.shape[1];
        At taken;
        for (const int64_t box : ranking(scores.shape[2], [&](int64_t i) { return scores({image, label, i}); })) {
            if (taken.size() == limit || scores({image, label, box}) <= least_score) break;
            if (std::ranges::any_of(taken, [&](int64_t other) { return mostly_overlap(boxes, image, box, other); }))
                continue;
            taken.push_back(box);
            result.elements.insert(result.elements.end(), {double(image), double(label), double(box)});
            result.shape[0]++;
        }
    }
    return result;
}

TEST_CASE("NonMaxSuppression agrees with counting cells, for flipped and empty boxes and tied scores") {
    Values boxes, scores;
    Cases cases("float[N,B,4] boxes, float[N,3,B] scores");
    const std::string half = cases.floats({0.5});
    cases.add(fmt::format("NonMaxSuppression(boxes, scores, {}, {}, {})", cases.ints({4}), half, cases.floats({17})),
              [&] { return suppressed(boxes, scores, 4, 17); });
    cases.add(fmt::format("NonMaxSuppression(boxes, scores, {}, {})", cases.ints({INT64_MAX}), half),
              [&] { return suppressed(boxes, scores, SIZE_MAX, -100); });
    cases.add("NonMaxSuppression(boxes, scores)", [&] { return suppressed(boxes, scores, 0, 0); });

    Random random(8);
    for (const int64_t count : {1, 2, 31, 32, 33, 100}) {
        const int64_t batch = random.integer(1, 2);
        boxes = tabulate({batch, count, 4}, [&](const At &) { return double(random.integer(0, 6)); });
        scores = tabulate({batch, 3, count}, [&](const At &) { return double(random.integer(-20, 20)); });
        cases.check({boxes, scores});
    }
}

} // namespace
} // namespace quench::testing
