// Clamps are dropped or moved only where no value notices.
#include "compiler/kernels/value_ranges.h"

#include "graph/rewrite.h"
#include "tests/support/model.h"

#include <numeric>

namespace quench::testing {
namespace {

using At = std::vector<Dim>;

Tensor all_bytes(Graph &graph) {
    std::vector<int> values(256);
    std::iota(values.begin(), values.end(), 0);
    return graph.constant(Array::of(Type::u8, {256}, values));
}

Formula quantized(const Formula &real, int64_t zero_point) {
    return cast(Type::u8, apply(Op::round_small, {clamp(real, -zero_point, 255 - zero_point)})) + zero_point;
}

size_t float_clamps(const Formula &formula) {
    std::vector<Formula> clamps = parts_of(formula, Op::min);
    std::ranges::copy(parts_of(formula, Op::max), std::back_inserter(clamps));
    return std::ranges::count(clamps, Type::f32, &Formula::type);
}

/// Scales are at times 0, or large enough to overflow.
Formula random_step(Random &random, const Formula &x, const Formula &first) {
    const double size = random.integer(0, 9) == 0 ? std::pow(10.0, random.real(-3, 38)) : random.real(0, 4);
    const double k = random.integer(0, 30) == 0 ? 0 : size * double(2 * random.integer(0, 1) - 1);
    switch (random.integer(0, 8)) {
    case 0: return x * k;
    case 1: return x / k;
    case 2: return k / x;
    case 3: return x + 50 * k;
    case 4: return fma(x, x, literal(Type::f32, k));
    case 5: return x * first;
    case 6: return clamp(x, -100 * size, 90 * size);
    case 7: return select(x < k, x * k, x - first);
    default: return cast(Type::f32, quantized(x, random.integer(0, 255))) - 100;
    }
}

TEST_CASE("tightening keeps every value of random formulas over a byte") {
    int tightened = 0;
    for (int seed = 0; seed < 3000; seed++) {
        INFO("seed ", seed);
        Random random(seed);
        Graph graph;
        const Tensor bytes = all_bytes(graph);
        const Tensor y = graph.map({256}, [&](const At &at) {
            const Formula first = cast(Type::f32, bytes(at)) - random.integer(0, 255);
            Formula x = first;
            for (int64_t steps = random.integer(1, 5); steps > 0; steps--) x = random_step(random, x, first);
            return quantized(x, random.integer(0, 1) * random.integer(0, 255));
        });
        const Map &map = std::get<Map>(y->definition);
        const Formula formula = tighten_clamps(map, seed % 2 == 0).formula;
        const Tensor z = graph.map({256}, [&](const At &at) { return substitute(formula, map.indices, {at[0]}); });
        REQUIRE(difference(z.value(), y.value()) == "");
        tightened += float_clamps(formula) < float_clamps(map.formula);
    }
    CHECK(tightened > 1500);
}

TEST_CASE("a float that may be NaN keeps its clamps") {
    Graph graph;
    const Tensor x = graph.input("x", Type::f32, {4});
    const Tensor y = graph.map({4}, [&](const At &at) { return quantized(clamp(x(at), 0, 1), 7); });
    const Tightened result = tighten_clamps(std::get<Map>(y->definition), true);
    CHECK(!result.is_finite);
    CHECK(float_clamps(result.formula) == 4);
}

} // namespace
} // namespace quench::testing
