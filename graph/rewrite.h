// Walking and rewriting formulas. A formula is a DAG, and each of its distinct parts is seen once.
#pragma once
#include "graph/graph.h"

#include <set>

namespace quench {

/// Calls `see` on every part, operands first.
void visit(const Formula &formula, const std::function<void(const Formula &)> &see);
bool contains(const Formula &formula, const std::function<bool(const Formula &)> &test);
inline bool has_stage(const Formula &formula) {
    return contains(formula, [](const Formula &part) { return is_stage(part->op); });
}
/// The parts with this Op.
std::vector<Formula> parts_of(const Formula &formula, Op op);

/// Rebuilds a formula from the leaves up, simplifying again. `replace` sees each part with its operands already
/// rewritten, and returns that part or another.
Formula rewrite(const Formula &formula, const std::function<Formula(const Formula &)> &replace);

inline Formula replaced(const Formula &formula, const Formula &old, const Formula &with) {
    return rewrite(formula, [&](const Formula &part) { return part->hash == old->hash ? with : part; });
}

/// Applies `change` to every Dim, also to the indices that reductions and rows run over.
Formula rewrite_dims(const Formula &formula, const std::function<Dim(const Dim &)> &change);

/// Puts `values` in the place of `indices`. Where a value is not a Dim, this fails and returns an empty Formula.
Formula substitute(const Formula &formula, const std::vector<Dim> &indices, const Indices &values);

/// The names of the indices that a formula's value depends on.
std::set<std::string> free_indices(const Formula &formula);

/// One line for each distinct part. Tensors are written by their ids.
std::string text_of(const Formula &formula);

} // namespace quench
