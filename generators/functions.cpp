// The transcendental functions that networks spend time in. Their polynomials are not strict, and so become FMAs.
#include "generators/arithmetic.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace quench {
namespace {

using Halide::Expr;

Expr strict(Op op, const Expr &a, const Expr &b) { return operation_expr(op, Type::f32, {a, b}); }

Expr clamp_keeping_nan(const Expr &x, float low, float high) { return strict(Op::min, high, strict(Op::max, low, x)); }

/// `value`, negated if the sign bit of `x` is set.
Expr times_sign_of(const Expr &x, const Expr &value) {
    const auto bits = [](const Expr &e) { return Halide::reinterpret(Halide::UInt(e.type().bits()), e); };
    const Expr size = operation_expr(Op::abs, x.type().bits() == 32 ? Type::f32 : Type::f64, {x});
    return Halide::reinterpret(x.type(), bits(value) ^ bits(x) ^ bits(size));
}

/// The coefficients start with that of the highest power.
template <typename T> Expr polynomial(const Expr &x, std::initializer_list<T> coefficients) {
    Expr value;
    for (const T coefficient : coefficients)
        value = value.defined() ? value * x + Expr(coefficient) : Expr(coefficient);
    return value;
}

Expr in_double(Op op, const Expr &a, const Expr &b) { return operation_expr(op, Type::f64, {a, b}); }

/// size / (2 * pi) less the nearest integer, as a double, for any finite float that is not negative.
Expr turns_of(const Expr &size) {
    const auto fraction = [](const Expr &value, double shift) {
        return in_double(Op::subtract, value,
                         in_double(Op::subtract, in_double(Op::add, value, Expr(shift)), Expr(shift)));
    };
    Expr turns;
    // The parts of 1 / (2 * pi). All but the last have 29 bits, so that their products with a float are exact.
    for (const double part : {0x1.45f306dp-3, 0x1.9391054p-32, 0x1.4fe13abp-61, 0x1.d1f534dp-90, 0x1.b81b6c5p-119,
                              0x1.5993c439041fep-150}) {
        Expr term = in_double(Op::multiply, Halide::cast<double>(size), Expr(part));
        const double largest = part * 0x1p128;
        if (largest > 0x1p52) term = Halide::min(term, Expr(0x1p52)); // from which on it is whole
        if (largest > 0.5) term = fraction(term, 0x1p52);
        turns = turns.defined() ? in_double(Op::add, turns, term) : term;
    }
    return fraction(turns, 0x1.8p52);
}

/// Of a positive, finite float, as a double that is good to 10 digits.
Expr precise_log2(const Expr &x) {
    // x = 2^n * m, with m within a factor of sqrt 2 of 1.
    const Expr bits = Halide::reinterpret<int64_t>(Halide::cast<double>(x));
    const Expr n = (bits - Expr(std::bit_cast<int64_t>(std::numbers::sqrt2 / 2))) >> 52;
    const Expr m = Halide::reinterpret<double>(bits - n * Expr(int64_t{1} << 52));
    const Expr s = in_double(Op::divide, in_double(Op::subtract, m, Expr(1.0)), in_double(Op::add, m, Expr(1.0)));
    const Expr log = s * polynomial(s * s, {2.0 / 11, 2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2.0});
    return in_double(Op::add, Halide::cast<double>(Halide::cast<int32_t>(n)), log * Expr(std::numbers::log2e));
}

/// Of a double, as a float.
Expr precise_exp2(const Expr &x) {
    const Expr v = in_double(Op::min, Expr(200.0), in_double(Op::max, Expr(-200.0), x)), shift(0x1.8p52 + 1023);
    const Expr shifted = in_double(Op::add, v, shift);
    const Expr r = in_double(Op::subtract, v, in_double(Op::subtract, shifted, shift)) * Expr(std::numbers::ln2);
    const Expr rest = polynomial(r, {1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0});
    const Expr power = Halide::reinterpret<double>(Halide::reinterpret<uint64_t>(shifted) << 52);
    return operation_expr(Op::cast, Type::f32, {in_double(Op::multiply, rest, power)});
}

/// The angle of the point (x, y), neither of which is negative. NaN passes through.
Expr first_quadrant_angle(const Expr &y, const Expr &x) {
    const Expr is_steep = strict(Op::less, x, y);
    const Expr t = strict(Op::divide, select(is_steep, x, y), select(is_steep, y, x));
    // A minimax fit of atan(t) / t up to 1.
    const Expr ratio =
        polynomial(strict(Op::multiply, t, t), {0.0029206846F, -0.016367899F, 0.043211814F, -0.075522102F, 0.10666003F,
                                                -0.14211056F, 0.19993773F, -0.33333153F, 1.0F});
    const Expr angle = strict(Op::multiply, t, ratio);
    return select(is_steep, strict(Op::subtract, std::numbers::pi_v<float> / 2, angle), angle);
}

} // namespace

