#include "compiler/kernels/pad_groups.h"

#include "graph/rewrite.h"
#include "schedules/rule_terms.h"

#include <utility>

namespace quench {
namespace {

const Product &product_of(const Node &layer) { return std::get<Map>(layer.definition).product.value(); }

/// Where a channel lies if its group has `to` channels instead of `from`. The padding repeats a group's last.
Dim regrouped(const Dim &channel, const Dim &from, const Dim &to) {
    return floor_div(channel, from) * to + min(mod(channel, from), to - 1);
}

bool padding_pays(const Product &product, int64_t outputs, int64_t lanes) {
    // Floats would otherwise be gathered lane by lane, which is cheap only for small groups that repeat in each vector.
    if (product.input.type() == Type::f32) return outputs > lanes / 4;
    if (lanes % outputs == 0) return false;
    // In steps of the sum. Finishing a vector takes about 8, and copying it 2.
    const Shape &weights = product.weights.shape();
    const int64_t steps = element_count({weights.begin() + 1, weights.end()}).typical() / 4;
    return product.groups * ceil_of(outputs, lanes) * (steps + 10) <
           ceil_of(product.groups * outputs, lanes) * (spanned_groups(product.groups, outputs, lanes) * steps + 8);
}

} // namespace

int64_t spanned_groups(int64_t groups, int64_t outputs, int64_t block) {
    int64_t spanned = 1;
    for (int64_t first = 0; first < groups * outputs; first += block)
        spanned = std::max(spanned, (std::min(first + block, groups * outputs) - 1) / outputs - first / outputs + 1);
    return spanned;
}

std::optional<Tensor> with_padded_groups(Graph &graph, const Node &layer, const Target &target, KnobSetter &knob) {
    const Map &map = std::get<Map>(layer.definition);
    Product product = product_of(layer);
    const int axis = product.channel_axis;
    const int64_t outputs = layer.shape[axis].typical() / product.groups;
    if (product.groups == 1 || outputs == 1 || outputs % target.lanes() == 0) return {};
    const Dim padded = round_up(outputs, target.lanes());
    Shape shape = layer.shape;
    shape[axis] = padded * product.groups;
    const bool fits = element_count(shape).typical() <= max_elements;
    if (knob("pad_groups", padding_pays(product, outputs, target.lanes()), 0, fits) == 0) return {};

    for (Tensor *by_channel : {&product.weights, &product.bias}) {
        if (!*by_channel) continue;
        Shape wider = by_channel->shape();
        wider[0] = shape[axis];
        *by_channel = graph.map(wider, [&](std::vector<Dim> at) {
            at[0] = regrouped(at[0], padded, outputs);
            return (*by_channel)(at);
        });
    }
    return graph.product(shape, product, [&](const Formula &, std::vector<Dim> at) {
        const Dim channel = std::exchange(at[axis], regrouped(at[axis], padded, outputs));
        const Formula epilogue = substitute(map.formula, map.indices, {at.begin(), at.end()});
        // What depends on the channel alone is rearranged once, so that it is loaded as vectors.
        return rewrite(epilogue, [&](const Formula &part) {
            if (!part->tensor || !part->tensor->is_constant || free_indices(part) != std::set{channel.text()})
                return part;
            const auto element = [&](const std::vector<Dim> &c) { return substitute(part, {channel}, {c[0]}); };
            return graph.map({shape[axis]}, element)(std::vector{channel});
        });
    });
}

Tensor without_group_padding(Graph &graph, const Node &layer, Tensor padded) {
    const Product &product = product_of(layer);
    const int axis = product.channel_axis;
    return graph.map(layer.shape, [&](std::vector<Dim> at) {
        at[axis] = regrouped(at[axis], floor_div(layer.shape[axis], product.groups),
                             floor_div(padded.shape()[axis], product.groups));
        return padded(at);
    });
}

} // namespace quench
