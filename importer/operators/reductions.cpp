#include "importer/operators/reductions.h"

#include "importer/operators/functions.h"
#include "importer/operators/operands.h"

#include <algorithm>

namespace quench {
namespace {

using Operands = std::vector<Formula>;

Shape extents_along(Tensor x, const std::vector<int> &axes) {
    Shape extents;
    for (const int axis : axes) extents.push_back(x.shape()[axis]);
    return extents;
}

/// Sets the output from a result that still has the reduced axes.
void set_reduced_output(OnnxNode &node, Tensor y, const std::vector<int> &axes, Type type) {
    Shape shape;
    for (int axis = 0; axis < y.rank(); axis++) {
        if (node.integer("keepdims", 1) != 0 || std::ranges::count(axes, axis) == 0) shape.push_back(y.shape()[axis]);
    }
    node.set_output(0, reshape(node.graph(), converted(node.graph(), y, type), shape));
}

using Reduction = Tensor (*)(Graph &, Tensor, const std::vector<int> &);

template <Reduction reduction> void lower_reduce(OnnxNode &node) {
    const Tensor x = node.input(0);
    std::vector<int> axes = resolve_axes(integers_argument(node, 1, "axes").value_or(std::vector<int64_t>()), x.rank());
    if (axes.empty() && node.integer("noop_with_empty_axes", 0) == 0) axes = axis_range(0, x.rank());
    std::ranges::sort(axes);
    const Tensor y = reduction(node.graph(), converted(node.graph(), x, working_type(x.type())), axes);
    set_reduced_output(node, y, axes, x.type());
}

template <Op op> Tensor plain(Graph &graph, Tensor x, const std::vector<int> &axes) {
    if (x.type() != Type::boolean) return reduced(graph, op, x, axes);
    return reduced(graph, op, converted(graph, x, Type::u8), axes);
}

Tensor as_float(Graph &graph, Tensor x) { return is_float(x.type()) ? x : converted(graph, x, Type::f64); }

Tensor sum_of_squares(Graph &graph, Tensor x, const std::vector<int> &axes) {
    return reduced(graph, Op::sum, squared(graph, x), axes);
}

Tensor l1_norm(Graph &graph, Tensor x, const std::vector<int> &axes) {
    return reduced(graph, Op::sum, elementwise(graph, x, abs_of), axes);
}

Tensor l2_norm(Graph &graph, Tensor x, const std::vector<int> &axes) {
    return elementwise(graph, sum_of_squares(graph, as_float(graph, x), axes), sqrt_of);
}

Tensor log_sum(Graph &graph, Tensor x, const std::vector<int> &axes) {
    return elementwise(graph, reduced(graph, Op::sum, as_float(graph, x), axes), log_of);
}

Tensor log_sum_exp(Graph &graph, Tensor input, const std::vector<int> &axes) {
    const Tensor x = as_float(graph, input);
    const Tensor shift = elementwise(graph, reduced(graph, Op::maximum, x, axes), [](const Formula &greatest) {
        return select(abs_of(greatest) < highest(greatest.type()), greatest, zero_like(greatest));
    });
    const Tensor powers = elementwise(graph, {x, shift}, [](const Operands &v) { return exp_of(v[0] - v[1]); });
    return elementwise(graph, {log_sum(graph, powers, axes), shift}, [](const Operands &v) { return v[0] + v[1]; });
}

template <Op op> void lower_arg_extreme(OnnxNode &node) {
    const Tensor x = node.input(0);
    const int axis = resolve_axis(node.integer("axis", 0), x.rank());
    node.graph().require_at_most(1, x.shape()[axis], "the axis is empty, expected an element to choose");
    const bool last = node.integer("select_last_index", 0) != 0;
    set_reduced_output(node, position_of_extreme(node.graph(), op, x, axis, last), {axis}, Type::s64);
}

const OperatorFamily family("Reductions", {
                                              {"ArgMax", lower_arg_extreme<Op::maximum>, "Skips NaN"},
                                              {"ArgMin", lower_arg_extreme<Op::minimum>, "Skips NaN"},
                                              {"ReduceL1", lower_reduce<l1_norm>},
                                              {"ReduceL2", lower_reduce<l2_norm>},
                                              {"ReduceLogSum", lower_reduce<log_sum>},
                                              {"ReduceLogSumExp", lower_reduce<log_sum_exp>},
                                              {"ReduceMax", lower_reduce<plain<Op::maximum>>, "Skips NaN"},
                                              {"ReduceMean", lower_reduce<mean_along>},
                                              {"ReduceMin", lower_reduce<plain<Op::minimum>>, "Skips NaN"},
                                              {"ReduceProd", lower_reduce<plain<Op::product>>},
                                              {"ReduceSum", lower_reduce<plain<Op::sum>>},
                                              {"ReduceSumSquare", lower_reduce<sum_of_squares>},
                                          });

} // namespace

Tensor reduced(Graph &graph, Op op, Tensor x, const std::vector<int> &axes) {
    if (axes.empty()) return x;
    Shape shape = x.shape();
    for (const int axis : axes) shape[axis] = 1;
    return graph.map(shape, [&](const std::vector<Dim> &at) {
        return reduce(op, extents_along(x, axes), [&](const std::vector<Dim> &r) {
            std::vector<Dim> source = at;
            for (size_t i = 0; i < axes.size(); i++) source[axes[i]] = r[i];
            return x(source);
        });
    });
}

Tensor mean_along(Graph &graph, Tensor x, const std::vector<int> &axes) {
    // The sum of integers may not fit their type, though the mean does.
    const Type type = is_float(x.type()) || x.type() == Type::u64 ? x.type() : Type::s64;
    const Formula count = cast(type, element_count(extents_along(x, axes)));
    return elementwise(graph, reduced(graph, Op::sum, converted(graph, x, type), axes),
                       [&](const Formula &sum) { return cast(x.type(), sum / count); });
}

Tensor squared(Graph &graph, Tensor x) {
    return elementwise(graph, x, [](const Formula &value) { return value * value; });
}

Tensor position_of_extreme(Graph &graph, Op op, Tensor x, int axis, bool last) {
    const Tensor extreme = reduced(graph, op, x, {axis});
    const Formula loser = cast(Type::s32, last ? Dim(0) : x.shape()[axis] - 1);
    const Tensor candidates = graph.map(x.shape(), [&](const std::vector<Dim> &at) {
        return select(equal(x(at), extreme(with_axis(at, axis, 0))), cast(Type::s32, at[axis]), loser);
    });
    return reduced(graph, last ? Op::maximum : Op::minimum, candidates, {axis});
}

Tensor all_true(Graph &graph, Tensor x) {
    const Tensor least = plain<Op::minimum>(graph, x, axis_range(0, x.rank()));
    return filled(graph, {}, cast(Type::boolean, least.scalar()));
}

} // namespace quench
