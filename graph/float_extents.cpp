#include "graph/float_extents.h"

#include <bit>
#include <cmath>
#include <unordered_map>

namespace quench {
namespace {

constexpr int64_t largest_denominator = 1024, largest_literal = 1 << 22;

struct Fraction {
    Dim numerator, denominator = 1; ///< the denominator is positive
    /// Otherwise the float only has the same floor and ceiling, so no more arithmetic may follow.
    bool is_exact = true;

    Dim floor() const { return floor_div(numerator, denominator); }
    Dim ceil() const { return ceil_div(numerator, denominator); }
};
using Result = std::optional<Fraction>;

bool is_dyadic(const Dim &denominator) {
    const int64_t value = denominator.constant().value_or(0);
    return value <= largest_denominator && std::has_single_bit(uint64_t(value));
}

/// The fraction must be so close that a product which should be an integer rounds to it.
Result fraction_near(long double value, Type type) {
    if (!(std::abs(value) <= largest_literal)) return {};
    const long double slack = type == Type::f32 ? 0x1p-25L : 0x1p-54L;
    for (int64_t denominator = 1; denominator <= largest_denominator; denominator++) {
        const int64_t numerator = std::llround(value * denominator);
        const long double error = std::abs(value * denominator - numerator);
        if (error > slack * std::abs(numerator) || (error > 0 && is_dyadic(denominator))) continue;
        return Fraction{numerator, denominator, error == 0};
    }
    return {};
}

Result combined(Op op, const Fraction &a, const Fraction &b) {
    const Dim left = a.numerator * b.denominator, right = b.numerator * a.denominator;
    const Dim common = a.denominator * b.denominator;
    switch (op) {
    case Op::add: return Fraction{left + right, common};
    case Op::subtract: return Fraction{left - right, common};
    case Op::min: return Fraction{min(left, right), common};
    case Op::max: return Fraction{max(left, right), common};
    case Op::multiply: return Fraction{a.numerator * b.numerator, common};
    case Op::divide: return provably_at_most(1, right) ? Fraction{left, right} : Result();
    default: return {};
    }
}

class Fractions {
public:
    Result of(const Formula &value) {
        if (const auto found = known_.find(value->hash); found != known_.end()) return found->second;
        const Result result = value.type() == Type::f16 ? Result() : find(value);
        return known_[value->hash] = result;
    }

private:
    Result find(const Formula &value) {
        if (!is_float(value.type())) return value.dim() ? Fraction{*value.dim()} : Result();
        if (const auto number = value.number()) return fraction_near(*number, value.type());
        const Op op = value->op;
        if (op == Op::load || value->operands.empty()) return {};
        Result a = of(value->operands[0]);
        if (!a || op == Op::cast) return a;
        if (op == Op::floor) return Fraction{a->floor()};
        if (op == Op::ceil) return Fraction{a->ceil()};
        if (op == Op::negate) return Fraction{-a->numerator, a->denominator, a->is_exact};
        const Result b = value->operands.size() == 2 ? of(value->operands[1]) : Result();
        if (!b || !a->is_exact) return {};
        const bool scales_by_literal = (op == Op::multiply || op == Op::divide) && value->operands[1].number();
        Result result = b->is_exact || scales_by_literal ? combined(op, *a, *b) : Result();
        if (result) result->is_exact = b->is_exact && is_dyadic(result->denominator);
        return result;
    }

    std::unordered_map<uint64_t, Result> known_;
};

} // namespace

std::optional<Dim> truncated_extent(const Formula &value) {
    const Result fraction = Fractions().of(value);
    if (!fraction) return {};
    if (fraction->denominator == 1 || provably_at_most(0, fraction->numerator)) return fraction->floor();
    return max(fraction->floor(), 0) + min(fraction->ceil(), 0);
}

} // namespace quench
