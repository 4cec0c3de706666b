// A branch that is not taken is computed all the same, so its shapes must work out even when the free dimensions do
// not suit it. It is therefore rebuilt over stand-ins: extents that equal the free dimensions if the branch is taken,
// and values that suit it if not.
#pragma once
#include "graph/graph.h"

namespace quench {

/// Adds what a branch `needs` to the graph's requirements, to hold only if the boolean scalar `taken` is true. The
/// branch is the nodes made after `taken`, and its `results` may be replaced.
///
/// The needs hold always if the branch has extents that depend on data, or if no values are found that meet them.
void require_if(Graph &graph, Tensor taken, const std::vector<Requirement> &needs, std::vector<Tensor> &results);

} // namespace quench
