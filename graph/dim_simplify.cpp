// Division, min and max of Dims, and the inequality prover that lets them simplify.
#include "graph/dim.h"
#include "graph/error.h"
#include "graph/positions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace quench {
namespace {

/// Each layer that uses a free extent twice doubles the next one's formula.
constexpr size_t longest_text = 1 << 15;

Dim opaque(Atom::Kind kind, const Dim &a, const Dim &b) {
    const int64_t a_low = a.lower_bound(), a_high = a.upper_bound();
    int64_t b_low = b.lower_bound(), b_high = b.upper_bound();
    const bool may_divide_by_zero = kind == Atom::Kind::div && b_low < 1;
    if (may_divide_by_zero) b_low = 1, b_high = std::max<int64_t>(b_high, 1);
    auto [low, high] = std::minmax({combine(kind, a_low, b_low), combine(kind, a_low, b_high),
                                    combine(kind, a_high, b_low), combine(kind, a_high, b_high)});
    if (may_divide_by_zero) low = std::min<int64_t>(low, 0), high = std::max<int64_t>(high, 0);
    if (low == high) return low;
    const char *name = kind == Atom::Kind::div ? "div" : kind == Atom::Kind::min ? "min" : "max";
    std::string text = fmt::format("{}({}, {})", name, a.text(), b.text());
    if (text.size() > longest_text) {
        refuse("an extent's formula passes the limit of {} characters; give the free dimensions ranges or values "
               "with --dim",
               longest_text);
    }
    return Dim(
        std::make_shared<Atom>(Atom{kind, std::move(text), Range{low, high, combine(kind, a.typical(), b.typical())}, a,
                                    b, has_index(a) || has_index(b)}));
}

/// Whether the coefficients of a * b leave room for a sum. Those that wrap would prove anything.
bool multiplies_safely(const Dim &a, const Dim &b) {
    const auto size_of = [](const Dim &dim) {
        double size = 0;
        for (const Dim::Term &term : dim.terms()) size += std::abs(double(term.coefficient));
        return size;
    };
    return size_of(a) * size_of(b) < 0x1p61;
}

/// Proves that a polynomial is never negative by replacing one atom at a time with a bound on it.
class Prover {
public:
    bool nonnegative(const Dim &value) {
        if (value.lower_bound() >= 0) return true;
        if (value.upper_bound() < 0 || steps_left_-- <= 0) return false;
        const Dim pivot = outermost_atom(value);
        const Atom &atom = *pivot.atom();
        const std::optional<Linear> line = linear_in(value, pivot);
        if (!line || !multiplies_safely(value, 1)) return false;
        const bool rises = nonnegative(line->slope);
        if (!rises && !nonnegative(-line->slope)) return false;
        const auto holds_at = [&](const Dim &bound) {
            return multiplies_safely(line->slope, bound) && nonnegative(line->slope * bound + line->rest);
        };

        if (atom.kind == Atom::Kind::index) return holds_at(rises ? 0 : atom.a - 1);
        if (atom.kind == Atom::Kind::div && atom.b.lower_bound() >= 1) {
            // a - b < b * div(a, b) <= a, and an integer above -1 is not negative.
            const Dim scaled = rises ? atom.a - atom.b + 1 : atom.a;
            if (multiplies_safely(line->slope, scaled) && multiplies_safely(line->rest, atom.b) &&
                nonnegative(line->slope * scaled + line->rest * atom.b + atom.b - 1))
                return true;
        } else if (atom.kind == Atom::Kind::min || atom.kind == Atom::Kind::max) {
            const bool needs_both = rises == (atom.kind == Atom::Kind::min);
            if (needs_both ? holds_at(atom.a) && holds_at(atom.b) : holds_at(atom.a) || holds_at(atom.b)) return true;
        }
        const int64_t bound = rises ? atom.range.min : atom.range.max;
        return bound >= -max_elements && bound <= max_elements && holds_at(bound);
    }

private:
    /// An atom that no other contains, or has as its extent.
    static Dim outermost_atom(const Dim &value) {
        const auto rank = [](const Atom &atom) {
            const bool is_variable = atom.kind == Atom::Kind::symbol || atom.kind == Atom::Kind::index;
            return std::tuple(atom.has_index, !is_variable, atom.text.size());
        };
        std::shared_ptr<const Atom> best = value.terms().front().factors.front();
        for (const Dim::Term &term : value.terms()) {
            for (const auto &factor : term.factors) {
                if (rank(*factor) > rank(*best)) best = factor;
            }
        }
        return Dim(best);
    }

