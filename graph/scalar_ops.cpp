#include "graph/scalar_ops.h"

#include "graph/error.h"

#include <algorithm>
#include <cmath>

namespace quench {
namespace {

template <typename T> T read(Scalar value) {
    if constexpr (std::is_same_v<T, double>)
        return value.real;
    else
        return T(value.integer);
}

template <typename T> Scalar write(T value) {
    if constexpr (std::is_floating_point_v<T>)
        return {.real = value};
    else
        return {.integer = int64_t(value)};
}

/// Applies functions of one or two `T`s along the operands.
template <typename T> struct Lanes {
    const std::vector<const Scalar *> &operands;
    std::span<Scalar> result;

    template <typename F> void operator()(F f) const {
        const Scalar *a = operands.front(), *b = operands.back();
        for (size_t i = 0; i < result.size(); i++) {
            if constexpr (std::is_invocable_v<F, T>)
                result[i] = write(f(read<T>(a[i])));
            else
                result[i] = write(f(read<T>(a[i]), read<T>(b[i])));
        }
    }
};

template <typename T> bool compute_ordering(Op op, const Lanes<T> &each) {
    switch (op) {
    case Op::min: each([](T a, T b) { return a < b ? a : b; }); break;
    case Op::max: each([](T a, T b) { return a > b ? a : b; }); break;
    case Op::less: each([](T a, T b) { return a < b; }); break;
    case Op::less_equal: each([](T a, T b) { return a <= b; }); break;
    case Op::equal: each([](T a, T b) { return a == b; }); break;
    default: return false;
    }
    return true;
}

template <typename T> void compute_integers(Op op, int bits, const Lanes<T> &each) {
    using U = uint64_t;
    if (compute_ordering(op, each)) return;
    const auto is_minus_one = [](T b) { return std::is_signed_v<T> && b == T(-1); };
    switch (op) {
    case Op::add: return each([](T a, T b) { return U(a) + U(b); });
    case Op::subtract: return each([](T a, T b) { return U(a) - U(b); });
    case Op::multiply: return each([](T a, T b) { return U(a) * U(b); });
    case Op::divide: return each([&](T a, T b) { return b == 0 ? 0 : is_minus_one(b) ? -U(a) : U(a / b); });
    case Op::remainder: return each([&](T a, T b) { return b == 0 || is_minus_one(b) ? 0 : a % b; });
    case Op::bit_and: return each([](T a, T b) { return a & b; });
    case Op::bit_or: return each([](T a, T b) { return a | b; });
    case Op::bit_xor: return each([](T a, T b) { return a ^ b; });
    case Op::shift_left: return each([&](T a, T b) { return U(b) < U(bits) ? U(a) << b : 0; });
    case Op::shift_right: return each([&](T a, T b) { return U(b) < U(bits) ? a >> b : a >> (bits - 1) >> 1; });
    case Op::abs: return each([](T a) { return a > 0 ? U(a) : -U(a); });
    case Op::negate: return each([](T a) { return -U(a); });
    default: internal_error("a float operation on integers");
    }
}

double (*function_of(Op op))(double) {
    switch (op) {
    case Op::abs: return std::fabs;
    case Op::sqrt: return std::sqrt;
    case Op::floor: return std::floor;
    case Op::ceil: return std::ceil;
    case Op::round: return std::nearbyint;
    case Op::exp: return std::exp;
    case Op::log: return std::log;
    case Op::tanh: return std::tanh;
    case Op::erf: return std::erf;
    case Op::sin: return std::sin;
    case Op::cos: return std::cos;
    case Op::tan: return std::tan;
    case Op::asin: return std::asin;
    case Op::acos: return std::acos;
    case Op::atan: return std::atan;
    case Op::sinh: return std::sinh;
    case Op::cosh: return std::cosh;
    case Op::asinh: return std::asinh;
    case Op::acosh: return std::acosh;
    case Op::atanh: return std::atanh;
    default: internal_error("an integer operation on floats");
    }
}

/// A double has over twice a float's bits, so rounding its result again gives the float operation's.
void compute_floats(Op op, Type type, const Lanes<double> &each) {
    if (compute_ordering(op, each)) return;
    switch (op) {
    case Op::add: return each([](double a, double b) { return a + b; });
    case Op::subtract: return each([](double a, double b) { return a - b; });
    case Op::multiply: return each([](double a, double b) { return a * b; });
    case Op::divide: return each([](double a, double b) { return a / b; });
    case Op::remainder: return each([](double a, double b) { return std::fmod(a, b); });
    case Op::pow: return each([](double a, double b) { return std::pow(a, b); });
    case Op::negate: return each([](double a) { return -a; });
    case Op::round_small: return each([](double a) { return std::lrint(a); });
    case Op::fma:
        for (size_t i = 0; i < each.result.size(); i++) {
            const double a = each.operands[0][i].real, b = each.operands[1][i].real, c = each.operands[2][i].real;
            each.result[i].real = type == Type::f64 ? std::fma(a, b, c) : std::fma(float(a), float(b), float(c));
        }
        return;
    default: return each(function_of(op));
    }
}

template <typename From> void convert(Type to, const Lanes<From> &each) {
    if (to == Type::boolean) return each([](From a) { return a != 0; });
    with_storage_type(to, [&]<typename To>(To) {
        if constexpr (!std::is_integral_v<To>) {
            each([](From a) { return double(To(a)); });
        } else if constexpr (std::is_integral_v<From>) {
            each([](From a) { return a; });
        } else {
            constexpr To low = std::numeric_limits<To>::min(), high = std::numeric_limits<To>::max();
            each([&](double a) {
                return std::isnan(a) ? To(0) : a <= double(low) ? low : a >= double(high) ? high : To(a);
            });
        }
    });
}

} // namespace

void normalize(Type type, std::span<Scalar> values) {
    with_storage_type(type, [&]<typename T>(T) {
        for (Scalar &value : values) {
            if constexpr (std::is_integral_v<T>)
                value.integer = int64_t(T(value.integer)); // NOLINT(*-char-misuse)
            else
                value.real = double(T(value.real));
        }
    });
}

void compute(Op op, Type from, Type to, const std::vector<const Scalar *> &operands, std::span<Scalar> result) {
    const Lanes<double> floats{operands, result};
    const Lanes<int64_t> integers{operands, result};
    const Lanes<uint64_t> naturals{operands, result};
    if (op == Op::select) {
        for (size_t i = 0; i < result.size(); i++) result[i] = operands[operands[0][i].integer ? 1 : 2][i];
        return;
    }
    if (is_float(from)) {
        op == Op::cast ? convert(to, floats) : compute_floats(op, from, floats);
    } else if (is_signed(from)) {
        op == Op::cast ? convert(to, integers) : compute_integers(op, 8 * size_of(from), integers);
    } else {
        op == Op::cast ? convert(to, naturals) : compute_integers(op, 8 * size_of(from), naturals);
    }
    normalize(to, result);
}

} // namespace quench
