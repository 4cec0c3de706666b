#include "compiler/passes/passes.h"

namespace quench {
namespace {

Tensor sums_by_channel(Graph &graph, Tensor weights) {
    return graph.map({weights.shape()[0]}, [&](const std::vector<Dim> &channel) {
        return reduce(Op::sum, {weights.shape().begin() + 1, weights.shape().end()}, [&](std::vector<Dim> at) {
            at.insert(at.begin(), channel[0]);
            return cast(Type::s32, weights(at));
        });
    });
}

/// What the taps that `kept` lacks add to each sum is the same everywhere, and so joins the bias.
Tensor bias_without_taps(Graph &graph, const Product &product, Tensor kept) {
    if (!product.padding || product.padding.number() == 0) return product.bias;
    const Tensor all = sums_by_channel(graph, product.weights), rest = sums_by_channel(graph, kept);
    return graph.map(all.shape(), [&](const std::vector<Dim> &channel) {
        const Formula outside = cast(Type::s32, product.padding) * (all(channel) - rest(channel));
        return product.bias ? product.bias(channel) + outside : outside;
    });
}

void drop_outer_taps(Graph &graph, Product &product, const Shape &output) {
    Shape shape = product.weights.shape(), start(shape.size(), 0);
    for (size_t back = 1; back <= product.windows.size(); back++) {
        Window &window = product.windows[product.windows.size() - back];
        const Dim &inputs = product.input.shape()[output.size() - back], &outputs = output[output.size() - back];
        const Dim before = window.pad - (outputs - 1) * window.stride, after = window.pad + inputs - 1;
        if (!before.constant() || !after.constant()) continue;
        const Dim first = max(ceil_div(before, window.dilation), 0);
        const int64_t taps = (min(floor_div(after, window.dilation) + 1, window.taps) - first).typical();
        if (taps < 1 || taps == window.taps) continue;
        window = {taps, window.stride, taps == 1 ? 1 : window.dilation, window.pad - first * window.dilation};
        shape[shape.size() - back] = taps;
        start[shape.size() - back] = first;
    }
    if (shape == product.weights.shape()) return;
    const Tensor kept = graph.map(shape, [&](std::vector<Dim> at) {
        for (size_t axis = 0; axis < at.size(); axis++) at[axis] = at[axis] + start[axis];
        return product.weights(at);
    });
    product.bias = bias_without_taps(graph, product, kept);
    product.weights = kept;
}

/// A volume whose slices are convolved one by one is a batch of images, for which there are faster algorithms.
void drop_idle_depth(Graph &graph, Product &product, const Shape &output) {
    if (product.windows.size() != 3 || product.windows[0] != Window() || product.input.shape()[2] != output[2]) return;
    Shape shape = product.weights.shape();
    shape.erase(shape.begin() + 2);
    product.weights = reshape(graph, product.weights, shape);
    product.windows.erase(product.windows.begin());
}

} // namespace

void trim_windows(Graph &graph) {
    for (Node *node : graph.live_nodes()) {
        auto *map = std::get_if<Map>(&node->definition);
        if (!map || !map->product || map->product->channel_axis != 1 || !map->product->weights.is_constant()) continue;
        graph.origins = node->origins;
        drop_outer_taps(graph, *map->product, node->shape);
        drop_idle_depth(graph, *map->product, node->shape);
    }
}

} // namespace quench
