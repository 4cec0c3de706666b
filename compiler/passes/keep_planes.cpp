#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

namespace quench {
namespace {

bool suits_planes(const Node &layer, const Product &product) {
    const Tensor &input = product.input;
    const auto is_small = [](const Window &window) { return window.stride == 1 && window.taps <= 3; };
    return input.type() == Type::f32 && std::holds_alternative<Input>(input->definition) &&
           input.shape() == layer.shape && product.channel_axis == 1 && product.windows.size() == 2 &&
           product.groups > 1 && layer.shape[1] == product.groups && provably_at_most(32, layer.shape[3]) &&
           element_count(layer.shape).lower_bound() > 0 && is_small(product.windows[0]) && is_small(product.windows[1]);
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
        if (!map || !map->product || !suits_planes(layer, *map->product)) continue;
        graph.origins = layer.origins;
        const Tensor flat_input = reshape(graph, map->product->input, {element_count(layer.shape)});
        const Formula sum = sum_at(flat_input, *map->product, map->indices);
        map->formula =
            rewrite(map->formula, [&](const Formula &part) { return part->op == Op::accumulator ? sum : part; });
        map->product.reset();
    }
}

} // namespace quench
