// Formulas simplify as they are built. None of that may change what the Ops, taken one by one, compute.
#include "graph/rewrite.h"
#include "graph/scalar_ops.h"
#include "tests/support/arrays.h"
#include "tests/support/scalars.h"

#include <doctest/doctest.h>

namespace quench::testing {
namespace {

constexpr int64_t length = 24;

struct Sample {
    Formula formula;
    std::vector<Scalar> values; ///< at each position
};

class Sampler {
public:
    Sampler(Graph &graph, Random &random, const Dim &position) : graph_(graph), random_(random), position_(position) {}

    /// Bytes and the types of Dims have most identities, so they are drawn most.
    Type any_type() {
        return random_.integer(0, 1) == 0 ? one_of(all_types)
                                          : one_of(std::array{Type::u8, Type::s8, Type::s32, Type::s64});
    }

    Sample draw(Type type, int depth) {
        const int64_t choice = depth == 0 ? 0 : random_.integer(0, 9);
        if (choice == 0) return leaf(type);
        if (choice <= 3) return applied(Op::cast, type, {draw(any_type(), depth - 1)});
        if (choice == 4)
            return applied(Op::select, type, {draw(Type::boolean, depth - 1), draw(type, depth - 1), leaf(type)});
        const Op op = one_of(exact_ops(type));
        const bool compares = op >= Op::less && op <= Op::equal;
        const Type from = compares ? any_type() : type;
        std::vector<Sample> operands = {draw(from, depth - 1)};
        while (std::ssize(operands) < operand_count(op)) {
            const int64_t which = random_.integer(0, 7);
            operands.push_back(which == 0 ? operands[0] : draw(from, which < 5 ? 0 : depth - 1));
        }
        if (random_.integer(0, 3) == 0) std::ranges::reverse(operands);
        const Sample result = applied(op, compares ? Type::boolean : type, operands);
        return compares ? applied(Op::cast, type, {result}) : result;
    }

private:
    template <typename Choices> std::ranges::range_value_t<Choices> one_of(const Choices &choices) {
        return choices[random_.integer(0, std::ssize(choices) - 1)];
    }

    Sample leaf(Type type) {
        const std::vector<Formula> awkward = awkward_values(type);
        const int64_t kind = random_.integer(0, 3);
        const bool is_position = kind >= 2 && (type == Type::s32 || type == Type::s64);
        std::vector<Formula> literals(length, one_of(awkward));
        for (int64_t i = 0; i < length && (is_position || kind % 2 == 1); i++)
            literals[i] = is_position ? literal(type, i) : one_of(awkward);
        Sample sample{is_position ? dim_formula(type, position_) : literals[0], {}};
        if (!is_position && kind % 2 == 1) sample.formula = graph_.constant(array_of(literals))(std::vector{position_});
        for (const Formula &each : literals) sample.values.push_back(each->value);
        return sample;
    }

    static Sample applied(Op op, Type type, const std::vector<Sample> &operands) {
        std::vector<Formula> formulas;
        std::vector<const Scalar *> values;
        for (const Sample &operand : operands)
            formulas.push_back(operand.formula), values.push_back(operand.values.data());
        Sample result{op == Op::cast ? cast(type, formulas[0]) : apply(op, formulas), std::vector<Scalar>(length)};
        compute(op, formulas.back().type(), type, values, result.values);
        return result;
    }

    Graph &graph_;
    Random &random_;
    Dim position_;
};

TEST_CASE("simplification changes no value") {
    Random random(1);
    for (int trial = 0; trial < 20000; trial++) {
        Graph graph;
        Sample sample;
        const Tensor result = graph.map({length}, [&](const std::vector<Dim> &at) {
            Sampler sampler(graph, random, at[0]);
            sample = sampler.draw(sampler.any_type(), 4);
            return sample.formula;
        });
        for (int64_t i = 0; i < length; i++) {
            const Formula actual = element_of(result.value(), i), expected = literal(result.type(), sample.values[i]);
            if (!same_value(actual, expected))
                FAIL(trial, " at ", i, ": ", text_of(sample.formula), "is ", text_of(actual), "not ",
                     text_of(expected));
        }
    }
}

TEST_CASE("the Ops mean what their comments say") {
    const auto s32 = [](int64_t value) { return literal(Type::s32, value); };
    const auto f32 = [](double value) { return literal(Type::f32, value); };
    CHECK((highest(Type::s32) + 1).number() == lowest(Type::s32).number());
    CHECK((s32(-7) / 2).number() == -3);
    CHECK((s32(-7) % 2).number() == -1);
    CHECK((s32(7) / 0).number() == 0);
    CHECK((lowest(Type::s64) / -1).number() == -0x1p63);
    CHECK(cast(Type::u8, s32(-1)).number() == 255);
    CHECK(cast(Type::u8, f32(300.5)).number() == 255);
    CHECK(cast(Type::s32, f32(NAN)).number() == 0);
    CHECK(cast(Type::boolean, f32(NAN)).number() == 1);
    CHECK(min(f32(NAN), 1).number() == 1);
    CHECK(clamp(f32(NAN), 2, 3).number() == 2);
    CHECK(apply(Op::round, {f32(2.5)}).number() == 2);
    CHECK((f32(0x1p24) + 1).number() == 0x1p24);
    CHECK(fma(f32(4097), f32(4097), f32(-0x1p24)).number() == 8193);
}

TEST_CASE("sign flips cancel, and extents survive a trip through floats") {
    Graph graph;
    const Formula x = graph.input("x", Type::s8, {}).scalar();
    CHECK(cast(Type::s8, cast(Type::u8, x ^ 128) ^ 128)->hash == x->hash);
    const Dim n = graph.free_dim("n", {});
    CHECK(cast(Type::s64, cast(Type::f32, 4 * n)).dim() == 4 * n);
}

TEST_CASE("long chains of constants and of shape arithmetic do not exhaust the stack") {
    Graph graph;
    const auto count_up = [&](Tensor x) {
        for (int link = 0; link < 20000; link++) x = graph.map(x.shape(), [&](const auto &at) { return x(at) + 1; });
        return x;
    };
    CHECK(count_up(graph.constant(Array::zeros(Type::s32, {100}))).value().to<int>() == std::vector(100, 20000));
    CHECK(!count_up(graph.input("x", Type::s64, {2})).dims());
}

} // namespace
} // namespace quench::testing
