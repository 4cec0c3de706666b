// Symbolic upper bounds: room for a size that is not known yet, or for every smaller shape.
#pragma once
#include "graph/dim.h"

namespace quench {

class Envelope {
public:
    /// From now on `symbol` stands for any value in [low, high]. `high` may mention the symbol itself.
    void let_vary(const Dim &symbol, const Dim &low, const Dim &high);
    /// At least `dim`, wherever the symbols are in their intervals. Its value never falls as an interval widens.
    Dim upper(const Dim &dim) const { return bounds_of(dim).high; }

private:
    struct Interval {
        Dim low, high;
    };
    static Interval product(const Interval &a, const Interval &b);
    Interval bounds_of(const Dim &dim) const;
    Interval bounds_of(const std::shared_ptr<const Atom> &atom) const;

    std::map<std::string, Interval> symbols_;
    mutable std::map<std::string, Interval> known_atoms_;
};

} // namespace quench
