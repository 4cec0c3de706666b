// Arithmetic on free dimensions: the bounds that plans rest on, and the tables that runs evaluate.
#include "compiler/emit/value_table.h"
#include "compiler/memory/envelope.h"
#include "tests/support/arrays.h"

#include <doctest/doctest.h>

namespace quench::testing {
namespace {

constexpr int64_t largest = 9;
Dim height() { return Dim::symbol("h", {1, largest, 4}); }
Dim width() { return Dim::symbol("w", {1, largest, 4}); }

Dim random_dim(Random &random, int depth) {
    if (depth == 0) return std::array<Dim, 3>{height(), width(), random.integer(-6, 6)}[random.integer(0, 2)];
    const Dim a = random_dim(random, depth - 1), b = random_dim(random, int(random.integer(0, depth - 1)));
    switch (random.integer(0, 6)) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return floor_div(a, random.integer(2, 5));
    case 4: return floor_div(a, max(b, 0));
    case 5: return min(a, b);
    default: return max(a, b);
    }
}

int64_t at(const Dim &dim, int64_t h, int64_t w) {
    return dim.evaluate([&](const Atom &atom) { return atom.text == "h" ? h : w; });
}

bool for_all_sizes(const std::function<bool(int64_t, int64_t)> &holds) {
    for (int64_t h = 1; h <= largest; h++) {
        for (int64_t w = 1; w <= largest; w++) {
            if (!holds(h, w)) return false;
        }
    }
    return true;
}

Envelope smaller_shapes() {
    Envelope envelope;
    envelope.let_vary(height(), 1, height());
    envelope.let_vary(width(), 1, width());
    return envelope;
}

TEST_CASE("an envelope covers its size and never falls as a dimension grows") {
    for (uint64_t seed = 0; seed < 400; seed++) {
        Random random(seed);
        const Dim size = random_dim(random, 3), room = smaller_shapes().upper(size);
        INFO("seed ", seed, ": ", size.text(), " <= ", room.text());
        CHECK(for_all_sizes([&](int64_t h, int64_t w) {
            const int64_t here = at(room, h, w);
            return here >= at(size, h, w) && (h == 1 || here >= at(room, h - 1, w)) &&
                   (w == 1 || here >= at(room, h, w - 1));
        }));
    }
}

TEST_CASE("the envelope of a size that only grows is that size") {
    const Dim size = ceil_div(height(), 2) * round_up(width(), 4) * 32;
    CHECK(smaller_shapes().upper(size) == size);
}

TEST_CASE("a value table computes what its Dims do, and its limits say what was asked") {
    for (uint64_t seed = 0; seed < 400; seed++) {
        Random random(seed);
        const Dim dim = random_dim(random, 3) * random.integer(-4, 4);
        const int64_t low = random.integer(-20, 5), high = random.integer(low, 40);
        INFO("seed ", seed, ": ", dim.text());
        ValueTable table({height(), width()}, {});
        const quench_term term = table.term_of(dim);
        const bool can_hold = table.limit(dim, low, high);
        CHECK(for_all_sizes([&](int64_t h, int64_t w) {
            const auto is_met = [&](const quench_limit &limit) {
                const std::optional<int64_t> value = table.evaluate({1, limit.value}, {h, w});
                return value >= limit.min && value <= limit.max;
            };
            const int64_t value = at(dim, h, w);
            return table.evaluate(term, {h, w}) == value &&
                   (can_hold && std::ranges::all_of(table.limits(), is_met)) == (low <= value && value <= high);
        }));
    }
}

TEST_CASE("multiples of one size share its operations, and overflow is noticed") {
    ValueTable table({height(), width()}, {});
    for (int channels = 1; channels < 100; channels++) table.term_of(height() * width() * channels);
    CHECK(table.operations().size() == 1);
    CHECK(table.evaluate(table.term_of(height() * width() * 4), {max_elements, max_elements}) == std::nullopt);
}

} // namespace
} // namespace quench::testing
