// Mathematical functions that several lowerings build from the operations of graph/formula.h.
#pragma once
#include "graph/formula.h"

namespace quench {

inline Formula abs_of(const Formula &x) { return is_signed(x.type()) ? apply(Op::abs, {x}) : x; }
inline Formula exp_of(const Formula &x) { return apply(Op::exp, {x}); }
inline Formula log_of(const Formula &x) { return apply(Op::log, {x}); }
inline Formula sqrt_of(const Formula &x) { return apply(Op::sqrt, {x}); }
inline Formula tanh_of(const Formula &x) { return apply(Op::tanh, {x}); }
inline Formula floor_of(const Formula &x) { return apply(Op::floor, {x}); }
inline Formula ceil_of(const Formula &x) { return apply(Op::ceil, {x}); }
inline Formula zero_like(const Formula &x) { return literal(x.type(), 0); }
inline Formula sigmoid(const Formula &x) { return 1 / (1 + exp_of(-x)); }
inline Formula hard_sigmoid(const Formula &x, float alpha, float beta) { return min(1, max(0, x * alpha + beta)); }

/// log(1 + x), accurate near 0.
Formula log1p_of(const Formula &x);

/// A float to a constant power, by multiplications and square roots where the exponent allows.
Formula power(const Formula &x, double exponent);

/// term(0) + ... + term(count - 1), in that order. A short sum is written out, which leaves no loop to schedule.
Formula sum_of_terms(int64_t count, const std::function<Formula(const Dim &)> &term);

} // namespace quench
