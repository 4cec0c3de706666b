#include "tests/operators/cases.h"

#include <cmath>

namespace quench::testing {
namespace {

TEST_CASE("a loop whose trip count is a free dimension is solved") {
    Values x, offset;
    Cases cases("float[N,2] x, int64 offset");
    cases.define(R"(
        zero = Constant<value_int=0>() three = Constant<value_int=3>() go = Constant<value=bool {1}>()
        shape = Shape(x) rows = Gather(shape, zero)
        extent = Cast<to=1>(rows) whole = Ceil(extent) trips = Cast<to=7>(whole)
        last, counted, sums = Loop(trips, go, offset) <body = body (i, on, value) => (again, next, item, sum) {
            again = Identity(on)
            next = Add(three, value)
            item = Identity(value)
            position = Sub(i, offset)
            row = Gather(x, position)
            sum = ReduceSum<keepdims=0>(row)
        }>)");
    cases.add("Identity(last)", [&] { return Values{Type::s64, {}, {offset({}) + 3 * double(x.shape[0])}}; });
    cases.add("Identity(counted)", [&] {
        return tabulate({x.shape[0]}, [&](const At &at) { return offset({}) + 3 * double(at[0]); }, Type::s64);
    });
    cases.add("Identity(sums)", [&] {
        return tabulate({x.shape[0]}, [&](const At &at) {
            const int64_t row = (at[0] + x.shape[0] - int64_t(offset({}))) % x.shape[0];
            return x({row, 0}) + x({row, 1});
        });
    });

    Random random(9);
    for (const int64_t size : {1, 2, 37}) {
        x = values_of(random.array(Type::f32, {size, 2}));
        offset = {Type::s64, {}, {double(random.integer(0, size))}};
        cases.check({x, offset});
    }
    CHECK(cases.refusal({x, {Type::s64, {}, {-1}}}) == doctest::Contains("out of range"));
}

TEST_CASE("a K that is out of range fails a run only in the branch that is taken") {
    const Values x = {Type::f32, {3}, {1, 5, 2}}, too_many = {Type::s64, {1}, {4}};
    double expected = 0;
    Cases cases("float[3] x, int64[1] k, bool flag");
    cases.add(R"(If(flag) <then_branch = a () => (p) { top, places = TopK(x, k) p = ReduceSum(top) },
                           else_branch = b () => (q) { q = ReduceMin(x) }>)",
              [&] { return Values{Type::f32, {1}, {expected}}; });
    expected = 7;
    cases.check({x, {Type::s64, {1}, {2}}, {Type::boolean, {}, {1}}});
    expected = 1;
    cases.check({x, too_many, {Type::boolean, {}, {0}}});
    CHECK(cases.refusal({x, too_many, {Type::boolean, {}, {1}}}) == doctest::Contains("dimension"));
}

TEST_CASE("an unrolled loop ends when the data say so") {
    Values x;
    Cases cases("float x");
    cases.define(R"(
        five = Constant<value_int=5>() limit = Constant<value_float=20.0>() go = Less(x, limit)
        last, seen = Loop(five, go, x) <body = body (i, on, value) => (again, next, item) {
            next = Add(value, value)
            again = Less(next, limit)
            item = Identity(value)
        }>)");
    const auto trips = [&] { return std::clamp<int64_t>(int64_t(std::ceil(std::log2(20 / x({})))), 0, 5); };
    cases.add("Identity(last)", [&] { return Values{Type::f32, {}, {std::ldexp(x({}), int(trips()))}}; });
    cases.add("Identity(seen)",
              [&] { return tabulate({trips()}, [&](const At &at) { return std::ldexp(x({}), int(at[0])); }); });
    for (const double start : {0.125, 3.0, 11.0, 25.0}) {
        x = {Type::f32, {}, {start}};
        cases.check({x});
    }
}

TEST_CASE("a bad index fails the run only in the branch that is taken") {
    const Values x = {Type::f32, {3}, {4, 5, 6}};
    double expected = 0;
    Cases cases("float[3] x, int64 i, bool gathers");
    cases.add(R"(If(gathers) <then_branch = yes () => (a) { a = Gather(x, i) },
                              else_branch = no () => (b) { b = ReduceSum<keepdims=0>(x) }>)",
              [&] { return Values{Type::f32, {}, {expected}}; });
    const auto inputs = [&](double i, double gathers) {
        return std::vector<Values>{x, {Type::s64, {}, {i}}, {Type::boolean, {}, {gathers}}};
    };
    expected = 5;
    cases.check(inputs(1, 1));
    expected = 15;
    cases.check(inputs(7, 0));
    CHECK(cases.refusal(inputs(7, 1)) == doctest::Contains("out of range"));
}

TEST_CASE("a condition that follows from shapes leaves the other branch alone") {
    const Values x = {Type::f32, {2, 1}, {4, 5}};
    Cases cases("float[N,1] x");
    cases.define("one = Constant<value_ints=[1]>() width = Shape<start=1>(x) narrow = Equal(width, one)");
    cases.add(R"(If(narrow) <then_branch = yes () => (a) { a = Squeeze(x, one) },
                             else_branch = no () => (b) { b = RandomNormalLike(x) }>)",
              [&] { return Values{Type::f32, {2}, x.elements}; });
    cases.check({x});
}

} // namespace
} // namespace quench::testing
