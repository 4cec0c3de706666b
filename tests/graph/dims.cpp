// Dims against brute force: each random expression is also computed on plain integers, at every point of its domain.
#include "graph/dim.h"
#include "tests/support/arrays.h"
#include "tests/support/refusal.h"

namespace quench::testing {
namespace {

using Point = std::map<std::string, int64_t>;

struct Sample {
    Dim dim;
    std::vector<int64_t> values; ///< at each point
};

/// Two symbols, one of which may be negative, an index with a free extent and one with a fixed extent.
class Domain {
public:
    explicit Domain(uint64_t seed) : random_(seed) {
        const Dim n = Dim::symbol("n", {1, 5, 3});
        variables = {
            {"n", n}, {"m", Dim::symbol("m", {-2, 3, 0})}, {"i", Dim::index(n, "i")}, {"j", Dim::index(4, "j")}};
        for (int64_t size = 1; size <= 5; size++) {
            for (int64_t rest = 0; rest < size * 24; rest++)
                points.push_back({{"n", size}, {"m", rest % 6 - 2}, {"j", rest / 6 % 4}, {"i", rest / 24}});
        }
    }

    Sample draw(int depth) {
        if (depth == 0 || random_.integer(0, 5) == 0) return leaf();
        const Sample a = draw(depth - 1), b = draw(depth - 1);
        switch (random_.integer(0, 8)) {
        case 0:
        case 1: return combined(a.dim + b.dim, a, b, std::plus());
        case 2: return combined(a.dim - b.dim, a, b, std::minus());
        case 3: return product(a, leaf());
        case 4: return combined(min(a.dim, b.dim), a, b, std::ranges::min);
        case 5: return combined(max(a.dim, b.dim), a, b, std::ranges::max);
        default: return divided(a, std::ranges::min(b.values) > 0 ? b : constant(random_.integer(1, 12)));
        }
    }

    std::vector<int64_t> values_of(const Dim &dim) const {
        std::vector<int64_t> values;
        values.reserve(points.size());
        for (const Point &point : points)
            values.push_back(dim.evaluate([&](const Atom &x) { return point.at(x.text); }));
        return values;
    }

    std::map<std::string, Dim> variables;
    std::vector<Point> points;

private:
    Sample constant(int64_t value) const { return {value, std::vector(points.size(), value)}; }

    Sample leaf() {
        if (random_.integer(0, 2) == 0) return constant(random_.integer(-4, 8));
        const Dim variable = std::next(variables.begin(), random_.integer(0, 3))->second;
        return {variable, values_of(variable)};
    }

    static Sample combined(const Dim &dim, const Sample &a, const Sample &b, auto operation) {
        Sample result{dim, a.values};
        std::ranges::transform(a.values, b.values, result.values.begin(), operation);
        return result;
    }

    static Sample product(const Sample &a, const Sample &b) { return combined(a.dim * b.dim, a, b, std::multiplies()); }

    Sample divided(const Sample &a, const Sample &b) {
        const auto rest = [](int64_t x, int64_t y) { return (x % y + y) % y; };
        if (random_.integer(0, 2) == 0) return combined(mod(a.dim, b.dim), a, b, rest);
        return combined(floor_div(a.dim, b.dim), a, b, [&](int64_t x, int64_t y) { return (x - rest(x, y)) / y; });
    }

    Random random_;
};

TEST_CASE("a Dim keeps its value through simplification and through its text, and stays within its bounds") {
    Domain domain(1);
    for (int trial = 0; trial < 3000; trial++) {
        const auto [dim, values] = domain.draw(4);
        INFO(trial, ": ", dim.text());
        REQUIRE(domain.values_of(dim) == values);
        REQUIRE(dim.lower_bound() <= std::ranges::min(values));
        REQUIRE(dim.upper_bound() >= std::ranges::max(values));
        REQUIRE(domain.values_of(Dim::parse(dim.text(), domain.variables)) == values);
    }
}

TEST_CASE("what is provable is true, even one step from being false") {
    Domain domain(2);
    int proved = 0;
    for (int trial = 0; trial < 3000; trial++) {
        const Sample a = domain.draw(3), b = domain.draw(3);
        int64_t margin = std::numeric_limits<int64_t>::max();
        for (size_t i = 0; i < a.values.size(); i++) margin = std::min(margin, b.values[i] - a.values[i]);
        INFO(trial, ": ", a.dim.text(), " against ", b.dim.text());
        REQUIRE(!provably_at_most(a.dim + margin + 1, b.dim));
        proved += int(provably_at_most(a.dim + margin, b.dim));
    }
    CHECK(proved > 1500);
}

TEST_CASE("bounds whose product passes 64 bits prove nothing") {
    const Dim n = Dim::symbol("N", {});
    for (int64_t stride = 1; stride <= 64; stride++) {
        INFO("stride ", stride);
        const Dim h = floor_div(Dim::symbol("H", {.typical = 416}), stride);
        const Dim w = floor_div(Dim::symbol("W", {.typical = 416}), stride);
        for (const int64_t anchors : {1, 2, 3, 4, 5})
            CHECK(!provably_at_most(anchors * Dim::index(n * h * w) + Dim::index(anchors) + 1, anchors * w));
    }
}

TEST_CASE("substitution and strides agree with evaluation") {
    Domain domain(3);
    const Dim j = domain.variables.at("j");
    for (int trial = 0; trial < 1000; trial++) {
        const auto [dim, values] = domain.draw(3);
        INFO(trial, ": ", dim.text());
        const std::vector<int64_t> mirrored = domain.values_of(dim.substitute({{"j", 3 - j}}));
        const std::optional<Dim> stride = stride_along(dim, j);
        const std::vector<int64_t> strides = domain.values_of(stride.value_or(0));
        for (size_t i = 0; i < values.size(); i++) {
            const int64_t steps = 3 - 2 * domain.points[i].at("j"), expected = values[i + 6 * steps];
            REQUIRE(mirrored[i] == expected);
            if (stride) REQUIRE(values[i] + strides[i] * steps == expected);
        }
    }
}

TEST_CASE("the index arithmetic of reshapes cancels, at free extents too") {
    const Shape shape = {Dim::symbol("n", {}), 6, Dim::symbol("h", {}), Dim::symbol("w", {})};
    const std::vector<Dim> at = indices_over(shape);
    CHECK(text_of(indices_at(shape, flat_position(shape, at))) == text_of(at));
    const Dim position = Dim::index(element_count(shape));
    CHECK(flat_position(shape, indices_at(shape, position)).text() == position.text());
}

TEST_CASE("an extent's formula stays short under strides and crops, and one that cannot is refused") {
    const Dim n = Dim::symbol("n", {});
    Dim halved = n, cropped = n;
    for (int layer = 0; layer < 5; layer++) halved = ceil_div(halved, 2), cropped = max(cropped - 3, 0);
    CHECK(halved == ceil_div(n, 32));
    CHECK(cropped == max(n - 15, 0));
    CHECK(refusal_of([&] {
              for (int layer = 0; layer < 100; layer++) cropped = floor_div(cropped * cropped + 1, n);
          }) == doctest::Contains("--dim"));
}

} // namespace
} // namespace quench::testing
