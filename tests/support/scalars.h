// Every type and every Op, with the values on which arithmetic goes wrong.
#pragma once
#include "graph/graph.h"

#include <cmath>

namespace quench::testing {

constexpr Type all_types[] = {Type::boolean, Type::u8,  Type::s8,  Type::u16, Type::s16, Type::u32,
                              Type::s32,     Type::u64, Type::s64, Type::f16, Type::f32, Type::f64};

/// The Ops on `type`, but for cast and select, whose results are the same to the last bit everywhere.
inline std::vector<Op> exact_ops(Type type) {
    using enum Op;
    std::vector<Op> ops = {min, max, less, less_equal, equal};
    if (!is_float(type)) ops.insert(ops.end(), {bit_and, bit_or, bit_xor});
    if (type != Type::boolean) ops.insert(ops.end(), {add, subtract, multiply, divide, remainder, abs, negate});
    if (is_integer(type)) ops.insert(ops.end(), {shift_left, shift_right});
    if (is_float(type)) ops.insert(ops.end(), {fma, sqrt, floor, ceil, round});
    return ops;
}

inline int operand_count(Op op) { return op == Op::fma || op == Op::select ? 3 : op < Op::select ? 2 : 1; }

/// Literals: limits, their neighbours, ties, signed zeros, denormals, infinities and NaN.
inline std::vector<Formula> awkward_values(Type type) {
    std::vector<Formula> values = {lowest(type), highest(type), literal(type, 0)};
    const auto add_with_both_signs = [&](auto value) {
        values.insert(values.end(), {literal(type, value), literal(type, -value)});
    };
    for (const int64_t value : {1L, 2L, 7L, 31L, 64L, 127L, 128L, 256L, 32768L, 65520L, 16777217L, 1L << 31,
                                3'000'000'019L, 1L << 32, (1L << 62) + (1L << 38) + 1})
        add_with_both_signs(value);
    if (is_float(type)) {
        for (const double value :
             {0.0, 1e-320, 1e-41, 3e-6, 0.1, 0.5, 1.5, 2.5, 255.9, 8388607.5, 0x1p63, 0x1p64, 3e38, 1e300, double(NAN)})
            add_with_both_signs(value);
    }
    return values;
}

inline Array array_of(const std::vector<Formula> &literals) {
    const Type type = literals.at(0).type();
    std::vector<double> reals;
    std::vector<int64_t> integers;
    for (const Formula &each : literals)
        is_float(type) ? reals.push_back(each->value.real) : integers.push_back(each->value.integer);
    const std::vector shape = {std::ssize(literals)};
    return is_float(type) ? Array::of(type, shape, reals) : Array::of(type, shape, integers);
}

/// Of two literals. Zeros differ by their sign, but NaNs do not.
inline bool same_value(const Formula &a, const Formula &b) {
    return a->hash == b->hash || (std::isnan(a.number().value()) && std::isnan(b.number().value()));
}

} // namespace quench::testing
