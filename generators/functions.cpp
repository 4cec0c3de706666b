// The transcendental functions that networks spend time in. Their polynomials are not strict, and so become FMAs.
#include "generators/arithmetic.h"

#include <numbers>

namespace quench {
namespace {

using Halide::Expr;

Expr strict(Op op, const Expr &a, const Expr &b) { return operation_expr(op, Type::f32, {a, b}); }

Expr clamp_keeping_nan(const Expr &x, float low, float high) { return strict(Op::min, high, strict(Op::max, low, x)); }

/// The coefficients start with that of the highest power.
Expr polynomial(const Expr &x, std::initializer_list<float> coefficients) {
    Expr value;
    for (const float coefficient : coefficients) value = value.defined() ? value * x + coefficient : coefficient;
    return value;
}

} // namespace

Expr vector_exp(const Expr &x) {
    // e^x = 2^n * e^r. Results that would be nearly denormal, and so slow, are 0.
    constexpr float least = -86.5F, ln2_high = 0x1.62e4p-1F, ln2_low = float(std::numbers::ln2 - ln2_high);
    const Expr v = clamp_keeping_nan(x, least, 89.0F);
    const Expr shifted = v * std::numbers::log2e_v<float> + rounding_shift;
    const Expr n = strict(Op::subtract, shifted, rounding_shift);
    // Strict, or LLVM joins the two parts of ln 2 again.
    const Expr coarse = strict(Op::subtract, v, strict(Op::multiply, n, ln2_high));
    const Expr r = strict(Op::subtract, coarse, strict(Op::multiply, n, ln2_low));
    // Twice Taylor's series, with half the power, so that n may reach 128.
    const Expr twice = polynomial(r, {2.0F / 720, 2.0F / 120, 2.0F / 24, 2.0F / 6, 1.0F, 2.0F, 2.0F});
    const Expr half_power = Halide::reinterpret<float>((Halide::reinterpret<uint32_t>(shifted) + 126) << 23);
    return select(strict(Op::less, x, least), 0.0F, strict(Op::multiply, twice, half_power));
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
    // tanh(x) = 2 * logistic(2 * x) - 1, by the rational function that QLinearSigmoid uses.
    const Expr v = clamp_keeping_nan(strict(Op::add, x, x), -18.0F, 18.0F), u = v * v;
    const Expr above = polynomial(u, {2 * 4.37031012579801e-11F, 2 * 1.15627324459942e-07F, 2 * 6.08574864600143e-05F,
                                      2 * 8.51377133304701e-03F, 2 * 2.48287947061529e-01F});
    const Expr below = polynomial(u, {6.10247389755681e-13F, 5.76102136993427e-09F, 6.29106785017040e-06F,
                                      1.70198817374094e-03F, 1.16817656904453e-01F, 9.93151921023180e-01F});
    return clamp_keeping_nan(strict(Op::divide, above * v, below), -1.0F, 1.0F);
}

Expr vector_erf(const Expr &x) {
    return select(strict(Op::equal, x, x), Halide::erf(clamp_keeping_nan(x, -4.0F, 4.0F)), x);
}

} // namespace quench
