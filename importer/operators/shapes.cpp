#include "importer/operators/shapes.h"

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
    return max(a, b) * min(min(a, b), 1);
}

} // namespace

int resolve_axis(int64_t axis, int rank) {
    if (axis < -rank || axis >= rank) {
        refuse("axis is {}, expected {} to {} for a tensor of rank {}", axis, -rank, rank - 1, rank);
    }
    return int(axis < 0 ? axis + rank : axis);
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

} // namespace quench
