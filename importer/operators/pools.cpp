// MaxPool, of floats or bytes, and the float pools.
#include "importer/operators/functions.h"
#include "importer/operators/indexing.h"
#include "importer/operators/operands.h"
#include "importer/operators/quantization.h"
#include "importer/operators/reductions.h"
#include "importer/operators/shapes.h"
#include "importer/operators/windows.h"

#include <algorithm>

namespace quench {
namespace {

/// The sum or the maximum of each window.
Tensor pooled(Graph &graph, Op op, Tensor x, const Sliding &sliding) {
    // Without dilation, the element nearest to a tap outside the input is in the window anyway.
    const bool may_repeat =
        op == Op::maximum && std::ranges::all_of(sliding.windows(), [](const Window &w) { return w.dilation == 1; });
    for (const Sliding &pass : sliding.passes()) {
        x = graph.map(pass.output_shape(), [&](const std::vector<Dim> &at) {
            return reduce(op, pass.kernel(), [&](const std::vector<Dim> &tap) {
                const Formula value = x(pass.source(at, tap));
                return may_repeat ? value : pass.if_inside(at, tap, value, identity_of(op, x.type()));
            });
        });
    }
    return x;
}

/// Where in the flattened input each maximum first occurs.
Tensor max_pool_indices(OnnxNode &node, Tensor x, const Sliding &sliding, Tensor maxima) {
    const Shape extents = spatial_extents(x);
    const bool column_major = node.integer("storage_order", 0) != 0;
    const Tensor offsets = node.graph().map(maxima.shape(), [&](const std::vector<Dim> &at) {
        return reduce(Op::minimum, sliding.kernel(), [&](const std::vector<Dim> &tap) {
            const std::vector<Dim> source = sliding.source(at, tap);
            Dim offset = 0;
            for (size_t i = 0; i < extents.size(); i++) offset = offset * extents[i] + source[i + 2];
            // A window of NaNs has the lowest value as its maximum.
            const Formula is_maximum = equal(x(source), maxima(at)) | equal(maxima(at), lowest(x.type()));
            return sliding.if_inside(at, tap, select(is_maximum, offset, highest(Type::s64)), highest(Type::s64));
        });
    });
    return node.graph().map(maxima.shape(), [&](const std::vector<Dim> &at) {
        Formula offset = offsets(at);
        if (column_major) {
            Formula rest = offset;
            offset = literal(Type::s64, 0);
            for (size_t i = extents.size(); i-- > 0; rest = rest / extents[i]) {
                offset = offset * extents[i] + rest % extents[i];
            }
        }
        return offset + (at[0] * x.shape()[1] + at[1]) * element_count(extents);
    });
}

Tensor max_pool(OnnxNode &node, Tensor input) {
    Graph &graph = node.graph();
    const Tensor x = unsigned_form(graph, input);
    const Sliding sliding(node, x);
    const Tensor maxima = pooled(graph, Op::maximum, x, sliding);
    if (node.wants_output(1)) node.set_output(1, max_pool_indices(node, x, sliding, maxima));
    return from_unsigned_form(graph, input.type(), maxima);
}

void lower_max_pool(OnnxNode &node) { node.set_output(0, max_pool(node, node.input(0))); }

void lower_nhwc_max_pool(OnnxNode &node) {
    const Tensor x = node.input(0);
    require_rank_at_least(x, 3, "the input");
    if (!is_byte(x.type())) refuse("the input is {}, expected uint8 or int8", name_of(x.type()));
    const Tensor maxima = max_pool(node, move_axis(node.graph(), x, x.rank() - 1, 1));
    node.set_output(0, move_axis(node.graph(), maxima, 1, x.rank() - 1));
}

Shape unpooled_shape(OnnxNode &node) {
    Shape shape = node.input(0).shape();
    const size_t count = spatial_extents(node.input(0)).size();
    if (node.optional_input(2)) {
        const Shape given = node.dims_input(2, "output_shape");
        if (given.size() != shape.size()) refuse("output_shape has {} values, expected {}", given.size(), shape.size());
        return given;
    }
    const std::vector<Window> windows = read_windows(node, window_attribute(node, "kernel_shape", count, 1, 1));
    const std::vector<int64_t> pads = window_attribute(node, "pads", 2 * count, 0, 0);
    for (size_t i = 0; i < count; i++) {
        shape[i + 2] = (shape[i + 2] - 1) * windows[i].stride + windows[i].taps - pads[i] - pads[count + i];
    }
    return shape;
}

void lower_max_unpool(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = node.input(0), indices = node.input(1);
    const Shape shape = unpooled_shape(node);
    require_valid_shape(graph, shape, "cannot unpool to " + text_of(shape));
    require_same_shape(graph, indices.shape(), x.shape(), "I");
    const Positions positions = positions_of(graph, indices, element_count(shape));
    const Tensor zeros = filled(graph, {element_count(shape)}, literal(x.type(), 0));
    const Tensor y = scatter(node, zeros, x, x.shape(), {}, [&](const auto &at) { return Indices{positions(at)}; });
    node.set_output(0, reshape(graph, y, shape));
}

void lower_global_max_pool(OnnxNode &node) {
    const Tensor x = unsigned_form(node.graph(), node.input(0));
    const Tensor maxima = reduced(node.graph(), Op::maximum, x, spatial_axes(x));
    node.set_output(0, from_unsigned_form(node.graph(), node.input(0).type(), maxima));
}

using Unary = std::function<Formula(const Formula &)>;

/// The sums of `term` of each element over each window, or over all spatial axes. Those of float16 are float32.
Tensor pooled_sums(OnnxNode &node, const Sliding *sliding, const Unary &term) {
    const Tensor terms = elementwise(node.graph(), node.input(0), [&](const Formula &x) { return term(widened(x)); });
    return sliding ? pooled(node.graph(), Op::sum, terms, *sliding)
                   : reduced(node.graph(), Op::sum, terms, spatial_axes(terms));
}

void set_means(OnnxNode &node, const Sliding *sliding, Tensor counts) {
    const Tensor sums = pooled_sums(node, sliding, std::identity());
    node.set_output(0, elementwise(node.graph(), {sums, counts}, [&](const auto &e) {
                        return cast(node.input(0).type(), e[0] / cast(sums.type(), e[1]));
                    }));
}

void lower_average_pool(OnnxNode &node) {
    const Sliding sliding(node, node.input(0));
    set_means(node, &sliding, sliding.tap_counts(node.graph(), node.integer("count_include_pad", 0) != 0));
}

void lower_global_average_pool(OnnxNode &node) {
    set_means(node, nullptr, filled(node.graph(), {}, element_count(spatial_extents(node.input(0)))));
}

void set_norms(OnnxNode &node, const Sliding *sliding) {
    const double p = node.opset() < 2 ? node.real("p", 2) : double(node.integer("p", 2));
    if (!(p > 0)) refuse("p is {}, expected a positive number", p);
    const Tensor sums = pooled_sums(node, sliding, [&](const Formula &x) { return power(abs_of(x), p); });
    node.set_output(0, elementwise(node.graph(), sums,
                                   [&](const Formula &sum) { return cast(node.input(0).type(), power(sum, 1 / p)); }));
}

void lower_lp_pool(OnnxNode &node) {
    const Sliding sliding(node, node.input(0));
    set_norms(node, &sliding);
}

void lower_global_lp_pool(OnnxNode &node) { set_norms(node, nullptr); }

constexpr std::string_view pool_notes = "Pads must be smaller than the window";

const OperatorFamily family("Pools", {{"MaxPool", lower_max_pool,
                                       "Pads must be smaller than the window. A dilated window that meets only padding "
                                       "gives the lowest value: -inf for floats"},
                                      {"NhwcMaxPool", lower_nhwc_max_pool, "As MaxPool", microsoft},
                                      {"MaxUnpool", lower_max_unpool,
                                       "Indices count through the output, also where `output_shape` is given"},
                                      {"AveragePool", lower_average_pool,
                                       "Pads must be smaller than the window. With `count_include_pad` and dilations, "
                                       "a window of floats may not overhang the pads"},
                                      {"LpPool", lower_lp_pool, pool_notes},
                                      {"GlobalMaxPool", lower_global_max_pool},
                                      {"GlobalAveragePool", lower_global_average_pool},
                                      {"GlobalLpPool", lower_global_lp_pool}});

} // namespace
} // namespace quench
