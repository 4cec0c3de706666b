// Convolutions and matrix products of floats. Those of float16 are computed in float32.
#include "importer/operators/contraction.h"
#include "importer/operators/operands.h"
#include "importer/operators/quantized_inputs.h"
#include "importer/operators/shapes.h"
#include "importer/operators/windows.h"

#include <algorithm>

namespace quench {
namespace {

Tensor operand(OnnxNode &node, int i) {
    const Tensor x = node.input(i);
    return converted(node.graph(), x, working_type(x.type()));
}

void set_result(OnnxNode &node, Tensor y) { node.set_output(0, converted(node.graph(), y, node.input(0).type())); }

Formula unchanged(const Formula &sum, const std::vector<Dim> & /*at*/) { return sum; }

Formula times(float factor, const Formula &x) {
    if (factor == 1) return x;
    return is_float(x.type()) ? x * factor : cast(x.type(), cast(Type::f64, x) * factor);
}

void lower_conv(OnnxNode &node) {
    Contraction conv = convolution(node, operand(node, 0), operand(node, 1));
    if (node.optional_input(2)) conv.product.bias = channel_bias(node.graph(), operand(node, 2), conv.channels());
    set_result(node, contract(node.graph(), conv, unchanged));
}

/// Along one axis of a ConvTranspose, input i and tap k reach output i * stride + k * dilation - pad. So the outputs
/// of one phase, (o + pad) mod stride, are a convolution of the input with every stride-th tap, in reverse.
struct TransposedAxis {
    Window window;
    Dim output;

