// Normalizations, and Softmax with its kin.
#include "importer/operators/normalizations.h"

#include "importer/operators/functions.h"
#include "importer/operators/operands.h"
#include "importer/operators/reductions.h"

namespace quench {
namespace {

using Operands = std::vector<Formula>;

/// Sets output `i`, if it is wanted, in the type of input `like`.
void set_output_like(OnnxNode &node, int i, Tensor y, int like = 0) {
    if (node.wants_output(i)) node.set_output(i, converted(node.graph(), y, node.input(like).type()));
}

Tensor combine(Graph &graph, Op op, Tensor a, Tensor b) {
    return elementwise(graph, {a, b}, [&](const Operands &v) { return apply(op, {v[0], cast(a.type(), v[1])}); });
}

/// `x` combined with input `i`, which broadcasts to it, if the node has that input.
Tensor combine_with_input(OnnxNode &node, Op op, Tensor x, int i) {
    if (!node.optional_input(i)) return x;
    return combine(node.graph(), op, x, broadcast_to(node.graph(), float_input(node, i), x.shape()));
}

Tensor inverse_root(Graph &graph, Tensor x, float epsilon) {
    return elementwise(graph, x, [&](const Formula &value) { return 1 / sqrt_of(value + epsilon); });
}

struct Standardized {
    Tensor y, mean, variance, inverse_deviation;
};

Standardized standardized(Graph &graph, Tensor x, const std::vector<int> &axes, float epsilon) {
    const Tensor mean = mean_along(graph, x, axes);
    const Tensor centred = combine(graph, Op::subtract, x, mean);
    const Tensor variance = mean_along(graph, squared(graph, centred), axes);
    const Tensor inverse = inverse_root(graph, variance, epsilon);
    return {combine(graph, Op::multiply, centred, inverse), mean, variance, inverse};
}

/// Input `i`, which has a value for each position along axis 1 of `x`, in a shape that broadcasts to `x`.
Tensor per_channel_input(OnnxNode &node, int i, Tensor x) {
    const Tensor values = node.input(i);
    require_rank_at_least(x, 2, "the input");
    require_same_shape(node.graph(), values.shape(), {x.shape()[1]}, fmt::format("input {}", i));
    return node.graph().map(with_axis(Shape(x.rank(), 1), 1, x.shape()[1]),
                            [&](const std::vector<Dim> &at) { return cast(x.type(), values(Shape{at[1]})); });
}

/// `x` times input 1 plus input 2, both per channel.
Tensor scaled_per_channel(OnnxNode &node, Tensor x) {
    const Tensor scaled = combine(node.graph(), Op::multiply, x, per_channel_input(node, 1, x));
    return combine(node.graph(), Op::add, scaled, per_channel_input(node, 2, x));
}

void lower_batch_training(OnnxNode &node, Tensor x, float epsilon) {
    Graph &graph = node.graph();
    std::vector<int> axes = axis_range(2, x.rank());
    axes.insert(axes.begin(), 0);
    const Standardized batch = standardized(graph, x, axes, epsilon);
    set_output_like(node, 0, scaled_per_channel(node, batch.y));
    const float momentum = node.real("momentum", 0.9F);
    for (const int i : {1, 2}) {
        const Tensor running =
            elementwise(graph, {per_channel_input(node, i + 2, x), i == 1 ? batch.mean : batch.variance},
                        [&](const Operands &v) { return v[0] * momentum + v[1] * (1 - momentum); });
        set_output_like(node, i, reshape(graph, running, {x.shape()[1]}), i + 2);
    }
}

void lower_batch_normalization(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = working_input(node, 0);
    require_rank_at_least(x, 2, "the input");
    const float epsilon = node.real("epsilon", 1e-5F);
    if (node.integer("training_mode", 0) != 0) return lower_batch_training(node, x, epsilon);
    if (node.wants_output(1)) refuse("the node outputs statistics, expected one output or training_mode = 1");
    const Tensor inverse = inverse_root(graph, per_channel_input(node, 4, x), epsilon);
    const Tensor scale = combine(graph, Op::multiply, inverse, per_channel_input(node, 1, x));
    const Tensor shift = elementwise(graph, {per_channel_input(node, 2, x), per_channel_input(node, 3, x), scale},
                                     [](const Operands &v) { return v[0] - v[1] * v[2]; });
    set_output_like(node, 0, combine(graph, Op::add, combine(graph, Op::multiply, x, scale), shift));
}

void lower_instance_normalization(OnnxNode &node) {
    const Tensor x = working_input(node, 0);
    const Tensor y = standardized(node.graph(), x, axis_range(2, x.rank()), node.real("epsilon", 1e-5F)).y;
    set_output_like(node, 0, scaled_per_channel(node, y));
}

void lower_group_normalization(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = working_input(node, 0);
    require_rank_at_least(x, 2, "the input");
    const int64_t groups = node.integer("num_groups");
    if (groups < 1 || groups > max_elements) refuse("num_groups is {}, expected a divisor of the channels", groups);
    const Dim channels = x.shape()[1];
    graph.require_equal(mod(channels, groups), 0,
                        fmt::format("num_groups is {}, expected a divisor of {}", groups, channels.text()));
    const Shape grouped =
        joined({{x.shape()[0], groups, floor_div(channels, groups)}, part_of(x.shape(), 2, x.rank())});
    const Tensor y =
        standardized(graph, reshape(graph, x, grouped), axis_range(2, x.rank() + 1), node.real("epsilon", 1e-5F)).y;
    // Before opset 21 there is a scale and a bias for each group.
    set_output_like(node, 0,
                    node.opset() < 21 ? reshape(graph, scaled_per_channel(node, y), x.shape())
                                      : scaled_per_channel(node, reshape(graph, y, x.shape())));
}

std::vector<int> trailing_axes(const OnnxNode &node, Tensor x, int64_t default_axis) {
    return axis_range(resolve_axis(node.integer("axis", default_axis), x.rank()), x.rank());
}

void lower_layer_normalization(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = working_input(node, 0);
    const Standardized layer = standardized(graph, x, trailing_axes(node, x, -1), node.real("epsilon", 1e-5F));
    set_output_like(node, 0, combine_with_input(node, Op::add, combine_with_input(node, Op::multiply, layer.y, 1), 2));
    const Type stash = node.type("stash_type", Type::f32);
    if (node.wants_output(1)) node.set_output(1, converted(graph, layer.mean, stash));
    if (node.wants_output(2)) node.set_output(2, converted(graph, layer.inverse_deviation, stash));
}

/// The input plus the skip connection and the bias.
Tensor skip_sum(OnnxNode &node, int bias_input) {
    return combine_with_input(node, Op::add, combine_with_input(node, Op::add, working_input(node, 0), 1), bias_input);
}

void lower_skip_layer_normalization(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = skip_sum(node, 4);
    const Standardized layer = standardized(graph, x, trailing_axes(node, x, -1), node.real("epsilon", 1e-12F));
    set_output_like(node, 0, combine_with_input(node, Op::add, combine_with_input(node, Op::multiply, layer.y, 2), 3));
    if (node.wants_output(1)) node.set_output(1, converted(graph, layer.mean, Type::f32));
    if (node.wants_output(2)) node.set_output(2, converted(graph, layer.inverse_deviation, Type::f32));
    set_output_like(node, 3, x);
}

/// `x` over its root mean square, times input `scale_input`.
Tensor rms_normalized(OnnxNode &node, Tensor x, int scale_input, float default_epsilon) {
    Graph &graph = node.graph();
    const Tensor mean_square = mean_along(graph, squared(graph, x), trailing_axes(node, x, -1));
    const Tensor inverse = inverse_root(graph, mean_square, node.real("epsilon", default_epsilon));
    return combine_with_input(node, Op::multiply, combine(graph, Op::multiply, x, inverse), scale_input);
}

void lower_rms_normalization(OnnxNode &node) {
    set_output_like(node, 0, rms_normalized(node, working_input(node, 0), 1, 1e-5F), 1);
}

void lower_skip_rms_normalization(OnnxNode &node) {
    const Tensor x = skip_sum(node, 3);
    set_output_like(node, 0, rms_normalized(node, x, 2, 1e-12F));
    set_output_like(node, 3, x);
}

void lower_lp_normalization(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = working_input(node, 0);
    const int64_t p = node.integer("p", 2);
    if (p != 1 && p != 2) refuse("p is {}, expected 1 or 2", p);
    const Tensor terms = p == 1 ? elementwise(graph, x, abs_of) : squared(graph, x);
    const Tensor sum = reduced(graph, Op::sum, terms, {resolve_axis(node.integer("axis", -1), x.rank())});
    const Tensor norm = p == 1 ? sum : elementwise(graph, sum, sqrt_of);
    set_output_like(node, 0, elementwise(graph, {x, norm}, [](const Operands &v) {
                        return select(equal(v[1], 0), v[1], v[0] / v[1]);
                    }));
}

void lower_lrn(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = working_input(node, 0);
    require_rank_at_least(x, 2, "the input");
    const int64_t size = positive_attribute(node, "size");
    const float alpha = node.real("alpha", 1e-4F) / float(size), beta = node.real("beta", 0.75F);
    const Tensor squares = pad_axis(graph, squared(graph, x), 1, (size - 1) / 2, size / 2, literal(x.type(), 0));
    set_output_like(node, 0, graph.map(x.shape(), [&](const std::vector<Dim> &at) {
        const Formula sum = sum_of_terms(size, [&](const Dim &tap) { return squares(with_axis(at, 1, at[1] + tap)); });
        return x(at) / power(sum * alpha + node.real("bias", 1), beta);
    }));
}

/// Before opset 13 a row is all the axes from `axis` on.
std::vector<int> softmax_axes(const OnnxNode &node, Tensor x) {
    if (node.opset() < 13) return trailing_axes(node, x, x.rank() == 1 ? 0 : 1);
    return {resolve_axis(node.integer("axis", -1), x.rank())};
}

Tensor less_maximum(Graph &graph, Tensor x, const std::vector<int> &axes) {
    return combine(graph, Op::subtract, x, reduced(graph, Op::maximum, x, axes));
}

void lower_softmax(OnnxNode &node) {
    set_output_like(node, 0, softmax(node.graph(), working_input(node, 0), softmax_axes(node, node.input(0))));
}

void lower_log_softmax(OnnxNode &node) {
    Graph &graph = node.graph();
    const std::vector<int> axes = softmax_axes(node, node.input(0));
    const Tensor x = working_input(node, 0), maximum = reduced(graph, Op::maximum, x, axes);
    // The maxima each add 1 to the sum. They are counted apart, or they would round away the terms that are tiny.
    const Tensor is_maximum =
        elementwise(graph, {x, maximum}, [&](const Operands &v) { return cast(Type::s32, equal(v[0], v[1])); });
    const Tensor others = elementwise(graph, {x, maximum}, [](const Operands &v) {
        const Formula shifted = v[0] - v[1];
        return select(equal(shifted, 0), zero_like(shifted), exp_of(shifted));
    });
    const Tensor log_sum =
        elementwise(graph, {reduced(graph, Op::sum, is_maximum, axes), reduced(graph, Op::sum, others, axes)},
                    [&](const Operands &sums) { return log1p_of(cast(x.type(), sums[0] - 1) + sums[1]); });
    set_output_like(node, 0,
                    elementwise(graph, {x, maximum, log_sum}, [](const Operands &v) { return v[0] - v[1] - v[2]; }));
}

void lower_hardmax(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = node.input(0);
    const std::vector<int> axes = softmax_axes(node, x);
    const int axis = axes[0], end = axes.back() + 1;
    const Shape rows = joined({part_of(x.shape(), 0, axis),
                               {element_count(part_of(x.shape(), axis, end))},
                               part_of(x.shape(), end, x.rank())});
    const Tensor winner = position_of_extreme(graph, Op::maximum, reshape(graph, x, rows), axis, false);
    const Tensor y = graph.map(rows, [&](const std::vector<Dim> &at) {
        return cast(x.type(), equal(cast(Type::s32, at[axis]), winner(with_axis(at, axis, 0))));
    });
    node.set_output(0, reshape(graph, y, x.shape()));
}

const OperatorFamily family(
    "Normalizations",
    {
        {"BatchNormalization", lower_batch_normalization},
        {"GroupNormalization", lower_group_normalization},
        {"Hardmax", lower_hardmax},
        {"InstanceNormalization", lower_instance_normalization},
        {"LayerNormalization", lower_layer_normalization, "Also before opset 17", {}, true},
        {"LogSoftmax", lower_log_softmax},
        {"LpNormalization", lower_lp_normalization},
        {"LRN", lower_lrn},
        {"RMSNormalization", lower_rms_normalization},
        {"Softmax", lower_softmax},
        {"SimplifiedLayerNormalization", lower_rms_normalization, "ONNX Runtime's name for RMSNormalization", {}, true},
        {"SkipSimplifiedLayerNormalization", lower_skip_rms_normalization, {}, microsoft},
        {"SkipLayerNormalization", lower_skip_layer_normalization, {}, microsoft},
    });

} // namespace

Tensor softmax(Graph &graph, Tensor x, const std::vector<int> &axes) {
    const Tensor powers = elementwise(graph, less_maximum(graph, x, axes), exp_of);
    const Tensor sum = reduced(graph, Op::sum, powers, axes);
    const Tensor scale = elementwise(graph, sum, [](const Formula &total) { return 1 / total; });
    return combine(graph, Op::multiply, powers, scale);
}

Tensor standardized_rows(Graph &graph, Tensor x, float epsilon) {
    return standardized(graph, x, {x.rank() - 1}, epsilon).y;
}

} // namespace quench
