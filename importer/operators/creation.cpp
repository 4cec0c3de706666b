// Operators that make a tensor from a shape or a few numbers.
#include "importer/operators/functions.h"
#include "importer/operators/operands.h"

#include <algorithm>
#include <cmath>

namespace quench {
namespace {

void lower_shape(OnnxNode &node) {
    const Tensor x = node.input(0);
    const auto bound = [&](int64_t axis) {
        return int(std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
    };
    const int start = bound(node.integer("start", 0)), end = std::max(start, bound(node.integer("end", x.rank())));
    node.set_output(0,
                    node.graph().list(Type::s64, {end - start}, {x.shape().begin() + start, x.shape().begin() + end}));
}

void lower_size(OnnxNode &node) {
    node.set_output(0, node.graph().list(Type::s64, {}, {Formula(element_count(node.input(0).shape()))}));
}

void lower_constant_of_shape(OnnxNode &node) {
    const Shape shape = dims_argument(node, 0, "shape");
    require_valid_shape(node.graph(), shape, "cannot make a tensor of shape " + text_of(shape));
    const Array value = node.has("value") ? node.array("value") : Array::zeros(Type::f32, {});
    if (value.size() != 1) refuse("value has {} elements, expected one", value.size());
    node.set_output(0, filled(node.graph(), shape, element_of(value, 0)));
}

void lower_eye_like(OnnxNode &node) {
    const Tensor x = node.input(0);
    require_rank(x, 2, "the input");
    const int64_t k = std::clamp(node.integer("k", 0), -max_elements, max_elements);
    node.set_output(0, node.graph().map(x.shape(), [&](const std::vector<Dim> &at) {
        return cast(node.type("dtype", x.type()), equal(Formula(at[1] - at[0]), k));
    }));
}

Dim range_length(OnnxNode &node, const Formula &start, const Formula &limit, const Formula &delta) {
    const double step = number_input(node, 2, "delta");
    if (step == 0) refuse("delta is 0, expected a positive or negative step");
    if (is_integer(start.type())) {
        const Dim span = dim_input(node, 1, "limit") - dim_input(node, 0, "start");
        return max(ceil_div(step > 0 ? span : -span, int64_t(std::min(std::abs(step), 0x1p62))), 0);
    }
    if (!node.input(0).is_constant() || !node.input(1).is_constant()) {
        const Tensor length = filled(node.graph(), {}, cast(Type::s64, ceil_of((limit - start) / delta)));
        if (const auto dims = length.dims()) return max(dims->front(), 0);
    }
    const double length = std::ceil((number_input(node, 1, "limit") - number_input(node, 0, "start")) / step);
    if (std::isnan(length) || length > max_elements)
        refuse("the range has {} elements, expected at most {}", length, max_elements);
    return int64_t(std::max(length, 0.0));
}

void lower_range(OnnxNode &node) {
    const std::vector<Tensor> inputs = all_inputs(node);
    const Formula start = widened(only_element(inputs[0], "start")), delta = widened(only_element(inputs[2], "delta"));
    const Shape shape = {range_length(node, start, widened(only_element(inputs[1], "limit")), delta)};
    require_valid_shape(node.graph(), shape, "the range is too long");
    node.set_output(0, node.graph().map(shape, [&](const std::vector<Dim> &at) {
        return cast(inputs[0].type(), start + cast(start.type(), at[0]) * delta);
    }));
}

void lower_one_hot(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor indices = converted(graph, node.input(0), Type::s64), values = node.input(2);
    require_same_shape(graph, values.shape(), {2}, "values");
    const Dim depth = is_float(node.input(1).type())
                          ? Dim(int64_t(std::fmin(std::fmax(number_input(node, 1, "depth"), -1), 0x1p62)))
                          : dim_input(node, 1, "depth");
    const int axis = resolve_axis(node.integer("axis", -1), indices.rank() + 1);
    Shape shape = indices.shape();
    shape.insert(shape.begin() + axis, depth);
    require_valid_shape(graph, shape, "depth is " + depth.text());
    // -1 matches no position. Before opset 11 a negative index does not count from the end.
    const Tensor hot = elementwise(graph, indices, [&](const Formula &index) {
        const Formula position = node.opset() < 11 ? index : select(index < 0, index + depth, index);
        return cast(Type::s32, clamp(position, -1, Formula(depth)));
    });
    node.set_output(0, graph.map(shape, [&](std::vector<Dim> at) {
        const Formula position = cast(Type::s32, at[axis]);
        at.erase(at.begin() + axis);
        return select(equal(hot(at), position), values(Shape{1}), values(Shape{0}));
    }));
}

const OperatorFamily family("Shapes and ranges", {
                                                     {"ConstantOfShape", lower_constant_of_shape},
                                                     {"EyeLike", lower_eye_like},
                                                     {"OneHot", lower_one_hot},
                                                     {"Range", lower_range},
                                                     {"Shape", lower_shape},
                                                     {"Size", lower_size},
                                                 });

} // namespace
} // namespace quench