    /// Any other dilation becomes taps of zero.
    int64_t phase_dilation() const { return window.stride == 1 ? window.dilation : 1; }
    int64_t phase_taps() const { return (span_of(window) - 1) / (window.stride * phase_dilation()) + 1; }
    /// Where output `o` lies within its phase.
    Dim step(const Dim &o) const {
        return floor_div(o + window.pad, window.stride) - floor_div(window.pad, window.stride);
    }
    Window phase_window() const {
        return {.taps = phase_taps(),
                .dilation = phase_dilation(),
                .pad = (phase_taps() - 1) * phase_dilation() - floor_div(window.pad, window.stride)};
    }
};

std::vector<TransposedAxis> transposed_axes(OnnxNode &node, Tensor x, Tensor w) {
    const std::vector<Window> windows = read_windows(node, kernel_of(node, x, w));
    const size_t count = windows.size();
    const AutoPad mode = read_auto_pad(node);
    const std::vector<int64_t> pads =
        mode == AutoPad::none ? window_attribute(node, "pads", 2 * count, 0, 0) : std::vector<int64_t>(2 * count);
    const std::vector<int64_t> extra = window_attribute(node, "output_padding", count, 0, 0);
    // The stated shape may include N and C.
    const size_t stated_count = node.integers("output_shape", std::vector<int64_t>{}).size();
    const std::vector<int64_t> stated =
        window_attribute(node, "output_shape", stated_count == count + 2 ? stated_count : count, 1, 1);

    std::vector<TransposedAxis> axes;
    for (size_t i = 0; i < count; i++) {
        const Dim input = x.shape()[i + 2], full = (input - 1) * windows[i].stride + span_of(windows[i]) + extra[i];
        TransposedAxis axis{windows[i], full - pads[i] - pads[count + i]};
        axis.window.pad = pads[i];
        if (stated_count > 0 || mode == AutoPad::same_upper || mode == AutoPad::same_lower) {
            axis.output = stated_count > 0 ? Dim(stated[stated.size() - count + i]) : input * windows[i].stride;
            const Dim total = max(full - axis.output, 0);
            axis.window.pad = mode == AutoPad::same_upper ? floor_div(total, 2) : ceil_div(total, 2);
        }
        node.graph().require_at_most(1, axis.output, fmt::format("the pads leave nothing of axis {}", i + 2));
        axes.push_back(axis);
    }
    return axes;
}

/// From [C, M / groups, taps...] to those of a convolution whose output channels are [groups, phases..., M / groups].
Tensor phase_weights(Graph &graph, Tensor w, const std::vector<TransposedAxis> &axes, int64_t groups) {
    const Dim group_inputs = floor_div(w.shape()[0], groups), group_outputs = w.shape()[1];
    Shape by_phase = {groups}, taps;
    for (const TransposedAxis &axis : axes) {
        by_phase.emplace_back(axis.window.stride);
        taps.emplace_back(axis.phase_taps());
    }
    by_phase.push_back(group_outputs);
    Shape shape = {element_count(by_phase), group_inputs};
    shape.insert(shape.end(), taps.begin(), taps.end());
    by_phase.insert(by_phase.end(), shape.begin() + 1, shape.end());

    const size_t count = axes.size();
    const Tensor weights = graph.map(by_phase, [&](const std::vector<Dim> &at) {
        std::vector<Dim> source = {at[0] * group_inputs + at[2 + count], at[1 + count]};
        Formula is_tap = literal(Type::boolean, true);
        for (size_t i = 0; i < count; i++) {
            const Window &window = axes[i].window;
            const Dim offset = at[1 + i] + (taps[i] - 1 - at[3 + count + i]) * window.stride * axes[i].phase_dilation();
            source.push_back(min(floor_div(offset, window.dilation), window.taps - 1));
            is_tap = is_tap & equal(source.back() * window.dilation, offset);
        }
        return select(is_tap, w(source), literal(w.type(), 0));
    });
    return reshape(graph, weights, shape);
}

/// Where the stride does not divide the kernel, the later phases start with taps of zero. A product for each phase
/// leaves those out, if there are few phases and each fills a vector.
Tensor all_phases(Graph &graph, const Product &product, const Shape &shape, const std::vector<TransposedAxis> &axes) {
    Shape strides;
    for (const TransposedAxis &axis : axes) strides.emplace_back(axis.window.stride);
    const Dim phases = element_count(strides), outputs = floor_div(shape[1], phases);
    const auto is_even = [](const TransposedAxis &axis) { return span_of(axis.window) % axis.window.stride == 0; };
    const auto has_gaps = [](const TransposedAxis &axis) { return span_of(axis.window) < axis.window.stride; };
    if (product.groups > 1 || phases.typical() > 9 || outputs.typical() < 16 || std::ranges::all_of(axes, is_even) ||
        std::ranges::any_of(axes, has_gaps))
        return contract(graph, {product, shape, shape}, unchanged);

    const Shape part_shape = with_axis(shape, 1, outputs);
    std::vector<Tensor> parts;
    for (int64_t phase = 0; phase < phases.typical(); phase++) {
        Product part = product;
        Shape extents = with_axis(product.weights.shape(), 0, outputs);
        std::vector<Dim> first = {outputs * phase, 0};
        for (size_t i = 0; i < axes.size(); i++) {
            const Window &whole = axes[i].window;
            const int64_t reach = indices_at(strides, phase)[i].typical() + (axes[i].phase_taps() - 1) * whole.stride;
            const int64_t zeros = reach >= span_of(whole) ? 1 : 0;
            first.emplace_back(zeros);
            extents[i + 2] = part.windows[i].taps -= zeros;
            part.windows[i].pad = part.windows[i].pad - zeros;
        }
        part.weights = graph.map(extents, [&](std::vector<Dim> at) {
            std::ranges::transform(at, first, at.begin(), std::plus());
            return product.weights(at);
        });
        parts.push_back(contract(graph, {part, part_shape, part_shape}, unchanged));
    }
    return graph.concat(parts, 1);
}

void lower_conv_transpose(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = operand(node, 0), w = operand(node, 1);
    const std::vector<TransposedAxis> axes = transposed_axes(node, x, w);
    const int64_t groups = group_count(node);
    const std::string message = fmt::format("weights of shape {} and group {} do not fit an input of shape {}",
                                            text_of(w.shape()), groups, text_of(x.shape()));
    if (groups > 1 && !(fixed_extents(w.shape()) && mod(w.shape()[0], groups) == 0)) throw Refusal(message);
    graph.require_equal(x.shape()[1], w.shape()[0], message);
    Shape input_shape = x.shape();
    input_shape[1] = w.shape()[0];

    Product product{with_extents(graph, x, input_shape), phase_weights(graph, w, axes, groups)};
    product.groups = groups;
    Shape phased_shape = {x.shape()[0], product.weights.shape()[0]}, shape = {x.shape()[0], w.shape()[1] * groups};
    for (const TransposedAxis &axis : axes) {
        product.windows.push_back(axis.phase_window());
        phased_shape.push_back(axis.step(axis.output - 1) + 1);
        shape.push_back(axis.output);
    }
    const Tensor phased = all_phases(graph, product, phased_shape, axes);
    const Tensor bias = node.optional_input(2) ? channel_bias(graph, operand(node, 2), shape[1]) : Tensor();
    set_result(node, graph.map(shape, [&](const std::vector<Dim> &at) {
        std::vector<Dim> source = at;
        const Dim group_outputs = w.shape()[1], group = groups == 1 ? 0 : floor_div(at[1], group_outputs);
        source[1] = group;
        for (size_t i = 0; i < axes.size(); i++) {
            const Window &window = axes[i].window;
            source[1] = source[1] * window.stride + mod(at[i + 2] + window.pad, window.stride);
            source[i + 2] = axes[i].step(at[i + 2]);
        }
        source[1] = (source[1] - group) * group_outputs + at[1];
        return bias ? phased(source) + bias(std::vector{at[1]}) : phased(source);
    }));
}

void lower_matmul(OnnxNode &node) { set_result(node, matmul(node.graph(), operand(node, 0), operand(node, 1))); }

void lower_gemm(OnnxNode &node) {
    const Contraction gemm = gemm_product(node, operand(node, 0), operand(node, 1));
    const float alpha = node.real("alpha", 1), beta = node.real("beta", 1);
    const Tensor c = node.optional_input(2) && beta != 0 ? operand(node, 2) : Tensor();
    if (c) require_broadcasts_to(node.graph(), c, gemm.shape, "C");
    set_result(node, contract(node.graph(), gemm, [&](const Formula &sum, const auto &at) {
                   return c ? times(alpha, sum) + times(beta, broadcast_element(c, gemm.shape, at)) : times(alpha, sum);
               }));
}

/// `letter` is that of the operand in the attributes' names.
Tensor fused_matmul_operand(OnnxNode &node, int i, char letter) {
    const Tensor x = operand(node, i);
    if (!is_float(x.type()) || node.input(i).type() != node.input(0).type()) {
        refuse("{} is {}, expected two operands of one float type", letter, name_of(node.input(i).type()));
    }
    std::vector<int> order = axis_range(0, x.rank());
    if (node.integer(fmt::format("transBatch{}", letter), 0)) {
        if (x.rank() < 3) refuse("{} has rank {}, expected 3 or more with transBatch{}", letter, x.rank(), letter);
        std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    }
    if (node.integer(fmt::format("trans{}", letter), 0) && x.rank() > 1) std::swap(order[x.rank() - 2], order.back());
    return transpose(node.graph(), x, order);
}

void lower_fused_matmul(OnnxNode &node) {
    const Tensor a = fused_matmul_operand(node, 0, 'A'), b = fused_matmul_operand(node, 1, 'B');
    const float alpha = node.real("alpha", 1);
    set_result(node, contract(node.graph(), matrix_product(node.graph(), a, b),
                              [&](const Formula &sum, const auto &) { return times(alpha, sum); }));
}

constexpr std::string_view conv_notes = "1 to 3 spatial axes; a fixed kernel size";

const OperatorFamily family("Float convolutions and matrix products",
                            {{"Conv", lower_conv, conv_notes},
                             {"ConvTranspose", lower_conv_transpose, conv_notes},
                             {"MatMul", lower_matmul},
                             {"Gemm", lower_gemm},
                             {"FusedMatMul", lower_fused_matmul, "", microsoft}});

} // namespace
} // namespace quench
