#include "graph/positions.h"

#include "graph/rewrite.h"

#include <algorithm>

namespace quench {
namespace {

int operations_on_indices(const Dim &dim) {
    int count = 0;
    for (const Dim::Term &term : dim.terms()) {
        for (const auto &atom : term.factors) {
            if (atom->has_index && atom->kind != Atom::Kind::index)
                count += 1 + operations_on_indices(atom->a) + operations_on_indices(atom->b);
        }
    }
    return count;
}

} // namespace

bool has_index(const Dim &dim) {
    return std::ranges::any_of(dim.terms(), [](const Dim::Term &term) {
        return std::ranges::any_of(term.factors, [](const auto &factor) { return factor->has_index; });
    });
}

bool fits_int32(const Dim &dim) { return dim.lower_bound() >= -max_elements && dim.upper_bound() <= max_elements; }

bool has_tangled_indices(const Formula &formula) {
    constexpr int most_operations = 16;
    constexpr size_t most_terms = 64; // each crop of a free extent adds one
    return contains(formula, [](const Formula &part) {
        return part->op == Op::dim &&
               (part->dims[0].terms().size() > most_terms || operations_on_indices(part->dims[0]) > most_operations);
    });
}

} // namespace quench
