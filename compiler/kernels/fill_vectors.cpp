#include "compiler/kernels/fill_vectors.h"

#include "graph/rewrite.h"
#include "schedules/rule_terms.h"

#include <utility>

namespace quench {
namespace {

/// Where a channel lies if its group has `to` channels instead of `from`. The padding repeats a group's last.
Dim regrouped(const Dim &channel, const Dim &from, const Dim &to) {
    return floor_div(channel, from) * to + min(mod(channel, from), to - 1);
}

bool padding_pays(const Product &product, int64_t outputs, int64_t lanes) {
    // Floats would otherwise be gathered lane by lane, which is cheap only for small groups that repeat in each vector.
    if (is_float(product.input.type())) return outputs > lanes / 4;
    if (lanes % outputs == 0) return false;
    // In steps of the sum. Finishing a vector takes about 8, and copying it 2.
    const Shape &weights = product.weights.shape();
    const int64_t steps = element_count({weights.begin() + 1, weights.end()}).typical() / 4;
    return product.groups * ceil_of(outputs, lanes) * (steps + 10) <
           ceil_of(product.groups * outputs, lanes) * (spanned_groups(product.groups, outputs, lanes) * steps + 8);
}

/// A product with the bias and the epilogue of `layer`, whose channel `source_of` gives for each of the new ones.
Tensor rearranged(Graph &graph, const Map &layer, const Shape &shape, Product product,
                  const std::function<Dim(const Dim &)> &source_of) {
    const int axis = product.channel_axis;
    if (const Tensor bias = product.bias)
        product.bias = graph.map({shape[axis]}, [&](const auto &at) { return bias(Shape{source_of(at[0])}); });
    return graph.product(shape, product, [&](const Formula &, std::vector<Dim> at) {
        const Dim channel = std::exchange(at[axis], source_of(at[axis]));
        const Formula epilogue = layer.element_at(at);
        // What depends on the channel alone is rearranged once, so that it is loaded as vectors.
        return rewrite(epilogue, [&](const Formula &part) {
            if (!part->tensor || !part->tensor->is_constant || free_indices(part) != std::set{channel.text()})
                return part;
            const auto element = [&](const std::vector<Dim> &c) { return substitute(part, {channel}, {c[0]}); };
            return graph.map({shape[axis]}, element)(std::vector{channel});
        });
    });
}

/// How many pixels of a row are best computed together. Each one more widens the window by a stride.
int64_t pixels_to_fold(const Window &across, int64_t channels, int64_t width, int64_t lanes) {
    const auto cost = [&](int64_t pixels) {
        return ceil_of(width, pixels) * ceil_of(pixels * channels, lanes) *
               (across.taps + (pixels - 1) * across.stride);
    };
    int64_t best = 1;
    for (int64_t pixels = 2; pixels <= lanes; pixels++) best = cost(pixels) < cost(best) ? pixels : best;
    return 4 * cost(best) <= 3 * cost(1) ? best : 1;
}

} // namespace

int64_t spanned_groups(int64_t groups, int64_t outputs, int64_t block) {
    int64_t spanned = 1;
    for (int64_t first = 0; first < groups * outputs; first += block)
        spanned = std::max(spanned, (std::min(first + block, groups * outputs) - 1) / outputs - first / outputs + 1);
    return spanned;
}

std::optional<OtherForm> with_padded_groups(Graph &graph, const Node &layer, const Target &target, KnobSetter &knob) {
    const Map &map = std::get<Map>(layer.definition);
    Product product = product_of(layer);
    const int axis = product.channel_axis;
    const int64_t outputs = layer.shape[axis].typical() / product.groups;
    if (product.groups == 1 || outputs == 1 || outputs % target.lanes() == 0) return {};
    const Dim padded = round_up(outputs, target.lanes());
    Shape shape = layer.shape;
    shape[axis] = padded * product.groups;
    const bool fits = element_count(shape).typical() <= max_elements; // each run checks free sizes
    if (knob("pad_groups", padding_pays(product, outputs, target.lanes()), 0, fits) == 0) return {};

    const auto source_of = [&](const Dim &channel) { return regrouped(channel, padded, outputs); };
    const Tensor weights = product.weights;
    Shape wider = weights.shape();
    wider[0] = shape[axis];
    product.weights = graph.map(wider, [&](std::vector<Dim> at) {
        at[0] = source_of(at[0]);
        return weights(at);
    });
    const Tensor wide = rearranged(graph, map, shape, product, source_of);
    const Tensor result = graph.map(layer.shape, [&](std::vector<Dim> at) {
        at[axis] = regrouped(at[axis], outputs, padded);
        return wide(at);
    });
    return OtherForm{wide, result};
}

std::optional<FoldedPixels> with_folded_pixels(Graph &graph, const Node &layer, const Target &target) {
    const Map &map = std::get<Map>(layer.definition);
    const Product &original = product_of(layer);
    // In float, a weight of 0 would spread an infinity to its neighbours.
    if (original.input.type() != Type::u8 || original.groups != 1 || original.windows.empty() ||
        original.windows.back().dilation != 1 || !original.weights.is_constant() || original.channel_axis != 1 ||
        free_indices(map.formula).contains(map.indices.back().text()))
        return {};
    const Window &across = original.windows.back();
    const int64_t channels = layer.shape[1].typical();
    if (channels >= target.lanes()) return {};
    const int64_t pixels = pixels_to_fold(across, channels, layer.shape.back().typical(), target.lanes());
    if (pixels == 1) return {};

    Product product = original;
    product.windows.back() = {across.taps + (pixels - 1) * across.stride, pixels * across.stride, 1, across.pad};
    Shape shape = layer.shape, wider = original.weights.shape();
    shape[1] = wider[0] = pixels * channels;
    shape.back() = ceil_div(shape.back(), pixels);
    wider.back() = product.windows.back().taps;
    const auto source_of = [&](const Dim &channel) { return mod(channel, channels); };
    product.weights = graph.map(wider, [&](std::vector<Dim> at) {
        at.back() = at.back() - floor_div(at[0], channels) * across.stride;
        at[0] = source_of(at[0]);
        return element_or_padding(original.weights, at);
    });
    return FoldedPixels{rearranged(graph, map, shape, product, source_of), pixels};
}

} // namespace quench
