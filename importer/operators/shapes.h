// Axes, broadcasting and views, for all lowerings.
#pragma once
#include "importer/lowering.h"

namespace quench {

/// An axis in [0, rank), from one that may count from the end.
int resolve_axis(int64_t axis, int rank);

/// Refuses an axis that is named twice.
std::vector<int> resolve_axes(const std::vector<int64_t> &axes, int rank);

/// The axes from `first` up to, but without, `end`.
std::vector<int> axis_range(int first, int end);

/// The extents, or the indices, of the axes from `first` up to, but without, `end`.
inline std::vector<Dim> part_of(const std::vector<Dim> &dims, int first, int end) {
    return {dims.begin() + first, dims.begin() + end};
}
std::vector<Dim> joined(const std::vector<std::vector<Dim>> &parts);
/// `dims` with another extent, or index, for one axis.
inline std::vector<Dim> with_axis(std::vector<Dim> dims, int axis, const Dim &value) {
    dims[axis] = value;
    return dims;
}
/// The element of `x` at `at`, but at `position` along `axis`.
Formula element_along(Tensor x, const std::vector<Dim> &at, int axis, const Formula &position);

/// For extents that a model computes: none may be negative, and their product may not pass `max_elements`.
void require_valid_shape(Graph &graph, const Shape &shape, std::string_view context);
void require_same_shape(Graph &graph, const Shape &found, const Shape &expected, std::string_view role);

/// The shape that all of `shapes` broadcast to, as in NumPy. What free dimensions leave open is checked at run time.
Shape broadcast_shape(Graph &graph, const std::vector<Shape> &shapes);

/// The element of `x` that broadcasts to position `at` of a result of shape `shape`.
Formula broadcast_element(Tensor x, const Shape &shape, const std::vector<Dim> &at);

/// Applies `element` to the operands, broadcast against each other.
Tensor elementwise(Graph &graph, const std::vector<Tensor> &operands,
                   const std::function<Formula(const std::vector<Formula> &)> &element);

Tensor elementwise(Graph &graph, Tensor x, const std::function<Formula(const Formula &)> &element);

/// `x` repeated to fill `shape`, which does not grow to fit it.
Tensor broadcast_to(Graph &graph, Tensor x, const Shape &shape);

/// `x` under extents that a requirement makes equal to its own.
Tensor with_extents(Graph &graph, Tensor x, const Shape &shape);

/// Checks that the parts agree off `axis`, which may count from the end.
Tensor concatenate(Graph &graph, std::vector<Tensor> parts, int64_t axis);

Tensor filled(Graph &graph, const Shape &shape, const Formula &value);

/// `count` positions of `x` along `axis`, which must be in range.
Tensor slice_axis(Graph &graph, Tensor x, int axis, const Dim &start, const Dim &count, int64_t step = 1);

/// `x` with `before` and `after` copies of the scalar `fill` along `axis`. Neither may be negative.
Tensor pad_axis(Graph &graph, Tensor x, int axis, const Dim &before, const Dim &after, const Formula &fill);

/// `x` with axis `from` at `to`, and the others in their order.
Tensor move_axis(Graph &graph, Tensor x, int from, int to);

} // namespace quench