Expr vector_arc(Op op, const Expr &x) {
    const Expr size = operation_expr(Op::abs, Type::f32, {x});
    if (op == Op::atan) return times_sign_of(x, first_quadrant_angle(size, 1.0F));
    const Expr square = strict(Op::multiply, strict(Op::subtract, 1.0F, size), strict(Op::add, 1.0F, size));
    const Expr other = Halide::sqrt(strict(Op::max, square, 0.0F));
    const Expr acute = op == Op::asin ? first_quadrant_angle(size, other) : first_quadrant_angle(other, size);
    const Expr angle = op == Op::asin ? times_sign_of(x, acute)
                                      : select(strict(Op::less, x, 0.0F),
                                               strict(Op::subtract, std::numbers::pi_v<float>, acute), acute);
    return select(strict(Op::less, 1.0F, size), std::numeric_limits<float>::quiet_NaN(), angle);
}

Expr vector_pow(const Expr &x, const Expr &y) {
    using Limits = std::numeric_limits<float>;
    const Expr size = operation_expr(Op::abs, Type::f32, {x}), is_zero = strict(Op::equal, size, 0.0F);
    const Expr is_ordinary = !is_zero && strict(Op::less, size, Limits::infinity());
    const Expr log = select(is_ordinary, precise_log2(select(is_ordinary, size, 1.0F)),
                            operation_expr(Op::cast, Type::f64, {select(is_zero, -Limits::infinity(), size)}));
    const Expr power = precise_exp2(in_double(Op::multiply, log, operation_expr(Op::cast, Type::f64, {y})));

    const auto is_whole = [](const Expr &v) { return strict(Op::equal, operation_expr(Op::round, Type::f32, {v}), v); };
    const Expr is_odd = is_whole(y) && !is_whole(strict(Op::multiply, y, 0.5F));
    const Expr is_one = strict(Op::equal, y, 0.0F) || strict(Op::equal, x, 1.0F) ||
                        (strict(Op::equal, size, 1.0F) && is_whole(y) && !is_odd);
    return select(is_one, 1.0F, is_ordinary && strict(Op::less, x, 0.0F) && !is_whole(y), Limits::quiet_NaN(), is_odd,
                  times_sign_of(x, power), power);
}

Expr vector_sine(Op sin_or_cos, const Expr &x) {
    const Expr size = operation_expr(Op::abs, Type::f32, {x});
    const Expr is_finite = strict(Op::less, size, std::numeric_limits<float>::infinity());
    const Expr turns = turns_of(select(is_finite, size, 0.0F));
    const auto rest_of = [&](double whole, const Expr &part) { return in_double(Op::subtract, Expr(whole), part); };
    // Either is the sine of at most a quarter turn.
    const Expr quarter = sin_or_cos == Op::cos
                             ? rest_of(0.25, Halide::abs(turns))
                             : Halide::max(Halide::min(turns, rest_of(0.5, turns)), rest_of(-0.5, turns));
    const Expr r = Halide::cast<float>(in_double(Op::multiply, quarter, Expr(2 * std::numbers::pi)));
    // A minimax fit of sin(r) / r.
    const Expr ratio = polynomial(r * r, {2.6057605e-6F, -1.9809595e-4F, 8.3330665e-3F, -0.1666666F, 1.0F});
    const Expr value = clamp_keeping_nan(strict(Op::multiply, r, ratio), -1.0F, 1.0F);
    return select(is_finite, sin_or_cos == Op::sin ? times_sign_of(x, value) : value, strict(Op::subtract, x, x));
}

Expr vector_exp(const Expr &x) {
    // e^x = 2^n * e^r. The lower clamp makes the power 0, where the result would be denormal, and so slow.
    constexpr float ln2_high = 0x1.62e4p-1F, ln2_low = float(std::numbers::ln2 - ln2_high);
    const Expr v = clamp_keeping_nan(x, -87.3F, 89.0F);
    // Rounding leaves n + 126 in the low bits. That is half the power, so that n may reach 128.
    constexpr float shift = rounding_shift + 126;
    const Expr shifted = v * std::numbers::log2e_v<float> + shift, n = strict(Op::subtract, shifted, shift);
    // The second step is strict, or LLVM joins the two parts of ln 2 again.
    const Expr r = strict(Op::subtract, v - n * ln2_high, strict(Op::multiply, n, ln2_low));
    // A minimax fit of 2 * e^r for |r| <= ln 2 / 2.
    const Expr twice = polynomial(r, {0.016580567F, 0.083796196F, 0.33335274F, 0.99998295F, 1.9999994F, 2.0F});
    const Expr half_power = Halide::reinterpret<float>(Halide::reinterpret<uint32_t>(shifted) << 23);
    return strict(Op::multiply, twice, half_power);
}

