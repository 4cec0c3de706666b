// Operators that sample an image at coordinates given by a tensor.
#include "importer/operators/interpolation.h"
#include "importer/operators/operands.h"
#include "importer/operators/reductions.h"

namespace quench {
namespace {

/// `x` mirrored into [low, high].
Formula reflected(const Formula &x, const Formula &low, const Formula &high) {
    const Formula period = (high - low) * 2, distance = abs_of(x - low);
    const Formula phase = distance - floor_of(distance / period) * period;
    return select(period > 0, low + min(phase, period - phase), low);
}

/// The samples along one axis that each point of a grid mixes: [batch, point..., tap].
struct Taps {
    Tensor positions, weights;
};

Taps grid_taps(OnnxNode &node, Tensor grid, int coordinate, const Dim &extent, int64_t count) {
    Graph &graph = node.graph();
    const std::string padding = choice_attribute(node, "padding_mode", {"zeros", "border", "reflection"});
    const bool corners = node.integer("align_corners", 0) != 0;
    const Formula size = cast(grid.type(), extent), last = size - 1;
    const double margin = corners ? 0 : 0.5;
    const auto padded = [&](const Formula &x) {
        if (padding == "zeros") return x;
        return clamp(padding == "border" ? x : reflected(x, literal(x.type(), -margin), last + margin), 0, last);
    };
    const int tap_axis = grid.rank() - 1;
    const auto centre = [&](const std::vector<Dim> &at) {
        const Formula unit = grid(with_axis(at, tap_axis, coordinate)) + 1;
        // Far enough outside to touch nothing, and finite.
        const Formula x = clamp(corners ? unit / 2 * last : (unit * size - 1) / 2, -0x1p32, 0x1p32);
        return count == 4 ? x : padded(x);
    };
    const auto sample = [&](const std::vector<Dim> &at) {
        if (count == 1) return apply(Op::round, {centre(at)});
        return floor_of(centre(at)) + cast(grid.type(), at[tap_axis] + 1 - count / 2);
    };
    const Shape shape = with_axis(grid.shape(), tap_axis, count);
    const Tensor positions = graph.map(shape, [&](const std::vector<Dim> &at) {
        return cast(Type::s32, clamp(cast(Type::s64, padded(sample(at))), 0, Formula(extent - 1)));
    });
    const Tensor weights = graph.map(shape, [&](const std::vector<Dim> &at) {
        const Formula position = sample(at), distance = position - centre(at);
        const Formula weight =
            count == 4 ? cubic_weight(distance, -0.75F) : linear_weight(count == 2 ? distance : zero_like(distance));
        return padding == "zeros" ? select((position >= 0) & (position <= last), weight, zero_like(weight)) : weight;
    });
    return {positions, weights};
}

void lower_grid_sample(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = float_input(node, 0), grid = converted(graph, node.input(1), working_type(x.type()));
    if (x.rank() < 3 || x.rank() > 5 || grid.rank() != x.rank()) {
        refuse("X has shape {} and grid {}, expected one rank from 3 to 5", text_of(x.shape()), text_of(grid.shape()));
    }
    const int spatial = x.rank() - 2;
    const Shape points = part_of(grid.shape(), 1, 1 + spatial);
    require_same_shape(graph, grid.shape(), joined({{x.shape()[0]}, points, {spatial}}), "grid");
    const std::string mode = choice_attribute(node, "mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
    int64_t count = mode.ends_with("cubic") ? 4 : 2;
    if (mode == "nearest") count = 1;

    std::vector<Taps> taps;
    for (int axis = 0; axis < spatial; axis++) {
        graph.require_at_most(1, x.shape()[2 + axis], "X is empty, expected something to sample");
        taps.push_back(grid_taps(node, grid, spatial - 1 - axis, x.shape()[2 + axis], count));
    }
    node.set_output(0, graph.map(joined({part_of(x.shape(), 0, 2), points}), [&](const std::vector<Dim> &at) {
        Indices source(at.begin(), at.end());
        const std::function<Formula(int)> mixed_from = [&](int axis) {
            if (axis == spatial) return widened(x(source));
            return sum_of_terms(count, [&](const Dim &tap) {
                const std::vector<Dim> entry = joined({{at[0]}, part_of(at, 2, x.rank()), {tap}});
                source[2 + axis] = taps[axis].positions(entry);
                const Formula weight = taps[axis].weights(entry);
                return select(equal(weight, 0), weight, mixed_from(axis + 1) * weight);
            });
        };
        return cast(x.type(), mixed_from(0));
    }));
}

void lower_roi_align(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = node.input(0), rois = node.input(1), images = node.input(2);
    if (x.type() == Type::f64) refuse("X is float64, expected float32 or float16");
    if (x.rank() != 4) refuse("X has shape {}, expected rank 4", text_of(x.shape()));
    const Shape &in = x.shape();
    const Dim count = element_count(images.shape());
    require_same_shape(graph, rois.shape(), {count, 4}, "rois");
    graph.require_at_most(1, in[2] * in[3], "X is empty, expected something to sample");
    const Shape shape = {count, node.integer("output_height", 1), node.integer("output_width", 1), in[1]};
    require_valid_shape(graph, shape, "cannot pool to " + text_of(shape));
    const int64_t ratio = node.integer("sampling_ratio", 0);
    if (ratio < 0 || ratio > 1024) refuse("sampling_ratio is {}, expected 0 to 1024", ratio);
    const bool half_pixel = node.opset() >= 16 && choice_attribute(node, "coordinate_transformation_mode",
                                                                   {"half_pixel", "output_half_pixel"}) == "half_pixel";
    const bool takes_maximum = choice_attribute(node, "mode", {"avg", "max"}) == "max";

    graph.check(
        all_true(graph, elementwise(graph, images, [&](const Formula &i) { return (i >= 0) & (i < Formula(in[0])); })));
    const Tensor corners = elementwise(graph, rois, [&](const Formula &corner) {
        return widened(corner) * node.real("spatial_scale", 1) - (half_pixel ? 0.5 : 0);
    });
    const Routine routine = {
        "roi_align",
        {move_axis(graph, converted(graph, x, Type::f32), 1, 3), corners, images},
        {in[0], in[2], in[3], in[1], count, shape[1], shape[2], ratio, half_pixel ? 0 : 1, takes_maximum ? 1 : 0}};
    node.set_output(0, converted(graph, move_axis(graph, graph.routine(Type::f32, shape, routine), 3, 1), x.type()));
}

const OperatorFamily family("Sampling",
                            {
                                {"GridSample", lower_grid_sample, "Floats, with 1 to 3 spatial axes"},
                                {"RoiAlign", lower_roi_align,
                                 "float32 and float16. A run fails if a bin needs over 1024 samples along a side"},
                            });

} // namespace
} // namespace quench
