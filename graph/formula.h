// Formulas: how one element of a tensor is computed from elements of others.
//
// A Formula is an immutable, typed expression. Float arithmetic is IEEE, one rounding per operation, never reordered
// or contracted; only unordered sums and the transcendental functions may differ in their last bits between targets.
// Integer arithmetic wraps. The operands of an operation must have one type; a C++ number beside a Formula takes the
// Formula's type. Operations on constants fold at once, and integer arithmetic on Dims stays a Dim.
#pragma once
#include "graph/dim.h"
#include "graph/type.h"

#include <concepts>

namespace quench {

struct Node;
struct Operation;

// clang-format off
enum class Op : uint8_t {
    literal, dim,
    parameter,   ///< a scalar argument of a kernel
    accumulator, ///< the sum of products, in the formula of a product node
    load,        ///< operands: one index for each axis; in a kernel, one address
    cast,        ///< as in C, but float to integer saturates and NaN gives 0; to boolean is `!= 0`
    add, subtract, multiply,
    divide, remainder, ///< round toward zero as in C; an integer divisor of 0 gives 0
    min, max,          ///< `a < b ? a : b` and `a > b ? a : b`, so a NaN on either side gives b
    less, less_equal, equal,
    bit_and, bit_or, bit_xor, ///< also the logical operations
    shift_left, shift_right,
    select,      ///< evaluates both values
    fma,
    abs, negate, sqrt, floor, ceil,
    round,       ///< to nearest, ties to even
    round_small, ///< round, from float32 or float64 to int32, of a value known to lie within +-2^22
    exp, log, tanh, erf, pow, sin, cos, tan, asin, acos, atan, sinh, cosh, asinh, acosh, atanh,
    sum, ordered_sum, product, minimum, maximum, ///< reductions: see reduce()
    row,         ///< values over zero or one index, computed once and then read by `pick`s
    pick,        ///< operands: a row and, if it has an index, a position
};
// clang-format on

/// 1.5 * 2^23. Adding it to a float32 within +-2^22 rounds to nearest even and leaves the integer in the low bits.
constexpr float rounding_shift = 12582912.0F;

class Formula {
public:
    Formula() = default;
    Formula(const Dim &value); // NOLINT(google-explicit-constructor): a Dim is an int64 Formula
    explicit Formula(Operation operation);

    Type type() const;
    /// The value, if it is a constant.
    std::optional<double> number() const;
    /// The value, if it is an integer that depends on nothing but symbols and indices.
    std::optional<Dim> dim() const;

    explicit operator bool() const { return operation_ != nullptr; }
    const Operation *operator->() const { return operation_.get(); }
    const Operation &operator*() const { return *operation_; }

private:
    std::shared_ptr<const Operation> operation_;
};

/// One element of any type: integers and booleans in `integer`, floats in `real`.
union Scalar {
    int64_t integer;
    double real;
};

struct Operation {
    Op op;
    Type type;
    std::vector<Formula> operands = {};
    Scalar value = {};          ///< of a literal; the slot of a parameter, or of a kernel's load
    std::vector<Dim> dims = {}; ///< the value of a dim; the indices that a reduction or a row runs over
    Node *tensor = nullptr;     ///< of a load
    uint64_t hash = 0;          ///< equal for equal formulas; set by Formula
};

using Indices = std::vector<Formula>;

Formula literal(Type type, Scalar value);
template <typename T>
    requires std::is_arithmetic_v<T>
Formula literal(Type type, T value) {
    return is_float(type) ? literal(type, Scalar{.real = double(value)})
                          : literal(type, Scalar{.integer = int64_t(value)});
}
/// A Dim as an int32 or an int64.
Formula dim_formula(Type type, const Dim &value);
/// The least and greatest values; infinite for floats.
Formula lowest(Type type);
Formula highest(Type type);

/// Any operation from `add` to `atanh`.
Formula apply(Op op, std::vector<Formula> operands);
Formula cast(Type type, const Formula &value);

/// Combines `element(r)` over every r in `extents`, with a reduction Op. The extents may not depend on indices.
/// `ordered_sum` adds in row-major order. `minimum` and `maximum` skip NaN. An empty range gives the identity.
Formula reduce(Op op, const Shape &extents, const std::function<Formula(const std::vector<Dim> &)> &element);

/// The values of `element` along `indices`, which are none or one, and the value at a position among them.
Formula row_of(const Formula &element, std::vector<Dim> indices);
Formula pick(const Formula &row, Indices position);
/// The same value, as a stage of its own within a kernel.
inline Formula computed_once(const Formula &value) { return pick(row_of(value, {}), {}); }

bool is_reduction(Op op);
inline bool is_transcendental(Op op) { return op >= Op::exp && op <= Op::atanh; }
/// Whether a kernel computes it apart from the formula around it.
inline bool is_stage(Op op) { return is_reduction(op) || op == Op::row; }
/// A reduction starts from its identity, and takes each element by `step(element, so_far)`.
Formula identity_of(Op reduction, Type type);
Op step_of(Op reduction);

std::string_view name_of(Op op);

template <typename T>
concept Number = std::is_arithmetic_v<T>;

#define QUENCH_BINARY(name, expression)                                                                                \
    inline Formula name(const Formula &a, const Formula &b) { return expression; }                                     \
    Formula name(const std::same_as<Formula> auto &a, Number auto b) { return name(a, literal(a.type(), b)); }         \
    Formula name(Number auto a, const std::same_as<Formula> auto &b) { return name(literal(b.type(), a), b); }
QUENCH_BINARY(operator+, apply(Op::add, {a, b}))
QUENCH_BINARY(operator-, apply(Op::subtract, {a, b}))
QUENCH_BINARY(operator*, apply(Op::multiply, {a, b}))
QUENCH_BINARY(operator/, apply(Op::divide, {a, b}))
QUENCH_BINARY(operator%, apply(Op::remainder, {a, b}))
QUENCH_BINARY(operator&, apply(Op::bit_and, {a, b}))
QUENCH_BINARY(operator|, apply(Op::bit_or, {a, b}))
QUENCH_BINARY(operator^, apply(Op::bit_xor, {a, b}))
QUENCH_BINARY(operator<, apply(Op::less, {a, b}))
QUENCH_BINARY(operator<=, apply(Op::less_equal, {a, b}))
QUENCH_BINARY(operator>, apply(Op::less, {b, a}))
QUENCH_BINARY(operator>=, apply(Op::less_equal, {b, a}))
QUENCH_BINARY(equal, apply(Op::equal, {a, b}))
QUENCH_BINARY(min, apply(Op::min, {a, b}))
QUENCH_BINARY(max, apply(Op::max, {a, b}))
#undef QUENCH_BINARY

inline Formula operator-(const Formula &a) { return apply(Op::negate, {a}); }
inline Formula logical_not(const Formula &a) { return a ^ true; }
inline Formula is_nan(const Formula &a) { return logical_not(equal(a, a)); }
inline Formula select(const Formula &condition, const Formula &a, const Formula &b) {
    return apply(Op::select, {condition, a, b});
}
inline Formula fma(const Formula &a, const Formula &b, const Formula &c) { return apply(Op::fma, {a, b, c}); }
/// NaN gives `low`.
Formula clamp(const Formula &value, const auto &low, const auto &high) { return min(max(value, low), high); }

} // namespace quench
