#include "compiler/memory/envelope.h"

namespace quench {

void Envelope::let_vary(const Dim &symbol, const Dim &low, const Dim &high) {
    symbols_[symbol.atom()->text] = {low, high};
    known_atoms_.clear();
}

Envelope::Interval Envelope::product(const Interval &a, const Interval &b) {
    const Dim lows = a.low * b.low, highs = a.high * b.high;
    if (a.low == a.high && b.low == b.high) return {lows, highs};
    if (a.low.lower_bound() >= 0 && b.low.lower_bound() >= 0) return {lows, highs};
    const Dim low_high = a.low * b.high, high_low = a.high * b.low;
    return {min(min(lows, highs), min(low_high, high_low)), max(max(lows, highs), max(low_high, high_low))};
}

Envelope::Interval Envelope::bounds_of(const Dim &dim) const {
    Interval sum;
    for (const Dim::Term &term : dim.terms()) {
        Interval factors = {1, 1};
        for (size_t i = 0; i < term.factors.size(); i++) {
            factors = i == 0 ? bounds_of(term.factors[i]) : product(factors, bounds_of(term.factors[i]));
        }
        if (term.coefficient < 0) std::swap(factors.low, factors.high);
        sum = {sum.low + factors.low * term.coefficient, sum.high + factors.high * term.coefficient};
    }
    return sum;
}

Envelope::Interval Envelope::bounds_of(const std::shared_ptr<const Atom> &atom) const {
    if (atom->kind == Atom::Kind::symbol) {
        const auto varying = symbols_.find(atom->text);
        return varying != symbols_.end() ? varying->second : Interval{Dim(atom), Dim(atom)};
    }
    if (const auto known = known_atoms_.find(atom->text); known != known_atoms_.end()) return known->second;

    const Interval a = bounds_of(atom->a), b = bounds_of(atom->b);
    Interval result;
    if (atom->kind == Atom::Kind::min) {
        result = {min(a.low, b.low), min(a.high, b.high)};
    } else if (atom->kind == Atom::Kind::max) {
        result = {max(a.low, b.low), max(a.high, b.high)};
    } else if (b.low == b.high) {
        result = {floor_div(a.low, b.low), floor_div(a.high, b.low)};
    } else {
        result = {min(a.low, 0), floor_div(max(a.high, 0), max(b.low, 1))};
    }
    return known_atoms_[atom->text] = result;
}

} // namespace quench