    int steps_left_ = 48;
};

bool within(const Dim &value, const Dim &limit) {
    return provably_at_most(0, value) && provably_at_most(value + 1, limit);
}

struct Division {
    Dim quotient, remainder;
};

/// Polynomial long division. A constant term is divided with a remainder that is not negative.
Division long_division(Dim rest, const Dim &divisor) {
    const Dim::Term &lead = divisor.terms().front();
    const auto by_text = [](const auto &x, const auto &y) { return x->text < y->text; };
    Division result;
    while (!rest.terms().empty()) {
        const Dim::Term term = rest.terms().front();
        Dim::Term step{0, {}};
        if (term.factors.empty() && lead.factors.empty()) {
            step.coefficient = combine(Atom::Kind::div, term.coefficient, lead.coefficient);
        } else if (term.coefficient != std::numeric_limits<int64_t>::min() &&
                   term.coefficient % lead.coefficient == 0 &&
                   std::ranges::includes(term.factors, lead.factors, by_text)) {
            step.coefficient = term.coefficient / lead.coefficient;
            std::ranges::set_difference(term.factors, lead.factors, std::back_inserter(step.factors), by_text);
        }
        const Dim part = Dim::from_terms({step.coefficient == 0 ? term : step});
        Dim &total = step.coefficient == 0 ? result.remainder : result.quotient;
        total = total + part;
        rest = rest - (step.coefficient == 0 ? part : part * divisor);
    }
    return result;
}

/// For a dividend with no term that the divisor divides.
Dim divide_remainder(const Dim &a, int64_t b) {
    // (g * x + y) / (g * c) is x / c when 0 <= y < g.
    for (const Dim::Term &term : a.terms()) {
        const int64_t factor = std::gcd(term.coefficient % b, b);
        if (factor == 1 || term.factors.empty()) continue;
        const Division inner = long_division(a, factor);
        if (within(inner.remainder, factor)) return floor_div(inner.quotient, b / factor);
    }
    // (x / c + y) / b is (x + c * y) / (c * b).
    const Dim head = Dim::from_terms({a.terms().front()});
    const Atom *nested = head.atom();
    if (nested && nested->kind == Atom::Kind::div && nested->b.constant() && (a - head).constant() &&
        nested->b.upper_bound() <= max_elements / b) {
        return floor_div(nested->a + nested->b * (a - head), nested->b * b);
    }
    return opaque(Atom::Kind::div, a, b);
}

Dim extreme(Atom::Kind kind, const Dim &a, const Dim &b) {
    if (provably_at_most(a, b)) return kind == Atom::Kind::min ? a : b;
    if (provably_at_most(b, a)) return kind == Atom::Kind::min ? b : a;
    // max(max(x, c) + k, d) is max(x + k, max(c + k, d)), which keeps a chain of slices short.
    if (a.constant()) return extreme(kind, b, a);
    const Dim head = Dim::from_terms({a.terms().front()}), shift = a - head;
    if (const Atom *inner = head.atom(); inner && inner->kind == kind && shift.constant() && b.constant()) {
        if (inner->b.constant()) return extreme(kind, inner->a + shift, extreme(kind, inner->b + shift, b));
    }
    return b.constant() || a.text() > b.text() ? opaque(kind, a, b) : opaque(kind, b, a);
}

} // namespace

bool provably_at_most(const Dim &a, const Dim &b) {
    const int64_t a_high = a.upper_bound(), b_low = b.lower_bound();
    const bool saturated = a_high == b_low && !a.constant() && !b.constant();
    if (a_high <= b_low && !saturated) return true;
    return a.typical() <= b.typical() && Prover().nonnegative(b - a);
}

Dim floor_div(const Dim &a, const Dim &b) {
    if (b.upper_bound() <= 0) return 0;
    const auto [quotient, remainder] = long_division(a, b);
    if (remainder == 0 || within(remainder, b)) return quotient;
    if (within(remainder + b, b)) return quotient - 1;
    const std::optional<int64_t> fixed = b.constant();
    return quotient + (fixed ? divide_remainder(remainder, *fixed) : opaque(Atom::Kind::div, remainder, b));
}

Dim min(const Dim &a, const Dim &b) { return extreme(Atom::Kind::min, a, b); }
Dim max(const Dim &a, const Dim &b) { return extreme(Atom::Kind::max, a, b); }

} // namespace quench