Expr vector_log(const Expr &x) {
    using Limits = std::numeric_limits<float>;
    const Expr is_tiny = strict(Op::less, x, 0x1p-100F);
    const Expr finite = Halide::log(select(is_tiny, strict(Op::multiply, x, 0x1p32F), x)) -
                        select(is_tiny, 32 * std::numbers::ln2_v<float>, 0.0F);
    return select(strict(Op::equal, x, 0.0F), -Limits::infinity(), strict(Op::less, x, 0.0F), Limits::quiet_NaN(),
                  strict(Op::less, x, Limits::infinity()), finite, x);
}

Expr vector_tanh(const Expr &x) {
    // A minimax fit of tanh(x) / x up to 8.7. Past that it stays as it is, and so the product passes 1.
    const Expr u = strict(Op::min, strict(Op::multiply, x, x), 8.7F * 8.7F);
    const Expr above = polynomial(u, {1.3961848e-08F, 2.1043588e-05F, 0.003521928F, 0.13403206F, 1.0F});
    const Expr below = polynomial(u, {8.0237976e-07F, 0.00033287395F, 0.025977185F, 0.4673653F, 1.0F});
    return clamp_keeping_nan(strict(Op::divide, strict(Op::multiply, above, x), below), -1.0F, 1.0F);
}

Expr vector_tanh_of_double(const Expr &x) {
    // tanh(x) = e / (e + 2), with e = exp(2 * x) - 1 = 2^n * (exp(r) - 1) + (2^n - 1).
    const Expr size = in_double(Op::min, Expr(20.0), operation_expr(Op::abs, Type::f64, {x}));
    const Expr v = in_double(Op::add, size, size), shift(0x1.8p52 + 1023);
    const Expr shifted = in_double(Op::add, v * Expr(std::numbers::log2e), shift);
    const Expr n = in_double(Op::subtract, shifted, shift), ln2_high(0x1.62e42feep-1), ln2_low(0x1.a39ef35793c76p-33);
    const Expr r = in_double(Op::subtract, v - n * ln2_high, in_double(Op::multiply, n, ln2_low));
    const Expr series = polynomial(r, {1.0 / 6227020800, 1.0 / 479001600, 1.0 / 39916800, 1.0 / 3628800, 1.0 / 362880,
                                       1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5});
    const Expr power = Halide::reinterpret<double>(Halide::reinterpret<uint64_t>(shifted) << 52);
    const Expr scaled = in_double(Op::multiply, power, in_double(Op::add, r, r * r * series));
    const Expr e = in_double(Op::add, scaled, in_double(Op::subtract, power, Expr(1.0)));
    return times_sign_of(x, in_double(Op::divide, e, in_double(Op::add, e, Expr(2.0))));
}

Expr vector_remainder(const Expr &x, const Expr &y) {
    const auto magnitude = [](const Expr &v) {
        return operation_expr(Op::cast, Type::f64, {operation_expr(Op::abs, Type::f32, {v})});
    };
    const Expr size = magnitude(x), divisor = magnitude(y);
    const Expr inverse = in_double(Op::divide, Expr(1.0), divisor);
    // Long division of up to 277 bits. A digit has 28, so that its product with a float is exact.
    Expr rest = size;
    for (int place = 252; place >= 0; place -= 28) {
        const Expr shift(std::ldexp(0x1.8p52, place)), quotient = in_double(Op::multiply, rest, inverse);
        const Expr digit = in_double(Op::subtract, in_double(Op::add, quotient, shift), shift);
        rest = in_double(Op::subtract, rest, in_double(Op::multiply, digit, divisor));
    }
    rest = select(in_double(Op::less, rest, Expr(0.0)), in_double(Op::add, rest, divisor), rest);
    return times_sign_of(x,
                         operation_expr(Op::cast, Type::f32, {select(in_double(Op::less, size, divisor), size, rest)}));
}

Expr vector_erf(const Expr &x) {
    // Minimax fits of erf(x) / x up to 1, and from there of the eighth root of 1 - erf(x), until erf rounds to 1.
    // GELU takes that difference, so a fit of erf itself would cost it digits.
    const Expr size = operation_expr(Op::abs, Type::f32, {x});
    const Expr ratio = polynomial(strict(Op::multiply, x, x),
                                  {-5.6313735e-4F, 4.9175406e-3F, -0.026711302F, 0.1128018F, -0.37612325F, 1.1283791F});
    Expr rest = polynomial(
        strict(Op::subtract, strict(Op::min, size, 4.0F), 1.0F),
        {1.6304209e-4F, -1.6305932e-3F, 2.9230563e-3F, 0.018558599F, -0.040419172F, -0.26178253F, 0.79358023F});
    for (int i = 0; i < 3; i++) rest = strict(Op::multiply, rest, rest);
    const Expr far = times_sign_of(x, strict(Op::subtract, 1.0F, rest));
    return select(strict(Op::less, 1.0F, size), far, strict(Op::multiply, x, ratio));
}

} // namespace quench
