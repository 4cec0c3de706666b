// Operators that cut, join, repeat and pad tensors.
#include "importer/operators/operands.h"

#include <algorithm>

namespace quench {
namespace {

/// The axes in an attribute or input, or else the first `count`.
std::vector<int> axes_argument(const OnnxNode &node, int i, int count) {
    const int rank = node.input(0).rank();
    if (const auto axes = integers_argument(node, i, "axes")) return resolve_axes(*axes, rank);
    if (count > rank) refuse("{} axes are implied, expected at most {}", count, rank);
    return axis_range(0, count);
}

/// A start or an end, which counts from the end if negative, brought into [low, high].
Dim slice_bound(const Dim &given, const Dim &extent, const Dim &low, const Dim &high) {
    // Exporters write "to the end" as the limits of int64, which no arithmetic may touch.
    if (given.lower_bound() >= max_elements) return high;
    if (given.upper_bound() < -max_elements) return min(low, high);
    const Dim is_negative = min(max(-given, 0), 1);
    return min(max(given + extent * is_negative, low), high);
}

void lower_slice(OnnxNode &node) {
    Tensor x = node.input(0);
    const std::vector<Dim> starts = dims_argument(node, 1, "starts"), ends = dims_argument(node, 2, "ends");
    const std::vector<int> axes = axes_argument(node, 3, int(starts.size()));
    const std::vector<int64_t> steps =
        integers_argument(node, 4, "steps").value_or(std::vector<int64_t>(axes.size(), 1));
    if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
        refuse("there are {} starts, {} ends, {} axes and {} steps, expected as many of each", starts.size(),
               ends.size(), axes.size(), steps.size());
    }
    for (size_t i = 0; i < axes.size(); i++) {
        const Dim extent = x.shape()[axes[i]];
        const int64_t step = std::clamp(steps[i], -max_elements, max_elements);
        if (step == 0) refuse("a step is 0, expected a positive or negative one");
        const Dim high = step > 0 ? extent : extent - 1;
        const Dim start = slice_bound(starts[i], extent, 0, high);
        // Forwards, only an empty slice needs the other two clamps. Without them the count names the extent just once.
        const Dim span = step > 0 ? slice_bound(ends[i], extent, -2 * max_elements, high) -
                                        slice_bound(starts[i], extent, 0, max_elements)
                                  : start - slice_bound(ends[i], extent, -1, high);
        const Dim count = ceil_div(max(span, 0), std::abs(step));
        x = slice_axis(node.graph(), x, axes[i], start, count, count.upper_bound() > 1 ? step : 1);
    }
    node.set_output(0, x);
}

std::vector<Dim> split_sizes(const OnnxNode &node, const Dim &extent) {
    const int count = node.output_count();
    if (node.has("split") || node.optional_input(1)) return dims_argument(node, 1, "split");
    if (node.integer("num_outputs", count) != count) {
        refuse("num_outputs is {}, expected the number of outputs, {}", node.integer("num_outputs"), count);
    }
    std::vector<Dim> sizes(count, ceil_div(extent, count));
    if (node.opset() >= 18) sizes.back() = extent - sizes[0] * (count - 1);
    return sizes;
}

void lower_split(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = node.input(0);
    const int axis = resolve_axis(node.integer("axis", 0), x.rank());
    const std::vector<Dim> sizes = split_sizes(node, x.shape()[axis]);
    const std::string message = fmt::format("cannot split {} into {}", x.shape()[axis].text(), text_of(sizes));
    if (int(sizes.size()) != node.output_count()) refuse("{}: expected {} sizes", message, node.output_count());
    std::vector<Dim> starts = {0};
    for (const Dim &size : sizes) {
        require_valid_shape(graph, {size}, message);
        starts.push_back(starts.back() + size);
    }
    graph.require_equal(starts.back(), x.shape()[axis], message + ": expected sizes that add up to it");
    for (int i = 0; i < node.output_count(); i++) {
        if (node.wants_output(i)) node.set_output(i, slice_axis(graph, x, axis, starts[i], sizes[i]));
    }
}

void lower_concat(OnnxNode &node) {
    node.set_output(0, concatenate(node.graph(), all_inputs(node), node.integer("axis")));
}

void lower_expand(OnnxNode &node) {
    const Tensor x = node.input(0);
    const Shape given = dims_argument(node, 1, "shape");
    require_valid_shape(node.graph(), given, "cannot expand to " + text_of(given));
    const Shape shape = broadcast_shape(node.graph(), {given, x.shape()});
    node.set_output(
        0, node.graph().map(shape, [&](const std::vector<Dim> &at) { return broadcast_element(x, shape, at); }));
}

void lower_tile(OnnxNode &node) {
    const Tensor x = node.input(0);
    Shape shape = dims_argument(node, 1, "repeats");
    if (int(shape.size()) != x.rank()) refuse("there are {} repeats, expected {}", shape.size(), x.rank());
    require_valid_shape(node.graph(), shape, "cannot repeat " + text_of(shape) + " times");
    for (int axis = 0; axis < x.rank(); axis++) shape[axis] = shape[axis] * x.shape()[axis];
    node.set_output(0, node.graph().map(shape, [&](std::vector<Dim> at) {
        for (int axis = 0; axis < x.rank(); axis++) {
            if (shape[axis] != x.shape()[axis]) at[axis] = mod(at[axis], x.shape()[axis]);
        }
        return x(at);
    }));
}

/// The position in [0, extent) that `position` repeats. It lies at most `reach` outside.
Dim padding_source(std::string_view mode, const Dim &position, const Dim &extent, const Dim &reach) {
    if (mode == "edge") return min(max(position, 0), extent - 1);
    if (mode == "wrap") return mod(position, extent);
    // In terms of a clamp, which kernels know to leave out away from the edges.
    if (provably_at_most(reach, extent - 1)) return 2 * min(max(position, 0), extent - 1) - position;
    const Dim period = (extent - 1) * 2, phase = mod(position, max(period, 1));
    return min(phase, period - phase);
}

void lower_pad(OnnxNode &node) {
    Graph &graph = node.graph();
    Tensor x = node.input(0);
    const std::string mode = choice_attribute(node, "mode", {"constant", "reflect", "edge", "wrap"});
    const std::vector<Dim> pads = dims_argument(node, 1, "pads");
    const std::vector<int> axes = axes_argument(node, 3, x.rank());
    if (pads.size() != 2 * axes.size()) refuse("there are {} pads, expected {}", pads.size(), 2 * axes.size());
    const Formula fill = scalar_input(node, 2, "constant_value", literal(x.type(), node.real("value", 0)));
    const std::string message = fmt::format("cannot pad {} by {}", text_of(x.shape()), text_of(pads));
    for (const Dim &pad : pads) {
        if (pad.lower_bound() > max_elements || pad.upper_bound() < -max_elements)
            refuse("{}: a pad is too large", message);
    }
    for (size_t i = 0; i < axes.size(); i++) {
        const int axis = axes[i];
        const Dim &first = pads[i], &last = pads[i + axes.size()];
        // Negative pads cut, before the others repeat what is left.
        const Dim kept = x.shape()[axis] + min(first, 0) + min(last, 0), before = max(first, 0), after = max(last, 0);
        if (mode == "constant" && kept.upper_bound() < 0) {
            require_valid_shape(graph, {before + kept + after}, message);
            x = filled(graph, with_axis(x.shape(), axis, before + kept + after), fill);
            continue;
        }
        require_valid_shape(graph, {kept}, message);
        x = slice_axis(graph, x, axis, -min(first, 0), kept);
        if (mode == "constant") {
            x = pad_axis(graph, x, axis, before, after, fill);
        } else if (before + after != 0) {
            graph.require_at_most(1, kept, fmt::format("{}: mode {} needs an element to repeat", message, mode));
            x = graph.map(with_axis(x.shape(), axis, before + kept + after), [&](const std::vector<Dim> &at) {
                return x(with_axis(at, axis, padding_source(mode, at[axis] - before, kept, max(before, after))));
            });
        }
    }
    node.set_output(0, x);
}

void lower_trilu(OnnxNode &node) {
    const Tensor x = node.input(0);
    require_rank_at_least(x, 2, "the input");
    const Formula k = scalar_input(node, 1, "k", Dim(0));
    node.set_output(0, node.graph().map(x.shape(), [&](const std::vector<Dim> &at) {
        const Formula diagonal = at[x.rank() - 1] - at[x.rank() - 2];
        return select(node.integer("upper", 1) != 0 ? diagonal >= k : diagonal <= k, x(at), literal(x.type(), 0));
    }));
}

const OperatorFamily family("Slicing and joining", {
                                                       {"Concat", lower_concat},
                                                       {"Expand", lower_expand},
                                                       {"Pad", lower_pad},
                                                       {"Slice", lower_slice},
                                                       {"Split", lower_split},
                                                       {"Tile", lower_tile},
                                                       {"Trilu", lower_trilu},
                                                   });

} // namespace
} // namespace quench
