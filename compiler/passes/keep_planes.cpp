#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <algorithm>

namespace quench {
namespace {

bool reads_float_planes(const Product &product) {
    return product.input.type() == Type::f32 && std::holds_alternative<Input>(product.input->definition) &&
           !product.windows.empty() && element_count(product.input.shape()).lower_bound() > 0;
}

bool is_small_depthwise(const Node &layer, const Product &product) {
    const auto is_small = [](const Window &window) { return window.stride == 1 && window.taps <= 3; };
    return product.input.shape() == layer.shape && product.windows.size() == 2 && product.groups > 1 &&
           layer.shape[1] == product.groups && provably_at_most(32, layer.shape[3]) &&
           std::ranges::all_of(product.windows, is_small);
}

Shape pixels_of(const Shape &image) { return {image.begin() + 2, image.end()}; }

bool is_pointwise(const Node &layer, const Product &product) {
    return std::ranges::all_of(product.windows, [](const Window &window) { return window == Window(); }) &&
           pixels_of(layer.shape) == pixels_of(product.input.shape()) &&
           element_count(pixels_of(layer.shape)).typical() >= 64;
}

Formula with_sum(const Formula &epilogue, const Formula &sum) {
    return rewrite(epilogue, [&](const Formula &part) { return part->op == Op::accumulator ? sum : part; });
}

/// A 1x1 layer as each group's weights times its planes. The pixels take the place of the channels.
Tensor weights_times_planes(Graph &graph, const Shape &shape, const Map &layer, const Product &product) {
    const Dim groups = product.groups, inputs = product.weights.shape()[1], outputs = floor_div(shape[1], groups);
    const Shape by_group = {shape[0], groups, outputs, element_count(pixels_of(shape))};
    const Tensor weights = reshape(graph, product.weights, {groups, outputs, inputs});
    const Tensor planes = reshape(graph, product.input, {shape[0], groups, inputs, by_group[3]});
    const Product swapped{.input = graph.map({shape[0], groups, outputs, inputs},
                                             [&](const auto &at) { return weights(Shape(at.begin() + 1, at.end())); }),
                          .weights = transpose(graph, planes, {0, 1, 3, 2}),
                          .channel_axis = 3,
                          .batch_axes = 2};
    const auto finish = [&](const Formula &sum, const std::vector<Dim> &at) {
        const Dim channel = at[1] * outputs + at[2];
        Indices position = {at[0], channel};
        for (const Dim &index : indices_at(pixels_of(shape), at[3])) position.emplace_back(index);
        return with_sum(layer.element_at(position), product.bias ? sum + product.bias(Shape{channel}) : sum);
    };
    return reshape(graph, graph.product(by_group, swapped, finish), shape);
}

/// Only the whole address is clamped, so that the ends of a row are loaded as vectors too.
Formula sum_at(Tensor flat_input, const Product &product, const std::vector<Dim> &at) {
    const Shape &shape = product.input.shape();
    const Window &down = product.windows[0], &across = product.windows[1];
    const Dim &channel = at[1];
    const auto within = [](const Dim &position, const Dim &extent) {
        return (Formula(position) >= 0) & (Formula(position) < Formula(extent));
    };
    Formula sum = product.bias ? product.bias(std::vector{channel}) : literal(Type::f32, 0);
    for (int64_t row = 0; row < down.taps; row++) {
        for (int64_t column = 0; column < across.taps; column++) {
            const Dim y = at[2] + row * down.dilation - down.pad, x = at[3] + column * across.dilation - across.pad;
            const Dim address = min(max(flat_position(shape, {at[0], channel, y, x}), 0), flat_input.shape()[0] - 1);
            const Formula inside = within(y, shape[2]) & within(x, shape[3]);
            sum = sum + select(inside, flat_input(std::vector{address}), product.padding) *
                            product.weights(std::vector<Dim>{channel, 0, row, column});
        }
    }
    return sum;
}

} // namespace

void keep_planes(Graph &graph) {
    for (const Port &output : graph.outputs) {
        Node &layer = *output.tensor.node();
        auto *map = std::get_if<Map>(&layer.definition);
        if (!map || !map->product || !reads_float_planes(*map->product)) continue;
        const Product &product = *map->product;
        graph.origins = layer.origins;
        if (is_small_depthwise(layer, product)) {
            const Tensor flat_input = reshape(graph, product.input, {element_count(layer.shape)});
            map->formula = with_sum(map->formula, sum_at(flat_input, product, map->indices));
            map->product.reset();
        } else if (is_pointwise(layer, product)) {
            layer.definition = weights_times_planes(graph, layer.shape, *map, product)->definition;
        }
    }
}

} // namespace quench
