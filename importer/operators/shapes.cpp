#include "importer/operators/shapes.h"

#include <algorithm>
#include <numeric>

namespace quench {
namespace {

/// Empty if the extents can never agree.
std::optional<Dim> broadcast_extent(Graph &graph, const Dim &a, const Dim &b, const std::string &message) {
    if (a == b || b == 1) return a;
    if (a == 1) return b;
    if (a.constant() && b.constant()) return {};
    // One of the three distances is 0 if the extents are equal or either is 1.
    const auto distance = [](const Dim &x, const Dim &y) { return max(x - y, y - x); };
    graph.require_at_most(min(distance(a, b), min(distance(a, 1), distance(b, 1))), 0, message);
    if (a.constant()) return a;
    if (b.constant()) return b;
    if (a.lower_bound() > 1 || (b.lower_bound() > 0 && provably_at_most(b, a))) return a;
    if (b.lower_bound() > 1 || (a.lower_bound() > 0 && provably_at_most(a, b))) return b;
    return max(a, b) * min(min(a, b), 1);
}

} // namespace

int resolve_axis(int64_t axis, int rank) {
    if (axis < -rank || axis >= rank) {
        refuse("axis is {}, expected {} to {} for a tensor of rank {}", axis, -rank, rank - 1, rank);
    }
    return int(axis < 0 ? axis + rank : axis);
}

std::vector<int> resolve_axes(const std::vector<int64_t> &axes, int rank) {
    std::vector<int> resolved;
    for (const int64_t given : axes) {
        const int axis = resolve_axis(given, rank);
        if (std::ranges::count(resolved, axis) > 0) refuse("axis {} is named twice, expected distinct axes", axis);
        resolved.push_back(axis);
    }
    return resolved;
}

std::vector<int> axis_range(int first, int end) {
    std::vector<int> axes(std::max(end - first, 0));
    std::iota(axes.begin(), axes.end(), first);
    return axes;
}

std::vector<Dim> joined(const std::vector<std::vector<Dim>> &parts) {
    std::vector<Dim> whole;
    for (const std::vector<Dim> &part : parts) whole.insert(whole.end(), part.begin(), part.end());
    return whole;
}

Formula element_along(Tensor x, const std::vector<Dim> &at, int axis, const Formula &position) {
    Indices indices(at.begin(), at.end());
    indices[axis] = position;
    return x(indices);
}

void require_valid_shape(Graph &graph, const Shape &shape, std::string_view context) {
    double least_count = 1;
    for (const Dim &extent : shape) {
        graph.require_at_most(0, extent,
                              fmt::format("{}: an extent is {}, expected 0 or more", context, extent.text()));
        least_count *= double(std::max<int64_t>(extent.lower_bound(), 1));
    }
    if (least_count > max_elements) refuse("{}: expected at most {} elements", context, max_elements);
}

void require_same_shape(Graph &graph, const Shape &found, const Shape &expected, std::string_view role) {
    const std::string message = fmt::format("{} has shape {}, expected {}", role, text_of(found), text_of(expected));
    if (found.size() != expected.size()) throw Refusal(message);
    for (size_t axis = 0; axis < found.size(); axis++) graph.require_equal(found[axis], expected[axis], message);
}

Shape broadcast_shape(Graph &graph, const std::vector<Shape> &shapes) {
    Shape result;
    for (const Shape &shape : shapes) {
        const std::string message = fmt::format("shapes {} and {} do not broadcast", text_of(result), text_of(shape));
        if (shape.size() > result.size()) result.insert(result.begin(), shape.size() - result.size(), 1);
        const size_t skipped = result.size() - shape.size();
        for (size_t axis = 0; axis < shape.size(); axis++) {
            const std::optional<Dim> extent = broadcast_extent(graph, result[skipped + axis], shape[axis], message);
            if (!extent) throw Refusal(message);
            result[skipped + axis] = *extent;
        }
    }
    return result;
}

Formula broadcast_element(Tensor x, const Shape &shape, const std::vector<Dim> &at) {
    const size_t skipped = shape.size() - x.rank();
    std::vector<Dim> indices;
    for (int axis = 0; axis < x.rank(); axis++) {
        const Dim &extent = x.shape()[axis], &index = at[skipped + axis];
        indices.push_back(extent == shape[skipped + axis] ? index : index * min(max(extent - 1, 0), 1));
    }
    return x(indices);
}

Tensor elementwise(Graph &graph, const std::vector<Tensor> &operands,
                   const std::function<Formula(const std::vector<Formula> &)> &element) {
    std::vector<Shape> shapes;
    shapes.reserve(operands.size());
    for (const Tensor &operand : operands) shapes.push_back(operand.shape());
    const Shape shape = broadcast_shape(graph, shapes);
    return graph.map(shape, [&](const std::vector<Dim> &at) {
        std::vector<Formula> elements;
        elements.reserve(operands.size());
        for (const Tensor &operand : operands) elements.push_back(broadcast_element(operand, shape, at));
        return element(elements);
    });
}

Tensor elementwise(Graph &graph, Tensor x, const std::function<Formula(const Formula &)> &element) {
    return graph.map(x.shape(), [&](const std::vector<Dim> &at) { return element(x(at)); });
}

Tensor broadcast_to(Graph &graph, Tensor x, const Shape &shape) {
    if (x.shape() == shape) return x;
    require_same_shape(graph, broadcast_shape(graph, {shape, x.shape()}), shape, "the broadcast operand");
    return graph.map(shape, [&](const std::vector<Dim> &at) { return broadcast_element(x, shape, at); });
}

Tensor with_extents(Graph &graph, Tensor x, const Shape &shape) {
    return x.shape() == shape ? x : graph.map(shape, [&](const std::vector<Dim> &at) { return x(at); });
}

Tensor concatenate(Graph &graph, std::vector<Tensor> parts, int64_t axis) {
    const Shape first = parts[0].shape();
    const int along = resolve_axis(axis, parts[0].rank());
    for (size_t i = 1; i < parts.size(); i++) {
        const Shape &found = parts[i].shape();
        const Shape shape = found.size() == first.size() ? with_axis(first, along, found[along]) : first;
        require_same_shape(graph, found, shape, fmt::format("input {}", i));
        parts[i] = with_extents(graph, parts[i], shape);
    }
    return graph.concat(parts, along);
}

Tensor filled(Graph &graph, const Shape &shape, const Formula &value) {
    return graph.map(shape, [&](const std::vector<Dim> &) { return value; });
}

Tensor slice_axis(Graph &graph, Tensor x, int axis, const Dim &start, const Dim &count, int64_t step) {
    if (start == 0 && step == 1 && count == x.shape()[axis]) return x;
    return graph.map(with_axis(x.shape(), axis, count),
                     [&](const std::vector<Dim> &at) { return x(with_axis(at, axis, start + at[axis] * step)); });
}

Tensor pad_axis(Graph &graph, Tensor x, int axis, const Dim &before, const Dim &after, const Formula &fill) {
    std::vector<Tensor> parts = {x};
    if (before != 0) parts.insert(parts.begin(), filled(graph, with_axis(x.shape(), axis, before), fill));
    if (after != 0) parts.push_back(filled(graph, with_axis(x.shape(), axis, after), fill));
    return parts.size() == 1 ? x : graph.concat(parts, axis);
}

Tensor move_axis(Graph &graph, Tensor x, int from, int to) {
    if (from == to) return x;
    std::vector<int> permutation = axis_range(0, x.rank());
    permutation.erase(permutation.begin() + from);
    permutation.insert(permutation.begin() + to, from);
    return transpose(graph, x, permutation);
}

} // namespace quench
