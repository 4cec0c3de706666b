// Axes and broadcasting, for all lowerings.
#pragma once
#include "importer/lowering.h"

namespace quench {

/// An axis in [0, rank), from one that may count from the end.
int resolve_axis(int64_t axis, int rank);

/// The shape that all of `shapes` broadcast to, as in NumPy. What free dimensions leave open is checked at run time.
Shape broadcast_shape(Graph &graph, const std::vector<Shape> &shapes);

/// The element of `x` that broadcasts to position `at` of a result of shape `shape`.
Formula broadcast_element(Tensor x, const Shape &shape, const std::vector<Dim> &at);

/// Applies `element` to the operands, broadcast against each other.
Tensor elementwise(Graph &graph, const std::vector<Tensor> &operands,
                   const std::function<Formula(const std::vector<Formula> &)> &element);

} // namespace quench
