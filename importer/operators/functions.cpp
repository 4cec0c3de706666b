#include "importer/operators/functions.h"

#include <cmath>

namespace quench {

Formula log1p_of(const Formula &x) {
    // The quotient undoes the rounding error of the sum.
    const Formula sum = 1 + x;
    return select(equal(sum, 1) | equal(x, highest(x.type())), x, log_of(sum) * (x / (sum - 1)));
}

Formula power(const Formula &x, double exponent) {
    if (exponent == 0) return literal(x.type(), 1);
    if (exponent == 1) return x;
    if (exponent == 0.5) return sqrt_of(x);
    if (exponent == 0.75) return sqrt_of(x) * sqrt_of(sqrt_of(x));
    if (exponent == -0.5 || exponent == -0.75) return 1 / power(x, -exponent);
    if (exponent != std::floor(exponent) || std::abs(exponent) > 8) {
        return apply(Op::pow, {x, literal(x.type(), exponent)});
    }
    if (exponent < 0) return 1 / power(x, -exponent);
    const Formula half = power(x, std::floor(exponent / 2));
    return int(exponent) % 2 == 0 ? half * half : half * half * x;
}

Formula sum_of_terms(int64_t count, const std::function<Formula(const Dim &)> &term) {
    if (count < 1 || count > 16) {
        return reduce(Op::ordered_sum, {count}, [&](const std::vector<Dim> &r) { return term(r[0]); });
    }
    Formula sum = term(0);
    for (int64_t i = 1; i < count; i++) sum = sum + term(i);
    return sum;
}

} // namespace quench
