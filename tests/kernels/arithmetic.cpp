// Compiled kernels against the evaluator of constants, which shares no arithmetic with them.
#include "graph/rewrite.h"
#include "tests/support/compiled_graph.h"
#include "tests/support/model.h"
#include "tests/support/scalars.h"

#include <utility>

namespace quench::testing {
namespace {

/// Hands out operands, either as constants or as inputs.
struct Operands {
    Graph graph;
    bool are_constant;
    std::vector<Array> inputs;

    Tensor operator()(const Array &value) {
        if (are_constant) return graph.constant(value);
        inputs.push_back(value);
        return graph.input("x", value.type, Shape(value.shape.begin(), value.shape.end()));
    }
};

using Build = std::function<Tensor(Operands &)>;
using Comparison = std::function<void(int64_t position, const Formula &actual, const Formula &expected)>;

void compare_with_evaluator(const Build &build, const Comparison &compare) {
    Operands constants{.are_constant = true};
    const Array expected = build(constants).value();
    for (const Variant &variant : runnable_variants()) {
        INFO(variant.text());
        Operands inputs{.are_constant = false};
        const Tensor result = build(inputs);
        inputs.graph.outputs.push_back({"y", result});
        const Array actual =
            CompiledGraph(inputs.graph, variant.target, variant.options().schedule).run(inputs.inputs)[0];
        for (int64_t i = 0; i < actual.size(); i++) compare(i, element_of(actual, i), element_of(expected, i));
    }
}

/// The rows of a matrix, in one kernel.
Formula row_among(const Dim &row, const std::vector<Formula> &rows) {
    Formula chosen = rows[0];
    for (size_t i = 1; i < rows.size(); i++) chosen = select(equal(Formula(row), i), rows[i], chosen);
    return chosen;
}

/// Holds every pair of awkward values, as `stride` goes from 1 to their number.
Array awkward_array(Type type, int64_t length, int64_t stride) {
    const std::vector<Formula> values = awkward_values(type);
    std::vector<Formula> elements(length);
    for (int64_t i = 0; i < length; i++) elements[i] = values[i / stride % values.size()];
    return array_of(elements);
}

TEST_CASE("every exact Op and every cast gives the evaluator's bits, on every type") {
    for (const Type type : all_types) {
        const auto count = std::ssize(awkward_values(type)), length = count * count;
        const std::vector<Op> ops = exact_ops(type);
        const auto build = [&](Operands &operand) {
            const Tensor tensors[] = {operand(awkward_array(type, length, 1)),
                                      operand(awkward_array(type, length, count)),
                                      operand(awkward_array(type, length, 5))};
            return operand.graph.map(
                {std::ssize(ops) + std::ssize(all_types), length}, [&](const std::vector<Dim> &at) {
                    std::vector<Formula> rows;
                    for (const Op op : ops) {
                        std::vector<Formula> values(operand_count(op));
                        for (size_t i = 0; i < values.size(); i++) values[i] = tensors[i](std::vector{at[1]});
                        rows.push_back(cast(type, apply(op, values)));
                    }
                    for (const Type from : all_types)
                        rows.push_back(cast(type, operand(awkward_array(from, length, 1))(std::vector{at[1]})));
                    return row_among(at[0], rows);
                });
        };
        int64_t reported = -1;
        compare_with_evaluator(build, [&](int64_t position, const Formula &actual, const Formula &expected) {
            const int64_t row = position / length, i = position % length;
            if (same_value(actual, expected) || std::exchange(reported, row) == row) return;
            const bool is_cast = row >= std::ssize(ops);
            const Type from = is_cast ? all_types[row - ops.size()] : type;
            FAIL_CHECK(std::string(name_of(is_cast ? Op::cast : ops[row])), " of ",
                       text_of(element_of(awkward_array(from, length, 1), i)),
                       text_of(element_of(awkward_array(from, length, count), i)), "is ", text_of(actual), "not ",
                       text_of(expected));
        });
    }
}

TEST_CASE("floats of every size become int64 exactly") {
    Random random(5);
    std::vector<Formula> points;
    while (points.size() < 4000) {
        const double size = std::exp2(random.real(-2, 66));
        for (const double x : {size, -size}) points.push_back(literal(Type::f32, x));
    }
    const auto build = [&](Operands &operand) {
        const Tensor x = operand(array_of(points));
        return operand.graph.map(x.shape(), [&](const std::vector<Dim> &at) { return cast(Type::s64, x(at)); });
    };
    compare_with_evaluator(build, [&](int64_t position, const Formula &actual, const Formula &expected) {
        INFO(text_of(points[position]));
        REQUIRE(same_value(actual, expected));
    });
}

TEST_CASE("32-bit integers divide exactly, also just below a multiple of the divisor") {
    Random random(4);
    for (const Type type : {Type::s32, Type::u32}) {
        std::vector<Formula> dividends, divisors;
        while (dividends.size() < 6000) {
            const auto divisor = int64_t(std::exp2(random.real(0, 32)));
            dividends.push_back(
                literal(type, random.integer(0, 0xffffffff / divisor) * divisor + random.integer(-1, 1)));
            divisors.push_back(literal(type, divisor));
        }
        const auto build = [&](Operands &operand) {
            const Tensor a = operand(array_of(dividends)), b = operand(array_of(divisors));
            return operand.graph.map({2, std::ssize(dividends)}, [&](const std::vector<Dim> &at) {
                const std::vector i = {at[1]};
                return row_among(at[0], {a(i) / b(i), a(i) % b(i)});
            });
        };
        int64_t wrong = 0;
        compare_with_evaluator(build, [&](int64_t, const Formula &actual, const Formula &expected) {
            wrong += same_value(actual, expected) ? 0 : 1;
        });
        CHECK(wrong == 0);
    }
}

TEST_CASE("the remainder of floats is exact at any ratio, also beside a multiple of the divisor") {
    Random random(6);
    std::vector<Formula> dividends, divisors;
    while (dividends.size() < 20000) {
        const auto any = [&] { return float(random.real(-2, 2) * std::exp2(random.real(-149, 127))); };
        const float divisor = any(), multiple = divisor * std::round(float(std::exp2(random.real(0, 30))));
        for (const float x : {any(), multiple, std::nextafter(multiple, 0.0F)}) {
            dividends.push_back(literal(Type::f32, x));
            divisors.push_back(literal(Type::f32, divisor));
        }
    }
    const auto build = [&](Operands &operand) {
        const Tensor x = operand(array_of(dividends)), y = operand(array_of(divisors));
        return operand.graph.map(x.shape(), [&](const std::vector<Dim> &at) { return x(at) % y(at); });
    };
    compare_with_evaluator(build, [&](int64_t position, const Formula &actual, const Formula &expected) {
        INFO(text_of(dividends[position]), text_of(divisors[position]));
        REQUIRE(same_value(actual, expected));
    });
}

TEST_CASE("tanh in float64 is good to a few units in the last place") {
    Random random(7);
    std::vector<Formula> points = awkward_values(Type::f64);
    while (points.size() < 20000) {
        for (const double x : {random.real(-25, 25), random.real(-1, 1), std::exp2(random.real(-1074, 1023))})
            points.push_back(literal(Type::f64, x));
    }
    const auto build = [&](Operands &operand) {
        const Tensor x = operand(array_of(points));
        return operand.graph.map(x.shape(), [&](const std::vector<Dim> &at) { return apply(Op::tanh, {x(at)}); });
    };
    compare_with_evaluator(build, [&](int64_t position, const Formula &actual, const Formula &expected) {
        if (same_value(actual, expected)) return;
        const double wanted = expected.number().value();
        INFO(text_of(points[position]));
        REQUIRE(std::abs(actual.number().value() - wanted) <= std::ldexp(8.0, std::ilogb(wanted) - 52));
    });
}

TEST_CASE("powers follow C for all pairs of awkward values, and are good to one unit in the last place") {
    std::vector<Formula> points = awkward_values(Type::f32);
    Random random(2);
    for (const double x : {3.0, -3.0, 4.0, -4.0, 16777215.0, 0.999, 1.001, 127.5, -149.0})
        points.push_back(literal(Type::f32, x));
    while (points.size() < 150)
        points.push_back(literal(Type::f32, random.real(-1, 1) * std::exp2(random.real(-3, 7))));
    const auto length = std::ssize(points);
    const auto build = [&](Operands &operand) {
        const Tensor x = operand(array_of(points));
        return operand.graph.map({length, length}, [&](const std::vector<Dim> &at) {
            return apply(Op::pow, {x(std::vector{at[0]}), x(std::vector{at[1]})});
        });
    };
    compare_with_evaluator(build, [&](int64_t position, const Formula &actual, const Formula &expected) {
        if (same_value(actual, expected)) return;
        const auto wanted = float(expected.number().value()), got = float(actual.number().value());
        INFO(points[position / length].number().value(), " to the ", points[position % length].number().value());
        CHECK((got != wanted && std::nextafter(wanted, got) == got));
    });
}

TEST_CASE("the transcendental functions are good to a few units in the last place, and keep NaN and infinity") {
    Random random(1);
    std::vector<Formula> points = awkward_values(Type::f32);
    while (points.size() < 20000) {
        const double size = std::exp2(random.real(-140, 128));
        for (const double x : {random.real(-90, 90), random.real(-5, 5), random.real(0.9, 1.1), size, -size})
            points.push_back(literal(Type::f32, x));
    }
    const auto length = std::ssize(points);
    const auto op_of = [](int64_t row) { return Op(int(Op::exp) + row); };
    const int64_t count = int(Op::atanh) - int(Op::exp) + 1;
    const auto build = [&](Operands &operand) {
        const Tensor x = operand(array_of(points));
        return operand.graph.map({count, length}, [&](const std::vector<Dim> &at) {
            std::vector<Formula> rows(count);
            for (int64_t row = 0; row < count; row++) {
                std::vector<Formula> values = {x(std::vector{at[1]})};
                if (op_of(row) == Op::pow) values.push_back(x(std::vector{length - 1 - at[1]}));
                rows[row] = apply(op_of(row), values);
            }
            return row_among(at[0], rows);
        });
    };
    struct Worst {
        double units = 0, at = 0;
    };
    std::map<Op, Worst> worst;
    compare_with_evaluator(build, [&](int64_t position, const Formula &actual, const Formula &expected) {
        const double wanted = expected.number().value(), error = std::abs(actual.number().value() - wanted);
        // Nearly denormal results may be 0.
        if (same_value(actual, expected) || error < 0x1p-124) return;
        const double units = std::isfinite(error)
                                 ? error / std::ldexp(1.0, std::ilogb(std::max(std::abs(wanted), 0x1p-126)) - 23)
                                 : INFINITY;
        Worst &so_far = worst[op_of(position / length)];
        if (units > so_far.units) so_far = {units, points[position % length].number().value()};
    });
    for (const auto &[op, error] : worst) {
        const std::string where = fmt::format("{}({})", name_of(op), error.at);
        INFO(where);
        CHECK(error.units <= 8);
    }
}

TEST_CASE("arithmetic on positions and extents is done in 64 bits where 32 would overflow") {
    const auto build = [](Graph &graph, const Dim &n) {
        return graph.map({8, n}, [&](const std::vector<Dim> &at) {
            const Formula i = at[1], size = n;
            return row_among(at[0], {i * 1'000'003 / 999'983, i * size % 1009, i * i / size, min(i, size * 500'000),
                                     cast(Type::s64, i * 900'000 < size * 1000), cast(Type::s64, i < size * 900'000),
                                     cast(Type::s64, cast(Type::s32, i * 3'000'000'019)),
                                     cast(Type::s64, cast(Type::f32, i * 1001))});
        });
    };
    constexpr int64_t n = 70001;
    std::vector<int64_t> expected(8 * n);
    for (int64_t i = 0; i < n; i++) {
        const int64_t column[] = {
            i * 1'000'003 / 999'983, i * n % 1009, i * i / n, i, i * 900'000 < n * 1000, 1, int32_t(i * 3'000'000'019),
            int64_t(float(i * 1001))};
        for (int row = 0; row < 8; row++) expected[row * n + i] = column[row];
    }
    for (const Range range : {Range{n, n}, Range{1, n, 100}, Range{}}) {
        INFO("from ", range.min, " to ", range.max);
        Graph graph;
        graph.outputs.push_back({"y", build(graph, graph.free_dim("n", range))});
        const Array actual = CompiledGraph(graph, parse_target("host")).run({}, {{"n", n}})[0];
        CHECK(difference(actual, Array::of(Type::s64, {8, n}, expected)) == "");
    }
}

} // namespace
} // namespace quench::testing
