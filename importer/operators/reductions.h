// Reductions along axes. Each result keeps the reduced axes, with extent 1, and so broadcasts against its input.
#pragma once
#include "importer/lowering.h"

namespace quench {

Tensor reduced(Graph &graph, Op op, Tensor x, const std::vector<int> &axes);
Tensor mean_along(Graph &graph, Tensor x, const std::vector<int> &axes);
Tensor squared(Graph &graph, Tensor x);

/// The int32 position of the first, or the last, minimum or maximum.
Tensor position_of_extreme(Graph &graph, Op op, Tensor x, int axis, bool last);

/// Whether every element of a boolean tensor is true, as a scalar.
Tensor all_true(Graph &graph, Tensor x);

} // namespace quench
